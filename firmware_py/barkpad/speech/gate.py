"""Passes on the frames round any sound that stands out from the room's noise, and drops the rest.

The encoder keeps its state over a gap, and so hears a long silence as a short one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from barkpad.kernel.levels import ACTIVE, COLUMNS, FLOOR
from barkpad.speech.bark import BANDS, FeatureMatrix
from barkpad.speech.encoder import STRIDE
from barkpad.speech.levels import (
    compute_encoder_inputs,
    compute_speech_powers,
    create_level_follower,
)

# In Bark frames, and multiples of STRIDE.
PRE_ROLL_FRAMES = 12  # weak first consonants lie under the threshold
_HANGOVER_FRAMES = 24  # and last ones; a token may also come 320 ms after its word


class Chunk(NamedTuple):
    """Consecutive frames for the encoder. `first_frame` and `powers` count the encoder's frames."""

    first_frame: int
    inputs: FeatureMatrix
    powers: NDArray[np.float32]
    is_last: bool  # the gate closes after it


class EnergyGate:
    """Frame numbers count Bark frames."""

    def __init__(self) -> None:
        self._follow_levels = create_level_follower()
        self._energies = np.zeros((0, BANDS), np.float32)  # the latest, not yet passed on
        self._levels = np.zeros((0, COLUMNS), np.float32)
        self._closing_frame = 0
        self.is_open = False
        self.frame_count = 0
        self.floor = np.zeros(BANDS, np.float32)

    def feed(self, energies: FeatureMatrix) -> list[Chunk]:
        if not len(energies):
            return []
        levels, first_frame, chunks = self._follow_levels(energies), self.frame_count, []
        self.floor = levels[-1, FLOOR]
        self._energies = np.concatenate((self._energies, energies))
        self._levels = np.concatenate((self._levels, levels))
        self.frame_count += len(energies)
        for frame in (levels[:, ACTIVE].nonzero()[0] + first_frame).tolist():
            frame -= frame % STRIDE
            if self.is_open and frame >= self._closing_frame:
                chunks += self._pop_chunk(self._closing_frame)
            if not self.is_open:
                self._drop_frames_before(frame - PRE_ROLL_FRAMES)
            self.is_open, self._closing_frame = True, frame + _HANGOVER_FRAMES
        end_frame = self.frame_count - self.frame_count % STRIDE
        if self.is_open:
            chunks += self._pop_chunk(min(self._closing_frame, end_frame))
        self._drop_frames_before(end_frame - PRE_ROLL_FRAMES)
        return chunks

    def flush(self) -> list[Chunk]:
        """End the stream with enough silence to close the gate."""
        return self.feed(np.zeros((_HANGOVER_FRAMES * self.is_open, BANDS), np.float32))

    def _pop_chunk(self, end_frame: int) -> list[Chunk]:
        first_frame = self.frame_count - len(self._energies)
        if end_frame == first_frame:
            return []
        energies, levels = (
            self._energies[: end_frame - first_frame],
            self._levels[: end_frame - first_frame],
        )
        self._drop_frames_before(end_frame)
        self.is_open = end_frame < self._closing_frame
        powers = compute_speech_powers(energies, levels).reshape(-1, STRIDE).sum(1) / STRIDE
        return [
            Chunk(
                first_frame // STRIDE,
                compute_encoder_inputs(energies, levels),
                powers,
                not self.is_open,
            )
        ]

    def _drop_frames_before(self, frame: int) -> None:
        count = max(0, len(self._energies) - (self.frame_count - frame))
        self._energies, self._levels = self._energies[count:], self._levels[count:]
