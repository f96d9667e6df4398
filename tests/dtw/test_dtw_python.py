import numpy as np
import pytest

from barkpad import dtw
from helpers import dtw_oracle as oracle

pytest.importorskip("dtw.stepPattern", reason="dtw-python is not installed")
from helpers import dtw_python

SHAPES = [
    {},
    {"window": 9},
    {"free_end": True},
    {"free_begin": True},
    {"free_begin": True, "free_end": True},
]
CASES = [
    {"steps": steps, **shape}
    for steps in ("type1", "type2", "symmetric")
    for shape in SHAPES[: 2 if steps == "symmetric" else None]
    if dtw_python.is_supported(steps, **shape)
]


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("options", CASES, ids=str)
def test_align_matches_dtw_python(options, metric):
    rng = np.random.default_rng(1)
    for m, n in rng.integers(24, 33, (4, 2)):
        query, reference = rng.normal(size=(m, 4)), rng.normal(size=(n, 4))
        actual = dtw.align(query, reference, metric=metric, **options)
        peer = dtw_python.align(query, reference, metric=metric, **options)
        expected = peer.distance
        if options["steps"] == "symmetric":
            first_cost = oracle.compute_costs(query, reference, metric)[0, 0]
            expected = dtw_python.convert_symmetric_distance(expected, first_cost, m, n)
        assert actual.distance == pytest.approx(expected, rel=1e-12)
        assert actual.path.T.tolist() == [peer.index1.tolist(), peer.index2.tolist()]
