"""Validates an enrolment: finds poor takes, outliers, and keys that sound alike."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from barkpad import dtw
from barkpad.audio.clip import Clip
from barkpad.audio.decibels import db_to_power_ratio
from barkpad.errors import escape_control_characters
from barkpad.recognition.takes import Take
from barkpad.recognition.templates import get_common_rate
from barkpad.recognition.variants import WARPING, Variant, find_inconsistent_labels, find_variants
from barkpad.speech.bark import HOP_S, WIDEBAND_SAMPLE_RATE, FeatureMatrix
from barkpad.speech.features import (
    MARGIN_FRAMES,
    TEMPLATE_MARGIN_FRAMES,
    WordFeatures,
    extract_word_features,
)
from barkpad.speech.quality import is_clipped, is_noisy

MAX_WORD_S = 2.5


@dataclass(frozen=True)
class ValidationConfig:
    min_word_s: float = 0.1
    max_edge_level_db: float = -1.5  # against the loudest frame: no word begins or ends this loud
    min_snr_db: float = 15.0
    min_noise_s: float = 0.16  # a take trimmed more tightly has no noise to measure
    max_compared_takes: int = 8  # of a variant
    # The distance between two takes of a key, as a prior for a variant with few pairs.
    prior_spread: float = 0.22
    prior_pair_count: int = 4


CONFIG = ValidationConfig()


class QualityIssue(StrEnum):
    SILENT = "silent"
    CLIPPED = "clipped"
    CUT_OFF = "cut off"
    TOO_SHORT = "too short"
    TOO_LONG = "too long"
    TOO_NOISY = "too noisy"
    OUTLIER = "odd"


_ADVICE = {
    QualityIssue.SILENT: "no speech was heard in it",
    QualityIssue.CLIPPED: "speak more softly, or turn the microphone down",
    QualityIssue.CUT_OFF: "it begins or ends in mid-word",
    QualityIssue.TOO_SHORT: "it holds less than a syllable",
    QualityIssue.TOO_LONG: f"a key is one word or phrase of up to {MAX_WORD_S} s",
    QualityIssue.TOO_NOISY: "record it somewhere quieter, or nearer the microphone",
    QualityIssue.OUTLIER: "it is unlike the key's other takes",
}


@dataclass(frozen=True)
class TakeIssue:
    take: Take
    issue: QualityIssue


@dataclass(frozen=True)
class ValidationResult:
    """`issues` covers usable takes too. `confusable` holds pairs of labels."""

    usable: tuple[Take, ...]
    issues: tuple[TakeIssue, ...]
    confusable: tuple[tuple[str, str], ...]
    missing: tuple[str, ...]  # keys left with no usable take
    inconsistent_labels: tuple[str, ...] = ()  # those of them whose takes are of different words

    def format_warnings(self) -> list[str]:
        """Return a message for each of `issues` and `confusable`."""
        usable = set(self.usable)
        return [
            f"{escape_control_characters(item.take.name)} is {item.issue}: {_ADVICE[item.issue]}."
            + ("" if item.take in usable else " It is left out.")
            for item in self.issues
        ] + [
            f"Keys {escape_control_characters(first)} and {escape_control_characters(second)} are "
            "confusable, so each will often be refused. "
            "Enrol one of them again, more distinctly or as another word."
            for first, second in self.confusable
        ]


def check_quality(clip: Clip) -> QualityIssue | None:
    """Return the issue that `clip` has as a take, regardless of other takes, or None."""
    return _find_issue(clip, extract_word_features(clip, WIDEBAND_SAMPLE_RATE))


def _find_issue(clip: Clip, features: WordFeatures) -> QualityIssue | None:
    """`features` are those of `clip`. Clipping comes first, since it can hide the word."""
    if is_clipped(clip.samples):
        return QualityIssue.CLIPPED
    if issue := _find_duration_issue(features):
        return issue
    energies = features.energies[MARGIN_FRAMES:-MARGIN_FRAMES]
    start, stop = features.span.start - MARGIN_FRAMES, features.span.stop - MARGIN_FRAMES
    has_noise = (len(energies) - (stop - start)) * HOP_S >= CONFIG.min_noise_s
    if has_noise and is_noisy(energies, CONFIG.min_snr_db):
        return QualityIssue.TOO_NOISY
    powers = energies.sum(1)[max(0, start) : stop]
    # The indices in `powers` of those ends of the word that are also the recording's.
    edges = [0] * (start <= 0) + [-1] * (stop >= len(energies))
    max_edge_ratio = db_to_power_ratio(CONFIG.max_edge_level_db)
    if len(powers) and (powers[edges] > max_edge_ratio * powers.max()).any():
        return QualityIssue.CUT_OFF
    return None


def _find_duration_issue(features: WordFeatures) -> QualityIssue | None:
    """Return the issue, if any, that makes a take unusable whatever the key's other takes."""
    duration_s = (features.span.stop - features.span.start) * HOP_S
    if not duration_s:
        return QualityIssue.SILENT
    if duration_s < CONFIG.min_word_s:
        return QualityIssue.TOO_SHORT
    return QualityIssue.TOO_LONG if duration_s > MAX_WORD_S else None


def validate_enrolment(takes: Sequence[Take], old: Container[Take] = ()) -> ValidationResult:
    """Return which of `takes` are usable, with their issues and the confusable keys.

    A clipped, noisy or truncated take is usable if it resembles its key's other takes. A key's
    takes must be of one word, apart from those in `old`, which were validated before.
    """
    rate, issues, candidates, words = get_common_rate(takes), {}, [], []
    for take in takes:
        features = extract_word_features(take.clip, rate)
        issues[take] = _find_issue(take.clip, features)
        if not _find_duration_issue(features):
            candidates.append(take)
            words.append(features.embeddings[TEMPLATE_MARGIN_FRAMES:-TEMPLATE_MARGIN_FRAMES])
    labels = [take.label for take in candidates]
    new_indices = [index for index, take in enumerate(candidates) if take not in old]
    inconsistent = find_inconsistent_labels(labels, words, new_indices)
    variants = [item for item in find_variants(labels, words) if item.label not in inconsistent]
    usable_indices = sorted(index for variant in variants for index in variant.indices)
    usable = tuple(candidates[index] for index in usable_indices)
    for take in set(takes) - set(usable):
        issues[take] = issues[take] or QualityIssue.OUTLIER
    return ValidationResult(
        usable=usable,
        issues=tuple(TakeIssue(take, issue) for take, issue in issues.items() if issue),
        confusable=_find_confusable_keys(variants, words) if variants else (),
        missing=tuple(sorted({take.label for take in takes} - {take.label for take in usable})),
        inconsistent_labels=tuple(sorted(inconsistent)),
    )


def _find_confusable_keys(
    variants: Sequence[Variant], words: Sequence[FeatureMatrix]
) -> tuple[tuple[str, str], ...]:
    """Return the pairs of labels whose average takes are nearer than the takes within each.

    `words` holds the embeddings that the indices of `variants` refer to.
    """
    averages, spreads = [], np.zeros(len(variants))
    for index, variant in enumerate(variants):
        takes = [words[take_index] for take_index in variant.indices[: CONFIG.max_compared_takes]]
        averages.append(dtw.average(takes, start=takes[0], rounds=1, **WARPING))
        distances = dtw.matrix(takes, **WARPING)[np.triu_indices(len(takes), 1)]
        total = distances.sum() + CONFIG.prior_pair_count * CONFIG.prior_spread
        spreads[index] = total / (len(distances) + CONFIG.prior_pair_count)
    near_pairs = np.argwhere(dtw.matrix(averages, **WARPING) < (spreads[:, None] + spreads) / 2)
    pairs = {(variants[first].label, variants[second].label) for first, second in near_pairs}
    return tuple(sorted(pair for pair in pairs if pair[0] < pair[1]))
