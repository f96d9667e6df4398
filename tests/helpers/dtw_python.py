"""barkpad's DTW options in the terms of dtw-python, an independent implementation."""

import numpy as np

from dtw import StepPattern, dtw, symmetric2


def _build_unweighted_pattern(*moves):
    rows = [
        row
        for number, (up, left) in enumerate(moves, 1)
        for row in ([number, up, left, -1], [number, 0, 0, 1])
    ]
    # It allows open ends only with a normalisation; dividing by the query's length changes no path.
    return StepPattern(np.array(rows, float), "N")


PATTERNS = {
    "type1": _build_unweighted_pattern((1, 1), (2, 1), (1, 2)),
    "type2": _build_unweighted_pattern((1, 1), (1, 0), (0, 1)),
    "symmetric": symmetric2,
}
SCIPY_METRICS = {"manhattan": "cityblock"}


def is_supported(steps="type2", free_begin=False, window=None, **_):
    """Its open beginning is an extra row, from which a type-1 step skips the first frame."""
    return window != "parallelogram" and not (free_begin and (steps == "type1" or window))


def align(
    query,
    reference,
    steps="type2",
    metric="euclidean",
    free_begin=False,
    free_end=False,
    window=None,
    distance_only=False,
):
    band = {"window_type": "sakoechiba", "window_args": {"window_size": window}} if window else {}
    return dtw(
        query,
        reference,
        SCIPY_METRICS.get(metric, metric),
        PATTERNS[steps],
        open_begin=free_begin,
        open_end=free_end,
        distance_only=distance_only,
        **band,
    )


def convert_symmetric_distance(total, first_cost, m, n):
    """It weighs the first cell once; barkpad twice, so that the weights add up to m + n."""
    return (total + first_cost) / (m + n)
