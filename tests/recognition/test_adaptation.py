"""Adaptation to a voice that differs from its takes."""

from dataclasses import replace

import numpy as np
import pytest

from barkpad.audio.clip import Clip
from barkpad.recognition import adaptation
from barkpad.recognition.adaptation import Adapter, l2_normalise
from barkpad.recognition.templates import Template
from barkpad.speech.encoder import EMBEDDING_SIZE
from helpers import voice
from helpers.pipeline import run_pipeline


def make_embeddings(seed, frame_count=12):
    shape = frame_count, EMBEDDING_SIZE
    return l2_normalise(np.random.default_rng(seed).standard_normal(shape, np.float32))


def adapt_to_shift(adapter, shift, word_count, posterior=1.0):
    for index in range(word_count):
        take = Template(str(index), make_embeddings(index), np.ones(12, np.float32))
        adapter.update(take.embeddings + shift, [take], posterior)
    return adapter


SHIFT, OTHER_SHIFT = 0.4 * make_embeddings(1000, 2)


def compute_relative_error(adapter, shift):
    return np.linalg.norm(adapter.offset - shift) / np.linalg.norm(shift)


def test_offset_converges_on_a_common_shift():
    assert compute_relative_error(adapt_to_shift(Adapter(), SHIFT, 20), SHIFT) < 0.25


def test_offset_stays_zero_for_exact_matches():
    assert np.abs(adapt_to_shift(Adapter(), 0, 10).offset).max() < 1e-6


def test_low_posterior_word_changes_nothing():
    adapter = adapt_to_shift(Adapter(), SHIFT, 5, posterior=0.5)
    assert not adapter.offset.any()
    assert not adapter.recent_templates


def test_offset_follows_the_next_speaker():
    adapter = adapt_to_shift(adapt_to_shift(Adapter(), SHIFT, 100), OTHER_SHIFT, 40)
    assert compute_relative_error(adapter, OTHER_SHIFT) < 0.25
    assert len(adapter.recent_templates) == adaptation.CONFIG.max_recent_keys


def test_repeated_false_accept_never_replaces_a_take():
    take, adapter = Template("4", make_embeddings(0), np.ones(12, np.float32)), Adapter()
    for _ in range(30):
        adapter.update(make_embeddings(1), [take], 1.0)
    recent = l2_normalise(adapter.recent_templates["4"].embeddings)
    assert (recent * take.embeddings).sum(1).mean() > 0.6


def test_streams_adapt_independently(digits):
    clip = voice.render_speech("47264726")
    assert run_pipeline(digits, clip) == run_pipeline(digits, clip)


def compute_error_probability(recogniser):
    """Return its geometric mean, in speech played 15% faster, with higher pitch and formants."""
    clip = voice.render_speech("47264726" * 2, gap_s=0.7, noise_db=-40)
    events = run_pipeline(recogniser, Clip(clip.samples, round(clip.rate * 1.15)))[8:]
    return np.exp(np.mean([np.log(1 - max(event.posteriors.values())) for event in events]))


def test_recent_templates_raise_confidence_in_a_changed_voice(digits, monkeypatch):
    adapted = compute_error_probability(digits)
    monkeypatch.setattr(adaptation, "CONFIG", replace(adaptation.CONFIG, min_template_posterior=2))
    assert adapted < 0.9 * compute_error_probability(digits)


def test_offset_reaches_the_matcher(digits, monkeypatch):
    """It makes fewer false accepts, so it need not raise a true key's confidence."""
    adapted = compute_error_probability(digits)
    monkeypatch.setattr(adaptation, "CONFIG", replace(adaptation.CONFIG, offset_prior_s=1e9))
    assert compute_error_probability(digits) != pytest.approx(adapted, rel=0.05)
