"""Opens a gpiozero pin factory. gpiozero's own search could fall back to unreliable libraries."""

import errno
import os
import tempfile
from contextlib import suppress
from typing import TYPE_CHECKING

from barkpad.errors import BarkpadError, InputError
from barkpad.install_advice import format_install_hint
from barkpad.panel import gpio_holders, gpio_lines
from barkpad.settings import Settings

if TYPE_CHECKING:
    from gpiozero import Factory


def open_gpio_factory() -> "Factory":
    """Open lgpio, or mock GPIOs if GPIOZERO_PIN_FACTORY=mock. No GPIO is claimed yet."""
    name = os.environ.get("GPIOZERO_PIN_FACTORY", "").lower() or "lgpio"
    if name not in ("lgpio", "mock"):
        raise InputError(f"GPIOZERO_PIN_FACTORY={name} is not supported. Unset it, or use mock.")
    try:
        from gpiozero import LEDCharDisplay  # noqa: F401  (Debian Bookworm's gpiozero 1 lacks it)

        if name == "mock":
            from gpiozero.pins.mock import MockFactory

            return MockFactory()
        _import_lgpio()
    except ImportError:
        raise BarkpadError(
            "The panel needs gpiozero 2 and lgpio, which Pi OS has. "
            f"{format_install_hint('gpio')}\n"
            "On a computer that is not a Pi, delete the [panel] section from the settings."
        ) from None
    from barkpad.panel.header import HeaderFactory

    return HeaderFactory()


def get_chip_number(factory: "Factory") -> int | None:
    """Return the N of `factory`'s /dev/gpiochipN, or None for mock GPIOs."""
    return getattr(factory, "chip", None)


def require_free_gpios(settings: Settings, factory: "Factory") -> None:
    """Raise an error naming each busy GPIO, its setting and its holder. No level changes."""
    if (chip := get_chip_number(factory)) is None:
        return
    error_messages = []
    for key, gpios in settings.gpios.items():
        for gpio in gpios:
            try:
                os.close(gpio_lines.request_line(chip, gpio))
            except OSError as error:
                cause = f"cannot be used: {error.strerror}. Choose another GPIO"
                if error.errno == errno.EBUSY:
                    cause = f"is held by {gpio_holders.describe_holder(chip, gpio)}"
                error_messages.append(f"GPIO {gpio} ({key}) {cause}.")
    if error_messages:
        raise BarkpadError("\n".join(error_messages))


def _import_lgpio() -> None:
    # The import makes a named pipe in the working directory, which may be read-only.
    working_directory = os.getcwd()
    with tempfile.TemporaryDirectory(prefix="barkpad-") as temporary_directory:
        os.chdir(temporary_directory)
        try:
            from lgpio import gpiochip_open  # noqa: F401  (pip may supply an empty stub)
        finally:
            with suppress(PermissionError):  # after `sudo -u` it may be someone else's home
                os.chdir(working_directory)
