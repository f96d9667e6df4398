"""`barkpad enroll`: enrols from a directory of recordings, or interactively from the microphone."""

import logging
import select
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from barkpad import events
from barkpad.cli.options import PATH_TYPE, add_keypad_options, person_option
from barkpad.cli.printing import draw_meter
from barkpad.cli.program import format_command
from barkpad.control.client import Client, call_library_method
from barkpad.control.protocol import MAX_TAKES_EACH
from barkpad.errors import BarkpadError
from barkpad.profiles import store
from barkpad.profiles.library import Library
from barkpad.profiles.people import parse_person_name
from barkpad.profiles.profile import Profile, parse_label
from barkpad.profiles.take_directory import read_takes
from barkpad.settings.load import load_effective_settings

if TYPE_CHECKING:
    from barkpad.service.loop import CommandLoop


@click.command()
@add_keypad_options
@person_option
@click.option(
    "--from",
    "take_directory",
    type=PATH_TYPE,
    metavar="DIR",
    help="Read LABEL_anything.wav or LABEL/anything.wav, instead of the microphone.",
)
@click.option("--add", is_flag=True, help="Keep the keys' old takes too: another way to say them.")
@click.option("--takes", type=click.IntRange(1, MAX_TAKES_EACH), help="For each key. Default: 4.")
@click.argument("keys", metavar="[KEY]...", nargs=-1)
def command(
    profile: Path | None,
    person: str | None,
    take_directory: Path | None,
    add: bool,
    takes: int | None,
    config: Path | None,
    device: str | None,
    verbose: bool,
    keys: tuple[str, ...],
) -> None:
    """Record each KEY; by default, those in the settings or in DIR. Other keys are kept."""
    labels = list(dict.fromkeys(map(parse_label, keys)))
    if profile and person:
        raise click.UsageError("Give --profile or --person, not both.")
    had_built_in_words = _uses_built_in_words(profile, person)
    if take_directory:
        if device or takes:
            raise click.UsageError("--device and --takes are for the microphone, not for --from.")
        _enrol_from_directory(profile, person, take_directory, labels, add)
    else:
        with _open_session(profile, person, device, config, verbose) as session:
            _run_enrolment(session, keys=labels, takes=takes, add=add, person=person)
    if _uses_built_in_words(profile, person):
        click.echo("The other built-in English words are still heard, except in PIN mode.")
    elif had_built_in_words:
        selector = ["--profile", str(profile)] if profile else ["--person", person] * bool(person)
        restore = format_command("words", "built-in", "on", *filter(None, selector))
        click.echo(f"Only these keys are heard now. For the built-in English words too: {restore}")
    in_use = call_library_method(None, Library.list_people)["in_use"] if person else []
    if person and parse_person_name(person) not in in_use:
        switch = format_command("profile", "switch", *in_use, parse_person_name(person))
        click.echo(f"To listen for them too: {switch}")


def _uses_built_in_words(profile: Path | None, person: str | None) -> bool:
    with suppress(BarkpadError):  # the enrolment repairs or reports a damaged profile
        reply = call_library_method(profile, Library.export, person=person, optional=True)
        return bool(reply["profile"].uses_built_in_words)
    return False


def _run_enrolment(session: "Client | CommandLoop", **plan: object) -> None:
    """Prompt for the takes in `plan` until enrolment ends. Enter skips a key."""
    if error_message := session.get_status()["microphone_problem"]:
        raise BarkpadError(error_message)
    click.echo("Say each key when asked. Enter skips a key; Ctrl-C cancels and changes nothing.")
    with closing(session.enrol(**plan)) as event_stream:
        while not _print_event(next(event_stream)):
            if sys.stdin.isatty() and select.select([sys.stdin], [], [], 0)[0]:
                sys.stdin.readline()
                with suppress(BarkpadError):  # it has just ended, and the next event says how
                    session.skip()


def _enrol_from_directory(
    profile: Path | None, person: str | None, take_directory: Path, labels: list[str], add: bool
) -> None:
    new_profile = Profile(tuple(read_takes(take_directory, labels, _print_warning)))
    reply = call_library_method(profile, Library.merge, profile=new_profile, add=add, person=person)
    keys = ", ".join(reply["enrolled"])
    click.echo(f"Enrolled {keys} in {reply['path']}, which has {reply['takes']} takes.")
    if kept_keys := [key for key in reply["keys"] if key not in reply["enrolled"]]:
        click.echo(f"Kept from before: {', '.join(kept_keys)}.")


@contextmanager
def _open_session(
    profile: Path | None, person: str | None, device: str | None, config: Path | None, verbose: bool
) -> Iterator["Client | CommandLoop"]:
    """Yield the running daemon or, if the options differ from its own, a local event loop."""
    if client := None if device or config else Client.find():
        daemon_profile = profile and client.send_request("status")["profile"]
        if not profile or (daemon_profile and Path(daemon_profile).resolve() == profile.resolve()):
            yield client
            return
    from barkpad.service.loop import CommandLoop

    store.check_writable((library := Library(profile)).get_profile_path(person))
    if not verbose:  # the device's problems reach the user as events
        logging.getLogger("barkpad").setLevel(logging.ERROR)
    with CommandLoop(load_effective_settings(config), library, device, verbose) as loop:
        yield loop


def _print_event(event: events.Event) -> bool:
    """Print `event`, and return whether enrolment has finished. Raise if it has failed."""
    match event:
        case events.Level():
            draw_meter(event)
        case events.Prompt(key, rival=str(rival)):
            _print_line(f'"{key}" sounds like "{rival}". Say it anew, or press Enter to keep it.')
        case events.Prompt(key, take, takes):
            _print_line(f'Say "{key}"  ({take} of {takes})')
        case events.GoodTake():
            _print_line("  Good.")
        case events.PoorTake(key, reason):
            _print_line(f'  A take of "{key}" was not used: {reason}.')
        case events.Skipped(key):
            _print_line(f'  Skipped "{key}".')
        case events.Checking():
            _print_line("Checking the takes...")
        case events.NotEnrolled(reason):
            draw_meter()
            raise BarkpadError(f"Enrolment stopped, and the profile is unchanged: {reason}")
        case events.Enrolled(keys, confusable):
            _print_line(f"Enrolled {', '.join(keys)}. Saved and read back.")
            for first, second in confusable:
                _print_warning(
                    f"{first} and {second} sound alike. Try another word for one of them."
                )
    return isinstance(event, events.Enrolled)


def _print_line(line: str) -> None:
    draw_meter(above=line)


def _print_warning(text: str) -> None:
    click.echo(f"Warning: {text}", err=True)
