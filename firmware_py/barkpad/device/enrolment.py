"""Runs an enrolment dialogue on live audio, and validates and saves its takes on a worker."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from barkpad.audio.clip import Clip
from barkpad.device.audio_input import AudioInput
from barkpad.device.messages import (
    CompletionQueue,
    Message,
    RegisterSelfNoise,
    ReloadProfiles,
    StartEnrolment,
)
from barkpad.device.vocabulary_loader import VocabularyLoader
from barkpad.errors import BarkpadError
from barkpad.events import Enrolled, NotEnrolled, Prompt, Reason, Refusal, Undone
from barkpad.keypad.dialogue import EnrolmentDialogue, SaveTakes, Step, ValidateTakes
from barkpad.profiles import store
from barkpad.profiles.library import Library
from barkpad.profiles.merge import validate_new_takes
from barkpad.profiles.profile import Profile, parse_label, to_storage_rate
from barkpad.recognition.events import RecognitionEvent, Utterance
from barkpad.recognition.takes import IGNORE, KEYPAD_WORDS, REPEAT, WAKE, Take
from barkpad.recognition.validation import ValidationResult, check_quality, validate_enrolment
from barkpad.settings import Settings
from barkpad.worker import InlineWorker

log = logging.getLogger(__name__)


class EnrolmentPlan(NamedTuple):
    """What to record, and for whom."""

    keys: Sequence[str] = ()  # by default, those of the settings and the profile
    takes: int | None = None  # of each key; by default `enrolment.takes`
    add: bool = False  # keep the keys' existing takes too
    person: str | None = None
    is_new_voice: bool = False  # create a person with a generated name, and activate them


@dataclass
class _Session:
    plan: EnrolmentPlan
    profile_path: Path
    dialogue: EnrolmentDialogue
    confusable_pairs: Sequence[tuple[str, str]] = ()
    is_saving: bool = False
    is_finished: bool = False


class EnrolmentController:
    """At most one enrolment is active. The pipeline records utterances while it is."""

    def __init__(
        self,
        settings: Settings,
        library: Library,
        audio_input: AudioInput,
        loader: VocabularyLoader,
        worker: InlineWorker,
        completions: CompletionQueue,
    ) -> None:
        self._settings = settings
        self._library = library
        self._audio_input, self._pipeline = audio_input, audio_input.pipeline
        self._loader = loader
        self._worker = worker
        self._defer = completions.defer
        self._prepared_session: _Session | None = None
        self._session: _Session | None = None

    @property
    def is_active(self) -> bool:
        return self._session is not None

    @property
    def prompt(self) -> Prompt | None:
        """The take that is awaited, if any."""
        return self._session.dialogue.prompt if self._session else None

    @property
    def active_profile_count(self) -> int:
        return len(self._library.get_active_paths())

    def prepare(self, plan: EnrolmentPlan) -> list[Message]:
        """Return the command that starts `plan`. Raise BarkpadError if it could not complete."""
        library, settings = self._library, self._settings
        if self._session:
            raise BarkpadError("Another enrolment is under way. Try again when it has ended.")
        if not self._loader.is_ready:
            error_message = self._audio_input.error_message
            raise BarkpadError(error_message or "barkpad is still starting. Try again.")
        if library.explicit_path and (plan.person or plan.is_new_voice):
            raise BarkpadError("barkpad was given --profile, so it has one voice. Leave that out.")
        person = library.people.find_unused_name() if plan.is_new_voice else plan.person
        profile_path = library.get_profile_path(person)
        store.check_writable(profile_path)  # before any take is recorded
        dialogue = EnrolmentDialogue(
            self._select_labels(plan, profile_path),
            plan.takes or settings.enrolment.takes,
            settings.enrolment.timeout_s * settings.keypad.stretch,
        )
        self._prepared_session = _Session(plan, profile_path, dialogue)
        return [StartEnrolment()]

    def start(self) -> list[Message]:
        """Activate the prepared enrolment, and return its first prompt."""
        assert self._prepared_session
        session = self._session = self._prepared_session
        self._prepared_session = None
        self._loader.detach_recogniser()
        steps = session.dialogue.get_next_steps(self._pipeline.time_s)
        return [RegisterSelfNoise(0.0), *self._run_steps(session, steps)]

    def handle_recognition_event(self, event: RecognitionEvent) -> list[Message]:
        """Pass an utterance to the dialogue as a take, or a refusal as a poor one."""
        if not (session := self._session):
            return []
        if isinstance(event, Utterance):
            clip = to_storage_rate(event.clip)
            take: Clip | str = check_quality(clip) or clip
        elif isinstance(event, Refusal) and event.reason != Reason.TOO_SHORT:
            take = event.reason
        else:
            return []
        steps = session.dialogue.handle_take(take, event.start_s, event.at_s)
        return self._run_steps(session, steps)

    def skip_key(self) -> list[Message]:
        if not (session := self._session):
            raise BarkpadError("No enrolment is under way. Start one first.")
        return self._run_steps(session, session.dialogue.skip_key(self._pipeline.time_s))

    def cancel(self, reason: str = "cancelled") -> list[Message]:
        """End the enrolment with the profile unchanged, unless the save has already started."""
        session = self._session
        if not session or session.is_saving:
            return []
        return self._run_steps(session, session.dialogue.abort(reason))

    def finish(self) -> None:
        """Mark the enrolment as finished, once its saved profile has been loaded."""
        if self._session:
            self._session.is_finished = True

    def advance(self) -> list[Message]:
        """Apply the dialogue's timeout, and resume recognition if the enrolment has finished."""
        if not (session := self._session):
            return []
        if not session.is_finished:
            return self._run_steps(session, session.dialogue.advance(self._pipeline.settled_s))
        self._session = None
        self._pipeline.mute_input(0.0)
        self._loader.reattach_recogniser()
        return []

    def undo_latest_change(self) -> None:
        """Start to undo the latest change to any active profile."""
        self._worker.submit(
            self._library.undo_latest,
            self._defer(lambda _: [ReloadProfiles(Undone())]),
            self._defer(lambda error: [NotEnrolled(str(error))]),
        )

    def _select_labels(self, plan: EnrolmentPlan, profile_path: Path) -> list[str]:
        """Return the labels to record: those of `plan`, after the default ones if needed."""
        settings, vocabulary = self._settings, self._loader.vocabulary
        enrolled_labels = vocabulary.enrolled_labels
        labels = list(map(parse_label, plan.keys))
        # PIN mode has no built-in digits, and these labels alone make no number.
        lacks_digits = settings.pin.enabled and not enrolled_labels
        if not labels or (lacks_digits and set(labels) <= {*KEYPAD_WORDS, "."}):
            is_active = profile_path in self._library.get_active_paths()
            labels[:0] = [
                *settings.enrolment.keys,
                *[REPEAT] * bool(settings.speaker.device and not settings.pin.enabled),
                *[WAKE] * settings.keypad.wake,
                *(label for label in enrolled_labels if is_active and label != IGNORE),
            ]
        return list(dict.fromkeys(map(parse_label, labels)))

    def _run_steps(self, session: _Session, steps: list[Step]) -> list[Message]:
        """Submit the jobs among `steps`, and return the events. A finished session has none."""
        messages: list[Message] = []
        for step in steps:
            if session.is_finished:
                break
            if isinstance(step, ValidateTakes):
                self._worker.submit(
                    partial(_validate_takes, session, step),
                    self._defer(partial(self._handle_validation, session)),
                    self._defer(partial(self._handle_error, session)),
                )
            elif isinstance(step, SaveTakes):
                self._save_takes(session, step.takes)
            else:
                session.is_finished = isinstance(step, NotEnrolled)
                messages.append(step)
        return messages

    def _handle_validation(self, session: _Session, result: ValidationResult) -> list[Message]:
        session.confusable_pairs = result.confusable
        steps = session.dialogue.apply_validation(result, self._pipeline.time_s)
        return self._run_steps(session, steps)

    def _save_takes(self, session: _Session, takes: tuple[Take, ...]) -> None:
        plan, profile = session.plan, Profile(takes, self._audio_input.microphone_name)
        save = partial(self._library.merge, profile, plan.add, plan.person)
        if plan.is_new_voice:
            save = partial(self._library.add_voice, profile)
        session.is_saving = True
        labels = list(dict.fromkeys(take.label for take in takes))
        self._worker.submit(
            save,
            self._defer(lambda _: [ReloadProfiles(Enrolled(labels, session.confusable_pairs))]),
            self._defer(partial(self._handle_error, session)),
        )

    def _handle_error(self, session: _Session, error: BarkpadError) -> list[Message]:
        log.warning("%s", error)
        return self._run_steps(session, [NotEnrolled(str(error))])


def _validate_takes(session: _Session, request: ValidateTakes) -> ValidationResult:
    if not request.is_final:
        return validate_enrolment(request.takes)
    profile = store.load_for_change(session.profile_path) or Profile()
    return validate_new_takes(profile, request.takes, session.plan.add)
