"""`barkpad run`. Heavy modules are imported late, while the capture child is starting."""

import logging
import resource
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import click

from barkpad.cli.options import (
    NumberRange,
    add_keypad_options,
    make_json_option,
    reject_unused_options,
)
from barkpad.cli.program import suspend_garbage_collection
from barkpad.errors import BarkpadError
from barkpad.settings import Settings
from barkpad.settings.load import load_effective_settings, load_settings

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGABRT)


@click.command()
@add_keypad_options
@click.option("--input", "source", metavar="FILE", help="Replay a recording; - is standard input.")
@click.option(
    "--method",
    type=click.Choice(["default", "classic", "classic-averaged"]),
    default="default",
    help="The recogniser. The classic ones are baselines, and make many more errors.",
)
@click.option(
    "--threshold",
    type=NumberRange(0, min_open=True),
    help="Classic: refuse unless exactly one key is nearer than this.",
)
@make_json_option("each event")
def command(
    profile: Path | None,
    config: Path | None,
    device: str | None,
    source: str | None,
    method: str,
    threshold: float | None,
    as_json: bool,
    verbose: bool,
) -> None:
    """Listen for keys, from the microphone or a recording.

    A replay runs as fast as it can, and drives no GPIOs or outputs unless --config is given.
    """
    if source is not None and device is not None:
        raise click.UsageError("Give --device or --input, not both.")
    if verbose:
        logging.getLogger("barkpad").setLevel(logging.DEBUG)
    settings = load_effective_settings(config) if source is None else load_settings(config)
    if method == "default":
        reject_unused_options(["threshold"], "needs `--method classic`")
    else:
        settings = _select_classic_method(settings, method, threshold)
    _install_signal_handlers(is_replay=source is not None)
    with _redact_exceptions(settings):
        if source is None:
            return _run_daemon(settings, profile, device, as_json, verbose)
        with suspend_garbage_collection():
            from barkpad.cli.printing import print_json, print_text
            from barkpad.service.replay import replay

        for _ in replay(source, profile, settings, print_json if as_json else print_text, True):
            pass


def _select_classic_method(settings: Settings, method: str, threshold: float | None) -> Settings:
    from barkpad.device.vocabulary import ClassicRecognitionSettings
    from barkpad.recognition.classic import ClassicOptions

    if settings.pin.enabled:
        raise click.UsageError(f"--method {method} is too inaccurate for PIN mode. Leave it out.")
    options = ClassicOptions(threshold=threshold, averaged=method == "classic-averaged")
    return replace(settings, recognition=ClassicRecognitionSettings(options=options))


def _run_daemon(
    settings: Settings, profile_path: Path | None, device: str | None, as_json: bool, verbose: bool
) -> None:
    from barkpad.service.supervisor import Supervisor

    with closing(Supervisor(settings, device, verbose)) as supervisor:
        with suspend_garbage_collection():
            from barkpad.cli import printing
            from barkpad.profiles.library import Library
            from barkpad.service.daemon import Daemon

        # Unless asked for, keys never go to a pipe or a file, which may well be the journal.
        print_event = printing.print_json if as_json else printing.print_outcome_on_terminal
        with (
            printing.print_in_background(print_event) as emit,
            Daemon(settings, Library(profile_path), supervisor, emit, terminal=True) as daemon,
        ):
            while True:
                daemon.run_once()


def _install_signal_handlers(is_replay: bool) -> None:
    """Make each stop signal unwind the stack, which turns the display and the relay off."""

    def handle_signal(signal_number: int, _: object) -> None:
        for other in _STOP_SIGNALS:
            signal.signal(other, signal.SIG_IGN)
        if signal_number == signal.SIGABRT:
            raise BarkpadError("The watchdog found the loop stuck, so barkpad is stopping.")
        sys.exit(128 + signal_number if is_replay else 0)

    for signal_number in _STOP_SIGNALS:
        if signal.getsignal(signal_number) != signal.SIG_IGN:  # as under nohup
            signal.signal(signal_number, handle_signal)


@contextmanager
def _redact_exceptions(settings: Settings) -> Iterator[None]:
    """In PIN mode a crash leaves no core file, and no exception's text, which could quote a key."""
    if settings.pin.enabled:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        yield
    except Exception as error:
        if not settings.pin.enabled or isinstance(error, BarkpadError | BrokenPipeError):
            raise
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise BarkpadError(
            f"barkpad crashed with {type(error).__name__} in {frame.name} "
            f"({Path(frame.filename).name}). Please report it."
        ) from None
