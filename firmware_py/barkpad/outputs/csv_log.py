"""Appends each entry or record to a CSV file that a spreadsheet opens without altering it."""

import codecs
import csv
import io
import logging
import os
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from itertools import count
from pathlib import Path

from barkpad.events import Record
from barkpad.outputs.output import Message, Output, OutputError
from barkpad.settings import CsvSettings, FieldSettings

log = logging.getLogger(__name__)

# `entry` is not the last column, so a row truncated by a power cut is visibly incomplete.
_ENTRY_COLUMNS = ["time", "entry", "event", "name", "zone", "id"]
_ACCEPTED_ENTRY_HEADERS = [_ENTRY_COLUMNS, _ENTRY_COLUMNS[:-1]]  # a log without `id` stays so
_MAX_HEADER_LENGTH = 4096
_FILE_MODE = 0o640
_NUMBER_PATTERN = re.compile(r"-?(?:0|[1-9][0-9]*|(?=\.))(?:\.[0-9]+)?")
_MAX_NUMERIC_DIGITS = 11  # Excel shows any more in exponent form, and saves them as shown


class CsvLogOutput(Output):
    """Has a column for each of `form_fields`, if there are any.

    The file is opened for each row, so it can be moved or deleted at any time. A log with other
    columns is renamed before the first new row, and is never rewritten.
    """

    name = "csv"
    can_withdraw = True

    def __init__(self, settings: CsvSettings, form_fields: Sequence[FieldSettings] = ()) -> None:
        self._settings = settings
        self._form_fields = form_fields
        self._has_tolerances = any(field.tolerance for field in form_fields)
        self._delimiter = ";" if settings.decimal_comma else ","
        self._columns = _ENTRY_COLUMNS
        if form_fields:
            headings = (
                f"{field.name} ({field.unit})" if field.unit else field.name
                for field in form_fields
            )
            tolerance_columns = ["out_of_tolerance"] * self._has_tolerances
            self._columns = ["time", *headings, *tolerance_columns, "event", "zone", "id"]

    def start(self) -> None:
        self._append_row(None)

    def deliver(self, message: Message) -> None:
        self._append_row(message)

    def _format_message(self, message: Message, column_count: int) -> bytes:
        now = datetime.now().astimezone()
        if message.record:
            cells = [*self._format_values(message.record), message.event_type]
        else:
            entry, name = self._escape_cell(message.text), self._escape_cell(message.pin_name)
            cells = [entry, message.event_type, name]
        cells = [f"{now:%F %T}", *cells, f"UTC{now:%z}", message.id]
        return self._format_row(*cells[:column_count])

    def _format_values(self, record: Record) -> Iterator[str]:
        """Yield the cell of each field, and then the names of those out of tolerance."""
        for field in self._form_fields:
            value = record.fields[field.name]
            if field.is_quantity and not field.length:  # so that "07" and "+7" can be summed
                value = f"{Decimal(value):f}"
            is_plain_word = value.isalpha() and value.casefold() not in ("true", "false")
            yield value if is_plain_word else self._escape_cell(value)
        if self._has_tolerances:
            yield ", ".join(record.out_of_tolerance)

    def _escape_cell(self, text: str) -> str:
        """Prefix `text` with an apostrophe unless it is a number that spreadsheets preserve.

        The prefix stops 007 from losing its zeros, 1-2 from being a date and =A1 a formula.
        """
        if _NUMBER_PATTERN.fullmatch(text) and sum(map(str.isdigit, text)) <= _MAX_NUMERIC_DIGITS:
            return text.replace(".", ",") if self._settings.decimal_comma else text
        return text and f"'{text}"

    def _format_row(self, *cells: str) -> bytes:
        row = io.StringIO()
        csv.writer(row, delimiter=self._delimiter).writerow(cells)
        return row.getvalue().encode()

    def _append_row(self, message: Message | None) -> None:
        """Write the header if the file is empty, and then the row of `message`, if given."""
        path = Path(self._settings.path)
        try:
            if not (column_count := self._count_matching_columns(path)):
                if not message:
                    return
                _archive_log(path)
                column_count = len(self._columns)
            with open(path, "a+b", buffering=0) as file:
                original_size, data = file.tell(), b""
                if not original_size:
                    os.fchmod(file.fileno(), _FILE_MODE)  # the service's umask would hide it
                    data = codecs.BOM_UTF8 + self._format_row(*self._columns)  # a BOM for Excel
                elif os.pread(file.fileno(), 1, original_size - 1) != b"\n":
                    data = b"\r\n"
                if message:
                    data += self._format_message(message, column_count)
                _append_or_roll_back(file, data, original_size, message)
        except OSError as error:
            raise OutputError(
                f"cannot write {path} ({error.strerror}); check the disk and outputs.csv.path. "
                "The service may write only in /var/log/barkpad"
            ) from error

    def _count_matching_columns(self, path: Path) -> int:
        """Return how many columns to write to `path`, or 0 if it is a log with other columns.

        A user's own columns may follow the expected ones. Raise OutputError if it is no log.
        """
        if not (path.is_file() and path.stat().st_size):
            return len(self._columns)
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            header = next(
                csv.reader([file.readline(_MAX_HEADER_LENGTH)], delimiter=self._delimiter), []
            )
        accepted_headers = [self._columns] if self._form_fields else _ACCEPTED_ENTRY_HEADERS
        for columns in accepted_headers:
            if header[: len(columns)] == columns:
                return len(columns)
        if header[:1] == ["time"] and {"event", "zone"} <= set(header):
            return 0
        raise OutputError(f"{path} has other columns or separators; move it away")


def _archive_log(path: Path) -> None:
    """Rename `path`, such as entries.csv, to the first free of entries.1.csv, entries.2.csv..."""
    path = path.resolve()  # a symbolic link then leads to the new log
    candidates = (path.with_name(f"{path.stem}.{number}{path.suffix}") for number in count(1))
    archive_path = next(candidate for candidate in candidates if not os.path.lexists(candidate))
    path.rename(archive_path)
    log.warning("The CSV log's columns have changed. Its earlier rows are in %s.", archive_path)


def _append_or_roll_back(
    file: io.FileIO, data: bytes, original_size: int, message: Message | None
) -> None:
    """Append and sync `data`. On an I/O error or a stale `message`, restore `original_size`."""
    try:
        _raise_if_stale(message)
        while data:
            data = data[file.write(data) :]
        os.fsync(file.fileno())
        _raise_if_stale(message)
    except (OSError, OutputError):
        file.truncate(original_size)
        os.fsync(file.fileno())
        raise


def _raise_if_stale(message: Message | None) -> None:
    if message and not message.remaining_s:
        raise OutputError("writing took longer than outputs.stale_s, so an entry was dropped")
