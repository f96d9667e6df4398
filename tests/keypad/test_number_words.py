"""English number words, through the keypad."""

import random
import re

import pytest
from num2words import num2words

from barkpad.events import Cause
from helpers.keypad_script import get_causes, get_entries, get_offers, play_script

FLUENT_GAP_S = 0.05
LABELS = {num2words(digit): str(digit) for digit in range(10)}
LABELS |= {"oh": "0", "point": ".", "minus": "-"}


def convert_to_labels(text):
    return " ".join(LABELS.get(word, word) for word in re.split(r"[ ,]+|(?<=y)-", text))


def dictate_text(text, collect=get_entries, **options):
    return collect(f"{convert_to_labels(text)} enter", gap_s=FLUENT_GAP_S, **options)


@pytest.mark.parametrize("has_and", [True, False])
def test_cardinals_round_trip(has_and):
    rng = random.Random(0)
    for number in [*range(1200), *(rng.randrange(-999_999, 1_000_000) for _ in range(600))]:
        text = num2words(number) if has_and else num2words(number).replace(" and ", " ")
        assert dictate_text(text) == [str(number)], text


def test_years_and_decimals_round_trip():
    for year in range(1001, 2100, 3):
        assert dictate_text(num2words(year, to="year").replace("oh-", "oh ")) == [str(year)]
    for number in ("0.5", "12.25", "205.5", "1000.125", "99.05"):
        assert dictate_text(num2words(number)) == [number]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("three eighty six", "386"),
        ("nineteen oh five", "1905"),
        ("sixty oh five", "6005"),
        ("twenty twenty one", "2021"),
        ("twenty five hundred", "2500"),
        ("one eight hundred", "1800"),
        ("hundred and five", "105"),
        ("two fifty thousand", "250000"),
        ("double oh seven", "007"),
        ("four triple five twelve", "455512"),
        ("three point fourteen", "3.14"),
        ("minus point twenty five", "-.25"),
    ],
)
def test_mixed_styles_are_parsed(text, expected):
    assert dictate_text(text) == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "double",
        "five double",
        "double twenty",
        "oh hundred",
        "two hundred three hundred",
        "one thousand two thousand",
        "two point five thousand",
        "two thousand twelve hundred",
    ],
)
def test_malformed_numbers_are_rejected(text):
    assert dictate_text(text, get_causes) == [Cause.WRONG_PATTERN]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("forty +1 two", "42"),
        ("two hundred +1 five", "205"),
        ("eight hundred five five five", "80555"),
        ("two thousand oh five", "200005"),
        ("fifteen~0.75/fifty~0.25", "15"),
        ("one two no three", "123"),
        ("one yes two", "12"),
        ("five and six", "56"),
        ("two hundred and", "200"),
        ("double five delete six", "66"),
        ("one two no delete three", "13"),
    ],
)
def test_ambiguous_readings_need_confirmation(text, expected):
    assert dictate_text(text) == []
    assert dictate_text(text, get_offers) == [expected]
    assert dictate_text(f"{text} enter +1 {text}") == []  # a repeat is as ambiguous


def test_pause_is_unambiguous_where_only_one_reading_exists():
    assert dictate_text("two +1 hundred +1 and +1 five") == ["205"]
    assert dictate_text("forty +1 twenty") == ["4020"]
    assert dictate_text("forty +1 two", stretch=4) == ["42"]


def test_length_rules_out_a_reading_but_never_changes_a_clear_one():
    assert dictate_text("forty +1 two", length=2) == ["42"]
    assert dictate_text("forty +1 two", length=3) == ["402"]
    assert dictate_text("forty two", get_causes, length=3) == [Cause.TOO_SHORT]


def test_fixed_length_waits_for_the_rest_of_a_number():
    assert get_entries("forty 2 +3 forty +3 twenty 5 thousand", length=2, gap_s=0.05) == [
        "42",
        "40",
    ]
    assert get_entries("2 hundred and 5", length=3) == ["205"]


def test_expanded_entry_respects_the_key_limit():
    assert get_causes("triple 1 " * 22 + "enter") == [Cause.TOO_LONG]


def test_partial_entry_is_displayed_as_digits():
    assert play_script("yes 3 eighty")[0].keys == ("3", "8", "0")


@pytest.mark.parametrize("is_enrolled", [False, True])
@pytest.mark.parametrize("word", ["yes", "no", "and"])
@pytest.mark.parametrize("pause", ["", "+3", "+9"])
def test_filler_between_numbers_changes_nothing(word, pause, is_enrolled):
    script = f"1 2 enter {word} {pause} 3 4 enter"
    assert get_entries(script, is_enrolled=is_enrolled) == ["12", "34"]
    assert get_causes(script, is_enrolled=is_enrolled) == []


def test_doubtful_leading_filler_may_be_a_digit():
    assert get_entries("no~0.6/0~0.4 5 enter") == []


def test_enrolled_labels_are_text_in_an_entry_with_no_numeral():
    script = "yes enter no +4 tap salt and pepper enter double enter"
    assert get_entries(script, is_enrolled=True) == ["yes", "no", "saltandpepper", "double"]
    assert get_entries("yes no", is_enrolled=True, length=1) == ["yes", "no"]
    assert get_entries("1 Yes Ten enter", is_enrolled=True) == ["1YesTen"]
    assert get_entries("yes enter no tap") == []
