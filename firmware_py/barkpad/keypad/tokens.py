"""A token is one sound of an attempt, with its posteriors. Times are seconds of audio."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from barkpad.events import Key, Posteriors, Reason, Refusal
from barkpad.keypad.number_words import FILLER_WORDS
from barkpad.recognition.takes import CLEAR, DELETE, ENTER, IGNORE, KEYPAD_WORDS

BLANK = ""  # the label of no word at all


@dataclass(frozen=True)
class Token:
    """An accepted word or, if `key` is None, an unknown one. `gap_s` is the silence before it."""

    key: str | None
    posteriors: Posteriors = field(default_factory=dict)
    gap_s: float = 0.0
    duration_s: float = 0.0
    miss_probability: float = 0.0  # that a word just before it went undetected
    likeliest: str | None = None
    reason: Reason | None = None

    @classmethod
    def from_event(cls, event: Key | Refusal) -> Self:
        duration_s = event.end_s - event.start_s
        if isinstance(event, Refusal):
            token = cls(None, {}, 0.0, duration_s, likeliest=event.likeliest, reason=event.reason)
            if token.is_unbounded:  # posteriors describe a single word
                return token
            return replace(token, posteriors=event.posteriors).merge_into_blank(IGNORE)
        posterior = max(event.posteriors.get(event.key, 0.0), event.confidence)
        miss_probability = 1 - event.confidence / posterior if posterior else 0.0
        posteriors = {**event.posteriors, event.key: posterior}
        return cls(event.key, posteriors, 0.0, duration_s, miss_probability)

    @property
    def is_unbounded(self) -> bool:
        """Whether it may stand for several words."""
        return self.reason in (Reason.AUDIO_LOST, Reason.TOO_LONG)

    @property
    def may_be_edit(self) -> bool:
        return self.likeliest in (DELETE, CLEAR)

    @property
    def is_deletable(self) -> bool:
        """`delete` can cancel one missed key, but not several, or a missed command."""
        return not (self.is_unbounded or self.may_be_edit or self.likeliest == ENTER)

    @property
    def best_label(self) -> str:
        """The key or, for an unknown token, the most probable of BLANK and the entry labels."""
        labels = (label for label in self.posteriors if label not in KEYPAD_WORDS)
        return self.key or max(labels, key=self.posteriors.__getitem__, default=BLANK)

    @property
    def confidence(self) -> float:
        return self.posteriors.get(self.best_label, 0.0) * (1 - self.miss_probability)

    @property
    def blank_posterior(self) -> float:
        return self.posteriors.get(BLANK, 0.0)

    @property
    def is_probably_blank(self) -> bool:
        """Whether it probably adds nothing to a number."""
        return self.key in FILLER_WORDS or self.blank_posterior > 0.5

    def merge_into_blank(self, label: str) -> Self:
        """Return a copy in which `label` adds nothing to the entry."""
        if label not in self.posteriors:
            return self
        posteriors = dict(self.posteriors)
        posteriors[BLANK] = self.blank_posterior + posteriors.pop(label)
        return replace(self, key=None if self.key == label else self.key, posteriors=posteriors)


class Hypothesis(NamedTuple):
    """A sequence of words, the silence before each, and the posterior of the whole sequence."""

    words: Sequence[str]
    gaps_s: Sequence[float]
    posterior: float


def measure_gaps(tokens: Sequence[Token], labels: Sequence[str]) -> list[float]:
    """Return the time before each token whose label is not BLANK. A blank one counts as silence."""
    gaps_s, gap_s = [], 0.0
    for token, label in zip(tokens, labels, strict=True):
        gap_s += token.gap_s
        if label == BLANK:
            gap_s += token.duration_s
        else:
            gaps_s.append(gap_s)
            gap_s = 0.0
    return gaps_s


def compute_sequence_probability(
    distributions: Sequence[Mapping[str, float]], words: Sequence[str]
) -> float:
    """Sum over every alignment in which each distribution emits the next of `words`, or BLANK."""
    forward = [1.0] + [0.0] * len(words)
    for distribution in distributions:
        blank = distribution.get(BLANK, 0.0)
        for count in range(len(words), 0, -1):
            emitted = forward[count - 1] * distribution.get(words[count - 1], 0.0)
            forward[count] = forward[count] * blank + emitted
        forward[0] *= blank
    return forward[-1]
