"""The events that the device emits: their types, their JSON, and PIN mode's redaction.

Times are seconds of audio. `at_s` is the audio time at which the event was emitted.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from enum import StrEnum
from typing import Any

# The probability that a sound was each label, with "" for no word at all. What they lack of 1 is
# the probability of some other word.
Posteriors = Mapping[str, float]


class Reason(StrEnum):
    """Why a sound gave no key."""

    UNKNOWN = "not a known word"
    AMBIGUOUS = "ambiguous"
    TOO_SHORT = "too short"
    TOO_LONG = "too long"
    TOO_NOISY = "too noisy"
    CLIPPED = "clipped"
    IGNORED = "ignored"
    AUDIO_LOST = "audio lost"
    NOT_ARMED = "not armed"


@dataclass(frozen=True)
class Key:
    """An accepted word. Words run together arrive in one batch, in order."""

    key: str
    start_s: float
    end_s: float
    at_s: float
    confidence: float
    posteriors: Posteriors = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True)
class Refusal:
    """A sound that could be or hide a key. `likeliest` is the key that it probably was, if any."""

    reason: Reason
    start_s: float
    end_s: float
    at_s: float
    likeliest: str | None = None
    posteriors: Posteriors = field(default_factory=dict, compare=False, repr=False)


class Cause(StrEnum):
    """Why an entry was not submitted."""

    PAUSE = "pause"
    CLEARED = "cleared"
    MISSED_WORD = "missed word"
    DOUBTFUL = "doubtful"
    TOO_SHORT = "too short"
    TOO_LONG = "too long"
    WRONG_PATTERN = "wrong pattern"
    OUT_OF_RANGE = "out of range"  # of a question's minimum and maximum
    UNEXPECTED_WORD = "unexpected word"  # it is not one of a question's words
    INTERRUPTED = "interrupted"
    DECLINED = "declined"  # it was offered, and the answer was `no`
    REPLACED = "replaced"  # it was offered, and another attempt began


class Mode(StrEnum):
    """A lasting state of the device."""

    STARTING = "starting"
    LISTENING = "listening"
    ASLEEP = "asleep"  # waiting for the wake word, or for push-to-talk
    ENROLLING = "enrolling"
    WANTS_ENROLLING = "wants-enrolling"
    NO_MICROPHONE = "no-microphone"
    MUTED = "muted"
    LOCKED = "locked"
    SWITCHED_OFF = "switched-off"


@dataclass(frozen=True)
class Entry:
    """A finished entry. `text` keeps its leading zeros."""

    text: str
    at_s: float


@dataclass(frozen=True)
class Discarded:
    """An entry was dropped."""

    reason: Cause
    at_s: float


@dataclass(frozen=True)
class ReadBack:
    """The reply to `repeat` or, if `confirming`, an offer of the entry. None is an unknown word."""

    keys: Sequence[str | None]
    confirming: bool
    at_s: float


@dataclass(frozen=True)
class DigitRequest:
    """The keypad asks for the one digit that is None in `keys`."""

    keys: Sequence[str | None]
    at_s: float


@dataclass(frozen=True)
class WithdrawalOffer:
    """`delete` followed an entry, and the keypad asks whether to withdraw it."""

    keys: Sequence[str]
    at_s: float


@dataclass(frozen=True)
class Withdrawn:
    """The speaker has withdrawn the latest entry, whose text was `text`."""

    text: str
    at_s: float


@dataclass(frozen=True)
class NotWithdrawn:
    """Some output still has the entry `id`, whose withdrawal was confirmed at `at_s`."""

    reason: str
    at_s: float
    id: str | None = None


@dataclass(frozen=True)
class Delivered:
    """Every output has taken the entry that was submitted at `at_s`.

    `id` is the identifier that the outputs were given. A retry has that of the entry it repeats.
    """

    at_s: float
    id: str | None = None


@dataclass(frozen=True)
class Undelivered:
    """Some output did not take the entry, or the verdict on a PIN, of `at_s`."""

    reason: str
    at_s: float
    id: str | None = None


@dataclass(frozen=True)
class Asked:
    """A question was asked, or asked again. `field` is its name if it belongs to the form."""

    prompt: str
    at_s: float
    field: str | None = None


@dataclass(frozen=True)
class Answered:
    """A question was answered with `text`, whose labels are `keys`. It goes to no output."""

    text: str
    keys: Sequence[str]
    at_s: float
    field: str | None = None


@dataclass(frozen=True)
class Unanswered:
    """A question ended with no answer. With a `field`, the form's partial record is discarded."""

    reason: str
    at_s: float
    field: str | None = None


@dataclass(frozen=True)
class OutOfTolerance:
    """The value `text` of the form's `field` is outside its tolerance. It is still recorded."""

    field: str
    text: str
    at_s: float


@dataclass(frozen=True)
class Record:
    """A completed form: its values by field name, and the names of those out of tolerance."""

    fields: Mapping[str, str]
    out_of_tolerance: Sequence[str]
    at_s: float

    @property
    def text(self) -> str:
        """The values, separated by tabs."""
        return "\t".join(self.fields.values())


@dataclass(frozen=True)
class Announcement:
    """A program asked for `text` to be spoken."""

    text: str
    at_s: float


@dataclass(frozen=True)
class Granted:
    """A right PIN was given. `name` says whose it is, if it has one."""

    at_s: float
    name: str | None = None


@dataclass(frozen=True)
class Denied:
    """A wrong PIN was given."""

    at_s: float


@dataclass(frozen=True)
class State:
    """The mode has changed. `problem` says what is wrong with the microphone."""

    state: Mode
    problem: str | None = None


@dataclass(frozen=True)
class Level:
    """The noise floor, current level and peak of the input, in dBFS."""

    floor_db: float | None
    level_db: float | None = None
    peak_db: float | None = None


@dataclass(frozen=True)
class Prompt:
    """Enrolment awaits take `take` of `takes`. A `rival` is a key that `key` is confusable with."""

    key: str
    take: int
    takes: int
    rival: str | None


@dataclass(frozen=True)
class GoodTake:
    """A take of `key` was accepted."""

    key: str


@dataclass(frozen=True)
class PoorTake:
    """A take of `key` was rejected."""

    key: str
    reason: str


@dataclass(frozen=True)
class Skipped:
    """Enrolment skipped `key`, whose existing takes are kept."""

    key: str


@dataclass(frozen=True)
class Checking:
    """The takes are being compared."""


@dataclass(frozen=True)
class Enrolled:
    """The profile is saved."""

    keys: Sequence[str]
    confusable: Sequence[Sequence[str]]


@dataclass(frozen=True)
class NotEnrolled:
    """The profile is unchanged."""

    reason: str


@dataclass(frozen=True)
class Undone:
    """The button undid the latest change to a profile."""


Event = (
    Key | Refusal | Entry | Discarded | ReadBack | Delivered | Undelivered | Granted | Denied
    | DigitRequest | WithdrawalOffer | Withdrawn | NotWithdrawn | State | Level | Prompt
    | GoodTake | PoorTake | Skipped | Checking | Enrolled | NotEnrolled | Undone
    | Asked | Answered | Unanswered | OutOfTolerance | Record | Announcement
)  # fmt: skip
Emit = Callable[[Event], None]

# PIN mode emits only these. It is an allowlist, so a new event type is redacted by default.
_PUBLIC_TYPES: dict[str, type[Event]] = {
    "undelivered": Undelivered,
    "granted": Granted,
    "denied": Denied,
    "state": State,
    "prompt": Prompt,
    "take": GoodTake,
    "poor-take": PoorTake,
    "skipped": Skipped,
    "checking": Checking,
    "enrolled": Enrolled,
    "not-enrolled": NotEnrolled,
    "undone": Undone,
}
_TYPES_BY_NAME = _PUBLIC_TYPES | {
    "key": Key,
    "rejected": Refusal,
    "entry": Entry,
    "discarded": Discarded,
    "read-back": ReadBack,
    "digit-request": DigitRequest,
    "withdrawal-offer": WithdrawalOffer,
    "withdrawn": Withdrawn,
    "not-withdrawn": NotWithdrawn,
    "delivered": Delivered,
    "asked": Asked,
    "answered": Answered,
    "unanswered": Unanswered,
    "out-of-tolerance": OutOfTolerance,
    "record": Record,
    "announcement": Announcement,
    "level": Level,
}
_NAMES_BY_TYPE = {event_type: name for name, event_type in _TYPES_BY_NAME.items()}


def redact_event(event: Event) -> Event | None:
    """Return what PIN mode may emit of `event`, if anything: no key, score or word timing."""
    if isinstance(event, Level):  # the level would reveal the timing of the words
        return Level(event.floor_db)
    return event if _NAMES_BY_TYPE[type(event)] in _PUBLIC_TYPES else None


def _get_serialised_fields(event_type: type[Event]) -> list[Field[Any]]:
    """`posteriors` passes from the recogniser to the keypad, and is no part of the JSON."""
    return [event_field for event_field in fields(event_type) if event_field.name != "posteriors"]


def to_json(event: Event) -> dict[str, Any]:
    """Return `event` as `--json` and the socket carry it. An unset optional field is omitted."""
    document: dict[str, Any] = {"event": _NAMES_BY_TYPE[type(event)]}
    for event_field in _get_serialised_fields(type(event)):
        value = getattr(event, event_field.name)
        if value is not None or event_field.default is not None:
            document[event_field.name.removesuffix("_s")] = (
                round(float(value), 3) if isinstance(value, float) else value
            )
    return document


def from_json(document: dict[str, Any]) -> Event:
    """Parse a `document` made by `to_json`."""
    values = {}
    for event_field in _get_serialised_fields(event_type := _TYPES_BY_NAME[document["event"]]):
        value = document.get(event_field.name.removesuffix("_s"))
        is_enum = isinstance(event_field.type, type) and issubclass(event_field.type, StrEnum)
        values[event_field.name] = event_field.type(value) if is_enum else value  # type: ignore[operator]
    return event_type(**values)  # type: ignore[arg-type]
