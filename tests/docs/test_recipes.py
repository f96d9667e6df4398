"""Each recipe's own settings and commands, on the real daemon with a microphone and a speaker.

The commands enrol from folders, where a reader would speak.
"""

import csv
import re
import shlex
from pathlib import Path

import pytest

from helpers import voice
from helpers.device import RELAY, filter_events
from helpers.waiting import wait_until

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text()
SPOKEN_AS = {".": "point", "sleep": "window"}


@pytest.fixture
def run_recipe(start_daemon, run_barkpad, usb_speaker, tmp_path):
    def run(title, replacements, typed=()):
        recipe = PAGE.partition(f"## {title}")[2].partition("\n## ")[0]
        settings, script = re.findall(r"```\w+\n(.*?)```", recipe, re.DOTALL)
        for old, new in replacements.items():
            settings = settings.replace(old, new)
        daemon, typed = start_daemon(settings=settings), iter(typed)
        daemon.wait_for_event("state")
        for index, line in enumerate(script.splitlines()):
            words = shlex.split(line)[1:]
            if words[0] == "enroll":
                keys = [] if "--person" in words else words[1:]
                words = [word for word in words if word not in keys]
                directory = tmp_path / str(index)
                for key in keys or [*voice.DIGITS, "enter", "delete", "clear"]:
                    takes = voice.build_enrolment_takes([SPOKEN_AS.get(key, key)])
                    voice.write_take_directory(directory / key.replace(".", "point"), takes)
                words += ["--from", directory]
            result = run_barkpad(*words, input=next(typed) if words[0] == "pin" else b"")
            assert result.returncode == 0, result.stderr
            if " . " in line:
                run_barkpad("profile", "rename", "point", ".")
        return daemon

    return run


def test_workshop_recipe(run_recipe, usb_microphone, usb_speaker, tmp_path):
    daemon = run_recipe("A workshop log", {"/var/log/barkpad": str(tmp_path)})
    usb_microphone.say(["1", "2", "point", "5", "enter"])
    daemon.wait_for_event("delivered")
    assert usb_speaker.wait_for(1).duration_s > 2
    usb_microphone.say(["window"], margin_s=0.6)
    daemon.wait_for_event("state", state="asleep")
    with open(tmp_path / "entries.csv", encoding="utf-8-sig") as log:
        assert [row["entry"] for row in csv.DictReader(log)] == ["12.5"]
    assert filter_events(daemon.events, "key", "key") == ["1", "2", ".", "5", "enter", "sleep"]


def test_door_recipe(run_recipe, usb_microphone, usb_speaker, run_barkpad):
    daemon = run_recipe("A door", {}, typed=[b"0472", b"9135"])
    usb_microphone.say("9135")
    assert daemon.wait_for_event("granted", "denied").get("name") == "guest"
    wait_until(lambda: daemon.is_high(RELAY))
    usb_speaker.wait_for(1)
    assert "barkpad pin clear --name guest" in PAGE
    run_barkpad("pin", "clear", "--name", "guest")
    usb_microphone.say("9135", margin_s=0.6)
    assert daemon.wait_for_event("granted", "denied")["event"] == "denied"


def test_door_recipe_states_that_speaker_is_not_verified():
    text = " ".join(PAGE.split())
    assert "can open the door, whether or not they have enrolled" in text
    assert "listens only" not in text


def test_dialler_recipe(run_recipe, usb_microphone, usb_speaker, tmp_path):
    dialled = tmp_path / "dialled"
    daemon = run_recipe("A phone dialler", {'"/usr/local/bin/dial"': f'"tee", "{dialled}"'})
    usb_microphone.say([*"0147", "enter"])
    assert daemon.wait_for_event("read-back")["keys"] == list("0147")
    usb_speaker.wait_for(1)
    assert not dialled.exists()
    usb_microphone.say(["enter"], margin_s=0.6)
    daemon.wait_for_event("delivered")
    usb_speaker.wait_for(2)
    assert dialled.read_text() == "0147\n"


def test_inspection_recipe(run_barkpad, answer_profile, tmp_path):
    settings = re.search(r"## An inspection form.*?```toml\n(.*?)```", PAGE, re.DOTALL)[1]
    settings_path = tmp_path / "settings.toml"
    settings_path.write_text(
        "outputs.stale_s = 30\n" + settings.replace("/var/log/barkpad", str(tmp_path))
    )
    words = "1 0 4  1 0 enter thanks  1 0 6 delete 1 0 5  9 7 enter 9 point 7 enter hello"
    recording = voice.write_speech(tmp_path / "in.wav", words.split(), gap_s=0.7)
    output = run_barkpad("run", "--config", settings_path, "--input", recording).stdout
    assert "diameter is out of tolerance: 9.7" in output
    with open(tmp_path / "inspection.csv", encoding="utf-8-sig") as log:
        assert [row[1:5] for row in csv.reader(log)] == [
            ["part", "diameter (mm)", "damaged", "out_of_tolerance"],
            ["104", "10", "no", ""],
            ["105", "9.7", "yes", "diameter"],
        ]
