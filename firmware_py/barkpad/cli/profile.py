"""`barkpad profile`: through the daemon when it runs, so that changes take effect at once."""

import json
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import click

from barkpad.cli.options import make_json_option, person_option, profile_option
from barkpad.cli.program import rewrite_command_hints
from barkpad.control.client import call_library_method
from barkpad.errors import BarkpadError, InputError
from barkpad.profiles import profile_format, store
from barkpad.profiles.library import Library, Reply

_STANDARD_STREAM = Path("-")


@click.group()
def command() -> None:
    """List, edit, undo, export, import and switch profiles. Each person has one."""


@command.command("list")
@profile_option
@person_option
@make_json_option("the list")
def list_keys(profile: Path | None, person: str | None, as_json: bool) -> None:
    """Show the people, and a profile's keys."""
    summary = {} if profile else call_library_method(None, Library.list_people)
    if summary.get("people") and not as_json:
        names = sorted({*summary["people"], *summary["in_use"]})
        marked = (f"{name} (in use)" if name in summary["in_use"] else name for name in names)
        click.echo(f"People: {', '.join(marked)}")
    if not person and len(summary.get("in_use", ())) > 1:
        if not as_json:
            return click.echo("To see someone's keys, add --person NAME.")
        person = summary["active"]
    is_optional = not (profile or person)
    reply = call_library_method(profile, Library.export, person=person, optional=is_optional)
    loaded_profile = reply["profile"]
    counts = Counter(take.label for take in loaded_profile.takes)
    keys = {label: counts[label] for label in loaded_profile.labels}
    if as_json:
        click.echo(json.dumps({**summary, "microphone": loaded_profile.microphone, "keys": keys}))
        return
    if words := [word.label for word in loaded_profile.spelled_words]:
        click.echo(f"Spelled words: {', '.join(words)}")
    if (is_optional and not loaded_profile.has_keys) or (words and not keys):
        return click.echo("No keys are enrolled, so the built-in English voice is in use.")
    if loaded_profile.microphone:
        click.echo(f"Recorded with: {loaded_profile.microphone}")
    width = max(map(len, ["Key", *keys]))
    click.echo(f"{'Key':{width}}  Takes")
    for label, count in keys.items():
        click.echo(f"{label:{width}}  {count:5}")
    if loaded_profile.extends_built_in:
        click.echo("The other built-in English words are in use too.")


@command.command()
@profile_option
@person_option
@click.argument("keys", metavar="KEY...", nargs=-1, required=True)
def remove(profile: Path | None, person: str | None, keys: tuple[str, ...]) -> None:
    """Remove keys. `undo` brings them back."""
    _print_saved(call_library_method(profile, Library.remove, keys=list(keys), person=person))


@command.command()
@profile_option
@person_option
@click.argument("key")
@click.argument("new_name", metavar="NEW")
def rename(profile: Path | None, person: str | None, key: str, new_name: str) -> None:
    """Change the text that KEY adds to an entry, as in `rename point .`."""
    _print_saved(call_library_method(profile, Library.rename, key=key, to=new_name, person=person))


@command.command()
@profile_option
@person_option
@click.option("--replace", is_flag=True, help="Overwrite FILE if it exists.")
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
def export(profile: Path | None, person: str | None, replace: bool, file: Path) -> None:
    """Copy a profile to FILE ("-" is standard output). It holds recordings of the voice."""
    if file == _STANDARD_STREAM:
        if sys.stdout.isatty():
            raise InputError("A profile is not text. Name a file, or redirect the output.")
    elif file.exists() and not (replace and file.is_file()):
        raise InputError(f"{file} already exists. Choose another name, or add --replace.")
    data = profile_format.Encoding(
        call_library_method(profile, Library.export, person=person)["profile"]
    )
    if file == _STANDARD_STREAM:
        sys.stdout.buffer.writelines(data)
        return
    with store.lock_directory(file.parent):
        store.replace_files(data, file)
    click.echo(f"Exported to {file}.")


@command.command("import")
@profile_option
@person_option
@click.option("--replace", is_flag=True, help="Overwrite the keys enrolled there.")
@click.argument("file", type=click.Path(allow_dash=True, path_type=Path))
def import_file(profile: Path | None, person: str | None, replace: bool, file: Path) -> None:
    """Import an exported FILE ("-" is standard input)."""
    if file == _STANDARD_STREAM:
        imported_profile = profile_format.read_stream(sys.stdin.buffer, "standard input")
    else:
        imported_profile = store.read(file)
    _print_saved(
        call_library_method(
            profile,
            Library.import_profile,
            profile=imported_profile,
            person=person,
            replace=replace,
        )
    )


@command.command()
@profile_option
@person_option
@click.option("--redo", is_flag=True, help="Revert the last undo instead.")
def undo(profile: Path | None, person: str | None, redo: bool) -> None:
    """Revert the last change to a profile. The last five are kept."""
    _print_saved(call_library_method(profile, Library.undo, person=person, redo=redo))


@command.command()
@click.option("--new", is_flag=True, help="Start an empty profile for someone new.")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
def switch(new: bool, names: tuple[str, ...]) -> None:
    """Listen for another person, or for several."""
    reply = call_library_method(
        None, Library.switch, person=names[0], others=list(names[1:]), new=new
    )
    advice = "" if reply["enrolled"] else " Enrol with the button, or `barkpad enroll`."
    active_names = ", ".join(dict.fromkeys([reply["active"], *names[1:]]))
    click.echo(f"Now using {active_names}.{rewrite_command_hints(advice)}")


@command.command()
@click.confirmation_option(prompt="Delete all of this person's recordings, and their PIN?")
@click.argument("name")
def delete(name: str) -> None:
    """Delete someone's profile, its history and their named PIN, unless they alone are in use."""
    removed_pins = call_library_method(None, Library.delete_person, person=name)["removed_pins"]
    click.echo(f"Deleted {name}.")
    for pin_name in removed_pins:
        click.echo(f"The PIN of {pin_name} is removed.")
    with suppress(BarkpadError):  # raised if no PIN is set
        if any(pin["name"] is None for pin in call_library_method(None, Library.list_pins)["pins"]):
            advice = f"If {name} knows the unnamed PIN, replace it with `barkpad pin set`."
            click.echo(rewrite_command_hints(advice))


def _print_saved(reply: Reply) -> None:
    if not (keys := ", ".join([*reply["keys"], *reply.get("words", ())])):
        return click.echo(f"{reply['path']} now has no keys.")
    click.echo(f"Saved {reply['path']}, with {reply['takes']} takes. Keys: {keys}.")
