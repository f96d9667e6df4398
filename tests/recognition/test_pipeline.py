"""The pipeline's clock, and its handling of block sizes, lost audio and the device's own sounds."""

from dataclasses import astuple
from operator import methodcaller

import numpy as np
import pytest

from barkpad.events import Key, Reason
from barkpad.recognition.pipeline import MUTED_AFTER_S, RecognitionPipeline
from barkpad.recognition.recogniser import Recogniser
from helpers import voice
from helpers.pipeline import format_events, get_reasons, run_pipeline, transcribe_clip
from helpers.sounds import (
    RATE,
    build_clip,
    get_word_samples,
    make_babble,
    make_beep,
    make_silence,
    make_white_noise,
    mix_samples,
)

SEVEN = build_clip(1, get_word_samples("7"), 1.5)  # the word lasts from 1 s to 1.55 s


def flatten_event(event):
    """Return its fields and posteriors in one tuple, since `approx` takes no nested dict."""
    *fields, posteriors = astuple(event)
    likely_labels = sorted(label for label, value in posteriors.items() if value > 0.01)
    return (*fields, *likely_labels, *(posteriors[label] for label in likely_labels))


def assert_block_size_independent(recogniser, clip, block_sizes, min_event_count):
    events = run_pipeline(recogniser, clip, 10**6)
    assert len(events) >= min_event_count
    expected = [pytest.approx(flatten_event(event), abs=1e-3) for event in events]
    for size in block_sizes:
        assert [*map(flatten_event, run_pipeline(recogniser, clip, size))] == expected


@pytest.mark.parametrize("gap_s", [0.1, 0.14, 0.18, 0.22])
def test_block_size_changes_no_event_in_fast_speech(digits, gap_s):
    assert_block_size_independent(digits, voice.render_speech("47205", gap_s=gap_s), [160], 5)


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_block_size_changes_no_key_or_refusal(recogniser, rate):
    clip = voice.render_speech(["4", "hello", "6", "banana", "thanks", "0"], rate=rate, gap_s=0.3)
    assert_block_size_independent(recogniser, clip, [97, 1000, 4000], 4)


def test_later_noise_in_same_block_changes_no_reason(digits):
    words = get_word_samples("4"), 0.6, get_word_samples("window")
    clip = build_clip(1, *words, 1, make_white_noise(3, -22))
    assert_block_size_independent(digits, clip, [160], 2)


def test_event_is_returned_by_block_containing_its_decision_time(digits):
    pipeline, delays_s = RecognitionPipeline(digits, RATE), []
    samples = voice.render_speech(["4", "hello", "8"], gap_s=1.5).samples[: 98 * 960]
    for block in samples.reshape(-1, 160):
        delays_s += [pipeline.time_s - event.at_s for event in pipeline.feed(block)]
    assert delays_s == pytest.approx([0.005] * 3, abs=0.006)


def test_silence_is_buffered_and_speech_is_not(digits):
    pipeline = RecognitionPipeline(digits, RATE)
    pipeline.feed(build_clip(2).samples)
    assert pipeline.can_wait_s > 0.1
    assert not pipeline.in_speech
    assert pipeline.settled_s == pytest.approx(2, abs=0.3)
    pipeline.feed(build_clip(get_word_samples("7")[:6000]).samples)
    assert (pipeline.can_wait_s, pipeline.in_speech) == (0, True)
    assert pipeline.settled_s == pytest.approx(2, abs=0.15)


def test_background_talk_is_buffered_until_a_key_comes(digits):
    talk, pipeline = make_babble(16, db=-25), RecognitionPipeline(digits, RATE)
    samples = mix_samples(talk, get_word_samples("7"), at_s=5)[: 110 * 960]
    waits_s, key_times_s = [], []
    for block in build_clip(samples).samples.reshape(-1, 960):
        events = pipeline.feed(block)
        key_times_s += [(pipeline.time_s, event.at_s) for event in events if isinstance(event, Key)]
        waits_s.append(pipeline.can_wait_s)
    [(returned_s, decided_s)] = key_times_s
    assert returned_s - decided_s < 0.25
    assert max(waits_s[40:80]) > 0.18
    assert max(waits_s[round(returned_s * RATE / 960) :]) < 0.15


def test_clock_continues_across_microphones(digits):
    pipeline = RecognitionPipeline(digits, RATE)
    pipeline.feed(build_clip(3).samples)
    pipeline.close()
    pipeline.open(48_000)
    (key,) = pipeline.feed(voice.render_speech("7", 48_000, margin_s=1).samples)
    assert (key.key, key.start_s) == ("7", pytest.approx(4, abs=0.15))


def test_level_and_noise_floor_are_reported(digits):
    pipeline = RecognitionPipeline(digits, RATE)
    pipeline.feed(build_clip(2, make_white_noise(0.3, -30)).samples)
    assert (pipeline.level_db, pipeline.floor_db) == pytest.approx((-30, -68), abs=2)


def test_constant_input_is_muted_after_one_minute(digits):
    pipeline = RecognitionPipeline(digits, RATE)
    pipeline.feed(make_silence(MUTED_AFTER_S - 1) + np.float32(0.25))
    assert not pipeline.is_muted
    pipeline.feed(make_silence(2) + np.float32(0.25))
    assert pipeline.is_muted
    pipeline.feed(make_white_noise(0.3, -90))
    assert not pipeline.is_muted


@pytest.mark.parametrize(("loss_s", "expected"), [(0.3, "7"), (0.98, "?"), (1.3, "?"), (2.8, "7")])
def test_lost_audio_refuses_only_overlapping_word(digits, loss_s, expected):
    assert transcribe_clip(digits, SEVEN, at={loss_s: methodcaller("mark_loss")}) == expected


def test_loss_as_long_as_a_word_gives_refusal(digits):
    events = run_pipeline(digits, SEVEN, at={0.3: methodcaller("mark_loss", 0.4)})
    assert (format_events(events), events[0].reason) == ("?7", Reason.AUDIO_LOST)


def test_late_word_is_refused(digits):
    events = RecognitionPipeline(digits, RATE).feed(SEVEN.samples, is_late=lambda: True)
    assert get_reasons(events) == [Reason.AUDIO_LOST]


def test_muted_word_gives_no_event(digits):
    clip = voice.render_speech("47", gap_s=1)
    assert transcribe_clip(digits, clip, at={0.5: methodcaller("mute_input", 1)}) == "7"


def test_word_with_muted_onset_is_refused(digits):
    events = run_pipeline(digits, SEVEN, at={0.8: methodcaller("mute_input", 0.2)})
    assert get_reasons(events) == [Reason.AUDIO_LOST]


def replace_recogniser(pipeline):
    pipeline.set_recogniser(Recogniser(voice.build_enrolment_takes("147")))


@pytest.mark.parametrize("time_s", [0.5, 2.8])
def test_recogniser_change_between_words_loses_nothing(digits, time_s):
    assert transcribe_clip(digits, SEVEN, at={time_s: replace_recogniser}) == "7"


def test_recogniser_change_during_word_refuses_it(digits):
    events = run_pipeline(digits, SEVEN, at={1.6: replace_recogniser})
    assert set(format_events(events)) == {"?"}
    assert events[0].reason is Reason.AUDIO_LOST


def test_beep_gives_refusal_unless_registered_as_self_noise(digits):
    clip = build_clip(1, get_word_samples("7"), 1, make_beep(0.3), 1)
    actions = {1.95 + len(get_word_samples("7")) / RATE: methodcaller("register_self_noise", 0.3)}
    assert transcribe_clip(digits, clip) == "7?"
    assert transcribe_clip(digits, clip, at=actions) == "7"


@pytest.mark.parametrize(("noise_s", "expected"), [(0.3, "?"), (0.05, "2")], ids=["beep", "click"])
def test_key_is_refused_only_if_self_noise_is_as_long_as_a_word(digits, noise_s, expected):
    clip = build_clip(1, get_word_samples("2", 1), 1)
    actions = {1.05: methodcaller("register_self_noise", noise_s)}
    assert transcribe_clip(digits, clip, at=actions) == expected


def test_refusal_longer_than_self_noise_is_kept(digits):
    clip = build_clip(1, get_word_samples("banana")[:5600], 1)
    events = run_pipeline(digits, clip, at={1.18: methodcaller("register_self_noise", 0.02)})
    assert get_reasons(events) == [Reason.TOO_NOISY]
