"""A pipeline with no recogniser records utterances for enrolment."""

import numpy as np
import pytest

from barkpad.events import Reason
from barkpad.recognition.events import Utterance
from barkpad.recognition.recogniser import Recogniser
from barkpad.recognition.takes import Take
from helpers import voice
from helpers.pipeline import get_reasons, run_pipeline
from helpers.sounds import (
    build_clip,
    get_word_samples,
    make_babble,
    make_beep,
    make_knock,
    mix_samples,
)

FIVE = get_word_samples("5")


def test_utterances_can_be_enrolled():
    events = run_pipeline(None, voice.render_speech("4477", rate=48_000))
    assert [type(event) for event in events] == [Utterance] * 4
    takes = [Take(label, event.clip, "") for label, event in zip("4477", events, strict=True)]
    recogniser = Recogniser(takes)
    for take in voice.build_enrolment_takes("47"):
        assert recogniser.recognise(take.clip).key == take.label


def test_utterance_has_silent_margins():
    (utterance,) = run_pipeline(None, build_clip(1, get_word_samples("7"), 1.5))
    assert 0.3 < utterance.clip.duration_s - (utterance.end_s - utterance.start_s) < 0.5


def test_utterance_excludes_muted_audio():
    clip = build_clip(1, make_beep(0.3), 0.14, get_word_samples("1"), 1)
    # With its tail, the muted interval ends just after the beep.
    (utterance,) = run_pipeline(None, clip, at={1: lambda pipeline: pipeline.mute_input(0.16)})
    assert np.abs(utterance.clip.samples[:800]).max() < 0.01


def test_continuous_talk_is_too_long_and_next_word_is_recorded():
    *refusals, utterance = run_pipeline(None, build_clip(1, make_babble(12), 6, FIVE, 1))
    assert set(get_reasons(refusals)) == {Reason.TOO_LONG}
    assert refusals[0].at_s < 6
    assert isinstance(utterance, Utterance)


def test_knock_is_not_recorded():
    assert run_pipeline(None, build_clip(1, make_knock(), 1)) == []


def test_distant_talker_is_not_recorded_after_user():
    samples = mix_samples(make_babble(12, -25, gap_s=0.3), FIVE, at_s=4)
    *_, last = run_pipeline(None, build_clip(samples))
    assert (last.start_s, last.end_s) == pytest.approx((4, 4.43), abs=0.5)


def test_continuous_distant_talk_becomes_background():
    events = run_pipeline(None, build_clip(make_babble(24, -25, gap_s=0), 1, FIVE, 1))
    assert [type(event) for event in events if event.end_s > 6] == [Utterance]
