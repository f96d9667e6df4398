import json
import subprocess
import sys
import threading

import pytest

from barkpad import RunningKeypad, VoiceKeypad, events
from barkpad.errors import BarkpadError, InputError
from barkpad.profiles.pin_files import PinFiles
from helpers import voice
from helpers.waiting import TIMEOUT_S, wait_until


@pytest.fixture
def recording(tmp_path):
    return voice.write_speech(tmp_path / "in.wav", ["0", "4", "enter", "7", "enter"])


def test_recording_advances_only_while_read(keypad_profile, recording):
    keys = []
    with VoiceKeypad(profile=str(keypad_profile), input=str(recording)) as keypad:
        keypad.when_key = lambda event: keys.append(event.key)
        assert keypad.wait_for_entry(timeout=30).text == "04"
        assert keys == ["0", "4", "enter"]
        assert keypad.wait_for_entry().text == "7"
        assert keypad.wait_for_entry() is None


def test_callbacks_run_on_exit_if_recording_is_unread(keypad_profile, recording):
    entries = []
    with VoiceKeypad(keypad_profile, input=recording) as keypad:
        keypad.when_entry = entries.append
    assert [entry.text for entry in entries] == ["04", "7"]


def test_events_match_run_command(run_barkpad, keypad_profile, recording):
    lines = run_barkpad("run", "--profile", keypad_profile, "--input", recording, "--json").stdout
    printed = list(map(json.loads, lines.splitlines()))
    with VoiceKeypad(keypad_profile, input=recording) as keypad:
        assert list(map(events.to_json, keypad)) == printed
    assert [events.to_json(events.from_json(document)) for document in printed] == printed


def test_pin_mode_redacts_api_events(keypad_profile, state_directory, tmp_path):
    PinFiles(state_directory).set("0472")
    (tmp_path / "door.toml").write_text("[pin]\nenabled = true")
    recording = voice.write_speech(tmp_path / "in.wav", [*"0472", "enter", "banana", "1"])
    with VoiceKeypad(keypad_profile, tmp_path / "door.toml", input=recording) as keypad:
        assert [type(event) for event in keypad] == [events.State, events.Granted]


def test_invalid_arguments_raise_in_constructor(keypad_profile, recording, tmp_path):
    for arguments in (
        {"profile": tmp_path / "none", "input": recording},
        {"profile": tmp_path / "none"},
        {"profile": keypad_profile, "input": tmp_path / "none"},
        {"config": tmp_path / "none"},
        {"device": "usb", "input": recording},
    ):
        with pytest.raises(InputError):
            VoiceKeypad(**arguments)
    with pytest.raises(BarkpadError, match="not running"):
        RunningKeypad()


def test_slow_or_failing_callback_does_not_block_capture(keypad_profile, usb_microphone, caplog):
    is_callback_released, keys = threading.Event(), []

    def callback(event):
        keys.append(event.key)
        is_callback_released.wait(TIMEOUT_S)
        raise KeyError

    with VoiceKeypad(keypad_profile, device="usb") as keypad, RunningKeypad() as client:
        keypad.when_key = callback
        assert keypad.wait_for_entry(timeout=0.05) is None
        usb_microphone.say(["4", "enter"])
        assert client.wait_for_entry(TIMEOUT_S).text == "4"
        assert keys == ["4"]
        is_callback_released.set()
        assert keypad.wait_for_entry(TIMEOUT_S).text == "4"
    assert "A callback failed" in caplog.text
    with VoiceKeypad(keypad_profile, device="usb") as second_keypad:  # the microphone was freed
        assert next(iter(second_keypad)) == events.State(events.Mode.LISTENING)


def test_running_keypad_raises_when_service_stops(start_daemon, usb_microphone, keypad_profile):
    daemon = start_daemon("--profile", keypad_profile)
    daemon.wait_for_event("state", state="listening")
    with RunningKeypad() as keypad:
        daemon.stop()
        with pytest.raises(BarkpadError, match="stopped"):
            keypad.wait_for_entry(TIMEOUT_S)


def test_unknown_callback_name_raises(keypad_profile, recording):
    keypad = VoiceKeypad(keypad_profile, input=recording)
    with keypad, pytest.raises(AttributeError, match="when_entry"):
        keypad.when_entered = print


def test_close_stops_all_threads(keypad_profile, recording):
    before = set(threading.enumerate())
    VoiceKeypad(keypad_profile, input=recording).close()
    wait_until(lambda: set(threading.enumerate()) <= before)


def test_package_import_does_not_load_numpy():
    script = "import sys, barkpad; assert 'numpy' not in sys.modules; barkpad.VoiceKeypad"
    script += "; barkpad.dtw.distance, barkpad.events.Entry; assert 'dtw' in dir(barkpad)"
    subprocess.run([sys.executable, "-c", script], check=True)
