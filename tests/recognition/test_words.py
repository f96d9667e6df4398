"""Isolated and connected words. The synthetic voice tests behaviour, not accuracy."""

import re
from itertools import accumulate

import numpy as np
import pytest

from barkpad.audio.clip import Clip
from barkpad.events import Reason, Refusal
from barkpad.recognition.recogniser import Recogniser, refine_reason
from barkpad.recognition.takes import Take
from helpers import voice
from helpers.pipeline import format_events, get_reasons, join_keys, run_pipeline, transcribe_clip
from helpers.sounds import (
    BABBLE_WORDS,
    RATE,
    build_clip,
    get_word_samples,
    make_babble,
    make_silence,
    mix_samples,
)


def clip_speech(labels):
    """Return `labels` spoken 35 dB too loud, and clipped."""
    return Clip(np.clip(voice.render_speech(labels).samples * 60, -1, 1), RATE)


def stretch_vowel(label, extra_s):
    """Return the samples of `label`, with its middle played forwards and back for `extra_s`."""
    samples = get_word_samples(label)
    half = len(samples) // 2
    middle = samples[half - 800 : half + 800]
    vowel = [middle[:: (-1) ** index] for index in range(round(extra_s * 10))]
    return np.concatenate([samples[:half], *vowel, samples[half:]])


def test_each_digit_gives_one_key_with_low_latency(digits):
    events = run_pipeline(digits, voice.render_speech(voice.DIGITS))
    assert format_events(events) == "0123456789"
    assert np.median([event.at_s - event.end_s for event in events]) < 0.25


@pytest.mark.parametrize("gap_s", [0.05, 1.0])
def test_key_times_are_ordered_and_latency_is_bounded(recogniser, gap_s):
    events = run_pipeline(recogniser, voice.render_speech("47229", gap_s=gap_s))
    assert format_events(events) == "47229"
    assert all(event.start_s < event.end_s < event.at_s < event.end_s + 0.45 for event in events)


def test_words_at_start_and_end_of_input_are_recognised(digits, english):
    assert transcribe_clip(digits, voice.render_speech("606", margin_s=0)) == "606"
    assert transcribe_clip(english, voice.render_speech("47", margin_s=0)) == "47"


@pytest.mark.parametrize("word", ["hello", "banana", "window", "enter"])
def test_unknown_word_is_refused_before_next_key(digits, word):
    assert re.fullmatch(r"\?+4", transcribe_clip(digits, voice.render_speech([word, "4"])))


def test_unknown_word_between_keys_is_one_refusal(recogniser):
    assert transcribe_clip(recogniser, voice.render_speech(["4", "banana", "7"])) == "4?7"


@pytest.mark.parametrize("word", ["banana", "hello", "window"])
def test_unknown_word_in_connected_digits_is_refused(digits, word):
    clip = voice.render_speech(["4", "7", word, "2", "5"], gap_s=0)
    assert re.fullmatch(r"47\?+25", transcribe_clip(digits, clip))


def test_clipped_unknown_word_is_refused_as_clipped(digits):
    clip = clip_speech(["banana"])
    assert get_reasons(run_pipeline(digits, clip)) == [Reason.CLIPPED]
    assert digits.recognise(clip).reason is Reason.CLIPPED


def test_noisy_unknown_word_is_refused_as_too_noisy(digits):
    clip = voice.render_speech(["banana"], noise_db=-22)
    assert digits.recognise(clip).reason is Reason.TOO_NOISY


@pytest.mark.parametrize("gap_s", [0, 0.6])
def test_recognise_refuses_several_words(digits, gap_s):
    assert digits.recognise(voice.render_speech("472", gap_s=gap_s)).key is None


@pytest.mark.parametrize("gap_s", [0, 0.05, 0.15, 0.2, 0.3, 1.0])
def test_repeated_digit_gives_one_key_each_time(digits, gap_s):
    assert transcribe_clip(digits, voice.render_speech("222", gap_s=gap_s)) == "222"


@pytest.mark.parametrize("number", ["0472", "9981", "6358", "1234567890", "0472" * 12])
def test_connected_digits_are_recognised_in_order(digits, number):
    events = run_pipeline(digits, voice.render_speech(number, gap_s=0))
    assert format_events(events) == number
    assert sorted(events, key=lambda event: event.start_s) == events


def test_connected_digits_are_decoded_incrementally(digits):
    words = [get_word_samples(digit) for digit in "1234567890"]
    ends_s = [1 + sample_count / RATE for sample_count in accumulate(map(len, words))]
    events = run_pipeline(digits, build_clip(1, *words, 1))
    assert [event.end_s for event in events] == pytest.approx(ends_s, abs=0.15)
    delays_s = [event.at_s - end_s for event, end_s in zip(events, ends_s, strict=True)]
    assert np.median(delays_s) < 0.45
    assert max(delays_s) < 1.2


def test_unenrolled_digit_in_connected_digits_is_one_refusal():
    recogniser = Recogniser(voice.build_enrolment_takes("012456789"))
    transcripts = {
        key: transcribe_clip(recogniser, voice.render_speech(f"473{key}5", gap_s=0))
        for key in "012456789"
    }
    # The refusal may cover the next key too, which loses the entry all the same.
    assert all(transcript in (f"47?{key}5", "47?5") for key, transcript in transcripts.items())
    assert [*transcripts.values()].count("47?5") <= 1


def test_continuous_talk_gives_only_refusals_before_next_key(digits):
    clip = build_clip(1, make_babble(16, gap_s=0), 1.5, get_word_samples("5"), 1)
    assert re.fullmatch(r"\?+5", transcribe_clip(digits, clip))


def test_continuous_talk_after_key_is_refused_while_it_lasts(digits):
    clip = build_clip(1, get_word_samples("5"), 0.6, make_babble(16, gap_s=0), 1)
    events = run_pipeline(digits, clip)
    assert re.fullmatch(r"5\?+", format_events(events))
    assert events[1].at_s < 5


@pytest.fixture(scope="module")
def ignoring_recogniser():
    """The digits 0 to 5, with "nine" and "hello" enrolled as `ignore`."""
    takes = voice.build_enrolment_takes("012345")
    for word in "9", "hello":
        takes += voice.build_relabelled_takes("ignore", word)
    return Recogniser(takes)


def test_ignored_word_gives_no_key(ignoring_recogniser):
    events = run_pipeline(ignoring_recogniser, voice.render_speech(["9", "hello"]))
    assert [(event.reason, event.likeliest) for event in events] == [(Reason.IGNORED, None)] * 2
    assert transcribe_clip(ignoring_recogniser, voice.render_speech("192", gap_s=0)) == "1?2"


@pytest.mark.parametrize("gap_s", [0, 0.1, 0.2, 0.3, 0.5])
def test_digit_after_ignored_word_is_not_ignored(ignoring_recogniser, gap_s):
    for digit in "245":
        clip = voice.render_speech(["hello", digit], gap_s=gap_s)
        first, second = run_pipeline(ignoring_recogniser, clip)
        assert first.reason is Reason.IGNORED
        assert getattr(second, "reason", None) is not Reason.IGNORED
        assert getattr(second, "key", digit) == digit


@pytest.mark.parametrize(("gap_s", "expected"), [(0, "x4"), (0.08, "x4"), (0.14, "x4|4[?]4")])
def test_phrase_may_begin_with_another_key(gap_s, expected):
    """After a pause the first key has been given, so the rest must be refused."""

    def get_phrase_parts(take_index):
        return get_word_samples("4", take_index), gap_s, get_word_samples("banana", take_index)

    clips = [build_clip(0.2, gap_s, *get_phrase_parts(index), 0.25) for index in range(4)]
    takes = voice.build_enrolment_takes("147") + [Take("x", clip, "") for clip in clips]
    clip = build_clip(1, *get_phrase_parts(4), 1, get_word_samples("4", 5), 1)
    assert re.fullmatch(expected, transcribe_clip(Recogniser(takes), clip))


@pytest.mark.parametrize("extra_s", [0.8, 6])
def test_sustained_vowel_after_a_key_is_refused_promptly(digits, extra_s):
    clip = build_clip(1, get_word_samples("4"), 0.6, stretch_vowel("oh", extra_s), 1)
    events = run_pipeline(digits, clip)
    assert re.fullmatch(r"4\?+", format_events(events))
    assert events[1].at_s < 5


def test_clipping_does_not_replace_too_long():
    """TOO_LONG tells the keypad that one `delete` may not remove all that was said."""
    assert refine_reason(Reason.UNKNOWN, clip_speech("472")) is Reason.CLIPPED
    assert refine_reason(Reason.TOO_LONG, clip_speech("472")) is Reason.TOO_LONG


@pytest.mark.parametrize("digit", voice.DIGITS)
def test_stretched_digit_is_never_two_keys(digits, digit):
    for extra_s in 0.1, 0.2, 0.3:
        clip = build_clip(1, get_word_samples("4"), 0.6, stretch_vowel(digit, extra_s), 1)
        transcript = transcribe_clip(digits, clip)
        assert transcript == f"4{digit}" or "?" in transcript


def test_word_fragment_is_too_short(digits):
    fragment = get_word_samples("banana")[2500:4000] * np.hanning(1500) ** 0.3
    assert get_reasons(run_pipeline(digits, build_clip(1.5, fragment, 1))) == [Reason.TOO_SHORT]


def test_stricter_setting_accepts_fewer_noisy_keys():
    clips = [voice.render_speech(voice.DIGITS, noise_db=db) for db in range(-22, -13, 2)]
    key_counts = []
    for strictness in "lenient", "normal", "strict":
        recogniser = Recogniser(voice.build_enrolment_takes(), strictness)
        key_counts.append(sum(len(join_keys(run_pipeline(recogniser, clip))) for clip in clips))
    lenient, normal, strict = key_counts
    assert lenient >= normal >= strict > 0
    assert lenient > strict


def test_refusal_of_dissimilar_word_has_no_likeliest_key(digits):
    events = run_pipeline(digits, voice.render_speech(["banana"], margin_s=1.5))
    assert {event.likeliest for event in events} == {None}


def test_likeliest_key_of_noisy_digit_is_usually_right():
    recogniser = Recogniser(voice.build_enrolment_takes(), "strict")
    matches = [
        event.likeliest == key
        for key in voice.DIGITS
        for db in range(-25, -16, 2)
        for event in run_pipeline(recogniser, voice.render_speech(key * 3, noise_db=db))
        if isinstance(event, Refusal) and event.likeliest
    ]
    assert len(matches) >= 10
    assert np.mean(matches) > 0.7


def test_confidence_is_lower_after_talk_until_long_silence(digits):
    final_word = build_clip(2, get_word_samples("5"), 1, noise_db=-42).samples

    def compute_error_probability(earlier_labels, duration_s):
        parts = [(get_word_samples(label), make_silence(0.7)) for label in earlier_labels]
        speech = np.concatenate([samples for pair in parts for samples in pair])
        history = build_clip(mix_samples(make_silence(duration_s), speech, at_s=1), noise_db=-42)
        clip = Clip(np.concatenate([history.samples, final_word]), RATE)
        return 1 - run_pipeline(digits, clip)[-1].confidence

    after_talk = compute_error_probability(BABBLE_WORDS, 6)
    assert compute_error_probability("4726", 6) < after_talk / 2
    assert compute_error_probability(BABBLE_WORDS, 120) < after_talk / 2
