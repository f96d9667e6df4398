"""One query against many references at once."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from barkpad.dtw.inputs import (
    Metric,
    Options,
    build_rules,
    check_values,
    convert_sequence,
    convert_sequences,
    parse_limit,
)
from barkpad.errors import InputError
from barkpad.kernel.lanes import UNRESOLVED, PackedBank
from barkpad.kernel.warping import Frames, compute_pair_distance

# Longer sequences go pair by pair: that is as fast, and single precision would drift.
MAX_LANE_FRAMES = 2048
# `connect` keeps its totals and frame numbers in single precision.
MAX_CONNECT_FRAMES = 100_000


class Word(NamedTuple):
    """A reference matched to `query[start:stop]`."""

    reference: int
    start: int
    stop: int
    cost: float  # of its cells and its warping, without word_cost


class Connection(NamedTuple):
    """The minimum-cost segmentation of a query into references and gaps."""

    total: float
    words: list[Word]


class Bank:
    """A copy of some references, packed so that each takes one SIMD lane.

    The lanes work in single precision, and agree with `distance` to about five digits. A distance
    too small for that is computed again in double precision.
    """

    def __init__(self, references: Iterable[ArrayLike]) -> None:
        self._references = [frames.copy() for frames in convert_sequences(references, "reference")]
        self._dimensions: int = self._references[0].shape[1]
        self._fits_lanes = max(map(len, self._references)) <= MAX_LANE_FRAMES
        self._packed: dict[str, PackedBank] = {}

    def __len__(self) -> int:
        return len(self._references)

    def __reduce__(self) -> tuple[type["Bank"], tuple[list[Frames]]]:
        """Pickle only the references, so that another process packs them for its own CPU."""
        return Bank, (self._references,)

    def replace(self, index: int, reference: ArrayLike) -> None:
        """Replace reference `index` with one of the same shape, without repacking the others."""
        (frames,) = convert_sequences([reference], "reference")
        if not 0 <= index < len(self) or frames.shape != self._references[index].shape:
            raise InputError(f"The bank has no reference {index} of the shape {frames.shape}.")
        self._references[index] = frames.copy()
        for packed_bank in self._packed.values():
            packed_bank.replace(index, frames)

    def distances(
        self, query: ArrayLike, *, limit: float | None = None, **options: Unpack[Options]
    ) -> NDArray[np.float64]:
        """Return the distance to each reference. Those over `limit` are abandoned, and are inf."""
        return self._search(query, limit, False, options)[1]

    def nearest(
        self, query: ArrayLike, *, limit: float | None = None, **options: Unpack[Options]
    ) -> tuple[int, float]:
        """Return the index and value of the first minimum of `distances`, or (0, inf)."""
        index, distances = self._search(query, limit, True, options)
        return index, distances.item(index)

    def connect(
        self,
        query: ArrayLike,
        gap_costs: ArrayLike,
        *,
        word_cost: float = 0.0,
        warp_cost: float = 0.0,
        metric: Metric = "euclidean",
    ) -> Connection:
        """Segment `query` into references and gaps, by one-pass connected-word DTW.

        Query frame i contributes one cost: `gap_costs[i]` as a gap (inf forbids that), or its
        distance to one frame of a reference. From one query frame to the next a reference advances
        by one frame or, for `warp_cost`, by none or two. A word may omit its first frame and its
        last, and adds `word_cost`. If `query` extends the previous call's, only the new frames are
        computed.
        """
        frames = convert_sequence(query, "The query", self._dimensions)
        if len(frames) > MAX_CONNECT_FRAMES or not self._fits_lanes:
            raise InputError(
                f"connect takes a query of up to {MAX_CONNECT_FRAMES:,} frames and references of "
                f"up to {MAX_LANE_FRAMES:,}. Cut them shorter."
            )
        gaps = np.array(gap_costs, np.float32)
        if gaps.shape != (len(frames),) or not gaps.min() > -math.inf:
            raise InputError(f"gap_costs must hold a number for each of {len(frames)} frames.")
        if not math.isfinite(word_cost) or not warp_cost >= 0:
            raise InputError("word_cost must be finite, and warp_cost 0 or more.")
        packed_bank = self._get_packed_bank(build_rules({"metric": metric}).metric)
        total, words = packed_bank.connect(frames, gaps, word_cost, warp_cost)
        if math.isnan(total):
            check_values(frames, "The query")
            raise InputError("These frames do not fit single precision. Scale them nearer to 1.")
        return Connection(total, [Word(*word) for word in words])

    def _get_packed_bank(self, metric: str) -> PackedBank:
        if metric not in self._packed:
            self._packed[metric] = PackedBank(self._references, metric)
        return self._packed[metric]

    def _search(
        self, query: ArrayLike, limit: float | None, nearest_only: bool, options: Options
    ) -> tuple[int, NDArray[np.float64]]:
        rules, limit = build_rules(options), parse_limit(limit)
        frames = convert_sequence(query, "The query", self._dimensions)
        if self._fits_lanes and len(frames) <= MAX_LANE_FRAMES and not rules.backward:
            nearest, distances = self._get_packed_bank(rules.metric).search(
                rules, frames, limit, nearest_only
            )
            if nearest != UNRESOLVED:
                return nearest, distances
        else:
            distances = np.full(len(self), np.nan)
        check_values(frames, "The query")
        for index in np.flatnonzero(np.isnan(distances)):
            exact = compute_pair_distance(rules, frames, self._references[index])
            distances[index] = exact if exact <= limit else math.inf
        return int(distances.argmin()), distances
