import numpy as np
import pytest

from barkpad import dtw
from barkpad.errors import InputError
from helpers import dtw_oracle as oracle


@pytest.mark.parametrize("count", [1, 5, 16, 37])
def test_matrix_equals_pair_distances(every_isa, count):
    for seed in range(25):
        rng = np.random.default_rng(seed)
        options, dimensions = oracle.make_random_options(rng), rng.choice([1, 3])
        options["backward"] = seed % 5 == 0
        sequences = [oracle.make_random_sequence(rng, dimensions) for _ in range(count)]
        expected = [[dtw.distance(a, b, **options) for b in sequences] for a in sequences]
        np.testing.assert_allclose(dtw.matrix(sequences, **options), expected, rtol=2e-5)


def test_matrix_is_symmetric_for_any_thread_count():
    series = np.random.default_rng(0).normal(size=(300, 30)).cumsum(axis=1)
    table = dtw.matrix(series)
    assert (table == table.T).all() and not table.diagonal().any()
    assert table[7, 290] == pytest.approx(dtw.distance(series[7], series[290]), rel=1e-5)
    assert (dtw.matrix(iter(series), threads=3) == table).all()


def make_peaks(count, rng):
    """One peak of height 1, early or late, in series of 50 to 70 points."""
    return [
        np.exp(-(((np.linspace(0, 1, rng.integers(50, 70)) - rng.uniform(0.25, 0.75)) * 14) ** 2))
        for _ in range(count)
    ]


@pytest.mark.parametrize("count", [6, 150])
@pytest.mark.parametrize("steps", ["type2", "symmetric"])
def test_average_preserves_shifted_peak(steps, count):
    rng = np.random.default_rng(1)
    series = [bump + rng.normal(0, 0.02, len(bump)) for bump in make_peaks(count, rng)]
    options = {"steps": steps, "metric": "sqeuclidean"}
    centre = dtw.average(series, **options)
    assert centre.ndim == 1 and centre.max() == pytest.approx(1, abs=0.06)
    total = sum(dtw.distance(centre, member, **options) for member in series)
    assert total < dtw.matrix(series, **options).sum(axis=1).min()


def test_average_is_mean_of_aligned_frames():
    assert dtw.average([[0, 0, 4, 0], [0, 6, 0, 0]]).tolist() == [0, 0, 5, 0]
    assert dtw.average([[0, 0, 4, 0], [0, 6, 0, 0]], start=[0, 9, 0]).tolist() == [0, 5, 0]
    alone = np.random.default_rng(0).normal(size=(9, 4)).astype(np.float32)
    centre = dtw.average([alone], metric="cosine")
    assert centre.dtype == np.float32 and (centre == alone).all() and centre is not alone


@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean"])
def test_average_of_series_follows_their_alignments(every_isa, metric):
    rng = np.random.default_rng(2)
    for _ in range(30):  # small integers, so that many paths tie
        start, *members = (
            rng.integers(4, size=n) for n in rng.integers(1, 20, rng.integers(3, 12))
        )
        paths = [dtw.align(start, member, metric=metric).path for member in members]
        rows = np.concatenate(paths)[:, 0]
        values = np.concatenate([m[path[:, 1]] for m, path in zip(members, paths, strict=True)])
        actual = dtw.average(members, start=start, rounds=1, metric=metric)
        np.testing.assert_allclose(actual, np.bincount(rows, values) / np.bincount(rows))


def test_warp_returns_target_length():
    assert dtw.warp([0, 4, 6, 0], onto=[0, 0, 5, 0, 0]).tolist() == [0, 0, 5, 0, 0]
    assert dtw.warp([[0], [8]], [[0], [3], [8]], steps="type1").tolist() == [[0], [4], [8]]
    assert dtw.warp([9, 9, 1, 2, 9], [1, 3], free_begin=True, free_end=True).tolist() == [1, 2]


@pytest.mark.parametrize("call", [dtw.matrix, dtw.average])
def test_invalid_sequence_error_names_index(call):
    with pytest.raises(InputError, match="at least one sequence"):
        call([])
    with pytest.raises(InputError, match="Sequence 1 has NaN"):
        call([[1, 2], [1, np.nan]])
    with pytest.raises(InputError, match="Sequence 1 has 2 dimensions"):
        call([[1, 2], [[1, 2]]])


def test_matrix_and_average_reject_invalid_arguments():
    with pytest.raises(InputError, match="threads must be"):
        dtw.matrix([[1]], threads=0)
    with pytest.raises(InputError, match="up to 10,000 sequences"):
        dtw.matrix(np.zeros((10_001, 1)))
    with pytest.raises(InputError, match="rounds must be"):
        dtw.average([[1]], rounds=0)
    with pytest.raises(dtw.NoPathError):
        dtw.average([[1, 2], range(9)], steps="type1")
