"""lgpio on whichever GPIO chip is wired to the Pi's header. `gpio_factory` imports it."""

import os
from pathlib import Path

import lgpio
from gpiozero.pins.lgpio import LGPIOFactory, LGPIOPin
from gpiozero.pins.local import LocalPiFactory

from barkpad.errors import BarkpadError

DEVICE_DIRECTORY = Path("/dev")
_HEADER_LABELS = ("pinctrl-rp1", "pinctrl-bcm2711", "pinctrl-bcm2835")


class HeaderGpio(LGPIOPin):  # type: ignore[misc]
    def output_with_state(self, state: bool) -> None:
        # gpiozero drives a new output low first, which would briefly switch on an active-low relay.
        lgpio.gpio_claim_output(self.factory._handle, self._number, int(state))


class HeaderFactory(LGPIOFactory):  # type: ignore[misc]
    """A Pi 5's header is chip 4 or chip 0, depending on the kernel, so it is found by label.

    gpiozero 2.0.1 ignores its `chip` argument, so its constructor is replaced.
    """

    def __init__(self) -> None:
        LocalPiFactory.__init__(self)
        self._chip, self._handle = _open_header_chip()
        self.pin_class = HeaderGpio


def _open_header_chip() -> tuple[int, int]:
    devices = sorted(DEVICE_DIRECTORY.glob("gpiochip[0-9]*"))
    accessible_devices = [device for device in devices if os.access(device, os.R_OK | os.W_OK)]
    for device in accessible_devices:
        chip = int(device.name.removeprefix("gpiochip"))
        try:
            handle = lgpio.gpiochip_open(chip)
        except lgpio.error:
            continue
        if lgpio.gpio_get_chip_info(handle)[3] in _HEADER_LABELS:
            return chip, handle
        lgpio.gpiochip_close(handle)
    if accessible_devices != devices:
        raise BarkpadError(
            "You may not use the GPIO header. Run `sudo usermod -aG gpio $USER`, then log in again."
        )
    raise BarkpadError(
        "There is no Raspberry Pi GPIO header here. Delete the [panel] section from the settings, "
        "or set GPIOZERO_PIN_FACTORY=mock to try them without a Pi."
    )
