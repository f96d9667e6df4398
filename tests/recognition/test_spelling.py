"""Spelled and added words on the synthetic voice, which tests behaviour and not accuracy."""

import itertools
import math

import numpy as np
import pytest

from barkpad import VoiceKeypad
from barkpad.device.vocabulary import Vocabulary
from barkpad.errors import InputError
from barkpad.events import Entry, Key, Record
from barkpad.profiles.library import Library
from barkpad.profiles.profile import Profile
from barkpad.profiles.store import MissingProfileError
from barkpad.profiles.words import create_recogniser
from barkpad.recognition.ctc import UNKNOWN, Hypothesis, Segment
from barkpad.recognition.dictionary import spell_words
from barkpad.recognition.phone_lattice import PhoneLattice
from barkpad.recognition.pipeline import RecognitionPipeline
from barkpad.recognition.spelling_candidates import Candidate, compute_posteriors
from barkpad.settings.load import build_settings
from helpers import voice


def build_profile(words, labels=(), extends_built_in=False):
    takes = tuple(voice.build_enrolment_takes(labels)) if labels else ()
    return Profile(takes, None, tuple(spell_words(words)), extends_built_in)


def decode_keys(profile, spoken, gap_s=0.6, block_size=1600):
    samples = voice.render_speech(spoken.split(), gap_s=gap_s).samples
    pipeline = RecognitionPipeline(create_recogniser([profile], "normal", None), voice.RATE)
    blocks = np.split(samples, range(block_size, len(samples), block_size))
    events = [event for block in blocks for event in pipeline.feed(block)] + pipeline.flush()
    return [event for event in events if isinstance(event, Key)]


def decode_labels(*arguments, **options):
    return [key.key for key in decode_keys(*arguments, **options)]


def test_lattice_sums_every_ctc_alignment():
    posteriors = np.random.default_rng(0).dirichlet(np.ones(3), 5)
    sequences = [(1,), (1, 1), (1, 2), (2, 1, 2)]
    expected = dict.fromkeys(sequences, 0.0)
    for path in itertools.product(range(3), repeat=5):
        sequence = tuple(phone for phone, _ in itertools.groupby(path) if phone)
        if sequence in expected:
            expected[sequence] += math.prod(posteriors[range(5), path])
    lattice = PhoneLattice(sequences, phone_bonus=0.0)
    for row in posteriors:
        lattice.add_frame(row)
    assert np.exp(lattice.compute_scores()[0]) == pytest.approx([*expected.values()])


@pytest.mark.parametrize("labels", [(), "23478"], ids=["built-in", "enrolled"])
def test_spelled_words_are_keys_among_digits_at_any_block_size(labels):
    profile = build_profile(["WINDOW", "north"], labels)
    keys = decode_keys(profile, "4 window 7 hello window 2")
    assert [key.key for key in keys] == ["4", "WINDOW", "7", "WINDOW", "2"]
    other_keys = decode_keys(profile, "4 window 7 hello window 2", block_size=10**6)
    assert [(key.key, key.at_s) for key in other_keys] == [(key.key, key.at_s) for key in keys]


@pytest.mark.parametrize("labels", [(), voice.DIGITS], ids=["built-in", "enrolled"])
def test_homophones_and_phrases_steal_no_digit(labels):
    words = ["for", "won", "too", "tree", "ate", "sick", "heaven", "a two", "five star"]
    spoken = "4 1 2 3 8 6 7 5"
    expected = decode_labels(build_profile([], labels), spoken)
    assert len(expected) >= 7
    assert decode_labels(build_profile(words, labels), spoken) == expected


def test_phrase_is_one_key_and_replaces_its_digit():
    profile = build_profile(["window two"])
    assert decode_labels(profile, "window 2", gap_s=0.05) == ["window two"]
    assert "window two" not in decode_labels(profile, "window 7", gap_s=0.05)


def test_spelled_word_inside_continuous_speech_is_no_key():
    assert "window" not in decode_labels(build_profile(["window"]), "hello window thanks", gap_s=0)


def test_enrolled_words_join_built_in_ones_and_replace_only_their_labels():
    takes = voice.build_relabelled_takes("yes", "hello") + voice.build_relabelled_takes(
        "7", "thanks"
    )
    profile = Profile(tuple(takes), extends_built_in=True)
    assert decode_labels(profile, "4 hello thanks 7 2") == ["4", "yes", "7", "2"]


def test_built_in_word_stays_while_another_active_person_uses_it():
    ann = Profile(tuple(voice.build_relabelled_takes("7", "thanks")), extends_built_in=True)
    bob = build_profile([], ["hello"], extends_built_in=True)
    recogniser = create_recogniser([ann, bob], "normal", None)
    clips = [voice.load_word_clips(word)[5] for word in ("7", "thanks")]
    assert [recogniser.recognise(clip).key for clip in clips] == ["7", "7"]


def test_pin_mode_uses_only_enrolled_words():
    settings = build_settings({"pin": {"enabled": True}})
    profile = build_profile(["banana"], ["1", "2"], extends_built_in=True)
    assert Vocabulary.build([profile], settings, None).labels == ("1", "2")
    with pytest.raises(MissingProfileError, match="PIN mode"):
        Vocabulary.build([build_profile(["banana"])], settings, None)


@pytest.mark.parametrize("is_enrolled", [False, True])
def test_question_words_are_heard_only_while_it_is_open(is_enrolled, keypad_profile, tmp_path):
    spoken = ["hello", "window", "4", "window", "6"]
    recording = voice.write_speech(tmp_path / "in.wav", spoken, gap_s=0.7)
    with VoiceKeypad(keypad_profile if is_enrolled else None, {}, input=recording) as keypad:
        assert keypad.ask(words=["door", "Window"]) == "Window"
        assert keypad.ask(words=["for", "against"]) == "for"
        later_keys = [event.key for event in keypad if isinstance(event, Key)]
    assert "Window" not in later_keys
    assert later_keys[-1] == "6"


def test_question_after_an_entry_hears_its_words(keypad_profile, tmp_path):
    recording = voice.write_speech(tmp_path / "in.wav", ["4", "enter", "window"], gap_s=0.7)
    with VoiceKeypad(keypad_profile, {}, input=recording) as keypad:
        assert isinstance(keypad.wait_for_entry(), Entry)
        with pytest.raises(InputError, match="'right' and 'write' sound the same"):
            keypad.ask(words=["right", "write"])
        assert keypad.ask(words=["window"]) == "window"


def test_form_hears_stored_and_listed_words(tmp_path):
    Library().add_words(["WINDOW"])
    fields = [{"name": "item", "words": ["won", "window"]}, {"name": "bin", "length": 1}]
    recording = voice.write_speech(tmp_path / "in.wav", ["1", "4", "window", "7"], gap_s=0.7)
    with VoiceKeypad(config={"form": {"fields": fields}}, input=recording) as keypad:
        records = [event.text for event in keypad if isinstance(event, Record)]
    assert records == ["won\t4", "window\t7"]


@pytest.mark.parametrize("key_posterior", [0.6, 0.9, 1.0])
def test_stored_word_never_outweighs_likely_key_but_an_answer_may(key_posterior):
    key_token, word_token = 2, 3
    hypotheses = [
        Hypothesis(key_posterior, (key_token,)),
        Hypothesis(1 - key_posterior, (UNKNOWN,)),
    ]
    (word,) = spell_words(["door"])
    stored, answer = (
        compute_posteriors(
            [(Candidate(spelled, word_token, word.pronunciations[0]), 20.0)],
            [Segment(hypotheses, 0)],
            [key_token],
        )[word_token]
        for spelled in (word, word._replace(is_answer=True))
    )
    assert stored == pytest.approx(0.5)
    assert answer > 0.99


def test_unlike_spelled_words_delay_no_digit():
    times_s = [
        [key.at_s for key in decode_keys(build_profile(words, voice.DIGITS), "4 7 2")]
        for words in ([], ["window", "pallet", "damaged"])
    ]
    assert len(times_s[0]) == 3
    assert times_s[1] == times_s[0]
