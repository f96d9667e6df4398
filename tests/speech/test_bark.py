import numpy as np
import pytest

from barkpad.speech.bark import NARROW_BANDS, compute_bark_energies, hz_to_bark


def make_tones(rate, *frequencies):
    time_s = np.arange(rate) / rate
    return sum(0.1 * np.sin(2 * np.pi * hz * time_s) for hz in frequencies).astype(np.float32)


def test_bark_scale_matches_published_values():
    assert hz_to_bark([1000, 4000]) == pytest.approx([8.51, 17.26], abs=0.005)


def test_band_energies_sum_to_mean_square():
    assert compute_bark_energies(make_tones(16_000, 1000), 16_000).sum(1) == pytest.approx(
        0.005, rel=0.01
    )


def test_peak_band_rises_with_frequency():
    bands = [
        compute_bark_energies(make_tones(16_000, hz), 16_000)[0].argmax()
        for hz in (200, 900, 3000, 6500)
    ]
    assert bands == sorted(set(bands))


def test_lower_bands_match_at_both_rates():
    narrow, wide = (
        compute_bark_energies(make_tones(rate, 300, 1200, 3100), rate) for rate in (8000, 16_000)
    )
    assert narrow[:, :NARROW_BANDS] == pytest.approx(wide[:, :NARROW_BANDS], rel=0.01, abs=1e-7)
    assert not narrow[:, NARROW_BANDS:].any()


def test_dc_offset_has_no_energy():
    assert compute_bark_energies(np.full(4000, 0.3, np.float32), 16_000).max() < 1e-12


def test_input_shorter_than_window_gives_no_frames():
    assert compute_bark_energies(np.zeros(511, np.float32), 16_000).shape == (0, 32)
