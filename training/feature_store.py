"""Stores a corpus as quantised log Bark energies, with a record for each recording."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

BAND_COUNT = 32
STEP_DB = 1.5
PEAK_CODE = 56  # the code of a recording's loudest frame; code 0 is silence
VALIDATION_PREFIX = "validation-"  # of the corpora that are measured and never trained on

Codes = NDArray[np.uint8]  # frames x BAND_COUNT
Category = Literal["word", "sentence", "noise", "music"]


@dataclass
class Record:
    """Frame indices count from the recording's first stored frame, at 50 a second."""

    category: Category
    speaker: str = ""
    text: str = ""  # empty if there is no transcript
    is_english: bool = False
    is_narrowband: bool = False
    frame_count: int = 0
    speech_span: tuple[int, int] = (0, 0)
    word_spans: list[tuple[int, int]] = field(default_factory=list)
    phone_spans: list[tuple[str, int, int]] = field(default_factory=list)


def quantise_energies(energies: NDArray[np.float32]) -> Codes:
    relative_db = 10 * np.log10(energies / (energies.sum(1).max() + 1e-20) + 1e-12)
    codes: Codes = np.rint(relative_db / STEP_DB + PEAK_CODE).clip(0).astype(np.uint8)
    return codes


def dequantise_codes(codes: Codes) -> NDArray[np.float32]:
    """Return the energies, relative to the recording's loudest frame."""
    powers = 10 ** ((codes.astype(np.float32) - PEAK_CODE) * STEP_DB / 10)
    energies: NDArray[np.float32] = powers * (codes > 0)
    return energies


def save_corpus(path: Path, recordings: Iterable[tuple[Record, Codes]]) -> None:
    records, codes = zip(*recordings, strict=True)
    # Differences in time compress to under half the size of the codes.
    deltas = np.diff(np.concatenate(codes), axis=0, prepend=np.zeros((1, BAND_COUNT), np.uint8))
    index = json.dumps([asdict(record) for record in records]).encode()
    temporary_path = path.with_suffix(".partial")
    with temporary_path.open("wb") as file:
        np.savez_compressed(file, index=np.frombuffer(index, np.uint8), deltas=deltas)
    temporary_path.replace(path)


def load_corpus(path: Path) -> tuple[list[Record], Codes]:
    """Return the records, and the codes of all their recordings end to end."""
    with np.load(path) as arrays:
        records = [Record(**fields) for fields in json.loads(arrays["index"].tobytes())]
        return records, arrays["deltas"].cumsum(0, dtype=np.uint8)
