"""The enrolment state machine, which decides the take to prompt for. Times are seconds of audio.

It does no I/O. Each method returns steps: events to publish, and jobs for the caller to run.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from barkpad.audio.clip import Clip
from barkpad.events import Checking, Event, GoodTake, NotEnrolled, PoorTake, Prompt, Skipped
from barkpad.recognition.takes import CLEAR, DELETE, ENTER, IGNORE, REPEAT, Take
from barkpad.recognition.validation import ValidationResult

# A poor take restarts the timeout, so noise could otherwise keep the dialogue open indefinitely.
_MAX_CONSECUTIVE_POOR_TAKES = 10
_OPTIONAL_KEYS = ENTER, DELETE, CLEAR, REPEAT
_INCONSISTENT_REASON = "the takes do not agree"


@dataclass(frozen=True)
class ValidateTakes:
    """Validate one key's `takes` or, if `is_final`, all of them together with the profile's.

    Pass the result to `EnrolmentDialogue.apply_validation`.
    """

    takes: tuple[Take, ...]
    is_final: bool


@dataclass(frozen=True)
class SaveTakes:
    """The dialogue is complete. Save `takes` to the profile."""

    takes: tuple[Take, ...]


Step = Event | ValidateTakes | SaveTakes


@dataclass
class _KeyRecording:
    """A key to record. A timeout skips it if it `is_optional`, and otherwise aborts."""

    key: str
    is_optional: bool
    takes: list[Take] = field(default_factory=list)
    rival: str | None = None  # the confusable key that it is being recorded again for


class EnrolmentDialogue:
    """Records `takes_per_key` takes of each of `keys`, and waits up to `timeout_s` for each."""

    def __init__(self, keys: Sequence[str], takes_per_key: int, timeout_s: float) -> None:
        self._queue = deque(_KeyRecording(key, key in _OPTIONAL_KEYS) for key in keys)
        self._takes_per_key = takes_per_key
        self._timeout_s = timeout_s
        self._takes_by_key: dict[str, list[Take]] = {}
        self._inconsistent_keys: list[str] = []  # a key appears once for each failed validation
        self._retried_keys: set[str] = set()
        self._offered_confusable_keys: set[str] = set()
        self._prompted_s = 0.0
        self._poor_take_count = self._good_take_count = 0

    @property
    def prompt(self) -> Prompt | None:
        """The take that is awaited. It is None during validation and after the end."""
        if not self._queue or len((recording := self._queue[0]).takes) >= self._takes_per_key:
            return None
        rival = None if recording.takes else recording.rival
        return Prompt(recording.key, len(recording.takes) + 1, self._takes_per_key, rival)

    def get_next_steps(self, time_s: float) -> list[Step]:
        """Return the next prompt or validation, and restart the timeout at `time_s`."""
        self._prompted_s = time_s
        if prompt := self.prompt:
            return [prompt]
        if self._queue:
            return [ValidateTakes(tuple(self._queue[0].takes), is_final=False)]
        if self._takes_by_key:
            return [Checking(), ValidateTakes(self._get_takes(), is_final=True)]
        return self.abort("every key was skipped")

    def handle_take(self, take: Clip | str, start_s: float, time_s: float) -> list[Step]:
        """Handle a recording, or the reason that one is unusable.

        It is ignored if `start_s` precedes the prompt, since it then answers the previous one.
        """
        if not self.prompt or start_s < self._prompted_s:
            return []
        key, takes = self._queue[0].key, self._queue[0].takes
        if isinstance(take, Clip):
            self._poor_take_count = 0
            self._good_take_count += 1
            takes.append(Take(key, take, f"{key} (spoken take {self._good_take_count})"))
            return [GoodTake(key), *self.get_next_steps(time_s)]
        self._poor_take_count += 1
        if self._poor_take_count == _MAX_CONSECUTIVE_POOR_TAKES:
            reason = f"{self._poor_take_count} poor takes in a row ({take})"
            return [PoorTake(key, take), *self._skip_or_abort(reason, time_s)]
        return [PoorTake(key, take), *self.get_next_steps(time_s)]

    def skip_key(self, time_s: float) -> list[Step]:
        """Skip the prompted key, whose takes in the profile stay as they are."""
        if not self.prompt:
            return []
        return [Skipped(self._pop_recording().key), *self.get_next_steps(time_s)]

    def advance(self, time_s: float) -> list[Step]:
        """Apply the timeout, given that no take began before `time_s`."""
        if self.prompt and time_s > self._prompted_s + self._timeout_s:
            return self._skip_or_abort(f"nothing was heard for {self._timeout_s:g} s", time_s)
        return []

    def abort(self, reason: str) -> list[Step]:
        self._queue.clear()
        return [NotEnrolled(reason)]

    def apply_validation(self, result: ValidationResult, time_s: float) -> list[Step]:
        """Continue after ValidateTakes. A key is retried, and offered as confusable, once each."""
        if self._queue:
            return self._apply_key_validation(result, time_s)
        steps = self._retry_unusable_takes(result)
        for pair in result.confusable if not self._queue else ():
            new_keys = [key for key in self._takes_by_key if key in pair]
            if new_keys and not self._offered_confusable_keys.intersection(pair):
                key = new_keys[-1]
                self._offered_confusable_keys.add(key)
                self._queue.append(_KeyRecording(key, True, rival=pair[pair[0] == key]))
        if self._queue:
            return steps + self.get_next_steps(time_s)
        if not self._takes_by_key:
            return steps + self.abort("no take was usable")
        return [*steps, SaveTakes(self._get_takes())]

    def _apply_key_validation(self, result: ValidationResult, time_s: float) -> list[Step]:
        recording = self._pop_recording()
        key = recording.key
        if not result.missing or key == IGNORE:  # IGNORE's takes may be of different words
            self._takes_by_key[key] = recording.takes
            return self.get_next_steps(time_s)
        self._inconsistent_keys.append(key)
        steps: list[Step] = [PoorTake(key, _INCONSISTENT_REASON)]
        if len(self._inconsistent_keys) > max(len(self._takes_by_key), 1):
            reason = f"{_INCONSISTENT_REASON}. Is a television or someone else talking?"
            return steps + self.abort(reason)
        if self._inconsistent_keys.count(key) == 1:
            self._queue.appendleft(_KeyRecording(key, recording.is_optional))
        else:
            steps.append(Skipped(key))
        return steps + self.get_next_steps(time_s)

    def _retry_unusable_takes(self, result: ValidationResult) -> list[Step]:
        """Drop the takes that `result` rejects, and queue their keys for replacements."""
        reasons = {issue.take: str(issue.issue) for issue in result.issues}
        usable_takes = set(result.usable)
        steps: list[Step] = []
        for key, takes in list(self._takes_by_key.items()):
            if not (rejected_takes := [take for take in takes if take not in usable_takes]):
                continue
            steps += [PoorTake(key, reasons.get(take, "odd")) for take in rejected_takes]
            kept_takes = self._takes_by_key[key] = [take for take in takes if take in usable_takes]
            if not kept_takes:
                del self._takes_by_key[key]
            if key not in self._retried_keys:
                self._retried_keys.add(key)
                self._queue.append(_KeyRecording(key, True, list(kept_takes)))
        return steps

    def _skip_or_abort(self, reason: str, time_s: float) -> list[Step]:
        may_skip = self._queue[0].is_optional and self._takes_by_key
        return self.skip_key(time_s) if may_skip else self.abort(reason)

    def _pop_recording(self) -> _KeyRecording:
        self._poor_take_count = 0
        return self._queue.popleft()

    def _get_takes(self) -> tuple[Take, ...]:
        return tuple(take for takes in self._takes_by_key.values() for take in takes)
