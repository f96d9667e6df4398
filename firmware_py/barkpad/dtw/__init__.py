"""Dynamic time warping on barkpad's C kernel.

    >>> from barkpad import dtw
    >>> dtw.distance([1, 2, 3], [1, 1, 2, 4])
    1.0

A sequence is (frames,) or (frames, dimensions). `Options` lists the keywords that the functions
share. Plots are in `barkpad.dtw.plots`, which needs matplotlib.
"""

from barkpad.dtw.all_pairs import matrix
from barkpad.dtw.averaging import average, warp
from barkpad.dtw.bank import Bank, Connection, Word
from barkpad.dtw.inputs import Options
from barkpad.dtw.pair import MAX_TABLE_CELLS, Alignment, NoPathError, align, distance
from barkpad.dtw.spotting import Occurrence, occurrences
from barkpad.dtw.streaming import Matches, StreamMatcher

__all__ = [
    "MAX_TABLE_CELLS",
    "Alignment",
    "Bank",
    "Connection",
    "Matches",
    "NoPathError",
    "Occurrence",
    "Options",
    "StreamMatcher",
    "Word",
    "align",
    "average",
    "distance",
    "matrix",
    "occurrences",
    "warp",
]
