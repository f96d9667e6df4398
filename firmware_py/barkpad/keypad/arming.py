"""Tracks when the keypad accepts words: always, after the wake word, or during push-to-talk."""

import math
from dataclasses import dataclass

from barkpad.settings import KeypadSettings


@dataclass(frozen=True)
class ArmingConfig:
    pre_roll_s: float = 0.2  # audio lags the button's edge, and people speak as they press
    max_merge_gap_s: float = 1.0  # a press this soon after a release extends the same interval


class Arming:
    """One interval of audio time, in seconds. A word counts if it starts inside the interval."""

    def __init__(self, settings: KeypadSettings, config: ArmingConfig = ArmingConfig()) -> None:
        self.by_button = settings.push_to_talk
        self.by_word = settings.wake and not self.by_button
        self._config = config
        self._wake_duration_s = settings.wake_s * settings.stretch
        self._start_s = -math.inf
        self._end_s = -math.inf if self.by_button or self.by_word else math.inf

    def is_armed_at(self, time_s: float) -> bool:
        return self._start_s <= time_s <= self._end_s

    def is_armed_after(self, time_s: float) -> bool:
        """Whether a word that starts just after `time_s` would count."""
        return time_s < self._end_s

    def wake(self, time_s: float) -> None:
        """Open or extend the interval at `time_s`. It has no effect under push-to-talk."""
        if self.by_word:
            self._end_s = time_s + self._wake_duration_s
        elif not self.by_button:
            self._end_s = math.inf

    def sleep(self) -> None:
        """Close the interval. It has no effect under push-to-talk."""
        if not self.by_button:
            self._end_s = -math.inf

    def end_entry(self) -> None:
        """The wake word arms the keypad for one entry only."""
        if self.by_word:
            self.sleep()

    def press(self, time_s: float) -> None:
        if self.by_button:
            # A word from the previous press may not have been decoded yet.
            if not self.is_armed_at(time_s - self._config.max_merge_gap_s):
                self._start_s = time_s - self._config.pre_roll_s
            self._end_s = math.inf

    def release(self, time_s: float) -> None:
        if self.by_button and self._end_s == math.inf:
            self._end_s = time_s
