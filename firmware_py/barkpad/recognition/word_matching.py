"""Compares a whole sound with a key's takes, by symmetric DTW.

The streaming DTW looks for a key anywhere, so it overlooks what else the sound holds. And its mean
cost is ruled by the vowel, while a similar word may differ in only one consonant.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from barkpad import dtw
from barkpad.recognition.adaptation import l2_normalise
from barkpad.recognition.key_head import COST_OFFSET
from barkpad.recognition.templates import Template
from barkpad.recognition.variants import WARPING
from barkpad.speech.bark import FeatureMatrix
from barkpad.speech.features import TEMPLATE_MARGIN_FRAMES

_DEFAULT_VARIANCE = 0.08  # of a variant with one take
_MIN_EXCESS_FRAMES, _START_TOLERANCE_FRAMES = 4, 3
_MAX_SPLIT_COST_RATIO = 0.85
_MAX_CACHED_KEYS = 64
_WORD = slice(TEMPLATE_MARGIN_FRAMES, -TEMPLATE_MARGIN_FRAMES)


class WordCosts(NamedTuple):
    """Logarithms of cosine distances. All but the first two are against the mean of the takes."""

    nearest_take: float
    ending: float  # of only the sound's last frames, as many as the nearest take has
    weighted: float  # along the path, by the frames' weights
    first_third: float
    middle_third: float
    last_third: float
    standardised: float  # along the path, over how much the takes vary there
    worst_part: float  # likewise, over three frames
    mean_missing: float  # from each of the mean's frames to the sound's nearest
    worst_missing: float
    mean_foreign: float  # from each of the sound's frames to the mean's nearest
    worst_foreign: float
    variance: float  # of the takes about their mean


class WordMatch(NamedTuple):
    costs: WordCosts
    frame_count: int  # of the nearest take
    take_count: int  # of its variant


class _Variant(NamedTuple):
    mean: FeatureMatrix  # of unit length
    frame_weights: FeatureMatrix  # frames x (weight, 1 / standard cost)
    variance: float
    take_count: int


class _PackedKey(NamedTuple):
    bank: dtw.Bank
    takes: Sequence[Template]
    variants: dict[int, _Variant]  # by take, as they are needed


def _compress_cost(cost: float) -> float:
    return math.log(max(cost, 0.0) + COST_OFFSET)


class WordMatcher:
    """`takes` are the head's, by label."""

    def __init__(self, takes: Mapping[str, Sequence[Template]]) -> None:
        @lru_cache(_MAX_CACHED_KEYS)
        def pack_key(label: str) -> _PackedKey:
            bank = dtw.Bank(take.embeddings[_WORD] for take in takes[label])
            return _PackedKey(bank, takes[label], {})

        self._pack_key = pack_key

    def compute_cost(self, label: str, word: FeatureMatrix) -> float:
        """Return the `nearest_take` cost of the embeddings `word` for the key `label`."""
        return _compress_cost(self._pack_key(label).bank.nearest(word, **WARPING)[1])

    def count_excess_frames(self, label: str, word: FeatureMatrix) -> int:
        """Return how many of the first frames of `word` the key `label` matches better without."""
        key = self._pack_key(label)
        index, cost = key.bank.nearest(word, **WARPING)
        excess = len(word) - len(key.takes[index].weights[_WORD])
        if excess < _MIN_EXCESS_FRAMES:
            return 0
        starts = range(
            max(_MIN_EXCESS_FRAMES, excess - _START_TOLERANCE_FRAMES),
            excess + _START_TOLERANCE_FRAMES + 1,
            _START_TOLERANCE_FRAMES,
        )
        costs = (
            (key.bank.nearest(word[start:], **WARPING)[1], start)
            for start in starts
            if start < len(word)
        )
        return min((_MAX_SPLIT_COST_RATIO * cost, 0), *costs)[1]

    def match_word(self, label: str, embeddings: FeatureMatrix, frame_count: int) -> WordMatch:
        """Compare the sound in the last `frame_count` of `embeddings` with the key `label`."""
        key, word = self._pack_key(label), l2_normalise(embeddings[-frame_count:])
        index, nearest_cost = key.bank.nearest(word, **WARPING)
        take = key.takes[index]
        if index not in key.variants:
            indices = [i for i, other in enumerate(key.takes) if other.variant == take.variant]
            indices = [index] if take.variant is None else indices
            average = _average_takes([key.takes[i] for i in indices])
            key.variants.update(dict.fromkeys(indices, average))
        variant, take_frames = key.variants[index], len(take.weights[_WORD])
        costs = WordCosts(
            _compress_cost(nearest_cost),
            self.compute_cost(label, embeddings[-take_frames:]),
            *map(_compress_cost, _compute_path_costs(word, variant)),
        )
        return WordMatch(costs, take_frames, variant.take_count)


def _average_takes(takes: Sequence[Template]) -> _Variant:
    """The takes are aligned with the one of median length."""
    reference = sorted(takes, key=lambda take: len(take.weights))[len(takes) // 2]
    aligned = [
        dtw.warp(l2_normalise(take.embeddings[_WORD]), reference.embeddings[_WORD], **WARPING)
        for take in takes
    ]
    mean: FeatureMatrix = np.array(aligned, np.float32).mean(0)
    variances: NDArray[np.float32] = np.full(len(mean), _DEFAULT_VARIANCE, np.float32)
    if len(takes) > 1:
        variances = (1 - np.linalg.norm(mean, axis=1)) * len(takes) / (len(takes) - 1)
    variance = float(variances.mean())
    columns = reference.weights[_WORD], 1 / (variances + variance + COST_OFFSET)
    return _Variant(l2_normalise(mean), np.stack(columns, 1), variance, len(takes))


def _compute_path_costs(word: FeatureMatrix, variant: _Variant) -> list[float]:
    """Return the values of `WordCosts` from `weighted` on, before their compression."""
    distances = 1 - word @ variant.mean.T
    word_frames, mean_frames = dtw.align(word, variant.mean, **WARPING).path.T
    path_costs = distances[word_frames, mean_frames]
    weights, precisions = variant.frame_weights[mean_frames].T
    costs, standardised = path_costs.tolist(), (path_costs * precisions).tolist()
    count = len(costs)
    thirds = (costs[count * part // 3 : -(-count * (part + 1) // 3)] for part in range(3))
    missing, foreign = distances.min(0).tolist(), distances.min(1).tolist()
    return [
        float(path_costs @ weights / weights.sum()),
        *(sum(third) / len(third) for third in thirds),
        sum(standardised) / count,
        max(sum(standardised[index : index + 3]) for index in range(count)) / 3,
        sum(missing) / len(missing),
        max(missing),
        sum(foreign) / len(foreign),
        max(foreign),
        variant.variance,
    ]
