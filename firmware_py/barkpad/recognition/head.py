"""What the two heads, for enrolled keys and for English, have in common."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from barkpad.recognition.ctc import FIRST_LABEL, UNKNOWN
from barkpad.recognition.templates import Template
from barkpad.recognition.verifier import Verifier
from barkpad.speech.bark import FeatureMatrix
from barkpad.speech.encoder import EncoderOutput


class HeadOutput(NamedTuple):
    posteriors: FeatureMatrix  # frames x tokens: the blank, an unknown word, and each label
    talk_logits: NDArray[np.float32]  # that a word is ordinary talk, rather than dictation
    phone_logits: FeatureMatrix | None = None  # frames x (blank, phones), from a head for English


class Scorer(Protocol):
    """One stream's state."""

    def score_frames(self, output: EncoderOutput) -> HeadOutput: ...

    def adapt(self, label: str, posterior: float, frames: slice) -> None:
        """Learn from a key. `frames` has negative indices, from the end of those scored so far."""


class Head(Protocol):
    """It is immutable, so streams may share it."""

    labels: Sequence[str]
    key_labels: Sequence[str]  # those of `labels` that are keys; the others are refused
    max_word_frames: int
    latency_frames: int  # the usual time from a word's end to its token

    @property
    def takes(self) -> Mapping[str, Sequence[Template]]:
        """The templates of each label."""

    def get_verifier(self, label: str) -> Verifier:
        """Return the verifier for a sound whose likeliest key is `label`, which may be empty."""

    def create_scorer(self) -> Scorer: ...


def compute_softmax(logits: FeatureMatrix) -> FeatureMatrix:
    exponentials = np.exp(logits - logits.max(1, keepdims=True))
    posteriors: FeatureMatrix = exponentials / exponentials.sum(1, keepdims=True)
    return posteriors


def discount_talk(output: HeadOutput) -> FeatureMatrix:
    """Return the posteriors, with a word of talk, such as "one" in "one of them", as unknown."""
    posteriors = output.posteriors
    talk_probabilities = 0.5 + 0.5 * np.tanh(output.talk_logits[:, None] / 2)
    spoken_in_talk = posteriors[:, FIRST_LABEL:] * talk_probabilities
    posteriors[:, FIRST_LABEL:] -= spoken_in_talk
    posteriors[:, UNKNOWN] += spoken_in_talk.sum(1)
    return posteriors
