"""DTW references packed one to a SIMD lane, and the searches that run on them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from barkpad.kernel.binding import allocate_aligned, allocate_scratch, ffi, lib, select_isa
from barkpad.kernel.warping import METRICS, Frames, Rules, to_c_sequence

UNRESOLVED: int = lib.BP_UNRESOLVED

_DOUBLES = ffi.typeof("double[]")
_MAX_CONNECT_CACHES = 2  # lets a caller decode one growing stream at two values of word_cost


class BankLayout(NamedTuple):
    """The contents of a `bp_bank`, in its order."""

    lengths: NDArray[np.int32]
    indices: NDArray[np.int32]
    starts: NDArray[np.int32]
    frames: NDArray[np.float32]
    centre: NDArray[np.float64]
    radius: float


def pack_references(
    references: Sequence[Frames], metric: str, lane_count: int, tile_frames: int = lib.BP_TILE
) -> BankLayout:
    """Pack `references` as float32, sorted by length, in groups of `lane_count`.

    Each group is padded to a multiple of `tile_frames`.
    """
    # A group takes as long as its longest member, so the unused lanes go with the shortest.
    unused_count = -len(references) % lane_count
    order = sorted(range(len(references)), key=lambda index: len(references[index]))
    lengths = [0] * unused_count + [len(references[index]) for index in order]
    starts = [0]
    for max_length in lengths[lane_count - 1 :: lane_count]:
        starts.append(starts[-1] + max_length + -max_length % tile_frames)

    # Distances do not depend on a common offset, and removing it saves float32 precision.
    centre = np.zeros(references[0].shape[1])
    if metric != "cosine":
        centre += np.mean([frames[len(frames) // 2] for frames in references], 0, np.float64)
    packed, radius = allocate_aligned(starts[-1], len(centre), lane_count), 0.0
    with np.errstate(over="ignore"):  # C detects the overflow from `radius`
        for slot, index in enumerate(order, unused_count):
            lane = packed[starts[slot // lane_count] :, :, slot % lane_count]
            radius = max(radius, _fill_lane(lane, references[index] - centre, metric))
    lane_lengths, indices = np.array([lengths, [0] * unused_count + order], np.int32)
    return BankLayout(lane_lengths, indices, np.array(starts, np.int32), packed, centre, radius)


def _fill_lane(lane: NDArray[np.float32], centred: Frames, metric: str) -> float:
    """Copy `centred` into `lane`, normalised if `metric` is cosine. Return its maximum norm."""
    norms = np.sqrt(np.einsum("ij,ij->i", centred, centred))
    if metric == "cosine":
        centred /= np.where(norms > 0, norms, 1)[:, None]
    lane[: len(centred)] = centred
    return float(norms.max())


class _ConnectCache(NamedTuple):
    """The inputs and final state of a connected-word pass, from which a longer query resumes."""

    query: bytes
    gap_costs: bytes
    links: Any
    states: Any


class PackedBank:
    """A `bp_bank`: references packed for this CPU and one metric."""

    def __init__(self, references: Sequence[Frames], metric: str) -> None:
        self._count, self._metric = len(references), metric
        self._connect_caches: dict[tuple[object, ...], _ConnectCache] = {}
        isa = select_isa()
        if isa == lib.BP_AVX512 and self._count <= lib.bp_get_lane_count(lib.BP_AVX2):
            isa = lib.BP_AVX2  # the same sums, in half the memory
        self.packed = packed = pack_references(references, metric, lib.bp_get_lane_count(isa))
        # The struct does not keep what it points to alive.
        self._buffers = (
            *(ffi.from_buffer("int32_t[]", array) for array in packed[:3]),
            ffi.from_buffer("float[]", packed.frames),
            ffi.from_buffer(_DOUBLES, packed.centre),
        )
        shape = self._count, len(packed.centre), len(packed.starts) - 1
        self.struct = ffi.new(
            "bp_bank *", (isa, METRICS[metric], *shape, *self._buffers, packed.radius)
        )

    def replace(self, index: int, frames: Frames) -> None:
        """Overwrite reference `index` with `frames`, which must have the same shape."""
        packed = self.packed
        slot = ((packed.indices == index) & (packed.lengths > 0)).argmax()
        group, lane = divmod(slot, packed.frames.shape[2])
        with np.errstate(over="ignore"):
            lane_frames = packed.frames[packed.starts[group] :, :, lane]
            radius = _fill_lane(lane_frames, frames - packed.centre, self._metric)
        self.struct.radius = max(self.struct.radius, radius)
        self._connect_caches.clear()

    def search(
        self, rules: Rules, query: Frames, limit: float, nearest_only: bool, cells: Any = ffi.NULL
    ) -> tuple[int, NDArray[np.float64]]:
        """Return the nearest reference's index, and the distance to each.

        The index is UNRESOLVED if some distances need double precision; those are NaN. Distances
        over `limit` are inf, and with `nearest_only` any but the minimum may be. The number of
        cells computed is added to `cells`, an `int64_t *`.
        """
        distances = np.empty(self._count)
        nearest = lib.bp_bank_search(
            self.struct,
            rules.struct,
            to_c_sequence(query),
            limit,
            nearest_only,
            ffi.from_buffer(_DOUBLES, distances),
            cells,
            allocate_scratch(lib.bp_bank_search_scratch_bytes(self.struct, len(query))),
        )
        return nearest, distances

    def count_searched_cells(self, rules: Rules, query: Frames, nearest_only: bool) -> int:
        """Return how many cells `search` computes for these arguments."""
        cells = ffi.new("int64_t *")
        self.search(rules, query, np.inf, nearest_only, cells)
        return int(cells[0])

    def connect(
        self, query: Frames, gap_costs: NDArray[np.float32], word_cost: float, warp_cost: float
    ) -> tuple[float, list[tuple[int, int, int, float]]]:
        """Return the minimum total cost, and each word's (reference, start, stop, cost).

        The total is NaN if `query` does not fit single precision. If `query` and `gap_costs` extend
        those of a cached call with the same costs, only the new frames are computed.
        """
        links, settings = ffi.new("bp_link[]", len(query)), (word_cost, warp_cost, query.dtype)
        values, gaps = query.tobytes(), gap_costs.tobytes()
        cached = self._connect_caches.pop(settings, None)  # atomic, for threads
        if cached and values.startswith(cached.query) and gaps.startswith(cached.gap_costs):
            previous_frames, states = len(cached.links), cached.states
            ffi.memmove(links, cached.links, ffi.sizeof(cached.links))
        else:
            previous_frames, states = (
                0,
                allocate_scratch(lib.bp_bank_connect_states_bytes(self.struct)),
            )
        status = lib.bp_bank_connect(
            self.struct,
            to_c_sequence(query[previous_frames:]),
            ffi.from_buffer("float[]", gap_costs[previous_frames:]),
            word_cost,
            warp_cost,
            previous_frames,
            links,
            states,
            allocate_scratch(
                lib.bp_bank_connect_scratch_bytes(self.struct, len(query) - previous_frames)
            ),
        )
        if status == UNRESOLVED:
            return np.nan, []
        for stale in [*self._connect_caches][: 1 - _MAX_CONNECT_CACHES]:
            self._connect_caches.pop(stale, None)
        self._connect_caches[settings] = _ConnectCache(values, gaps, links, states)
        total = links[len(query) - 1].total
        words, stop = [], len(query) if total < np.inf else 0
        while stop:
            link = links[stop - 1]
            if link.reference >= 0:
                previous_total = links[link.start - 1].total if link.start else 0.0
                words.append(
                    (link.reference, link.start, stop, link.total - previous_total - word_cost)
                )
            stop = link.start
        return total, words[::-1]
