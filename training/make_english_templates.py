"""Writes the built-in voice's templates, from the corpora in FEATURE_DIRECTORY.

Each is the average of many speakers' embeddings, so they must be rebuilt when the encoder changes.
"""

import random
from collections import defaultdict
from pathlib import Path

import click
import numpy as np

from barkpad import dtw
from barkpad.recognition.adaptation import l2_normalise
from barkpad.recognition.english_head import FILLER_PREFIX, TEMPLATES_PATH, get_label
from barkpad.recognition.variants import WARPING
from barkpad.speech.bark import NARROW_BANDS, FeatureMatrix
from barkpad.speech.encoder import STRIDE
from barkpad.speech.features import (
    MARGIN_FRAMES,
    TEMPLATE_MARGIN_FRAMES,
    compute_frame_weights,
    encode_clip,
)
from training.feature_store import dequantise_codes, load_corpus
from training.tokens import DIGITS, PROBES, WORDS

# Each corpus, in order of preference, and whether to cut it to a telephone's bandwidth.
SOURCES = (
    ("speech-commands", False),
    ("speech-commands", True),
    ("audiomnist", False),
    ("audiomnist", True),
    ("an4", False),
    ("speechocean", False),
    ("harper-valley", True),
    ("synthetic-kokoro", False),
    ("synthetic-flite-espeak", False),
)
LABELS = {word: get_label(word) for word in WORDS if word not in PROBES}
LABELS |= {word: FILLER_PREFIX + word for word in ("uh", "um", "wait")}  # like "oh", "one" and 8
MAX_TEMPLATES = dict.fromkeys(LABELS, 3) | dict.fromkeys((*DIGITS, "enter"), 7)
MIN_EXAMPLES, MAX_EXAMPLES = 6, 100
MIN_WORD_FRAMES = 8
# These are reduced in ordinary talk, so they are cut only from sentences that are mostly numbers.
REDUCED_WORDS, MIN_NUMBER_FRACTION = {*DIGITS, "and", "oh", "no"}, 0.6
WEIGHT_SCALE = 0.01  # so that the weights are averaged with the embeddings, but do not align them


def collect_examples(path: Path, is_narrowband: bool) -> dict[str, list[FeatureMatrix]]:
    """Return examples of each word of LABELS, as frames x (embedding, scaled weight)."""
    records, codes = load_corpus(path)
    ends = np.cumsum([record.frame_count for record in records])
    recordings = list(zip(records, np.split(codes, ends[:-1]), strict=True))
    random.Random(0).shuffle(recordings)
    examples = defaultdict[str, list[FeatureMatrix]](list)
    for record, record_codes in recordings:
        words = record.text.split()
        spans = [record.speech_span] if record.category == "word" else record.word_spans
        is_number = sum(word in WORDS for word in words) >= MIN_NUMBER_FRACTION * len(words)
        needed = [
            (word, start, stop)
            for word, (start, stop) in zip(words, spans, strict=False)
            if word in LABELS
            and (is_number or word not in REDUCED_WORDS)
            and stop - start >= MIN_WORD_FRAMES
            and len(examples[word]) < MAX_EXAMPLES
        ]
        if not needed:
            continue
        energies = np.pad(dequantise_codes(record_codes), ((MARGIN_FRAMES, MARGIN_FRAMES), (0, 0)))
        energies[:, NARROW_BANDS:] *= not is_narrowband
        output, _ = encode_clip(energies)
        weights = WEIGHT_SCALE * compute_frame_weights(output.weight_logits)
        frames = np.column_stack([l2_normalise(output.embeddings), weights])
        for word, start, stop in needed:
            first, last = ((frame + MARGIN_FRAMES) // STRIDE for frame in (start, stop + 1))
            examples[word].append(
                frames[first - TEMPLATE_MARGIN_FRAMES : last + TEMPLATE_MARGIN_FRAMES]
            )
    return examples


@click.command(help=__doc__)
@click.argument("feature_directory", type=click.Path(exists=True, path_type=Path))
def main(feature_directory: Path) -> None:
    words: list[str] = []
    averages = []
    for corpus, is_narrowband in SOURCES:
        path = feature_directory / f"{corpus}.npz"
        for word, examples in sorted(collect_examples(path, is_narrowband).items()):
            if len(examples) >= MIN_EXAMPLES and words.count(word) < MAX_TEMPLATES[word]:
                median = sorted(examples, key=len)[len(examples) // 2]
                words.append(word)
                averages.append(dtw.average(examples, start=median, rounds=3, **WARPING))
    frames = np.concatenate(averages)
    np.savez(
        TEMPLATES_PATH,
        labels=[LABELS[word] for word in words],
        lengths=[*map(len, averages)],
        embeddings=frames[:, :-1].astype(np.float16),
        weights=(frames[:, -1] / WEIGHT_SCALE).astype(np.float16),
    )


if __name__ == "__main__":
    main()
