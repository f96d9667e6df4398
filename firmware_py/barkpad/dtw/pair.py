"""The distance and the alignment of two sequences, in double precision."""

import math
from dataclasses import dataclass, field
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from barkpad.dtw.inputs import Options, build_rules, check_values, convert_sequence
from barkpad.errors import InputError
from barkpad.kernel import warping
from barkpad.kernel.warping import Frames, Rules

# 800 MB of table: 10,000 frames against 10,000.
MAX_TABLE_CELLS = 100_000_000


class NoPathError(InputError):
    """The steps or the window allow no path between sequences of these lengths."""


@dataclass(eq=False, slots=True)
class Alignment:
    """The best path between a query of m frames and a reference of n, and its cost table."""

    distance: float
    # (k, 2): the query frame and the reference frame of each match, from 0.
    path: NDArray[np.intp] = field(repr=False)
    # (m, n): the cumulative cost to each cell, or from it if backward; inf outside the region.
    table: NDArray[np.float64] = field(repr=False)
    query: Frames = field(repr=False)
    reference: Frames = field(repr=False)
    _rules: Rules = field(repr=False)

    @property
    def region(self) -> NDArray[np.bool_]:
        """An (m, n) mask of the cells that were computed, not pruned."""
        m, n = self.table.shape
        bounds, columns = warping.compute_region(self._rules, m, n), np.arange(n)
        return (bounds[:, :1] <= columns) & (columns <= bounds[:, 1:])


def distance(query: ArrayLike, reference: ArrayLike, **options: Unpack[Options]) -> float:
    """Return the total cost of the best path, or inf if there is none, in linear memory."""
    rules = build_rules(options)
    # The kernel reads plain arrays directly, which is faster for a short pair.
    if type(query) is np.ndarray and type(reference) is np.ndarray:
        total = warping.compute_pair_distance(rules, query, reference)
        if not math.isnan(total):
            return total
    query, reference = convert_pair(query, reference)
    total = warping.compute_pair_distance(rules, query, reference)
    if math.isnan(total):
        check_pair(query, reference)
    return total


def align(query: ArrayLike, reference: ArrayLike, **options: Unpack[Options]) -> Alignment:
    """Return the best path and the cost table. Raise NoPathError if there is no path."""
    rules = build_rules(options)
    query, reference = convert_pair(query, reference)
    m, n = len(query), len(reference)
    check_table_size(m, n)
    try:
        total, path, table = warping.compute_pair_alignment(rules, query, reference)
    except MemoryError as error:
        raise InputError(
            f"A table of {m:,} by {n:,} frames does not fit in memory. "
            "Align shorter pieces, or ask for the distance alone."
        ) from error
    if not math.isfinite(total):
        check_pair(query, reference)
        raise NoPathError(
            f"No path joins a query of {m} frames to a reference of {n}: "
            f"{_explain_no_path(rules, m, n)}"
        )
    return Alignment(total, path, table, query, reference, rules)


def convert_pair(query: ArrayLike, reference: ArrayLike) -> tuple[Frames, Frames]:
    """Convert both sequences, and check that they have the same dimensions."""
    reference = convert_sequence(reference, "The reference")
    return convert_sequence(query, "The query", reference.shape[1]), reference


def check_table_size(m: int, n: int) -> None:
    if m * n > MAX_TABLE_CELLS:
        raise InputError(
            f"Aligning {m:,} frames with {n:,} needs a table of {m * n:,} cells; the limit is "
            f"{MAX_TABLE_CELLS:,}. Align shorter pieces, or ask for the distance alone."
        )


def check_pair(query: Frames, reference: Frames) -> None:
    """Raise InputError if either sequence has NaN or a value beyond ±1e100."""
    check_values(reference, "The reference")
    check_values(query, "The query")


def _explain_no_path(rules: Rules, m: int, n: int) -> str:
    too_steep = m - 1 > 2 * (n - 1)
    too_flat = n - 1 > 2 * (m - 1) and not (rules.free_begin or rules.free_end)
    if rules.steps == "type1" and (too_steep or too_flat):
        return "type-1 steps keep the slope between 1/2 and 2. Use type-2 steps."
    if rules.window == "parallelogram":
        return "the parallelogram keeps the slope between 1/2 and 2. Add slack, or use no window."
    return f"a band of radius {rules.window} is too narrow for that difference. Widen it."
