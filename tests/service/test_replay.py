"""`enroll --from` and `run --input`, as the real commands."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

from barkpad.audio.clip import Clip
from barkpad.profiles import store
from barkpad.profiles.pin_files import PinFiles
from helpers import voice
from helpers.device import PIN_MODE, filter_events

MOCK_PINS = {"GPIOZERO_PIN_FACTORY": "mock"}


@pytest.fixture
def replay(run_barkpad, tmp_path):
    def run(profile, words, settings=None, **options):
        arguments = ["--input", voice.write_speech(tmp_path / "in.wav", words, **options)]
        if settings:
            (tmp_path / "in.toml").write_text(settings)
            arguments += ["--config", tmp_path / "in.toml"]
        result = run_barkpad("run", "--profile", profile, "--json", *arguments, env=MOCK_PINS)
        assert (result.returncode, result.stderr) == (0, "")
        return [json.loads(line) for line in result.stdout.splitlines()]

    return run


def test_directory_enrolment_recognises_recording(run_barkpad, voice_directory, replay, tmp_path):
    assert (
        run_barkpad("enroll", "--profile", tmp_path / "p", "--from", voice_directory).returncode
        == 0
    )
    events = replay(tmp_path / "p", "0472", "[keypad]\nlength = 4", rate=44_100)
    assert events[0] == {"event": "state", "state": "listening"}
    assert filter_events(events, "key", "key") == list("0472")
    for key in filter_events(events, "key"):
        assert list(key) == ["event", "key", "start", "end", "at", "confidence"]
        assert key["start"] < key["end"] <= key["at"] < key["end"] + 0.5
    assert events[-1] == {"event": "entry", "text": "0472", "at": events[-2]["at"]}


def test_timeouts_follow_audio_clock(replay, keypad_profile):
    events = replay(keypad_profile, ["1", "enter"], "[keypad]\npause_s = 1", gap_s=1.5)
    assert filter_events(events, "entry") == []
    first, _ = filter_events(events, "key", "at")
    assert filter_events(events, "discarded", "at") == [pytest.approx(first + 1)]


def test_stdin_replay_prints_text(run_barkpad, keypad_profile, tmp_path):
    wav = voice.write_speech(tmp_path / "in.wav", ["7", "enter"]).read_bytes()
    result = run_barkpad("run", "--profile", keypad_profile, "--input", "-", input=wav)
    assert "entry 7" in result.stdout


def test_replay_delivers_to_configured_outputs(replay, keypad_profile, tmp_path):
    settings = f'[outputs.command]\nrun = ["tee", "{tmp_path}/got"]'
    replay(keypad_profile, ["0", "7", "enter"], settings)
    assert (tmp_path / "got").read_text().strip() == "07"


def test_pin_replay_emits_only_verdict(replay, keypad_profile, state_directory):
    PinFiles(state_directory).set("0472")
    events = replay(keypad_profile, [*"0472", "enter"], PIN_MODE)
    assert [event["event"] for event in events] == ["state", "granted"]


def test_invalid_input_prints_one_line_error(run_barkpad, digits_profile, tmp_path):
    (tmp_path / "notes.wav").write_text("not audio")
    for profile, fix in ((tmp_path / "none", "barkpad enroll"), (digits_profile, "Use WAV")):
        result = run_barkpad(
            "run", "--profile", profile, "--input", tmp_path / "notes.wav", "--json"
        )
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
        assert fix in result.stderr


def test_poor_take_is_reported_and_key_without_takes_aborts(run_barkpad, tmp_path):
    directory = voice.write_take_directory(tmp_path / "takes", voice.build_enrolment_takes("12"))
    silence = Clip(np.zeros(8000, np.float32), 8000)
    voice.write_clip(directory / "1_quiet.wav", silence)
    result = run_barkpad("enroll", "--profile", tmp_path / "p", "--from", directory)
    assert result.returncode == 0
    assert "1_quiet.wav" in result.stderr
    before = (tmp_path / "p").read_bytes()
    voice.write_clip(directory / "3_quiet.wav", silence)
    result = run_barkpad("enroll", "--profile", tmp_path / "p", "--from", directory)
    assert result.returncode == 2
    assert "no usable take of 3" in result.stderr
    assert (tmp_path / "p").read_bytes() == before


def test_pronunciation_variant_and_extra_key_are_recognised(
    run_barkpad, replay, keypad_profile, tmp_path
):
    for label, word in (("0", "oh"), ("point", "point")):
        voice.write_take_directory(tmp_path / "more" / label, voice.build_enrolment_takes([word]))
    run_barkpad("enroll", "--profile", keypad_profile, "--from", tmp_path / "more", "--add")
    assert "profile rename" in run_barkpad("enroll", "--from", tmp_path / "more", ".").stderr
    rename = ["profile", "rename", "--profile", keypad_profile, "point"]
    assert "already has a key 5" in run_barkpad(*rename, "5").stderr
    assert run_barkpad(*rename, ".").returncode == 0
    events = replay(keypad_profile, ["0", "point", "oh", "5", "enter"])
    assert filter_events(events, "entry", "text") == ["0.05"]


def test_single_take_of_new_variant_is_rejected(run_barkpad, digits_profile, tmp_path):
    voice.write_take_directory(tmp_path / "more/0", voice.build_enrolment_takes(["banana"])[:1])
    result = run_barkpad(
        "enroll", "--profile", digits_profile, "--from", tmp_path / "more", "--add"
    )
    assert result.returncode == 2
    assert "at least two takes" in result.stderr


def test_inconsistent_takes_are_not_saved(run_barkpad, tmp_path):
    directory = voice.write_take_directory(tmp_path / "takes", voice.build_enrolment_takes("12"))
    words = ["banana", "window", "thanks", "6"]
    voice.write_take_directory(
        directory / "3", [voice.build_enrolment_takes([word])[0] for word in words]
    )
    enroll = ["enroll", "--profile", tmp_path / "p", "--from", directory]
    assert run_barkpad(*enroll, "3").returncode == 2
    assert not (tmp_path / "p").exists()
    result = run_barkpad(*enroll)
    assert result.stdout.startswith("Enrolled 1, 2 in ")
    assert "The takes of 3 do not agree" in result.stderr
    assert store.load(tmp_path / "p").labels == ["1", "2"]


def test_concurrent_enrolments_are_both_saved(voice_directory, tmp_path):
    command = [sys.executable, "-m", "barkpad", "enroll", "--profile", tmp_path / "p", "--from"]
    both = [subprocess.Popen([*command, voice_directory, *keys]) for keys in ("012", "345")]
    assert [process.wait() for process in both] == [0, 0]
    assert store.load(tmp_path / "p").labels == list("012345")


def test_terminal_panel_is_erased_before_each_event(digits_profile, tmp_path):
    recording = voice.write_speech(tmp_path / "in.wav", "04")
    command = [sys.executable, "-m", "barkpad", "run", "--json", "--profile", digits_profile]
    screen, terminal = os.openpty()
    streams = {"stdout": terminal, "stderr": terminal, "env": {**os.environ, "TERM": "xterm"}}
    with subprocess.Popen([*command, "--input", recording], **streams):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # the terminal has closed
            while data := os.read(screen, 4096):
                shown += data
    os.close(screen)
    assert shown.count(b'\x1b[J{"event": "key"') == 2
