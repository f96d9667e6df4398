"""Edge-case shapes and values. `make check-native` and `make fuzz` run this under sanitizers."""

import numpy as np
import pytest

from barkpad import dtw
from barkpad.errors import InputError
from barkpad.kernel import Convolution
from helpers import convolution_oracle
from helpers import dtw_oracle as oracle

SIZES = [1, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 64, 129]
REACHES = [0, 1, 2, 7, 200, 2**31, 2**70]


def make_edge_case_frames(rng, dimensions, value_pattern):
    shape = rng.choice(SIZES), dimensions
    if value_pattern == "ties":
        return rng.integers(-1, 2, shape)
    if value_pattern == "constant":
        return np.full(shape, rng.integers(2), np.float32)
    if value_pattern == "wild":
        return rng.normal(size=shape) * 10.0 ** rng.choice([-320, -45, -20, 0, 11, 19, 39, 99])
    return rng.normal(size=shape).astype([np.float32, np.float64][rng.integers(2)])


def make_edge_case_options(rng):
    options = oracle.make_random_options(rng)
    if options["window"] is not None:
        name = "slack" if options["window"] == "parallelogram" else "window"
        options[name] = REACHES[rng.integers(len(REACHES))]
    return options


def check_bank(query, references, options):
    exact = [dtw.distance(query, reference, **options) for reference in references]
    bank = dtw.Bank(references)
    distances = bank.distances(query, **options)
    np.testing.assert_allclose(distances, exact, rtol=2e-4)
    assert bank.nearest(query, **options) == (distances.argmin(), distances.min())
    limited = bank.distances(query, limit=distances[0], **options)
    assert (limited == np.where(distances <= distances[0], distances, np.inf)).all()


def check_pair(query, reference, options):
    total = dtw.distance(query, reference, **options)
    for backward in (False, True):
        if total == np.inf:
            with pytest.raises(dtw.NoPathError):
                dtw.align(query, reference, backward=backward, **options)
        else:
            actual = dtw.align(query, reference, backward=backward, **options)
            assert actual.distance == pytest.approx(total, rel=1e-12)
            assert actual.region[tuple(actual.path.T)].all()
    if options["steps"] != "symmetric":
        chosen = {"steps": options["steps"], "metric": options["metric"]}
        for start, stop, distance in dtw.occurrences(query, reference, count=3, **chosen):
            assert distance == pytest.approx(dtw.distance(query, reference[start:stop], **chosen))


def check_average(query, references, options):
    try:
        centre = dtw.average(references[:3], start=query, rounds=1, **options)
    except dtw.NoPathError:
        assert np.inf in [dtw.distance(query, member, **options) for member in references[:3]]
    else:
        assert centre.shape == query.shape and np.isfinite(centre).all()


def check_connect(rng, query, references, metric, value_pattern):
    gaps = rng.choice([0, 1, -1, np.inf], len(query))
    try:
        _, words = dtw.Bank(references).connect(query, gaps, word_cost=rng.normal(), metric=metric)
    except InputError:
        assert value_pattern == "wild"
        return
    edges = [0, *(edge for word in words for edge in word[1:3]), len(query)]
    assert edges == sorted(edges)
    assert all(0 <= word.reference < len(references) for word in words)


def check_stream(rng, query, references, metric, value_pattern):
    limit, beam = rng.choice([0, 1, np.inf], 2)
    try:
        matcher = dtw.StreamMatcher(references, limit=limit, beam=beam, metric=metric)
        matches = matcher.feed(query)
    except InputError:
        assert value_pattern == "wild"
        return
    assert not np.isnan(matches).any()
    assert (np.arange(len(query)) + 1 >= matches.durations.T).all()


def check_convolution(rng):
    layer = convolution_oracle.make_random_layer(rng)
    layer = layer._replace(dilation=layer.dilation * rng.choice(SIZES[:6]))
    frames = convolution_oracle.make_random_frames(rng, layer)
    expected = convolution_oracle.convolve_quantised(frames, layer)
    np.testing.assert_array_equal(Convolution(*layer)(frames), expected)


@pytest.mark.parametrize("rounds", [120, pytest.param(8000, marks=pytest.mark.soak)])
def test_fuzzed_calls_are_consistent(every_isa, rounds):
    for seed in range(rounds):
        rng = np.random.default_rng(seed)
        value_pattern, dimensions = (
            rng.choice(["plain", "ties", "constant", "wild"]),
            rng.choice(SIZES[:12]),
        )
        count = 1 + rng.choice(SIZES[:14])
        query, *references = (
            make_edge_case_frames(rng, dimensions, value_pattern) for _ in range(count)
        )
        options = make_edge_case_options(rng)
        try:
            check_bank(query, references, options)
            check_pair(query, references[0], options)
            check_average(query, references, options)
            check_connect(rng, query, references, options["metric"], value_pattern)
            check_convolution(rng)
            check_stream(rng, query, references, options["metric"], value_pattern)
        except AssertionError as error:
            error.add_note(f"seed {seed}: {value_pattern}, {options}")
            raise
