"""Sample-rate conversion whose output does not depend on the block size.

soxr would add up to 40 ms of latency, and Bookworm has no package of it.
"""

import math
from functools import lru_cache

import numpy as np

from barkpad.audio.clip import Clip, Samples
from barkpad.kernel.polyphase import TAP_GROUP, Polyphase

# A Kaiser-windowed sinc: flat to 90% of the lower rate's band, and 80 dB down from 102%.
_CUTOFF = 0.96
_SPAN_SAMPLES = 84  # at the lower rate
_KAISER_BETA = 7.86
_PHASE_BITS = 10  # exact for every usual rate; otherwise the error is under 0.002 samples
_NO_SAMPLES: Samples = np.zeros(0, np.float32)


class Resampler:
    """Resamples a mono stream. The output is time-aligned with the input, with 3-6 ms latency."""

    def __init__(self, from_rate: int, to_rate: int) -> None:
        self._filter = None if from_rate == to_rate else _design_filter(from_rate, to_rate)
        self._history, self._phase = _NO_SAMPLES, 0

    def feed(self, samples: Samples) -> Samples:
        """Return the output samples that `samples` complete."""
        if self._filter is None or not len(samples):
            return samples
        if not len(self._history):  # pad with the edge value: zeros make a DC offset click
            self._history = np.full(self._filter.taps // 2 - 1, samples[0], np.float32)
        window_input = np.concatenate([self._history, samples], dtype=np.float32)
        output = self._filter(window_input, self._phase)
        consumed_count, self._phase = divmod(
            self._phase + len(output) * self._filter.down, self._filter.up
        )
        self._history = window_input[consumed_count:]
        return output

    def flush(self) -> Samples:
        """End the stream, and return the remaining output samples."""
        if self._filter is None or not len(self._history):
            return _NO_SAMPLES
        remainder = self.feed(np.full(self._filter.taps // 2, self._history[-1]))
        self._history, self._phase = _NO_SAMPLES, 0
        return remainder


def resample(clip: Clip, rate: int) -> Clip:
    """Return `clip` at `rate` Hz; the same object if it already has that rate."""
    if clip.rate == rate:
        return clip
    resampler = Resampler(clip.rate, rate)
    return Clip(np.concatenate([resampler.feed(clip.samples), resampler.flush()]), rate)


@lru_cache(maxsize=16)
def _design_filter(from_rate: int, to_rate: int) -> Polyphase:
    """Return the low-pass polyphase filter that converts `from_rate` to `to_rate`."""
    divisor = math.gcd(from_rate, to_rate)
    up, down = to_rate // divisor, from_rate // divisor
    bandwidth_ratio, shift = min(1, up / down), max(0, up.bit_length() - _PHASE_BITS)
    taps = math.ceil(_SPAN_SAMPLES / bandwidth_ratio / TAP_GROUP) * TAP_GROUP
    offsets = np.arange(1 - taps // 2, 1 + taps // 2) - np.arange(0, up, 1 << shift)[:, None] / up
    window = np.i0(_KAISER_BETA * np.sqrt(1 - (2 * offsets / taps) ** 2))
    weights = np.sinc(_CUTOFF * bandwidth_ratio * offsets) * window
    return Polyphase(up, down, shift, weights / weights.sum(axis=1, keepdims=True))
