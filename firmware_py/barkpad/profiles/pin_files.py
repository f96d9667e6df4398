"""Stores the PIN hashes and the count of consecutive failures in the state directory."""

import logging
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from statistics import mode

from barkpad.errors import BarkpadError, InputError, WarningCallback
from barkpad.profiles import store
from barkpad.profiles.people import parse_person_name
from barkpad.profiles.pin_format import PinHash, PinTable, format_pins, parse_pins
from barkpad.profiles.wall_clock import get_trusted_date

log = logging.getLogger(__name__)

MIN_DIGITS, MAX_DIGITS = 4, 64

_MAX_PINS = 100
_SALT_BYTES = 16
# 16 MiB: scrypt's setting for interactive logins, and as much as a Pi Zero can spare.
_SCRYPT_COST = 2**14
_UNTRUSTED_CLOCK_WARNING = (
    "The system clock is not confirmed by NTP or a real-time clock, so every PIN with an expiry "
    "date is denied. Connect the network and check `timedatectl`."
)


def hash_pin(pin: str, salt: bytes) -> bytes:
    """Return the 32-byte scrypt digest of `pin` with `salt`."""
    import hashlib  # deferred: it loads OpenSSL, which only PIN mode needs

    return hashlib.scrypt(pin.encode(), salt=salt, n=_SCRYPT_COST, r=8, p=1, dklen=32)


def find_matching_pin(pins: Sequence[PinHash], text: str) -> PinHash | None:
    """Return the record in `pins` for `text`, whether or not it has expired.

    Records share a salt, so this costs one hash, plus one for each corrupt legacy salt.
    """
    import hmac

    digests = {salt: hash_pin(text, salt) for salt in {pin.salt for pin in pins}}
    return next((pin for pin in pins if hmac.compare_digest(pin.digest, digests[pin.salt])), None)


def is_valid_today(pin: PinHash) -> bool:
    """A PIN with an expiry date is invalid while the date is unknown."""
    if pin.expires is None:
        return True
    today = get_trusted_date()
    return today is not None and today <= pin.expires


def validate_pin(pin: str, entry_length: int = 0, entry_pattern: str = "") -> None:
    """Raise InputError unless a keypad with `entry_length` and `entry_pattern` can submit `pin`.

    0 and "" impose no constraint. No message quotes `pin`.
    """
    if not re.fullmatch(f"[0-9]{{{MIN_DIGITS},{MAX_DIGITS}}}", pin):
        raise InputError(
            f"A PIN is {MIN_DIGITS} to {MAX_DIGITS} of the digits 0-9, and nothing else."
        )
    if entry_length not in (0, len(pin)):
        raise InputError(
            f"keypad.length is {entry_length}, so a PIN must have exactly {entry_length} digits. "
            "Choose such a PIN, or change keypad.length and restart barkpad first."
        )
    if entry_pattern and not re.fullmatch(entry_pattern, pin):
        raise InputError(
            f"The PIN does not match keypad.pattern, which is '{entry_pattern}'. "
            "Choose one that does, or change keypad.pattern and restart barkpad first."
        )


def parse_expiry_date(text: str) -> date:
    """Parse `text` as an ISO 8601 date that is not in the past."""
    try:
        expiry_date = date.fromisoformat(text.strip())
    except ValueError:
        raise InputError(f"expires must be a date as YYYY-MM-DD, not {text[:40]!r}.") from None
    if expiry_date < (today := date.today()):
        raise InputError(f"expires must be today ({today}) or later, not {expiry_date}.")
    return expiry_date


@dataclass(frozen=True)
class PinFiles:
    """A write keeps every valid record. It drops corrupt lines, and reports them to `warn`."""

    directory: Path

    def set(
        self,
        pin: str,
        name: str | None = None,
        expires: date | None = None,
        warn: WarningCallback = log.warning,
    ) -> None:
        """Replace the PIN called `name`, or the unnamed one. `expires` is its last valid date."""
        validate_pin(pin)
        name = None if name is None else parse_person_name(name)
        with store.lock_directory(self.directory):
            table = self._read_table()
            other_pins = [other for other in table.pins if other.name != name]
            if find_matching_pin(other_pins, pin):  # a shared PIN could not be revoked
                raise InputError("Someone else has that PIN. Choose another.")
            if len(other_pins) >= _MAX_PINS:
                raise InputError(f"There are {_MAX_PINS} PINs already. Clear one first.")
            salt = (
                mode(other.salt for other in other_pins) if other_pins else os.urandom(_SALT_BYTES)
            )
            self._write_pins(
                [*other_pins, PinHash(salt, hash_pin(pin, salt), len(pin), name, expires)]
            )
        self._warn_of_dropped_lines(table, warn)
        if expires and not get_trusted_date():
            warn(_UNTRUSTED_CLOCK_WARNING)
        self.save_failure_count(0)

    def clear(self, name: str | None = None, warn: WarningCallback = log.warning) -> None:
        """Remove the PIN called `name`, or all PINs."""
        with store.lock_directory(self.directory):
            if name is None:
                self._write_pins([])
            elif not self.remove_named(parse_person_name(name).__eq__, warn):
                raise InputError(f"No PIN is called {name!r}. See `barkpad pin list`.")

    def remove_named(self, predicate: Callable[[str], bool], warn: WarningCallback) -> list[str]:
        """Remove the PINs whose name satisfies `predicate`, and return those names.

        The caller must hold the directory's lock.
        """
        table = self._read_table()
        names = [pin.name for pin in table.pins if pin.name and predicate(pin.name)]
        if names:
            self._write_pins([pin for pin in table.pins if pin.name not in names])
            self._warn_of_dropped_lines(table, warn)
        return names

    def load(self, warn: WarningCallback = lambda _: None) -> list[PinHash]:
        """Return the intact records, at least one. `warn` receives why any PIN is unusable."""
        table = self._read_table()
        if table.corrupt_line_numbers:
            message = (
                f"{self._describe_corruption(table)}, so the PIN stored there is denied. "
                "Run `barkpad pin set` to set it again, with --name if it had one."
            )
            if not table.pins:
                raise BarkpadError(message)
            warn(f"{message} The other PINs are intact.")
        if not table.pins:
            raise BarkpadError("No PIN is set, so every entry is denied. Run `barkpad pin set`.")
        if any(pin.expires for pin in table.pins) and not get_trusted_date():
            warn(_UNTRUSTED_CLOCK_WARNING)
        return table.pins

    def load_failure_count(self) -> int:
        """Return the number of consecutive wrong PINs, or raise BarkpadError if it is corrupt."""
        fix = "Run `barkpad pin reset-tries`."
        if (text := self._read_text("tries", fix)) is None:
            return 0
        if not re.fullmatch("[0-9]{1,12}", text.strip()):
            raise BarkpadError(f"{self.directory / 'tries'} is damaged. {fix}")
        return int(text)

    def get_failure_file_signature(self) -> object:
        """Return a value that changes whenever the failure count is written."""
        return store.get_file_signature(self.directory / "tries")

    def save_failure_count(self, failure_count: int) -> None:
        with store.lock_directory(self.directory):
            store.replace_files([f"{failure_count}\n".encode()], self.directory / "tries")

    def _read_table(self) -> PinTable:
        fix = "Check its permissions, or run `barkpad pin clear` to remove every PIN."
        text = self._read_text("pin", fix)
        return PinTable([], []) if text is None else parse_pins(text)

    def _write_pins(self, pins: Sequence[PinHash]) -> None:
        store.replace_files([format_pins(pins).encode()], self.directory / "pin")

    def _describe_corruption(self, table: PinTable) -> str:
        line_numbers = ", ".join(map(str, table.corrupt_line_numbers[:_MAX_PINS]))
        return f"{self.directory / 'pin'} is damaged at line {line_numbers}"

    def _warn_of_dropped_lines(self, table: PinTable, warn: WarningCallback) -> None:
        if table.corrupt_line_numbers:
            warn(
                f"{self._describe_corruption(table)}. The damaged text is now removed. "
                "Set again any PIN that is missing from `barkpad pin list`."
            )

    def _read_text(self, file_name: str, fix: str) -> str | None:
        """Return None if `file_name` does not exist. `fix` ends the message of a read error."""
        path = self.directory / file_name
        try:
            return path.read_text("utf-8-sig", "replace")
        except FileNotFoundError:
            return None
        except OSError as error:
            raise BarkpadError(f"Cannot read {path}: {error.strerror}. {fix}") from None
