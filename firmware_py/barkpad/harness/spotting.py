"""Keyword spotting: finds a word in a recording of any length, one window at a time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from barkpad import dtw
from barkpad.audio.clip import Clip, Samples
from barkpad.audio.resample import resample
from barkpad.errors import InputError
from barkpad.speech.bark import FeatureMatrix, get_analysis_rate
from barkpad.speech.encoder import FRAME_S, count_frames
from barkpad.speech.features import compute_embeddings, compute_word_embeddings


@dataclass(frozen=True)
class SpottingConfig:
    # Chosen on real English and Arabic digits. More takes also raise the scores of chance matches.
    one_take_threshold: float = 0.62
    threshold_rise_per_doubling: float = 0.025
    window_s: float = 4.0  # short, because features are relative to a window's peak level
    context_s: float = 0.3
    max_duration_ratio: float = 2.5  # between a match and its take, either way
    min_word_s: float = 0.12


_CONFIG = SpottingConfig()


@dataclass(frozen=True)
class Hit:
    """One occurrence. `score` is 1 for an exact match, and 0 for one no better than chance."""

    start_s: float
    end_s: float
    score: float


def spot(
    word: Sequence[Clip], blocks: Iterable[Samples], rate: int, threshold: float | None = None
) -> Iterator[Hit]:
    """Yield, in order, the non-overlapping matches of any take of `word` in `blocks` at `rate` Hz.

    A match must score at least `threshold`, whose default depends on the number of takes.
    """
    shared_rate = get_analysis_rate(min(rate, *(clip.rate for clip in word)))
    takes = [compute_word_embeddings(resample(clip, shared_rate)) for clip in word]
    takes = [frames for frames in takes if len(frames) >= count_frames(_CONFIG.min_word_s)]
    if not takes:
        raise InputError("The recording of the word holds no speech. Record it again, nearer.")
    if threshold is None:
        threshold = _CONFIG.one_take_threshold + _CONFIG.threshold_rise_per_doubling * math.log2(
            len(takes)
        )
    overlap_s = _CONFIG.max_duration_ratio * max(map(len, takes)) * FRAME_S + 2 * _CONFIG.context_s
    pending: list[Hit] = []
    for offset_s, window in _split_into_windows(
        blocks, rate, max(_CONFIG.window_s, 2 * overlap_s), overlap_s
    ):
        yield from (hit for hit in pending if hit.end_s <= offset_s)
        pending = [hit for hit in pending if hit.end_s > offset_s]
        if window.duration_s > _CONFIG.min_word_s:
            frames = compute_embeddings(resample(window, shared_rate))
            candidates = (hit for take in takes for hit in _find_hits(take, frames, offset_s))
            pending = _suppress_overlaps(
                [*pending, *(hit for hit in candidates if hit.score >= threshold)]
            )
    yield from pending


def _split_into_windows(
    blocks: Iterable[Samples], rate: int, window_s: float, overlap_s: float
) -> Iterator[tuple[float, Clip]]:
    size, step = round(window_s * rate), round((window_s - overlap_s) * rate)
    buffer, offset = np.zeros(0, np.float32), 0
    for block in blocks:
        buffer = np.concatenate([buffer, block])
        while len(buffer) > size:
            yield offset / rate, Clip(buffer[:size], rate)
            buffer, offset = buffer[step:], offset + step
    yield offset / rate, Clip(buffer, rate)


def _find_hits(take: FeatureMatrix, frames: FeatureMatrix, offset_s: float) -> Iterator[Hit]:
    for start, stop, _ in dtw.occurrences(take, frames, metric="cosine"):
        if (
            1 / _CONFIG.max_duration_ratio
            <= (stop - start) / len(take)
            <= _CONFIG.max_duration_ratio
        ):
            score = _score_match(take, frames[start:stop])
            yield Hit(offset_s + start * FRAME_S, offset_s + stop * FRAME_S, score)


def _score_match(take: FeatureMatrix, match: FeatureMatrix) -> float:
    """Return 1 - (DTW cost / the cost of randomly paired frames), which needs no calibration."""
    path_cost = dtw.distance(take, match, steps="symmetric", metric="cosine")
    random_cost = 1 - float(_compute_mean_direction(take) @ _compute_mean_direction(match))
    return 1 - path_cost / max(random_cost, 1e-6)


def _compute_mean_direction(frames: FeatureMatrix) -> FeatureMatrix:
    mean: FeatureMatrix = (frames / np.linalg.norm(frames, axis=1, keepdims=True).clip(1e-9)).mean(
        0
    )
    return mean


def _suppress_overlaps(hits: list[Hit]) -> list[Hit]:
    """Keep the best of overlapping `hits`, in time order. Overlapping windows find duplicates."""
    kept: list[Hit] = []
    for hit in sorted(hits, key=lambda hit: -hit.score):
        tolerance_s = FRAME_S / 2
        if all(
            min(hit.end_s, other.end_s) - max(hit.start_s, other.start_s) < tolerance_s
            for other in kept
        ):
            kept.append(hit)
    return sorted(kept, key=lambda hit: hit.start_s)
