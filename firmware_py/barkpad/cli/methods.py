"""The options that choose between the default recogniser and the classic one."""

import functools
from typing import Any

import click

from barkpad.cli.options import Command, NumberRange, make_choice_option, reject_unused_options
from barkpad.recognition.classic import ClassicOptions, Scale, Steps
from barkpad.recognition.recogniser import Strictness


def add_method_options(command: Command) -> Command:
    """Add the options, and pass `command` a `method`: a Strictness, or ClassicOptions."""

    @click.option(
        "--method",
        type=click.Choice(["default", "classic", "classic-averaged"]),
        default="default",
        help="The recogniser. The classic ones are baselines.",
    )
    @make_choice_option(
        "--strictness", Strictness, "normal", "Default method: how readily it refuses."
    )
    @make_choice_option("--scale", Scale, "db", "Classic: the scale of the band energies.")
    @make_choice_option("--steps", Steps, "type2", "Classic: the DTW steps.")
    @click.option(
        "--threshold",
        type=NumberRange(0, min_open=True),
        help="Classic: refuse unless exactly one key is nearer than this.",
    )
    @functools.wraps(command)
    def with_method(method: str, strictness: Strictness, **options: Any) -> None:
        classic = {name: options.pop(name) for name in ("scale", "steps", "threshold")}
        if method == "default":
            reject_unused_options(list(classic), "needs `--method classic`")
            return command(method=strictness, **options)
        reject_unused_options(["strictness"], "is for the default method. Use --threshold")
        command(method=ClassicOptions(**classic, averaged=method == "classic-averaged"), **options)

    return with_method
