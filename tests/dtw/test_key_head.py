"""The key head's kernel, on random templates and a stream that holds some of them."""

import numpy as np
import pytest

from barkpad.kernel.key_head import HISTORY_FRAMES, KeyStream
from barkpad.recognition import key_head
from barkpad.recognition.ctc import FIRST_LABEL
from barkpad.recognition.head import compute_softmax
from barkpad.recognition.key_head import KeyHead, pack_templates
from barkpad.recognition.templates import Template
from barkpad.speech.encoder import EMBEDDING_SIZE, EncoderOutput
from helpers import key_head_oracle as oracle

pytestmark = pytest.mark.usefixtures("every_isa")


def make_keys(rng, take_counts):
    """Return each key's takes, which differ in length and by noise."""
    keys = []
    for index, take_count in enumerate(take_counts):
        word = rng.normal(size=(5, EMBEDDING_SIZE))
        takes = [
            word[np.arange(length) * 5 // length] + rng.normal(0, 0.4, (length, EMBEDDING_SIZE))
            for length in rng.integers(8, 15, take_count)
        ]
        keys.append(
            [Template(f"{index:03}", take, rng.uniform(0.3, 1, len(take)), 0) for take in takes]
        )
    return keys


def make_output(rng, head, words, gap_frames=8):
    """Return the encoder's output for noisy copies of the templates `words`."""
    gap = np.zeros((gap_frames, EMBEDDING_SIZE))
    embeddings = np.concatenate([part for word in words for part in (word.embeddings, gap)])
    embeddings += rng.normal(0, 0.4, embeddings.shape)
    network, unused = head.packed.network, np.zeros(len(embeddings))
    hidden, context = (
        rng.normal(0, 0.1, (len(embeddings), size))
        for size in (network.hidden_size, network.context_size)
    )
    return EncoderOutput(hidden, embeddings, unused, unused, context)


def build_head(keys):
    return KeyHead([take for takes in keys for take in takes])


def score_frames(stream, output, frames=slice(None)):
    return stream.score_frames(
        output.embeddings[frames], output.context[frames], output.hidden[frames]
    )


@pytest.mark.parametrize("take_counts", [(4,), (1, 2, 6)])
def test_posteriors_match_oracle(take_counts):
    rng = np.random.default_rng(1)
    keys = make_keys(rng, take_counts)
    head, recent = build_head(keys), keys[-1][1]._replace(weights=keys[-1][1].weights[::-1])
    output = make_output(rng, head, [keys[0][0], recent])
    stream = KeyStream(head.packed)
    stream.set_recent_template(len(keys) - 1, pack_templates([recent]))
    posteriors, talk_logits = score_frames(stream, output)
    logits, expected_talk = oracle.compute_logits(output, keys, {len(keys) - 1: [recent]})
    # The kernel's weights and templates have 8 bits.
    np.testing.assert_allclose(posteriors, compute_softmax(logits), rtol=0.2, atol=1e-4)
    np.testing.assert_allclose(talk_logits, expected_talk, atol=0.05)


@pytest.mark.parametrize("key_count", [5, 70])
def test_block_size_changes_no_result(key_count):
    rng = np.random.default_rng(2)
    keys = make_keys(rng, [2] * key_count)
    head = build_head(keys)
    output = make_output(rng, head, [takes[0] for takes in keys[-4:]] * 2)

    def score_blocks(edges):
        stream, parts = KeyStream(head.packed), []
        for start, stop in zip([0, *edges], [*edges, None], strict=True):
            if start == 40:
                stream.offset[:] = 0.01
                stream.set_recent_template(key_count - 3, pack_templates(keys[-3][:1]))
            parts.append(np.column_stack(score_frames(stream, output, slice(start, stop))))
        return np.concatenate(parts)

    np.testing.assert_array_equal(score_blocks([1, 2, 2, 5, 18, 40, 41, 44]), score_blocks([40]))


def test_shortlist_keeps_results_at_a_fraction_of_the_work(monkeypatch):
    rng = np.random.default_rng(3)
    keys = make_keys(rng, [2] * 200)
    spoken, pruned_head = [199, 30, 111, 30], build_head(keys)
    monkeypatch.setattr(key_head, "_MAX_UNPRUNED_KEYS", len(keys))
    output = make_output(rng, pruned_head, [keys[index][0] for index in spoken])
    pruned, whole = (KeyStream(head.packed) for head in (pruned_head, build_head(keys)))
    actual, expected = (
        score_frames(stream, output)[0][:, FIRST_LABEL:] for stream in (pruned, whole)
    )
    assert {*np.flatnonzero(expected.max(0) > 0.5)} == {*spoken}
    np.testing.assert_allclose(actual.max(0), expected.max(0), atol=0.1)
    assert pruned.key_frame_count < 0.3 * whole.key_frame_count


def test_copy_embeddings_returns_only_frames_in_history():
    rng = np.random.default_rng(4)
    keys = make_keys(rng, [1])
    head = build_head(keys)
    output, stream = make_output(rng, head, keys[0], HISTORY_FRAMES), KeyStream(head.packed)
    assert stream.copy_embeddings(slice(-2, -1)) is None
    score_frames(stream, output)
    expected = output.embeddings[-30:-1]
    expected = expected / np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(stream.copy_embeddings(slice(-30, -1)), expected, atol=1e-6)
    assert stream.copy_embeddings(slice(-HISTORY_FRAMES - 1, -1)) is None


def test_mismatched_shapes_are_rejected():
    rng = np.random.default_rng(5)
    keys = make_keys(rng, [2])
    head = build_head(keys)
    output, stream = make_output(rng, head, keys[0]), KeyStream(head.packed)
    with pytest.raises(ValueError, match="same frame count"):
        stream.score_frames(output.embeddings, output.context[1:], output.hidden)
    with pytest.raises(ValueError, match="frames of 96 values"):
        stream.score_frames(output.embeddings[:, 1:], output.context, output.hidden)
    too_long = Template("000", np.ones((15, EMBEDDING_SIZE)), np.ones(15))
    with pytest.raises(ValueError, match="no longer than"):
        stream.set_recent_template(0, pack_templates([too_long]))
