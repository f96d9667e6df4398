import math

import numpy as np
import pytest

from barkpad import dtw
from barkpad.errors import InputError
from helpers.subsequence_oracle import make_random_case, match_stream

pytestmark = pytest.mark.usefixtures("every_isa")


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("seed", range(4))
def test_stream_matcher_equals_oracle(metric, seed):
    stream, references, options = make_random_case(np.random.default_rng(seed), metric)
    actual = dtw.StreamMatcher(references, **options).feed(stream)
    expected = match_stream(stream, references, **options)
    assert np.isfinite(expected[:, 0]).any()
    np.testing.assert_allclose(np.stack(actual, 1), expected, rtol=1e-4, atol=1e-5)


def test_stream_matcher_worked_example():
    matches = dtw.StreamMatcher([[1, 2, 3]], warp_cost=0.3).feed([0, 1, 2, 3, 1, 9, 2, 9, 3])
    assert matches.distances[[3, 8], 0] == pytest.approx([0, 0.2])
    assert matches.durations[[3, 8], 0].tolist() == [3, 5]


def test_block_size_changes_no_result():
    stream, references, options = make_random_case(np.random.default_rng(5), "cosine")
    matcher = dtw.StreamMatcher(references, **options)
    expected = np.stack(matcher.feed(stream), 1)
    restarted = matcher.start_stream()
    parts = [np.stack(restarted.feed(part), 1) for part in np.split(stream, [1, 2, 7, 8, 20])]
    np.testing.assert_array_equal(np.concatenate(parts), expected)


def test_limit_is_exact_and_beam_prunes_more():
    rng = np.random.default_rng(6)
    references = [rng.normal(size=(20, 16)) for _ in range(30)]
    stream = np.concatenate(
        [rng.normal(size=(50, 16)), references[7] + rng.normal(0, 0.3, (20, 16))]
    )
    matchers = [
        dtw.StreamMatcher(references, metric="cosine", **options)
        for options in ({}, {"limit": 0.4}, {"limit": 0.4, "beam": 0.05})
    ]
    whole, limited, beamed = (matcher.feed(stream).distances for matcher in matchers)
    np.testing.assert_array_equal(limited, np.where(whole < 0.4, whole, np.inf))
    assert beamed[-1, 7] == whole[-1, 7] < 0.1
    cell_counts = [matcher.cell_count for matcher in matchers]
    assert cell_counts[0] > 1.2 * cell_counts[1] > 2 * cell_counts[2]


@pytest.mark.parametrize(
    "options, message",
    [
        ({"weights": [[1, 1]]}, "weights"),
        ({"weights": [[1, 0, 1]]}, "weights"),
        ({"weights": [[1, math.nan, 1]]}, "NaN"),
        ({"warp_cost": -1}, "warp_cost"),
        ({"beam": math.nan}, "beam"),
        ({"metric": "other"}, "metric"),
    ],
)
def test_bad_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        dtw.StreamMatcher([[1, 2, 3]], **options)


def test_invalid_frames_leave_stream_unchanged():
    matcher = dtw.StreamMatcher([[1, 2, 3]])
    matcher.feed([1, 2])
    with pytest.raises(InputError, match="NaN or infinity in frame 1"):
        matcher.feed([7, math.nan])
    with pytest.raises(InputError, match="dimensions"):
        matcher.feed([[1, 2]])
    assert matcher.feed([3]).distances.item() == 0
