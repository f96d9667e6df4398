"""`barkpad pin`. The PIN is never an argument, since others can read a command line."""

import logging
import sys
from contextlib import suppress
from datetime import date
from pathlib import Path

import click

from barkpad.cli.options import config_option
from barkpad.control.client import Client, call_library_method, load_combined_profile
from barkpad.errors import BarkpadError
from barkpad.profiles.library import Library
from barkpad.profiles.pin_files import parse_expiry_date, validate_pin
from barkpad.settings import Settings
from barkpad.settings.load import load_effective_settings

log = logging.getLogger(__name__)

_MAX_LINE_CHARS = 1024
_name_option = click.option(
    "--name", "--person", metavar="NAME", help="Whose PIN, such as a guest's."
)


@click.group()
def command() -> None:
    """Set, list and withdraw PINs. A spoken PIN can be overheard, recorded and replayed."""


@command.command("set")
@_name_option
@click.option("--expires", metavar="YYYY-MM-DD", help="The last day on which the PIN is valid.")
@config_option
def set_pin(name: str | None, expires: str | None, config: Path | None) -> None:
    """Ask for a new PIN, or read it from standard input, and store its hash."""
    expiry_date = None if expires is None else parse_expiry_date(expires)
    # A running daemon validates the PIN against the settings that it has loaded.
    settings = load_effective_settings(config) if config or not Client.find() else Settings()
    if sys.stdin.isatty():
        pin_text = click.prompt("New PIN", hide_input=True, confirmation_prompt=True, err=True)
    else:
        pin_text = sys.stdin.buffer.readline(_MAX_LINE_CHARS).decode("utf-8-sig", "replace")
    validate_pin(pin := pin_text.strip(), settings.keypad.length, settings.keypad.pattern)
    call_library_method(None, Library.set_pin, pin=pin, name=name, expires=expires)
    validity = f", and is valid until the end of {expiry_date}" if expiry_date else ""
    click.echo(
        f"The PIN is set{validity}. Anyone in earshot can overhear it, or record and replay it."
    )
    for warning in _list_pin_warnings(pin):
        log.warning("Warning: %s", warning)


@command.command()
@_name_option
@click.option("--yes", "is_confirmed", is_flag=True, help="Remove all PINs without asking.")
def clear(name: str | None, is_confirmed: bool) -> None:
    """Remove one named PIN or, with no name, all of them."""
    if name is None and not is_confirmed and sys.stdin.isatty():
        click.confirm("Remove every PIN, including the named ones?", abort=True, err=True)
    call_library_method(None, Library.clear_pin, name=name)
    click.echo(
        f"The PIN of {name} is removed."
        if name
        else "The PIN is removed, with any named ones. In PIN mode every entry is now denied."
    )


@command.command("list")
def list_pins() -> None:
    """Show whose PINs there are, and their expiry dates."""
    for pin in call_library_method(None, Library.list_pins)["pins"]:
        line = pin["name"] or "(no name)"
        if expires := pin.get("expires"):
            has_expired = date.fromisoformat(expires) < date.today()
            line += f" ({'expired' if has_expired else 'expires'} {expires})"
        click.echo(line)


@command.command("reset-tries")
def reset_tries() -> None:
    """End a lock-out, and forget the wrong tries."""
    call_library_method(None, Library.reset_tries)
    click.echo("The wrong tries are forgotten.")


def _list_pin_warnings(pin: str) -> list[str]:
    """Return the reasons why `pin`, although stored, cannot yet be used."""
    warnings = []
    with suppress(BarkpadError):  # a PIN may be set before anyone enrols
        if not set(pin) <= set(load_combined_profile(None).labels):
            warnings.append("some of its digits are not enrolled. Run `barkpad enroll`.")
    if (client := Client.find()) and not client.send_request("status")["pin"]:
        warnings.append("PIN mode is off. Set enabled = true under [pin], and restart barkpad.")
    return warnings
