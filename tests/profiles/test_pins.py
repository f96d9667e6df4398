"""The PIN file and the `pin` commands: corruption, deletion, length and expiry."""

import ctypes
import os
import pty
import shutil
import subprocess
import sys
from datetime import date, datetime
from types import SimpleNamespace

import pytest

from barkpad.cli import checks
from barkpad.errors import InputError
from barkpad.events import Entry
from barkpad.profiles.library import Library
from barkpad.profiles.pin_files import find_matching_pin
from helpers import voice
from helpers.device import PIN_MODE

YEAR = date.today().year + 1


@pytest.fixture
def library():
    library = Library()
    for pin, name in (("0472", None), ("1358", "guest"), ("9135", "Ann")):
        library.set_pin(pin, name)
    return library


@pytest.fixture
def set_clock(monkeypatch, tmp_path):
    """Mock the system time, adjtimex(2) and the RTC's sysfs file."""
    from barkpad.profiles import wall_clock

    def apply(local_time, is_synchronised=True, rtc_offset_s=None):
        def mock_adjtimex(reference):
            reference._obj.maxerror = 500_000 if is_synchronised else 16_000_000
            return 0 if is_synchronised else 5

        now_s = datetime.fromisoformat(local_time).timestamp()
        libc = SimpleNamespace(adjtimex=mock_adjtimex)
        monkeypatch.setattr(wall_clock, "time", SimpleNamespace(time=lambda: now_s))
        monkeypatch.setattr(
            wall_clock, "ctypes", SimpleNamespace(CDLL=lambda _: libc, byref=ctypes.byref)
        )
        monkeypatch.setattr(wall_clock, "RTC_TIME_PATH", tmp_path / "since_epoch")
        if rtc_offset_s is not None:
            wall_clock.RTC_TIME_PATH.write_text(f"{now_s + rtc_offset_s:.0f}\n")

    return apply


def get_names(library):
    return [pin.name for pin in library.pins.load()]


def submit_pin(pad, pin):
    """Return the name of the resulting event."""
    pad.device.dispatch_events([Entry(pin, pad.device.time_s)])
    return [event["event"] for event in pad.events if event["event"] != "state"][-1]


def test_damaged_line_affects_only_its_own_pin(library, run_barkpad, make_device, state_directory):
    lines = (state_directory / "pin").read_bytes().split(b"\n")
    lines[1] = lines[1][:30] + b"\xff\0" + lines[1][32:]
    (state_directory / "pin").write_bytes(b"\n".join(lines))
    pad = make_device(PIN_MODE)
    assert [submit_pin(pad, pin) for pin in ("0472", "1358")] == ["granted", "denied"]
    finding = checks._check_pins(4)
    assert (finding.grade, "damaged at line 2" in finding.text) == (checks.Severity.FAIL, True)
    assert "line 2" in run_barkpad("pin", "set", "--name", "guest", input=b"2468").stderr
    assert [submit_pin(pad, pin) for pin in ("0472", "2468", "9135")] == ["granted"] * 3
    assert checks._check_pins(4).grade is checks.Severity.OK


def test_no_bit_flip_alters_a_record(library, state_directory):
    from barkpad.profiles.pin_format import parse_pins

    library.set_pin("1358", "guest", f"{YEAR}-03-01")
    original_pins, data = set(library.pins.load()), (state_directory / "pin").read_bytes()
    for bit_index in range(8 * len(data)):
        corrupt_data = (int.from_bytes(data) ^ 1 << bit_index).to_bytes(len(data))
        table = parse_pins(corrupt_data.decode(errors="replace"))
        assert set(table.pins) <= original_pins
        assert len(table.pins) >= (2 if corrupt_data.count(b"\n") >= 3 else 1)
        assert table.corrupt_line_numbers or set(table.pins) == original_pins


def test_pin_file_with_bom_and_crlf_loads(library, state_directory):
    text = (state_directory / "pin").read_text()
    (state_directory / "pin").write_text(text + "\n", "utf-8-sig", newline="\r\n")
    assert get_names(library) == [None, "guest", "Ann"]


def test_deleting_person_revokes_their_pin(library, run_barkpad, make_device):
    voice.write_profile(library.get_profile_path("ann"), "1")
    pad = make_device(PIN_MODE)
    assert submit_pin(pad, "9135") == "granted"
    output = run_barkpad("profile", "delete", "--yes", "ann").stdout
    assert [submit_pin(pad, pin) for pin in ("9135", "1358")] == ["denied", "granted"]
    assert "The PIN of Ann is removed" in output
    assert "unnamed PIN" in output


def test_deletion_keeps_pins_of_other_people(library):
    for person in ("ann", "Ann"):
        voice.write_profile(library.get_profile_path(person), "1")
    library.switch("Ann")
    library.delete_person("ann")
    for person in ("Ann", "guest"):  # the only one in use, and a name with no profile
        with pytest.raises(InputError):
            library.delete_person(person)
    assert get_names(library) == [None, "guest", "Ann"]


@pytest.mark.parametrize("setting", ["length = 4", "pattern = '[0-9]{4}'"])
def test_pin_set_rejects_pin_that_keypad_cannot_submit(library, run_barkpad, tmp_path, setting):
    (config_path := tmp_path / "door.toml").write_text(f"[keypad]\n{setting}")
    result = run_barkpad("pin", "set", "--config", config_path, input=b"135800")
    assert result.returncode == 2
    assert f"keypad.{setting.split()[0]}" in result.stderr
    assert "135800" not in result.stderr
    assert find_matching_pin(library.pins.load(), "0472")


def test_daemon_validates_pin_length_and_stores_expiry(library, run_barkpad, start_daemon):
    start_daemon(settings="[pin]\nenabled = true\n[keypad]\nlength = 4").wait_for_event("state")
    result = run_barkpad("pin", "set", input=b"135800")
    assert (result.returncode, "keypad.length is 4" in result.stderr) == (2, True)
    assert find_matching_pin(library.pins.load(), "0472")
    result = run_barkpad(
        "pin", "set", "--name", "guest", "--expires", f"{YEAR}-03-01", input=b"1358"
    )
    assert f"until the end of {YEAR}-03-01" in result.stdout
    assert run_barkpad("pin", "list").stdout == f"(no name)\nAnn\nguest (expires {YEAR}-03-01)\n"


@pytest.mark.parametrize(
    ("options", "answer", "expected_status"), [([], b"\n", 1), ([], b"y\n", 0), (["--yes"], b"", 0)]
)
def test_bare_pin_clear_confirms_at_terminal(library, options, answer, expected_status):
    controller_fd, terminal_fd = pty.openpty()
    os.write(controller_fd, answer)
    command = [sys.executable, "-m", "barkpad", "pin", "clear", *options]
    result = subprocess.run(command, stdin=terminal_fd, capture_output=True, text=True)
    os.close(controller_fd)
    os.close(terminal_fd)
    assert result.returncode == expected_status
    assert ("Remove every PIN" in result.stderr) == bool(answer)
    assert ("scrypt" in (library.people.directory / "pin").read_text()) == bool(expected_status)


@pytest.mark.parametrize(
    ("local_time", "is_synchronised", "rtc_offset_s", "expected_event"),
    [
        (f"{YEAR}-03-01 23:59", True, None, "granted"),
        (f"{YEAR}-03-02 00:00", True, None, "denied"),
        (f"{YEAR}-02-01 12:00", False, None, "denied"),
        (f"{YEAR}-02-01 12:00", False, 2, "granted"),
        (f"{YEAR}-02-01 12:00", False, -86_400, "denied"),
        ("2000-01-01 12:00", False, 0, "denied"),
    ],
    ids=["last_day", "expired", "no_time_source", "rtc", "rtc_mismatch", "rtc_reset"],
)
def test_expiring_pin_requires_trusted_date(
    make_device, set_clock, local_time, is_synchronised, rtc_offset_s, expected_event
):
    library = Library()
    library.set_pin("1358", "guest", f"{YEAR}-03-01")
    library.set_pin("0472")
    set_clock(local_time, is_synchronised, rtc_offset_s)
    pad = make_device(PIN_MODE)
    assert submit_pin(pad, "1358") == expected_event
    assert library.pins.load_failure_count() == (expected_event == "denied")
    assert submit_pin(pad, "0472") == "granted"


def test_untrusted_clock_is_reported(set_clock):
    set_clock(f"{YEAR}-02-01", is_synchronised=False)
    assert "timedatectl" in Library().set_pin("1358", "guest", f"{YEAR}-03-01")["warnings"][0]
    assert "timedatectl" in checks._check_pins(4).text


@pytest.mark.parametrize("expires", ["", "tomorrow", "01/03/2099", "2099-02-30", "2020-01-01"])
def test_invalid_expiry_date_is_rejected(expires, state_directory):
    with pytest.raises(InputError, match="expires must be"):
        Library().set_pin("1358", "guest", expires)
    assert not (state_directory / "pin").exists()


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_timex_layout_matches_libc():
    from barkpad.profiles.wall_clock import _Timex

    source = (
        "#include <stddef.h>\n#include <sys/timex.h>\n"
        f'_Static_assert(offsetof(struct timex, maxerror) == {_Timex.maxerror.offset}, "offset");'
        f'_Static_assert(sizeof(struct timex) <= {ctypes.sizeof(_Timex)}, "size");'
    )
    subprocess.run(["cc", "-fsyntax-only", "-xc", "-"], input=source, text=True, check=True)
