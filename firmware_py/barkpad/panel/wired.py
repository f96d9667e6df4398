"""The panel backend that drives the GPIO header."""

import math
from collections.abc import Callable
from contextlib import ExitStack, closing

from gpiozero import DigitalOutputDevice, Factory

from barkpad.gesture import Gesture
from barkpad.panel.displays import open_display
from barkpad.panel.gpio_factory import get_chip_number, require_free_gpios
from barkpad.panel.patterns import Beep
from barkpad.panel.relay_guard import guard_relay
from barkpad.panel.view import DisplayFrame, LedStates
from barkpad.panel.wired_button import WiredButton
from barkpad.settings import Settings


class WiredPanel:
    """Opens the GPIOs in `settings`, and registers their release with `resources`.

    gpiozero's threads time the buzzer and the relay, so a stalled event loop cannot prolong them.
    """

    def __init__(
        self, settings: Settings, clock: Callable[[], float], factory: Factory, resources: ExitStack
    ) -> None:
        def open_output(gpio: int | None, active_high: bool = True) -> DigitalOutputDevice | None:
            if gpio is None:
                return None
            device = DigitalOutputDevice(gpio, active_high=active_high, pin_factory=factory)
            resources.callback(resources.enter_context(device).off)
            return device

        panel, pin_settings = settings.panel, settings.pin
        require_free_gpios(settings, factory)
        self._drawn_states: LedStates = ()
        self._display = None
        if panel.display != "none":
            self._display = resources.enter_context(closing(open_display(panel, factory)))
        self._button = WiredButton(panel, factory, clock, resources) if panel.button_gpio else None
        self.filenos = (self._button.fileno,) if self._button else ()
        self._status, self._buzzer = open_output(panel.status_gpio), open_output(panel.buzzer_gpio)
        if pin_settings.relay_gpio and (chip := get_chip_number(factory)) is not None:
            resources.enter_context(
                guard_relay(chip, pin_settings.relay_gpio, pin_settings.relay_active_high)
            )
        # The relay is opened last, so that it is the first to be switched off.
        self._relay = open_output(pin_settings.relay_gpio, pin_settings.relay_active_high)

    @property
    def deadline_s(self) -> float:
        return self._button.debouncer.deadline_s if self._button else math.inf

    def draw(self, display_frame: DisplayFrame) -> None:
        if self._display and display_frame.display != self._drawn_states:
            self._display.draw(display_frame.display)
            self._drawn_states = display_frame.display
        if self._status:
            self._status.value = display_frame.status

    def beep(self, beep: Beep) -> None:
        if self._buzzer:
            self._buzzer.blink(beep.tone_s, beep.tone_s, n=beep.tone_count)

    def unlock(self, pulse_s: float) -> None:
        if self._relay:
            self._relay.blink(pulse_s, 0, n=1)

    def poll(self, monotonic_s: float) -> list[Gesture]:
        return self._button.poll(monotonic_s) if self._button else []
