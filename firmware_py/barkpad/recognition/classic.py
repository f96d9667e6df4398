"""The classic recogniser, a baseline: Bark energies, plain DTW and the nearest reference."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from barkpad import dtw
from barkpad.audio.clip import Clip
from barkpad.audio.resample import resample
from barkpad.errors import InputError
from barkpad.events import Key, Reason, Refusal
from barkpad.recognition.events import Utterance
from barkpad.recognition.recogniser import RecognitionResult
from barkpad.recognition.takes import IGNORE, Take
from barkpad.speech.bark import FeatureMatrix, compute_band_energies, hz_to_bark

Scale = Literal["db", "linear"]
Steps = Literal["type1", "type2"]

RATE = 8_000
FRAME_SAMPLES = 512
HOP_SAMPLES = FRAME_SAMPLES // 2
FFT_SIZE = 1024
BANDS = 17
_MIN_ENERGY = 1e-10  # far under 16-bit rounding noise; keeps digital silence finite in dB


@dataclass(frozen=True)
class ClassicOptions:
    """With no `threshold` the nearest reference always wins."""

    scale: Scale = "db"
    steps: Steps = "type2"
    threshold: float | None = None
    averaged: bool = False


def compute_classic_frames(clip: Clip, scale: Scale = "db") -> FeatureMatrix:
    """Return (frames, BANDS) energies of `clip`, in `scale`. A partial last frame is dropped."""
    window, filters = _build_window_and_filterbank()
    samples = resample(clip, RATE).samples
    energies = compute_band_energies(samples, window, HOP_SAMPLES, FFT_SIZE, filters)
    return energies if scale == "linear" else 10 * np.log10(np.maximum(energies, _MIN_ENERGY))


def fills_a_frame(clip: Clip) -> bool:
    """Return whether `clip` is at least one analysis frame long."""
    return len(clip.samples) * RATE >= FRAME_SAMPLES * clip.rate


@cache
def _build_window_and_filterbank() -> tuple[FeatureMatrix, FeatureMatrix]:
    bark = hz_to_bark(np.fft.rfftfreq(FFT_SIZE, 1 / RATE))
    band = np.minimum(bark.astype(int), BANDS - 1)  # the sliver past 17 Bark joins the last band
    return np.hamming(FRAME_SAMPLES).astype(np.float32), np.eye(BANDS, dtype=np.float32)[band]


def average_takes(takes: Sequence[FeatureMatrix]) -> FeatureMatrix:
    """Return the mean of `takes`, each first shrunk to the length of the shortest."""
    shortest = min(takes, key=len)
    template: FeatureMatrix = np.mean([_shrink_take(take, shortest) for take in takes], axis=0)
    return template


def _shrink_take(take: FeatureMatrix, shortest: FeatureMatrix) -> FeatureMatrix:
    # Always type 2: a type-1 path never maps several frames to one.
    path = dtw.align(take, shortest).path
    mergeable = path[1:, 0][np.diff(path[:, 1]) == 0]
    # The path may allow more merges than are needed, so merge only the most similar frames.
    change = np.linalg.norm(take[mergeable] - take[mergeable - 1], axis=1)
    merging = set(mergeable[np.argsort(change, kind="stable")][: len(take) - len(shortest)])
    frames: list[FeatureMatrix] = []
    for index, frame in enumerate(take):
        frames.append((frames.pop() + frame) / 2 if index in merging else frame)
    return np.array(frames)


class ClassicRecogniser:
    """Nearest-neighbour recognition of `takes`. Its confidence is a margin, not a probability."""

    def __init__(self, takes: Sequence[Take], options: ClassicOptions) -> None:
        self._options = options
        self.labels = sorted({take.label for take in takes})
        self.reference_labels = [take.label for take in takes]
        references = [compute_classic_frames(take.clip, options.scale) for take in takes]
        for take in takes:
            if not fills_a_frame(take.clip):
                raise InputError(
                    f"{take.name} is shorter than the classic method's frame of "
                    f"{1000 * FRAME_SAMPLES // RATE} ms. Remove it or record it again."
                )
        if options.averaged:
            labelled = list(zip(self.reference_labels, references, strict=True))
            references = [
                average_takes([frames for take_label, frames in labelled if take_label == label])
                for label in self.labels
            ]
            self.reference_labels = self.labels
        self._bank = dtw.Bank(references)

    def compute_distances(self, clip: Clip) -> list[float]:
        """Return the distance from `clip` to each of `reference_labels`, or inf without a path."""
        frames = compute_classic_frames(clip, self._options.scale)
        if not len(frames):
            return [math.inf] * len(self.reference_labels)
        return [float(d) for d in self._bank.distances(frames, steps=self._options.steps)]

    def recognise(self, clip: Clip) -> RecognitionResult:
        return self.decide(self.compute_distances(clip), clip)

    def recognise_utterance(self, utterance: Utterance) -> Key | Refusal:
        """Return the event for a word that the pipeline has endpointed.

        A key's confidence is 1: the keypad needs a probability, and this method has only its
        threshold.
        """
        result = self.recognise(utterance.clip)
        times = utterance.start_s, utterance.end_s, utterance.at_s
        if result.key is None:
            return Refusal(result.reason or Reason.UNKNOWN, *times)
        return Key(result.key, *times, confidence=1.0)

    def decide(self, reference_distances: Sequence[float], clip: Clip) -> RecognitionResult:
        """Return the result for `clip`, given its `reference_distances`."""
        distances = dict.fromkeys(self.labels, math.inf)
        for label, distance in zip(self.reference_labels, reference_distances, strict=True):
            distances[label] = min(distances[label], distance)
        best = min(distances, key=distances.__getitem__)
        nearest, runner_up = sorted([*distances.values(), math.inf])[:2]
        if nearest == math.inf:
            no_path = Reason.UNKNOWN if fills_a_frame(clip) else Reason.TOO_SHORT
            return RecognitionResult(None, None, 0.0, no_path)
        reason = self._get_refusal_reason(best, nearest, runner_up)
        margin = 1 - nearest / runner_up if runner_up else 0.0
        return RecognitionResult(None if reason else best, best, margin, reason)

    def _get_refusal_reason(self, best: str, nearest: float, runner_up: float) -> Reason | None:
        threshold = self._options.threshold
        if threshold is not None and nearest >= threshold:
            return Reason.UNKNOWN
        if threshold is not None and runner_up < threshold:
            return Reason.AMBIGUOUS
        return Reason.IGNORED if best == IGNORE else None
