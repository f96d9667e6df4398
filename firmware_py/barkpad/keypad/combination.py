"""Combines the evidence of two attempts at one number.

Each attempt is a sequence of slots, and each slot a distribution over what the speaker intended
there: a word, or nothing. The posterior of a word sequence is summed over all alignments of the
two, and weighed against the hypothesis that the attempts are different numbers.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from barkpad.keypad import thresholds
from barkpad.keypad.attempt import Attempt
from barkpad.keypad.number_words import DIGITS
from barkpad.keypad.tokens import (
    BLANK,
    Hypothesis,
    Token,
    compute_sequence_probability,
    measure_gaps,
)
from barkpad.recognition.takes import KEYPAD_WORDS

_WORD_PRIOR = 1 / len(DIGITS)
_MIN_POSTERIOR = 0.01  # smaller alternatives and misses get no label or slot of their own
_MIN_PROBABILITY = 1e-4  # so that every alignment has a finite log probability


class _Slot(NamedTuple):
    token: Token
    probabilities: dict[str, float]

    @property
    def blank(self) -> float:
        return self.probabilities[BLANK]


def combine_attempts(previous: Attempt, current: Attempt) -> Hypothesis | None:
    """Return the best hypothesis for `current`, given that `previous` was not accepted.

    Return None if it contradicts a clear key of either attempt.
    """
    alternatives = {
        label
        for token in (*previous.tokens, *current.tokens)
        for label, posterior in token.posteriors.items()
        if posterior >= _MIN_POSTERIOR and label not in (BLANK, *KEYPAD_WORDS)
    }
    labels = sorted({*DIGITS, *alternatives})
    first = _allow_corrections(list(_generate_slots(previous, labels)), previous, labels)
    second = list(_generate_slots(current, labels))
    first_labels, second_labels = _align_slots(first, second, labels)
    for slot, label in zip(first + second, first_labels + second_labels, strict=True):
        key = slot.token.key
        if key and key != label and slot.token.confidence >= thresholds.MIN_CLEAR_KEY_POSTERIOR:
            return None

    words = [label for label in second_labels if label != BLANK]
    first_probability, second_probability = (
        compute_sequence_probability([slot.probabilities for slot in slots], words)
        for slots in (first, second)
    )
    repeat_odds = thresholds.REPEAT_PRIOR / (1 - thresholds.REPEAT_PRIOR)
    support = repeat_odds * first_probability / _WORD_PRIOR ** len(words)
    evidence = repeat_odds * _compute_likelihood_ratio(first, second, labels)
    posterior = second_probability * (support + 1) / (evidence + 1)

    # The same accent makes the same mistake, so part of the clearer word's doubt remains.
    for word, first_slot, second_slot in zip(
        words, _select_slots(first, first_labels), _select_slots(second, second_labels), strict=True
    ):
        clearer = max(slot.token.posteriors.get(word, 0.0) for slot in (first_slot, second_slot))
        posterior *= 1 - thresholds.ERROR_CORRELATION * (1 - clearer)
    posterior *= previous.edit_confidence * current.edit_confidence
    if words != previous.decode().words:
        posterior *= 1 - current.false_start_probability
    gaps_s = measure_gaps([slot.token for slot in second], second_labels)
    return Hypothesis(words, gaps_s, posterior)


def _generate_slots(attempt: Attempt, labels: Sequence[str]) -> Iterator[_Slot]:
    def build_hidden_slot(word_probability: float) -> _Slot:
        probabilities = dict.fromkeys(labels, word_probability / len(labels))
        blank = max(1 - word_probability, _MIN_PROBABILITY)
        return _Slot(Token(None, gap_s=math.inf), probabilities | {BLANK: blank})

    hidden_run = [build_hidden_slot(0.5)] * thresholds.MAX_HIDDEN_KEYS
    if attempt.may_lack_prefix:
        yield from hidden_run
    for token in attempt.all_tokens:
        if token.miss_probability >= _MIN_POSTERIOR:
            yield build_hidden_slot(token.miss_probability)._replace(token=Token(None))
        if token.is_unbounded:
            yield from hidden_run
        else:
            yield _Slot(token, _distribute_unknown(token, labels))


def _distribute_unknown(token: Token, labels: Sequence[str]) -> dict[str, float]:
    """Share out the posterior of "some other word", which may be a distorted key or no key."""
    known = {label: token.posteriors.get(label, 0.0) for label in (BLANK, *labels)}
    known_total = sum(known.values())
    unknown = max(1 - known_total, 0.0)
    blank = unknown * thresholds.UNKNOWN_BLANK_FRACTION
    nearest = unknown * thresholds.UNKNOWN_NEAREST_FRACTION if known_total else 0.0
    uniform = (unknown - blank - nearest) / len(labels)
    scale = 1 + nearest / known_total if known_total else 0.0
    return {
        label: max(scale * posterior + (blank if label == BLANK else uniform), _MIN_PROBABILITY)
        for label, posterior in known.items()
    }


def _allow_corrections(slots: list[_Slot], attempt: Attempt, labels: Sequence[str]) -> list[_Slot]:
    """Turn what the earlier `attempt` meant into a prediction of what its repeat will mean."""
    predictions = []
    # The words before a hesitation may have been another number.
    detached = {id(token) for token in attempt.tokens[: attempt.find_hesitation()]}
    for slot in slots:
        kept = thresholds.CONTINUATION_PRIOR if id(slot.token) in detached else 1.0
        uniform = thresholds.CORRECTION_PRIOR * (1 - slot.blank) / len(labels)
        probabilities = {
            label: kept * ((1 - thresholds.CORRECTION_PRIOR) * slot.probabilities[label] + uniform)
            for label in labels
        }
        predictions.append(_Slot(slot.token, probabilities | {BLANK: 1 - kept * (1 - slot.blank)}))
    return predictions


def _score_labels(first: _Slot, second: _Slot, labels: Sequence[str]) -> list[float]:
    """For each label, the likelihood ratio that both slots are that word."""
    return [first.probabilities[x] * second.probabilities[x] / _WORD_PRIOR for x in labels]


def _align_slots(
    first: Sequence[_Slot], second: Sequence[_Slot], labels: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Viterbi alignment. Return the label of each slot of `first`, and of `second`."""
    # For each pair of prefix lengths: the best log score, the previous pair, and the step's label.
    best = {(0, 0): (0.0, (0, 0), BLANK)}
    for i in range(len(first) + 1):
        for j in range(not i, len(second) + 1):
            steps = []
            if i:
                steps.append((first[i - 1].blank, (i - 1, j), BLANK))
            if j:
                steps.append((second[j - 1].blank, (i, j - 1), BLANK))
            if i and j:
                scores = _score_labels(first[i - 1], second[j - 1], labels)
                score, label = max(zip(scores, labels, strict=True))
                steps.append((score, (i - 1, j - 1), label))
            best[i, j] = max((best[cell][0] + math.log(p), cell, label) for p, cell, label in steps)
    first_labels, second_labels = [BLANK] * len(first), [BLANK] * len(second)
    i, j = len(first), len(second)
    while i or j:
        _, (i, j), label = best[i, j]
        if label != BLANK:
            first_labels[i] = second_labels[j] = label
    return first_labels, second_labels


def _compute_likelihood_ratio(
    first: Sequence[_Slot], second: Sequence[_Slot], labels: Sequence[str]
) -> float:
    """Return how much more probable the slots are as one word sequence than as two unrelated."""
    # Between two words, the blanks of `first` precede those of `second`, so that each alignment
    # is counted once. `open_paths` are those that may still skip a slot of `first`.
    open_paths = [1.0] + [0.0] * len(second)
    all_paths = _skip_blanks(open_paths, second)
    for slot in first:
        open_paths = [probability * slot.blank for probability in open_paths]
        for j, other in enumerate(second):
            open_paths[j + 1] += all_paths[j] * sum(_score_labels(slot, other, labels))
        all_paths = _skip_blanks(open_paths, second)
    return all_paths[-1]


def _skip_blanks(paths: Sequence[float], slots: Sequence[_Slot]) -> list[float]:
    totals = [paths[0]]
    for probability, slot in zip(paths[1:], slots, strict=True):
        totals.append(probability + totals[-1] * slot.blank)
    return totals


def _select_slots(slots: Sequence[_Slot], labels: Sequence[str]) -> list[_Slot]:
    return [slot for slot, label in zip(slots, labels, strict=True) if label != BLANK]
