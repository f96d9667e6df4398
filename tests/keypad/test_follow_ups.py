"""Offers, digit requests and withdrawals."""

import pytest

from barkpad.events import (
    Cause,
    DigitRequest,
    Key,
    ReadBack,
    WithdrawalOffer,
    Withdrawn,
    from_json,
    redact_event,
    to_json,
)
from helpers.keypad_script import get_causes, get_entries, get_offers, play_script, run_script

DOUBTFUL = "1 2~0.6 3 enter"


@pytest.mark.parametrize("answer", ["yes", "enter", "tap", "+6 yes", "? yes", "repeat +6 enter"])
def test_confirmation_sends_the_offer(answer):
    assert get_entries(f"{DOUBTFUL} {answer}") == ["123"]
    assert get_causes(f"{DOUBTFUL} {answer}") == []


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("", Cause.DOUBTFUL),
        ("+9 yes", Cause.DOUBTFUL),
        ("no yes", Cause.DECLINED),
        ("clear enter", Cause.CLEARED),
        ("gap yes", Cause.INTERRUPTED),
        ("yes~0.6", Cause.DOUBTFUL),
        ("? enter", Cause.DOUBTFUL),  # the refused word may have been "no"
        ("?4 ?5 +3 tap", Cause.DOUBTFUL),
    ],
)
def test_offer_is_dropped_without_a_clear_confirmation(answer, cause):
    assert get_entries(f"{DOUBTFUL} {answer}") == []
    assert get_causes(f"{DOUBTFUL} {answer}") == [cause]


def test_enter_that_began_before_the_offer_does_not_confirm_it():
    assert get_entries(f"{DOUBTFUL} enter", gap_s=0.05) == []


def test_enter_after_a_fixed_length_number_does_not_confirm_it():
    assert get_entries("1 2~0.6 3 enter", length=3) == []
    assert get_entries("1 2~0.6 3 +2 enter", length=3) == ["123"]


def test_keys_straight_after_a_doubtful_enter_may_be_the_rest_of_the_number():
    assert get_entries("1 2 enter~0.6 4 5 enter") == []
    assert get_entries("1 2 enter~0.6 +2 4 5 enter") == ["45"]


def test_new_number_replaces_the_offer():
    assert get_entries(f"{DOUBTFUL} 4 5 enter enter") == ["45"]
    assert get_causes(f"{DOUBTFUL} 4 5 enter") == [Cause.REPLACED]


def test_delete_edits_the_offer_which_is_offered_again():
    assert get_offers(f"{DOUBTFUL} delete 4 enter") == ["123", "124"]
    assert get_entries(f"{DOUBTFUL} delete 4 enter") == []


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("1 2 +4 1 3 . 5 enter", "1213.5"),
        ("1 +4 2 enter", "12"),
        ("1 2 +1 ?_~0.99 +1 3 enter", "123"),
        ("1 2 +9 3 4 enter", "34"),
        ("1 ?2~0.9 3 enter", "123"),
        ("1 ?_~0.6 3 enter", "13"),
        ("1 2 ?enter~0.5 +3", "12"),
        ("?5~0.6 enter", "5"),
    ],
)
def test_likely_entry_is_offered_and_not_accepted(script, expected):
    assert (get_offers(script), get_entries(script)) == ([expected], [])
    assert get_entries(f"{script} yes") == [expected]


@pytest.mark.parametrize("script", ["1 ? 3", "1 lost 3", "1~0.5 2~0.5", "1 ?2~0.1 3"])
def test_unlikely_entry_is_not_offered(script):
    assert get_offers(f"{script} enter") == get_entries(f"{script} enter yes") == []


def test_steady_slow_pace_is_no_hesitation():
    assert get_entries("1 2 3 enter", gap_s=4) == get_entries("1 2 3 +6 enter") == ["123"]


def test_probably_blank_refusal_is_accepted_as_no_word():
    assert get_entries("1 ?_~0.95 3 enter") == ["13"]
    assert get_entries("1 2 ?_~0.95 delete 3 enter") == []  # `delete` was meant for the 2


def test_key_confidence_covers_a_missed_word_before_it():
    keypad, _ = play_script("1")
    keypad.handle_recognition_event(Key("2", 1.1, 1.5, 1.7, 0.5, {"2": 0.99}))
    assert keypad.handle_tap(2.0, 2.0) == [ReadBack(("1", "2"), True, 2.0)]


@pytest.mark.parametrize("doubtful", ["?", "?9~0.3", "?_~0.1", "9~0.6"])
@pytest.mark.parametrize("answer", ["5 +3", "5 enter", "enter 5 tap", "1 2 5 4 enter"])
def test_single_doubtful_digit_is_requested(doubtful, answer):
    script = f"1 2 {doubtful} 4 enter {answer}"
    assert run_script(script, DigitRequest, has_speaker=True)[0].keys == ("1", "2", None, "4")
    assert get_entries(script, has_speaker=True) == ["1254"]


def test_digit_is_requested_with_a_fixed_length():
    assert get_entries("1 2 ? 4 +3 5", has_speaker=True, length=4) == ["1254"]


@pytest.mark.parametrize("answer", ["", "yes", "no", "1 +3", "5~0.6 +3", "? 5 enter", "+9 5 enter"])
def test_doubtful_or_late_answer_sends_nothing(answer):
    assert get_entries(f"1 2 ? 4 enter {answer}", has_speaker=True) == []


@pytest.mark.parametrize(
    "script", ["1 ? ? 4", "1 2 lost 4", "1 ?", "1 2 ?delete 4", "1 +4 2 ? 4", "1 forty ? 4"]
)
def test_digit_is_not_requested_unless_it_would_complete_the_number(script):
    assert run_script(f"{script} enter", DigitRequest, has_speaker=True) == []


def test_restart_after_a_signalled_miss_is_offered():
    script = "1 2 ? 4 1 2 3 4 5 enter"
    assert get_offers(script, has_speaker=True) == ["12345"]
    assert get_entries(script, has_speaker=True) == []


def test_digit_is_not_requested_without_a_speaker():
    assert get_entries("1 2 ? 4 enter 5 enter") == ["5"]


def test_repeat_reads_the_latest_entry_until_the_next_begins():
    events = run_script("forty 2 enter +60 repeat 7 clear repeat", ReadBack, gap_s=0.1)
    assert [event.keys for event in events] == [("4", "2"), ()]


@pytest.mark.parametrize("answer", ["yes", "enter", "tap"])
def test_delete_after_an_entry_withdraws_it_once(answer):
    events = run_script(f"1 2 enter delete {answer} delete {answer}", Withdrawn | WithdrawalOffer)
    assert [type(event) for event in events] == [WithdrawalOffer, Withdrawn]
    assert (events[0].keys, events[1].text) == (("1", "2"), "12")


@pytest.mark.parametrize(
    "script",
    ["delete", "delete no", "delete 3 enter", "3 delete delete enter", "? enter delete enter"],
)
def test_nothing_is_withdrawn_without_confirmation(script):
    assert run_script(f"1 2 enter {script}", Withdrawn) == []


def test_pin_mode_asks_nothing():
    script = f"{DOUBTFUL} yes 1 2 ? 4 enter 1 2 3 4 enter repeat delete enter"
    options = {"pin_mode": True, "has_speaker": True, "confirm": True}
    assert run_script(script, DigitRequest | WithdrawalOffer | Withdrawn, **options) == []
    assert [event.keys for event in run_script(script, ReadBack, **options)] == [()]
    assert get_entries(script, **options) == ["1234"]


@pytest.mark.parametrize(
    "event", [DigitRequest(["1", None], 1.0), WithdrawalOffer(["1"], 1.0), Withdrawn("1", 1.0)]
)
def test_question_events_are_serialised_and_redacted(event):
    assert from_json(to_json(event)) == event
    assert redact_event(event) is None
