"""A second attempt repairs the first, and nothing is sent but what was said."""

import itertools
import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from barkpad.keypad.tokens import BLANK, compute_sequence_probability
from helpers.keypad_script import get_entries, get_offers


@pytest.mark.parametrize(("length", "ending"), [(0, "enter"), (0, "tap"), (4, "+3")])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1 ? 3 4", "1 2 ? 4"),
        ("? 2 3 4", "1 2 3 ?"),
        ("1 2~0.6 3 4", "1 ?2~0.8 3 4"),
        ("1 ?2~0.8 3 4", "1 ?2~0.8 3 4"),
        ("? 1 2 3 4", "1 2 ? 3 4"),
        ("1 2 lost 4", "1 2~0.7 3~0.95 4"),
        ("1 2 3 ?", "1 ?2~0.1 3 4"),
    ],
)
def test_two_attempts_are_combined(first, second, length, ending):
    assert get_entries(f"{first} {ending}", length=length) == []
    assert get_entries(f"{first} {ending} {second} {ending}", length=length) == ["1234"]


def test_two_very_doubtful_attempts_that_agree_are_only_offered():
    script = "1 2~0.6 3 4 enter 1 2~0.6 3 4 enter"
    assert (get_entries(script), get_offers(script)[-1]) == ([], "1234")


def test_unknown_words_of_a_slow_speaker_are_not_hesitations():
    assert get_entries("1 ? 3 4 5 enter 1 2 3 ? 5 enter", gap_s=1.4) == ["12345"]


def test_number_words_are_combined():
    assert get_entries("3 ? 6 1 enter +1 ? eighty 6 1 enter", gap_s=0.05) == ["3861"]


def test_attempt_with_a_refused_enter_is_combined():
    assert get_entries("1 ? 3 4 ?enter~0.4 +3 1 2 ? 4 enter") == ["1234"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1 ? 3 4 5 6", "1 2 ? 4 5 7"),  # one digit clearly differs
        ("1 ? 3 4 5 6", "1 2 ? 4 5"),
        ("1 2 ? 4", "1 2 ? 4"),  # the gaps overlap
        ("1 2 ? 3", "1 ? 2 3"),  # 123 or 1223
        ("1 ?", "? 2"),  # nothing shows that they are one number
        ("1 ? 3 4", "1 2 lost 4"),
        ("1 2 ?delete 3 4", "1 2 ? 3 4"),
        ("1 2 9 ?", "1 2 5~0.6 4"),  # the doubtful key may be a correction
        ("1 2 9 4 5 ?", "1 2 ?3~0.15 4 5 6"),  # and so may a refused one
        ("1 2 +3 4 5", "1 2 +3 4 5"),  # the same faint digit may be missing twice
        ("1 2 +9 3 4 5 6", "? ? 3 4 5 6"),
    ],
)
def test_inconclusive_attempts_are_not_accepted(first, second):
    assert get_entries(f"{first} enter {second} enter") == []


def test_second_attempt_that_differs_is_judged_alone():
    assert get_entries("1 ? 3 4 enter 1 2 3 5 enter") == ["1235"]
    assert get_offers("1 ? 3 4 enter 1 2~0.6 3 5 enter") == ["1235"]


@pytest.mark.parametrize("between", ["+20", "no", "clear", "gap +3", "7 enter", "yes"])
def test_first_attempt_is_forgotten(between):
    assert get_entries("1 2~0.6 3 4 enter 1 2 ? 4 enter") == ["1234"]
    sent = get_entries(f"1 2~0.6 3 4 enter {between}")
    assert get_entries(f"1 2~0.6 3 4 enter {between} 1 2 ? 4 enter") == sent


def test_wake_word_keeps_the_first_attempt():
    assert get_entries("wake 1 ? 3 4 enter wake 1 2 ? 4 enter", wake=True) == ["1234"]


def test_pin_attempts_are_never_combined():
    assert get_entries("1 ? 3 4 enter 1 2 ? 4 enter", pin_mode=True) == []


def test_sequence_probability_equals_the_sum_over_alignments():
    rng, labels = random.Random(0), [BLANK, "1", "2"]
    distributions = [{label: rng.random() for label in labels} for _ in range(5)]
    expected = sum(
        math.prod(distribution[x] for distribution, x in zip(distributions, path, strict=True))
        for path in itertools.product(labels, repeat=5)
        if "".join(path) == "112"
    )
    assert compute_sequence_probability(distributions, "112") == pytest.approx(expected)


@st.composite
def generate_attempt(draw, number, length):
    """Script items for `number`, in which any word may be doubtful, refused or lost."""
    words, items = list(number), []
    if not length and draw(st.booleans()):
        index = draw(st.integers(0, 3))
        words[index:index] = ["9", "delete"]
    for word in [*words, *["enter"] * (not length)]:
        variants = [word] * 6 + [f"{word}~0.6", f"?{word}", f"?{word}~0.5", "lost", "gap"]
        variants += ["?"] * (word.isdigit() and word != "9") + ["tap"] * (word == "enter")
        variants += [f"gap {word}", f"ignored {word}"]
        if items and items[-1] in words:
            variants += [f"+3 {word}", f"+12 {word}"]
        items.append(draw(st.sampled_from(variants)))
    return items


@settings(max_examples=400)
@given(st.data(), st.sampled_from([0, 4]), st.sampled_from([0.05, 0.4, 1.2]), st.booleans())
def test_random_faults_never_submit_wrong_number(data, length, gap_s, has_speaker):
    """The speaker may repeat a number, and answers an offer truthfully or not at all."""
    options = {"gap_s": gap_s, "length": length, "has_speaker": has_speaker}
    script, sent_count = "", 0
    for number in data.draw(st.lists(st.text("0123", min_size=4, max_size=4), max_size=3)):
        for _ in range(data.draw(st.integers(1, 3))):
            offer_count = len(get_offers(script, **options))
            script += " " + " ".join(data.draw(generate_attempt(number, length))) + " +5"
            offers = get_offers(script, **options)[offer_count:]
            if offers and data.draw(st.booleans()):
                script += " yes +3" if offers[-1] == number else " no +3"
        script += data.draw(st.sampled_from([" +15", " +60"]))
        entries = get_entries(script, **options)
        assert set(entries[sent_count:]) <= {number}, script
        sent_count = len(entries)
