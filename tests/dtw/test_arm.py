"""The kernel on each kind of Pi, under qemu, against the numpy oracle."""

import numpy as np
import pytest

from barkpad import dtw
from barkpad.kernel.binding import lib
from helpers import convolution_oracle
from helpers import dtw_oracle as oracle
from helpers.kernel_driver import BOARDS, LINK, Driver
from helpers.levels_oracle import LEVEL_SETTINGS, compute_levels, make_burst_energies
from helpers.subsequence_oracle import make_random_case, match_stream


@pytest.fixture(scope="module")
def build_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("arm")


@pytest.fixture(scope="module", params=BOARDS, ids=lambda board: board.name)
def board(request):
    if missing := request.param.find_missing_tools():
        pytest.skip(f"needs {' and '.join(missing)}; `make check-native` installs them")
    return request.param


@pytest.fixture(scope="module")
def driver(board, build_directory):
    return Driver(board, build_directory)


def test_dispatch_selects_neon_when_supported(board, driver):
    assert driver.isa == (lib.BP_NEON if board.has_neon else lib.BP_SCALAR)


def test_pair_matches_oracle(driver):
    rng, cases = np.random.default_rng(1), []
    for dimensions in [1, 2, 5] * 70:
        pair = (
            oracle.make_random_sequence(rng, dimensions),
            oracle.make_random_sequence(rng, dimensions),
        )
        cases.append((*pair, oracle.make_random_options(rng), bool(rng.integers(2))))
    results = iter(
        driver.run(driver.align_pair(a, b, {**o, "backward": back}) for a, b, o, back in cases)
    )
    for query, reference, options, backward in cases:
        [distance], path = np.frombuffer(next(results)), np.frombuffer(next(results), np.int32)
        assert distance == pytest.approx(
            oracle.compute_distance(query, reference, **options), abs=1e-11
        )
        if distance < np.inf and query.shape[1] > 1 and not backward:  # scalars can tie
            assert path.tolist() == dtw.align(query, reference, **options).path.ravel().tolist()


def test_bank_matches_oracle(driver):
    rng, cases = np.random.default_rng(2), []
    for dimensions in [3, 17] * 40:
        references = [
            oracle.make_random_sequence(rng, dimensions) for _ in range(rng.integers(1, 11))
        ]
        query = references[0] + rng.normal(0, 0.7, references[0].shape)
        cases.append((query, references, oracle.make_random_options(rng)))
    all_distances, nearest = (
        driver.run(driver.search(*case, only) for case in cases) for only in (0, 1)
    )
    for (query, references, options), actual, nearest_distances in zip(
        cases, all_distances, nearest, strict=True
    ):
        expected = [
            oracle.compute_distance(query, reference, **options) for reference in references
        ]
        np.testing.assert_allclose(np.frombuffer(actual), expected, rtol=2e-5)
        assert np.frombuffer(nearest_distances).min() == np.frombuffer(actual).min()


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine", "manhattan"])
def test_connect_matches_oracle(driver, metric):
    rng = np.random.default_rng(3)
    references = [rng.normal(size=(length, 6)) for length in rng.integers(3, 9, 7)]
    query = np.concatenate([references[5], rng.normal(size=(3, 6)), references[1]])
    query += rng.normal(0, 0.1, query.shape)
    case = query, references, np.full(len(query), 0.8), 0.7, 0.1, metric
    links = np.frombuffer(driver.run([driver.connect(*case)])[0], LINK)
    assert links[-1]["total"] == pytest.approx(oracle.compute_connected_total(*case), rel=1e-5)
    assert links[-1]["reference"] == 1
    assert links[-1]["start"] == len(query) - len(references[1])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_stream_matches_oracle(driver, metric):
    for seed in range(3):
        stream, references, options = make_random_case(np.random.default_rng(seed), metric)
        [actual] = driver.run([driver.match_stream(stream, references, **options)])
        expected = match_stream(stream, references, **options).ravel()
        np.testing.assert_allclose(np.frombuffer(actual, np.float32), expected, 1e-4, 1e-5)


def test_convolution_stacks_equal_oracle(driver):
    rng = np.random.default_rng(4)
    stacks = [convolution_oracle.make_random_stack(rng) for _ in range(25)]
    cases = [(convolution_oracle.make_random_frames(rng, stack[0]), stack) for stack in stacks]
    for case, actual in zip(cases, driver.run(driver.convolve(*c) for c in cases), strict=True):
        expected = convolution_oracle.apply_causal_stack(*case).ravel()
        np.testing.assert_array_equal(np.frombuffer(actual, np.float32), expected)


def test_levels_match_oracle(driver):
    energies = make_burst_energies(np.random.default_rng(5))
    [actual] = driver.run([driver.follow_levels(energies, LEVEL_SETTINGS)])
    expected = compute_levels(energies, **LEVEL_SETTINGS).ravel()
    np.testing.assert_allclose(np.frombuffer(actual, np.float32), expected, rtol=1e-4)
