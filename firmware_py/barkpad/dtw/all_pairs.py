"""The pairwise DTW distance matrix of many sequences."""

from collections.abc import Iterable
from numbers import Integral
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from barkpad.dtw.bank import Bank
from barkpad.dtw.inputs import Options, build_rules, convert_sequences
from barkpad.errors import InputError
from barkpad.kernel.warping import compute_pair_distance

# 800 MB of distances.
MAX_SEQUENCES = 10_000

_MIN_BLOCK_SIZE = 16  # the widest vector's lanes; fewer sequences are faster pair by pair
_BLOCK_COUNT = 8


def matrix(
    sequences: Iterable[ArrayLike], *, threads: int = 1, **options: Unpack[Options]
) -> NDArray[np.float64]:
    """Return (n, n) distances, where [i, j] is `distance(sequences[i], sequences[j], **options)`.

    They have the precision of a `Bank`. The rows are divided among `threads` threads.
    """
    rules, frames = build_rules(options), convert_sequences(sequences, "sequence")
    if not isinstance(threads, Integral) or threads < 1:
        raise InputError(f"threads must be a whole number, 1 or more, not {threads!r}.")
    count = len(frames)
    if count > MAX_SEQUENCES:
        raise InputError(
            f"A matrix takes up to {MAX_SEQUENCES:,} sequences, not {count:,}. "
            "Use a Bank, a row at a time."
        )
    try:
        table = np.empty((count, count))
    except MemoryError as error:
        raise InputError(f"A matrix of {count:,} sequences does not fit in memory.") from error

    # Blocks of like length share a bank. With a symmetric distance, a row stops at its own block.
    is_symmetric = not (rules.free_begin or rules.free_end or options.get("slack"))
    order = np.argsort([len(sequence) for sequence in frames], kind="stable")
    block_size = max(count // _BLOCK_COUNT // _MIN_BLOCK_SIZE, 1) * _MIN_BLOCK_SIZE
    blocks = [order[start : start + block_size] for start in range(0, count, block_size)]
    banks = [Bank(frames[i] for i in block) for block in blocks if count >= _MIN_BLOCK_SIZE]

    def fill_row(rank: int) -> None:
        query, stop = frames[order[rank]], rank + 1 if is_symmetric else count
        if banks:
            parts = [bank.distances(query, **options) for bank in banks[: -(-stop // block_size)]]
            row = np.concatenate(parts)[:stop]
        else:
            row = np.array(
                [compute_pair_distance(rules, query, frames[i]) for i in order[:stop].tolist()]
            )
        table[order[rank], order[:stop]] = row
        if is_symmetric:
            table[order[:stop], order[rank]] = row

    if threads == 1:
        for rank in range(count):
            fill_row(rank)
    else:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill_row, range(count)))
    return table
