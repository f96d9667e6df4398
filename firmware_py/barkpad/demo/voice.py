"""The synthetic voice that training/make_demo_voice.py made: ten takes of each of twenty words.

The first four takes of a word are for enrolling, and the rest for speaking.
"""

import json
from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import soundfile

from barkpad.audio.clip import Clip
from barkpad.audio.resample import resample
from barkpad.recognition.takes import Take

DIGITS = tuple("0123456789")
CONTROLS = ("enter", "delete", "clear", "wake")  # `wake` is spoken as "computer"
OTHERS = ("oh", "point", "hello", "banana", "thanks", "window")
RATE = 16_000
ENROLLED_TAKES = 4
NOISE_DB = -66.0  # a quiet room, about 45 dB under the voice

_DIRECTORY = Path(__file__).with_name("synthetic")
_MARGIN_S = 0.25


@cache
def load_word_clips(label: str) -> tuple[Clip, ...]:
    """Return the ten takes of `label`, trimmed to the word, at RATE Hz."""
    ends = accumulate(json.loads((_DIRECTORY / "index.json").read_bytes())[label], initial=0)
    # Not `read_clip`: the demo must run without PyAV, which a default install omits.
    samples, _ = soundfile.read(_DIRECTORY / f"{label}.ogg", dtype="float32")
    samples.flags.writeable = False
    return tuple(Clip(samples[start:end], RATE) for start, end in pairwise(ends))


def build_enrolment_takes(labels: Iterable[str] = DIGITS) -> list[Take]:
    """Return the first four takes of each of `labels`, padded with low-level noise."""
    return _build_takes(labels, slice(ENROLLED_TAKES))


def build_test_takes(labels: Iterable[str] = DIGITS) -> list[Take]:
    """Return the other six takes of each of `labels`, padded with low-level noise."""
    return _build_takes(labels, slice(ENROLLED_TAKES, None))


def render_speech(
    labels: Iterable[str],
    rate: int = RATE,
    gap_s: float = 0.6,
    margin_s: float = 0.8,
    noise_db: float | None = NOISE_DB,
) -> Clip:
    """Return `labels` spoken `gap_s` apart, at `rate` Hz, with `margin_s` of silence at each end.

    It uses test takes, a new one for each repeat of a word. White noise is added at `noise_db`
    dBFS, unless that is None.
    """
    use_counts: Counter[str] = Counter()
    clips = []
    for label in labels:
        test_clips = load_word_clips(label)[ENROLLED_TAKES:]
        clips.append(test_clips[use_counts[label] % len(test_clips)])
        use_counts[label] += 1
    return _join_clips(clips, rate, gap_s, margin_s, noise_db)


def _build_takes(labels: Iterable[str], take_range: slice) -> list[Take]:
    return [
        Take(label, _join_clips([clip], RATE, 0, _MARGIN_S, NOISE_DB), f"{label}_{number}.wav")
        for label in labels
        for number, clip in list(enumerate(load_word_clips(label)))[take_range]
    ]


def _join_clips(
    clips: list[Clip], rate: int, gap_s: float, margin_s: float, noise_db: float | None
) -> Clip:
    gap, margin = (np.zeros(round(seconds * RATE), np.float32) for seconds in (gap_s, margin_s))
    joined = [part for clip in clips for part in (gap, clip.samples)][1:]
    samples = np.concatenate([margin, *joined, margin])
    if noise_db is not None:
        noise = np.random.default_rng(len(samples)).standard_normal(len(samples), np.float32)
        samples += noise * np.float32(10 ** (noise_db / 20))
    return resample(Clip(samples, RATE), rate)
