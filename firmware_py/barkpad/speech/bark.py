"""Energies in bands of the Bark scale, the ear's own division of pitch."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from barkpad.audio.clip import Samples

FeatureMatrix = NDArray[np.float32]  # one row for each frame

WIDEBAND_SAMPLE_RATE = 16_000
NARROWBAND_SAMPLE_RATE = 8_000
HOP_S = 0.020
WINDOW_S = 0.032
BANDS = 32
NARROW_BANDS = 26  # those that end under 4 kHz
# The lowest band starts above the two bins into which a Hann window spreads a DC offset.
_LOWEST_HZ, _HIGHEST_HZ = 60.0, 7_400.0


def hz_to_bark(hz: ArrayLike) -> NDArray[np.float64]:
    """Zwicker and Terhardt's formula."""
    khz = np.asarray(hz, np.float64) / 1000
    bark: NDArray[np.float64] = 13 * np.arctan(0.76 * khz) + 3.5 * np.arctan((khz / 7.5) ** 2)
    return bark


def compute_band_energies(
    samples: Samples, window: Samples, hop_samples: int, fft_size: int, filters: FeatureMatrix
) -> FeatureMatrix:
    """The power spectrum of every whole window, summed by `filters` (bins x bands)."""
    count = max(0, (len(samples) - len(window)) // hop_samples + 1)
    samples = np.ascontiguousarray(samples, np.float32)
    # A view of overlapping windows; sliding_window_view costs as much as a word's FFTs.
    windows: FeatureMatrix = np.ndarray(
        (count, len(window)), np.float32, samples, 0, (4 * hop_samples, 4)
    )
    # Any `norm` but the default keeps numpy 2 in single precision, which is quicker.
    spectrum = np.fft.rfft(windows * window, fft_size, norm="forward")
    power = np.abs(spectrum).astype(np.float32, copy=False)
    power *= power
    energies: FeatureMatrix = power @ filters
    energies *= fft_size**2
    return energies


def get_analysis_rate(source_rate: int) -> int:
    """The rate at which sound from this source is analysed."""
    return WIDEBAND_SAMPLE_RATE if source_rate >= WIDEBAND_SAMPLE_RATE else NARROWBAND_SAMPLE_RATE


def build_bark_filterbank(rate: int, stretch: float = 1.0) -> FeatureMatrix:
    """Overlapping filters, evenly spaced in Bark. `stretch` scales the sound's frequencies."""
    bins = hz_to_bark(np.fft.rfftfreq(round(WINDOW_S * rate), 1 / rate) * stretch)
    low, high = hz_to_bark([_LOWEST_HZ, _HIGHEST_HZ])
    edges, step = np.linspace(low, high, BANDS + 2, retstep=True)
    filters = np.maximum(0, 1 - np.abs(bins[:, None] - edges[1:-1]) / step)
    if rate == NARROWBAND_SAMPLE_RATE:
        filters[:, NARROW_BANDS:] = 0
    return np.asarray(filters, np.float32)


@cache
def hann(rate: int) -> Samples:
    """A periodic Hann window, scaled so that a frame's bands add up to its mean square."""
    size = round(WINDOW_S * rate)
    window = np.hanning(size + 1)[:-1]
    scaled: Samples = (window * np.sqrt(2 / size / (window**2).sum())).astype(np.float32)
    return scaled


@cache
def _filters(rate: int) -> FeatureMatrix:
    return build_bark_filterbank(rate)


def compute_bark_energies(samples: Samples, rate: int) -> FeatureMatrix:
    """Frames x BANDS, at an analysis rate. The narrow rate leaves the top bands at zero."""
    window = hann(rate)
    return compute_band_energies(samples, window, round(HOP_S * rate), len(window), _filters(rate))


def apply_band_limit(energies: FeatureMatrix, rate: int) -> FeatureMatrix:
    """Without the bands that sound analysed at this rate lacks."""
    if rate == NARROWBAND_SAMPLE_RATE:
        energies = energies.copy()
        energies[:, NARROW_BANDS:] = 0
    return energies
