"""Tracks a stream's noise floor, peak, background level and activity, frame by frame."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from barkpad.kernel.binding import ffi, lib

_FLOATS, _LEVELS = ffi.typeof("float[]"), ffi.typeof("bp_levels[]")

# The columns of a row of levels, as in `bp_levels`.
FLOOR = slice(0, lib.BP_BANDS)
PEAK, BACKGROUND, RISE = range(lib.BP_BANDS, lib.BP_BANDS + 3)
ACTIVITY = slice(RISE + 1, RISE + 3)
ACTIVE, COLUMNS = RISE + 3, RISE + 4


class LevelFollower:
    """One stream's state. `settings` fills the first fields of `bp_level_follower`."""

    def __init__(self, settings: Mapping[str, float]) -> None:
        self._state = ffi.new("bp_level_follower *", dict(settings))

    def __call__(self, energies: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return (frame_count, COLUMNS) levels for the next `energies` (frame_count, BP_BANDS)."""
        energies = np.ascontiguousarray(energies, np.float32)
        if energies.shape[1:] != (lib.BP_BANDS,):
            raise ValueError(f"expected frames of {lib.BP_BANDS} bands, got shape {energies.shape}")
        levels = np.empty((len(energies), COLUMNS), np.float32)
        lib.bp_follow_levels(
            self._state,
            ffi.from_buffer(_FLOATS, energies),
            len(energies),
            ffi.from_buffer(_LEVELS, levels),
        )
        return levels
