import numpy as np
import pytest

from barkpad import dtw
from barkpad.errors import InputError
from helpers import dtw_oracle as oracle


def test_connect_matches_exhaustive_search(every_isa):
    rng = np.random.default_rng(1)
    for _ in range(12):
        metric = str(rng.choice(["euclidean", "sqeuclidean", "cosine", "manhattan"]))
        references = [oracle.make_random_sequence(rng, 3, 9) for _ in range(rng.integers(1, 20))]
        query = oracle.make_random_sequence(rng, 3, 18)
        gaps = (
            rng.uniform(0, 1.5, len(query))
            * oracle.compute_costs(query, references[0], metric).mean()
        )
        total, words = dtw.Bank(references).connect(
            query, gaps, word_cost=0.7, warp_cost=0.1, metric=metric
        )
        expected = oracle.compute_connected_total(query, references, gaps, 0.7, 0.1, metric)
        assert total == pytest.approx(expected, rel=1e-5)
        uses = np.zeros(len(query))
        for index, start, stop, cost in words:
            alone = oracle.compute_word_costs(query[start:stop], references[index], 0.1, metric)[-1]
            assert cost == pytest.approx(alone, abs=1e-4)
            uses[start:stop] += 1
        assert uses.max() <= 1
        assert gaps[uses == 0].sum() + sum(w.cost + 0.7 for w in words) == pytest.approx(total)


def test_connect_segments_repeated_words(every_isa):
    rng = np.random.default_rng(2)
    references = [rng.normal(size=(length, 16)) for length in rng.integers(12, 30, 25)]
    silence = np.zeros((5, 16))
    parts = [silence, references[3], references[3], silence, references[20], references[0]]
    query, edges = np.concatenate(parts), np.cumsum([len(part) for part in parts])
    actual = dtw.Bank(references).connect(
        query, np.full(len(query), 0.5), word_cost=1, warp_cost=0.05, metric="cosine"
    )
    assert [word[:3] for word in actual.words] == [
        (3, edges[0], edges[1]),
        (3, edges[1], edges[2]),
        (20, edges[3], edges[4]),
        (0, edges[4], edges[5]),
    ]


def test_connect_cache_changes_no_result(every_isa):
    rng = np.random.default_rng(3)
    references = [rng.normal(size=(length, 4)) for length in rng.integers(3, 12, 20)]
    stream = np.concatenate([references[index] for index in rng.integers(20, size=60)])
    gaps, options = rng.uniform(1, 3, len(stream)), {"word_cost": 1, "warp_cost": 0.1}
    bank, start, stop = dtw.Bank(references), 0, 1
    for change in rng.integers(12, size=70):
        stop += rng.integers(7)
        if change == 0:
            start = rng.integers(start, stop)
        elif change == 1:
            stream[start] += 1
        elif change == 2:
            gaps[start] = -gaps[start]
        elif change == 3:
            options[rng.choice(list(options))] += 0.3
        arguments = stream[start:stop], gaps[start:stop]
        assert bank.connect(*arguments, **options) == dtw.Bank(references).connect(
            *arguments, **options
        )


def test_connect_returns_inf_without_segmentation():
    assert dtw.Bank([range(20)]).connect([1, 2], [np.inf, np.inf]) == (np.inf, [])


@pytest.mark.parametrize("gaps", [[1], [1, np.nan], [1, -np.inf], 1])
def test_connect_rejects_invalid_gap_costs(gaps):
    with pytest.raises(InputError, match="gap_costs"):
        dtw.Bank([[1, 2]]).connect([1, 2], gaps)
