"""Speech and noise signals at the synthetic voice's rate. Levels are in dB."""

import numpy as np

from barkpad.audio.clip import Clip
from barkpad.demo.voice import ENROLLED_TAKES, NOISE_DB, RATE, load_word_clips

# The synthetic voice's words that are neither digits nor for the keypad.
BABBLE_WORDS = ("hello", "banana", "thanks", "window")


def db_to_gain(db):
    return np.float32(10 ** (db / 20))


def get_word_samples(label, take=0, db=0):
    """Return test take `take` (of six) of `label`, trimmed, with a gain of `db`."""
    clips = load_word_clips(label)[ENROLLED_TAKES:]
    return clips[take % len(clips)].samples * db_to_gain(db)


def make_silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def make_white_noise(seconds, db, seed=0):
    return np.random.default_rng(seed).standard_normal(
        round(seconds * RATE), np.float32
    ) * db_to_gain(db)


def make_beep(seconds, hz=2400):
    return np.float32(0.3 * np.sin(2 * np.pi * hz * np.arange(round(seconds * RATE)) / RATE))


def make_knock(db=-12):
    return np.float32(make_white_noise(0.2, db) * np.exp(-40 * np.arange(RATE // 5) / RATE))


def make_babble(count, db=0, gap_s=0.05, labels=BABBLE_WORDS, seed=0):
    """Return `count` random words from `labels`, each followed by `gap_s` of silence."""
    choices = np.random.default_rng(seed).integers((len(labels), 6), size=(count, 2))
    words = (get_word_samples(labels[index], take, db) for index, take in choices)
    return np.concatenate([part for word in words for part in (word, make_silence(gap_s))])


def mix_samples(samples, other, at_s=0.0):
    """Return `samples` plus `other`, which starts at `at_s` and is truncated to fit."""
    other = np.concatenate([make_silence(at_s), other])[: len(samples)]
    return samples + np.pad(other, (0, len(samples) - len(other)))


def build_clip(*parts, noise_db=NOISE_DB):
    """Concatenate `parts`, and add white noise. A number among them is a pause, in seconds."""
    samples = np.concatenate([make_silence(part) if np.isscalar(part) else part for part in parts])
    return Clip(np.float32(samples + make_white_noise(len(samples) / RATE, noise_db, seed=1)), RATE)
