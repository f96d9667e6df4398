"""The built-in English recogniser on the synthetic voice, which tests behaviour, not accuracy."""

import pytest

from helpers import voice
from helpers.pipeline import join_keys, run_pipeline, transcribe_clip
from helpers.sounds import BABBLE_WORDS

LABELS_BY_WORD = {word: word for word in (*voice.DIGITS, "enter", "delete", "clear")}
LABELS_BY_WORD |= {"oh": "0", "point": "."}


def test_labels_are_digits_number_words_and_keypad_words(english):
    expected = {*LABELS_BY_WORD.values(), "-", "fifteen", "fifty", "hundred", "yes", "no"}
    assert expected < {*english.labels}
    assert {"sleep", "wake", "marvin"}.isdisjoint(english.labels)


@pytest.mark.parametrize("word", LABELS_BY_WORD)
def test_isolated_word_is_mostly_accepted_and_never_wrong(english, word):
    results = [english.recognise(take.clip) for take in voice.build_test_takes([word])]
    assert {result.best for result in results} == {LABELS_BY_WORD[word]}
    assert sum(result.key is not None for result in results) >= 4


def test_all_words_are_recognised_in_one_stream(english):
    clip = voice.render_speech(LABELS_BY_WORD)
    assert transcribe_clip(english, clip) == "".join(LABELS_BY_WORD.values())


@pytest.mark.parametrize("words", [["banana"] * 6, BABBLE_WORDS * 3], ids=["repeated", "mixed"])
def test_unknown_words_give_no_key(english, words):
    assert join_keys(run_pipeline(english, voice.render_speech(words))) == ""


@pytest.mark.parametrize("rate", [8000, 48_000])
def test_number_is_recognised_at_any_rate(english, rate):
    assert transcribe_clip(english, voice.render_speech("6375", rate)) == "6375"


def test_connected_digits_are_recognised(english):
    assert transcribe_clip(english, voice.render_speech("4705", gap_s=0)) == "4705"
