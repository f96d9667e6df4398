"""Matches many references against a stream, frame by frame."""

import copy
import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from barkpad.dtw.bank import MAX_LANE_FRAMES
from barkpad.dtw.inputs import (
    Metric,
    build_rules,
    check_values,
    convert_sequence,
    convert_sequences,
    parse_limit,
)
from barkpad.errors import InputError
from barkpad.kernel.lanes import PackedBank
from barkpad.kernel.subsequence import SubsequenceState, pack_columns
from barkpad.kernel.warping import Frames


class Matches(NamedTuple):
    """The best path that ends at each frame of the stream. Each array is frames x references."""

    distances: NDArray[np.float32]  # weighted mean of its costs and warp costs; inf if pruned
    squared_costs: NDArray[np.float32]  # weighted mean of its costs' squares; inf if pruned
    durations: NDArray[np.float32]  # frames of the stream that it spans; 0 if pruned
    frame_costs: NDArray[np.float32]  # the least cost to any reference frame that a path reaches


class StreamMatcher:
    """Streaming, pruned subsequence DTW, in single precision and constant memory.

    A path may begin at any frame of the stream. It matches each frame of a reference once, while
    the stream advances by one frame or, for `warp_cost`, by none or two. `weights` gives a positive
    weight for each frame of each reference; by default they are equal.

    A path is pruned once its distance must reach `limit`, which changes no distance under that.
    With `beam`, so is one whose total is `beam` over its share of `limit`. That saves much more
    work, but may lose a match that begins badly.
    """

    def __init__(
        self,
        references: Iterable[ArrayLike],
        *,
        weights: Iterable[ArrayLike] | None = None,
        warp_cost: float = 0.0,
        limit: float | None = None,
        beam: float = math.inf,
        metric: Metric = "euclidean",
    ) -> None:
        sequences = convert_sequences(references, "reference")
        if max(map(len, sequences)) > MAX_LANE_FRAMES:
            raise InputError(
                f"A reference may have up to {MAX_LANE_FRAMES:,} frames. Cut it shorter."
            )
        if not 0 <= warp_cost < math.inf or not beam >= 0:
            raise InputError(
                f"warp_cost ({warp_cost}) must be finite, and it and beam ({beam}) 0 or more."
            )
        frame_weights = (
            [np.ones(len(frames)) for frames in sequences]
            if weights is None
            else convert_sequences(weights, "weight list")
        )
        if [values.size for values in frame_weights] != [*map(len, sequences)] or any(
            values.min() <= 0 for values in frame_weights
        ):
            raise InputError(
                "weights must hold a positive number for each frame of each reference."
            )
        self._dimensions, self._warp_cost = sequences[0].shape[1], warp_cost
        self._lanes = PackedBank(sequences, build_rules({"metric": metric}).metric)
        columns = (
            build_columns(values.ravel(), parse_limit(limit), beam) for values in frame_weights
        )
        self._columns = pack_columns(self._lanes.packed, columns)
        self._state = SubsequenceState(self._lanes, self._columns, warp_cost)

    @property
    def cell_count(self) -> int:
        """How many cells have been computed, which shows what pruning saves."""
        return self._state.cell_count

    def start_stream(self) -> Self:
        """Return a matcher for another stream, which shares these references' memory."""
        matcher = copy.copy(self)
        matcher._state = SubsequenceState(self._lanes, self._columns, self._warp_cost)
        return matcher

    def feed(self, frames: ArrayLike) -> Matches:
        """Return the matches that end at each of the next `frames`.

        Block size changes no result.
        """
        query = convert_sequence(frames, "The stream", self._dimensions)
        matches = self._state.feed(query)
        if matches is None:
            check_values(query, "The stream")
            raise InputError("These frames do not fit single precision. Scale them nearer to 1.")
        return Matches(*matches.swapaxes(0, 1))


def build_columns(weights: Frames, limit: float, beam: float) -> Frames:
    """Return (frames, 2) for one reference: normalised weight and pruning bound."""
    weights = weights / weights.sum(dtype=np.float64)
    progress = weights.cumsum()
    bounds = np.minimum(limit * progress + beam, limit)
    return np.stack([weights, bounds], 1)
