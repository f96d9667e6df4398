"""Identifies the driver or process that holds a busy GPIO."""

import re
from contextlib import suppress
from pathlib import Path

from barkpad.errors import escape_control_characters
from barkpad.panel import gpio_lines

PROC_DIRECTORY = Path("/proc")
_BOOT_CONFIG = "/boot/firmware/config.txt"
# The labels of the drivers that a Pi's overlays load.
_DRIVERS = {
    "sdmode": "an I2S sound overlay, such as googlevoicehat-soundcard or max98357a",
    "spi": "SPI",
    "onewire": "the 1-Wire overlay, w1-gpio",
}
_PROGRAM_LABELS = ("lg", "barkpad")  # every program that uses lgpio has the first


def describe_holder(chip: int, gpio: int) -> str:
    """Return the holder of line `gpio` and a fix, to follow "GPIO 16 is held by"."""
    label = escape_control_characters(gpio_lines.get_consumer(chip, gpio))
    if program := _find_holder_process(chip, gpio):
        return f"{program}. Stop it, or choose another GPIO"
    if label in _PROGRAM_LABELS:
        return (
            "another user's program, perhaps barkpad's service (`sudo barkpad doctor` names it). "
            "Stop it, or choose another GPIO"
        )
    for prefix, driver in _DRIVERS.items():
        if label.startswith(prefix):
            return f'"{label}": {driver}. Choose another GPIO, or turn that off in {_BOOT_CONFIG}'
    holder = f'"{label}"' if label else "a driver that gives no name"
    return f"{holder}. Choose another GPIO, or look for its overlay in {_BOOT_CONFIG}"


def _find_holder_process(chip: int, gpio: int) -> str | None:
    """Return the holder's command and PID.

    From Linux 6.0, fdinfo shows it to its owner and root.
    """
    fdinfo_pattern = re.compile(
        rf"^gpio-chip:\s+gpiochip{chip}$.*^gpio-line:\s+{gpio}$", re.M | re.S
    )
    for process in PROC_DIRECTORY.glob("[0-9]*"):
        with suppress(OSError):  # the process has exited, or is another user's
            if any(
                fdinfo_pattern.search(_read_text(file)) for file in (process / "fdinfo").iterdir()
            ):
                # A script's name is among the first two words; later ones may be secrets.
                command = " ".join(_read_text(process / "cmdline").split("\0")[:2]).strip()
                return f"`{escape_control_characters(command)}` (process {process.name})"
    return None


def _read_text(file: Path) -> str:
    try:
        return file.read_text(errors="replace")
    except OSError:
        return ""
