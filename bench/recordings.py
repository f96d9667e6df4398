"""The benchmarks' audio: real recordings if they are available, or else the synthetic voice."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from barkpad.audio.clip import Clip
from barkpad.audio.files import read_clip
from barkpad.audio.resample import resample
from barkpad.demo import export, voice
from barkpad.harness.splits import Split
from barkpad.profiles.take_directory import read_takes
from barkpad.recognition import classic
from barkpad.recognition.takes import Take
from barkpad.speech.bark import FeatureMatrix

#: Holds SPEAKER/LABEL_take.wav.
SPEAKERS = Path(os.environ.get("BENCH_SPEAKERS", "../shared/data/dev/words/english"))
IS_REAL = SPEAKERS.is_dir()
SPEECH_TYPE = "real" if IS_REAL else "synthetic"
#: Holds recordings in chatter/, music/ and household/.
SOUNDS = Path(os.environ.get("BENCH_SOUNDS", "../shared/data/dev"))
NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_PIECES = 5


class Speaker(NamedTuple):
    enrolled: list[Take]
    tests: list[Take]


@cache
def load_speakers() -> list[Speaker]:
    """Each speaker's first four takes of every word, and the rest."""
    if not IS_REAL:
        return [Speaker(voice.build_enrolment_takes(), voice.build_test_takes())]
    paths = sorted(filter(Path.is_dir, SPEAKERS.iterdir()))
    folds = [next(Split("first").make_folds(_load_into_memory(read_takes(path)))) for path in paths]
    return [Speaker(fold.enrolled, fold.tested) for fold in folds]


def _load_into_memory(takes: list[Take]) -> list[Take]:
    return [Take(take.label, Clip(take.clip.samples, take.clip.rate), take.name) for take in takes]


def make_backgrounds(duration_s: float, rate: int) -> dict[str, Clip]:
    """Return `duration_s` each of continuous talk, music and noise, at `rate` Hz."""
    if SOUNDS.is_dir():
        directories = {"talk": "chatter", "music": "music", "noise": "household"}
        paths = {kind: sorted((SOUNDS / name).iterdir()) for kind, name in directories.items()}
        clips = {
            kind: [read_clip(path) for path in files[:: max(1, len(files) // _PIECES)]]
            for kind, files in paths.items()
        }
    else:
        noise = np.random.default_rng(0).normal(size=(20, voice.RATE // 4))
        bursts = (noise * np.geomspace(1, 0.01, noise.shape[1])).astype(np.float32).ravel()
        clips = {"talk": [export.make_talk()], "music": [export.make_music()]}
        clips["noise"] = [Clip(bursts, voice.RATE)]

    def join_clips(parts: list[Clip]) -> Clip:
        size = round(duration_s * rate / len(parts))
        pieces = [np.resize(resample(part, rate).samples, size) for part in parts]
        return Clip(np.concatenate([piece / piece.std() / 20 for piece in pieces]), rate)

    return {kind: join_clips(parts) for kind, parts in clips.items()}


def compute_bark_frames(clip: Clip) -> FeatureMatrix:
    """17 Bark energies in dB every 10.7 ms, which makes a digit about 45 frames."""
    samples = resample(clip, classic.RATE).samples
    starts = range(0, classic.HOP_SAMPLES, classic.HOP_SAMPLES // 3 + 1)
    phases = [
        classic.compute_classic_frames(Clip(samples[start:], classic.RATE)) for start in starts
    ]
    count = len(phases[-1])
    return np.stack([frames[:count] for frames in phases], 1).reshape(-1, classic.BANDS)


def compute_first_speaker_features(
    features: Callable[[Clip], FeatureMatrix],
) -> tuple[list[FeatureMatrix], list[FeatureMatrix]]:
    """The templates, and about 50 queries spread over the words."""
    enrolled, tests = load_speakers()[0]
    queries = tests[:: max(1, len(tests) // 50)]
    return [features(take.clip) for take in enrolled], [features(take.clip) for take in queries]
