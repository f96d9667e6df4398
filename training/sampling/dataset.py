"""All corpora in one array of Bark codes, indexed by corpus, speaker and word."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from training.feature_store import BAND_COUNT, PEAK_CODE, STEP_DB, Record, load_corpus
from training.tokens import PROBES, TOKEN_INDICES

MIN_CUT_WORD_FRAMES = 9  # a shorter word of a sentence is too reduced to stand alone
MAX_PHRASE_FRAMES = 220
MIN_NUMBER_WORDS = 3  # a run of this many tokens in a sentence is dictation


class Span(NamedTuple):
    """Frames `first` to `last` inclusive of `Dataset.codes`. `gain_db` gives unit speech power."""

    first: float
    last: float
    gain_db: float
    stretch: float = 1.0


class Word(NamedTuple):
    """A word to lay out in a row, or a whole sentence whose word boundaries are unknown."""

    spans: tuple[Span, ...]
    texts: tuple[str, ...]
    is_english: bool = True  # false if `texts` are not an English transcript of the sound
    is_narrowband: bool = False
    lead_frames: int = 0  # of the recording, before and after the spans
    tail_frames: int = 0
    is_isolated: bool = False  # said alone, rather than cut from a sentence
    is_talk: bool | None = False  # ordinary talk rather than dictation; None if unclear

    @property
    def frame_count(self) -> float:
        return sum((abs(span.last - span.first) + 1) * span.stretch for span in self.spans)


Sentence = tuple[Word, ...]


@dataclass
class Speaker:
    words: defaultdict[str, list[Word]] = field(default_factory=lambda: defaultdict(list))
    sentences: list[Sentence] = field(default_factory=list)
    phones: list[tuple[str, Span]] = field(default_factory=list)  # in the order spoken


class Dataset:
    def __init__(self, directory: Path) -> None:
        lexicon = json.loads((directory / "lexicon.json").read_text())
        self.lexicon = {word: tuple(phones.split()) for word, phones in lexicon.items()}
        self.corpora: dict[str, list[Speaker]] = {}
        self.sounds: dict[str, list[Span]] = {"noise": [], "music": []}
        arrays = [np.zeros((2, BAND_COUNT), np.uint8)]  # frame 0 stands for no sound
        code_powers = 10 ** ((np.arange(256, dtype=np.float32) - PEAK_CODE) * STEP_DB / 10)
        offset = len(arrays[0])
        for path in sorted(directory.glob("*.npz")):
            records, codes = load_corpus(path)
            arrays.append(codes)
            powers, corpus_offset = code_powers[codes].sum(1), offset
            speakers: defaultdict[str, Speaker] = defaultdict(Speaker)
            for record in records:
                start, stop = (offset - corpus_offset + frame for frame in record.speech_span)
                gain_db = -10 * math.log10(powers[start:stop].mean() + 1e-12)
                if record.category in self.sounds:
                    span = Span(offset, offset + record.frame_count - 1, gain_db)
                    self.sounds[record.category].append(span)
                elif path.stem.startswith(("synthetic", "validation")) or not has_probe(record):
                    add_speech(speakers[record.speaker], record, offset, gain_db)
                offset += record.frame_count
            self.corpora[path.stem] = list(speakers.values())
        self.codes = np.concatenate([*arrays, arrays[0]])


def has_probe(record: Record) -> bool:
    return not set(record.text.split()).isdisjoint(PROBES)


def add_speech(speaker: Speaker, record: Record, offset: int, gain_db: float) -> None:
    texts, (start, stop) = tuple(record.text.split()), record.speech_span
    whole = Word(
        (Span(offset + start, offset + stop - 1, gain_db),),
        texts,
        record.is_english and bool(texts),
        record.is_narrowband,
        lead_frames=start,
        tail_frames=record.frame_count - stop,
    )
    if record.category == "word":
        speaker.words[record.text].append(whole._replace(texts=(record.text,), is_isolated=True))
        return
    talk_flags = label_talk(texts)
    if not record.word_spans:
        if not texts or stop - start < 1.5 * MAX_PHRASE_FRAMES:
            is_talk = talk_flags[0] if len(set(talk_flags)) == 1 else None
            speaker.sentences.append((whole._replace(is_talk=is_talk),))
        return

    def build_span(first: int, end: int) -> Span:
        return Span(offset + first, offset + max(first, end - 1), gain_db)

    phrase: list[Word] = []
    next_starts = [first for first, _ in record.word_spans[1:]] + [record.frame_count]
    for index, ((first, end), next_start) in enumerate(
        zip(record.word_spans, next_starts, strict=True)
    ):
        word = whole._replace(
            spans=(build_span(first, end),), texts=(texts[index],), lead_frames=0, tail_frames=0
        )
        if end - first >= MIN_CUT_WORD_FRAMES:
            speaker.words[texts[index]].append(word)
        pause_frames = max(next_start - end, 0)
        lead_frames = 0 if index else min(first, 5)
        phrase.append(
            word._replace(
                lead_frames=lead_frames,
                tail_frames=min(pause_frames, 30),
                is_talk=talk_flags[index],
            )
        )
        length = offset + end - phrase[0].spans[0].first
        if (
            index == len(texts) - 1
            or length > MAX_PHRASE_FRAMES
            or (length > 70 and pause_frames > 3)
        ):
            speaker.sentences.append(tuple(phrase))
            phrase = []
    speaker.phones += [(name, build_span(first, end)) for name, first, end in record.phone_spans]


def label_talk(texts: tuple[str, ...]) -> list[bool | None]:
    """Return for each word whether it is ordinary talk, such as "one" in "one of them"."""
    is_token = [text in TOKEN_INDICES for text in texts]
    if all(is_token):
        return [False] * len(texts)
    if (
        len(texts) < MIN_NUMBER_WORDS
        or 2 * sum(is_token) > len(texts)
        or min(map(len, texts)) == max(map(len, texts)) == 1
    ):
        return [None] * len(texts)
    flags: list[bool | None] = [True] * len(texts)
    for index in range(len(texts) - MIN_NUMBER_WORDS + 1):
        if all(is_token[index : index + MIN_NUMBER_WORDS]):
            flags[index : index + MIN_NUMBER_WORDS] = [None] * MIN_NUMBER_WORDS
    return flags
