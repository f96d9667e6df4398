"""Recognition after enrolling different takes and vocabularies of the synthetic voice."""

from dataclasses import replace

import numpy as np
import pytest

from barkpad.audio.clip import Clip
from barkpad.audio.resample import resample
from barkpad.errors import InputError
from barkpad.events import Reason
from barkpad.recognition.recogniser import Recogniser
from barkpad.recognition.strictness import THRESHOLDS
from barkpad.recognition.takes import Take
from barkpad.recognition.validation import validate_enrolment
from helpers import voice
from helpers.pipeline import join_keys, run_pipeline
from helpers.sounds import RATE, build_clip, make_babble, make_white_noise, mix_samples

CLICK, THUMP = np.clip(make_white_noise(0.004, 0), -0.9, 0.9), 0.9 * np.exp(-np.arange(480) / 80)


def recognise_test_takes(recogniser, words):
    """Return the key, or None, for each test take of `words`."""
    return [recogniser.recognise(take.clip).key for take in voice.build_test_takes(words)]


def measure_max_confidence(recogniser, words):
    """Return the highest confidence of any key for a test take of `words`, or 0."""
    results = [recogniser.recognise(take.clip) for take in voice.build_test_takes(words)]
    return max(result.confidence if result.key else 0 for result in results)


def measure_accuracy(recogniser, labels=voice.DIGITS):
    takes = voice.build_test_takes(labels)
    return np.mean([recogniser.recognise(take.clip).key == take.label for take in takes])


@pytest.mark.parametrize("word", ["banana", "4"])
def test_outlier_take_is_no_template(word):
    outlier = Take("7", voice.build_test_takes([word])[0].clip, "")
    recogniser = Recogniser([outlier, *voice.build_enrolment_takes()])
    assert measure_accuracy(recogniser, "47") == 1
    assert recogniser.recognise(outlier.clip).key != "7"


def test_profile_without_speech_is_rejected():
    with pytest.raises(InputError, match="No take"):
        Recogniser([Take("5", Clip(np.zeros(8000, np.float32), RATE), "5.wav")])


def test_homophones_are_confusable_and_refused_as_ambiguous():
    fours = voice.build_test_takes("4")
    takes = voice.build_enrolment_takes("0124") + [replace(take, label="7") for take in fours[:4]]
    assert validate_enrolment(takes).confusable == (("4", "7"),)
    recogniser = Recogniser(takes, "lenient")
    for take in fours[4:]:
        result = recogniser.recognise(take.clip)
        assert (result.key, result.reason) == (None, Reason.AMBIGUOUS)


def test_key_may_have_two_pronunciations():
    takes = voice.build_enrolment_takes() + voice.build_relabelled_takes("0", "oh")
    assert validate_enrolment(takes).issues == ()
    assert set(recognise_test_takes(Recogniser(takes), ["0", "oh"])) == {"0"}


@pytest.mark.parametrize("take_count", [1, 2, 3, 4, 20, 200])
def test_any_take_count_accepts_keys_and_refuses_other_words(take_count):
    takes = [take for key in "147" for take in voice.build_enrolment_takes(key)[:take_count]]
    recogniser = Recogniser(takes * max(1, take_count // 4))
    assert measure_accuracy(recogniser, "147") >= (0.8 if take_count == 1 else 0.94)
    max_confidence = THRESHOLDS["normal"].entry if take_count < 3 else 0
    assert measure_max_confidence(recogniser, ["banana", "6"]) <= max_confidence


@pytest.mark.parametrize(
    "labels", [("3",), ("3", "8"), voice.DIGITS + voice.CONTROLS + voice.OTHERS], ids=len
)
def test_any_vocabulary_size_is_recognised(labels):
    assert measure_accuracy(Recogniser(voice.build_enrolment_takes(labels)), labels) >= 0.9


@pytest.mark.parametrize("digit", "2589")
def test_unenrolled_near_miss_is_too_doubtful_to_send(digit):
    recogniser = Recogniser(voice.build_enrolment_takes(sorted({*voice.DIGITS} - {digit})))
    assert measure_max_confidence(recogniser, [digit, "delete"]) < THRESHOLDS["normal"].entry


@pytest.mark.parametrize(
    ("take_rate", "input_rate"), [(8000, 48_000), (16_000, 8000), (11_025, 16_000)]
)
def test_takes_and_input_may_differ_in_rate(take_rate, input_rate):
    takes = voice.build_enrolment_takes()
    recogniser = Recogniser([replace(take, clip=resample(take.clip, take_rate)) for take in takes])
    events = run_pipeline(recogniser, voice.render_speech(voice.DIGITS, input_rate))
    assert join_keys(events) == "0123456789"


@pytest.mark.parametrize("gap_s", [0.1, 0.2, 0.4])
@pytest.mark.parametrize("transient", [CLICK, THUMP], ids=["click", "thump"])
def test_transient_before_each_take_is_trimmed(transient, gap_s):
    takes = [
        Take(digit, build_clip(0.02, transient, gap_s, clip.samples / 3, 0.25), "")
        for digit in "2468"
        for clip in voice.load_word_clips(digit)[:4]
    ]
    assert validate_enrolment(takes).usable == tuple(takes)
    assert measure_accuracy(Recogniser(takes), "2468") >= 0.95


def test_takes_with_background_talk_are_usable():
    takes = [
        replace(take, clip=Clip(mix_samples(take.clip.samples, make_babble(4, -25, seed=i)), RATE))
        for i, take in enumerate(voice.build_enrolment_takes())
    ]
    assert validate_enrolment(takes).missing == ()
    recogniser, tests = Recogniser(takes), voice.build_test_takes()
    results = [recogniser.recognise(take.clip) for take in tests]
    assert [result.best for result in results] == [take.label for take in tests]
    assert np.mean([result.key is not None for result in results]) >= 0.8


def test_each_person_may_use_another_word_for_a_key():
    other_takes = voice.build_relabelled_takes("4", "banana")[:1]
    recogniser = Recogniser(voice.build_enrolment_takes("147"), others=[other_takes])
    for word in "4", "banana":
        assert recogniser.recognise(voice.render_speech([word])).key == "4"
