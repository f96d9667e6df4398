"""The PIN file as text: one record per line, or the single line `none`.

    scrypt crc=CRC32 SALT DIGEST DIGIT_COUNT EXPIRY_DATE [NAME]
    scrypt SALT DIGEST [DIGIT_COUNT [NAME]]                        (legacy, read only)

CRC32 covers the rest of its line, so corruption invalidates that record alone, and cannot extend
an expiry date or detach a PIN from its name. `-` is an absent DIGIT_COUNT or EXPIRY_DATE.
"""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from barkpad.profiles.people import parse_person_name

_EMPTY_FILE = "none"
_HASH_PATTERN = "(?P<salt>[0-9a-f]{32}) (?P<digest>[0-9a-f]{64})"
_DIGITS_PATTERN = "(?P<digits>[0-9]{1,2}|-)"
_NAME_PATTERN = "(?: (?P<name>.+))?"
_RECORD = re.compile(
    "scrypt crc=(?P<crc>[0-9a-f]{8}) "
    f"(?P<body>{_HASH_PATTERN} {_DIGITS_PATTERN} (?P<expires>[0-9-]+){_NAME_PATTERN})"
)
_LEGACY_RECORD = re.compile(f"scrypt {_HASH_PATTERN}(?: {_DIGITS_PATTERN}{_NAME_PATTERN})?")


@dataclass(frozen=True)
class PinHash:
    """`digits` is None if the length was not recorded. `expires` is the last valid date."""

    salt: bytes
    digest: bytes
    digits: int | None
    name: str | None = None
    expires: date | None = None


class PinTable(NamedTuple):
    pins: list[PinHash]
    corrupt_line_numbers: list[int]


def parse_pins(text: str) -> PinTable:
    """Parse each line of `text` independently. A blank file is corrupt at line 1."""
    table = PinTable([], [])
    if not text.strip():
        return PinTable([], [1])
    for line_number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if line not in ("", _EMPTY_FILE):
            try:
                table.pins.append(_parse_record(line))
            except ValueError:
                table.corrupt_line_numbers.append(line_number)
    return table


def format_pins(pins: Sequence[PinHash]) -> str:
    return ("\n".join(map(_format_record, pins)) or _EMPTY_FILE) + "\n"


def _parse_record(line: str) -> PinHash:
    expires = None
    if match := _RECORD.fullmatch(line):
        if match["crc"] != _compute_checksum(match["body"]):
            raise ValueError("checksum mismatch")
        if match["expires"] != "-":
            expires = date.fromisoformat(match["expires"])
    elif not (match := _LEGACY_RECORD.fullmatch(line)):
        raise ValueError("malformed record")
    return PinHash(
        bytes.fromhex(match["salt"]),
        bytes.fromhex(match["digest"]),
        None if match["digits"] in (None, "-") else int(match["digits"]),
        match["name"] and parse_person_name(match["name"]),
        expires,
    )


def _format_record(pin: PinHash) -> str:
    fields = [pin.salt.hex(), pin.digest.hex(), pin.digits or "-", pin.expires or "-", pin.name]
    body = " ".join(str(field) for field in fields if field)
    return f"scrypt crc={_compute_checksum(body)} {body}"


def _compute_checksum(body: str) -> str:
    return f"{zlib.crc32(body.encode()):08x}"
