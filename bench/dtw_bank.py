"""One query against a bank. Both sides get the same float64 arrays, and may prepare the bank."""

import math
from collections.abc import Iterator

import numpy as np
from aeon.distances import dtw_distance as aeon_distance
from dtaidistance import dtw_cc
from tslearn.metrics._dtw import _njit_dtw as tslearn_distance

from barkpad import dtw
from barkpad.speech.features import compute_word_embeddings
from bench import recordings
from bench.measure import Comparison, compare

TITLE = "DTW against a bank"
PEER_WINDOW = 10


def run_benchmarks() -> Iterator[Comparison]:
    rng = np.random.default_rng(0)
    templates = [rng.normal(size=(length, 17)) for length in rng.integers(30, 61, 40)]
    queries = list(rng.normal(size=(20, 45, 17)))
    yield compare_distances(templates, queries[0])
    yield compare_nearest("random 45 × 17", templates, queries)
    for name, features in (
        ("Bark energies", recordings.compute_bark_frames),
        ("encoded frames", compute_word_embeddings),
    ):
        yield compare_nearest(
            f"{recordings.SPEECH_TYPE} {name}", *recordings.compute_first_speaker_features(features)
        )


def compare_distances(templates, query) -> Comparison:
    bank, dimensions = dtw.Bank(templates), query.shape[1]
    series = [query, *templates]
    first_row = (0, 1), (1, len(templates) + 1)
    across_query, *across = (np.ascontiguousarray(frames.T) for frames in (query, *templates))
    rooted = {
        "dtaidistance": lambda: [dtw_cc.distance_ndim(query, frames) for frames in templates],
        "its matrix": lambda: dtw_cc.distance_matrix_ndim(series, dimensions, block=first_row),
        "tslearn": lambda: [tslearn_distance(query, frames) for frames in templates],
    }
    peers = {**rooted, "aeon": lambda: [aeon_distance(across_query, frames) for frames in across]}

    def search():
        return bank.distances(query, metric="sqeuclidean")

    for name, peer in peers.items():
        np.testing.assert_allclose(
            np.power(peer(), 2 if name in rooted else 1), search(), rtol=1e-5
        )
    return compare("`Bank.distances`, 45 × 17 against 40", search, peers, 10)


def find_nearest_with_peer(templates, query, window=PEER_WINDOW):
    best, minimum = 0, math.inf
    for index, frames in enumerate(templates):
        cut_off = minimum if minimum < math.inf else 0
        distance = dtw_cc.distance_ndim(query, frames, window=window, max_dist=cut_off)
        if distance < minimum:
            best, minimum = index, distance
    return best, minimum**2


def compare_nearest(name, templates, queries) -> Comparison:
    templates, queries = (
        [frames.astype(float) for frames in sequences] for sequences in (templates, queries)
    )
    bank = dtw.Bank(templates)

    def search(query, window="parallelogram"):
        return bank.nearest(query, metric="sqeuclidean", window=window)

    # The two windows differ in shape, so the answers are compared without them.
    for query in queries:
        np.testing.assert_allclose(
            search(query, None), find_nearest_with_peer(templates, query, 0), rtol=1e-5
        )
    total = compare(
        f"`Bank.nearest` of {len(templates)}, {name}",
        lambda: [search(query) for query in queries],
        {"dtaidistance": lambda: [find_nearest_with_peer(templates, query) for query in queries]},
        8,
    )
    per_query = {peer: seconds / len(queries) for peer, seconds in total.peers_s.items()}
    return Comparison(total.label, total.barkpad_s / len(queries), per_query, total.target)
