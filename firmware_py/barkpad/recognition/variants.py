"""Groups each key's takes into pronunciation variants ("zero", "oh"), and finds the outliers."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from barkpad import dtw
from barkpad.recognition.takes import IGNORE
from barkpad.speech.bark import FeatureMatrix


class _Warping(TypedDict):
    steps: Literal["symmetric"]
    metric: Literal["cosine"]


WARPING: _Warping = {"steps": "symmetric", "metric": "cosine"}


@dataclass(frozen=True)
class VariantConfig:
    """Distances are DTW's, with WARPING. A take's neighbour is the nearest take of its key."""

    # Takes are of different words if they are this many times as far apart as the median take is
    # from its neighbour, within `separation_bounds`.
    separation_ratio: float = 2.6
    separation_bounds: tuple[float, float] = 0.36, 0.52
    # Of four real takes, three nearly always have a neighbour within `max_neighbour_distance`, and
    # of four fragments of talk they seldom have.
    close_neighbour_distance: float = 0.3
    max_neighbour_distance: float = 0.38
    lenient_neighbour_distance: float = 0.44


CONFIG = VariantConfig()


class Variant(NamedTuple):
    label: str
    indices: list[int]  # of its takes, the most typical first


def find_variants(labels: Sequence[str], takes: Sequence[FeatureMatrix]) -> list[Variant]:
    """Cluster the embeddings `takes` within each label. An outlier is in no variant."""
    by_label = _group_by_label(labels, range(len(labels)))
    tables = {label: _compute_distances(takes, indices) for label, indices in by_label.items()}
    neighbour_distances = sorted(
        distance for table in tables.values() if len(table) > 1 for distance in table.min(1)
    )
    median = neighbour_distances[len(neighbour_distances) // 2] if neighbour_distances else 0
    separation = np.clip(CONFIG.separation_ratio * median, *CONFIG.separation_bounds)

    variants = []
    for label, table in tables.items():
        clusters = _find_clusters(table, separation)
        # A word to ignore may be enrolled just once.
        if label != IGNORE and max(map(len, clusters)) > 1:
            clusters = [cluster for cluster in clusters if len(cluster) > 1]
        np.fill_diagonal(table, 0)
        for cluster in clusters:
            order = table[cluster][:, cluster].sum(1).argsort()
            variants.append(Variant(label, [by_label[label][cluster[rank]] for rank in order]))
    return variants


def find_inconsistent_labels(
    labels: Sequence[str], takes: Sequence[FeatureMatrix], new_indices: Collection[int]
) -> set[str]:
    """Return the labels whose takes at `new_indices` are different words, as fragments of talk are.

    Most of a key's takes need a near neighbour. If most keys pass that test, someone was answering
    the prompts, so the other keys may have farther neighbours, or just one close pair.
    """
    distances = {
        label: np.sort(_compute_distances(takes, indices).min(1))
        for label, indices in _group_by_label(labels, new_indices).items()
        if len(indices) > 1 and label != IGNORE
    }
    medians = {label: values[len(values) // 2] for label, values in distances.items()}
    failed = {label for label, median in medians.items() if median > CONFIG.max_neighbour_distance}
    if 2 * len(failed) > len(distances):
        return failed
    return {
        label
        for label in failed
        if medians[label] > CONFIG.lenient_neighbour_distance
        and distances[label][0] > CONFIG.close_neighbour_distance
    }


def _compute_distances(takes: Sequence[FeatureMatrix], indices: list[int]) -> NDArray[np.float64]:
    """Return the distances between the takes at `indices`, with inf on the diagonal."""
    table = dtw.matrix([takes[index] for index in indices], **WARPING)
    np.fill_diagonal(table, np.inf)
    return table


def _group_by_label(labels: Sequence[str], indices: Iterable[int]) -> dict[str, list[int]]:
    groups = defaultdict(list)
    for index in indices:
        groups[labels[index]].append(index)
    return groups


def _find_clusters(table: NDArray[np.float64], separation: float) -> list[list[int]]:
    """Average linkage: join the nearest two clusters until all are `separation` apart."""
    table = table.copy()
    clusters = [[index] for index in range(len(table))]
    while True:
        kept, merged = divmod(int(table.argmin()), len(table))
        if table[kept, merged] >= separation:
            return [cluster for cluster in clusters if cluster]
        fraction = len(clusters[merged]) / (len(clusters[kept]) + len(clusters[merged]))
        table[kept] = table[:, kept] = (1 - fraction) * table[kept] + fraction * table[merged]
        table[merged] = table[:, merged] = np.inf
        clusters[kept] += clusters[merged]
        clusters[merged] = []
