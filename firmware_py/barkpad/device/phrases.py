"""Builds a prompt's audio from stored synthetic clips and the user's enrolled recordings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from barkpad.audio.clip import Clip, Samples
from barkpad.audio.low_band import remove_low_band
from barkpad.audio.resample import resample

CLIPS_PATH = Path(__file__).with_name("phrases.npz")
RATE = 12_000

_GAP_S = 0.12
_PEAK = 0.7
_MU = 255  # the clips are stored as 8-bit mu-law


class Phrase(Enum):
    """training/make_spoken_clips.py synthesises each value."""

    SENT = "sent"
    NOT_SENT = "not sent"
    LOST = "lost"
    SAY_CLEAR = "say clear, then start again"
    MISSED = "missed"
    OUT_OF_RANGE = "out of range"
    OUT_OF_TOLERANCE = "out of tolerance"
    EMPTY = "nothing yet"
    CONFIRM = "is that right?"
    WHICH_DIGIT = "which digit was missed?"
    CANCELLED = "cancelled"
    WITHDRAW = "withdraw it?"
    WITHDRAWN = "withdrawn"
    NOT_WITHDRAWN = "not withdrawn"
    ASLEEP = "asleep"
    AWAKE = "listening"
    GRANTED = "open"
    DENIED = "denied"
    LOCKED = "locked"
    NO_MICROPHONE = "no microphone"
    SAY = "say"
    NEXT_KEY = "the next key"
    AGAIN = "again"
    POOR_TAKE = "not clear"
    SOUNDS_LIKE = "sounds like"
    SAVED = "saved"
    NOT_SAVED = "not saved"
    LET_GO = "let go"
    ADD_VOICE = "add a voice"
    UNDO = "undo: let go, then tap"
    UNDONE = "undone"


@dataclass(frozen=True)
class SpokenText:
    """Arbitrary `text`, which needs the synthesiser."""

    text: str


PromptToken = Phrase | SpokenText | str  # a string is a key's label


def has_stored_clip(label: str) -> bool:
    return f"key {label}" in _load_clips()


def build_prompt_audio(tokens: Iterable[PromptToken], clips: Mapping[PromptToken, Clip]) -> Clip:
    """Concatenate the audio of `tokens`: from `clips` if there, else from the stored clips."""
    parts, gap = [], np.zeros(round(_GAP_S * RATE), np.float32)
    for token in tokens:
        if isinstance(token, Phrase):
            parts += [gap, _decode_clip(token.name)]
        elif token in clips:
            parts += [gap, trim_and_normalise(clips[token])]
        else:
            parts += [gap, _decode_clip(f"key {token}")]
    return remove_low_band(Clip(np.concatenate(parts[1:]), RATE))


def trim_and_normalise(clip: Clip) -> Samples:
    """Return `clip` at RATE and a fixed peak level, without leading or trailing silence.

    Unlike the recogniser's trimming, this keeps every word of a sentence, and needs no encoder.
    """
    samples = resample(clip, RATE).samples
    samples = samples - samples.mean()
    hop_size = RATE // 100
    powers = np.add.reduceat(samples**2, np.arange(0, len(samples), hop_size))
    threshold = min(max(powers.max() / 3000, 4 * powers.min()), powers.max())  # -35 dB, or +6 dB
    first, last = np.flatnonzero(powers >= threshold)[[0, -1]]
    trimmed: Samples = samples[max(first - 1, 0) * hop_size : (last + 2) * hop_size]
    return trimmed * np.float32(_PEAK / max(float(np.abs(trimmed).max()), 1e-9))


def encode_mu_law(clip: Clip) -> NDArray[np.int8]:
    magnitudes = np.log1p(_MU * np.abs(clip.samples)) / np.log1p(_MU)
    return np.asarray(np.round(127 * np.sign(clip.samples) * magnitudes), np.int8)


@cache
def _load_clips() -> dict[str, NDArray[np.int8]]:
    with np.load(CLIPS_PATH) as clips:
        return dict(clips)


def _decode_clip(name: str) -> Samples:
    """Return the stored clip `name`, or "the next key" if there is none."""
    codes = _load_clips().get(name, _load_clips()[Phrase.NEXT_KEY.name]) / np.float32(127)
    return np.asarray(np.sign(codes) * np.expm1(np.abs(codes) * np.log1p(_MU)) / _MU, np.float32)
