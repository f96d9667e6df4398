import tracemalloc
from itertools import pairwise

import numpy as np
import pytest

from barkpad import dtw
from helpers import dtw_oracle as oracle

A = [71, 73, 75, 80, 80, 80, 78, 76, 75, 73, 71, 71, 71, 73, 75, 76, 76, 68, 76, 76, 75, 73, 71, 70,
     70, 69, 68, 68, 72, 74, 78, 79, 80, 80, 78]  # fmt: skip
B = [69, 69, 73, 75, 79, 80, 79, 78, 76, 73, 72, 71, 70, 70, 69, 69, 69, 71, 73, 75, 76, 76, 76, 76,
     76, 75, 73, 71, 70, 70, 71, 73, 75, 80, 80, 80, 78]  # fmt: skip
OUTLIER = 17


def make_random_cases(seed, count):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        dimensions = rng.choice([1, 2, 5])
        pair = (
            oracle.make_random_sequence(rng, dimensions),
            oracle.make_random_sequence(rng, dimensions),
        )
        yield *pair, oracle.make_random_options(rng)


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize(
    ("query", "ends", "type1", "type2"),
    [
        (A, {}, 13, 35),
        (A[:15], {"free_end": True}, 8, 14),
        (A[12:24], {"free_begin": True, "free_end": True}, 0, 8),
    ],
)
def test_distance_matches_worked_examples(query, ends, type1, type2, backward):
    assert dtw.distance(query, B, steps="type1", backward=backward, **ends) == type1
    assert dtw.distance(query, B, backward=backward, **ends) == type2


@pytest.mark.parametrize("metric", ["sqeuclidean", "manhattan"])
def test_long_series_distance_equals_alignment(every_isa, metric):
    rng = np.random.default_rng(7)
    for lengths in [*rng.integers(60, 100, (60, 2)), (64, 700), (700, 64)]:
        query, reference = (rng.normal(size=length) for length in lengths)
        options = {"metric": metric, "backward": bool(rng.integers(2))}
        expected = dtw.align(query, reference, **options).distance
        assert dtw.distance(query, reference, **options) == expected


def test_only_type1_steps_skip_the_outlier():
    assert OUTLIER not in dtw.align(A, B, steps="type1").path[:, 0]
    assert OUTLIER in dtw.align(A, B, steps="type2").path[:, 0]


def test_both_directions_match_the_unpruned_oracle(every_isa):
    for query, reference, options in make_random_cases(1, 400):
        expected = pytest.approx(
            oracle.compute_distance(query, reference, **options), rel=1e-12, abs=1e-12
        )
        assert dtw.distance(query, reference, **options) == expected, options
        assert dtw.distance(query, reference, backward=True, **options) == expected, options


def test_table_matches_the_oracle_within_the_region(every_isa):
    for query, reference, options in make_random_cases(2, 150):
        if dtw.distance(query, reference, **options) < np.inf:
            actual = dtw.align(query, reference, **options)
            expected = np.where(
                actual.region, oracle.compute_table(query, reference, **options), np.inf
            )
            np.testing.assert_allclose(actual.table, expected, atol=1e-12)


@pytest.mark.parametrize("backward", [False, True])
def test_path_is_valid_and_sums_to_distance(every_isa, backward):
    for query, reference, options in make_random_cases(3, 300):
        if dtw.distance(query, reference, **options) == np.inf:
            with pytest.raises(dtw.NoPathError):
                dtw.align(query, reference, backward=backward, **options)
            continue
        actual = dtw.align(query, reference, backward=backward, **options)
        rows, columns = actual.path.T
        moves = [tuple(later - earlier) for earlier, later in pairwise(actual.path)]
        assert set(moves) <= set(oracle.PREDECESSORS[options["steps"]])
        assert (rows[0], rows[-1]) == (0, len(query) - 1)
        assert options["free_begin"] or columns[0] == 0
        assert options["free_end"] or columns[-1] == len(reference) - 1
        assert actual.region[rows, columns].all()
        cells = oracle.compute_costs(query, reference, options["metric"])[rows, columns]
        if options["steps"] == "symmetric":
            cells *= np.r_[2, [sum(move) for move in moves]] / (len(query) + len(reference))
        assert cells.sum() == pytest.approx(actual.distance, abs=1e-10)


def test_backward_table_holds_remaining_cost():
    forward, backward = dtw.align(A, B), dtw.align(A, B, backward=True)
    through = forward.table + backward.table - oracle.compute_costs(A, B)
    assert backward.table[0, 0] == through.min() == 35
    assert (through[tuple(forward.path.T)] == 35).all()


@pytest.mark.parametrize("free_begin", [False, True])
@pytest.mark.parametrize("free_end", [False, True])
def test_type1_pruning_is_exact(free_begin, free_end):
    ends = {"free_begin": free_begin, "free_end": free_end}
    actual = dtw.align(A[:24], B, steps="type1", **ends)
    assert (actual.region == oracle.compute_region(24, len(B), "parallelogram", **ends)).all()
    assert np.isinf(actual.table[~actual.region]).all()
    assert actual.distance == oracle.compute_distance(A[:24], B, steps="type1", **ends)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine", "manhattan"])
def test_self_distance_is_zero(every_isa, metric):
    frames = np.random.default_rng(4).normal(1e6, 1, (40, 17))
    assert dtw.distance(frames, frames, metric=metric) == 0


def test_zero_frame_has_cosine_cost_one():
    assert dtw.distance([[0, 0]], [[1, 2]], metric="cosine") == 1


def test_distance_takes_linear_memory():
    query, reference = np.random.default_rng(5).normal(size=(2, 5000))
    tracemalloc.start()
    try:
        dtw.distance(query, reference)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert query.nbytes < peak_bytes < 20 * query.nbytes


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"steps": "type1"}, "type-1 steps keep the slope"),
        ({"steps": "type1", "window": 50}, "type-1 steps keep the slope"),
        ({"window": "parallelogram"}, "parallelogram"),
        ({"window": 3}, "band of radius 3"),
    ],
)
def test_no_path_gives_inf_or_error_with_reason(options, reason):
    assert dtw.distance(A[:5], B, **options) == np.inf
    with pytest.raises(dtw.NoPathError, match=f"5 frames .* 37: .*{reason}"):
        dtw.align(A[:5], B, **options)
