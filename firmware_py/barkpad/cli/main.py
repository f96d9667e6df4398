"""The entry point. A subcommand's module is imported only when it runs, to start quickly."""

import importlib
import io
import logging
import os
import sys
from typing import NoReturn

import click

from barkpad.cli.program import rewrite_command_hints, suspend_garbage_collection
from barkpad.errors import BarkpadError, InputError, escape_control_characters

COMMANDS = {
    "demo": "Enrol and hear a synthetic voice; needs no hardware.",
    "enroll": "Record the keys, from the microphone or a directory.",
    "run": "Listen for keys, from the microphone or a recording.",
    "recognize": "Name the key spoken in each recording.",
    "status": "Show what the running service is doing.",
    "watch": "Follow the level, keys and refusals live.",
    "doctor": "Check the set-up and name each fix.",
    "devices": "List the microphones.",
    "profile": "List, edit, undo, export, import and switch profiles.",
    "words": "Add English words by their spelling.",
    "pin": "Set, list and withdraw PINs.",
    "eval": "Measure accuracy on recordings or on the profile.",
    "bench": "Measure delay and CPU headroom on this board.",
    "align": "Compare two recordings.",
    "spot": "Find a word in a long recording.",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        with suspend_garbage_collection():
            command: click.Command = importlib.import_module(f"barkpad.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


class _LogFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return rewrite_command_hints(super().format(record))


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="barkpad")
def barkpad() -> None:
    """A voice keypad for the Raspberry Pi."""


def main() -> None:
    # The matrices are small, so BLAS threads only spin. numpy reads these when first imported.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    _reopen_standard_streams()
    (handler := logging.StreamHandler()).setFormatter(_LogFormatter())
    logging.basicConfig(handlers=[handler])
    try:
        sys.exit(barkpad(prog_name="barkpad", standalone_mode=False))
    except click.UsageError as error:
        _exit_with_usage(error)
    except click.Abort:
        _exit_with_error("Cancelled.", status=1)
    except InputError as error:
        _exit_with_error(str(error), status=2)
    except (BarkpadError, OSError) as error:
        _exit_with_error(str(error), status=1)
    except MemoryError:
        _exit_with_error("Out of memory. Use shorter recordings, or fewer of them.", status=1)


def _reopen_standard_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by whatever started the process
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may be in a script that the locale lacks
        sys.stdout.reconfigure(errors="backslashreplace")


def _exit_with_usage(error: click.UsageError) -> NoReturn:
    message = error.format_message()
    if message.startswith("Usage:"):  # a group that is given no command answers with its help
        click.echo(message, err=True)
        sys.exit(2)
    command = error.ctx.command_path if error.ctx else "barkpad"
    _exit_with_error(f"{message}\nSee `{command} --help`.", status=2)


def _exit_with_error(message: str, status: int) -> NoReturn:
    lines = map(escape_control_characters, rewrite_command_hints(message).split("\n"))
    click.echo("Error: " + "\n".join(lines), err=True)
    sys.exit(status)
