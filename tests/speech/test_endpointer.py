"""The endpointer on constructed VAD logits: "#" is a frame of speech, and "." one of none."""

import numpy as np
import pytest

from barkpad.speech.endpointer import (
    MAX_PAUSE_FRAMES,
    MIN_WORD_FRAMES,
    Endpointer,
    find_loudest_word,
    find_runs,
)

WORD, INNER_PAUSE = "#" * 10, "." * MAX_PAUSE_FRAMES


def parse_logits(pattern):
    return np.float32([6 if mark == "#" else -8 for mark in pattern])


def build_endpointer(pattern):
    endpointer = Endpointer()
    for frame, logit in enumerate(parse_logits(pattern)):
        endpointer.add_frame(frame, logit)
    return endpointer


def find_word(pattern, powers=1):
    return find_loudest_word(parse_logits(pattern), np.ones(len(pattern)) * powers)


@pytest.mark.parametrize(("gap", "count"), [(INNER_PAUSE, 1), (INNER_PAUSE + ".", 2)])
def test_only_a_long_pause_separates_words(gap, count):
    runs = build_endpointer(WORD + gap + WORD).pop_runs(100)
    assert (len(runs), runs[0].start, runs[-1].stop) == (count, 0, 20 + len(gap))


def test_pop_runs_keeps_later_speech():
    endpointer = build_endpointer(f"..{WORD}")
    assert [endpointer.pop_runs(frame) for frame in (5, 100, 100)] == [
        [slice(2, 5)],
        [slice(5, 12)],
        [],
    ]


def test_has_paused_needs_speech_and_then_silence():
    assert [build_endpointer(WORD).has_paused(frame, 3) for frame in (11, 12)] == [False, True]
    assert not build_endpointer("....").has_paused(100, 3)


def test_find_runs_bridges_gaps_up_to_max_gap():
    frames = [0, 2, 5, 6, 10]
    assert find_runs(frames, 0) == [slice(0, 1), slice(2, 3), slice(5, 7), slice(10, 11)]
    assert find_runs(frames, 2) == [slice(0, 7), slice(10, 11)]
    assert find_runs([], 2) == []


def test_loudest_word_keeps_its_inner_pause():
    pattern = f"{WORD}{INNER_PAUSE}.{WORD}{INNER_PAUSE}{WORD}"
    assert find_word(pattern) == slice(11 + MAX_PAUSE_FRAMES, len(pattern))
    assert find_word(pattern, np.where(np.arange(len(pattern)) < 10, 100, 1)) == slice(0, 10)


def test_click_is_not_part_of_a_word():
    click = "#" * (MIN_WORD_FRAMES - 1) + "..."
    assert find_word(click) == slice(0, 0)
    assert find_word(click + WORD) == slice(len(click), len(click) + 10)
