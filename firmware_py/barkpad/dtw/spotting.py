"""Finds every occurrence of a query in a long reference."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from barkpad.dtw.inputs import Metric, build_rules, parse_limit
from barkpad.dtw.pair import check_pair, convert_pair
from barkpad.errors import InputError
from barkpad.kernel import warping


class Occurrence(NamedTuple):
    """A match of the whole query to `reference[start:stop]`."""

    start: int
    stop: int
    distance: float


def occurrences(
    query: ArrayLike,
    reference: ArrayLike,
    *,
    limit: float | None = None,
    count: int | None = None,
    steps: Literal["type1", "type2"] = "type2",
    metric: Metric = "euclidean",
) -> list[Occurrence]:
    """Return non-overlapping matches of `query` in `reference`, in order, in linear memory.

    The candidates are the best free-ended path to each frame of `reference`. They are selected
    greedily by distance, skipping overlaps, up to `count` matches and a distance of `limit`.
    """
    rules = build_rules({"steps": steps, "metric": metric, "free_begin": True, "free_end": True})
    if count is not None and count < 0:
        raise InputError(f"count must be 0 or more, not {count!r}.")
    query, reference = convert_pair(query, reference)
    check_pair(query, reference)
    sums, origins = warping.compute_path_ends(rules, query, reference)
    ends = np.flatnonzero(np.isfinite(sums) & (sums <= parse_limit(limit)))
    ends = ends[np.argsort(sums[ends], kind="stable")]

    matches: list[Occurrence] = []
    occupied = bytearray(len(sums))
    for end, start in zip(ends.tolist(), origins[ends].astype(int).tolist(), strict=True):
        if len(matches) == count:
            break
        if occupied.find(1, start, end + 1) < 0:
            occupied[start : end + 1] = b"\1" * (end + 1 - start)
            matches.append(Occurrence(start, end + 1, float(sums[end])))
    return sorted(matches)
