"""SoundFinder on constructed VAD logits and segments. Times are the encoder's frame numbers."""

import pytest

from barkpad.recognition.ctc import FIRST_LABEL, Hypothesis, Segment
from barkpad.recognition.loudness import Loudness
from barkpad.recognition.sounds import SoundFinder
from barkpad.recognition.spelling import ScoredSegment
from barkpad.speech.encoder import LOOKAHEAD_FRAMES

FOUR, SEVEN = FIRST_LABEL, FIRST_LABEL + 1
LATENCY_FRAMES, MAX_WORD_FRAMES = 2, 12


def find_sounds(speech_frames, readings_by_frame=None, frame_count=80):
    """`readings_by_frame` maps the frame of a segment's peak to {tokens: posterior}."""
    finder, sounds = SoundFinder(Loudness(), LATENCY_FRAMES), []
    finder.labels, finder.max_word_frames = {FOUR: "4", SEVEN: "7"}, MAX_WORD_FRAMES
    for now in range(frame_count):
        segments = []
        if readings := (readings_by_frame or {}).get(now):
            hypotheses = [Hypothesis(value, tokens) for tokens, value in readings.items()]
            segments = [ScoredSegment(Segment(hypotheses=hypotheses, peak_frame=now), -5.0)]
        vad_logit = 6 if now - LOOKAHEAD_FRAMES in speech_frames else -8
        sounds += finder.add_frame(now, vad_logit, segments, False, False)
    return sounds


def test_token_takes_the_preceding_speech_as_its_span():
    (sound,) = find_sounds(range(10, 20), {23: {(FOUR,): 0.7, (SEVEN,): 0.2, (): 0.1}})
    assert (sound.span, sound.source) == (slice(10, 20), "token")
    assert sound.posteriors == {"4": 0.7, "7": 0.2, "": 0.1}


def test_speech_without_a_token_is_a_sound():
    (sound,) = find_sounds(range(10, 20), {23: {(): 0.9, (FOUR,): 0.1}})
    assert (sound.span, sound.source, sound.posteriors) == (slice(10, 20), "speech", {})
    assert sound.weak_token_posterior == pytest.approx(0.1)


def test_single_frame_of_speech_is_no_sound():
    assert find_sounds([10]) == []


def test_tokens_of_one_segment_divide_its_span():
    sounds = find_sounds(range(10, 30), {33: {(FOUR, SEVEN): 1.0}})
    assert [(sound.span, sound.posteriors, sound.shares_segment) for sound in sounds] == [
        (slice(10, 20), {"4": 1}, True),
        (slice(20, 30), {"7": 1}, True),
    ]


def test_continuous_speech_is_cut_into_contiguous_sounds():
    first, second = find_sounds(range(100), frame_count=100)
    assert (first.span.start, first.span.stop) == (0, second.span.start)
