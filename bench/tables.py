"""Writes generated Markdown tables into the docs."""

from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).parents[1]


def format_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join([format_row(header), "|---" * len(header) + "|", *map(format_row, rows)])


def write_table(page: Path, name: str, table: str) -> bool:
    """Put `table` between `<!-- name -->` and `<!-- end -->` in `page`.

    Return False if the page has no such markers.
    """
    before, marker, rest = page.read_text("utf-8").partition(f"<!-- {name} -->\n")
    _, end_marker, after = rest.partition("<!-- end -->")
    if end_marker:
        page.write_text(f"{before}{marker}\n{table}\n\n{end_marker}{after}", "utf-8")
    return bool(end_marker)
