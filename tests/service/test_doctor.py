import grp
import json
import pwd

import pytest

from barkpad.cli import checks
from barkpad.cli.checks import Severity
from barkpad.profiles import library
from barkpad.settings.load import parse_settings
from helpers import voice
from helpers.device import PIN_MODE, WIRING


def parse_findings(result):
    return {
        f["subject"]: (f["grade"], f["text"]) for f in map(json.loads, result.stdout.splitlines())
    }


def test_doctor_reports_each_fault_with_fix(run_barkpad, sound_system, tmp_path):
    (tmp_path / "wired.toml").write_text(PIN_MODE + WIRING)
    pins = {"GPIOZERO_PIN_FACTORY": "native"}
    result = run_barkpad("doctor", "--json", "--config", tmp_path / "wired.toml", env=pins)
    assert result.returncode == 1
    fixes = {"pins": "Unset", "microphone": "Plug", "profile": "enroll", "PIN": "pin set"}
    for subject, fix in fixes.items():
        grade, text = parse_findings(result)[subject]
        assert grade == "FAIL"
        assert fix in text


def test_invalid_settings_do_not_stop_other_checks(
    run_barkpad, sound_system, digits_profile, tmp_path
):
    (tmp_path / "typo.toml").write_text("[keypad]\nlenght = 4")
    loud = sound_system.add("usb", gains=(50.0,))
    loud.play(voice.render_speech("1" * 40, gap_s=0.3))
    options = ["--config", tmp_path / "typo.toml", "--profile", digits_profile, "--listen", "1"]
    findings = parse_findings(run_barkpad("doctor", "--json", *options))
    assert "lenght" in findings["settings"][1]
    assert findings["clipping"][0] == "FAIL"
    assert findings["microphone"] == ("ok", "usb")
    assert f"enroll --profile {digits_profile} enter`" in findings["keypad"][1]


def test_pin_mode_skips_speech_check(run_barkpad, start_daemon, usb_microphone, digits_profile):
    start_daemon("--profile", digits_profile, settings=PIN_MODE).wait_for_event(
        "state", state="listening"
    )
    result = run_barkpad("doctor", "--json")
    assert result.stderr == ""
    assert "PIN mode hides" in parse_findings(result)["level"][1]


@pytest.mark.parametrize(
    ("peaks_db", "grade", "words"),
    [
        ([-50, -20], Severity.OK, "peak -20 dB"),
        ([-120, -120], Severity.FAIL, "mute switch"),
        ([-50, -48], Severity.WARN, "No speech"),
        ([-29, -17], Severity.WARN, "noise is close"),
        ([-85, -60], Severity.WARN, "Raise"),
        ([], Severity.WARN, "PIN mode"),
    ],
)
def test_level_check_severity(peaks_db, grade, words):
    finding = next(checks.check_levels(-65, peaks_db, None))
    assert finding.grade is grade
    assert words in finding.text


def test_missing_audio_group_reports_command():
    try:
        pwd.getpwnam("nobody"), grp.getgrnam("audio")
    except KeyError:
        pytest.skip("there is no user nobody, or no group audio")
    finding = checks.check_groups("nobody", parse_settings(""))
    assert finding.grade is Severity.FAIL
    assert "usermod -aG audio nobody" in finding.text


def test_overlay_file_system_warns(tmp_path, monkeypatch):
    monkeypatch.setattr(library, "MOUNTS", tmp_path / "mounts")
    monkeypatch.setenv("STATE_DIRECTORY", "/")
    on_root = library.Library()
    library.MOUNTS.write_text("/dev/mmcblk0p2 / ext4 rw,noatime 0 0\n")
    assert on_root.get_overlay_warning() is None
    library.MOUNTS.write_text(
        "overlayroot / overlay rw,lowerdir=/media/root-ro,upperdir=/media/root-rw/overlay 0 0\n"
    )
    assert "raspi-config" in on_root.get_overlay_warning()


@pytest.mark.parametrize(("length", "grade"), [(0, "ok"), (4, "ok"), (6, "FAIL")])
def test_pin_conflicting_with_length_fails(run_barkpad, sound_system, tmp_path, length, grade):
    run_barkpad("pin", "set", input=b"0472")
    (tmp_path / "door.toml").write_text(f"[pin]\nenabled = true\n[keypad]\nlength = {length}")
    findings = parse_findings(run_barkpad("doctor", "--json", "--config", tmp_path / "door.toml"))
    assert findings["PIN"][0] == grade


def test_microphone_array_reports_each_channel(run_barkpad, sound_system, digits_profile):
    sound_system.add("array", gains=(0.0, 1.0)).play(voice.render_speech("1" * 40, gap_s=0.3))
    lines = run_barkpad(
        "doctor", "--profile", digits_profile, "--listen", "1.5"
    ).stdout.splitlines()
    channels = [line for line in lines if line.startswith("ok    channel")]
    assert [line.endswith("in use") for line in channels] == [False, True]
