"""Reads takes from a directory laid out as `LABEL_anything.wav` or `LABEL/anything.wav`."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from barkpad.audio.files import read_clip
from barkpad.errors import (
    InputError,
    WarningCallback,
    escape_control_characters,
    translate_os_error,
)
from barkpad.profiles.profile import MAX_TAKE_S, check_limits, parse_label, to_storage_rate
from barkpad.profiles.stored_clip import spill_clip
from barkpad.recognition.takes import Take
from barkpad.spill_buffer import SpillBuffer

log = logging.getLogger(__name__)

_AUDIO_SUFFIX = re.compile(
    r"\.(wav|wave|flac|ogg|oga|opus|mp3|mp2|aif|aiff|aifc|au|snd|caf|w64|rf64|bwf|sph|nist|voc"
    r"|avr|htk|ircam|sf|paf|pvf|sds|svx|8svx|wve|xi"
    r"|m4a|aac|wma|amr|3gp|webm|weba|mp4|m4b|mka|mkv|mov|wv)",
    re.IGNORECASE,
)
_IGNORED_PREFIXES = (".", "__MACOSX", "@eaDir", "lost+found")  # @eaDir is left by a Synology NAS
_LAYOUT_HINT = "Name takes LABEL_anything.wav, or put them in a directory for each label."


def list_directory(directory: Path) -> list[Path]:
    """Return the non-hidden entries of `directory` in natural order: take_2 before take_10."""
    with translate_os_error(f"read the directory {directory}", "Check the path"):
        visible_paths = [
            path for path in directory.iterdir() if not path.name.startswith(_IGNORED_PREFIXES)
        ]
    return sorted(visible_paths, key=lambda path: (_get_natural_sort_key(path.name), path.name))


def list_audio_files(directory: Path) -> list[Path]:
    """Return the files in `directory` that have an audio extension, in natural order."""
    return list(filter(_is_recording, list_directory(directory)))


def _is_recording(path: Path) -> bool:
    return bool(_AUDIO_SUFFIX.fullmatch(path.suffix)) and path.is_file()


def list_labelled_files(
    directory: Path, warn: WarningCallback = log.warning
) -> list[tuple[str, Path]]:
    """Return (label, path) for each recording in `directory`. Invalid labels go to `warn`."""
    labelled_paths = []
    for entry in list_directory(directory):
        if _is_recording(entry):
            text, paths = entry.stem.partition("_")[0], [entry]
        elif entry.is_dir():
            text, paths = entry.name, list_audio_files(entry)
        else:
            continue
        try:
            labelled_paths += [(parse_label(text), path) for path in paths]
        except InputError as error:
            warn(f"Skipped {escape_control_characters(str(entry))}: {error}")
    return labelled_paths


def read_labelled_files(
    labelled_paths: Iterable[tuple[str, Path]], directory: Path, warn: WarningCallback = log.warning
) -> Iterator[Take]:
    """Yield a take at the storage rate for each path, named relative to `directory`.

    An unreadable file is skipped and reported to `warn`.
    """
    for label, path in labelled_paths:
        try:
            clip = read_clip(path, MAX_TAKE_S)
        except InputError as error:
            warn(str(error))
        else:
            yield Take(
                label,
                to_storage_rate(clip),
                escape_control_characters(str(path.relative_to(directory))),
            )


def read_takes(
    directory: Path, keys: Sequence[str] = (), warn: WarningCallback = log.warning
) -> list[Take]:
    """Return the takes of `keys` in `directory`, or of every label if `keys` is empty.

    An unreadable file goes to `warn`. InputError is raised if a key has no readable take.
    """
    if hidden_keys := [key for key in keys if key.startswith(".")]:
        raise InputError(
            f"Files named after {hidden_keys[0]!r} are hidden. Enrol the key under another name, "
            "then change that with `barkpad profile rename OLD NEW`."
        )
    labelled_paths = list_labelled_files(directory, warn)
    if not labelled_paths:
        raise InputError(f"There are no recordings in {directory}. {_LAYOUT_HINT}")
    requested_labels = {parse_label(key) for key in keys} or {label for label, _ in labelled_paths}
    labelled_paths = [(label, path) for label, path in labelled_paths if label in requested_labels]
    takes, file = [], SpillBuffer()
    for take in read_labelled_files(labelled_paths, directory, warn):
        takes.append(replace(take, clip=spill_clip(take.clip, file)))
        check_limits(len(labelled_paths), len(requested_labels), file.size_bytes)
    if missing := sorted(requested_labels - {take.label for take in takes}):
        raise InputError(
            f"{directory} has no readable take of {', '.join(missing)}. {_LAYOUT_HINT}"
        )
    return takes


def _get_natural_sort_key(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold())
