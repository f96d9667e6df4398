"""Writes the report directory: CSV tables and a self-contained HTML page."""

import csv
from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import Path

import jinja2

from barkpad.harness import plots, tables
from barkpad.harness.evaluation import Evaluation
from barkpad.harness.metrics import Metrics
from barkpad.harness.tables import Cell, Table

_MAX_MISSES_ON_PAGE = 200
_FORMULA_STARTS = ("=", "+", "-", "@")


def write_report(directory: Path, metrics: Metrics, evaluation: Evaluation) -> Path:
    """Write the report into the existing `directory`, and return the HTML page's path."""
    outcomes, headlines = evaluation.outcomes, tables.build_summary(metrics)
    distances = tables.build_distance_tables(evaluation.key_outcomes)
    overview = {
        "confusion": tables.build_confusion_table(metrics),
        "keys": tables.build_count_table("Keys", "key", metrics.keys),
        "speakers": tables.build_count_table("Speakers", "speaker", metrics.speakers),
    }
    sheets = overview | {
        "summary": Table("", ["figure", "value"], [list(line) for line in headlines]),
        "words": tables.build_word_table("", outcomes),
        "numbers": tables.build_number_table(evaluation.dictations),
        "distances": _merge_distance_tables(distances),
    }
    for name, table in sheets.items():
        _write_csv(directory / f"{name}.csv", [table.header, *table.rows])

    misses = tables.find_errors(outcomes)
    listed = misses[:_MAX_MISSES_ON_PAGE]
    template = files(__package__).joinpath("report.html").read_text("utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True).render(
        method=metrics.method,
        headlines=headlines,
        pictures=plots.render_plots(metrics, evaluation),
        overview=overview.values(),
        heat_maps={table.title: plots.render_heat_map(table) for table in distances.values()},
        misses=tables.build_word_table(f"Misses ({len(listed)} of {len(misses)})", listed),
        format_cell=tables.format_cell,
    )
    path = directory / "report.html"
    path.write_text(page, "utf-8")
    return path


def _merge_distance_tables(by_speaker: dict[str, Table]) -> Table:
    """Return all speakers' distances under one header. The last column lists the marked cells."""
    columns = list(
        dict.fromkeys(name for table in by_speaker.values() for name in table.header[1:])
    )
    rows: list[list[Cell]] = []
    for speaker, table in by_speaker.items():
        for row, cells in enumerate(table.rows):
            named = dict(zip(table.header[1:], cells[1:], strict=True))
            marked = [
                name for column, name in enumerate(table.header) if (row, column) in table.marks
            ]
            rows.append([speaker, cells[0], *map(named.get, columns), " ".join(marked)])
    return Table("", ["speaker", "test", *columns, "nearest"], rows)


def _write_csv(path: Path, rows: Iterable[Sequence[Cell]]) -> None:
    # Excel takes a CSV file for UTF-8 only if it starts with a byte-order mark.
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        # Text is quoted, or a spreadsheet that splits at semicolons could find a formula inside.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows([_escape_formula(cell) for cell in row] for row in rows)


def _escape_formula(cell: Cell) -> Cell:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell
