"""`barkpad spot`: every occurrence of a word in a long recording."""

import json
import os
from pathlib import Path

import click

from barkpad.audio.clip import Clip
from barkpad.audio.files import open_stream, read_clip
from barkpad.cli.options import NumberRange, make_json_option, profile_option, reject_unused_options
from barkpad.control.client import load_combined_profile
from barkpad.errors import InputError
from barkpad.harness.spotting import Hit, spot
from barkpad.profiles.profile import MAX_TAKE_S, parse_label

_MAX_TAKES = 8  # each is searched for in turn, and more add little


@click.command()
@click.argument("word")
@click.argument("recording")
@profile_option
@click.option(
    "--threshold",
    type=NumberRange(0, 1),
    help="The minimum score. Lower finds more, some of it false.  [default: 0.62 for one take]",
)
@make_json_option("each occurrence")
def command(
    word: str, recording: str, profile: Path | None, threshold: float | None, as_json: bool
) -> None:
    """Find every occurrence of WORD in RECORDING ("-" is standard input).

    WORD is a recording of the word, or a key of the profile.
    """
    takes = _load_word_clips(word, profile)[:_MAX_TAKES]
    count = 0
    with open_stream(recording) as stream:
        for hit in spot(takes, stream, stream.rate, threshold):
            count += 1
            click.echo(_format_json(hit) if as_json else _format_text(hit))
    advice = "" if count else " A lower --threshold finds looser matches."
    click.echo(f"Found {count}.{advice}", err=True)


def _load_word_clips(word: str, profile: Path | None) -> list[Clip]:
    looks_like_a_file = os.sep in word or Path(word).suffix
    if os.path.isfile(word) or (looks_like_a_file and not profile):
        reject_unused_options(["profile"], "is for a WORD that is a key, and this is a file")
        return [read_clip(word, MAX_TAKE_S)]
    label = parse_label(word)
    takes = load_combined_profile(profile).takes
    clips = [take.clip for take in takes if take.label == label]
    if not clips:
        keys = ", ".join(dict.fromkeys(take.label for take in takes))
        raise InputError(f"{label} is neither a file nor a key of the profile. Its keys: {keys}.")
    return clips


def _format_json(hit: Hit) -> str:
    times = {"start": round(hit.start_s, 2), "end": round(hit.end_s, 2)}
    return json.dumps({**times, "score": round(hit.score, 3)})


def _format_text(hit: Hit) -> str:
    return f"{_format_time(hit.start_s)} to {_format_time(hit.end_s)}  score {hit.score:.2f}"


def _format_time(time_s: float) -> str:
    minutes, seconds = divmod(round(time_s, 2), 60)
    return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:05.2f}"
