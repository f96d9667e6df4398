"""Options that several commands share."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click
from click.core import ParameterSource

from barkpad.errors import InputError
from barkpad.settings.load import SYSTEM_SETTINGS_PATH

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

PATH_TYPE = click.Path(path_type=Path)
EXISTING_PATH_TYPE = click.Path(exists=True, path_type=Path)

profile_option = click.option("--profile", type=PATH_TYPE, help="Default: the profile in use.")
person_option = click.option("--person", metavar="NAME", help="Default: the person in use.")
config_option = click.option(
    "--config", type=PATH_TYPE, help=f"The settings. Default: {SYSTEM_SETTINGS_PATH}, if it exists."
)
device_option = click.option(
    "--device", metavar="NAME", help="The microphone, or part of its name."
)
verbose_option = click.option(
    "--verbose", "-v", is_flag=True, help="Show ALSA's messages too. Keys are never logged."
)


def add_keypad_options(command: Command) -> Command:
    """Add --profile, --config, --device and --verbose to `command`."""
    return profile_option(config_option(device_option(verbose_option(command))))


def make_json_option(subject: str) -> Decorator:
    """Return a --json flag, passed as `as_json`, whose help says that it prints `subject`."""
    return click.option("--json", "as_json", is_flag=True, help=f"Print {subject} as JSON.")


class NumberRange(click.FloatRange):
    """A FloatRange that also rejects NaN, which passes click's comparisons."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


def make_choice_option(name: str, choices: object, default: str, help_text: str) -> Decorator:
    """Return the option `name`, whose allowed values are those of the Literal type `choices`."""
    values = click.Choice(get_args(choices))
    return click.option(name, type=values, default=default, show_default=True, help=help_text)


def reject_unused_options(names: list[str], reason: str) -> None:
    """Raise InputError with `reason` if any of the options `names` was given explicitly."""
    context = click.get_current_context()
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if option.name in names and source is ParameterSource.COMMANDLINE:
            raise InputError(f"{option.opts[0]} {reason}.")
