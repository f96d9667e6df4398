from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from barkpad.harness.splits import MAX_FOLDS, Split
from barkpad.recognition.takes import Take


def make_takes(labels):
    return [Take(label, None, str(index)) for index, label in enumerate(labels)]


def get_indices(takes):
    return [int(take.name) for take in takes]


@given(
    st.text("abc", max_size=30),
    st.sampled_from(["first", "classic", "cross", "leave-one-out"]),
    st.integers(1, 5),
    st.integers(2, 7),
)
def test_folds_are_disjoint_and_cover_tested_keys(labels, name, enrolled, folds):
    for fold in Split(name, enrolled, folds).make_folds(make_takes(labels)):
        assert not set(fold.enrolled) & set(fold.tested)
        assert {take.label for take in fold.tested} <= {take.label for take in fold.enrolled}


@given(st.text("abc", max_size=30), st.sampled_from(["cross", "leave-one-out"]))
def test_cross_validation_tests_each_take_once(labels, name):
    takes = make_takes(labels)
    tested = Counter(take for fold in Split(name).make_folds(takes) for take in fold.tested)
    assert tested == {take: 1 for take in takes if labels.count(take.label) > 1}


@pytest.mark.parametrize(("name", "tested"), [("classic", [8, 9]), ("first", [8, 9, 10, 11])])
def test_first_four_takes_are_enrolled(name, tested):
    (fold,) = Split(name).make_folds(make_takes("ab" * 6))
    assert (get_indices(fold.enrolled), get_indices(fold.tested)) == (list(range(8)), tested)


def test_leave_one_out_caps_fold_count():
    split = Split("leave-one-out")
    assert [len(fold.tested) for fold in split.make_folds(make_takes("ab" * 20))] == [1] * 40
    assert [len(fold.tested) for fold in split.make_folds(make_takes("ab" * 150))] == [
        3
    ] * MAX_FOLDS
