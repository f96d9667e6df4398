"""`barkpad recognize`: one key for each recording."""

import json
import sys
from pathlib import Path

import click

from barkpad.audio.files import read_clip
from barkpad.cli.methods import add_method_options
from barkpad.cli.options import make_json_option, profile_option
from barkpad.control.client import load_active_profiles, load_combined_profile
from barkpad.errors import InputError, escape_control_characters
from barkpad.profiles.library import Library
from barkpad.profiles.profile import MAX_TAKE_S
from barkpad.profiles.words import create_recogniser
from barkpad.recognition.classic import ClassicOptions, ClassicRecogniser
from barkpad.recognition.recogniser import Recogniser, RecognitionResult, Strictness


@click.command()
@profile_option
@add_method_options
@make_json_option("each file's result")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
def command(
    profile: Path | None, method: Strictness | ClassicOptions, as_json: bool, files: tuple[str, ...]
) -> None:
    """Name the key spoken in each FILE ("-" is standard input).

    Each holds one word; for more, use `barkpad run --input`. A file that cannot be read is
    reported, the others go on, and the exit status is 2.
    """
    recogniser: Recogniser | ClassicRecogniser
    if isinstance(method, ClassicOptions):
        recogniser = ClassicRecogniser(load_combined_profile(profile).takes, method)
    else:
        cache = Library(profile).get_cache_path()
        recogniser = create_recogniser(load_active_profiles(profile), method, cache)
    status = 0
    for file in files:
        try:
            result = recogniser.recognise(read_clip(file, MAX_TAKE_S))
        except InputError as error:
            status = 2
            click.echo(f"Error: {error}", err=True)
            if as_json:
                click.echo(
                    _format_json(file, RecognitionResult(None, None, 0.0, None), error=str(error))
                )
        else:
            click.echo(_format_json(file, result) if as_json else _format_text(file, result))
    sys.exit(status)


def _format_json(file: str, result: RecognitionResult, **extra_fields: str) -> str:
    fields = {"file": file, "key": result.key, "best": result.best}
    confidence = round(result.confidence, 3)
    return json.dumps({**fields, "confidence": confidence, "reason": result.reason, **extra_fields})


def _format_text(file: str, result: RecognitionResult) -> str:
    if result.key is not None:
        name = escape_control_characters(file)
        return f"{name}: {result.key} (confidence {result.confidence:.2f})"
    nearest = "" if result.best is None else f"; nearest is {result.best}"
    return f"{escape_control_characters(file)}: no key ({result.reason}{nearest})"
