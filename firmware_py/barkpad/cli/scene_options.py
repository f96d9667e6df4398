"""The options of `barkpad eval` that set the acoustic scene."""

import dataclasses
import functools
from typing import Any

import click

from barkpad.cli.options import EXISTING_PATH_TYPE, Command, NumberRange, reject_unused_options
from barkpad.harness.corpus import read_sounds
from barkpad.harness.scene import ECHO_DB, MUSIC_DB, TALK_DB, Scene

_DB: dict[str, Any] = {"metavar": "DB", "show_default": True}
_ATTENUATION: dict[str, Any] = {"type": NumberRange(-20, 120), **_DB}
_ECHO: dict[str, Any] = {"type": NumberRange(-60, 30), "default": ECHO_DB, **_DB}


def add_scene_options(command: Command) -> Command:
    """Add the options, and pass `command` a `scene` and `survey`, the value of --scenes."""

    @click.option(
        "--snr", "snr_db", **_ATTENUATION, help="Add steady noise this far under the words."
    )
    @click.option(
        "--noise", type=EXISTING_PATH_TYPE, help="Recordings of noise, for --snr.  [default: pink]"
    )
    @click.option(
        "--talk", type=EXISTING_PATH_TYPE, help="Recordings of talk, to play behind the words."
    )
    @click.option("--talk-db", **_ATTENUATION, default=TALK_DB, help="How far under the words.")
    @click.option("--music", type=EXISTING_PATH_TYPE, help="Recordings of music, likewise.")
    @click.option("--music-db", **_ATTENUATION, default=MUSIC_DB, help="How far under the words.")
    @click.option(
        "--room", type=EXISTING_PATH_TYPE, help="Impulse responses of rooms, to echo the words."
    )
    @click.option("--echo-db", **_ECHO, help="The echo's level over the direct sound.")
    @click.option("--run-together", is_flag=True, help="Say the words with next to no pauses.")
    @click.option("--scenes", "survey", is_flag=True, help="Try each of these alone, as a table.")
    @functools.wraps(command)
    def with_scene(**options: Any) -> None:
        fields = {field.name: options.pop(field.name) for field in dataclasses.fields(Scene)}
        if options["survey"]:
            single_scene_options = (
                "snr_db echo_db run_together chatter distances report min_accuracy"
            )
            reject_unused_options(
                single_scene_options.split(), "is for a single scene. Leave out --scenes"
            )
        elif fields["snr_db"] is None:
            reject_unused_options(["noise"], "needs a level. Add, for example, `--snr 20`")
        for level, name in ("talk_db", "talk"), ("music_db", "music"), ("echo_db", "room"):
            if not fields[name]:
                reject_unused_options([level], f"needs recordings. Add `--{name} PATH`")
        for name in ("noise", "talk", "music", "room"):
            fields[name] = read_sounds(fields[name])
        command(scene=Scene(**fields), **options)

    return with_scene
