"""Detects clipping and noise in a recording of one word."""

from dataclasses import dataclass

import numpy as np

from barkpad.audio.clip import Samples
from barkpad.audio.decibels import db_to_power_ratio
from barkpad.speech.bark import HOP_S, FeatureMatrix


@dataclass(frozen=True)
class QualityConfig:
    """Amplitudes are fractions of full scale."""

    clipped_amplitude: float = 0.97  # resampling leaves a ripple on a clipped peak
    loud_amplitude: float = 0.1
    max_clipped_samples: int = 4
    max_clipped_fraction: float = 0.01  # of the loud samples, beyond that count
    min_snr_db: float = 12.0
    noise_s: float = 0.12  # the quietest frames, which measure the noise


CONFIG = QualityConfig()


def is_clipped(samples: Samples) -> bool:
    """Return whether more than a few of the loud `samples` are at full scale."""
    amplitudes = np.abs(samples)
    loud_count = np.count_nonzero(amplitudes > CONFIG.loud_amplitude)
    max_count = CONFIG.max_clipped_samples + CONFIG.max_clipped_fraction * loud_count
    return bool(np.count_nonzero(amplitudes >= CONFIG.clipped_amplitude) > max_count)


def is_noisy(energies: FeatureMatrix, min_snr_db: float = CONFIG.min_snr_db) -> bool:
    """Return whether the loudest frame of `energies` is under `min_snr_db` above the quietest few.

    A clip is too short for the running noise floor of `levels.py`, which needs 1.8 s.
    """
    powers = np.sort(energies.sum(1))
    noise_power = powers[: round(CONFIG.noise_s / HOP_S)].mean()
    return bool(powers[-1] < db_to_power_ratio(min_snr_db) * noise_power)
