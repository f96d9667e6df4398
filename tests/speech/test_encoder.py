import numpy as np
import pytest

from barkpad import dtw
from barkpad.audio.clip import Clip
from barkpad.speech.encoder import FRAME_S, STRIDE, Encoder
from barkpad.speech.features import (
    compute_clip_energies,
    compute_embeddings,
    compute_word_embeddings,
)
from barkpad.speech.levels import compute_clip_levels, compute_encoder_inputs
from barkpad.speech.weights import WEIGHTS_PATH
from helpers import voice


def test_weights_file_is_under_4_mib():
    assert WEIGHTS_PATH.stat().st_size <= 4 * 2**20


@pytest.mark.parametrize("block_frames", [1, 3, 17])
def test_encoder_output_is_independent_of_block_size(block_frames):
    energies = compute_clip_energies(voice.render_speech("70", gap_s=0.1, margin_s=0.1))[:60]
    inputs, encoder = compute_encoder_inputs(energies, compute_clip_levels(energies)), Encoder()
    size = block_frames * STRIDE
    parts = [encoder.feed(block) for block in np.split(inputs, range(size, len(inputs), size))]
    for streamed, whole in zip(zip(*parts, strict=True), Encoder().feed(inputs), strict=True):
        np.testing.assert_array_equal(np.concatenate(streamed), whole)


def test_embeddings_ignore_gain_and_dc_offset():
    clip = voice.render_speech("7")
    changed = Clip(clip.samples * 0.03 + 0.1, clip.rate)
    first, second = map(compute_word_embeddings, (changed, clip))
    assert first.shape == second.shape
    assert dtw.distance(first, second, steps="symmetric", metric="cosine") < 0.002


@pytest.mark.parametrize("digit", "067")
def test_word_is_found_in_a_long_clip(digit):
    embeddings = compute_word_embeddings(voice.render_speech(digit, margin_s=2))
    expected_s = voice.load_word_clips(digit)[4].duration_s
    assert len(embeddings) * FRAME_S == pytest.approx(expected_s, abs=0.15)


def test_noisy_word_is_nearest_to_its_clean_version():
    bank = dtw.Bank(compute_word_embeddings(voice.render_speech(digit)) for digit in voice.DIGITS)
    for index, digit in enumerate(voice.DIGITS):
        noisy = compute_word_embeddings(voice.render_speech(digit, noise_db=-33))
        assert bank.nearest(noisy, steps="symmetric", metric="cosine")[0] == index


@pytest.mark.parametrize("sample_count", [0, 1, 300, 16_000])
def test_silence_has_no_word(sample_count):
    silence = Clip(np.zeros(sample_count, np.float32), 16_000)
    assert len(compute_word_embeddings(silence)) == 0
    assert np.isfinite(compute_embeddings(silence)).all()
