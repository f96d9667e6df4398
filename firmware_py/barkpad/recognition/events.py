"""The pipeline's events. Times are seconds of audio, and `at_s` is the time of the decision."""

from dataclasses import dataclass

from barkpad.audio.clip import Clip
from barkpad.events import Key, Refusal


@dataclass(frozen=True)
class Utterance:
    """A sound recorded for enrolment, with some of the quiet round it."""

    clip: Clip
    start_s: float
    end_s: float
    at_s: float


RecognitionEvent = Key | Refusal | Utterance
