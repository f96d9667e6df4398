"""A profile: one person's takes, from which the recogniser builds templates, and spelled words."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace

from barkpad.audio.clip import Clip
from barkpad.audio.resample import resample
from barkpad.errors import InputError, escape_control_characters
from barkpad.recognition.phones import SpelledWord
from barkpad.recognition.takes import IGNORE, KEYPAD_WORDS, Take

TAKE_RATE = 16_000  # Hz; a take with a lower rate is stored at its own
MAX_TAKE_S = 30.0
MAX_LABEL_CHARS = 64
MAX_KEYS = 500
MAX_TAKES = 5_000
MAX_SPELLED_WORDS = 100
MAX_PROFILE_BYTES = 256 << 20
MIN_FULL_ENROLMENT_DIGITS = 5  # so many are a set of digits, perhaps in another language


@dataclass(frozen=True)
class Profile:
    """`microphone` names the device that recorded the takes, where that is known.

    With `extends_built_in`, the takes replace only the built-in words of the same labels.
    """

    takes: tuple[Take, ...] = ()
    microphone: str | None = None
    spelled_words: tuple[SpelledWord, ...] = ()
    extends_built_in: bool = False

    @property
    def labels(self) -> list[str]:
        return sorted({take.label for take in self.takes})

    @property
    def has_enrolled_keys(self) -> bool:
        """Whether it has any take other than those of words to ignore."""
        return any(take.label != IGNORE for take in self.takes)

    @property
    def has_keys(self) -> bool:
        """Whether using it differs from using no profile."""
        has_ignored_words = bool(self.takes) and self.extends_built_in
        return self.has_enrolled_keys or has_ignored_words or bool(self.spelled_words)

    @property
    def uses_built_in_words(self) -> bool:
        return self.extends_built_in or not self.has_enrolled_keys

    @property
    def is_full_enrolment(self) -> bool:
        digits = [label for label in self.labels if len(label) == 1 and label.isdecimal()]
        return len(digits) >= MIN_FULL_ENROLMENT_DIGITS

    def replace_other_words(self, previous: "Profile") -> "Profile":
        """Return a copy without the words that its takes replace, which `previous` may have had.

        Those are the spelled words of the same labels and, once the enrolment becomes a full one,
        all the built-in words.
        """
        has_become_full = self.is_full_enrolment and not previous.is_full_enrolment
        forms = {label.casefold() for label in self.labels}
        return replace(
            self,
            spelled_words=tuple(
                word for word in self.spelled_words if word.label.casefold() not in forms
            ),
            extends_built_in=previous.uses_built_in_words and not has_become_full,
        )

    def remove_keys(self, labels: Iterable[str]) -> "Profile":
        """Return a copy without the takes of `labels`."""
        removed_labels = set(labels)
        return replace(
            self, takes=tuple(take for take in self.takes if take.label not in removed_labels)
        )

    def replace_keys(self, takes: Iterable[Take], microphone: str | None = None) -> "Profile":
        """Return a copy in which `takes`, from `microphone`, replace those of their labels."""
        new_takes = tuple(takes)
        kept_takes = self.remove_keys(take.label for take in new_takes).takes
        microphone = microphone or (self.microphone if kept_takes else None)
        return replace(self, takes=kept_takes + new_takes, microphone=microphone)

    def rename_key(self, label: str, new_label: str) -> "Profile":
        """Return a copy in which the takes of `label` have `new_label`."""
        takes = (
            replace(take, label=new_label) if take.label == label else take for take in self.takes
        )
        return replace(self, takes=tuple(takes))


def to_storage_rate(clip: Clip) -> Clip:
    """Return `clip` downsampled to TAKE_RATE, unless its rate is already lower."""
    return resample(clip, min(clip.rate, TAKE_RATE))


def parse_label(text: str) -> str:
    """Return the normalised label for `text`, typed or from a file name, or raise InputError."""
    label = unicodedata.normalize("NFC", text.strip())
    if not 0 < len(label) <= MAX_LABEL_CHARS or escape_control_characters(label) != label:
        raise InputError(
            f"{label[:MAX_LABEL_CHARS]!r} cannot name a key. "
            f"Use 1 to {MAX_LABEL_CHARS} printable characters."
        )
    return label.lower() if label.lower() in KEYPAD_WORDS else label


def check_limits(take_count: int, key_count: int, size_bytes: int) -> None:
    """Raise InputError if a profile of this size would exceed a limit."""
    for count, limit, description in (
        (take_count, MAX_TAKES, f"{MAX_TAKES} takes"),
        (key_count, MAX_KEYS, f"{MAX_KEYS} keys"),
        (size_bytes, MAX_PROFILE_BYTES, f"{MAX_PROFILE_BYTES >> 20} MiB of audio"),
    ):
        if count > limit:
            raise InputError(f"A profile holds at most {description}. Leave some takes out.")
