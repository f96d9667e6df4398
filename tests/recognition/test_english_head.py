"""The English head's posteriors, before any decoding."""

import numpy as np
import pytest

from barkpad.recognition.ctc import FIRST_LABEL, UNKNOWN
from barkpad.recognition.english_head import FILLER_PREFIX, WordHead
from barkpad.speech.features import compute_clip_energies, encode_clip
from helpers import voice


@pytest.fixture
def head(english):
    return english.prepare(voice.RATE)


def test_ctc_head_reweights_the_templates_posteriors(head, monkeypatch):
    output, _ = encode_clip(compute_clip_energies(voice.render_speech("7", margin_s=0.6)))
    token, score_frames = FIRST_LABEL + head.labels.index("7"), WordHead.score_frames

    def score_as_unknown(*arguments):
        scores = score_frames(*arguments)
        scores.posteriors[:] = np.arange(scores.posteriors.shape[1]) == UNKNOWN
        return scores

    agreed = head.create_scorer().score_frames(output).posteriors
    monkeypatch.setattr(WordHead, "score_frames", score_as_unknown)
    disputed = head.create_scorer().score_frames(output).posteriors
    assert disputed[:, token].sum() < 0.9 * agreed[:, token].sum()
    np.testing.assert_allclose(disputed.sum(1), 1, atol=1e-3)


def test_fillers_have_templates_but_are_no_keys(head):
    fillers = {label for label in head.labels if label.startswith(FILLER_PREFIX)}
    assert fillers
    assert fillers.isdisjoint(head.key_labels)
    assert {head.labels[index] for index in head.unknown_indices} == fillers
