"""The polyphase FIR filter that resampling uses."""

import numpy as np
from numpy.typing import NDArray

from barkpad.kernel.binding import ffi, lib

TAP_GROUP: int = lib.BP_TAP_GROUP

_FLOATS = ffi.typeof("float[]")


class Polyphase:
    """Outputs `up` samples for every `down` input samples.

    `weights` has a row of taps for every 2 ** `shift` of the `up` phases. The tap count is a
    multiple of TAP_GROUP.
    """

    def __init__(self, up: int, down: int, shift: int, weights: NDArray[np.float64]) -> None:
        self.up, self.down, self.taps = up, down, weights.shape[1]
        self._weights = ffi.from_buffer(_FLOATS, np.ascontiguousarray(weights, np.float32))
        fields = up, *divmod(down, up), shift, self.taps, self._weights
        self._struct = ffi.new("bp_resampler *", fields)

    def __call__(self, samples: NDArray[np.float32], phase: int) -> NDArray[np.float32]:
        """Return every output whose taps lie within `samples`.

        The first output is delayed by `phase / up` of an input sample.
        """
        phase_count = (len(samples) - self.taps + 1) * self.up - phase
        out = np.empty(max(0, -(-phase_count // self.down)), np.float32)
        lib.bp_resample(
            self._struct,
            ffi.from_buffer(_FLOATS, samples),
            phase,
            len(out),
            ffi.from_buffer(_FLOATS, out),
        )
        return out
