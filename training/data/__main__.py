"""Extracts the features that are not yet in FEATURE_DIRECTORY."""

import json
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import click

from training.data.corpora import CORPORA
from training.data.extraction import extract_recording, get_aligner
from training.data.synthesis import SYNTHETIC_CORPORA
from training.feature_store import load_corpus, save_corpus
from training.tokens import DISTRACTORS, WORDS

SOURCES = SYNTHETIC_CORPORA | CORPORA


def extract_corpus(corpus_directory: Path, feature_directory: Path, name: str) -> None:
    path = feature_directory / f"{name}.npz"
    if not path.exists():
        recordings = list(filter(None, map(extract_recording, SOURCES[name](corpus_directory))))
        save_corpus(path, recordings)
        hours = sum(record.frame_count for record, _ in recordings) / 50 / 3600
        click.echo(f"{name}: {len(recordings)} recordings, {hours:.2f} h")


def write_lexicon(feature_directory: Path) -> None:
    """Save the phones of every English word in the features."""
    words = {*WORDS, *DISTRACTORS}
    for path in feature_directory.glob("*.npz"):
        for record in load_corpus(path)[0]:
            words.update(re.findall(r"\S+", record.text) if record.is_english else [])
    lexicon = {
        word: phones for word in sorted(words) if (phones := get_aligner().lookup_word(word))
    }
    (feature_directory / "lexicon.json").write_text(json.dumps(lexicon))


@click.command(help=__doc__)
@click.argument("corpus_directory", type=click.Path(exists=True, path_type=Path))
@click.argument("feature_directory", type=click.Path(path_type=Path))
def main(corpus_directory: Path, feature_directory: Path) -> None:
    feature_directory.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(extract_corpus, corpus_directory, feature_directory), SOURCES))
    write_lexicon(feature_directory)


if __name__ == "__main__":
    main()
