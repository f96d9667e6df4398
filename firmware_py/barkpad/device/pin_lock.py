"""Checks entries against the stored PINs. Only the verdict leaves this module."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from barkpad.device.messages import CompletionQueue, DeliverVerdict, Message
from barkpad.errors import BarkpadError
from barkpad.events import Denied, Entry, Granted, Key, Refusal
from barkpad.keypad.lockout import Lockout
from barkpad.keypad.thresholds import ENTRY_GAP_S
from barkpad.profiles.pin_files import PinFiles, find_matching_pin, is_valid_today
from barkpad.profiles.pin_format import PinHash
from barkpad.recognition.takes import ENTER
from barkpad.settings import Settings
from barkpad.worker import InlineWorker

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PinLockConfig:
    authentication_period_s: float = 30.0  # after a correct PIN, the button may start an enrolment
    max_check_latency_s: float = 8.0  # a slower check is denied, as the speaker may have left


class _CheckResult(NamedTuple):
    matching_pin: PinHash | None
    is_failure_saved: bool


class PinLock:
    """Reads the PINs from `files` for each attempt, and the failure count at each `refresh`.

    Hashing runs on `worker`. `clock` returns the time in seconds for lock-outs and latency.
    """

    def __init__(
        self,
        settings: Settings,
        files: PinFiles,
        worker: InlineWorker,
        completions: CompletionQueue,
        clock: Callable[[], float],
        config: PinLockConfig = PinLockConfig(),
    ) -> None:
        self._settings = settings.pin
        self._entry_length = settings.keypad.length
        self._pause_s = ENTRY_GAP_S * settings.keypad.stretch
        self._files = files
        self.worker = worker
        self._defer = completions.defer
        self._clock = clock
        self._config = config
        self._attempt_end_s = math.inf  # audio time at which silence ends a tracked attempt
        self._blocked_key_count = 0  # keys of this attempt that did not reach the keypad
        self._deferred_check: Callable[[], None] | None = None
        self._is_checking = False
        self._granted_s = -math.inf
        self._failure_file_signature: object = "unread"
        self._pins: list[PinHash] = []
        self.error_message: str | None = None  # why every PIN is denied
        self.warning: str | None = None  # why some PINs are denied
        self.refresh()

    @property
    def lockout_remaining_s(self) -> float:
        return self._lockout.get_remaining_s(self._clock())

    @property
    def accepts_keys(self) -> bool:
        return not (self._is_checking or self.lockout_remaining_s or self._deferred_check)

    @property
    def is_recently_granted(self) -> bool:
        return self._clock() - self._granted_s < self._config.authentication_period_s

    def refresh(self) -> None:
        """Reload the PINs, and the failure count if another process has changed it."""
        warnings: list[str] = []
        try:
            self._pins, error_message = self._files.load(warnings.append), None
        except BarkpadError as error:
            self._pins, error_message = [], str(error)
        warning = " ".join(warnings) or None
        has_changed = (error_message, warning) != (self.error_message, self.warning)
        if has_changed and (error_message or warning):
            log.warning("%s", error_message or warning)
        self.error_message, self.warning = error_message, warning
        if not self._is_checking:
            self._reload_failure_count()

    def check_pin(self, entry: Entry) -> None:
        """Start to check `entry`. The verdict goes to the completion queue.

        The keypad submits at `keypad.length` keys, so `entry` may be the prefix of a longer PIN
        stored under other settings. If there is one, the check waits for a pause.
        """
        if self._has_overlong_pin():
            self._deferred_check = partial(self._submit_check, entry, self._clock() + self._pause_s)
            self._attempt_end_s, self._blocked_key_count = entry.at_s + self._pause_s, 0
        else:
            self._submit_check(entry, self._clock())

    def handle_blocked_word(self, word: Key | Refusal) -> list[Denied]:
        """Track a `word` while `accepts_keys` is false. Return Denied if it ends an attempt."""
        if self._deferred_check:
            self._blocked_key_count += 1  # even a refused word may be a further digit
        elif self.lockout_remaining_s and isinstance(word, Key):
            self._blocked_key_count += 1
            if word.key == ENTER or self._blocked_key_count == self._entry_length:
                return self._end_attempt(word.at_s)
        # Only a probable key extends the attempt, or background speech would do so indefinitely.
        if self._blocked_key_count and (isinstance(word, Key) or word.likeliest):
            self._attempt_end_s = word.end_s + self._pause_s
        return []

    def advance(self, settled_s: float) -> list[Denied]:
        """End a tracked attempt if no word began in the pause before audio time `settled_s`."""
        return self._end_attempt(self._attempt_end_s) if settled_s > self._attempt_end_s else []

    def _reload_failure_count(self) -> None:
        signature = self._files.get_failure_file_signature()
        if signature == self._failure_file_signature:
            return
        self._failure_file_signature = signature
        try:
            failure_count = self._files.load_failure_count()
        except BarkpadError as error:  # a damaged file locks, or damaging it would reset the count
            log.warning("%s", error)
            failure_count = self._settings.tries
        self._lockout = Lockout(self._settings, failure_count, self._clock())

    def _end_attempt(self, at_s: float) -> list[Denied]:
        """An attempt with blocked keys is not hashed or counted, so the reply leaks nothing."""
        deferred_check, blocked_key_count = self._deferred_check, self._blocked_key_count
        self._deferred_check, self._blocked_key_count, self._attempt_end_s = None, 0, math.inf
        if deferred_check and not blocked_key_count:
            deferred_check()
            return []
        # If the lock-out has just ended, the change of state is the reply.
        return [Denied(at_s)] if deferred_check or self.lockout_remaining_s else []

    def _has_overlong_pin(self) -> bool:
        """Whether a PIN may exceed `keypad.length`, while another exists to match its prefix."""
        may_exceed = any(
            pin.digits is None or pin.digits > self._entry_length for pin in self._pins
        )
        return bool(self._entry_length and may_exceed and len(self._pins) > 1)

    def _submit_check(self, entry: Entry, requested_s: float) -> None:
        """`requested_s` is the time on `clock` from which the check's latency is measured."""
        at_s, self._is_checking = entry.at_s, True

        def handle_result(result: _CheckResult | BarkpadError) -> list[Message]:
            self._is_checking = False
            if isinstance(result, BarkpadError):  # no PIN can be loaded, which `refresh` logs
                return [DeliverVerdict(Denied(at_s))]
            return [DeliverVerdict(self._apply_result(result, at_s, requested_s))]

        job = partial(self._run_check, entry.text, self._lockout.failure_count + 1)
        self.worker.submit(job, self._defer(handle_result), self._defer(handle_result))

    def _run_check(self, pin: str, failure_count: int) -> _CheckResult:
        """Save `failure_count` before hashing `pin`, so that a power cut cannot undo it."""
        stored_pins = self._files.load()
        is_saved = self._save_failure_count(failure_count)
        # An expired PIN is a failure. If it reset the count, it would allow unlimited guesses.
        if not ((record := find_matching_pin(stored_pins, pin)) and is_valid_today(record)):
            return _CheckResult(None, is_saved)
        self._save_failure_count(0)
        return _CheckResult(record, is_saved)

    def _save_failure_count(self, failure_count: int) -> bool:
        """Return whether `failure_count` was written."""
        try:
            self._files.save_failure_count(failure_count)
        except BarkpadError as error:
            log.warning("%s", error)
            return False
        self._failure_file_signature = self._files.get_failure_file_signature()
        return True

    def _apply_result(
        self, result: _CheckResult, at_s: float, requested_s: float
    ) -> Granted | Denied:
        """Update the lock-out, and return the verdict."""
        if not result.matching_pin:
            self._lockout.register_failure(self._clock(), is_saved=result.is_failure_saved)
            return Denied(at_s)
        self._lockout.reset()
        if self._clock() - requested_s > self._config.max_check_latency_s:
            log.warning("Checking a PIN took too long. Is the board overloaded?")
            return Denied(at_s)
        self._granted_s = self._clock()
        return Granted(at_s, result.matching_pin.name)
