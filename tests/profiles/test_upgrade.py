"""A state directory written by release 0.2.0 opens with nothing lost.

state-0.2.0.tar.xz is the output of these commands in that release, with the synthetic voice:

    enroll --person ann (keys 1 2 3); profile rename 3 three; profile rename three 3
    enroll --person bob (keys 1 2); enroll --person "Zoë B" (key 3); profile switch ann bob
    profile remove --person ann 3; profile remove --person bob 2
    profile rename --person "Zoë B" 3 drei; profile undo --person "Zoë B"
    pin set (1212); pin set --name bob (2121); pin set --name "the guest" (1122)
    run --input, twice, with a wrong PIN
"""

import subprocess
from pathlib import Path

import pytest

from barkpad.events import Entry
from barkpad.profiles.library import Library
from barkpad.profiles.profile_format import Encoding
from helpers.device import PIN_MODE

ARCHIVE_PATH = Path(__file__).with_name("state-0.2.0.tar.xz")


@pytest.fixture
def library(state_directory):
    subprocess.run(["tar", "-xf", ARCHIVE_PATH, "-C", state_directory], check=True)
    return Library()


def get_keys(library):
    return [" ".join(library.export(person)["profile"].labels) for person in ("ann", "bob")]


def submit_pins(pad, *pins):
    for pin in pins:
        pad.device.dispatch_events([Entry(pin, pad.device.time_s)])
    return pad.get_events("granted")


def test_profiles_load_byte_for_byte(library):
    people = library.list_people()
    assert (people["people"], people["in_use"]) == (["Zoë B", "ann", "bob"], ["ann", "bob"])
    for person in people["people"]:
        reply = library.export(person)
        assert b"".join(Encoding(reply["profile"])) == library.get_profile_path(person).read_bytes()
        assert not reply["warnings"]
    assert library.verify_files() == {"damage": []}
    assert library.undo("Zoë B", redo=True)["keys"] == ["drei"]


def test_legacy_history_is_undone_in_order_after_new_changes(library):
    library.rename("1", "one", "bob")
    for expected_keys in (
        ["1 2", "1"],
        ["1 2", "1 2"],
        ["1 2 3", "1 2"],
        ["1 2 3", ""],
        ["1 2 three", ""],
        ["1 2 3", ""],
        ["", ""],
    ):
        library.undo_latest()
        assert get_keys(library) == expected_keys


def test_failure_count_is_kept(library, make_device):
    pad = make_device(PIN_MODE, profile=None)
    assert pad.state == "listening"
    submit_pins(pad, "9999")
    pad.wait(0.1)
    assert pad.state == "locked"


def test_pins_are_granted_before_and_after_file_is_rewritten(library, make_device):
    pad = make_device(PIN_MODE, profile=None)
    submit_pins(pad, "1212", "2121", "1122")
    library.set_pin("2211", "ann")
    granted = submit_pins(pad, "1212", "2121", "1122", "2211")
    assert [event.get("name") for event in granted] == [None, "bob", "the guest"] * 2 + ["ann"]


def test_corrupt_legacy_salt_invalidates_only_its_own_pin(library, make_device, state_directory):
    path = state_directory / "pin"
    path.write_text(path.read_text().replace("scrypt b", "scrypt c", 1))
    granted = submit_pins(make_device(PIN_MODE, profile=None), "1212", "2121", "1122")
    assert [event.get("name") for event in granted] == ["bob", "the guest"]
