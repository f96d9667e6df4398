"""`barkpad watch`: the running daemon's events, as they happen."""

import json
from contextlib import suppress

import click

from barkpad.cli.options import make_json_option
from barkpad.cli.printing import draw_meter, format_event
from barkpad.control.client import Client
from barkpad.events import Level, to_json


@click.command()
@make_json_option("each event")
def command(as_json: bool) -> None:
    """Follow the level, the keys and the reasons for refusal, until Ctrl-C.

    In PIN mode it shows only the state, the noise floor, and granted or denied.
    """
    with suppress(KeyboardInterrupt):
        for event in Client().watch():
            if as_json:
                click.echo(json.dumps(to_json(event)))
            elif isinstance(event, Level):
                draw_meter(event)
            else:
                draw_meter(above=format_event(event))
    draw_meter()
