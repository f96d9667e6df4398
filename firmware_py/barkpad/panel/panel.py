"""The panel's interface to the event loop: animation timing and backend selection."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING

from barkpad.events import Mode
from barkpad.gesture import Gesture
from barkpad.panel.animations import (
    ANIMATIONS,
    Animation,
    DisplayContent,
    animate_status_led,
    build_content,
)
from barkpad.panel.patterns import TICK_S, Notification
from barkpad.panel.terminal import TerminalPanel, is_terminal
from barkpad.panel.view import DisplayFrame, View
from barkpad.settings import PanelSettings, Settings

if TYPE_CHECKING:
    from gpiozero import Factory

    from barkpad.panel.wired import WiredPanel

    PanelBackend = WiredPanel | TerminalPanel  # no method of a backend blocks

Clock = Callable[[], float]


class Panel:
    """Animates views and notifications on `backends`, and collects their button gestures.

    The event loop waits on `filenos` for at most `get_timeout_s()`, and calls `poll()` on every
    iteration. `clock` returns monotonic seconds.
    """

    def __init__(
        self, settings: PanelSettings, backends: Sequence["PanelBackend"], clock: Clock
    ) -> None:
        self._animate = ANIMATIONS[settings.display]
        self._has_buzzer = settings.buzzer_gpio is not None
        self._backends = backends
        self._clock = clock
        self._view = View(Mode.STARTING)
        self._notification: Notification | None = None
        self._notification_end_s = math.inf
        self._next_frame_s = math.inf
        self._animations: tuple[Animation, Animation] = ((), ())
        self._started_s = 0.0
        self._caption = ""
        self.filenos = [fileno for backend in backends for fileno in backend.filenos]

    def show(self, view: View) -> None:
        """Show `view` now, or after the current notification ends."""
        if view == self._view and self._caption:
            return
        has_lost_microphone = view.mode is Mode.NO_MICROPHONE and view.mode is not self._view.mode
        self._view = view
        if self._notification in (None, Notification.KEY) or has_lost_microphone:
            self._play_view()

    def notify(
        self,
        notification: Notification,
        note: str = "",
        keys: tuple[str, ...] = (),
        *,
        is_silent: bool = False,
    ) -> float:
        """Overlay `notification` on the view, and return the buzzer's duration in seconds, or 0.

        `note` is added to the terminal's caption. `keys` replace the view's keys. `is_silent`
        suppresses the beep.
        """
        keys = keys or self._view.keys
        # A new key shows at once. Only a repeated one needs a dark moment to be noticed.
        is_new_key = notification is Notification.KEY and keys[-1:] != keys[-2:-1]
        content = DisplayContent(
            notification.pattern,
            keys if is_new_key or notification is Notification.SUBMITTED else (),
        )
        caption = _join_caption(notification.caption, "".join(content.keys), note)
        self._notification = notification
        self._play(
            content,
            self._view_caption if notification is Notification.KEY else caption,
            notification.tick_count * TICK_S,
        )
        if notification.beep is None or is_silent:
            return 0.0
        for backend in self._backends:
            backend.beep(notification.beep)
        return notification.beep.duration_s if self._has_buzzer else 0.0

    def unlock(self, pulse_s: float) -> None:
        """Switch the relay on for `pulse_s`. It goes off on time even if the event loop stalls."""
        for backend in self._backends:
            backend.unlock(pulse_s)

    def get_timeout_s(self) -> float:
        """Return how long the event loop may sleep before the next `poll`, possibly infinity."""
        deadlines = (backend.deadline_s for backend in self._backends)
        return max(
            min(self._notification_end_s, self._next_frame_s, *deadlines) - self._clock(), 0.0
        )

    def poll(self) -> list[Gesture]:
        """Draw any frame that is due, and return the button gestures since the last call."""
        monotonic_s = self._clock()
        if monotonic_s >= self._notification_end_s:
            self._play_view()
        elif monotonic_s >= self._next_frame_s:
            self._draw(monotonic_s)
        return [gesture for backend in self._backends for gesture in backend.poll(monotonic_s)]

    @property
    def _view_caption(self) -> str:
        return _join_caption(self._view.mode, "".join(self._view.keys), self._view.note)

    def _play_view(self) -> None:
        self._notification = None
        self._play(build_content(self._view), self._view_caption, math.inf)

    def _play(self, content: DisplayContent, caption: str, duration_s: float) -> None:
        monotonic_s = self._clock()
        animations = (self._animate(content), animate_status_led(content))
        if (
            animations != self._animations or duration_s != math.inf
        ):  # a new caption keeps the phase
            self._animations, self._started_s = animations, monotonic_s
        self._caption, self._notification_end_s = caption, monotonic_s + duration_s
        self._draw(monotonic_s)

    def _draw(self, monotonic_s: float) -> None:
        def get_frames(tick: int) -> list[tuple[int, ...]]:
            return [animation[tick % len(animation)] for animation in self._animations]

        # The margin keeps rounding from putting a deadline just short of its own tick.
        tick = int((monotonic_s - self._started_s) / TICK_S + 1e-6)
        display, status = current_frames = get_frames(tick)
        future_ticks = range(tick + 1, tick + max(map(len, self._animations)))
        next_change_tick = next(
            (
                future_tick
                for future_tick in future_ticks
                if get_frames(future_tick) != current_frames
            ),
            math.inf,
        )
        self._next_frame_s = self._started_s + next_change_tick * TICK_S
        for backend in self._backends:
            backend.draw(DisplayFrame(display, bool(status[0]), self._caption))


def _join_caption(*parts: str) -> str:
    return "  ".join(filter(None, parts))


@contextmanager
def open_panel(
    settings: Settings,
    *,
    terminal: bool = True,
    keyboard: bool = True,
    clock: Clock = time.monotonic,
    factory: "Factory | None" = None,
) -> Iterator[Panel]:
    """Open the GPIOs in `settings` and, with `terminal`, a copy on stderr if that is a terminal.

    With `keyboard`, keys on standard input emulate the button. `factory` overrides the gpiozero pin
    factory. On exit the display is blank and the relay is off.
    """
    backends: list[PanelBackend] = []
    with ExitStack() as resources:
        if terminal and is_terminal():
            backends.append(terminal_panel := TerminalPanel(settings, clock, keyboard=keyboard))
            resources.callback(terminal_panel.close)
        if settings.gpios:
            from barkpad.panel.gpio_factory import open_gpio_factory

            factory = factory or resources.enter_context(closing(open_gpio_factory()))
            # Only now is it known that gpiozero is there. It is also slow to import.
            from barkpad.panel.wired import WiredPanel

            backends.append(WiredPanel(settings, clock, factory, resources))
        resources.callback(backends.clear)  # a late delivery result may still notify
        yield Panel(settings.panel, backends, clock)
