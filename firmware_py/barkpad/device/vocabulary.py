"""A recogniser built from profiles, with what the device needs to know about them."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path

from barkpad.audio.clip import Clip
from barkpad.errors import InputError
from barkpad.keypad.number_words import FILLER_WORDS
from barkpad.keypad.word_choice import find_missing_words, normalise_word
from barkpad.profiles import store
from barkpad.profiles.profile import Profile
from barkpad.profiles.words import create_recogniser
from barkpad.recognition.classic import ClassicOptions, ClassicRecogniser
from barkpad.recognition.dictionary import find_pronunciations, spell_words
from barkpad.recognition.phones import SpelledWord
from barkpad.recognition.recogniser import Recogniser
from barkpad.settings import RecognitionSettings, Settings

# Read-back takes of up to this total duration stay in memory, so the loop never reads the disk.
_MAX_RESIDENT_TAKES_S = 60.0


@dataclass(frozen=True)
class ClassicRecognitionSettings(RecognitionSettings):
    """Selects the classic recogniser. Only the command line can, and not a settings file."""

    options: ClassicOptions = field(default_factory=ClassicOptions)


@dataclass(frozen=True)
class Vocabulary:
    """The words that can be recognised.

    Attributes:
        recogniser: None if no profile could be loaded.
        labels: Those of all keys, whether enrolled, spelled or built in.
        microphone_name: The microphone that the first profile was enrolled on.
        error_message: What went wrong while loading, even if a recogniser was built.
        is_empty: Nobody has enrolled. It is false after a failed load.
        takes: One recording of each label, for the read-back.
        input_rate: The sample rate in Hz that `recogniser` was last prepared for.
        enrolled_labels: Those of the keys that have takes.
    """

    recogniser: Recogniser | ClassicRecogniser | None = None
    labels: tuple[str, ...] = ()
    microphone_name: str | None = None
    error_message: str | None = None
    is_empty: bool = False
    takes: Mapping[str, Clip] = field(default_factory=dict)
    input_rate: int | None = None
    enrolled_labels: tuple[str, ...] = ()

    @classmethod
    def build(
        cls, profiles: Sequence[Profile], settings: Settings, cache_directory: Path | None
    ) -> "Vocabulary":
        """Build a recogniser from `profiles`, or the built-in one if there are none.

        Raise MissingProfileError in PIN mode, which must use only enrolled words.
        """
        if isinstance(settings.recognition, ClassicRecognitionSettings):
            return cls._build_classic(profiles, settings.recognition.options)
        voices = [profile for profile in profiles if profile.has_enrolled_keys]
        if settings.pin.enabled:
            if not voices:
                raise store.MissingProfileError("PIN mode needs a profile. Run `barkpad enroll`.")
            profiles = [Profile(profile.takes) for profile in voices]
        recogniser = create_recogniser(profiles, settings.recognition.strictness, cache_directory)
        enrolled_labels = {label for profile in profiles for label in profile.labels}
        return cls(
            recogniser,
            tuple(sorted({*recogniser.labels, *enrolled_labels})),
            voices[0].microphone if voices else None,
            is_empty=not voices,
            takes=_select_read_back_takes(profiles) if settings.speaker.device else {},
            enrolled_labels=tuple(sorted(enrolled_labels)),
        )

    @classmethod
    def _build_classic(cls, profiles: Sequence[Profile], options: ClassicOptions) -> "Vocabulary":
        if not any(profile.has_enrolled_keys for profile in profiles):
            raise store.MissingProfileError("The classic method needs takes. Run `barkpad enroll`.")
        takes = [take for profile in profiles for take in profile.takes]
        recogniser = ClassicRecogniser(takes, options)
        labels = tuple(recogniser.labels)
        return cls(recogniser, labels, profiles[0].microphone, enrolled_labels=labels)

    @property
    def allows_filler_entries(self) -> bool:
        """Whether a word such as "yes" can be an entry, which it cannot if it is built in."""
        has_built_in = (
            isinstance(self.recogniser, Recogniser) and self.recogniser.has_built_in_words
        )
        has_own_fillers = not FILLER_WORDS.isdisjoint(self.enrolled_labels)
        return not self.is_empty and (has_own_fillers or not has_built_in)

    def is_prepared(self, input_rate: int) -> bool:
        return not self.recogniser or self.input_rate == input_rate

    def prepare(self, input_rate: int) -> "Vocabulary":
        """Return a copy prepared for `input_rate` Hz. It may build templates, so use a worker."""
        if isinstance(self.recogniser, Recogniser):
            self.recogniser.prepare(input_rate)
        return replace(self, input_rate=input_rate)

    def find_missing_words(self, words: Sequence[str]) -> tuple[str, ...]:
        """Return those of a question's `words` that are not keys; none without a recogniser."""
        return find_missing_words(words, self.recogniser.labels) if self.recogniser else ()

    def spell_answers(self, words: Sequence[str]) -> tuple[SpelledWord, ...]:
        """Spell those of `words` that are not keys, or raise BarkpadError. Use a worker."""
        missing_words = self.find_missing_words(words)
        if not isinstance(self.recogniser, Recogniser):
            raise InputError(
                f"barkpad does not know {', '.join(map(repr, missing_words))}. "
                f"Run `barkpad enroll {shlex.join(missing_words)}`."
            )
        answers = spell_words(list({normalise_word(word): word for word in missing_words}.values()))
        keys = find_pronunciations(word for word in words if word not in missing_words)
        pronunciations = keys | {word.label: word.pronunciations for word in answers}
        for first, second in combinations(pronunciations, 2):
            is_spelled = second in missing_words
            if is_spelled and set(pronunciations[first]) & set(pronunciations[second]):
                raise InputError(f"{first!r} and {second!r} sound the same. Change one of them.")
        self.recogniser.prepare_spelling()
        return tuple(word._replace(is_answer=True) for word in answers)

    def get_microphone_warning(self, microphone_name: str | None) -> str | None:
        """Return a warning if the keys were enrolled on another microphone."""
        if (
            not (self.microphone_name and microphone_name)
            or self.microphone_name == microphone_name
        ):
            return None
        return (
            f"The keys were enrolled on {self.microphone_name!r}, not {microphone_name!r}. "
            "If words are refused, enrol again."
        )


def _select_read_back_takes(profiles: Sequence[Profile]) -> dict[str, Clip]:
    """Return the first take of each label."""
    takes: dict[str, Clip] = {}
    for profile in profiles:
        for take in profile.takes:
            takes.setdefault(take.label, take.clip)
    if sum(clip.duration_s for clip in takes.values()) > _MAX_RESIDENT_TAKES_S:
        return takes
    return {label: Clip(clip.samples, clip.rate) for label, clip in takes.items()}
