"""Decodes sampled streams with the package's recogniser, and collects the verifier's examples."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from barkpad.recognition.decoder import OnlineDecoder
from barkpad.recognition.english_head import EnglishHead, get_label
from barkpad.recognition.head import Head
from barkpad.recognition.key_head import KeyHead
from barkpad.recognition.loudness import Loudness
from barkpad.recognition.strictness import THRESHOLDS
from barkpad.recognition.templates import Template
from barkpad.recognition.verifier import Verdict
from barkpad.recognition.verifier_inputs import NO_HINDSIGHT, Description
from barkpad.speech.bark import WIDEBAND_SAMPLE_RATE, FeatureMatrix
from barkpad.speech.encoder import STRIDE, Encoder
from barkpad.speech.features import compute_word_features
from barkpad.speech.gate import EnergyGate
from training.augmentation import Augmenter
from training.rendering import Renderer
from training.sampling.batch import ROW_FRAMES, ROWS_PER_EPISODE, TAKE_COUNT, Batch, SpokenWord
from training.sampling.dataset import Dataset
from training.sampling.layout import WordMix
from training.sampling.sampler import Sampler, Weights
from training.tokens import FIRST_WORD, TOKEN_INDICES
from training.validation import move_batch
from training.verifier.labels import BLANK, UNKNOWN, Reference, label_sounds

# These are nearer to real use than the heads' batches, which favour hard cases.
EPISODE_WEIGHTS: Weights = {
    ("arabic", "words"): 22, ("mandarin", "words"): 20, ("speech-commands", "words"): 22,
    ("audiomnist", "words"): 14, ("debian-words", "words"): 3,
    ("librispeech", "sentences"): 2, ("speechocean", "sentences"): 3, ("an4", "sentences"): 3,
    ("synthetic-flite-espeak", "words"): 10,
}  # fmt: skip
ENGLISH_ROW_WEIGHTS: Weights = {
    ("speech-commands", "words"): 26, ("audiomnist", "words"): 12,
    ("an4", "numbers"): 7, ("harper-valley", "numbers"): 8, ("speechocean", "numbers"): 10,
    ("librispeech", "sentences"): 22,
    ("harper-valley", "words"): 1, ("speechocean", "words"): 2, ("librispeech", "spliced"): 3,
    ("synthetic-kokoro", "words"): 3, ("synthetic-piper", "words"): 1,
    ("synthetic-flite-espeak", "words"): 3,
}  # fmt: skip
WORD_MIX = WordMix(
    other_rates=(0.03, 0.1, 0.1, 0.15, 0.25, 0.5, 0.9),
    token_rates=(1, 1, 0.9, 0.4),
    fluent_hurry_rate=0.35,
    redraw_rate=0.9,
    fragment_rate=0.03,
    truncation_rate=0.1,
    masking_rate=0.2,
)
STRENGTHS = 0.0, 0.0, 0.15, 0.3, 0.6, 0.9  # of the augmentation
STREAM_FRAMES = 4 * ROW_FRAMES
SPEECH_POWER = 1e-3
IDLE_WEIGHT = 5.0  # of a stream with no key, since a keypad mostly listens to such sound
# Of an unknown word that the head takes for a key, by the head's name: after a pause, and
# within a run of words. Accepting one makes a wrong number, and people mostly hesitate before an
# aside. The English weights are higher, since strangers have more accents than the streams do.
NEAR_MISS_WEIGHTS = {"keys": (2.0, 0.25), "english": (6.0, 0.5)}
MIN_PAUSE_FRAMES = 13

Query = tuple[Description, Sequence[float]]  # with its hindsight inputs


class Example(NamedTuple):
    inputs: Sequence[float]
    has_key: bool
    has_rival: bool
    category: int
    has_omission: bool
    weight: float


class RecordingDecoder(OnlineDecoder):
    """Keeps what the verifier was asked."""

    def __init__(self, head: Head, loudness: Loudness) -> None:
        super().__init__(head, THRESHOLDS["normal"].key, loudness)
        self.queries: list[Query] = []

    def _verify_sound(self, description: Description, hindsight: Sequence[float]) -> Verdict:
        self.queries.append((description, hindsight))
        return super()._verify_sound(description, hindsight)


def build_reference(spoken: SpokenWord, is_english: bool) -> Reference:
    word, span = spoken.word, slice(spoken.start // STRIDE, -(-spoken.stop // STRIDE))
    if not is_english:
        label = str(spoken.key_token) if spoken.key_token else ""
        return Reference(span, label, bool(word.is_talk), False)
    has_token = word.is_english and not word.is_talk and any(map(TOKEN_INDICES.get, word.texts))
    is_unclear = has_token and (word.is_talk is None or len(word.texts) > 1)
    label = get_label(word.texts[0]) if has_token and not is_unclear else ""
    return Reference(span, label, bool(word.is_talk), is_unclear)


def collect_examples(
    head: Head, energies: FeatureMatrix, references: Sequence[Reference]
) -> list[Example]:
    """Decode one stream's `energies`, in which `references` were said."""
    gate, encoder, loudness = EnergyGate(), Encoder(), Loudness()
    decoder = RecordingDecoder(head, loudness)
    for chunk in gate.feed(energies) + gate.flush():
        loudness.add_powers(chunk.first_frame, chunk.powers)
        decoder.feed(chunk, encoder.feed(chunk.inputs))
    return label_queries(
        decoder.queries, references, "english" if isinstance(head, EnglishHead) else "keys"
    )


def weigh_sound(description: Description, category: int, head_name: str) -> float:
    label = description.label
    if category == UNKNOWN and label and description.sound.posteriors[label] > 0.5:
        return NEAR_MISS_WEIGHTS[head_name][description.gap_frames < MIN_PAUSE_FRAMES]
    return 1.0


def label_queries(
    queries: Sequence[Query], references: Sequence[Reference], head_name: str
) -> list[Example]:
    sounds = list({id(description): description for description, _ in queries}.values())
    sounds.sort(key=lambda description: description.sound.span.stop)
    stream_weight = 1.0 if any(reference.label for reference in references) else IDLE_WEIGHT
    targets = dict(zip(map(id, sounds), label_sounds(sounds, references), strict=True))
    return [
        Example(
            [*description.inputs, *hindsight],
            bool(description.label),
            description.has_rival,
            BLANK if target.is_idle_talk and hindsight == NO_HINDSIGHT else target.category,
            target.has_omission,
            stream_weight * weigh_sound(description, target.category, head_name),
        )
        for description, hindsight in queries
        if (target := targets[id(description)])
    ]


def build_templates(take_energies: FeatureMatrix, is_present: Sequence[bool]) -> list[Template]:
    """Return one episode's templates, each labelled with its key's token."""
    words = (
        (index, compute_word_features(take_energies[index], WIDEBAND_SAMPLE_RATE))
        for index in np.flatnonzero(is_present).tolist()
    )
    return [
        Template(str(FIRST_WORD + index // TAKE_COUNT), word.embeddings, word.weights, 0)
        for index, word in words
        if len(word.weights)
    ]


def generate_examples(dataset: Dataset, head_name: str, seed: int) -> Iterator[list[Example]]:
    """Yield the examples of one batch after another, for the head "keys" or "english"."""
    is_english = head_name == "english"
    sampler = Sampler(dataset, EPISODE_WEIGHTS, ENGLISH_ROW_WEIGHTS, word_mix=WORD_MIX)
    augmenter, english_head = Augmenter(torch.from_numpy(dataset.codes)), EnglishHead()
    sampler.rng.seed(seed)
    torch.manual_seed(seed)
    while True:
        # The renderer needs an episode in every batch.
        batch = Batch(1, 4 * ROWS_PER_EPISODE * is_english, STREAM_FRAMES)
        tensors = move_batch(sampler.fill_batch(batch), augmenter.device)
        rendered = Renderer(augmenter, tensors, sampler.rng.choice(STRENGTHS)).render_energies()
        rows, takes = (SPEECH_POWER * part.numpy() for part in rendered)
        head: Head = english_head
        if not is_english:
            if not (templates := build_templates(takes, (batch.take_spans[:, 1] > 0).tolist())):
                continue
            head = KeyHead(templates)
        yield [
            example
            for row in range(ROWS_PER_EPISODE * is_english, batch.row_count)
            for example in collect_examples(
                head,
                rows[row],
                [build_reference(word, is_english) for word in batch.spoken_words[row]],
            )
        ]
