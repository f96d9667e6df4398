"""Counts events, and reports the device's status to the outputs and to `barkpad status`."""

from typing import Any

from barkpad.device.announcer import Announcer
from barkpad.device.audio_input import AudioInput
from barkpad.device.pin_lock import PinLock
from barkpad.device.vocabulary_loader import VocabularyLoader
from barkpad.events import Discarded, Entry, Event, Key, Mode, Record, Refusal, State, Undelivered
from barkpad.outputs import Outputs
from barkpad.outputs.output import Status
from barkpad.settings import Settings

_AVAILABLE_MODES = (Mode.LISTENING, Mode.ASLEEP, Mode.LOCKED, Mode.ENROLLING)
_COUNTER_NAMES = {
    Key: "keys",
    Refusal: "refused",
    Entry: "entries",
    Record: "entries",
    Discarded: "discarded",
    Undelivered: "undelivered",
}


class StatusPublisher:
    """With a `pin_lock` it reports no labels or counts, which would reveal a PIN's length."""

    def __init__(
        self,
        settings: Settings,
        audio_input: AudioInput,
        loader: VocabularyLoader,
        outputs: Outputs,
        announcer: Announcer | None,
        pin_lock: PinLock | None,
    ) -> None:
        self._settings = settings
        self._audio_input = audio_input
        self._loader = loader
        self._outputs = outputs
        self._announcer = announcer
        self._pin_lock = pin_lock
        self._counts = dict.fromkeys(_COUNTER_NAMES.values(), 0)

    def count_event(self, event: Event) -> None:
        if counter_name := _COUNTER_NAMES.get(type(event)):
            self._counts[counter_name] += 1

    def publish_status(self, mode: Mode) -> None:
        """Send the current status to the outputs that report it, such as MQTT."""
        lock, outputs = self._pin_lock, self._outputs
        can_hear = mode in _AVAILABLE_MODES and not (lock and lock.error_message)
        locked_s, counts = (lock.lockout_remaining_s, {}) if lock else (0.0, dict(self._counts))
        is_on, floor_db = outputs.is_switched_on, self._audio_input.pipeline.floor_db
        outputs.set_status(Status(mode, can_hear, is_on, locked_s, floor_db, counts))

    def get_status(self, state: State) -> dict[str, Any]:
        """Return the device's fields of `barkpad status --json`."""
        vocabulary, pipeline = self._loader.vocabulary, self._audio_input.pipeline
        microphone_name = self._audio_input.microphone_name
        profile_error = vocabulary.error_message or self._loader.answer_words.form_error_message
        status = {
            "state": state.state,
            "microphone": microphone_name if pipeline.is_open else None,
            "microphone_problem": state.problem,
            "microphone_change": vocabulary.get_microphone_warning(microphone_name),
            "floor_db": pipeline.floor_db,
            "built_in": vocabulary.is_empty and bool(vocabulary.recogniser),
            "profile_problem": profile_error,
            "entry_length": self._settings.keypad.length,
            "has_pins": bool(self._settings.gpios),
            "outputs": self._outputs.get_health(),
            "speaker": self._announcer and (self._announcer.speaker.error_message or "ok"),
            "synthesiser_problem": self._announcer and self._announcer.synthesis.error_message,
        }
        if not (lock := self._pin_lock):
            return status | {"pin": None, "keys": vocabulary.labels, "heard": self._counts}
        message, locked_s = lock.error_message or lock.warning, round(lock.lockout_remaining_s)
        return status | {"pin": {"problem": message, "locked_s": locked_s}}
