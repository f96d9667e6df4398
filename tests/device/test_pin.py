import logging

import pytest

from barkpad.device.phrases import Phrase
from barkpad.panel import Notification
from barkpad.profiles.pin_files import PinFiles, find_matching_pin, hash_pin
from helpers import voice
from helpers.device import PIN_MODE, RELAY, SHAPES, RoomSpeaker
from helpers.waiting import wait_until

DOOR_SETTINGS = PIN_MODE + "tries = 2\nlockout_s = 20\n[keypad]\nlength = 4\n"


@pytest.fixture
def files(state_directory):
    files = PinFiles(state_directory)
    files.set("0472")
    return files


def get_verdicts(pad):
    return [event["event"] for event in pad.events if event["event"] != "state"]


def test_only_correct_pin_pulses_relay_and_no_digit_leaks(make_device, files, caplog):
    caplog.set_level(logging.DEBUG)
    pad = make_device(DOOR_SETTINGS)
    pad.say("0473")
    pad.say(["0", "4", "banana", "7", "2"], wait_after_s=3)
    assert pad.count_pulses(RELAY) == 0
    pad.say("0472")
    wait_until(lambda: pad.count_pulses(RELAY) == 1)
    assert get_verdicts(pad) == ["denied", "granted"]
    assert {field for event in pad.events for field in event} == {"event", "state", "at"}
    assert SHAPES["mask"] in pad.shown
    assert not set(pad.shown) & {SHAPES[digit] for digit in voice.DIGITS}
    assert not caplog.records
    assert files.load_failure_count() == 0


def test_pin_is_cleared_after_submission_or_timeout(make_device, files):
    pad = make_device(PIN_MODE)
    pad.say([*"0472", "enter", "enter", *"0472"], wait_after_s=9)
    pad.tap()
    assert get_verdicts(pad) == ["granted"]


def test_lockout_persists_across_restarts(make_device, files):
    make_device(DOOR_SETTINGS).say("1111")
    pad = make_device(DOOR_SETTINGS)
    pad.say("2222")
    assert pad.state == "locked"
    pad.wait(15)
    pad = make_device(DOOR_SETTINGS)
    pad.say("0472", wait_after_s=10)
    assert (pad.state, get_verdicts(pad), pad.count_pulses(RELAY)) == ("locked", ["denied"], 0)
    pad.wait(7)
    pad.say("0472")
    assert get_verdicts(pad) == ["denied", "granted"]


def test_attempt_started_during_lockout_is_not_counted(make_device, files):
    files.save_failure_count(2)
    pad = make_device(DOOR_SETTINGS)
    pad.wait(17)
    pad.say("0472", wait_after_s=2.5)
    pad.say("0472")
    assert get_verdicts(pad) == ["granted"]


def test_failure_count_is_saved_before_hashing(make_device, files, monkeypatch):
    counted = []
    monkeypatch.setattr(
        "barkpad.profiles.pin_files.hash_pin",
        lambda *_: counted.append(files.load_failure_count()) or b"",
    )
    make_device(DOOR_SETTINGS).say("1111")
    assert counted == [1]


def test_unwritable_failure_count_locks_after_one_wrong_pin(make_device, files, state_directory):
    (state_directory / ".tries.new").mkdir()
    pad = make_device(DOOR_SETTINGS)
    pad.say("04721111")
    assert (get_verdicts(pad), pad.state) == (["granted", "denied"], "locked")


@pytest.mark.parametrize(("name", "state"), [("pin", "listening"), ("tries", "locked")])
def test_damaged_files_never_grant_access(make_device, files, state_directory, name, state, caplog):
    (state_directory / name).write_bytes(b"")
    pad = make_device(DOOR_SETTINGS)
    pad.say("0472")
    assert (pad.state, pad.count_pulses(RELAY)) == (state, 0)
    assert "granted" not in get_verdicts(pad)
    assert "Run `barkpad pin" in caplog.text


@pytest.mark.parametrize(("delay_s", "verdict"), [(3, "granted"), (10, "denied")])
def test_slow_check_is_denied_after_max_latency(make_device, files, delay_s, verdict):
    pad = make_device(DOOR_SETTINGS)
    worker = pad.device.pin_lock.worker
    worker.is_paused = True
    pad.say("0472", wait_after_s=delay_s)
    worker.finish()
    pad.device.poll()
    assert get_verdicts(pad) == [verdict]


def test_button_enrolment_requires_recent_pin(make_device, files, tmp_path):
    pad = make_device(DOOR_SETTINGS)
    pad.hold()
    assert pad.state == "listening"
    pad.say("0472", wait_after_s=31)
    pad.hold()
    assert pad.state == "listening"
    pad.say("0472")
    pad.hold()
    assert pad.state == "enrolling"
    empty = make_device(DOOR_SETTINGS, tmp_path / "none.profile")
    empty.hold()
    assert empty.state == "enrolling"


@pytest.mark.parametrize("typed", [b"0472\n", b"0472", b"\xef\xbb\xbf 0472\r\n"])
def test_pin_set_stores_only_a_hash(run_barkpad, state_directory, typed):
    result = run_barkpad("pin", "set", input=typed)
    assert result.returncode == 0
    assert "overhear" in result.stdout
    assert find_matching_pin(PinFiles(state_directory).load(), "0472")
    assert (state_directory / "pin").read_text().split()[0] == "scrypt"
    assert (state_directory / "pin").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("typed", [b"", b"123\n", b"12x456\n"])
def test_invalid_pin_is_rejected_without_echo_or_change(run_barkpad, files, typed):
    result = run_barkpad("pin", "set", input=typed)
    assert result.returncode == 2
    assert "12" not in result.stderr
    assert find_matching_pin(files.load(), "0472")


@pytest.mark.parametrize("failed", [["0", "banana", "7", "2"], ["0", "7", "2"], list("90472")])
def test_one_unclear_attempt_does_not_lock_out(make_device, files, failed):
    pad = make_device(DOOR_SETTINGS)
    for words in (failed, "0472", "0472"):
        pad.say(words, wait_after_s=2.5)
    assert get_verdicts(pad) == ["denied"] * (len(failed) == 5) + ["granted"] * 2


def test_external_file_changes_take_effect(make_device, files, run_barkpad):
    pad = make_device(DOOR_SETTINGS)
    pad.say("11112222")
    assert pad.state == "locked"
    run_barkpad("pin", "reset-tries")
    pad.device.refresh()
    pad.say("0472")
    run_barkpad("pin", "clear")
    pad.say("0472")
    assert get_verdicts(pad) == ["denied", "denied", "granted", "denied"]


def test_version_0_1_pin_file_is_accepted(make_device, state_directory):
    (state_directory / "pin").write_text(
        f"scrypt {'00' * 16} {hash_pin('0472', bytes(16)).hex()}\n"
    )
    pad = make_device(DOOR_SETTINGS)
    pad.say("0472")
    assert get_verdicts(pad) == ["granted"]


def test_named_pin_is_reported_and_can_be_cleared(make_device, files, run_barkpad):
    assert run_barkpad("pin", "set", "--name", "the guest", input=b"0472").returncode == 2
    run_barkpad("pin", "set", "--name", "the guest", input=b"9135")
    assert run_barkpad("pin", "list").stdout == "(no name)\nthe guest\n"
    pad = make_device(DOOR_SETTINGS)
    pad.say("9135")
    assert run_barkpad("pin", "clear", "--name", "guest").returncode == 2
    run_barkpad("pin", "clear", "--name", "the guest")
    pad.say("91350472")
    assert get_verdicts(pad) == ["granted", "denied", "granted"]
    assert [event.get("name") for event in pad.get_events("granted")] == ["the guest", None]


@pytest.mark.parametrize(
    ("length", "words"), [(4, "0472"), (4, "1111"), (0, [*"0472", "enter"]), (0, "0472")]
)
def test_attempt_during_lockout_gets_one_reply(make_device, files, monkeypatch, length, words):
    files.save_failure_count(3)
    pad = make_device(f"{PIN_MODE}[keypad]\nlength = {length}\n", speaker=RoomSpeaker())
    pad.wait(4)  # the initial announcement of the lock-out
    phrases = []
    monkeypatch.setattr(pad.device.announcer, "say", lambda *words: phrases.extend(words))
    pad.say(words, wait_after_s=3)
    assert (get_verdicts(pad), phrases, pad.notifications) == (
        ["denied"],
        [Phrase.LOCKED],
        [Notification.DENIED],
    )
    assert (files.load_failure_count(), pad.count_pulses(RELAY)) == (3, 0)


def test_overlong_stored_pin_is_not_granted_as_its_prefix(make_device, files):
    files.set("135800", "ann")
    files.set("1358", "guest")
    pad = make_device(DOOR_SETTINGS)
    pad.say("135800", wait_after_s=3)
    assert (get_verdicts(pad), files.load_failure_count(), pad.count_pulses(RELAY)) == (
        ["denied"],
        0,
        0,
    )
    pad.say("1358", wait_after_s=3)
    assert pad.get_events("granted", "name") == ["guest"]
    pad.say("0472", wait_after_s=0.5)
    pad.device.flush()
    assert get_verdicts(pad) == ["denied", "granted", "granted"]


def test_status_reports_damaged_pin_line(make_device, files, state_directory):
    (state_directory / "pin").write_text((state_directory / "pin").read_text() + "scrypt 00\n")
    assert "damaged at line 2" in make_device(DOOR_SETTINGS).device.get_status()["pin"]["problem"]
