"""The package computes what the PyTorch model does, so the weights mean the same in both."""

import numpy as np
import pytest
import torch

from barkpad.recognition import english_head, key_head
from barkpad.recognition.english_head import WordHead
from barkpad.recognition.templates import Template
from barkpad.speech import levels
from barkpad.speech.encoder import Encoder, EncoderOutput
from barkpad.speech.features import compute_clip_energies
from barkpad.speech.weights import WEIGHTS_PATH
from helpers import voice
from helpers.convolution_oracle import round_weights
from training.export import import_weights
from training.model import dtw, inputs
from training.model.recogniser import Recogniser
from training.sampling.batch import KEY_COUNT, TAKE_COUNT
from training.tokens import TOKEN_INDICES


@pytest.fixture(scope="module")
def model():
    model = Recogniser().eval().requires_grad_(False)
    import_weights(model, WEIGHTS_PATH)
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear | torch.nn.Conv1d):
            layer.weight.copy_(torch.from_numpy(round_weights(layer.weight.numpy())))
    return model


def compute_energies(labels, **options):
    energies = compute_clip_energies(voice.render_speech(labels, **options), 0)
    return energies[: len(energies) // 2 * 2]


@pytest.fixture(scope="module")
def stream_inputs():
    energies = compute_energies(["4", "7", "hello", "1", "2"], gap_s=0.3)
    return levels.compute_encoder_inputs(energies, levels.create_level_follower()(energies))


def test_stream_inputs_match():
    energies = compute_energies("4721", gap_s=1)
    expected = levels.compute_encoder_inputs(energies, levels.create_level_follower()(energies))
    rows, ones = torch.from_numpy(energies)[None], torch.ones(1, 1, 1)
    actual = inputs.compute_inputs(rows, inputs.compute_stream_levels(rows, ones > 0, ones, ones))
    np.testing.assert_allclose(actual[0], expected, atol=2e-3)


def test_take_inputs_match():
    energies = compute_energies("4")
    expected = levels.compute_encoder_inputs(energies, levels.compute_clip_levels(energies))
    rows = torch.from_numpy(energies)[None]
    actual = inputs.compute_inputs(rows, inputs.compute_take_levels(rows))
    np.testing.assert_allclose(actual[0], expected, atol=1e-4)


def test_encoder_outputs_match(model, stream_inputs):
    expected, actual = (
        model.encoder(torch.from_numpy(stream_inputs)[None]),
        Encoder().feed(stream_inputs),
    )
    actual = actual._replace(
        embeddings=actual.embeddings / np.linalg.norm(actual.embeddings, axis=1, keepdims=True)
    )
    for name, values in actual._asdict().items():
        np.testing.assert_allclose(values, getattr(expected, name).squeeze(), rtol=1e-3, atol=1e-2)


def test_english_posteriors_match(model, stream_inputs):
    output = model.english_head(model.encoder(torch.from_numpy(stream_inputs)[None]).hidden)
    expected = output.token_logits.softmax(2)[0]
    labels = ["4", "0", "forty"]
    head = WordHead(labels)
    actual, talk_logits, _ = head.score_frames(
        Encoder().feed(stream_inputs), head.stack.create_history()
    )
    np.testing.assert_allclose(talk_logits, output.talk_logits.squeeze(), atol=1e-2)
    for label, words in {"4": ["four"], "0": ["zero", "oh"], "forty": ["forty"]}.items():
        shares = [english_head.CONFIG.oh_share if word == "oh" else 1 for word in words]
        total = np.asarray(expected[:, [TOKEN_INDICES[word] for word in words]]) @ shares
        np.testing.assert_allclose(actual[:, 2 + labels.index(label)], total, rtol=5e-3, atol=1e-7)


@pytest.mark.parametrize("take_counts", [(4, 4, 4, 4, 4, 4), (1, 2, 3, 4, 1), (4, 2), (4,)])
def test_key_posteriors_match(model, stream_inputs, take_counts, monkeypatch):
    monkeypatch.setattr(key_head, "_MIN_HOMOPHONE_DISTANCE", -np.inf)
    monkeypatch.setattr(key_head, "_BEAM", np.inf)  # training does not prune
    has_take = (
        torch.arange(TAKE_COUNT) < torch.tensor([*take_counts, *[0] * KEY_COUNT])[:KEY_COUNT, None]
    )
    rows = model.encoder(torch.from_numpy(stream_inputs)[None])
    # Each take is a part of the row itself, with noise, so that some match well.
    torch.manual_seed(0)
    takes = type(rows)(*(part.expand(has_take.numel(), -1, -1) for part in rows))
    noisy = takes.embeddings + 0.05 * torch.randn(takes.embeddings.shape)
    takes = takes._replace(embeddings=torch.nn.functional.normalize(noisy, dim=2))
    starts = 10 + 14 * (torch.arange(has_take.numel()) // TAKE_COUNT % 6)
    cut = dtw.cut_templates(takes, starts, starts + torch.randint(6, 14, starts.shape), 1)
    matches = dtw.match_templates(rows.embeddings[None], cut)
    log_posteriors, expected_talk = model.key_head(rows, matches, cut, has_take[None])

    templates = [
        Template(str(index // TAKE_COUNT), embeddings[-length:].numpy(), weights[-length:].numpy())
        for index, (embeddings, weights, length) in enumerate(
            zip(*(part[0] for part in cut), strict=True)
        )
        if has_take.flatten()[index]
    ]
    scorer = key_head.KeyHead(templates).create_scorer()
    actual, talk_logits, _ = scorer.score_frames(
        EncoderOutput(*(part.squeeze().numpy() for part in rows))
    )
    # Paths may begin differently at the row's start, which a take and the head's context span.
    expected = log_posteriors[0, 40:, : actual.shape[1]].exp()
    # The package multiplies in integers.
    np.testing.assert_allclose(actual[40:], expected, rtol=0.08, atol=1e-3)
    np.testing.assert_allclose(talk_logits[40:], expected_talk[0, 40:, 0], rtol=0.01, atol=0.01)
