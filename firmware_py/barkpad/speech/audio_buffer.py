"""Turns a stream into Bark energies, and keeps its recent samples, addressed by Bark frame."""

import numpy as np

from barkpad.audio.clip import Samples
from barkpad.speech.bark import HOP_S, FeatureMatrix, compute_bark_energies

_LEVEL_WINDOW_S = 0.1


class AudioBuffer:
    """`rate` is an analysis rate, in Hz."""

    def __init__(self, rate: int) -> None:
        self.rate = rate
        self._hop_samples = round(HOP_S * rate)
        self._first_frame = 0  # the oldest that is kept
        self._frame_count = 0
        self._storage: Samples = np.zeros(0, np.float32)
        self._samples = self._storage  # a view of it, which ends at `_end_index`
        self._end_index = 0

    @property
    def latest_power(self) -> float:
        latest = self._samples[-round(_LEVEL_WINDOW_S * self.rate) :]
        return float(latest.var()) if len(latest) else 0.0

    def append(self, samples: Samples) -> FeatureMatrix:
        """Return the energies of the frames that `samples` complete."""
        kept_count = len(self._samples)
        if self._end_index + len(samples) > len(self._storage):
            # A second of spare room saves copying the kept samples for every block.
            self._storage = np.empty(kept_count + len(samples) + self.rate, np.float32)
            self._storage[:kept_count], self._end_index = self._samples, kept_count
        start, self._end_index = self._end_index, self._end_index + len(samples)
        self._storage[start : self._end_index] = samples
        self._samples = self._storage[start - kept_count : self._end_index]
        offset = (self._frame_count - self._first_frame) * self._hop_samples
        energies = compute_bark_energies(self._samples[offset:], self.rate)
        self._frame_count += len(energies)
        return energies

    def discard_before(self, frame: int) -> None:
        count = max(0, frame - self._first_frame)
        self._first_frame += count
        self._samples = self._samples[count * self._hop_samples :]

    def copy_samples(self, start_frame: int, stop_frame: int) -> Samples:
        """Return those samples of the frames that are still kept."""
        start, stop = (max(0, frame - self._first_frame) for frame in (start_frame, stop_frame))
        return self._samples[start * self._hop_samples : stop * self._hop_samples].copy()
