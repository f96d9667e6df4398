"""Each example, run as a user runs it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import voice

ROOT = Path(__file__).parents[2]
LAST_LINES = {
    "print_entries.py": "number 7",
    "ask_for_a_number.py": "You said 40.",
    "running_total.py": "+ 7 = 47",
    "dim_a_light.py": "The light is at 7%.",
}


@pytest.fixture(autouse=True)
def _enrolled(state_directory):
    voice.write_profile(state_directory / "default.profile", [*voice.DIGITS, "enter"])


@pytest.mark.parametrize("name", LAST_LINES)
def test_example_processes_recording(name, tmp_path):
    recording = voice.write_speech(tmp_path / "in.wav", ["4", "0", "enter", "7", "enter"])
    env = os.environ | {"GPIOZERO_PIN_FACTORY": "mock", "GPIOZERO_MOCK_PIN_CLASS": "mockpwmpin"}
    command = [sys.executable, ROOT / "examples" / name, recording]
    assert subprocess.check_output(command, text=True, env=env).splitlines()[-1] == LAST_LINES[name]


def test_follow_example_receives_service_entries(start_daemon, usb_microphone):
    start_daemon().wait_for_event("state", state="listening")
    command = [sys.executable, ROOT / "examples/follow_the_service.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as example:
        try:
            assert example.stdout.readline() == "Following barkpad.\n"
            usb_microphone.say(["7", "enter"])
            assert example.stdout.readline() == "Looking up part 7\n"
        finally:
            example.terminate()


def test_picking_example_repeats_unfitting_answers(answer_profile, tmp_path):
    words = "4 8  4 7  9 enter 5 enter  thanks  0 8  1 1 enter  3 hello"
    recording = voice.write_speech(tmp_path / "in.wav", words.split(), gap_s=0.7)
    command = [sys.executable, ROOT / "examples/pick_an_order.py", recording]
    assert subprocess.check_output(command, text=True).splitlines() == [
        "aisle 3, bin 12: picked 5 of 5, damaged: no",
        "aisle 4, bin 2: picked 11 of 12, damaged: yes",
    ]
