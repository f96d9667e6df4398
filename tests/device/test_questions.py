"""A program's questions: which answers are accepted, and when."""

import numpy as np
import pytest

from barkpad.errors import BarkpadError, InputError
from barkpad.events import Cause, from_json, redact_event, to_json
from barkpad.settings.load import parse_question
from helpers.keypad_script import parse_event
from helpers.scripted_device import ScriptedDevice

TWO_DIGITS = {"length": 2}
QUANTITY = {"minimum": 1, "maximum": 20}
YES_OR_NO = {"words": ["yes", "no"]}


@pytest.mark.parametrize(
    ("arguments", "script", "expected"),
    [
        ({}, "- 0 . 5 enter", "-0.5"),
        (TWO_DIGITS, "0 7", "07"),
        (TWO_DIGITS, "forty +-0.6 2", "42"),
        (TWO_DIGITS, "forty +2", "40"),
        (TWO_DIGITS, "4 2 +-0.7 enter", "42"),
        (TWO_DIGITS, "4 2 +-0.7 ?", "42"),
        (QUANTITY, "2 0 enter", "20"),
        (QUANTITY, "1~0.6 enter yes", "1"),
        ({"minimum": 0.1, "maximum": 0.1}, "0 . 1 0 enter", "0.10"),
        ({"pattern": r"north\d"}, "north 7 enter", "north7"),
        (YES_OR_NO, "no", "no"),
        (YES_OR_NO, "?_~0.9 +-0.7 yes +-0.7 enter", "yes"),
        ({"words": ["NORTH", "Two"]}, "north", "NORTH"),
        ({"words": ["NORTH", "Two"]}, "2", "Two"),
        ({"words": ["repeat", "no"]}, "repeat", "repeat"),
    ],
)
def test_fitting_answer_is_returned_and_not_delivered(arguments, script, expected):
    pad = ScriptedDevice(keypad={"length": 4, "pattern": "9+"})
    answer = pad.ask(**arguments)
    pad.play(script)
    assert answer.result(0) == expected
    assert (len(pad.get_events("asked")), pad.get_events("entry")) == (1, [])
    assert pad.play("+3 9 9 9 9").get_events("entry", "text") == ["9999"]


@pytest.mark.parametrize(
    ("arguments", "script", "cause"),
    [
        (QUANTITY, "2 5 enter", Cause.OUT_OF_RANGE),
        (QUANTITY, "0 enter", Cause.OUT_OF_RANGE),
        (QUANTITY, "fifty~0.7/fifteen~0.3 enter", Cause.OUT_OF_RANGE),
        (QUANTITY, "north enter", Cause.WRONG_PATTERN),
        (QUANTITY, "yes enter", Cause.UNEXPECTED_WORD),
        (QUANTITY, "yes +3", Cause.MISSED_WORD),
        (QUANTITY, "7~0.5 enter no", Cause.DECLINED),
        ({"pattern": r"\d{3,5}"}, "1 2 enter", Cause.WRONG_PATTERN),
        (TWO_DIGITS, "1 +-0.6 2 +-0.6 3 +3", Cause.TOO_LONG),
        (TWO_DIGITS, "1 enter", Cause.TOO_SHORT),
        (TWO_DIGITS, ". 5 +3", Cause.WRONG_PATTERN),
        (YES_OR_NO, "north~0.6/no~0.4", Cause.UNEXPECTED_WORD),
        (YES_OR_NO, "7 enter", Cause.UNEXPECTED_WORD),
        (YES_OR_NO, "?", Cause.UNEXPECTED_WORD),
        (YES_OR_NO, "yes~0.5", Cause.DOUBTFUL),
        (YES_OR_NO, "?yes~0.5", Cause.DOUBTFUL),
        (YES_OR_NO, "no +-0.7 ?", Cause.DOUBTFUL),
        (YES_OR_NO, "no +-0.7 yes", Cause.DOUBTFUL),
    ],
)
def test_unfitting_answer_is_asked_again(arguments, script, cause):
    pad = ScriptedDevice()
    answer = pad.ask(prompt="Well?", **arguments)
    pad.play(script)
    assert not answer.done()
    assert pad.get_events("discarded", "reason") == [cause]
    assert pad.get_events("asked", "prompt") == ["Well?"] * 2


def test_earlier_speech_is_no_answer():
    pad = ScriptedDevice().play("5 enter 1 2 +3")
    answer = pad.ask()
    pad.play("7 enter")
    assert (answer.result(0), pad.get_events("entry", "text")) == ("7", ["5"])


@pytest.mark.parametrize("is_decoded_before_question", [True, False])
def test_rest_of_earlier_number_needs_confirmation(is_decoded_before_question):
    pad = ScriptedDevice().play("1" if is_decoded_before_question else "+1.1")
    answer = pad.ask()
    if not is_decoded_before_question:
        pad.device.pipeline.next_events = [parse_event("1", 0.9)]
        pad.device.feed(np.zeros(0, np.float32))
    pad.play("+0.5 2 enter")
    assert not answer.done()
    assert pad.get_events("read-back", "keys") == [("2",)]


def test_timeout_returns_none_and_submits_no_remainder():
    pad = ScriptedDevice()
    answer = pad.ask(timeout=5)
    pad.play("+3 1")
    assert not answer.done()
    pad.play("2 3 4 enter")
    assert (answer.result(0), pad.get_events("unanswered", "reason")) == (None, ["timeout"])
    assert pad.get_events("entry") == []


def test_background_speech_does_not_repeat_prompt_indefinitely():
    pad = ScriptedDevice()
    answer = pad.ask(**YES_OR_NO)
    pad.play("? " * 20 + "yes")
    assert (answer.result(0), len(pad.get_events("asked"))) == ("yes", 3)


def test_repeat_and_reconnection_repeat_prompt():
    pad = ScriptedDevice()
    answer = pad.ask(**YES_OR_NO)
    pad.play("repeat")
    pad.device.close("unplugged")
    pad.device.open(16_000, "usb")
    pad.play("yes +3 no")
    assert (answer.result(0), len(pad.get_events("asked"))) == ("no", 3)


def test_question_arms_wake_word_mode_but_not_push_to_talk():
    for arming, is_answered in (("wake", True), ("push_to_talk", False)):
        pad = ScriptedDevice(keypad={arming: True})
        answer = pad.ask(**YES_OR_NO)
        pad.play("yes")
        assert (answer.done(), pad.device.state.state) == (is_answered, "asleep")


def test_second_question_waits_for_cancellation_of_first():
    pad = ScriptedDevice()
    first_answer = pad.ask()
    with pytest.raises(BarkpadError, match="Another question"):
        pad.ask()
    pad.device.cancel_question(first_answer)
    second_answer = pad.ask(length=1)
    pad.device.cancel_question(first_answer)
    pad.play("4")
    assert (first_answer.result(0), second_answer.result(0)) == (None, "4")


def test_question_events_are_serialised_and_redacted():
    pad = ScriptedDevice(form={"fields": [{"name": "width", "tolerance": [1, 2]}]})
    pad.device.say("Hello")
    pad.device.cancel_question(pad.ask())
    documents = pad.play("3 enter").events[1:]
    names = {"announcement", "asked", "unanswered", "answered", "out-of-tolerance", "record"}
    assert names <= {document["event"] for document in documents}
    for document in documents:
        assert to_json(from_json(document)) == document
        assert redact_event(from_json(document)) is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"words": "yes"}, "a list of 1 to 100 words"),
        ({"words": []}, "a list of 1 to 100 words"),
        ({"words": ["yes", "Yes"]}, "twice"),
        ({"words": ["yes"], "length": 1}, "cannot be combined"),
        ({"length": 0}, "length = 0"),
        ({"minimum": 5, "maximum": 1}, "Swap them"),
        ({"minimum": 100, "length": 2}, "more digits"),
        ({"maximum": float("nan")}, "maximum = NaN"),
        ({"pattern": "("}, "regular expression"),
        ({"timeout": -1}, "timeout = -1"),
        ({"prompt": "\x1b[2J"}, "printable"),
    ],
)
def test_invalid_question_is_rejected(arguments, message):
    with pytest.raises(InputError, match=message):
        parse_question(arguments)
