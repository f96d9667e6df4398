"""The lock-out after wrong PINs. Each `clock_s` is a time in seconds on the caller's clock."""

import math

from barkpad.settings import PinSettings

_MAX_LOCKOUT_S = 3600.0


class Lockout:
    """Locks after every `pin.tries` consecutive failures, each time for twice as long.

    Only `failure_count` is saved. A Pi has no clock battery, so it cannot tell how long it was off.
    A lock-out that is due therefore restarts in full, and a power cut does not shorten it.
    """

    def __init__(self, settings: PinSettings, failure_count: int, clock_s: float) -> None:
        self._max_tries = settings.tries
        self._base_duration_s = settings.lockout_s
        self._end_s = -math.inf
        self.failure_count = failure_count
        self._lock_if_due(clock_s)

    def get_remaining_s(self, clock_s: float) -> float:
        return max(0.0, self._end_s - clock_s)

    def register_failure(self, clock_s: float, *, is_saved: bool) -> None:
        """Count a wrong PIN. Unless it `is_saved`, lock at once: a restart would lose it."""
        remaining_tries = self._max_tries - self.failure_count % self._max_tries
        self.failure_count += 1 if is_saved else remaining_tries
        self._lock_if_due(clock_s)

    def reset(self) -> None:
        self.failure_count = 0
        self._end_s = -math.inf

    def _lock_if_due(self, clock_s: float) -> None:
        lockout_count, remainder = divmod(self.failure_count, self._max_tries)
        if lockout_count and not remainder:
            duration_s = self._base_duration_s * 2 ** min(lockout_count - 1, 16)
            self._end_s = clock_s + min(duration_s, max(self._base_duration_s, _MAX_LOCKOUT_S))
