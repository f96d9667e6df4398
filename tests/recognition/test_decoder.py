"""The decoder's own rules. A scripted verifier replaces the trained one, which would hide them."""

import re
from types import SimpleNamespace

import numpy as np
import pytest

from barkpad.events import Reason
from barkpad.recognition.key_head import KeyScorer
from barkpad.recognition.verifier import Verdict
from barkpad.recognition.verifier_inputs import NO_HINDSIGHT, SoundDescriber
from helpers import voice
from helpers.pipeline import format_events, join_keys, run_pipeline, transcribe_clip
from helpers.sounds import (
    RATE,
    build_clip,
    get_word_samples,
    make_babble,
    make_beep,
    make_white_noise,
    mix_samples,
)

BLANK, UNKNOWN, KEY = Verdict(1, 0, 0, 0, 0), Verdict(0, 1, 0, 0, 0), Verdict(0, 0, 1, 0, 0)
FOUR, SEVEN, BANANA = map(get_word_samples, ["4", "7", "banana"])


@pytest.fixture
def descriptions(monkeypatch):
    """A list that gains the description of each sound."""
    results, describe_sound = [], SoundDescriber.describe_sound
    monkeypatch.setattr(
        SoundDescriber,
        "describe_sound",
        lambda *arguments: results.append(describe_sound(*arguments)) or results[-1],
    )
    return results


@pytest.fixture
def script_verifier(digits, descriptions, monkeypatch):
    """Give `key` to a sound that the head finds a likely key, and `other` to the rest.

    A sound that is verified again gets `in_hindsight`, by default `other`.
    """

    def script(other, key=KEY, in_hindsight=None):
        def verify_sound(inputs, has_key, has_rival):
            if tuple(inputs[-len(NO_HINDSIGHT) :]) != NO_HINDSIGHT:
                return in_hindsight or other
            item = next(item for item in descriptions if [*item.inputs, *NO_HINDSIGHT] == inputs)
            return key if has_key and item.sound.posteriors[item.label] > 0.9 else other

        verifier = SimpleNamespace(verify_sound=verify_sound)
        monkeypatch.setattr(digits.prepare(RATE), "_verifier", verifier)

    return script


def test_distant_talkers_keys_are_dropped_whatever_the_verdict(digits, script_verifier):
    script_verifier(BLANK)
    dictation = build_clip(7, FOUR, 1.5, SEVEN, 1.5).samples
    clip = build_clip(mix_samples(dictation, make_babble(24, -25, labels="1369")))
    events = run_pipeline(digits, clip)
    assert join_keys(event for event in events if event.end_s < 7)  # before any nearer key
    assert join_keys(event for event in events if event.end_s > 7.3) == "47"


@pytest.mark.parametrize(("noise_db", "pattern"), [(-8, r"4\?+7"), (-40, "47")])
def test_noise_that_would_mask_a_word_is_refused_whatever_the_verdict(
    digits, script_verifier, noise_db, pattern
):
    script_verifier(BLANK)
    clip = build_clip(1, FOUR, 0.6, make_white_noise(0.6, noise_db), 0.6, SEVEN, 1)
    assert re.fullmatch(pattern, transcribe_clip(digits, clip))


def test_noise_after_last_key_is_verified(digits, script_verifier):
    script_verifier(UNKNOWN)
    key, *refusals = run_pipeline(digits, build_clip(1, FOUR, 0.6, make_beep(0.3), 2))
    assert (key.key, [refusal.reason for refusal in refusals]) == ("4", [Reason.TOO_NOISY])


def test_noise_before_first_key_is_verified_with_it(digits, script_verifier):
    script_verifier(UNKNOWN)
    assert transcribe_clip(digits, build_clip(2, make_beep(0.3), 0.6, SEVEN, 1)) == "?7"


@pytest.mark.parametrize(("gap_s", "pattern"), [(0.6, r"\?+4"), (4, "4")])
def test_dropped_sound_is_verified_again_if_a_key_soon_follows(
    digits, script_verifier, gap_s, pattern
):
    script_verifier(BLANK, in_hindsight=UNKNOWN)
    weak_word = get_word_samples("banana", db=-9)  # too weak to be refused for its level
    events = run_pipeline(digits, build_clip(1, weak_word, gap_s, FOUR, 1))
    assert re.fullmatch(pattern, format_events(events))
    assert {event.at_s for event in events} == {events[-1].at_s}


def test_probability_of_an_omission_lowers_confidence(digits, script_verifier):
    script_verifier(BLANK, key=KEY._replace(omission=0.25))
    (key,) = run_pipeline(digits, build_clip(1, FOUR, 1))
    assert (key.confidence, key.posteriors["4"]) == pytest.approx((0.75, 1))


def test_speech_before_a_key_is_split_from_it(digits, script_verifier):
    script_verifier(UNKNOWN)
    clip = voice.render_speech(["4", "7", "hello", "2", "5"], gap_s=0)
    assert re.fullmatch(r"47\?+25", transcribe_clip(digits, clip))


def test_verdict_changes_the_next_sounds_inputs(digits, script_verifier, descriptions):
    inputs = []
    for verdict in UNKNOWN, Verdict(0.4, 0.6, 0, 0, 0):
        script_verifier(verdict)
        assert re.fullmatch(r"\?+4", transcribe_clip(digits, build_clip(1, BANANA, 0.6, FOUR, 1)))
        inputs.append(next(item.inputs for item in reversed(descriptions) if item.label == "4"))
    assert inputs[0] != inputs[1]


def test_key_spoken_in_talk_is_an_unknown_word(digits, script_verifier, monkeypatch):
    script_verifier(UNKNOWN)
    score_frames = KeyScorer.score_frames

    def score_as_talk(*arguments):
        scores = score_frames(*arguments)
        return scores._replace(talk_logits=np.full_like(scores.talk_logits, 5))

    assert transcribe_clip(digits, build_clip(1, FOUR, 1)) == "4"
    monkeypatch.setattr(KeyScorer, "score_frames", score_as_talk)
    assert transcribe_clip(digits, build_clip(1, FOUR, 1)) == "?"
