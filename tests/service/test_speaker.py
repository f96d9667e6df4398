"""The real daemon, speaking through real PyAudio."""

from barkpad.control.client import Client
from helpers.device import filter_events
from helpers.waiting import wait_until

EACH_KEY = '[speaker]\ndevice = "usb sp"\nread_back = "keys"\n'


def test_playback_is_not_recognised_as_input(
    start_daemon, usb_microphone, usb_speaker, keypad_profile
):
    daemon = start_daemon("--profile", keypad_profile, settings=EACH_KEY)
    daemon.wait_for_event("state", state="listening")
    for count, word in enumerate(["7", "7", "enter"], 1):
        daemon.say_and_wait(usb_microphone, word)
        usb_speaker.wait_for(count)
    assert filter_events(daemon.events, "entry", "text") == ["77"]
    assert filter_events(daemon.events, "rejected") == []
    assert daemon.log == ""


def test_frozen_speaker_does_not_block(start_daemon, usb_microphone, usb_speaker, keypad_profile):
    daemon = start_daemon("--profile", keypad_profile, settings=EACH_KEY)
    daemon.wait_for_event("state", state="listening")
    wait_until((usb_speaker.directory / "starts").exists)
    usb_speaker.set_fault("frozen")
    usb_microphone.say(["1", "2", "3", "enter"])
    assert daemon.wait_for_event("entry")["text"] == "123"
    wait_until(lambda: "stuck" in Client().get_status()["speaker"])
    assert len(daemon.get_child_pids()) == 1


def test_missing_speaker_is_reported_and_does_not_block(
    start_daemon, usb_microphone, usb_speaker, keypad_profile, run_barkpad
):
    daemon = start_daemon("--profile", keypad_profile, settings=EACH_KEY.replace("usb sp", "HDMI"))
    daemon.wait_for_event("state", state="listening")
    usb_microphone.say(["1", "2", "enter"])
    assert daemon.wait_for_event("entry")["text"] == "12"
    assert "'USB speaker'" in run_barkpad("status").stdout
    assert "FAIL  speaker" in run_barkpad("doctor", "--listen", "0.5").stdout
    assert daemon.log.count("\n") == 1
