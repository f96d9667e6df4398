"""Converts a bouncing button's edges into gestures. It does no I/O and reads no clock."""

import math

from barkpad.gesture import Gesture

STUCK_TIMEOUT_S = 30.0


class Debouncer:
    """Accepts a level once it has been stable for `debounce_s`. A press of `hold_s` is a hold.

    `is_down` is the initial level. All times are seconds on the monotonic clock.
    """

    def __init__(self, debounce_s: float, hold_s: float, *, is_down: bool = False) -> None:
        self._debounce_s = debounce_s
        self._hold_s = hold_s
        self._is_raw_down = self._is_down = is_down
        self._last_edge_s = 0.0
        # Infinite while up, and also while stuck or down since start-up.
        self._pressed_at_s = math.inf
        self._is_held = False

    @property
    def deadline_s(self) -> float:
        """When `advance` must next be called, unless an edge comes first."""
        if self._is_raw_down != self._is_down:
            return self._last_edge_s + self._debounce_s
        return self._pressed_at_s + (STUCK_TIMEOUT_S if self._is_held else self._hold_s)

    def handle_edge(self, is_down: bool, at_s: float) -> list[Gesture]:
        """Record that the level became `is_down` at `at_s`, and return the gestures due by then."""
        gestures = self.advance(at_s)
        if is_down != self._is_raw_down:
            self._is_raw_down, self._last_edge_s = is_down, at_s
        return gestures

    def advance(self, monotonic_s: float) -> list[Gesture]:
        """Return the gestures that are due by `monotonic_s`."""
        gestures: list[Gesture] = []
        while self.deadline_s <= monotonic_s:
            if self._is_raw_down != self._is_down:
                gestures += self._accept_raw_level()
            elif self._is_held:
                self._pressed_at_s = math.inf
                gestures += [Gesture.RELEASE, Gesture.STUCK]
            else:
                self._is_held = True
                gestures.append(Gesture.HELD)
        return gestures

    def _accept_raw_level(self) -> list[Gesture]:
        self._is_down = self._is_raw_down
        if self._is_down:
            self._pressed_at_s, self._is_held = self._last_edge_s, False
            return [Gesture.PRESS]
        if self._pressed_at_s == math.inf:
            return []
        self._pressed_at_s = math.inf
        return [Gesture.RELEASE, Gesture.HOLD if self._is_held else Gesture.TAP]
