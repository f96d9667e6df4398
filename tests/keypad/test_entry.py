import pytest
from hypothesis import given
from hypothesis import strategies as st

from barkpad.events import Cause, Discarded, ReadBack, Refusal
from barkpad.keypad.entry import KeypadState
from barkpad.keypad.policy import MAX_ENTRY_KEYS
from helpers.keypad_script import (
    DELAY_S,
    WORD_S,
    get_causes,
    get_entries,
    play_script,
    run_script,
)

parametrize_gaps = pytest.mark.parametrize("gap_s", [0.05, 0.3, 0.7, 1.2, 1.8, 3, 5])


def test_enter_tap_or_length_submits_with_leading_zeros():
    assert get_entries("0 0 7 enter 0 tap enter tap") == ["007", "0"]
    assert get_entries("0 0 0 1 2 delete 3 4 5", length=3) == ["000", "134"]


def test_delete_and_clear_edit_whole_keys():
    assert get_entries("delete 1 10 delete . 5 enter 9 9 clear 2 enter") == ["1.5", "2"]


def test_timeout_discards_entry():
    assert get_entries("1 2 +8 enter 3 +8 tap") == []
    assert run_script("1")[-1] == Discarded(Cause.PAUSE, WORD_S + DELAY_S + 8)


def test_stretch_scales_pause_and_wake_timeouts():
    assert get_entries("wake +15 1 +10 2 +10 enter", stretch=2, wake=True) == ["12"]


@parametrize_gaps
@pytest.mark.parametrize(
    "script",
    [
        "1 ? 3 4 enter",
        "? 2 3 4 enter",
        "? ? 3 4 enter",
        "1 ? ? 4 enter",
        "1 2 3 ? enter",
        "1 2 3 ? tap",
        "1 2 ?delete 3 enter",
        "1 2 ?enter 3 7 enter",
        "1 2 ? 3 7 enter",
        "1 ?2 2 enter",
        "1 " + "? " * 80 + "2 3 enter",
    ],
)
def test_entry_with_unknown_token_is_not_submitted(script, gap_s):
    assert get_entries(script, gap_s=gap_s) == []
    assert Cause.MISSED_WORD in get_causes(script, gap_s=gap_s)


def test_keys_have_none_for_unknown_token():
    assert play_script("1 ? 3")[0].keys == ("1", None, "3")
    assert play_script("1 2 +9 5")[0].keys == (None, "5")


def test_delete_clear_and_enter_remove_unknown_token():
    assert get_entries("1 ? delete 2 enter ? delete 3 enter") == ["12", "3"]
    assert get_entries("1 ? 3 delete delete 2 3 enter") == ["123"]
    assert get_entries("1 ? 3 clear 1 2 enter") == ["12"]
    assert get_entries("1 ? 3 enter 5 enter") == ["5"]


@pytest.mark.parametrize("token", ["?delete", "?clear", "?enter", "lost", "talk", "? ?"])
def test_delete_keeps_token_that_is_not_one_key(token):
    assert get_entries(f"1 2 3 {token} delete 4 enter") == []


def test_refused_enter_and_pause_keep_next_entry():
    assert get_entries("1 2 ?enter +2 3 7 enter") == ["37"]
    assert get_entries("1 2 ? +2 3 7 enter") == []


def test_early_refusal_expires_unless_probable_key():
    assert run_script("? +2 1 2 enter")[-1].text == "12"
    assert get_causes("? ? ?") == []
    assert get_entries("?4 +4 1 2 enter") == []
    assert get_entries("?4 +8 1 2 enter") == []  # it may be the rest of a number
    assert get_entries("?4 +33 1 2 enter") == get_entries("? ?4 ? +8 1 2 enter") == ["12"]


@pytest.mark.parametrize("loss", ["+9", "+25", "gap", "gap +20", "+9 7 +25", "+9 delete"])
def test_continuation_of_lost_entry_is_not_submitted(loss):
    assert get_entries(f"1 2 {loss} . 5 enter 6 enter") == ["6"]
    assert get_entries(f"1 2 {loss} clear 1 2 enter") == ["12"]


def test_continuation_window_expires():
    assert get_entries("1 2 +33 5 enter") == ["5"]
    assert get_entries("gap 5 enter gap +3 6 enter") == ["6"]


def test_abandoned_attempt_is_not_prefixed_to_next():
    for between in ("? " * 3, "? +6 ? +6", "ignored " * 9, "+9 delete"):
        assert get_entries(f"1 2 {between} 3 4 enter") == []


def test_restart_without_clear_is_not_concatenated():
    assert get_causes("1 2 +4 1 2 3 4 enter") == get_causes("1 +4 1 2 3 enter") == [Cause.DOUBTFUL]


def test_ignored_words_do_not_affect_entry():
    assert get_entries("ignored 1 2 ignored 3 enter", gap_s=0.25) == ["123"]


def test_refusals_do_not_extend_timeout():
    assert not play_script("1 2 " + "? " * 12)[0].has_keys


def test_overlong_entry_is_discarded():
    assert get_entries("1 " * MAX_ENTRY_KEYS + "enter") == ["1" * MAX_ENTRY_KEYS]
    assert get_entries("1 " * (MAX_ENTRY_KEYS + 2) + "enter") == []


def test_key_confidences_multiply_across_entry():
    assert get_entries("1~0.8 enter") == ["1"]
    assert get_causes("1~0.8 " * 12 + "enter") == [Cause.DOUBTFUL]
    assert get_causes("1 enter~0.1") == get_causes("1 2 delete~0.1 enter") == [Cause.DOUBTFUL]


@pytest.mark.parametrize("script", ["1 . . 2", "1 . 2 . 3", "1 .", "."])
def test_default_pattern_allows_one_non_final_point(script):
    assert get_causes(f"{script} enter . 5 enter") == [Cause.WRONG_PATTERN]


def test_pattern_replaces_default_rule():
    assert get_entries("1 . 2 . 3 enter 1 2 enter", pattern=r"\d(\.\d)+") == ["1.2.3"]


@pytest.mark.parametrize("gap_s", [0.05, 0.3, 0.7, 1.2])
@pytest.mark.parametrize("failed", ["1 ? 3 4", "1 2 ? 3 4", "1 3 4", "7", "? 2 3 4", "1 2 gap 3 4"])
@pytest.mark.parametrize("pause", ["+2", "+5", "+9"])
def test_fixed_length_failed_attempt_ends_at_pause(failed, pause, gap_s):
    assert (
        get_entries(f"{failed} {pause} 1 2 3 4 +3 1 2 3 4", length=4, gap_s=gap_s) == ["1234"] * 2
    )


def test_fixed_length_extra_key_affects_one_attempt():
    assert get_entries("7 1 2 3 4 +2 1 2 3 4 +2 1 2 3 4", length=4) == ["7123", "1234", "1234"]


def test_fixed_length_short_attempt_is_not_joined_to_repeat():
    short, whole = "0 1 2 +1 3 4 5 +1 6 7 8", "0 1 2 +1 3 4 5 +1 6 7 8 9"
    assert get_causes(f"{short} enter", length=10) == [Cause.TOO_SHORT]
    assert get_entries(f"{short} +3 {whole}", length=10, gap_s=0.3) == ["0123456789"]


@parametrize_gaps
def test_fixed_length_waits_for_slow_speaker(gap_s):
    assert get_entries("1 2 +0.6 3 4", length=4, gap_s=gap_s) == ["1234"]
    assert get_entries("1 2 +2 3 4 +4 yes", length=4, gap_s=gap_s) == ["1234"]


def test_wake_word_arms_until_entry_or_timeout():
    assert get_entries("1 enter wake 2 enter 3 enter wake +11 4 enter", wake=True) == ["2"]
    assert get_entries("wake 1 +4 2 +4 3 +4 enter", wake=True) == ["123"]
    assert get_entries("wake 1 +3 2 tap", wake=True, wake_s=2) == []


def test_wake_word_is_ignored_when_disabled():
    assert get_entries("1 wake 2 enter") == ["12"]


def test_push_to_talk_accepts_words_started_during_press():
    script = "1 press 2 release +1 3 +1 press 4 release tap +1 tap wake 5 enter"
    assert get_entries(script, push_to_talk=True, pause_s=10) == ["24"]


@given(st.lists(st.sampled_from(["1", "2", "enter", "tap", "delete", "clear", "?", "+3"])))
def test_unarmed_keypad_emits_only_refusals(words):
    for arming in ({"wake": True}, {"push_to_talk": True}):
        events = run_script(" ".join(words), length=2, **arming)
        assert all(isinstance(event, Refusal) for event in events)


def test_sleep_and_wake_toggle_arming():
    assert get_entries("1 sleep 2 enter ? wake 3 enter +60 4 enter") == ["3", "4"]
    assert get_entries("sleep 1 enter tap 2 enter") == ["2"]
    assert get_entries("wake 1 sleep 2 enter", wake=True) == []


def test_repeat_reads_back_partial_entry():
    keys = [
        event.keys for event in run_script("1 ? repeat delete 2 enter") if type(event) is ReadBack
    ]
    assert keys == [("1", None)]
    assert get_entries("1 repeat 2 enter") == ["12"]


def test_confirm_requires_second_enter():
    assert get_entries("1 2 enter +5 enter 3 tap tap", confirm=True) == ["12", "3"]
    assert get_entries("1 2 enter delete 3 enter", confirm=True) == []
    assert get_entries("1 2 enter ? enter", confirm=True) == []
    assert get_entries("1 2 +5 enter 3 4", confirm=True, length=2) == ["12"]


@pytest.mark.parametrize("script", ["- - 4", "5 - 3", "4 -", "-", "- + 4", ". - 4"])
def test_default_pattern_allows_one_leading_sign(script):
    assert get_causes(f"{script} enter") == [Cause.WRONG_PATTERN]
    assert get_entries(f"{script} enter - . 5 enter + 4 enter") == ["-.5", "+4"]


def test_pattern_overrides_the_sign_rule():
    assert get_entries("5 - 3 enter", pattern=r"\d-\d") == ["5-3"]


def test_deleting_the_first_key_leaves_no_missing_prefix():
    assert get_entries("1 delete 2 +1 3 enter", gap_s=0.1) == ["23"]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("", KeypadState.IDLE),
        ("1", KeypadState.COLLECTING),
        ("1~0.6 enter", KeypadState.ASKING),
        ("1~0.6 enter 2", KeypadState.COLLECTING),
        ("1~0.6 enter yes", KeypadState.IDLE),
        ("1 enter delete", KeypadState.ASKING),
    ],
)
def test_state_follows_the_script(script, expected):
    assert play_script(script)[0].state is expected


def test_refused_enter_before_a_number_adds_nothing():
    assert get_entries("?enter~0.75/_~0.24 4 7 enter") == ["47"]
    assert get_entries("?enter~0.4 4 7 enter") == []
