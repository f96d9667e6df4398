"""The CTC forward algorithm over many pronunciations at once, a frame at a time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from barkpad.recognition.ctc import BLANK

Scores = NDArray[np.float64]


class PhoneLattice:
    """`sequences` hold indices of the phone outputs. Each has a blank state round every phone.

    A score is the log posterior of a sequence among all sequences of phones, plus `phone_bonus` for
    each of its phones, since the posterior of even the right one falls with its length.
    """

    def __init__(self, sequences: Sequence[Sequence[int]], phone_bonus: float) -> None:
        self.phone_counts = np.array([*map(len, sequences)])
        state_counts = 2 * self.phone_counts + 1
        self._last_states = state_counts.cumsum() - 1
        self._first_states = self._last_states + 1 - state_counts
        positions = np.concatenate([*map(np.arange, state_counts)])
        self._outputs = np.full(len(positions), BLANK)
        self._outputs[positions % 2 == 1] = np.concatenate(sequences)
        self._may_step = (positions > 0)[1:]
        self._may_skip = ((positions > 2) & (self._outputs != np.roll(self._outputs, 2)))[2:]
        self._bonuses = np.exp(phone_bonus * ((positions + 1) // 2))
        self._is_prefix = positions < np.repeat(state_counts, state_counts) - 2
        self._initial = (positions == 0).astype(np.float64)
        self.restart()

    def restart(self) -> None:
        self._forward = self._initial

    def add_frame(self, posteriors: NDArray[np.float32]) -> None:
        previous, forward = self._forward, self._forward.copy()
        forward[1:] += previous[:-1] * self._may_step
        forward[2:] += previous[:-2] * self._may_skip
        self._forward = forward * posteriors[self._outputs]

    def compute_scores(self) -> tuple[Scores, Scores]:
        """Return each sequence's score as a whole, and that of its best proper prefix."""
        weighted = self._forward * self._bonuses + 1e-300
        whole = weighted[self._last_states] + weighted[self._last_states - 1]
        prefix = np.maximum.reduceat(weighted * self._is_prefix, self._first_states)
        return np.log(whole), np.log(prefix)
