import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from barkpad import dtw
from barkpad.dtw.bank import MAX_LANE_FRAMES
from barkpad.dtw.inputs import build_rules
from barkpad.errors import InputError
from barkpad.kernel.lanes import PackedBank
from helpers import dtw_oracle as oracle

METRICS = ["euclidean", "sqeuclidean", "cosine", "manhattan"]


def make_random_cases(seed, count, max_references=40):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        dimensions, size = rng.choice([1, 3, 17]), rng.integers(1, max_references + 1)
        references = [oracle.make_random_sequence(rng, dimensions) for _ in range(size)]
        query = oracle.make_random_sequence(rng, dimensions)
        if rng.integers(2):  # a close match, so that the others are abandoned
            query = references[0] + rng.normal(0, 0.2, references[0].shape)
        yield query, references, oracle.make_random_options(rng)


def compute_pair_distances(query, references, **options):
    return [dtw.distance(query, reference, **options) for reference in references]


def test_distances_match_the_oracle(every_isa):
    for query, references, options in make_random_cases(1, 40, max_references=6):
        expected = [
            oracle.compute_distance(query, reference, **options) for reference in references
        ]
        actual = dtw.Bank(references).distances(query, **options)
        np.testing.assert_allclose(actual, expected, rtol=2e-5, atol=1e-12)


def test_distances_nearest_and_limit_agree(every_isa):
    for query, references, options in make_random_cases(2, 150):
        bank = dtw.Bank(references)
        distances = bank.distances(query, **options)
        np.testing.assert_allclose(
            distances, compute_pair_distances(query, references, **options), rtol=2e-5
        )
        assert bank.nearest(query, **options) == (distances.argmin(), distances.min())
        limit = np.sort(distances)[len(bank) // 3]
        limited = bank.distances(query, limit=limit, **options)
        assert (limited == np.where(distances <= limit, distances, np.inf)).all()


def test_nearest_breaks_ties_by_index(every_isa):
    references = [[1.0] * length for length in range(40, 0, -1)]
    assert dtw.Bank(references).nearest([2.0] * 50) == (0, 50)
    assert dtw.Bank(references).nearest([2.0] * 50, limit=49) == (0, np.inf)


@pytest.mark.parametrize("metric", METRICS)
def test_bank_self_distance_is_zero(every_isa, metric):
    references = np.random.default_rng(3).normal(size=(20, 30, 64)).astype(np.float32)
    assert dtw.Bank(references).nearest(references[7], metric=metric) == (7, 0)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("scale", "offset", "spread"),
    [(1, 1e9, 0), (1, 0, 1e8), (1e-30, 0, 0), (1e30, 0, 0), (1e60, 0, 0), (1, 300, 30)],
)
def test_bank_precision_holds_at_extreme_scales(metric, scale, offset, spread):
    rng = np.random.default_rng(4)
    references = [scale * rng.normal(offset + spread * k, 1, (20, 3)) for k in range(10)]
    query = references[4] + scale * rng.normal(0, 0.1, (20, 3))
    bank, expected = dtw.Bank(references), compute_pair_distances(query, references, metric=metric)
    np.testing.assert_allclose(bank.distances(query, metric=metric), expected, rtol=5e-5)
    assert bank.nearest(query, metric=metric)[0] == np.argmin(expected)


def test_long_and_backward_searches_equal_pair_distances():
    rng = np.random.default_rng(5)
    query, references = rng.normal(size=9), [rng.normal(size=n) for n in (MAX_LANE_FRAMES + 1, 8)]
    assert list(dtw.Bank(references).distances(query)) == compute_pair_distances(query, references)
    backward = dtw.Bank(references[1:]).distances(query, window=2, backward=True)
    assert backward[0] == pytest.approx(dtw.distance(query, references[1], window=2))


def test_pruning_and_abandoning_each_skip_cells(every_isa):
    rng = np.random.default_rng(6)
    references = [rng.normal(size=(length, 8)) for length in rng.integers(35, 45, 64)]
    query = min(references, key=len) + 0.3
    lanes, pruned = PackedBank(references, "euclidean"), build_rules({"window": "parallelogram"})
    whole = lanes.count_searched_cells(build_rules({}), query, nearest_only=False)
    in_region = lanes.count_searched_cells(pruned, query, nearest_only=False)
    assert whole >= len(query) * sum(map(len, references))
    assert in_region < 0.6 * whole
    assert lanes.count_searched_cells(pruned, query, nearest_only=True) < 0.6 * in_region


def test_bank_copies_references_and_pickles():
    reference = np.array([1.0, 2.0, 3.0])
    bank = dtw.Bank([reference])
    reference[:] = 0
    assert bank.nearest([1, 2, 4]) == pickle.loads(pickle.dumps(bank)).nearest([1, 2, 4]) == (0, 1)


def test_bank_search_is_thread_safe():
    rng = np.random.default_rng(7)
    bank, queries = dtw.Bank(rng.normal(size=(50, 40, 17))), rng.normal(size=(200, 40, 17))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(bank.nearest, queries)) == list(map(bank.nearest, queries))


def test_replace_equals_rebuilding_bank(every_isa):
    rng = np.random.default_rng(8)
    for query, references, options in make_random_cases(8, 60):
        bank, gaps, metric = dtw.Bank(references), np.ones(len(query)), options["metric"]
        bank.distances(query, **options)
        bank.connect(query, gaps, metric=metric)
        for index in (0, rng.integers(len(references))):
            references[index] = rng.normal(0, 3, references[index].shape)
            bank.replace(index, references[index])
        new = dtw.Bank(references)
        actual, expected = (searched.distances(query, **options) for searched in (bank, new))
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-9)
        actual, expected = (
            searched.connect(query, gaps, metric=metric).total for searched in (bank, new)
        )
        assert actual == pytest.approx(expected, rel=1e-4, abs=1e-3)


@pytest.mark.parametrize(("index", "reference"), [(2, [1, 2]), (-1, [1, 2]), (0, [1, 2, 3])])
def test_replace_rejects_bad_index_or_shape(index, reference):
    bank = dtw.Bank([[0, 1], [5, 6]])
    with pytest.raises(InputError, match="no reference"):
        bank.replace(index, reference)
    assert bank.nearest([0, 1]) == (0, 0)
