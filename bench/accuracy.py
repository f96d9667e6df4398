"""Runs `barkpad eval` on a corpus of real speech, and writes the docs' accuracy tables.

The corpus directory has words/LANGUAGE/SPEAKER/LABEL_TAKE.flac, and recordings in steady/,
chatter/, music/ and rooms/.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bench.tables import ROOT, format_table, write_table

Scenes = Mapping[str, Mapping[str, float | None]]

# Each column's heading, its field in `barkpad eval --scenes --json`, and its format.
COLUMNS = [
    ("Attempts per number", "attempts_per_number", "{:.2f}"),
    ("Seconds", "seconds_per_number", "{:.0f}"),
    ("Right first time", "numbers_right", "{:.1%}"),
    ("Wrong, with repeats", "numbers_wrong_after_repeats", "{:.1%}"),
    ("Other words accepted", "others_let_in", "{:.1%}"),
    ("Keys right", "keys_right", "{:.1%}"),
    ("Keys wrong", "keys_wrong", "{:.1%}"),
    ("Median delay", "delay_ms", "{:.0f} ms"),
]
README_COLUMN_COUNT = 5
BACKGROUNDS = {"--noise": "steady", "--talk": "chatter", "--music": "music", "--room": "rooms"}


def run_eval(*arguments: object) -> Any:
    command = [sys.executable, "-m", "barkpad", "eval", "--json", *map(str, arguments)]
    return json.loads(subprocess.check_output(command))


def evaluate_scenes(corpus: Path, *arguments: object) -> Scenes:
    backgrounds = [f"{option}={corpus / name}" for option, name in BACKGROUNDS.items()]
    return run_eval(*arguments, "--scenes", *backgrounds)["scenes"]


def format_scenes(scenes: Scenes, column_count: int = len(COLUMNS)) -> str:
    """Return a table of the first `column_count` COLUMNS, without those that have no values."""
    columns = [
        (heading, field, template)
        for heading, field, template in COLUMNS[:column_count]
        if any(rates[field] is not None for rates in scenes.values())
    ]
    rows = [
        [name[0].upper() + name[1:]]
        + ["" if rates[field] is None else form.format(rates[field]) for _, field, form in columns]
        for name, rates in scenes.items()
    ]
    return format_table(["Scene", *(heading for heading, _, _ in columns)], rows)


def build_enrolled_tables(corpus: Path) -> dict[str, str]:
    scenes = evaluate_scenes(corpus, corpus / "words", "--keys=0-9,enter")
    return {
        "README.md": format_scenes(scenes, README_COLUMN_COUNT),
        "docs/recognition.md": format_scenes(scenes),
    }


def build_built_in_tables(corpus: Path) -> dict[str, str]:
    scenes = evaluate_scenes(corpus, corpus / "words/english", "--keys=0-9", "--built-in")
    return {"docs/recognition.md": format_scenes(scenes)}


def build_classic_tables(corpus: Path) -> dict[str, str]:
    rows = []
    for language in ("english", "arabic"):
        for method in ("classic", "classic-averaged"):
            metrics = run_eval(corpus / "words" / language, "--keys=0-9", f"--method={method}")
            low, high = metrics["accuracy_interval"]
            words = f"{metrics['accuracy']:.1%} ({100 * low:.1f}-{100 * high:.1f})"
            rows.append([language.title(), f"`{method}`", f"{metrics['entries_right']:.0%}", words])
    header = ["Digits", "Method", "Numbers right", "Words right (95% interval)"]
    return {"docs/harness.md": format_table(header, rows)}


TABLES = {
    "accuracy": build_enrolled_tables,
    "built-in": build_built_in_tables,
    "classic": build_classic_tables,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.accuracy", description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(TABLES):
        parser.error(f"no table is called {unknown.pop()}; choose from {', '.join(TABLES)}")
    missing_markers = []
    for name in arguments.tables or TABLES:
        for page, table in TABLES[name](arguments.corpus).items():
            print(f"{page}:\n\n{table}\n", flush=True)
            if not write_table(ROOT / page, name, table):
                missing_markers.append(f"{page} lacks `<!-- {name} -->` and `<!-- end -->`.")
    sys.exit("\n".join(missing_markers) or 0)


if __name__ == "__main__":
    main()
