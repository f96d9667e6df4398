"""The shipped thresholds, which the other tests of the keypad replace."""

import pytest

from barkpad.keypad.thresholds import MIN_OFFER_POSTERIOR
from barkpad.recognition.strictness import THRESHOLDS
from helpers.keypad_script import get_entries, get_offers


@pytest.fixture
def fix_accept_posterior():
    """Overrides the fixture in conftest.py."""


def test_thresholds_rise_with_strictness():
    lenient, normal, strict = map(THRESHOLDS.get, ["lenient", "normal", "strict"])
    assert 0 < lenient.key < normal.key < strict.key < 1
    assert MIN_OFFER_POSTERIOR < lenient.entry < normal.entry < strict.entry < 1


def test_entry_is_accepted_above_threshold_and_offered_below():
    above, below = (f"4 7~{THRESHOLDS['normal'].entry + step} enter" for step in (0.01, -0.01))
    assert get_entries(above) == ["47"]
    assert (get_entries(below), get_offers(below)) == ([], ["47"])


def test_entry_that_is_as_likely_wrong_as_right_is_not_accepted():
    assert get_entries("4 7~0.5 enter") == []
