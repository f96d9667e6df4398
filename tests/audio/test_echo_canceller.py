"""`EchoCanceller` on single captures, at the sample rates that microphones offer."""

import numpy as np
import pytest

from barkpad.audio.clip import Clip
from barkpad.audio.echo import MAX_DELAY_S, EchoCanceller
from barkpad.audio.resample import resample
from barkpad.device.phrases import build_prompt_audio
from helpers import voice

PROMPT = build_prompt_audio(["4", "7"], {label: voice.load_word_clips(label)[0] for label in "47"})


def delay_clip(clip, delay_s, rate):
    """Return 4 s of samples at `rate`, with `clip` from `delay_s`."""
    return np.pad(resample(clip, rate).samples, (round(delay_s * rate), 4 * rate))[: 4 * rate]


@pytest.mark.parametrize("rate", [8_000, 11_025, 44_100, 48_000])
def test_echo_under_a_word_is_attenuated(rate):
    noise = np.random.default_rng(0).standard_normal(5 * rate, np.float32) * np.float32(3e-4)
    word = delay_clip(voice.load_word_clips("9")[4], 1.3, rate)
    echo = 0.2 * delay_clip(PROMPT, 1.2, rate) - 0.1 * delay_clip(PROMPT, 1.23, rate)
    captured = Clip(word + echo + noise[rate:], rate)
    removal = EchoCanceller().remove_echo(PROMPT, captured, Clip(noise[:rate], rate))
    assert not removal.is_speech_lost
    assert not any(word[cut].any() for cut in removal.cuts)
    assert np.sum((removal.samples - word) ** 2) < 0.1 * np.sum(echo**2)


def test_digital_silence_is_unchanged_after_the_longest_delay():
    canceller, silence = EchoCanceller(), np.zeros(5 * voice.RATE, np.float32)
    short, long = Clip(silence[: 2 * voice.RATE], voice.RATE), Clip(silence, voice.RATE)
    assert canceller.remove_echo(PROMPT, short, short) == PROMPT.duration_s + MAX_DELAY_S
    removal = canceller.remove_echo(PROMPT, long, short)
    assert removal.cuts is None
    assert not removal.samples.any()
