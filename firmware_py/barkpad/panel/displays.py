"""Drivers for each type of wired display. `draw` takes the LED states, from the left."""

import time

from gpiozero import Device, Factory, LEDBoard, LEDCharDisplay, LEDMultiCharDisplay, OutputDevice

from barkpad.panel.view import LedStates
from barkpad.settings import PanelSettings
from barkpad.worker import Worker


def _unpack_bits(mask: int, count: int) -> tuple[int, ...]:
    return tuple(mask >> bit & 1 for bit in range(count))


class DirectDisplay:
    """One GPIO for each LED, or for each segment of a single digit."""

    def __init__(self, settings: PanelSettings, factory: Factory) -> None:
        self._segment_count = len(settings.segment_gpios)
        self._board = LEDBoard(
            *(settings.segment_gpios or settings.led_gpios),
            active_high=settings.common == "cathode",
            pin_factory=factory,
        )

    def draw(self, frame: LedStates) -> None:
        count = self._segment_count
        self._board.value = _unpack_bits(frame[0], count) if count else frame

    def close(self) -> None:
        self._board.off()
        self._board.close()


class MultiplexedDisplay:
    """Four digits that share their segment GPIOs. A gpiozero thread lights them in turn."""

    # gpiozero requires text, so each of the 128 masks is given a private-use character.
    _FIRST_CHARACTER = 0xE000

    def __init__(self, settings: PanelSettings, factory: Factory) -> None:
        font = {chr(self._FIRST_CHARACTER + mask): _unpack_bits(mask, 7) for mask in range(128)}
        self._has_point = len(settings.segment_gpios) == 8
        self._digit = LEDCharDisplay(
            *settings.segment_gpios[:7],
            dp=settings.segment_gpios[7] if self._has_point else None,
            font=font | {" ": _unpack_bits(0, 7)},
            active_high=settings.common == "cathode",
            pin_factory=factory,
        )
        # Part of this class ignores `pin_factory`, and would otherwise create a default one.
        default_factory, Device.pin_factory = Device.pin_factory, factory
        try:
            self._digits = LEDMultiCharDisplay(
                self._digit, *settings.digit_gpios, active_high=settings.digit_active_high
            )
        finally:
            Device.pin_factory = default_factory

    def draw(self, frame: LedStates) -> None:
        self._digits.value = [
            chr(self._FIRST_CHARACTER + (mask & 0x7F)) + "." * (self._has_point and mask > 0x7F)
            for mask in frame
        ]

    def close(self) -> None:
        self._digits.value = ""
        self._digits.off()
        self._digits.close()


class Tm1637Display:
    """Four digits on a TM1637. A worker thread sends each frame, which takes milliseconds."""

    _WRITE_AUTO_INCREMENT, _FIRST_ADDRESS, _DISPLAY_ON = 0x40, 0xC0, 0x88
    _HALF_CLOCK_S = 10e-6  # the chip's limit is 250 kHz
    _CLOSE_TIMEOUT_S = 5.0

    def __init__(self, settings: PanelSettings, factory: Factory) -> None:
        self._clock = OutputDevice(settings.clock_gpio, initial_value=True, pin_factory=factory)
        self._data = OutputDevice(settings.data_gpio, initial_value=True, pin_factory=factory)
        self._brightness = settings.brightness - 1
        self._frame: LedStates = ()
        self._worker = Worker()

    def draw(self, frame: LedStates) -> None:
        self._frame = frame
        # If a job is already queued, it will send this frame.
        self._worker.try_submit(self._send_frame, max_pending=2)

    def close(self) -> None:
        self.draw((0, 0, 0, 0))
        self._worker.close(self._CLOSE_TIMEOUT_S)
        self._clock.close()
        self._data.close()

    def _send_frame(self) -> None:
        self._send_command(self._WRITE_AUTO_INCREMENT)
        self._send_command(self._FIRST_ADDRESS, *self._frame)
        self._send_command(self._DISPLAY_ON | self._brightness)

    def _send_command(self, *octets: int) -> None:
        self._set_level(self._data, 0)  # start: data falls while the clock is high
        for octet in octets:
            # The ninth bit is the chip's acknowledgement, so the line is held low.
            for bit in _unpack_bits(octet, 9):
                self._clock_out(bit)
        self._clock_out(0)
        self._set_level(self._data, 1)  # stop: data rises while the clock is high

    def _clock_out(self, bit: int) -> None:
        self._clock.off()
        self._set_level(self._data, bit)
        self._set_level(self._clock, 1)

    def _set_level(self, line: OutputDevice, level: int) -> None:
        line.value = level
        time.sleep(self._HALF_CLOCK_S)


def open_display(
    settings: PanelSettings, factory: Factory
) -> DirectDisplay | MultiplexedDisplay | Tm1637Display:
    if settings.display == "tm1637":
        return Tm1637Display(settings, factory)
    return (MultiplexedDisplay if settings.display == "multiplexed" else DirectDisplay)(
        settings, factory
    )
