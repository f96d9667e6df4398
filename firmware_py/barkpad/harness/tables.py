"""Lays metrics out as summary lines and tables, for the terminal, CSV and HTML."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from barkpad.harness.dictation import MAX_ATTEMPTS, Dictation
from barkpad.harness.evaluation import Outcome
from barkpad.harness.metrics import (
    NEAREST_COUNT,
    Metrics,
    WordCounts,
    find_smallest_indices,
    get_own_and_rival_distances,
    group_by,
)

Cell = str | int | float | None


@dataclass(frozen=True)
class Table:
    """The first cell of each row is its label.

    `marks` holds the highlighted (row, column) pairs.
    """

    title: str
    header: list[str]
    rows: list[list[Cell]]
    marks: set[tuple[int, int]] = field(default_factory=set)


def format_cell(cell: Cell) -> str:
    """Return `cell` as text, with three significant digits for a float."""
    if not isinstance(cell, float):
        return "" if cell is None else str(cell)
    return f"{cell:.0f}" if 1e3 <= cell < 1e6 else f"{cell:#.3g}".rstrip(".")


def build_summary(metrics: Metrics) -> list[tuple[str, str]]:
    """Return the report's (label, text) lines."""

    def format_rate(count: int, words: int = metrics.words) -> str:
        return f"{count / words:.1%} ({count} of {words})"

    low, high = metrics.accuracy_interval
    reasons = "".join(f"; {count} {reason}" for reason, count in metrics.refusals.items())
    lines = [("Method", metrics.settings), ("Split", metrics.split)]
    lines.append(("Speakers, keys", f"{len(metrics.speakers)}, {len(metrics.keys)}"))
    lines.append(("Scene", metrics.scene))
    if (numbers := metrics.numbers) and (delivery := metrics.delivery):
        if attempts := delivery.attempts_per_number:
            duration = f" and {seconds:.1f} s" if (seconds := delivery.seconds_per_number) else ""
            lines.append(("Per number delivered", f"{attempts:.2f} attempts{duration}"))
        after_repeats = (
            f"{format_rate(delivery.right, numbers.numbers)} right, {delivery.wrong} wrong"
        )
        lines += [
            (f"Within {MAX_ATTEMPTS} attempts", after_repeats),
            ("Numbers right", f"{format_rate(numbers.right, numbers.numbers)}, at the first try"),
            ("Numbers wrong", format_rate(numbers.wrong, numbers.numbers)),
            ("No number", format_rate(numbers.none, numbers.numbers)),
        ]
    lines += [
        ("Words right", f"{format_rate(metrics.right)}; 95% interval {low:.1%} to {high:.1%}"),
        ("Words wrong", format_rate(metrics.wrong)),
        ("Words refused", format_rate(metrics.refused) + reasons),
        ("Top choice", f"{metrics.top_choice:.1%} right, refused or not"),
    ]
    if metrics.nearest_count > 1:
        nearest = f"{metrics.nearest_share:.1%} are takes of the right key"
        lines.append((f"{metrics.nearest_count} nearest", nearest))
    if metrics.method != "default" and metrics.worst_right_distance is not None:
        lines.append(("Worst right distance", f"{metrics.worst_right_distance:.6g}"))
    if others := metrics.other_words:
        lines.append(("Other words let in", format_rate(others.let_in, others.words)))
    if chatter := metrics.chatter:
        low, high = chatter.per_hour_interval
        count = f"{chatter.false_keys} in {60 * chatter.hours:.1f} min"
        interval = f"95% interval {low:.1f} to {high:.1f}"
        lines.append(("False keys an hour", f"{chatter.per_hour:.1f} ({count}); {interval}"))
    cpu = f"{metrics.cpu_ms:.2f} ms of CPU (median); slowest {metrics.slowest_cpu_ms:.1f} ms"
    lines.append(("Time for each word", cpu))
    if metrics.delay_ms is not None:
        lines.append(("Delay", f"{metrics.delay_ms:.0f} ms of audio after a word's end (median)"))
    return lines + [("Note", note) for note in metrics.notes]


def build_scene_table(scenes: dict[str, dict[str, float | None]]) -> Table:
    """Return the table of `scenes`, which maps descriptions to results of `compute_rates`."""
    header = ["scene", "right", "wrong", "none", "keys", "wrong", "others", "delay", "tries", "s"]
    rows: list[list[Cell]] = []
    for scene, metrics in scenes.items():
        *rates, delay_ms, attempts, seconds, _ = metrics.values()
        percents = (None if rate is None else f"{100 * rate:.1f}" for rate in rates)
        costs = zip((delay_ms, attempts, seconds), (".0f", ".2f", ".1f"), strict=True)
        cells = (None if value is None else format(value, spec) for value, spec in costs)
        rows.append([scene, *percents, *cells])
    title = (
        "In percent: numbers right, wrong and not submitted at the first attempt; single keys "
        "right and wrong; other words let in. Then the median delay of a key, in ms, and the "
        "attempts and seconds for each number delivered."
    )
    return Table(title, header, rows)


def build_number_table(dictations: Sequence[Dictation], title: str = "") -> Table:
    rows: list[list[Cell]] = [
        [
            dictation.speaker,
            dictation.said,
            dictation.final_result,
            " ".join(dictation.submitted),
            dictation.attempt_count,
        ]
        for dictation in dictations
    ]
    return Table(title, ["speaker", "said", "result", "submitted", "attempts"], rows)


def build_count_table(title: str, heading: str, counts_by_name: dict[str, WordCounts]) -> Table:
    rows: list[list[Cell]] = [
        [name, t.words, t.right, t.wrong, t.refused, f"{t.accuracy:.1%}"]
        for name, t in counts_by_name.items()
    ]
    return Table(title, [heading, "words", "right", "wrong", "refused", "accuracy"], rows)


def build_confusion_table(metrics: Metrics) -> Table:
    labels = list(metrics.keys)
    outputs = labels + sorted(
        {key for row in metrics.confusion.values() for key in row} - set(labels)
    )
    rows: list[list[Cell]] = [
        [label, *(metrics.confusion[label].get(key, 0) for key in outputs), counts.refused]
        for label, counts in metrics.keys.items()
    ]
    title = "Confusion: a row for each word said, a column for each key given"
    return Table(title, ["said", *outputs, "refused"], rows)


def build_distance_tables(key_outcomes: Sequence[Outcome]) -> dict[str, Table]:
    """Return, by speaker, the distances from the first test of each key to the references."""
    tables = {}
    for speaker, group in group_by(key_outcomes, lambda outcome: outcome.speaker).items():
        tests = [same[0] for _, same in sorted(group_by(group, lambda o: str(o.label)).items())]
        columns = sorted({reference for test in tests for reference in test.references})
        title = f"Distances for {speaker}; each test's {NEAREST_COUNT} smallest are marked"
        table = tables[speaker] = Table(title, ["test", *map(str, columns)], [])
        for row, test in enumerate(tests):
            distances = dict(zip(test.references, test.recognition.distances, strict=True))
            table.rows.append([test.label, *map(distances.get, columns)])
            nearest = find_smallest_indices(
                [distances.get(column, math.inf) for column in columns], NEAREST_COUNT
            )
            table.marks.update((row, index + 1) for index in nearest)
    return tables


def build_word_table(title: str, outcomes: Sequence[Outcome]) -> Table:
    header = ["speaker", "take", "said", "result", "given", "top choice", "reason", "confidence"]
    header += ["own distance", "rival distance", "cpu ms"]
    rows: list[list[Cell]] = []
    for outcome in outcomes:
        recognition = outcome.recognition
        own, rival = (d if math.isfinite(d) else None for d in get_own_and_rival_distances(outcome))
        source = outcome.speaker, outcome.name, outcome.label
        output = outcome.result, "+".join(recognition.keys), recognition.best, recognition.reason
        rows.append(
            [*source, *output, recognition.confidence, own, rival, 1000 * recognition.cpu_s]
        )
    return Table(title, header, rows)


def find_errors(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Return the false keys in `outcomes`, followed by the false rejections."""
    false_keys = [outcome for outcome in outcomes if outcome.result in ("wrong", "let in")]
    return false_keys + [o for o in outcomes if o.result == "refused" and o.label is not None]


def find_weak_keys(metrics: Metrics) -> list[str]:
    """Return the keys to enrol again, worst first.

    One refusal is tolerated, because each test ran with one take left out.
    """
    weak = {
        label: (counts.wrong / counts.words, counts.refused / counts.words)
        for label, counts in metrics.keys.items()
        if counts.wrong or (counts.refused > 1 and counts.accuracy < 0.8)
    }
    return sorted(weak, key=weak.__getitem__, reverse=True)


def to_json_fields(distances: Table) -> dict[str, object]:
    """Return `distances` for JSON, which has no infinity: a missing path becomes null."""
    rows = [[None if cell == math.inf else cell for cell in row[1:]] for row in distances.rows]
    tests = [row[0] for row in distances.rows]
    return {"tests": tests, "references": distances.header[1:], "values": rows}
