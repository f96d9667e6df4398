"""Reports how the English head hears Speech Commands' test speakers, from FEATURE_DIRECTORY.

The probes are trained only on synthetic and spliced speech, as "delete" and "minus" mostly are.
Beside the digits, they show how far to trust such words on real people.
"""

from collections import Counter
from pathlib import Path

import click
import numpy as np

from barkpad.recognition.ctc import FIRST_LABEL, CtcDecoder, Tokens
from barkpad.recognition.english_head import WordHead, get_label
from barkpad.recognition.head import discount_talk
from barkpad.speech.bark import FeatureMatrix
from barkpad.speech.encoder import Encoder
from barkpad.speech.gate import EnergyGate
from training.feature_store import VALIDATION_PREFIX, dequantise_codes, load_corpus
from training.tokens import DIGITS, PROBES, WORDS


def decode_word(head: WordHead, energies: FeatureMatrix) -> Tokens:
    gate, encoder, history, decoder = (
        EnergyGate(),
        Encoder(),
        head.stack.create_history(),
        CtcDecoder(),
    )
    chunks = gate.feed(energies) + gate.flush()
    rows = (
        row
        for chunk in chunks
        for row in discount_talk(head.score_frames(encoder.feed(chunk.inputs), history))
    )
    segments = [*(decoder.add_frame(*item) for item in enumerate(rows)), decoder.flush()]
    return tuple(token for segment in segments if segment for token in segment.hypotheses[0].tokens)


@click.command(help=__doc__)
@click.argument("feature_directory", type=click.Path(exists=True, path_type=Path))
def main(feature_directory: Path) -> None:
    records, codes = load_corpus(feature_directory / f"{VALIDATION_PREFIX}speech-commands.npz")
    energies = dequantise_codes(codes)
    labels = {word: get_label(word) for word in (*DIGITS, *PROBES)}
    head_labels = sorted({*map(get_label, WORDS)})
    head = WordHead(head_labels)
    counts: Counter[tuple[str, bool]] = Counter()
    ends = np.cumsum([record.frame_count for record in records])
    for record, word in zip(records, np.split(energies, ends[:-1]), strict=True):
        if label := labels.get(record.text):
            is_right = decode_word(head, word) == (FIRST_LABEL + head_labels.index(label),)
            counts[label if label in PROBES else "digits", is_right] += 1
    for name in ("digits", *PROBES):
        total = counts[name, True] + counts[name, False]
        click.echo(f"{name}: {100 * counts[name, True] / total:.1f}% of {total} decoded right")


if __name__ == "__main__":
    main()
