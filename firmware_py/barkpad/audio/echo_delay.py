"""Locates a prompt's echo in captured audio, by cross-correlation with the whole prompt."""

from dataclasses import dataclass

import numpy as np

from barkpad.audio import stft
from barkpad.audio.clip import Samples
from barkpad.audio.decibels import db_to_power_ratio
from barkpad.audio.low_band import detect_voiced_frames
from barkpad.audio.stft import Powers, Spectra


@dataclass(frozen=True)
class DelayConfig:
    """Scores are in standard deviations of the correlation of unrelated signals."""

    band_hz: tuple[float, float] = (500, 3800)
    dynamic_range_db: float = 40.0  # whitening does not amplify cells further below the strongest
    voiced_variance: float = 4.0  # a live voice's harmonics correlate by chance with the prompt's
    min_peak_score: float = 6.5
    min_arrival_score: float = 4.5
    max_reflection_lag_s: float = 0.15


CONFIG = DelayConfig()
_BAND = stft.select_bins(*CONFIG.band_hz)
_SAMPLES_PER_HOP = 2 * (_BAND.stop - _BAND.start) * stft.HOP_SIZE / stft.WINDOW_SIZE  # independent


def estimate_delay(
    prompt: Spectra, captured: Spectra, noise: Powers, max_delay_s: float
) -> float | None:
    """Return the start of `prompt` in `captured` in seconds, or None if no lag is significant.

    Any audible part of the prompt is enough, so its onset may be muted or its end not yet captured.
    """
    is_voiced = detect_voiced_frames(stft.compute_power(captured), noise)
    variances = np.where(is_voiced, CONFIG.voiced_variance, 1.0)
    reference, signal = _whiten(prompt), _whiten(captured) / variances.repeat(stft.HOP_SIZE)
    size = 1 << (len(reference) + len(signal)).bit_length()
    lag_count = min(round(max_delay_s * stft.RATE), len(signal))
    spectrum = np.fft.rfft(signal, size) * np.fft.rfft(reference, size).conj()
    correlation = np.fft.irfft(spectrum)[:lag_count]
    signal_energy, reference_energy = (
        (samples**2).reshape(-1, stft.HOP_SIZE).sum(1) for samples in (signal, reference)
    )
    overlap = np.correlate(signal_energy * variances, reference_energy, "full")[len(prompt) - 1 :]
    overlap = np.maximum(overlap, np.roll(overlap, -1)) + 0.01 * overlap.max() + 1e-20
    deviations = np.sqrt(overlap / _SAMPLES_PER_HOP).repeat(stft.HOP_SIZE)[:lag_count]
    scores = abs(correlation) / deviations
    peak = int(scores.argmax())
    if scores[peak] < CONFIG.min_peak_score:
        return None
    # Under a voice the peak may be a reflection, so take the earliest strong arrival before it.
    start = max(peak - round(CONFIG.max_reflection_lag_s * stft.RATE), 0)
    is_arrival = scores[start:] >= max(CONFIG.min_arrival_score, scores[peak] / 2)
    return (start + int(is_arrival.argmax())) / stft.RATE


def contains_echo(prompt: Spectra, word: Spectra, noise: Powers) -> bool:
    """Return whether any part of `prompt` correlates significantly with `word`."""
    padded = np.pad(word, ((len(prompt), 0), (0, 0)))
    return estimate_delay(prompt, padded, noise, len(padded) * stft.HOP_S) is not None


def _whiten(spectra: Spectra) -> Samples:
    """Give every audible cell of _BAND unit magnitude, so that a louder voice cannot dominate."""
    powers = stft.compute_power(spectra[:, _BAND])
    min_power = db_to_power_ratio(-CONFIG.dynamic_range_db) * powers.max()
    whitened = np.zeros_like(spectra)
    whitened[:, _BAND] = spectra[:, _BAND] / np.sqrt(powers + min_power + 1e-12)
    return stft.invert_stft(whitened)
