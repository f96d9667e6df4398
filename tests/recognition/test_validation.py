"""Enrolment validation: poor takes, outliers, inconsistent keys and confusable keys."""

import numpy as np
import pytest

from barkpad.audio.clip import Clip
from barkpad.recognition.takes import Take
from barkpad.recognition.validation import QualityIssue, check_quality, validate_enrolment
from helpers import voice
from helpers.sounds import RATE, build_clip, get_word_samples

FIVE = voice.render_speech("5", margin_s=0.3).samples


def make_talk_takes(label, seed):
    """Return four takes for `label` that hold two random words each, as if of a television."""
    words = [*voice.DIGITS, *voice.OTHERS, *voice.CONTROLS]
    pairs = np.random.default_rng(seed).choice(words, (4, 2), replace=False)
    return [Take(label, build_clip(0.2, *map(get_word_samples, pair), 0.2), "") for pair in pairs]


def build_one_take_per_word(label, words):
    return [voice.build_relabelled_takes(label, word)[0] for word in words]


def test_clean_enrolment_has_no_warnings():
    takes = voice.build_enrolment_takes(voice.DIGITS + voice.CONTROLS)
    result = validate_enrolment(takes)
    assert (result.format_warnings(), result.usable) == ([], tuple(takes))


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        (FIVE, None),
        (voice.load_word_clips("5")[0].samples, None),
        (np.zeros(8000, np.float32), QualityIssue.SILENT),
        (np.clip(FIVE * 20, -1, 1), QualityIssue.CLIPPED),
        (np.sign(FIVE), QualityIssue.CLIPPED),
        (FIVE[: np.abs(FIVE).argmax() + 300], QualityIssue.CUT_OFF),
        (get_word_samples("9")[2000:6000], QualityIssue.CUT_OFF),
        (voice.render_speech("0123456789", gap_s=0).samples, QualityIssue.TOO_LONG),
        (voice.render_speech("5", noise_db=-26).samples, QualityIssue.TOO_NOISY),
    ],
    ids=["clean", "trimmed", "silent", "clipped", "square", "cut", "vowel", "long", "noisy"],
)
def test_check_quality_names_the_issue(samples, expected):
    assert check_quality(Clip(samples, RATE)) is expected


@pytest.mark.parametrize("word", ["banana", "4"])
def test_outlier_take_is_named(word):
    outlier = Take("7", voice.build_test_takes([word])[0].clip, "7_bad.wav")
    assert validate_enrolment([outlier, *voice.build_enrolment_takes()]).format_warnings() == [
        "7_bad.wav is odd: it is unlike the key's other takes. It is left out."
    ]


def test_key_without_usable_take_is_missing():
    silent = Take("5", Clip(np.zeros(8000, np.float32), RATE), "5.wav")
    assert validate_enrolment([silent, *voice.build_enrolment_takes("12")]).missing == ("5",)


@pytest.mark.parametrize("real_labels", ["", "012345678"], ids=["alone", "with real keys"])
def test_takes_of_random_talk_are_unusable(real_labels):
    takes = [take for seed, label in enumerate("abcde") for take in make_talk_takes(label, seed)]
    result = validate_enrolment(takes + voice.build_enrolment_takes(real_labels))
    assert result.missing == tuple("abcde")
    assert {take.label for take in result.usable} == set(real_labels)


def test_takes_of_four_different_words_are_unusable():
    takes = build_one_take_per_word("x", ["6", "hello", "3", "wake"])
    assert validate_enrolment(takes + voice.build_enrolment_takes("147")).missing == ("x",)


def test_ignore_needs_only_one_take_per_word():
    single_takes = build_one_take_per_word("ignore", ["hello", "banana", "window"])
    for takes in single_takes, single_takes + voice.build_relabelled_takes("ignore", "thanks"):
        assert validate_enrolment(voice.build_enrolment_takes("147") + takes).issues == ()
