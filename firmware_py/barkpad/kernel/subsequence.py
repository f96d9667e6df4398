"""The state of streaming subsequence DTW against references packed in lanes."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from barkpad.kernel.binding import allocate_aligned, allocate_scratch, ffi, lib
from barkpad.kernel.lanes import UNRESOLVED, BankLayout, PackedBank
from barkpad.kernel.warping import Frames, to_c_sequence

_FLOATS = ffi.typeof("float[]")


def pack_columns(packed: BankLayout, columns: Iterable[Frames]) -> NDArray[np.float32]:
    """Lay out each reference's frames x (weight, bound) as `bp_stream.columns`."""
    frame_count, _, lane_count = packed.frames.shape
    table = allocate_aligned(frame_count, lib.BP_COLUMN_FIELDS, lane_count)
    slots = np.flatnonzero(packed.lengths)
    for slot, fields in zip(slots[packed.indices[slots].argsort()].tolist(), columns, strict=True):
        start = packed.starts[slot // lane_count]
        table[start : start + packed.lengths[slot], :, slot % lane_count] = fields
    return table


class SubsequenceState:
    """A `bp_stream`. `columns` is from `pack_columns`; it and `lanes` are only read."""

    def __init__(self, lanes: PackedBank, columns: NDArray[np.float32], warp_cost: float) -> None:
        self._lanes = lanes
        paths = allocate_aligned(2, len(columns), lib.BP_PATH_FIELDS, columns.shape[2])
        paths.fill(np.inf)
        # The struct does not keep what it points to alive.
        self._buffers = (
            ffi.from_buffer(_FLOATS, columns),
            ffi.from_buffer(_FLOATS, paths),
            ffi.new("int32_t[]", 2 * lanes.struct.groups),
        )
        self._struct = ffi.new("bp_stream *", (warp_cost, *self._buffers))

    @property
    def cell_count(self) -> int:
        return int(self._struct.cells)

    def feed(self, query: Frames) -> NDArray[np.float32] | None:
        """Return frames x BP_MATCH_FIELDS x references, or None if `query` is invalid."""
        bank = self._lanes.struct
        matches = np.empty((len(query), lib.BP_MATCH_FIELDS, bank.count), np.float32)
        status = lib.bp_stream_feed(
            bank,
            self._struct,
            to_c_sequence(query),
            ffi.from_buffer(_FLOATS, matches),
            allocate_scratch(lib.bp_stream_scratch_bytes(bank, len(query))),
        )
        return None if status == UNRESOLVED else matches
