"""`barkpad words`: edits a profile's spelled words, through the daemon when it runs."""

import json
from pathlib import Path

import click

from barkpad.cli.options import make_json_option, person_option, profile_option
from barkpad.control.client import call_library_method
from barkpad.profiles.library import Library, Reply


@click.group()
def command() -> None:
    """Add English words by their spelling, with no recording.

    They are part of a profile, so `barkpad profile` undoes, exports and imports them.
    """


@command.command()
@profile_option
@person_option
@click.argument("words", metavar="WORD...", nargs=-1, required=True)
def add(profile: Path | None, person: str | None, words: tuple[str, ...]) -> None:
    """Make each WORD a key, which adds it to the entry as typed. Quote a phrase: "bay two"."""
    _print_saved(call_library_method(profile, Library.add_words, keys=list(words), person=person))


@command.command()
@profile_option
@person_option
@click.argument("words", metavar="WORD...", nargs=-1, required=True)
def remove(profile: Path | None, person: str | None, words: tuple[str, ...]) -> None:
    """Remove spelled words. `barkpad profile undo` brings them back."""
    reply = call_library_method(profile, Library.remove_words, keys=list(words), person=person)
    _print_saved(reply)


@command.command("list")
@profile_option
@person_option
@make_json_option("the list")
def list_words(profile: Path | None, person: str | None, as_json: bool) -> None:
    """Show the spelled words and their pronunciations."""
    is_optional = not (profile or person)
    reply = call_library_method(profile, Library.export, person=person, optional=is_optional)
    words = {
        word.label: [" ".join(phones) for phones in word.pronunciations]
        for word in reply["profile"].spelled_words
    }
    is_built_in = reply["profile"].uses_built_in_words
    if as_json:
        return click.echo(json.dumps({"words": words, "built_in": is_built_in}))
    for label, pronunciations in words.items():
        click.echo(f"{label:{max(map(len, words))}}  {', '.join(pronunciations)}")
    if not words:
        click.echo("There are no spelled words.")
    click.echo(f"The built-in words are {'on' if is_built_in else 'off'}.")


@command.command("built-in")
@profile_option
@person_option
@click.argument("state", type=click.Choice(["on", "off"]))
def set_built_in(profile: Path | None, person: str | None, state: str) -> None:
    """Choose whether the built-in English words are heard beside the enrolled ones."""
    call_library_method(profile, Library.set_built_in_words, enabled=state == "on", person=person)
    click.echo(f"The built-in words are {state}.")


def _print_saved(reply: Reply) -> None:
    click.echo(f"Saved {reply['path']}. Spelled words: {', '.join(reply['words']) or 'none'}.")
