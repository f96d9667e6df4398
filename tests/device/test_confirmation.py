"""Offers, repeats, number words and withdrawals, from speech to the panel and the CSV log."""

import csv

import pytest

from barkpad import VoiceKeypad
from barkpad.events import Entry, NotWithdrawn, Withdrawn
from barkpad.panel import Notification
from helpers import voice
from helpers.device import SHAPES


@pytest.fixture
def english_profile(tmp_path):
    """The synthetic voice has no "forty", "yes" or "no", so other words are enrolled as those."""
    takes = voice.build_enrolment_takes([*"124", "enter"])
    for label, word in {"forty": "window", "yes": "hello", "no": "thanks"}.items():
        takes += voice.build_relabelled_takes(label, word)
    return voice.write_takes(tmp_path / "english.profile", takes)


def test_offer_displays_every_digit_and_tap_submits_it(make_device):
    pad = make_device(buzzer=True)
    pad.say("12", wait_after_s=4)
    pad.say(["4", "enter"], wait_after_s=0.5)
    pad.shown.clear()
    pad.wait(2.2)
    digits = [shape for shape in pad.shown if shape in map(SHAPES.get, voice.DIGITS)]
    assert digits[:3] == [SHAPES[digit] for digit in "124"]
    assert (pad.get_events("entry"), pad.notifications[-1]) == ([], Notification.QUESTION)
    pad.tap()
    assert pad.get_events("entry", "text") == ["124"]


def test_second_attempt_repairs_the_first(make_device):
    pad = make_device(buzzer=True)
    pad.say(["1", "banana", "3", "4", "5", "enter"], wait_after_s=2)
    pad.say(["1", "2", "3", "banana", "5", "enter"])
    assert pad.get_events("entry", "text") == ["12345"]


def test_enrolled_english_labels_are_parsed_and_answer_offers(make_device, english_profile):
    pad = make_device(profile=english_profile)
    pad.say(["1", "window", "2", "enter"], gap_s=0.15)
    pad.say(["window", "1", "enter", "thanks", "window", "2", "enter", "hello"], gap_s=1)
    pad.say(["hello", "enter"])
    assert pad.get_events("entry", "text") == ["142", "42", "yes"]
    assert pad.get_events("discarded", "reason") == ["declined"]


def test_withdrawal_is_logged_and_names_output_that_keeps_entry(tmp_path, keypad_profile):
    log_path, settings_path = tmp_path / "entries.csv", tmp_path / "settings.toml"
    settings_path.write_text(
        f"outputs.stale_s = 15\noutputs.csv.path = '{log_path}'\noutputs.command.run = ['cat']"
    )
    recording = voice.write_speech(tmp_path / "in.wav", ["4", "enter", "delete", "enter"], gap_s=1)
    with VoiceKeypad(keypad_profile, settings_path, input=recording) as keypad:
        entry, withdrawal, failure = (
            event for event in keypad if isinstance(event, Entry | Withdrawn | NotWithdrawn)
        )
    rows = list(csv.DictReader(log_path.read_text("utf-8-sig").splitlines()))
    assert (entry.text, withdrawal.text) == ("4", "4")
    assert [(row["event"], row["id"]) for row in rows] == [
        ("entry", failure.id),
        ("withdrawn", failure.id),
    ]
    assert failure.reason.startswith("command: ")
