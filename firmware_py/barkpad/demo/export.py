"""Writes the synthetic voice as WAV files, with synthetic backgrounds to mix with it."""

import wave
from pathlib import Path

import numpy as np

from barkpad.audio.clip import Clip
from barkpad.demo import voice
from barkpad.errors import InputError, escape_control_characters, translate_os_error

_LABELS = (*voice.DIGITS, "enter", "hello", "window")


def save_voice(directory: Path, digits: str) -> None:
    """Write the takes, the backgrounds and a recording of `digits` to `directory`.

    It must be new or empty, so that no existing take is overwritten.
    """
    takes = voice.build_enrolment_takes(_LABELS) + voice.build_test_takes(_LABELS)
    clips = {f"words/{take.name}": take.clip for take in takes} | {
        "number.wav": voice.render_speech([*digits, "enter"]),
        "talk.wav": make_talk(),
        "music.wav": make_music(),
        "room.wav": _make_impulse_response(),
    }
    with translate_os_error(f"write to {directory}", "Choose another"):
        if directory.exists() and any(directory.iterdir()):
            raise InputError(
                f"{escape_control_characters(str(directory))} is not empty. Name a new directory."
            )
        (directory / "words").mkdir(parents=True)
        for file, clip in clips.items():
            with wave.open(str(directory / file), "wb") as wav:
                wav.setparams((1, 2, clip.rate, 0, "NONE", ""))
                wav.writeframes(np.round(clip.samples.clip(-1, 1) * 32767).astype("<i2").tobytes())


def make_talk() -> Clip:
    return voice.render_speech(["thanks", "banana", "wake", "clear", "point"] * 6, gap_s=0.05)


def make_music() -> Clip:
    time_s = np.arange(voice.RATE // 4) / voice.RATE
    pitches_hz = 220 * 2 ** (np.random.default_rng(0).choice([0, 3, 5, 7, 10, 12], (64, 1)) / 12)
    notes = sum(np.sin(2 * np.pi * n * pitches_hz * time_s) / n for n in (1, 2, 3, 4))
    return Clip((0.2 * notes * np.exp(-12 * time_s)).astype(np.float32).ravel(), voice.RATE)


def _make_impulse_response() -> Clip:
    """Return an impulse response with an RT60 of 0.4 s."""
    count = round(0.4 * voice.RATE)
    response = np.random.default_rng(0).normal(0, 0.05, count) * np.geomspace(1, 1e-3, count)
    response[0] = 0.9
    return Clip(response.astype(np.float32), voice.RATE)
