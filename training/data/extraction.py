"""Turns one recording into a record and Bark codes, with model-labelled word boundaries."""

import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray
from pocketsphinx import Decoder

from barkpad.speech.bark import NARROW_BANDS, WIDEBAND_SAMPLE_RATE, compute_bark_energies
from training.feature_store import Codes, Record, quantise_energies

MARGIN_FRAMES = 5
MIN_WORD_FRAMES, MAX_WORD_FRAMES = 5, 70
MAX_WORD_GAP_FRAMES = 13
SPEECH_RANGE_DB = 32
EXTRA_PRONUNCIATIONS = {"niner": "N AY N ER", "rubout": "R AH B AW T"}

Samples = NDArray[np.float32]


@dataclass(frozen=True)
class Source:
    """`audio` is a file, or samples and their rate. `interval_s` selects a part of a file."""

    audio: Path | tuple[Samples, int]
    record: Record
    interval_s: tuple[float, float] | None = None
    has_phone_alignment: bool = False  # doubles the time that alignment takes


def extract_recording(source: Source) -> tuple[Record, Codes] | None:
    """Return None if the audio is unreadable or silent, or is a word of implausible length."""
    try:
        samples, rate = read_samples(source)
    except soundfile.LibsndfileError:
        return None
    if len(samples) < rate // 10 or np.ptp(samples) < 1e-5:
        return None
    samples = soxr.resample(samples - samples.mean(), rate, WIDEBAND_SAMPLE_RATE, "MQ")
    energies = compute_bark_energies(np.pad(samples, 256), WIDEBAND_SAMPLE_RATE)
    record = replace(source.record, is_narrowband=rate < 12_000)
    if record.is_narrowband:
        energies[:, NARROW_BANDS:] = 0
    start, stop = 0, len(energies)
    if record.category in ("word", "sentence"):
        start, stop = find_speech_span(energies, record.category == "word")
        is_too_long = record.category == "word" and stop - start > MAX_WORD_FRAMES
        if stop - start < MIN_WORD_FRAMES or is_too_long:
            return None
    first = max(start - MARGIN_FRAMES, 0)
    energies = energies[first : stop + MARGIN_FRAMES]
    record.frame_count, record.speech_span = len(energies), (start - first, stop - first)
    if record.category == "sentence" and record.is_english and record.text:
        align_transcript(record, samples, first, source.has_phone_alignment)
    return record, quantise_energies(energies)


def read_samples(source: Source) -> tuple[Samples, int]:
    if not isinstance(source.audio, Path):
        return source.audio
    with soundfile.SoundFile(source.audio) as file:
        start_s, stop_s = source.interval_s or (0, file.frames / file.samplerate)
        file.seek(min(round(start_s * file.samplerate), file.frames))
        frame_count = round((stop_s - start_s) * file.samplerate)
        return file.read(frame_count, "float32", always_2d=True)[:, 0], file.samplerate


def find_speech_span(energies: NDArray[np.float32], is_word: bool) -> tuple[int, int]:
    """Return the frames that stand over the noise; for a word, only their loudest run."""
    power = energies[:, 2:].sum(1)
    noise_threshold = min(5 * np.quantile(power, 0.08), 0.02 * power.max())
    threshold = max(power.max() * 10 ** (-SPEECH_RANGE_DB / 10), noise_threshold)
    frames = np.flatnonzero(power > threshold)
    if is_word:
        runs = np.split(frames, np.flatnonzero(np.diff(frames) > MAX_WORD_GAP_FRAMES) + 1)
        frames = max(runs, key=lambda run: power[run].sum() * len(run))
    return int(frames[0]), int(frames[-1]) + 1


@cache
def get_aligner() -> Decoder:
    aligner = Decoder(lm=None, loglevel="FATAL", bestpath=False, topn=2)
    for word, phones in EXTRA_PRONUNCIATIONS.items():
        if not aligner.lookup_word(word):
            aligner.add_word(word, phones)
    return aligner


def align_transcript(record: Record, samples: Samples, first_frame: int, has_phones: bool) -> None:
    """Fill in the spans of `record` by forced alignment. They stay empty if that fails."""
    aligner = get_aligner()
    pcm = (samples * (20_000 / np.abs(samples).max())).astype("<i2").tobytes()

    def decode_utterance() -> None:
        aligner.start_utt()
        aligner.process_raw(pcm, full_utt=True)
        aligner.end_utt()

    def convert_frame(frame_10ms: int) -> int:
        return min(max(frame_10ms // 2 + 1 - first_frame, 0), record.frame_count)

    try:
        aligner.set_align_text(record.text)
        decode_utterance()
        words = [word for word in aligner.seg() or [] if re.match(r"[a-z']", word.word)]
        if len(words) != len(record.text.split()):
            return
        record.word_spans = [
            (convert_frame(word.start_frame), convert_frame(word.end_frame + 1)) for word in words
        ]
        if has_phones:
            aligner.set_alignment()
            decode_utterance()
            record.phone_spans = [
                (
                    phone.name,
                    convert_frame(phone.start),
                    convert_frame(phone.start + phone.duration),
                )
                for phone in aligner.get_alignment().phones()
            ]
    except RuntimeError:  # a word is not in the dictionary, or no path fits
        return
