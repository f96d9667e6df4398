"""Runs benchmark sections and prints Markdown tables. Exits with 1 if a row misses its target.

A section is a module here that defines `TITLE` and `run_benchmarks()`, which yields `Comparison`
and `Measurement` rows.
"""

import argparse
import importlib
import os
import sys
from pathlib import Path

from bench.tables import ROOT, format_row, format_table, write_table

THREAD_POOLS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"
PAGE = ROOT / "docs/performance.md"
HEADER = "Benchmark", "barkpad", "Notes"


def list_sections() -> list[str]:
    """Search the modules' text, because importing a section also imports its peers."""
    modules = sorted(Path(__file__).parent.glob("*.py"))
    return [path.stem for path in modules if "\ndef run_benchmarks(" in path.read_text("utf-8")]


def main() -> int:
    sections = list_sections()
    parser = argparse.ArgumentParser("python -m bench", description="Time barkpad and its peers.")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; default: all")
    parser.add_argument("--write", action="store_true", help=f"update the tables in {PAGE.name}")
    arguments = parser.parse_args()
    names = arguments.sections or sections
    if unknown := set(names) - set(sections):
        parser.error(f"no section is called {unknown.pop()}; choose from {', '.join(sections)}")

    os.environ.update(dict.fromkeys(THREAD_POOLS, "1"))  # before numpy is first imported
    sys.path.append(str(ROOT / "tests"))  # for its helpers
    from barkpad.kernel import get_instruction_set

    print(f"Instruction set: {get_instruction_set()}. One thread.")
    miss_count = 0
    for name in names:
        section = importlib.import_module(f"bench.{name}")
        print(f"\n## {section.TITLE}\n\n{format_table([*HEADER, 'Target'], [])}")
        rows = []
        for row in section.run_benchmarks():
            miss_count += not row.meets_target
            value, note, target = row.format_cells()
            rows.append([row.label, value, note])
            print(format_row([*rows[-1], target + " MISSED" * (not row.meets_target)]), flush=True)
        if arguments.write:
            write_table(PAGE, name, format_table(HEADER, rows))
    print(f"\nTargets missed: {miss_count}" if miss_count else "\nEvery target is met.")
    return int(miss_count > 0)


if __name__ == "__main__":
    sys.exit(main())
