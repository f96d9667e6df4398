"""Finds where words begin and end, from the VAD logits. Times are the encoder's frame numbers."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

MIN_WORD_FRAMES = 2
MAX_PAUSE_FRAMES = 6  # inside a word, as in a doubled "t"
MIN_SPEECH_LOGIT = 1.0  # noise often reaches 0


class Endpointer:
    """Holds a stream's speech frames until they are assigned to a word."""

    def __init__(self) -> None:
        self.speech_frames: list[int] = []

    def add_frame(self, frame: int, vad_logit: float) -> None:
        if vad_logit > MIN_SPEECH_LOGIT:
            self.speech_frames.append(frame)

    def has_paused(self, frame: int, pause_frames: int) -> bool:
        """Return whether speech is held, and the `pause_frames` up to `frame` had none."""
        return bool(self.speech_frames) and frame - self.speech_frames[-1] >= pause_frames

    def pop_runs(self, end_frame: int) -> list[slice]:
        """Remove the speech before `end_frame`, and return it split at its pauses."""
        count = bisect_left(self.speech_frames, end_frame)
        frames, self.speech_frames = self.speech_frames[:count], self.speech_frames[count:]
        return find_runs(frames, MAX_PAUSE_FRAMES)


def find_runs(frames: Sequence[int], max_gap: int) -> list[slice]:
    """Split ascending `frames` wherever more than `max_gap` frames are missing."""
    runs: list[slice] = []
    for frame in frames:
        is_joined = runs and frame - runs[-1].stop <= max_gap
        runs.append(slice(runs.pop().start if is_joined else frame, frame + 1))
    return runs


def find_loudest_word(vad_logits: NDArray[np.float32], powers: NDArray[np.float32]) -> slice:
    """Return the loudest run of speech in a recording; it is empty if there is none."""
    runs = find_runs(np.flatnonzero(vad_logits > MIN_SPEECH_LOGIT).tolist(), 1)
    # A click or a breath may pass for one frame of speech.
    frames = [
        frame
        for run in runs
        if run.stop - run.start >= MIN_WORD_FRAMES
        for frame in range(run.start, run.stop)
    ]
    return max(
        find_runs(frames, MAX_PAUSE_FRAMES),
        key=lambda run: np.sqrt(powers[run]).sum(),
        default=slice(0, 0),
    )
