"""The barycentre of several sequences, and one sequence warped onto another's frames."""

from collections.abc import Iterable
from numbers import Integral
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from barkpad.dtw.all_pairs import matrix
from barkpad.dtw.inputs import Options, build_rules, convert_sequence, convert_sequences
from barkpad.dtw.pair import align, check_table_size
from barkpad.errors import InputError
from barkpad.kernel.warping import Frames, average_matched_frames

_MAX_MEDOID_CANDIDATES = 64  # beyond this, finding the start would cost more than the averaging


def average(
    sequences: Iterable[ArrayLike],
    *,
    start: ArrayLike | None = None,
    rounds: int = 30,
    **options: Unpack[Options],
) -> Frames:
    """Return the barycentre of `sequences`, by DTW barycentre averaging (DBA).

    Each iteration replaces each frame with the mean of the frames aligned to it, until convergence
    or for `rounds` iterations. The result is as long as `start`, which defaults to the medoid.
    Raise NoPathError if a sequence cannot be aligned.
    """
    inputs = sequences if isinstance(sequences, np.ndarray) else list(sequences)
    members = convert_sequences(inputs, "sequence")
    if not isinstance(rounds, Integral) or rounds < 1:
        raise InputError(f"rounds must be a whole number, 1 or more, not {rounds!r}.")
    if start is None:
        sample = members[:: -(-len(members) // _MAX_MEDOID_CANDIDATES)]
        start = sample[matrix(sample, **options).sum(axis=1).argmin()]
    centre = convert_sequence(start, "The start", members[0].shape[1])
    concatenated, lengths = np.concatenate(members), np.array([*map(len, members)], np.int32)
    for _ in range(rounds):
        previous, centre = centre, _compute_matched_means(centre, concatenated, lengths, options)
        if np.array_equal(previous, centre):
            break
    return centre[:, 0] if np.ndim(inputs[0]) == 1 else centre


def warp(sequence: ArrayLike, onto: ArrayLike, **options: Unpack[Options]) -> Frames:
    """Return, for each frame of `onto`, the mean of the frames of `sequence` aligned to it."""
    frames = convert_sequence(sequence, "The sequence")
    target = convert_sequence(onto, "The target", frames.shape[1])
    warped = _compute_matched_means(target, frames, np.array([len(frames)], np.int32), options)
    return warped[:, 0] if np.ndim(sequence) == 1 else warped


def _compute_matched_means(
    centre: Frames, members: Frames, lengths: NDArray[np.int32], options: Options
) -> Frames:
    check_table_size(len(centre), int(lengths.max()))
    means = average_matched_frames(
        build_rules({**options, "backward": False}), centre, members, lengths
    )
    if isinstance(means, int):  # `align` raises the specific error
        start = int(lengths[:means].sum())
        align(centre, members[start : start + lengths[means]], **options)
    assert not isinstance(means, int)
    return means
