"""`barkpad status`: the running daemon's state."""

import json
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import click

from barkpad.cli.options import make_json_option
from barkpad.cli.program import rewrite_command_hints
from barkpad.control.connection import request_status
from barkpad.errors import escape_control_characters


@click.command()
@make_json_option("the status")
def command(as_json: bool) -> None:
    """Show what the running service is doing."""
    status = request_status()
    if as_json:
        return click.echo(json.dumps(status))
    for name, value in _generate_rows(status):
        if value:
            click.echo(escape_control_characters(f"{name:12}{rewrite_command_hints(value)}"))


def _generate_rows(status: dict[str, Any]) -> Iterator[tuple[str, str | None]]:
    """Yield each row's heading and text. A row with no text is not printed."""
    yield "State", status["state"]
    yield "Running for", str(timedelta(seconds=status["uptime_s"]))
    if status["microphone"]:
        yield "Microphone", f"{status['microphone']}, noise floor {status['floor_db']:.0f} dB"
    yield "Microphone", status["microphone_problem"]
    yield "", status["microphone_change"]
    yield "Faults", "{microphone_failures} of the microphone, {overruns} overruns".format(**status)
    yield (
        "Profile",
        "none, so the built-in English voice" if status["built_in"] else status["profile"],
    )
    yield "", status["profile_problem"]
    if pin := status["pin"]:
        locked = f"locked for {pin['locked_s']} s more" if pin["locked_s"] else "set"
        yield "PIN", pin["problem"] or locked
    else:
        yield "Keys", " ".join(status["keys"])
        yield "Heard", ", ".join(f"{count} {name}" for name, count in status["heard"].items())
    yield "Speaker", status["speaker"]
    yield "", status.get("synthesiser_problem")
    for name, health in status["outputs"].items():
        yield "Output", f"{name}: {health}"
