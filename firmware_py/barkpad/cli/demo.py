"""`barkpad demo`: enrol the synthetic voice, then dictate a number to the real keypad."""

import importlib.util
import time
from pathlib import Path

import click

from barkpad.cli.options import PATH_TYPE
from barkpad.cli.printing import format_event
from barkpad.cli.program import format_command
from barkpad.demo import export, voice
from barkpad.device import Device
from barkpad.errors import BarkpadError, escape_control_characters
from barkpad.events import Entry, Event, Key, State
from barkpad.harness.speed import split_into_blocks
from barkpad.install_advice import format_install_hint
from barkpad.keypad.policy import MAX_ENTRY_KEYS
from barkpad.panel import Mode, View, open_panel
from barkpad.panel.terminal import is_terminal, render_view
from barkpad.recognition.recogniser import Recogniser
from barkpad.recognition.takes import ENTER
from barkpad.settings import Settings

_RATE = 48_000  # as most microphones give
_STRAY_WORD = "banana"
_DISPLAY_DIGITS = 4


@click.command()
@click.argument("digits", default="0472")
@click.option(
    "--save",
    type=PATH_TYPE,
    metavar="DIR",
    help="Write the voice to a new directory instead, to try the other commands on.",
)
def command(digits: str, save: Path | None) -> None:
    """Enrol a synthetic voice, then hear it say a stray word, DIGITS (0472) and "enter".

    It needs no hardware. The exit status is 1 if that number is not submitted.
    """
    if not (0 < len(digits) <= MAX_ENTRY_KEYS and set(digits) <= set(voice.DIGITS)):
        raise click.BadParameter(f"use 1 to {MAX_ENTRY_KEYS} digits, 0 to 9.", param_hint="DIGITS")
    if save:
        export.save_voice(save, digits)
        click.echo(
            f"Wrote the synthetic voice to {escape_control_characters(str(save))}. To measure "
            "accuracy:"
        )
        click.echo("  " + format_command("eval", save / "words"))
        return

    takes = voice.build_enrolment_takes([*voice.DIGITS, ENTER])
    click.echo(f"Enrolled {len(takes)} takes of the ten digits and {ENTER}, in a synthetic voice.")
    click.echo(f"It says, in other takes: {_STRAY_WORD} ... {' '.join(digits)} {ENTER}")
    events = _play_number(Recogniser(takes), digits)
    if [event.text for event in events if isinstance(event, Entry)] != [digits]:
        keys = "".join(event.key for event in events if isinstance(event, Key)) or "nothing"
        raise BarkpadError(f"Heard {keys}, not {digits} and {ENTER}. Reinstall barkpad.")
    for first in () if is_terminal() else range(0, len(digits), _DISPLAY_DIGITS):
        view = View(Mode.LISTENING, tuple(digits[first : first + _DISPLAY_DIGITS]))
        click.echo("\n".join(render_view(view)))
    click.echo(f"Heard {digits}, as spoken.")
    if not importlib.util.find_spec("pyaudio"):
        click.echo(f"A microphone needs PyAudio. {format_install_hint('microphone')}")
    click.echo(f"To enrol your own voice: {format_command('enroll')}")


def _play_number(recogniser: Recogniser, digits: str) -> list[Event]:
    """Play a stray word and then `digits`, and return the events of `digits`.

    On a terminal, it plays in real time.
    """
    events: list[Event] = []

    def print_event(event: Event) -> None:
        if not isinstance(event, State):
            click.echo(format_event(event))
        events.append(event)

    with open_panel(Settings(), keyboard=False) as panel:
        device = Device(Settings(), recogniser, print_event, panel=panel)
        device.open(_RATE)
        for words in [_STRAY_WORD], [], [*digits, ENTER]:  # the pause separates the two
            events.clear()
            for block in split_into_blocks(voice.render_speech(words, _RATE)):
                device.feed(block)
                time.sleep(len(block) / _RATE * is_terminal())
        device.flush()
    return events
