"""A fragment of a key, and then the whole key, may be one digit or two."""

import pytest

from helpers.keypad_script import get_entries, get_offers


@pytest.mark.parametrize(("script", "length"), [("1 7- 7 3 enter", 0), ("1 7- 7 3 +3", 4)])
def test_false_start_is_offered_and_not_sent(script, length):
    assert get_entries(script, length=length) == []
    assert get_offers(script, length=length) == ["1773"]


def test_false_start_is_not_sent_after_an_unrelated_failure():
    assert get_entries("9 ? 5 enter +3 1 7- 7 3 enter") == []


@pytest.mark.parametrize(
    ("repeat", "expected"), [("1 7 3", "173"), ("1 7 7 3", "1773"), ("1 7- 7 3", "1773")]
)
def test_repeat_resolves_a_false_start(repeat, expected):
    assert get_entries(f"1 7- 7 3 enter +3 {repeat} enter") == [expected]


@pytest.mark.parametrize(
    ("script", "gap_s"),
    [("1 7 7 3 enter", 0.25), ("1 7- +1 7 3 enter", 0.7), ("1 7- 7 3 enter", 0.0)],
    ids=["equal durations", "long gap", "fluent speech"],
)
def test_real_double_digit_is_sent(script, gap_s):
    assert get_entries(script, gap_s=gap_s) == ["1773"]


def test_short_key_before_another_key_is_sent():
    assert get_entries("1 8- 7 3 enter") == ["1873"]
