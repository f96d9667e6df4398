"""Prints events, as JSON or text, and the level meter of `enroll` and `watch`."""

import json
import os
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from barkpad.errors import escape_control_characters
from barkpad.events import (
    Denied,
    DigitRequest,
    Emit,
    Entry,
    Event,
    Granted,
    Level,
    NotWithdrawn,
    ReadBack,
    Record,
    State,
    Undelivered,
    WithdrawalOffer,
    Withdrawn,
    to_json,
)
from barkpad.panel import terminal
from barkpad.worker import Worker

_MAX_QUEUED_EVENTS = 1024
_FLUSH_TIMEOUT_S = 0.2
_METER_CELLS = 30
_METER_RANGE_DB = 90.0
_OUTCOME_TYPES = Entry, Record, Undelivered, Withdrawn, NotWithdrawn, Granted, Denied
_TEMPLATES = {
    "key": "key {key}  ({confidence:.0%} sure)",
    "rejected": "refused: {reason}",
    "entry": "entry {text}",
    "discarded": "entry discarded: {reason}",
    "read-back": "read back: {keys}",
    "digit-request": "which digit? {keys}",
    "withdrawal-submit_event": "withdraw? {keys}",
    "withdrawn": "withdrawn {text}",
    "not-withdrawn": "not withdrawn: {reason}",
    "undelivered": "not delivered: {reason}",
    "asked": "asked: {prompt}",
    "answered": "answer {text}",
    "unanswered": "no answer: {reason}",
    "out-of-tolerance": "{field} is out of tolerance: {text}",
    "record": "record {fields}",
    "announcement": "said: {text}",
    "state": "{state}",
    "prompt": "say {key} ({take} of {takes})",
    "take": "good take of {key}",
    "poor-take": "poor take of {key}: {reason}",
    "skipped": "skipped {key}",
    "checking": "checking the takes",
    "enrolled": "enrolment saved",
    "not-enrolled": "enrolment stopped: {reason}",
    "undone": "the last change to the profile is undone",
}


def format_event(event: Event) -> str:
    """Return `event` as one line of text, after its audio time if it has one."""
    fields = to_json(event)
    if isinstance(event, ReadBack | DigitRequest | WithdrawalOffer):
        fields["keys"] = " ".join(key or "?" for key in event.keys)
    elif isinstance(event, Record):
        fields["fields"] = ", ".join(f"{name} = {value}" for name, value in event.fields.items())
    elif isinstance(event, Withdrawn):
        fields["text"] = event.text.replace("\t", ", ")  # a record's values
    text = _TEMPLATES.get(fields["event"], "{event}").format_map(fields)
    if isinstance(event, ReadBack) and event.confirming:
        text += "; is that right?"
    text += "".join(f": {fields[name]}" for name in ("problem", "name") if name in fields)
    return escape_control_characters(
        f"{fields['at']:8.2f} s  {text}" if "at" in fields else f"{'':12}{text}"
    )


def print_json(event: Event) -> None:
    _write_line(event, json.dumps(to_json(event)))


def print_text(event: Event) -> None:
    _write_line(event, format_event(event))


def print_outcome_on_terminal(event: Event) -> None:
    """Print an entry's outcome if stdout is a terminal, whose panel shows it only briefly."""
    if isinstance(event, _OUTCOME_TYPES) and sys.stdout.isatty():
        print_text(event)


def _write_line(event: Event, line: str) -> None:
    # A bare state fits above the terminal's panel, which is not redrawn for it.
    if (not isinstance(event, State) or event.problem) and sys.stdout.isatty():
        terminal.erase_terminal_panel()
    # Unbuffered, so that a thread blocked here holds no lock that exiting needs.
    data = f"{line}\n".encode(sys.stdout.encoding, "backslashreplace")
    while data:
        data = data[os.write(sys.stdout.fileno(), data) :]


@contextmanager
def print_in_background(print_event: Emit) -> Iterator[Emit]:
    """Provide a non-blocking `print_event`, which runs on a worker.

    If the reader stalls, events are dropped. If it closes the pipe, the process gets SIGTERM.
    """
    worker = Worker()

    def print_or_terminate(event: Event) -> None:
        try:
            print_event(event)
        except OSError:
            os.kill(os.getpid(), signal.SIGTERM)

    def submit_event(event: Event) -> None:
        if not isinstance(event, Level):
            worker.try_submit(lambda: print_or_terminate(event), _MAX_QUEUED_EVENTS)

    try:
        yield submit_event
    finally:
        worker.close(_FLUSH_TIMEOUT_S)


def draw_meter(level: Level | None = None, above: str = "") -> None:
    """Print the line `above` and, on a terminal, a meter of `level`. `|` marks the noise floor."""
    bar = ""
    if level and level.floor_db is not None:
        bar = f"noise {level.floor_db:.0f} dB (PIN mode hides the rest)"
        if level.level_db is not None:
            cells = list(("#" * _count_cells(level.level_db)).ljust(_METER_CELLS))
            cells[min(_count_cells(level.floor_db), _METER_CELLS - 1)] = "|"
            bar = f"[{''.join(cells)}] peak {level.peak_db:4.0f} dB"
    if sys.stdout.isatty():
        click.echo(f"\r{bar[: shutil.get_terminal_size().columns - 1]}\x1b[K", nl=False)
    if above:
        click.echo(above)


def _count_cells(level_db: float) -> int:
    return round(_METER_CELLS * min(max(1 + level_db / _METER_RANGE_DB, 0), 1))
