"""Computes an evaluation's metrics, which the terminal, JSON, CSV and HTML reports all show.

Attribute names in this module are the field names of `barkpad eval --json`.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass
from statistics import fmean, median
from typing import TypeVar

import numpy as np

from barkpad.errors import InputError
from barkpad.harness.dictation import Dictation
from barkpad.harness.evaluation import Evaluation, Outcome

_T = TypeVar("_T")

NEAREST_COUNT = 4
_Z_95 = 1.96  # for 95% confidence


@dataclass(frozen=True)
class WordCounts:
    words: int
    right: int
    wrong: int
    refused: int

    @classmethod
    def from_outcomes(cls, outcomes: Sequence[Outcome]) -> "WordCounts":
        results = Counter(outcome.result for outcome in outcomes)
        return cls(len(outcomes), results["right"], results["wrong"], results["refused"])

    @property
    def accuracy(self) -> float:
        return self.right / self.words


@dataclass(frozen=True)
class NumberCounts:
    """Results at the first attempt. `none` counts numbers for which nothing was submitted."""

    numbers: int
    right: int
    wrong: int
    none: int


@dataclass(frozen=True)
class DeliveryMetrics:
    """Results after retries. The cost of all attempts is divided among the correct numbers."""

    right: int
    wrong: int
    none: int
    attempts_per_number: float | None
    seconds_per_number: float | None

    @classmethod
    def from_dictations(cls, dictations: Sequence[Dictation]) -> "DeliveryMetrics":
        results = Counter(dictation.final_result for dictation in dictations)
        right = results["right"]
        attempt_count = sum(dictation.attempt_count for dictation in dictations)
        duration_s = sum(dictation.duration_s or 0.0 for dictation in dictations)
        costs = (
            total / right if total and right else None for total in (attempt_count, duration_s)
        )
        return cls(right, results["wrong"], results["none"], *costs)


@dataclass(frozen=True)
class FalseAccepts:
    """Of `words` out-of-vocabulary words, `let_in` produced a key."""

    words: int
    let_in: int


@dataclass(frozen=True)
class FalseAlarms:
    """Keys produced by `hours` of background recordings."""

    hours: float
    false_keys: int
    per_hour: float
    per_hour_interval: tuple[float, float]


class Metrics:
    """All metrics of `evaluation`. Rates are from 0 to 1, and intervals are for 95% confidence."""

    def __init__(self, evaluation: Evaluation) -> None:
        key_outcomes, other_outcomes = evaluation.key_outcomes, evaluation.other_outcomes
        if not key_outcomes:
            raise InputError(
                "No take is left to test. Record more takes of each key, enrol fewer with --takes, "
                "or use --split leave-one-out."
            )
        plan, total = evaluation.plan, WordCounts.from_outcomes(key_outcomes)
        self.method, self.settings = plan.method.name, plan.method.description
        self.split = plan.split.description
        self.scene, self.snr_db = plan.scene.description, plan.scene.snr_db
        number_count, number_results = (
            len(evaluation.dictations),
            Counter(dictation.result for dictation in evaluation.dictations),
        )
        self.numbers = (
            NumberCounts(
                number_count,
                number_results["right"],
                number_results["wrong"],
                number_results["none"],
            )
            if number_count
            else None
        )
        self.delivery = (
            DeliveryMetrics.from_dictations(evaluation.dictations) if number_count else None
        )
        self.words, self.right, self.wrong, self.refused = astuple(total)
        self.accuracy = total.accuracy
        self.accuracy_interval = compute_wilson_interval(total.right, total.words)
        self.top_choice = fmean(
            outcome.recognition.best == outcome.label for outcome in key_outcomes
        )
        self.entries_right = number_results["right"] / number_count if number_count else None

        own_counts, counts = zip(*map(_count_own_among_nearest, key_outcomes), strict=True)
        self.nearest_count, self.nearest_share = max(counts), sum(own_counts) / max(1, sum(counts))
        own_distances = [get_own_and_rival_distances(outcome)[0] for outcome in key_outcomes]
        self.worst_right_distance = max(filter(math.isfinite, own_distances), default=None)

        recognitions = [outcome.recognition for outcome in key_outcomes]
        self.cpu_ms = 1000 * median(recognition.cpu_s for recognition in recognitions)
        self.slowest_cpu_ms = 1000 * max(recognition.cpu_s for recognition in recognitions)
        delays_s = [
            recognition.delay_s for recognition in recognitions if recognition.delay_s is not None
        ]
        self.delay_ms = 1000 * median(delays_s) if delays_s else None
        self.refusals = dict(
            Counter(word.reason for word in recognitions if word.reason).most_common()
        )

        let_in = sum(bool(outcome.recognition.keys) for outcome in other_outcomes)
        self.other_words = FalseAccepts(len(other_outcomes), let_in) if other_outcomes else None
        hours = evaluation.chatter_s / 3600
        self.chatter = _compute_false_alarms(evaluation.chatter_keys, hours) if hours else None
        by_key = group_by(key_outcomes, lambda outcome: str(outcome.label))
        by_speaker = group_by(key_outcomes, lambda outcome: outcome.speaker)
        self.speakers = {
            name: WordCounts.from_outcomes(group) for name, group in by_speaker.items()
        }
        self.keys = {label: WordCounts.from_outcomes(group) for label, group in by_key.items()}
        # Indexed by the spoken label, then the output key. Refusals are in `keys`.
        self.confusion = {label: _count_output_keys(group) for label, group in by_key.items()}
        self.notes = _list_notes(evaluation)


def compute_rates(evaluation: Evaluation) -> dict[str, float | None]:
    """Return one row of `eval --scenes`. A value is None if nothing of its kind was tested.

    Rates are macro-averaged over the speakers' parent directories, such as languages.
    """

    def macro_average(
        items: Sequence[Outcome | Dictation], result: str, field: str = "result"
    ) -> float | None:
        directories = group_by(items, lambda item: item.speaker.rpartition("/")[0]).values()
        rates = [
            fmean(getattr(item, field) == result for item in directory) for directory in directories
        ]
        return fmean(rates) if directories else None

    metrics = Metrics(evaluation)
    return {
        **{
            f"numbers_{result}": macro_average(evaluation.dictations, result)
            for result in ("right", "wrong", "none")
        },
        **{
            f"keys_{result}": macro_average(evaluation.key_outcomes, result)
            for result in ("right", "wrong")
        },
        "others_let_in": macro_average(evaluation.other_outcomes, "let in"),
        "delay_ms": metrics.delay_ms,
        "attempts_per_number": metrics.delivery.attempts_per_number if metrics.delivery else None,
        "seconds_per_number": metrics.delivery.seconds_per_number if metrics.delivery else None,
        "numbers_wrong_after_repeats": macro_average(
            evaluation.dictations, "wrong", "final_result"
        ),
    }


def _list_notes(evaluation: Evaluation) -> list[str]:
    if evaluation.plan.method.name != "classic-averaged" or not evaluation.unaligned_keys:
        return []
    return [
        f"{evaluation.unaligned_keys} keys have takes that are all of one length. Those have no "
        "frames to merge, so they were averaged unaligned, which blurs them. Trim each to its word."
    ]


def group_by(items: Iterable[_T], get_key: Callable[[_T], str]) -> dict[str, list[_T]]:
    groups: dict[str, list[_T]] = {}
    for item in items:
        groups.setdefault(get_key(item), []).append(item)
    return groups


def get_own_and_rival_distances(outcome: Outcome) -> tuple[float, float]:
    """Return the minimum distances to the spoken key and to any other key."""
    own = rival = math.inf
    for reference, distance in zip(outcome.references, outcome.recognition.distances, strict=True):
        if reference.label == outcome.label:
            own = min(own, distance)
        else:
            rival = min(rival, distance)
    return own, rival


def find_smallest_indices(distances: Sequence[float], count: int) -> list[int]:
    """Return the indices of the `count` smallest finite `distances`."""
    order = np.argsort(distances, kind="stable")[:count].tolist()
    return [index for index in order if math.isfinite(distances[index])]


def compute_wilson_interval(success_count: int, count: int) -> tuple[float, float]:
    """Return the 95% Wilson score interval, which is valid near 100% and for a small `count`."""
    centre = success_count + _Z_95**2 / 2
    half_width = _Z_95 * math.sqrt(success_count * (count - success_count) / count + _Z_95**2 / 4)
    scale = count + _Z_95**2
    return max(0.0, (centre - half_width) / scale), min(1.0, (centre + half_width) / scale)


def _compute_false_alarms(false_keys: int, hours: float) -> FalseAlarms:
    centre = false_keys + _Z_95**2 / 2  # the same score interval, for a Poisson count
    half_width = _Z_95 * math.sqrt(false_keys + _Z_95**2 / 4)
    interval = max(0.0, centre - half_width) / hours, (centre + half_width) / hours
    return FalseAlarms(hours, false_keys, false_keys / hours, interval)


def _count_own_among_nearest(outcome: Outcome) -> tuple[int, int]:
    """Return how many of the k nearest references are of the spoken key, and k.

    k is NEAREST_COUNT, or the number of that key's references if that is smaller.
    """
    is_own = [reference.label == outcome.label for reference in outcome.references]
    count = min(NEAREST_COUNT, sum(is_own))
    return sum(
        is_own[index] for index in find_smallest_indices(outcome.recognition.distances, count)
    ), count


def _count_output_keys(outcomes: Sequence[Outcome]) -> dict[str, int]:
    """Count the outputs of `outcomes`. Several keys for one word are joined by "+"."""
    return dict(Counter("+".join(o.recognition.keys) for o in outcomes if o.recognition.keys))
