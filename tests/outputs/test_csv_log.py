import csv
import os
import resource
import stat
import threading
import time
from datetime import datetime

import pytest

from barkpad.outputs import open_outputs
from barkpad.settings.load import parse_settings
from helpers.delivery import deliver
from helpers.waiting import wait_until


@pytest.fixture
def log_path(tmp_path):
    return tmp_path / "entries.csv"


def open_csv_output(path, extra_settings=""):
    return open_outputs(
        parse_settings(f'outputs.stale_s = 15\n[outputs.csv]\npath="{path}"\n{extra_settings}')
    )


def read_rows(path, **dialect):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, **dialect))


def test_only_plain_numbers_are_written_unescaped(log_path):
    numbers = ["4729", "0", "12.50", ".5", "-3", "12345678901"]
    texts = [
        "007",
        "123456789012",
        "1234567890123456",
        "=1+1",
        "+44",
        "-A1",
        "@x",
        "1-2",
        "1e5",
        'a,"b"',
        "七",
        "٤",
    ]
    for entries in (numbers, texts):  # a restart adds no second heading
        with open_csv_output(log_path) as outputs:
            assert [deliver(outputs, entry) for entry in entries] == [None] * len(entries)
    assert [row["entry"] for row in read_rows(log_path)] == numbers + [f"'{text}" for text in texts]


def test_row_has_timestamp_and_file_is_group_readable(log_path):
    umask = os.umask(0o077)  # the service's
    try:
        with open_csv_output(log_path) as outputs:
            before_s = int(time.time())
            deliver(outputs, "1")
    finally:
        os.umask(umask)
    (row,) = read_rows(log_path)
    timestamp = datetime.strptime(row["time"] + row["zone"], "%Y-%m-%d %H:%M:%SUTC%z")
    assert before_s <= timestamp.timestamp() <= time.time()
    assert stat.S_IMODE(log_path.stat().st_mode) == 0o640


def test_decimal_comma_uses_semicolons_and_rejects_mixed_file(log_path):
    with open_csv_output(log_path, "decimal_comma = true") as outputs:
        deliver(outputs, "12.5")
    with open_csv_output(log_path) as outputs:
        assert "move it away" in deliver(outputs, "1.5")
        assert [row["entry"] for row in read_rows(log_path, delimiter=";")] == ["12,5"]
        log_path.unlink()
        assert deliver(outputs, "1.5") is None


def test_pin_mode_logs_only_verdicts(log_path):
    outputs = open_csv_output(log_path, "[pin]\nenabled = true")
    outputs.send_entry("0472")
    outputs.send_verdict(False)
    outputs.send_verdict(True, "=guest")
    outputs.close(timeout_s=15)
    logged = [(row["entry"], row["event"], row["name"]) for row in read_rows(log_path)]
    assert logged == [("", "denied", ""), ("", "granted", "'=guest")]


def test_full_disk_leaves_no_partial_row(log_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with open_csv_output(log_path) as outputs:
        deliver(outputs, "1")
        original_bytes = log_path.read_bytes()
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(original_bytes) + 22, limits[1]))
        try:
            error_message = deliver(outputs, "4729")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "File too large" in error_message
    assert log_path.read_bytes() == original_bytes


def test_row_after_truncated_row_starts_new_line(log_path):
    with open_csv_output(log_path) as outputs:
        deliver(outputs, "1")
        with log_path.open("a") as file:
            file.write("2027-01-02 10:00:00,47")
        deliver(outputs, "2")
    assert [(row["entry"], row["event"]) for row in read_rows(log_path)][1:] == [
        ("47", None),
        ("2", "entry"),
    ]


def test_missing_directory_error_names_path(tmp_path):
    with open_csv_output(tmp_path / "none/entries.csv") as outputs:
        assert f"cannot write {tmp_path}/none/entries.csv (No such file" in deliver(outputs, "1")


@pytest.mark.parametrize(
    ("separator", "extra_heading"), [(",", ""), (";", ""), (",", ",identity checked")]
)
def test_log_from_0_2_0_is_continued(log_path, separator, extra_heading):
    lines = [
        f"\ufefftime,entry,event,name,zone{extra_heading}",
        "2027-01-02 09:30:12,123456789012345,entry,,UTC+0100",
        "2027-01-02 09:30:20,'007,entry,,UTC+0100",
    ]
    original = "".join(f"{line}\r\n" for line in lines).replace(",", separator).encode()
    log_path.write_bytes(original)
    with open_csv_output(log_path, f"decimal_comma = {str(separator == ';').lower()}") as outputs:
        assert deliver(outputs, "472") is None
    assert log_path.read_bytes().startswith(original)
    added_cells = log_path.read_bytes().removeprefix(original).decode().split(separator)
    assert (len(added_cells), added_cells[1:3]) == (5, ["472", "entry"])


@pytest.mark.parametrize("stalled_function", ["pread", "fsync"])
def test_stalled_write_is_reported_and_rolled_back(log_path, monkeypatch, stalled_function):
    disk_responds, real_function = threading.Event(), getattr(os, stalled_function)

    def call_when_disk_responds(*arguments):
        disk_responds.wait()
        return real_function(*arguments)

    settings = parse_settings(f'outputs.stale_s = 0.5\n[outputs.csv]\npath = "{log_path}"')
    with open_outputs(settings) as outputs:
        wait_until(lambda: deliver(outputs, "1") is None)
        monkeypatch.setattr(os, stalled_function, call_when_disk_responds)
        try:
            assert "csv: stalled" in deliver(outputs, "472")
            assert "stalled" in outputs.get_health()["csv"]
        finally:
            disk_responds.set()
        wait_until(lambda: "dropped" in outputs.get_health()["csv"])
        assert [row["entry"] for row in read_rows(log_path)] == ["1"]
        wait_until(lambda: deliver(outputs, "472") is None)
        assert outputs.get_health() == {"csv": "ok"}
    assert [row["entry"] for row in read_rows(log_path)] == ["1", "472"]
