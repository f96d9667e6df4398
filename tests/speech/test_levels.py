import numpy as np
import pytest

from barkpad.kernel.levels import ACTIVE, BACKGROUND, FLOOR, PEAK
from barkpad.speech.bark import HOP_S, compute_bark_energies
from barkpad.speech.levels import (
    compute_clip_levels,
    compute_encoder_inputs,
    create_level_follower,
)
from helpers.sounds import (
    RATE,
    build_clip,
    get_word_samples,
    make_babble,
    make_silence,
    make_white_noise,
)


def compute_energies(*parts):
    return compute_bark_energies(build_clip(*parts).samples, RATE)


def compute_levels(*parts):
    return create_level_follower()(compute_energies(*parts))


def to_frame(time_s):
    return round(time_s / HOP_S)


def to_db(power):
    return 10 * np.log10(power)


def test_word_is_active_and_room_noise_is_not():
    active = compute_levels(3, get_word_samples("9"), 3)[:, ACTIVE]
    assert active[to_frame(3.1) : to_frame(3.35)].all()
    assert not active[to_frame(1) : to_frame(2.9)].any()
    assert not active[to_frame(3.7) :].any()


def test_stream_starting_mid_word_is_active_immediately():
    assert compute_levels(get_word_samples("9")[2000:], 1)[1:10, ACTIVE].all()


def test_digital_silence_is_inactive_with_finite_inputs():
    energies = compute_bark_energies(make_silence(2), RATE)
    levels = create_level_follower()(energies)
    assert not levels[:, ACTIVE].any()
    assert np.isfinite(compute_encoder_inputs(energies, levels)).all()


def test_floor_tracks_steady_noise_within_two_seconds():
    levels = compute_levels(2, make_white_noise(4, -40), 1)
    floor_db = to_db(levels[:, FLOOR].sum(1))
    assert floor_db[[to_frame(1.9), to_frame(4), -1]] == pytest.approx([-68, -42, -68], abs=2)
    assert not levels[to_frame(4) :, ACTIVE].any()


def test_dictation_does_not_raise_floor():
    floor_db = to_db(compute_levels(1, make_babble(10, gap_s=1))[to_frame(1) :, FLOOR].sum(1))
    assert floor_db.max() < -60


def test_peak_decays_by_1_db_per_second():
    peak_db = to_db(compute_levels(1, get_word_samples("9"), 11)[:, PEAK])
    assert peak_db[to_frame(2)] - peak_db[to_frame(12)] == pytest.approx(10, abs=0.2)


def test_background_rises_with_talk_but_not_dictation():
    talking, dictating = (
        to_db(compute_levels(1, make_babble(20, -20, gap_s))[-to_frame(2) :, BACKGROUND]).mean()
        for gap_s in (0, 1)
    )
    assert talking > -55
    assert dictating < -62


def test_transient_does_not_set_clip_peak():
    clean, popped = (
        compute_energies(0.2, make_white_noise(0.005, db), 0.2, get_word_samples("9"))
        for db in (-99, 10)
    )
    assert popped.sum(1).max() > 4 * clean.sum(1).max()
    assert to_db(compute_clip_levels(popped)[:, PEAK]) == pytest.approx(
        to_db(compute_clip_levels(clean)[:, PEAK]), abs=2
    )


def test_encoder_inputs_are_independent_of_gain():
    energies = compute_energies(1, get_word_samples("9"), 1)
    loud, soft = (
        compute_encoder_inputs(e, create_level_follower()(e)) for e in (energies, energies / 1024)
    )
    np.testing.assert_allclose(soft, loud, atol=0.02)
