"""The real daemon, with real PyAudio on a fake 48 kHz-only microphone, and mock pins."""

import json
import subprocess
import sys
from contextlib import closing

import numpy as np

from barkpad.audio.clip import Clip
from barkpad.control.client import Client
from barkpad.profiles import store
from helpers import voice
from helpers.broker import run_broker
from helpers.device import BUTTON, SHAPES, WIRING, filter_events, read_lit_segments
from helpers.waiting import wait_until


def wait_for_shape(daemon, shape):
    return wait_until(
        lambda: read_lit_segments(daemon.is_high) == SHAPES[shape], f"the shape {shape}"
    )


def answer_prompts(microphone, next_event, words=None):
    """Say each prompted key, until the enrolment ends."""
    while (event := next_event())["event"] == "prompt":
        word = (words or {}).get(event["key"], event["key"])
        quiet = np.zeros(voice.RATE // 2, np.float32)  # the input is muted during the beep
        take = voice.load_word_clips(word)[event["take"]].samples
        microphone.play(Clip(np.concatenate([quiet, take]), voice.RATE))
    return event


def test_spoken_digits_are_displayed(start_daemon, usb_microphone, digits_profile):
    daemon = start_daemon("--profile", digits_profile, "--device", "usb", settings=WIRING)
    daemon.wait_for_event("state", state="listening")
    for digit in "407":
        assert daemon.say_and_wait(usb_microphone, digit)["key"] == digit
        wait_for_shape(daemon, digit)
    assert daemon.stop() == 0
    assert daemon.log == ""


def test_first_enrolment_to_mqtt_delivery(start_daemon, sound_system, tmp_path):
    microphone = sound_system.add("USB Mic", card=1)

    def enter(words):
        for word in words:
            assert daemon.say_and_wait(microphone, word)["key"] == word
        wait_for_shape(daemon, words[-1])
        daemon.press(BUTTON, 0.1)
        return json.loads(inbox.wait_for_message("barkpad/pad/event"))["text"]

    with run_broker(tmp_path) as broker, broker.subscriber() as inbox:
        settings = (
            '[enrolment]\nkeys = ["0", "7", "delete"]\ntakes = 2\n'
            f'[outputs.mqtt]\nhost = "127.0.0.1"\nport = {broker.port}\nname = "pad"\n{WIRING}'
        )
        daemon = start_daemon(settings=settings)
        daemon.wait_for_event("state", state="listening")
        daemon.press(BUTTON, 1.2)
        ending = answer_prompts(microphone, lambda: daemon.wait_for_event("prompt", "enrolled"))
        assert ending["keys"] == ["0", "7", "delete"]
        daemon.wait_for_event("state", state="listening")
        assert enter(["0", "0", "delete", "7"]) == "07"

        microphone.unplug()
        daemon.wait_for_event("state", state="no-microphone")
        wait_for_shape(daemon, "no microphone")
        microphone.replug(card=3)
        daemon.wait_for_event("state", state="listening")
        assert enter(["7"]) == "7"
    assert len(daemon.get_child_pids()) == 1


def test_enroll_status_watch_and_doctor_use_daemon(
    start_daemon, usb_microphone, run_barkpad, state_directory
):
    voice.write_profile(state_directory / "default.profile", ["1", "enter"], microphone="Laptop")
    daemon = start_daemon()
    daemon.wait_for_event("state", state="listening")
    command = [sys.executable, "-m", "barkpad"]
    with (
        subprocess.Popen([*command, "watch"], stdout=subprocess.PIPE, text=True) as watch,
        subprocess.Popen([*command, "enroll", "--takes", "2", "."], stdout=subprocess.PIPE) as ssh,
    ):
        try:
            daemon.wait_for_event("state", state="enrolling")
            second = run_barkpad("enroll", "5")
            assert second.returncode == 1
            assert "Another enrolment" in second.stderr
            ending = lambda: daemon.wait_for_event("prompt", "enrolled")  # noqa: E731
            answer_prompts(usb_microphone, ending, {".": "point"})
            assert b'Say "."  (2 of 2)' in ssh.stdout.read()
            assert ssh.wait() == 0
            assert daemon.say_and_wait(usb_microphone, "point")["key"] == "."
            assert any("key ." in line for line in watch.stdout)
        finally:
            watch.terminate()
            ssh.terminate()
    assert ". 1 enter" in run_barkpad("status").stdout
    usb_microphone.say(["1"] * 30, gap_s=0.4)
    doctor = run_barkpad("doctor", "--listen", "1")
    assert doctor.returncode == 0, doctor.stdout
    assert "ok    level" in doctor.stdout
    assert "enrolled on 'Laptop', not 'usb'" in daemon.log


def test_enroll_runs_without_daemon(usb_microphone, tmp_path):
    command = [sys.executable, "-m", "barkpad", "enroll", "--profile", tmp_path / "p", "--takes=1"]
    with subprocess.Popen([*command, "3"], stdout=subprocess.PIPE, text=True) as enroll:
        for line in enroll.stdout:
            if line.startswith('Say "3"'):
                usb_microphone.say("3", margin_s=0.6)
    assert enroll.returncode == 0
    assert store.load(tmp_path / "p").labels == ["3"]


def test_enroll_checks_preconditions_before_first_take(sound_system, run_barkpad, tmp_path):
    (tmp_path / "notes").write_text("Remember the milk")
    for arguments, status, cause in (
        (["--profile", "/proc/p"], 1, "Cannot save"),
        (["--profile", tmp_path / "notes"], 2, "not a barkpad profile"),
        ([], 1, "No microphone"),
    ):
        result = run_barkpad("enroll", *arguments)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (status, "", 1)
        assert cause in result.stderr


def test_disconnect_cancels_enrolment_and_profile_changes_apply(
    start_daemon, usb_microphone, run_barkpad, state_directory, voice_directory
):
    daemon = start_daemon()
    daemon.wait_for_event("state", state="listening")
    client = Client.find()
    with closing(client.enrol(keys=["1", "2"])) as events:
        next(events)
        client.send_request("skip")
        daemon.wait_for_event("prompt", key="2")
    daemon.wait_for_event("not-enrolled", reason="cancelled")
    assert not list(state_directory.glob("*.profile"))

    def keys():
        return client.send_request("status")["keys"]

    assert run_barkpad("enroll", "--from", voice_directory, "1", "2").returncode == 0
    assert {"1", "2", "7"} < set(keys())
    assert run_barkpad("words", "built-in", "off").returncode == 0
    assert keys() == ["1", "2"]
    client.send_request("remove", keys=["1"])
    assert keys() == ["2"]
    client.send_request("switch", person="guest", new=True)
    assert client.send_request("status")["built_in"]
    voice.write_profile(state_directory / "guest.profile", "56")
    wait_until(lambda: keys() == ["5", "6"])
    assert filter_events(daemon.events, "enrolled") == []
