"""The channel selector and the resampler."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from barkpad.audio.channel_selector import ChannelSelector
from barkpad.audio.clip import Clip
from barkpad.audio.resample import Resampler, resample
from barkpad.demo.voice import NOISE_DB
from helpers import voice

SPEECH = voice.render_speech("27", margin_s=0.2, gap_s=0.3).samples
block_sizes = st.lists(st.integers(0, 3000), max_size=30)


def process_blocks(processor, samples, sizes=()):
    blocks = np.split(samples, np.cumsum(sizes, dtype=int))
    return np.concatenate([*map(processor.feed, blocks), processor.flush()])


def select_mono(*channels, sizes=()):
    frames = np.stack(np.broadcast_arrays(*channels), axis=1).astype(np.float32)
    return process_blocks(ChannelSelector(voice.RATE, len(channels)), frames, sizes)


def make_white_noise(level):
    return np.random.default_rng(1).standard_normal(len(SPEECH)) * level


@pytest.mark.parametrize(
    "channels",
    [
        (SPEECH,),
        (SPEECH, -SPEECH),
        (0, SPEECH),
        (SPEECH, 0),
        (0.1, -1, make_white_noise(1e-5), SPEECH, 0, 0),
    ],
    ids=["mono", "inverted", "left dead", "right dead", "six, with stuck ones"],
)
def test_live_channel_is_passed_unchanged(channels):
    np.testing.assert_array_equal(select_mono(*channels), SPEECH)


def make_music(level):
    """Notes of random pitch and strength, four a second, each dying away."""
    rng, time_s = np.random.default_rng(2), np.arange(voice.RATE // 4) / voice.RATE
    notes = [
        rng.uniform(0.5, 1) * np.exp(-5 * time_s) * np.sin(rng.uniform(900, 4000) * time_s)
        for _ in range(16)
    ]
    return level * np.concatenate(notes)[: len(SPEECH)]


BURSTS = make_white_noise(1e-4) + make_white_noise(0.3) * (np.arange(len(SPEECH)) % 6000 > 5000)
PROMPT = 2 * np.resize(
    voice.render_speech(["hello", "thanks"], gap_s=0.1, noise_db=None).samples, len(SPEECH)
)


@pytest.mark.parametrize("order", [1, -1], ids=["voice last", "voice first"])
@pytest.mark.parametrize(
    "channels",
    [
        (make_white_noise(3e-5), SPEECH),
        (make_white_noise(0.003), SPEECH),
        (make_white_noise(0.2), SPEECH),
        (make_white_noise(0.05), make_white_noise(0.05), SPEECH),
        (0.5 * np.sin(np.arange(len(SPEECH)) / 50), SPEECH),
        (make_music(0.9), SPEECH),
        (BURSTS, SPEECH),
        (np.roll(PROMPT, -12_000), SPEECH, SPEECH, SPEECH),
    ],
    ids=["faint hiss", "hiss", "loud hiss", "two hisses", "hum", "music", "bursts", "a prompt"],
)
def test_speech_channel_is_selected_over_louder_channel(channels, order):
    """A live stream cannot be primed, so the selection starts at the first word's vowel."""
    start = np.argmax(np.abs(SPEECH) > 0.1) + 640
    output = select_mono(*channels[::order])
    np.testing.assert_allclose(np.diff(output[start:]), np.diff(SPEECH[start:]), atol=1e-5)


def test_noisy_speech_is_selected_over_music_with_wider_range():
    noisy = SPEECH + make_white_noise(0.01)
    music = make_music(0.9) * np.resize(np.geomspace(1, 0.25, voice.RATE // 4), len(SPEECH))
    np.testing.assert_allclose(
        np.diff(select_mono(music, noisy))[-9000:], np.diff(noisy)[-9000:], atol=1e-5
    )


def test_gated_microphone_stays_selected_between_words():
    gated = voice.render_speech("27", margin_s=0.2, gap_s=0.3, noise_db=None).samples
    np.testing.assert_allclose(
        np.diff(select_mono(make_music(0.3), gated))[6000:], np.diff(gated)[6000:], atol=1e-5
    )


def test_get_levels_reports_each_channel():
    selector = ChannelSelector(voice.RATE, 3)
    assert selector.get_levels() == []
    selector.feed(np.stack([make_white_noise(0.1), SPEECH, 0 * SPEECH], axis=1, dtype=np.float32))
    noise_level, speech_level, dead_level = selector.get_levels()
    assert [level.is_followed for level in selector.get_levels()] == [False, True, False]
    assert noise_level.level_db == noise_level.floor_db == pytest.approx(-20, abs=2)
    assert speech_level.floor_db == pytest.approx(NOISE_DB, abs=3) and speech_level.level_db > -25
    assert dead_level.level_db == -130


def test_dead_channel_is_deselected():
    half = len(SPEECH) // 2
    dying = np.where(np.arange(len(SPEECH)) < half, SPEECH, 0)
    np.testing.assert_allclose(
        select_mono(dying, SPEECH)[half + 640 :], SPEECH[half + 640 :], atol=1e-3
    )


def test_switch_cancels_dc_offset_step():
    gated = voice.render_speech("27", margin_s=0.2, noise_db=None).samples
    np.testing.assert_allclose(select_mono(-0.2, gated + 0.1), gated - 0.2, atol=1e-3)


@settings(max_examples=25)
@given(block_sizes)
def test_selection_is_independent_of_block_size(sizes):
    channels = (make_white_noise(0.003) + 0.1, SPEECH, SPEECH[::-1] - 0.05)
    np.testing.assert_array_equal(select_mono(*channels, sizes=sizes), select_mono(*channels))


@settings(max_examples=25)
@given(block_sizes, st.sampled_from([8000, 11025, 22050, 44100, 48000, 96000]))
def test_resampling_is_independent_of_block_size(sizes, rate):
    expected = resample(Clip(SPEECH, rate), 16_000).samples
    np.testing.assert_array_equal(process_blocks(Resampler(rate, 16_000), SPEECH, sizes), expected)


@pytest.mark.parametrize("rate", [22050, 44100, 44101, 48000, 96000])
def test_resampling_preserves_timing_and_gain_without_aliasing(rate):
    def make_tone(hz, at_rate):
        return np.sin(2 * np.pi * hz * np.arange(at_rate) / at_rate).astype(np.float32)

    result = resample(Clip(make_tone(3000, rate) + make_tone(9000, rate), rate), 16_000)
    np.testing.assert_allclose(
        result.samples[400:-400], make_tone(3000, 16_000)[400:-400], atol=2e-3
    )


def test_resampling_preserves_dc_offset_at_edges():
    result = resample(Clip(np.full(4800, 0.1, np.float32), 48_000), 16_000)
    np.testing.assert_allclose(result.samples, np.full(1600, 0.1), atol=1e-6)


@pytest.mark.parametrize("rate", [8000, 11025, 44100, 48000])
def test_resampler_latency_is_under_7_ms_and_length_is_exact(rate):
    resampler = Resampler(rate, 16_000)
    output_count = len(resampler.feed(np.ones(rate, np.float32)))
    assert 16_000 - 7 * 16 < output_count < 16_000 == output_count + len(resampler.flush())
