"""A button between a GPIO and ground. Its edges wake the event loop, so it needs no polling."""

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress

from gpiozero import Factory

from barkpad.gesture import Gesture
from barkpad.panel import gpio_lines
from barkpad.panel.button import Debouncer
from barkpad.panel.gpio_factory import get_chip_number
from barkpad.settings import PanelSettings


class WiredButton:
    """Call `poll` when `fileno` is readable, and at the debouncer's deadline.

    The kernel queues each edge with its time. An lgpio alert would poll every 0.5 ms.
    """

    def __init__(
        self,
        settings: PanelSettings,
        factory: Factory,
        clock: Callable[[], float],
        resources: ExitStack,
    ) -> None:
        assert settings.button_gpio
        self._clock = clock
        if (chip := get_chip_number(factory)) is not None:
            self.fileno = gpio_lines.request_edges(chip, settings.button_gpio)
            is_high = gpio_lines.read_level(self.fileno)
        else:  # a mock GPIO's edges go down a pipe, in the kernel's format
            self.fileno, self._pipe = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
            resources.callback(os.close, self._pipe)
            mock_pin = factory.pin(settings.button_gpio)
            mock_pin.input_with_pull("up")
            is_high, mock_pin.edges, mock_pin.when_changed = (
                mock_pin.state,
                "both",
                self._queue_edge,
            )
            resources.callback(setattr, mock_pin, "when_changed", None)
        resources.callback(os.close, self.fileno)
        self.debouncer = Debouncer(settings.debounce_s, settings.hold_s, is_down=not is_high)

    def poll(self, monotonic_s: float) -> list[Gesture]:
        gestures: list[Gesture] = []
        for is_high, at_s in gpio_lines.read_edges(self.fileno):
            gestures += self.debouncer.handle_edge(not is_high, at_s)
        return gestures + self.debouncer.advance(monotonic_s)

    def _queue_edge(self, _ticks: float, level: int) -> None:
        with suppress(OSError):  # the pipe is full, as the kernel's queue can be
            os.write(self._pipe, gpio_lines.encode_edge_event(bool(level), self._clock()))
