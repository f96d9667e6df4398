"""`barkpad doctor`: check the set-up, and name each fix."""

import json
import shutil
import sys
import textwrap
from dataclasses import asdict
from typing import Any

import click

from barkpad.cli.checks import Severity, run_checks
from barkpad.cli.options import NumberRange, add_keypad_options, make_json_option
from barkpad.cli.program import rewrite_command_hints
from barkpad.errors import escape_control_characters

_TEXT_COLUMN = 18
_COLOURS = {Severity.OK: "green", Severity.WARN: "yellow", Severity.FAIL: "red"}


@click.command()
@add_keypad_options
@click.option(
    "--listen",
    "listen_s",
    type=NumberRange(0.5, 60),
    default=4.0,
    metavar="SECONDS",
    help="How long to measure the level. Default: 4.",
)
@make_json_option("each finding")
def command(as_json: bool, **options: Any) -> None:
    """Check the settings, groups, GPIOs, microphone, level and profile. Exits 1 on a failure."""
    has_failed = False
    for finding in run_checks(**options):
        has_failed |= finding.grade is Severity.FAIL
        if as_json:
            click.echo(json.dumps(asdict(finding)))
        else:
            grade = click.style(f"{finding.grade:4}", fg=_COLOURS[finding.grade])
            text = escape_control_characters(
                " ".join(rewrite_command_hints(finding.text).splitlines())
            )
            if sys.stdout.isatty():
                width = max(shutil.get_terminal_size().columns - _TEXT_COLUMN, 30)
                lines = textwrap.wrap(text, width, break_on_hyphens=False, break_long_words=False)
                text = f"\n{'':{_TEXT_COLUMN}}".join(lines)
            click.echo(f"{grade}  {finding.subject:{_TEXT_COLUMN - 6}}{text}")
    sys.exit(int(has_failed))
