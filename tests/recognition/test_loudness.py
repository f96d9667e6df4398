"""Loudness on constructed powers. The user's voice has a power of 1."""

import numpy as np
import pytest

from barkpad.recognition.loudness import Loudness

KEY = slice(0, 10)


def build_powers(*runs):
    """Each of `runs` is (frame count, power)."""
    return np.concatenate([np.full(count, power, np.float32) for count, power in runs])


def build_after_key(*runs):
    loudness = Loudness()
    loudness.add_powers(0, build_powers((KEY.stop, 1), *runs))
    loudness.add_key(KEY)
    loudness.mark_reported(KEY)
    return loudness


def test_masking_sound_is_reported_once():
    loudness = build_after_key((15, 0), (5, 2), (20, 0))
    assert loudness.pop_noises(50, is_final=False) == [slice(25, 30)]
    assert loudness.pop_noises(50, is_final=True) == []


@pytest.mark.parametrize("sound", [(1, 50), (15, 0.1)], ids=["click", "weak"])
def test_short_or_weak_sound_masks_nothing(sound):
    assert build_after_key((15, 0), sound, (20, 0)).pop_noises(50, is_final=True) == []


def test_clatter_is_one_sound():
    loudness = build_after_key((15, 0), *[(1, 2), (3, 0)] * 4, (20, 0))
    assert loudness.pop_noises(55, is_final=False) == [slice(25, 38)]


def test_unfinished_sound_is_deferred_unless_final():
    deferred, final = (build_after_key((15, 0), (15, 2), (20, 0)) for _ in range(2))
    assert deferred.pop_noises(35, is_final=False) == []
    assert deferred.pop_noises(55, is_final=False) == [slice(25, 40)]
    assert [sound.start for sound in final.pop_noises(35, is_final=True)] == [25]


def test_endless_sound_is_reported_in_contiguous_parts():
    loudness = build_after_key((15, 0), (250, 2))
    sounds = [part for now in range(25, 275, 3) for part in loudness.pop_noises(now, False)]
    assert [sound.start for sound in sounds] == [25] + [sound.stop for sound in sounds[:-1]]
    assert sounds[-1].stop > 225


def test_echo_and_onset_of_words_mask_nothing():
    loudness = build_after_key((5, 0.8), (20, 0), (4, 1))
    assert loudness.pop_noises(39, is_final=True) == []


def test_only_a_sound_shortly_before_the_first_key_is_reported():
    loudness = Loudness()
    loudness.add_powers(0, build_powers((5, 2), (120, 0), (5, 2), (20, 0), (10, 1)))
    assert loudness.pop_noises(148, is_final=False) == []
    loudness.add_key(slice(150, 160))
    assert loudness.pop_noises(150, is_final=True) == [slice(125, 130)]


@pytest.mark.parametrize(("power", "expected"), [(0.5, 0.71), (0.01, 0.63), (300, 150)])
def test_voice_power_follows_the_keys_for_a_minute(power, expected):
    loudness = build_after_key((10, power))
    loudness.add_key(slice(10, 20))
    assert loudness.get_voice_power(1450) == pytest.approx(expected, rel=0.01)
    assert loudness.get_voice_power(1550) == 0


def test_voice_power_is_that_of_the_loudest_take():
    loudness = Loudness()
    loudness.add_powers(0, build_powers((10, 0.001), (10, 1), (10, 0.1)))
    for start in (0, 10, 20):
        loudness.add_take(slice(start, start + 10))
    assert loudness.get_voice_power(30) == pytest.approx(1)


@pytest.mark.parametrize(
    ("history", "power", "expected"),
    [([(200, 0.01)], 0.05, True), ([(200, 0.01)], 1, False), ([(30, 0), (10, 1)] * 5, 0.01, False)],
    ids=["talk", "far louder than talk", "occasional words"],
)
def test_background_is_continuous_sound_of_similar_power(history, power, expected):
    assert build_after_key(*history, (10, power)).is_background(slice(210, 220)) == expected


def test_frames_that_the_gate_dropped_are_silent():
    loudness = build_after_key((200, 0.01))
    loudness.add_powers(500, build_powers((5, 2), (20, 0)))
    assert not loudness.is_background(slice(500, 505))
    assert loudness.pop_noises(525, is_final=False) == [slice(500, 505)]


def test_keys_are_background_only_once_a_far_louder_key_follows():
    loudness = Loudness()
    loudness.add_powers(0, build_powers((100, 0.001), (10, 1), (10, 0.001)))
    for start in range(0, 100, 10):
        loudness.add_key(slice(start, start + 10))
    assert loudness.compute_background_powers(100, [0.35]) == [0]
    loudness.add_key(slice(100, 110))
    assert loudness.is_background(slice(110, 120))
