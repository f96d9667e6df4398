"""From recordings to exported weights, on a tiny corpus of the synthetic voice."""

import itertools

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from barkpad.recognition import verifier
from barkpad.speech.weights import WEIGHTS_PATH, open_weights
from helpers import sounds, voice
from training import export, train
from training.augmentation import Augmenter
from training.data.__main__ import write_lexicon
from training.data.extraction import Source, extract_recording
from training.feature_store import Record, load_corpus, save_corpus
from training.losses import compute_ctc_losses
from training.rendering import Renderer
from training.sampling import sampler
from training.sampling.batch import Targets
from training.sampling.dataset import Dataset
from training.tokens import DIGITS, PHONES
from training.validation import move_batch
from training.verifier import __main__ as verifier_command
from training.verifier import fitting, streams


def extract_samples(samples, record):
    return extract_recording(Source((samples, voice.RATE), record, has_phone_alignment=True))


@pytest.fixture(scope="module")
def feature_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("features")
    words = [
        extract_samples(clip.samples, Record("word", "a", text, True))
        for digit, text in enumerate(DIGITS)
        for clip in voice.load_word_clips(str(digit))[:6]
    ]
    sentences = []
    for labels in (
        "0123456",
        "7890123",
        "4567890",
        "3141592",
        "6535897",
        "8024680",
        ["hello", "window", "thanks"],
    ):
        text = " ".join(DIGITS[int(label)] if label.isdigit() else label for label in labels)
        samples = voice.render_speech(labels, gap_s=0.05).samples
        sentences.append(extract_samples(samples, Record("sentence", "a", text, True)))
    # So few words lack most phones, so the last sentence is given all of them.
    sentences[-1][0].phone_spans = [(phone, 10, 14) for phone in PHONES * 6]
    for corpus, use in {*sampler.EPISODE_WEIGHTS, *sampler.ENGLISH_ROW_WEIGHTS, ("talk", "")}:
        has_sentences = use != "words" and corpus != "audiomnist"
        if has_sentences or not (directory / f"{corpus}.npz").exists():
            save_corpus(directory / f"{corpus}.npz", words + sentences * has_sentences)
    save_corpus(directory / "validation-english.npz", words)
    noises = [
        extract_samples(sounds.make_white_noise(2, -20), Record(category))
        for category in ("noise", "music")
    ]
    save_corpus(directory / "sounds.npz", noises)
    write_lexicon(directory)
    return directory


def test_transcript_is_aligned_in_order(feature_directory):
    records, codes = load_corpus(feature_directory / "an4.npz")
    assert len(codes) == sum(record.frame_count for record in records)
    record = next(record for record in records if record.category == "sentence")
    assert len(record.word_spans) == 7
    assert all(a[0] < a[1] <= b[0] for a, b in itertools.pairwise(record.word_spans))


def test_every_loss_falls_on_one_batch(feature_directory):
    torch.manual_seed(0)
    dataset = Dataset(feature_directory)
    augmenter = Augmenter(torch.from_numpy(dataset.codes))
    trainer = train.Trainer(augmenter)
    trainer.step_count = train.WARMUP_STEPS
    source = sampler.Sampler(dataset, sampler.EPISODE_WEIGHTS, sampler.ENGLISH_ROW_WEIGHTS)
    batch = move_batch(source.sample_batch(1, 2), "cpu")
    rendered = Renderer(augmenter, batch, strength=1).render()
    first, *_, last = (
        trainer.run_step((batch, trainer.model.encode(*rendered, batch["take_spans"])), 3e-3)
        for _ in range(6)
    )
    assert [name for name in first if not last[name] < first[name]] == []


def test_command_validates_resumes_and_exports(feature_directory, tmp_path):
    checkpoint, step_counts = tmp_path / "checkpoint.pt", []
    for minutes in ("0.005", "0.005", "0.01"):
        arguments = [
            feature_directory,
            checkpoint,
            WEIGHTS_PATH,
            "--minutes",
            minutes,
        ]
        result = CliRunner().invoke(train.main, [*map(str, arguments)], catch_exceptions=False)
        step_counts.append(torch.load(checkpoint)["progress"][0])
    assert 0 < step_counts[0] == step_counts[1] < step_counts[2]
    assert "keys/english" in result.output and "english/english" in result.output
    CliRunner().invoke(
        export.main, [str(checkpoint), str(tmp_path / "weights.npy")], catch_exceptions=False
    )
    with open_weights(tmp_path / "weights.npy") as weights:
        expected = torch.load(checkpoint)["model"]["english_head.input.weight"]
        np.testing.assert_allclose(weights["english_head.input.weight"], expected, atol=1e-3)


def test_ctc_loss_and_gradient_count_only_alignments_inside_the_window():
    targets = Targets(1, 4)
    targets.add_token(0, 2, (1, 1, 1))
    arrays = targets.render("english") | {"speech_spans": np.array([[0, 2]])}
    batch = move_batch(
        arrays | dict.fromkeys(["is_cold_start", "has_talker"], np.zeros(1, bool)), "cpu"
    )
    log_posteriors = torch.randn(1, 3, 4).log_softmax(2).requires_grad_()
    loss = compute_ctc_losses(log_posteriors, batch, "english").sum()
    loss.backward()
    only_path = torch.nn.functional.one_hot(torch.tensor([[0, 2, 0]]), 4)
    assert loss.item() == pytest.approx(-(log_posteriors * only_path).sum().item(), abs=1e-3)
    np.testing.assert_allclose(log_posteriors.grad, -only_path, atol=1e-3)


def test_verifier_command_writes_weights_that_the_package_loads(
    feature_directory, tmp_path, monkeypatch
):
    monkeypatch.setattr(streams, "STREAM_FRAMES", 300)
    monkeypatch.setattr(fitting, "EPOCH_COUNT", 60)
    arguments = [str(feature_directory), str(output := tmp_path / "verifier.npy"), "--minutes", "0"]
    CliRunner().invoke(verifier_command.main, arguments, catch_exceptions=False)
    monkeypatch.setattr(verifier, "WEIGHTS_PATH", output)
    fitted = verifier.load_verifier.__wrapped__("keys")
    _, examples = itertools.islice(
        streams.generate_examples(Dataset(feature_directory), "keys", 0), 2
    )
    categories = [np.argmax(fitted.verify_sound(*example[:3])[:4]) for example in examples]
    assert len({example.category for example in examples}) > 1
    assert np.mean(np.equal(categories, [example.category for example in examples])) > 0.9
