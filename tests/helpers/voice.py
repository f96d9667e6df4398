"""The synthetic voice, as takes, directories, profiles and recordings."""

from dataclasses import replace
from pathlib import Path

import soundfile

from barkpad.demo.voice import (
    CONTROLS,
    DIGITS,
    OTHERS,
    RATE,
    build_enrolment_takes,
    build_test_takes,
    load_word_clips,
    render_speech,
)
from barkpad.profiles import store
from barkpad.profiles.profile import Profile

__all__ = [
    "CONTROLS",
    "DIGITS",
    "OTHERS",
    "RATE",
    "build_enrolment_takes",
    "build_test_takes",
    "load_word_clips",
    "render_speech",
    "write_clip",
    "write_profile",
    "write_speech",
    "write_take_directory",
]


def write_clip(path, clip, subtype=None):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, clip.samples, clip.rate, subtype)
    return path


def write_speech(path, labels, **options):
    """Write `render_speech(labels, **options)` to `path`, and return that."""
    return write_clip(path, render_speech(labels, **options))


def write_take_directory(directory, takes=None):
    """Write LABEL_N.wav for each of `takes`, by default the ten digits' enrolment takes."""
    for take in build_enrolment_takes() if takes is None else takes:
        write_clip(Path(directory) / take.name, take.clip)
    return Path(directory)


def write_profile(path, labels=DIGITS, microphone=None):
    store.save(Path(path), Profile(tuple(build_enrolment_takes(labels)), microphone))
    return Path(path)


def write_takes(path, takes):
    store.save(Path(path), Profile(tuple(takes)))
    return Path(path)


def build_relabelled_takes(label, word):
    """Return the enrolment takes of `word`, labelled `label`."""
    return [replace(take, label=label) for take in build_enrolment_takes([word])]
