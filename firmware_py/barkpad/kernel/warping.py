"""The DTW options and sequences as C structs, and the kernel's calls for one pair."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from barkpad.errors import InputError
from barkpad.kernel.binding import align_pair, allocate_scratch, ffi, lib, select_isa

# (frames, dimensions), C-contiguous, aligned, and float32 or float64.
Frames: TypeAlias = NDArray[np.floating[Any]]

MAX_FRAMES: int = lib.BP_MAX_FRAMES
STEPS: dict[str, int] = {
    "type1": lib.BP_TYPE1,
    "type2": lib.BP_TYPE2,
    "symmetric": lib.BP_SYMMETRIC,
}
METRICS: dict[str, int] = {
    "euclidean": lib.BP_EUCLIDEAN,
    "sqeuclidean": lib.BP_SQEUCLIDEAN,
    "cosine": lib.BP_COSINE,
    "manhattan": lib.BP_MANHATTAN,
}

_DOUBLES = ffi.typeof("double[]")
_INTS = ffi.typeof("int32_t[]")
_BYTES = ffi.typeof("char[]")
_NULL = ffi.NULL
_buffer = ffi.from_buffer


class Rules:
    """One validated combination of `dtw.Options`, and its `bp_options` struct."""

    def __init__(
        self,
        steps: str,
        free_begin: bool,
        free_end: bool,
        window: str | int | None,
        slack: int,
        metric: str,
        backward: bool,
    ) -> None:
        self.steps, self.window, self.metric, self.backward = steps, window, metric, backward
        self.free_begin, self.free_end = free_begin, free_end
        if isinstance(window, int):
            shape, reach = lib.BP_BAND, window
        else:
            shape, reach = lib.BP_PARALLELOGRAM if window else lib.BP_NO_WINDOW, slack
        reach = min(reach, MAX_FRAMES)
        self.struct = ffi.new(
            "bp_options *",
            (STEPS[steps], METRICS[metric], shape, reach, free_begin, free_end, backward),
        )
        self.packed = bytes(ffi.buffer(self.struct))


def to_c_sequence(frames: Frames) -> list[tuple[Any, ...]]:
    """Return `frames` as an initialiser that cffi converts to a `const bp_sequence *`."""
    count, dimensions = frames.shape
    return [(_buffer(_BYTES, frames), frames.itemsize == 8, count, dimensions)]


def find_invalid_frame(frames: Frames) -> int:
    """Return the index of the first frame with NaN or a value beyond ±1e100, or -1."""
    index: int = lib.bp_find_invalid_frame(to_c_sequence(frames))
    return index


def compute_region(rules: Rules, m: int, n: int) -> NDArray[np.int32]:
    """Return (m, 2): the first and last column computed in each row of an m × n table."""
    bounds = np.empty((m, 2), np.int32)
    lib.bp_compute_region(rules.struct, m, n, _buffer(_INTS, bounds))
    return bounds


def compute_pair_distance(rules: Rules, query: NDArray[Any], reference: NDArray[Any]) -> float:
    """Return the DTW distance, in linear memory.

    It is NaN if a frame is invalid, or if an array is not laid out as `Frames`.
    """
    try:
        return align_pair(select_isa(), rules.packed, query, reference)
    except MemoryError as error:
        raise InputError("This pair does not fit in memory. Use shorter sequences.") from error


def compute_pair_alignment(
    rules: Rules, query: Frames, reference: Frames
) -> tuple[float, NDArray[np.intp], NDArray[np.float64]]:
    """Return the distance, the (k, 2) best path (empty if there is none) and the cost table."""
    m, n = len(query), len(reference)
    table, cells = np.empty((m, n)), np.empty((m + n, 2), np.intp)
    distance = align_pair(select_isa(), rules.packed, query, reference, table, cells)
    path = cells[m + n - cells.item(0) :]
    if rules.backward:
        return distance, (m - 1, n - 1) - path[::-1], table[::-1, ::-1]
    return distance, path, table


def compute_path_ends(
    rules: Rules, query: Frames, reference: Frames
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the cost table's last row, and the column where each of those paths begins."""
    ends = np.full((len(reference), 2), np.inf)
    arguments = select_isa(), rules.struct, to_c_sequence(query), to_c_sequence(reference)
    scratch = allocate_scratch(lib.bp_align_pair_scratch_bytes(len(query), *reference.shape))
    lib.bp_align_pair(*arguments, _NULL, _NULL, _NULL, _buffer(_DOUBLES, ends), scratch)
    return ends[:, 0], ends[:, 1]


def average_matched_frames(
    rules: Rules, centre: Frames, members: Frames, lengths: NDArray[np.int32]
) -> Frames | int:
    """Return, for each frame of `centre`, the mean of the members' frames aligned to it.

    `members` is the concatenation of sequences of `lengths` frames. If one of them has no path to
    `centre`, return its index instead.
    """
    sums, counts = np.zeros(centre.shape), np.zeros((len(centre), 1))
    failed_index: int = lib.bp_add_matches(
        select_isa(),
        rules.struct,
        to_c_sequence(centre),
        to_c_sequence(members),
        _buffer(_INTS, lengths),
        len(lengths),
        _buffer(_DOUBLES, sums),
        _buffer(_DOUBLES, counts),
        allocate_scratch(
            lib.bp_add_matches_scratch_bytes(len(centre), lengths.max(), centre.shape[1])
        ),
    )
    return (sums / counts).astype(members.dtype, copy=False) if failed_index < 0 else failed_index
