"""The pronunciations that compete for an utterance, and their odds against the head's reading."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from barkpad.recognition.ctc import UNKNOWN, Segment
from barkpad.recognition.dictionary import split_words
from barkpad.recognition.english_head import get_label
from barkpad.recognition.phones import BUILT_IN_PRONUNCIATIONS, Pronunciation, SpelledWord


@dataclass(frozen=True)
class CandidateConfig:
    """The head's error rates, and the limit of the phones' evidence."""

    false_key_rate: float = 0.003  # of a sure key for a spelled word
    missed_word_rate: float = 0.05  # of no word at all
    missed_key_rate: float = 0.05  # of anything else for a key
    max_odds: float = 30.0  # of a stored word against an unknown one; against a key, they are 1


CONFIG = CandidateConfig()


class Candidate(NamedTuple):
    """One pronunciation of a spelled word or, if `word` is None, of one of the head's keys."""

    word: SpelledWord | None
    token: int
    phones: Pronunciation
    own_keys: frozenset[int] = frozenset()  # tokens that the head may give, as 2 for "bay two"

    @property
    def is_answer(self) -> bool:
        return self.word is not None and self.word.is_answer


def list_candidates(
    words: Sequence[SpelledWord], first_token: int, key_tokens: Mapping[str, int]
) -> list[Candidate]:
    """Return the pronunciations of `words`, and as their rivals those of the head's keys.

    Among homophones, an answer comes first, then a key, and a stored word last.
    """
    keys = [
        Candidate(None, token, phones)
        for name, pronunciations in BUILT_IN_PRONUNCIATIONS.items()
        if (token := key_tokens.get(get_label(name)))
        for phones in pronunciations
    ]
    spelled = []
    for token, word in enumerate(words, first_token):
        homophones = {key.token for key in keys if key.phones in word.pronunciations}
        labels = map(get_label, split_words(word.label))
        own_keys = frozenset(homophones | {key_tokens[key] for key in labels if key in key_tokens})
        if word.is_answer or not homophones:
            spelled += [Candidate(word, token, phones, own_keys) for phones in word.pronunciations]
    answers = [candidate for candidate in spelled if candidate.is_answer]
    answer_phones = {answer.phones for answer in answers}
    return answers + [other for other in spelled + keys if other.phones not in answer_phones]


def compute_agreement(
    own_keys: frozenset[int],
    words: Sequence[Segment],
    key_tokens: Collection[int],
    error_rate: float,
) -> float:
    """Return the probability that `words` hold only `own_keys`, plus `error_rate` for each."""
    other_keys = set(key_tokens) - own_keys
    return math.prod(
        sum(posterior for posterior, tokens in word.hypotheses if other_keys.isdisjoint(tokens))
        + error_rate
        for word in words
    )


def compute_posteriors(
    scored: Sequence[tuple[Candidate, float]], words: Sequence[Segment], key_tokens: Collection[int]
) -> dict[int, float]:
    """Return each spelled word's posterior by token. The rest is that of the head's `words`.

    `scored` has the candidates with their phones' log odds against an unknown word.
    """
    odds = {
        candidate: math.exp(score) * _compute_fit(candidate, words, key_tokens)
        for candidate, score in scored
    }
    best, scale = max(odds, key=odds.__getitem__), 1.0
    if best.word and not best.is_answer:  # so it can make a likely key ambiguous, but never take it
        fit = _compute_fit(best, words, key_tokens, error_rate=0.0)
        limit = 1 + CONFIG.max_odds * (max(2 * fit - 1, 0.0) if words else fit)
        scale = min(limit / odds[best], 1.0)
    weights: dict[int, float] = {}
    for candidate, value in odds.items():
        weights[candidate.token] = max(weights.get(candidate.token, 0.0), scale * value)
    total = 1 + sum(weights.values())
    return {
        candidate.token: weights[candidate.token] / total for candidate in odds if candidate.word
    }


def _compute_fit(
    candidate: Candidate,
    words: Sequence[Segment],
    key_tokens: Collection[int],
    error_rate: float = CONFIG.false_key_rate,
) -> float:
    """Return the likelihood of the head's `words`, given that `candidate` was said."""
    if not words:
        return CONFIG.missed_word_rate
    if not candidate.word:
        hypotheses = (hypothesis for word in words for hypothesis in word.hypotheses)
        matches = (posterior for posterior, tokens in hypotheses if tokens == (candidate.token,))
        return sum(matches) + CONFIG.missed_key_rate
    fit = compute_agreement(candidate.own_keys, words, key_tokens, error_rate)
    if candidate.own_keys and not candidate.is_answer:  # a lone "two" must not become "bay two"
        only_keys = math.prod(
            sum(posterior for posterior, tokens in word.hypotheses if UNKNOWN not in tokens)
            for word in words
        )
        fit *= max(1 - only_keys, 0.0) + error_rate
    return fit
