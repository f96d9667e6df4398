"""Many sequences: all their distances, and their average."""

from collections.abc import Iterator

import numpy as np
from aeon.distances import dtw_pairwise_distance
from dtaidistance import dtw_barycenter, dtw_cc
from tslearn.barycenters import dtw_barycenter_averaging

from barkpad import dtw
from bench.measure import Comparison, compare

TITLE = "DTW of many sequences (random walks, squared costs)"
ROUNDS_OF_AVERAGING = 5


def run_benchmarks() -> Iterator[Comparison]:
    rng = np.random.default_rng(0)
    for count, points, target in (200, 150, 10), (1000, 24, 2), (12, 1000, 2):
        yield compare_matrix(rng.normal(size=(count, points)).cumsum(axis=1), target)
    for count, points, target in (50, 150, 2), (500, 24, 5):
        yield compare_average(rng.normal(size=(count, points)).cumsum(axis=1), target)


def compare_matrix(series, target) -> Comparison:
    def run_barkpad():
        return dtw.matrix(series, metric="sqeuclidean")

    peers = {
        "dtaidistance": lambda: dtw_cc.distance_matrix(series),
        "aeon": lambda: dtw_pairwise_distance(series),
    }
    upper = np.triu_indices(len(series), 1)
    np.testing.assert_allclose(np.square(peers["dtaidistance"]()), run_barkpad()[upper], rtol=1e-5)
    np.testing.assert_allclose(peers["aeon"](), run_barkpad(), rtol=1e-5)
    return compare(
        f"`matrix`, {len(series):,} × {series.shape[1]:,} points", run_barkpad, peers, target, 3
    )


def compare_average(series, target) -> Comparison:
    start, rounds = series[0], ROUNDS_OF_AVERAGING

    def run_barkpad():
        return dtw.average(series, start=start, rounds=rounds, metric="sqeuclidean")

    peers = {
        "dtaidistance": lambda: dtw_barycenter.dba_loop(
            series, start.copy(), max_it=rounds, thr=None, use_c=True
        ),
        "tslearn": lambda: dtw_barycenter_averaging(
            series, init_barycenter=start[:, None], max_iter=rounds, tol=0
        )[:, 0],
    }
    for peer in peers.values():
        np.testing.assert_allclose(peer(), run_barkpad())
    return compare(
        f"`average`, {len(series)} × {series.shape[1]} points", run_barkpad, peers, target, 3
    )
