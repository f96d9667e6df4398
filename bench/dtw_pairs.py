"""One pair of sequences, under every option that a peer offers."""

import functools
from collections.abc import Iterator
from itertools import product

import numpy as np
from aeon.distances import dtw_distance as aeon_distance
from dtaidistance import dtw_cc
from librosa.sequence import dtw as librosa_dtw
from scipy.spatial.distance import cdist
from tslearn.metrics import _dtw as tslearn_dtw
from tslearn.metrics import dtw_variants as tslearn_variants

from barkpad import dtw
from bench.measure import Comparison, compare
from helpers import dtw_oracle, dtw_python

TITLE = "DTW of one pair (for each mode, the size and metric with the worst ratio)"
SIZES = (45, 50, 17), (300, 330, 17), (1000, 1100, 1)
METRICS = "euclidean", "sqeuclidean", "cosine", "manhattan"
BOTH_FREE = {"free_begin": True, "free_end": True}
MODES = {
    "type 2, anchored": {},
    "type 2, band": {"window": True},
    "type 2, parallelogram": {"window": "parallelogram"},
    "type 2, free end": {"free_end": True},
    "type 2, both free": BOTH_FREE,
    "type 1, anchored": {"steps": "type1"},
    "type 1, free end": {"steps": "type1", "free_end": True},
    "type 1, both free": {"steps": "type1", **BOTH_FREE},
    "symmetric": {"steps": "symmetric"},
}
LIBROSA_STEPS = {
    "type1": {"step_sizes_sigma": np.array([[1, 1], [2, 1], [1, 2]])},
    "type2": {},
    "symmetric": {"weights_mul": np.array([2.0, 1, 1])},
}


def run_benchmarks() -> Iterator[Comparison]:
    rng = np.random.default_rng(0)
    for points in 1500, 10_000:
        yield compare_long_pair(*rng.normal(size=(2, points)))
    for (name, options), call in product(MODES.items(), (dtw.distance, dtw.align)):
        comparisons = []
        for (m, n, dims), metric in product(SIZES, METRICS):
            if dims > 1 or metric != "cosine":
                pair = rng.normal(size=(m, dims)), rng.normal(size=(n, dims))
                comparisons.append(compare_case(name, call, *pair, metric, options))
        yield min(
            (comparison for comparison in comparisons if comparison.peers_s),
            key=lambda r: r.ratio / r.target,
        )


def compare_long_pair(a, b) -> Comparison:
    def run_barkpad():
        return dtw.distance(a, b, metric="sqeuclidean")

    peers = {
        "aeon": lambda: aeon_distance(a, b),
        "dtaidistance": lambda: dtw_cc.distance(a, b) ** 2,
    }
    np.testing.assert_allclose([peer() for peer in peers.values()], run_barkpad())
    return compare(f"`distance`, {len(a):,} points", run_barkpad, peers, 10, rounds=3)


def compare_case(name, call, a, b, metric, options) -> Comparison:
    options = {"metric": metric, **options}
    if options.get("window") is True:
        options["window"] = len(a) // 5
    metric = dtw_python.SCIPY_METRICS.get(metric, metric)
    peers = dict(list_peers(a, b, call is dtw.align, **{**options, "metric": metric}))
    totals = np.array([peer() for peer in peers.values()])
    if options.get("steps") == "symmetric":
        totals = dtw_python.convert_symmetric_distance(
            totals, cdist(a[:1], b[:1], metric)[0], len(a), len(b)
        )
    np.testing.assert_allclose(totals, dtw.distance(a, b, **options), err_msg=f"{peers} {options}")
    label = f"`{call.__name__}`, {name}; {len(a)} × {a.shape[1]}, {options['metric']}"
    # A short pair's window leaves little work beside the call itself, and tslearn's kernel
    # checks nothing and is handed its window ready made.
    target = 1.5 if options.get("window") and "tslearn's kernel" in peers and len(a) < 100 else 2
    return compare(label, functools.partial(call, a, b, **options), peers, target, rounds=3)


def list_peers(
    a, b, with_path, metric, steps="type2", window=None, free_begin=False, free_end=False
):
    """Each peer that offers this case, as a call that returns the distance."""
    options = {"steps": steps, "window": window, "free_begin": free_begin, "free_end": free_end}
    if dtw_python.is_supported(**options):
        options.update(metric=metric, distance_only=not with_path)
        yield "dtw-python", lambda: dtw_python.align(a, b, **options).distance

    def librosa():
        result = librosa_dtw(
            C=cdist(a, b, metric), subseq=free_begin, backtrack=with_path, **LIBROSA_STEPS[steps]
        )
        last_row = (result[0] if with_path else result)[-1]
        return last_row.min() if free_end else last_row[-1]

    if window is None and free_begin == free_end:
        yield "librosa", librosa

    if steps == "type2":
        yield from list_tslearn_peers(a, b, with_path, metric, window, free_begin, free_end)


def list_tslearn_peers(a, b, with_path, metric, window, free_begin, free_end):
    """Its public calls, and the compiled kernels behind them, given their window ready made."""
    allowed = dtw_oracle.compute_region(len(a), len(b), window)

    def anchored_kernel():
        if metric == "sqeuclidean":
            table = tslearn_dtw._njit_accumulated_matrix(a, b, allowed)
        else:
            table = tslearn_dtw._njit_acc_matrix_from_dist_matrix(cdist(a, b, metric), allowed)
        if with_path:
            tslearn_dtw._njit_compute_path(table)
        return table[-1].min() if free_end else table[-1, -1]

    def free_kernel():
        table = tslearn_variants._njit_subsequence_cost_matrix(a, b)
        if with_path:
            tslearn_variants._njit_subsequence_path(table, table[-1].argmin())
        return table[-1].min()

    if not free_begin:
        yield "tslearn's kernel", anchored_kernel
    elif metric == "sqeuclidean":
        yield "tslearn's kernel", free_kernel
        yield "tslearn", lambda: tslearn_variants.dtw_subsequence_path(a, b)[1] ** 2
    if metric == "sqeuclidean" and not free_end and window is None:
        if with_path:
            yield "tslearn", lambda: tslearn_dtw.dtw_path(a, b)[1] ** 2
        else:
            yield "tslearn", lambda: tslearn_dtw.dtw(a, b) ** 2
