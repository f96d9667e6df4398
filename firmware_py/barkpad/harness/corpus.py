"""Finds the speakers and labelled recordings in a corpus directory."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from barkpad.audio.clip import Clip
from barkpad.audio.files import open_stream
from barkpad.errors import InputError, WarningCallback, escape_control_characters
from barkpad.profiles.profile import to_storage_rate
from barkpad.profiles.take_directory import list_audio_files, list_directory, list_labelled_files
from barkpad.recognition.takes import KEYPAD_WORDS, Take

LabelledFiles = list[tuple[str, Path]]
SpeakerLayout = Literal["auto", "one", "many"]

_MAX_DEPTH = 4  # deep enough for corpus/language/speaker/label, and stops symlink loops
_MAX_SOUNDS_S = 600.0
_FSDD_NAME = re.compile(r"[^_]+_(?P<speaker>[^_]+)_\d+")
_KEY_PATTERN = re.compile("|".join([r"\d", *KEYPAD_WORDS]))


@dataclass(frozen=True)
class Speaker:
    """One speaker's (label, path) pairs.

    They are unread, so that one speaker is loaded at a time.
    """

    name: str
    directory: Path
    files: LabelledFiles


def find_speakers(directory: Path, layout: SpeakerLayout, warn: WarningCallback) -> list[Speaker]:
    """Return the speakers under `directory`. `layout` resolves ambiguous names.

    Raise InputError if there are none, or if `layout` is "auto" and the names are ambiguous.
    """
    speakers = list(_walk_speakers(directory, directory, layout, warn))
    if not speakers:
        raise InputError(
            f"There are no recordings in {escape_control_characters(str(directory))}. Name them "
            "LABEL_anything.wav or LABEL/anything.wav, in a directory for each speaker if "
            "there are several."
        )
    return speakers


def _walk_speakers(
    directory: Path, root: Path, layout: SpeakerLayout, warn: WarningCallback
) -> Iterator[Speaker]:
    relative_path = directory.relative_to(root)
    if len(relative_path.parts) > _MAX_DEPTH:
        return
    name = escape_control_characters(
        str(relative_path) if relative_path.parts else root.resolve().name
    )
    subdirectories = _list_subdirectories(directory)
    if (
        layout != "one"
        and not list_audio_files(directory)
        and _are_speaker_directories(subdirectories, layout)
    ):
        for subdirectory in subdirectories:
            yield from _walk_speakers(subdirectory, root, "auto", warn)
    elif files := list_labelled_files(directory, warn):
        by_name = _group_by_speaker_name(files, layout) or {name: files}
        for speaker, speaker_files in sorted(by_name.items()):
            yield Speaker(speaker, directory, speaker_files)


def _list_subdirectories(directory: Path) -> list[Path]:
    return [entry for entry in list_directory(directory) if entry.is_dir()]


def _are_speaker_directories(directories: list[Path], layout: SpeakerLayout) -> bool:
    """Return True for SPEAKER/LABEL_take.wav, and False for LABEL/anything.wav."""
    stems = [[path.stem for path in list_audio_files(directory)] for directory in directories]
    if layout == "many" or not any(stems):
        return True
    prefixes = [{stem.partition("_")[0] for stem in group if "_" in stem} for group in stems]
    if all(len(group) < 2 for group in prefixes):
        return False
    directories_are_keys = any(_KEY_PATTERN.fullmatch(directory.name) for directory in directories)
    prefixes_are_keys = any(map(_KEY_PATTERN.fullmatch, set().union(*prefixes)))
    if directories_are_keys == prefixes_are_keys:
        raise InputError(
            f"The directories in {escape_control_characters(str(directories[0].parent))} could be "
            "keys or speakers. Add `--speakers one` if they are keys, or `--speakers many`."
        )
    return prefixes_are_keys


def _group_by_speaker_name(files: LabelledFiles, layout: SpeakerLayout) -> dict[str, LabelledFiles]:
    """Group `files` named LABEL_SPEAKER_TAKE by speaker. Return {} for other names."""
    groups: dict[str, LabelledFiles] = {}
    for label, path in files:
        match = _FSDD_NAME.fullmatch(path.stem)
        if not match or layout == "one":
            return {}
        groups.setdefault(escape_control_characters(match["speaker"]), []).append((label, path))
    # Neither a date nor the word spelt out, as in 7_seven_1.wav, is a speaker.
    is_ambiguous = any(
        name.isdigit() or len(dict(speaker_files)) < 2 for name, speaker_files in groups.items()
    )
    return {} if is_ambiguous and layout == "auto" else groups


def find_recordings(path: Path | None) -> list[Path]:
    """Return `path` if it is a file, every audio file under it if a directory, or [] if None."""

    def list_recursively(directory: Path, depth: int) -> list[Path]:
        subdirectories = _list_subdirectories(directory) if depth else []
        return list_audio_files(directory) + [
            file
            for subdirectory in subdirectories
            for file in list_recursively(subdirectory, depth - 1)
        ]

    if not path or not path.is_dir():
        return [path] if path else []
    if recordings := list_recursively(path, _MAX_DEPTH):
        return recordings
    raise InputError(
        f"There are no recordings in {escape_control_characters(str(path))}. Check the path."
    )


def read_sounds(path: Path | None) -> tuple[Clip, ...]:
    """Read the recordings at `path`, up to _MAX_SOUNDS_S seconds in total."""
    clips, remaining_s = [], _MAX_SOUNDS_S
    for file in find_recordings(path):
        with open_stream(file) as stream:
            clips.append(to_storage_rate(stream.read_prefix(remaining_s)))
        if clips[-1].samples.std() < 1e-7:
            raise InputError(f"{stream.name} is silent. Leave it out, or record it again.")
        if (remaining_s := remaining_s - stream.read_s) <= 0:
            break
    return tuple(clips)


def remove_duplicates(takes: Iterable[Take], warn: WarningCallback) -> list[Take]:
    """Drop takes with identical samples, so that a tested take is never also enrolled."""
    by_digest: dict[bytes, Take] = {}
    for take in takes:
        first = by_digest.setdefault(hashlib.blake2b(take.clip.samples.tobytes()).digest(), take)
        if first is not take:
            warn(f"Left out {take.name} ({take.label}): it is a copy of {first.name}.")
    return list(by_digest.values())
