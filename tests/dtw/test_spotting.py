from itertools import pairwise

import numpy as np
import pytest

from barkpad import dtw
from helpers import dtw_oracle as oracle

WORD = np.random.default_rng(1).normal(size=(20, 8))


def concatenate_parts(*parts):
    return np.concatenate(parts), np.cumsum([len(part) for part in parts]).tolist()


@pytest.mark.parametrize("steps", ["type1", "type2"])
def test_occurrences_finds_adjacent_and_edge_matches(every_isa, steps):
    noise = np.random.default_rng(2).normal(size=(300, 8))
    slow = np.insert(WORD, [5, 9, 14], WORD[[5, 9, 14]], axis=0)
    frames, ends = concatenate_parts(WORD, noise, slow, WORD + 0.01, noise, WORD)
    actual = dtw.occurrences(WORD, frames, limit=2, steps=steps)
    assert [(start, stop) for start, stop, _ in actual] == [
        (0, ends[0]),
        (ends[1], ends[2]),
        (ends[2], ends[3]),
        (ends[4], ends[5]),
    ]
    assert dtw.occurrences(WORD, frames, count=3, steps=steps) == [actual[0], actual[1], actual[3]]
    assert dtw.occurrences(WORD, noise, limit=2, steps=steps) == []


@pytest.mark.parametrize("steps", ["type1", "type2"])
def test_occurrences_are_optimal_and_disjoint(every_isa, steps):
    frames = np.random.default_rng(3).normal(size=(150, 8))
    last_row = oracle.compute_table(WORD[:9], frames, steps, free_begin=True, free_end=True)[-1]
    actual = dtw.occurrences(WORD[:9], frames, steps=steps)
    assert min(match.distance for match in actual) == pytest.approx(last_row.min())
    assert all(earlier.stop <= later.start for earlier, later in pairwise(actual))
    for start, stop, distance in actual:
        assert distance == pytest.approx(last_row[stop - 1])
        assert distance == pytest.approx(
            oracle.compute_distance(WORD[:9], frames[start:stop], steps=steps)
        )


def test_occurrences_is_empty_without_path():
    assert dtw.occurrences(WORD, WORD[:5], steps="type1") == []
