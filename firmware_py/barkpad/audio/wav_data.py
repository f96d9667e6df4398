"""Reads a WAV's data chunk incrementally, even if its header declares the wrong length.

FFmpeg would silently stop at a stale length, and buffers the first 64 KiB of a pipe.
"""

import io
import re
from collections.abc import Iterator

from barkpad.errors import InputError

_MIN_PLACEHOLDER_BYTES = 0x7F000000  # arecord, sox and espeak declare about 2 GiB in a pipe
_LENGTH_TOLERANCE_BYTES = 4096  # some recorders count the header as data
_MAX_CHUNK_BYTES = 1 << 24
_READ_BYTES = 1 << 16
_TRAILING_TAG_PATTERN = re.compile(rb"\0?(?:[A-Za-z_][\w ]{3}...\0|ID3|TAG|APETAGEX)", re.DOTALL)


def read_header(source: io.BufferedReader) -> tuple[bytes, int]:
    """Read `source` from after "WAVE" to the first sample.

    Return a minimal WAV header with the same format, and the declared data length in bytes.
    """
    format_chunk = b""
    while len(chunk := source.read(8)) == 8:
        size = int.from_bytes(chunk[4:], "little")
        if chunk[:4] == b"data":
            return b"RIFF\0\0\0\0WAVE" + format_chunk + b"data\0\0\0\0", size
        body = source.read(min(size + size % 2, _MAX_CHUNK_BYTES))
        if chunk[:4] == b"fmt ":
            format_chunk = chunk + body
    raise EOFError


def read_data_chunk(source: io.BufferedReader, declared_bytes: int, name: str) -> Iterator[bytes]:
    """Yield the sample bytes of `source`. Raise EOFError if it ends well before `declared_bytes`.

    Bytes past `declared_bytes` are audio too, unless they are a tag. `name` is used in errors.
    """
    if 0 < (remaining_bytes := declared_bytes) < _MIN_PLACEHOLDER_BYTES:
        while data := source.read1(min(remaining_bytes, _READ_BYTES)):
            remaining_bytes -= len(data)
            yield data
        if remaining_bytes > _LENGTH_TOLERANCE_BYTES:
            raise EOFError
        trailer = source.read(_READ_BYTES)
        if b"WAVEfmt " in trailer:
            raise InputError(f"{name} is several WAV files end to end. Give each by itself.")
        if _TRAILING_TAG_PATTERN.match(trailer):
            return
        yield trailer
    while data := source.read1(_READ_BYTES):
        yield data
