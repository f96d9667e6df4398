"""Type entries on this computer, as a keyboard made with uinput."""

import time

from evdev import UInput, UInputError, ecodes

from barkpad.outputs.keystrokes import Layout
from barkpad.outputs.output import Message, Output, OutputError
from barkpad.settings import KeyboardSettings

_DISCOVERY_DELAY_S = 0.5  # for programs to detect the new input device
_KEYSTROKE_INTERVAL_S = 0.005  # the kernel buffers few events for a slow reader


class _WriteOnlyUInput(UInput):
    def _find_device(self, *_: int) -> None:  # type: ignore[override]
        """Skip evdev's 2 s attempt to open the new device, which the service may not read."""


class KeyboardOutput(Output):
    """Emits a key press and release for each character, then the configured terminator."""

    name = "keyboard"
    completion_timeout_s = 5.0  # for the longest entry

    def __init__(self, settings: KeyboardSettings) -> None:
        self._layout = Layout(settings)
        self._device: UInput | None = None

    def start(self) -> None:
        # udev only calls a device a keyboard if it has all of the first 31 keys.
        codes = sorted({*range(1, 32), *(key.linux_code for key in self._layout.keys.values())})
        try:
            self._device = _WriteOnlyUInput({ecodes.EV_KEY: codes}, name="barkpad")
        except (UInputError, OSError) as error:
            advice = "`sudo make install` gives the service /dev/uinput"
            raise OutputError(f"{error}; {advice}") from error
        time.sleep(_DISCOVERY_DELAY_S)

    def deliver(self, message: Message) -> None:
        if self._device is None:
            self.start()
        assert self._device
        if not message.remaining_s:
            raise OutputError("the keyboard was not ready within outputs.stale_s")
        for keystroke in self._layout.to_keystrokes(message.text):
            for is_pressed in (1, 0):
                self._device.write(ecodes.EV_KEY, keystroke.linux_code, is_pressed)
                self._device.syn()
            time.sleep(_KEYSTROKE_INTERVAL_S)

    def close(self) -> None:
        if self._device is not None:
            self._device.close()
