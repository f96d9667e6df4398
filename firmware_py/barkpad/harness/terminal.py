"""Formats the report as plain lines for an 80-column terminal."""

import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size

from barkpad.harness import tables
from barkpad.harness.evaluation import Evaluation
from barkpad.harness.metrics import Metrics
from barkpad.harness.tables import Table

WIDTH = 80

_MAX_CELL = 32
_NARROW_CELL = 4
_MAX_MATRIX_KEYS = 30  # a larger confusion matrix would fill several screens
_MAX_MISSES = 10


def format_report(metrics: Metrics, evaluation: Evaluation) -> Iterator[str]:
    yield from format_labelled_lines(tables.build_summary(metrics))
    if len(metrics.keys) <= _MAX_MATRIX_KEYS:
        yield from format_table(tables.build_confusion_table(metrics))
    else:
        yield from format_table(tables.build_count_table("Keys", "key", metrics.keys))
    if len(metrics.speakers) > 1:
        yield from format_table(tables.build_count_table("Speakers", "speaker", metrics.speakers))
    if wrong := [
        dictation for dictation in evaluation.dictations if dictation.final_result == "wrong"
    ]:
        yield from format_table(tables.build_number_table(wrong[:_MAX_MISSES], "Wrong numbers"))
    if misses := tables.find_errors(evaluation.outcomes):
        yield ""
        yield "Misses" + (f" ({_MAX_MISSES} of {len(misses)})" * (len(misses) > _MAX_MISSES))
    for miss in misses[:_MAX_MISSES]:
        take_name = f"{miss.speaker}/" * (len(metrics.speakers) > 1) + miss.name
        recognition = miss.recognition
        result = (
            f"gave {' '.join(recognition.keys)}"
            if recognition.keys
            else f"refused, {recognition.reason}"
        )
        yield from _wrap(f"  {take_name} ({miss.label or 'no key'}): {result}", 4)


def format_labelled_lines(lines: Sequence[tuple[str, str]]) -> Iterator[str]:
    indent = max(len(label) for label, _ in lines) + 2
    for label, text in lines:
        yield from _wrap(label.ljust(indent) + text, indent)


def format_table(table: Table) -> Iterator[str]:
    """Yield `table` as lines.

    Columns that do not fit continue below, with the row labels repeated.
    """
    grid = [table.header, *([_format_cell(cell) for cell in row] for row in table.rows)]
    widths = [min(_MAX_CELL, max(map(cell_len, column))) for column in zip(*grid, strict=True)]
    if all(width <= _NARROW_CELL for width in widths[1:-1]):  # a matrix reads better square
        widths[1:] = [max(width, *widths[1:-1], 0) for width in widths[1:]]
    blocks: list[list[int]] = [[]]
    for column in range(1, len(widths)):
        if widths[0] + sum(widths[c] + 2 for c in [*blocks[-1], column]) > WIDTH:
            blocks.append([])
        blocks[-1].append(column)
    yield ""
    yield from _wrap(table.title, 2)
    for block in blocks:
        if block is not blocks[0]:
            yield ""
        for row, cells in enumerate(grid, -1):
            line = set_cell_size(_truncate(cells[0]), widths[0])
            for column in block:
                text = _truncate(cells[column])
                line += " " * (1 + widths[column] - cell_len(text)) + text
                line += "*" if (row, column) in table.marks else " "
            yield line.rstrip()


def _format_cell(cell: tables.Cell) -> str:
    return "." if cell == 0 and isinstance(cell, int) else tables.format_cell(cell)


def _truncate(text: str) -> str:
    return text if cell_len(text) <= _MAX_CELL else set_cell_size(text, _MAX_CELL - 1) + "~"


def _wrap(text: str, indent: int) -> list[str]:
    return textwrap.wrap(text, WIDTH, subsequent_indent=" " * indent, break_on_hyphens=False)
