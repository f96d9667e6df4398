"""`barkpad run --method classic`, on a microphone and on a recording."""

import json

import pytest

from helpers import voice
from helpers.daemon import LiveDaemon


def test_classic_method_recognises_microphone_input(usb_microphone, digits_profile, tmp_path):
    daemon = LiveDaemon(tmp_path, "--profile", digits_profile, "--method", "classic")
    try:
        daemon.wait_for_event("state", state="listening")
        key = daemon.say_and_wait(usb_microphone, "7")
        assert (key["key"], key["confidence"]) == ("7", 1)
    finally:
        daemon.stop()


def test_classic_method_submits_entry_unless_threshold_refuses(run_barkpad, tmp_path):
    profile = voice.write_profile(tmp_path / "profile", ["4", "7", "enter"])
    recording = voice.write_speech(tmp_path / "number.wav", ["4", "7", "enter"])

    def list_events(*options):
        process = run_barkpad("run", "--json", "--profile", profile, "--input", recording, *options)
        return [json.loads(line) for line in process.stdout.splitlines()]

    events = list_events("--method", "classic")
    assert [event["text"] for event in events if event["event"] == "entry"] == ["47"]
    events = list_events("--method", "classic", "--threshold", 1)
    assert [event["reason"] for event in events if event["event"] == "rejected"] == [
        "not a known word"
    ] * 3


@pytest.mark.parametrize(
    ("settings", "message"), [("", "needs takes"), ("[pin]\nenabled = true", "PIN mode")]
)
def test_classic_method_rejects_missing_profile_and_pin_mode(
    run_barkpad, tmp_path, settings, message
):
    (config := tmp_path / "settings.toml").write_text(settings)
    recording = voice.write_speech(tmp_path / "number.wav", "4")
    process = run_barkpad("run", "--method", "classic", "--input", recording, "--config", config)
    assert process.returncode == 2 and message in process.stderr
