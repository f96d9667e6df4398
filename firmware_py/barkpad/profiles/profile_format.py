"""The profile file format. Nothing in it is compressed, executed or used as a path.

barkpad profile 1\\n
{"microphone": ..., "takes": [{"label": ..., "name": ..., "rate": ..., "samples": N}]}\\n
each take's N samples, as little-endian float32
the CRC-32 of all the above, little-endian

Format 2 adds "words": [{"label": ..., "pronunciations": [[PHONE, ...]]}] and "built_in": BOOLEAN.
A profile that needs neither is written as format 1, so that earlier releases can open it.
"""

import json
import re
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import voluptuous as vol

from barkpad.audio.clip import MAX_SAMPLE, MIN_RATE, Samples
from barkpad.errors import InputError, escape_control_characters
from barkpad.profiles.profile import (
    MAX_PROFILE_BYTES,
    MAX_SPELLED_WORDS,
    MAX_TAKE_S,
    MAX_TAKES,
    TAKE_RATE,
    Profile,
    check_limits,
    parse_label,
    to_storage_rate,
)
from barkpad.profiles.stored_clip import SAMPLE_DTYPE, StoredClip
from barkpad.recognition.phones import MAX_PHONES, MAX_PRONUNCIATIONS, PHONES, SpelledWord
from barkpad.recognition.takes import Take
from barkpad.spill_buffer import SpillBuffer

FORMAT = 2
MAGIC = b"barkpad profile "

_FIRST_LINE_PATTERN = re.compile(MAGIC + rb"([1-9]\d{0,8})\n")
_MAX_FIRST_LINE_BYTES = 32
_MAX_MANIFEST_BYTES = 8 << 20
_MAX_NAME_CHARS = 255
_CHECKSUM_BYTES = 4
_CHUNK_BYTES = 64 << 10

MAX_FILE_BYTES = MAX_PROFILE_BYTES + _MAX_MANIFEST_BYTES

_TAKE_SCHEMA = vol.Schema(
    {
        "label": str,
        "name": str,
        "rate": vol.All(int, vol.Range(MIN_RATE, TAKE_RATE)),
        "samples": vol.All(int, vol.Range(min=1)),
    },
    required=True,
)
_PRONUNCIATION_SCHEMA = vol.All([vol.All(str, vol.In(PHONES))], vol.Length(1, MAX_PHONES))
_WORD_SCHEMA = vol.Schema(
    {
        "label": str,
        "pronunciations": vol.All([_PRONUNCIATION_SCHEMA], vol.Length(1, MAX_PRONUNCIATIONS)),
    },
    required=True,
)
_MANIFEST_SCHEMA = vol.Schema(
    {
        "microphone": vol.Maybe(str),
        "takes": vol.All(list, vol.Length(max=MAX_TAKES), [_TAKE_SCHEMA]),
        vol.Optional("words", default=list): vol.All(
            list, vol.Length(max=MAX_SPELLED_WORDS), [_WORD_SCHEMA]
        ),
        vol.Optional("built_in", default=False): bool,
    },
    required=True,
)


class DamagedProfileError(InputError):
    """The data is truncated, corrupt or not a profile."""


class NewerProfileError(InputError):
    """The profile's format is from a later release."""


class Encoding:
    """The serialised `profile`, as a re-iterable sequence of chunks with one take in each.

    `size_bytes` is their total length. Raises InputError if `profile` exceeds a limit.
    """

    def __init__(self, profile: Profile) -> None:
        self._clips, entries = [], []
        for take in profile.takes:
            if not 0 < take.clip.duration_s <= MAX_TAKE_S:
                raise InputError(f"{take.name} is empty or over {MAX_TAKE_S:g} s. Record it again.")
            self._clips.append(clip := to_storage_rate(take.clip))
            if not _are_samples_valid(samples := clip.samples):
                raise InputError(
                    f"{take.name}: samples must be finite and within ±{MAX_SAMPLE:g}. Record it "
                    "again."
                )
            names = {"label": parse_label(take.label), "name": _sanitise_name(take.name)}
            entries.append({**names, "rate": clip.rate, "samples": len(samples)})
        microphone = profile.microphone and _sanitise_name(profile.microphone)
        additions = _encode_additions(profile)
        manifest = {"microphone": microphone, "takes": entries, **additions}
        text = json.dumps(manifest, ensure_ascii=False)
        header = b"%s%d\n%s" % (MAGIC, FORMAT if additions else 1, text.encode())
        self._header = (
            header + b" " * (-(len(header) + 1) % SAMPLE_DTYPE.itemsize) + b"\n"
        )  # aligns the floats
        self.size_bytes = len(self._header) + _compute_audio_bytes(entries) + _CHECKSUM_BYTES

    def __iter__(self) -> Iterator[bytes]:
        checksum = zlib.crc32(self._header)
        yield self._header
        for clip in self._clips:
            checksum = zlib.crc32(data := clip.samples.astype(SAMPLE_DTYPE).tobytes(), checksum)
            yield data
        yield checksum.to_bytes(_CHECKSUM_BYTES, "little")


def _encode_additions(profile: Profile) -> dict[str, Any]:
    """Return the manifest's fields of format 2, or none if `profile` needs none."""
    if len(profile.spelled_words) > MAX_SPELLED_WORDS:
        raise InputError(f"A profile holds at most {MAX_SPELLED_WORDS} spelled words. Add fewer.")
    words = [
        {"label": word.label, "pronunciations": word.pronunciations}
        for word in profile.spelled_words
    ]
    additions = {"words": words, "built_in": profile.extends_built_in}
    return additions if any(additions.values()) else {}


def _check_signature(file: SpillBuffer, source: str) -> int:
    """Check the magic, format number and size of `file`, and return the manifest's offset."""
    first_line = _FIRST_LINE_PATTERN.match(file.read(0, _MAX_FIRST_LINE_BYTES))
    if not first_line:
        raise DamagedProfileError(
            f"{source} is not a barkpad profile, or is damaged. Make one with `barkpad enroll`."
        )
    if int(first_line[1]) > FORMAT:
        raise NewerProfileError(
            f"{source} was made by a newer barkpad (format {int(first_line[1])}) and is left "
            "as it is. Upgrade barkpad, or use another profile."
        )
    if file.size_bytes > MAX_FILE_BYTES:
        raise DamagedProfileError(
            f"{source} is over {MAX_FILE_BYTES >> 20} MiB, too large for a profile."
        )
    return first_line.end()


def read_stream(stream: BinaryIO, source: str) -> Profile:
    """Buffer a pipe or socket `stream` and decode it. An oversized stream is rejected early."""
    file = SpillBuffer()
    while chunk := stream.read(_CHUNK_BYTES):
        file.append(chunk)
        _check_signature(file, source)
    return decode(file, source)


def decode(file: SpillBuffer, source: str) -> Profile:
    """Validate all of `file`, and return a profile whose takes read their audio from it on demand.

    `source` names the file in errors.
    """
    manifest_start = _check_signature(file, source)
    try:
        return _decode_body(file, manifest_start)
    except (ValueError, vol.Invalid, RecursionError) as error:
        cause = escape_control_characters(str(error)).partition(". ")[0][:100]
        raise DamagedProfileError(
            f"{source} is damaged ({cause}). Import an exported copy, or enrol again."
        ) from error


def _decode_body(file: SpillBuffer, manifest_start: int) -> Profile:
    header = file.read(0, _CHUNK_BYTES)
    if b"\n" not in header[manifest_start:]:
        header = file.read(0, _MAX_MANIFEST_BYTES)
    header = header[: (offset := header.index(b"\n", manifest_start) + 1)]
    manifest = _MANIFEST_SCHEMA(json.loads(header[manifest_start:]))
    if offset + _compute_audio_bytes(manifest["takes"]) + _CHECKSUM_BYTES != file.size_bytes:
        raise ValueError("wrong length")
    takes, checksum = [], zlib.crc32(header)
    for entry in manifest["takes"]:
        if entry["samples"] > MAX_TAKE_S * entry["rate"]:
            raise ValueError("a take is too long")
        data = file.read(offset, entry["samples"] * SAMPLE_DTYPE.itemsize)
        if not _are_samples_valid(np.frombuffer(data, SAMPLE_DTYPE)):
            raise ValueError("samples are non-finite or out of range")
        clip = StoredClip(file, offset, data, entry["rate"])
        takes.append(Take(parse_label(entry["label"]), clip, _sanitise_name(entry["name"])))
        offset, checksum = offset + len(data), zlib.crc32(data, checksum)
    if checksum != int.from_bytes(file.read(offset, _CHECKSUM_BYTES), "little"):
        raise ValueError("wrong checksum")
    words = tuple(
        SpelledWord(parse_label(entry["label"]), tuple(map(tuple, entry["pronunciations"])))
        for entry in manifest["words"]
    )
    microphone = manifest["microphone"] and _sanitise_name(manifest["microphone"])
    return Profile(tuple(takes), microphone, words, manifest["built_in"])


def _are_samples_valid(samples: Samples) -> bool:
    return bool(np.abs(samples).max() <= MAX_SAMPLE)


def _compute_audio_bytes(entries: list[dict[str, Any]]) -> int:
    """Return the size of the audio that the manifest `entries` describe, and check the limits."""
    size_bytes: int = sum(entry["samples"] for entry in entries) * SAMPLE_DTYPE.itemsize
    check_limits(len(entries), len({entry["label"] for entry in entries}), size_bytes)
    return size_bytes


def _sanitise_name(text: str) -> str:
    return escape_control_characters(text)[-_MAX_NAME_CHARS:]
