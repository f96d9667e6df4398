"""The band below 450 Hz, which playback never uses. Power in it is evidence of a live voice.

That evidence does not depend on the loudspeaker's delay or gain.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from barkpad.audio import stft
from barkpad.audio.clip import Clip
from barkpad.audio.decibels import db_to_power_ratio
from barkpad.audio.stft import SPEECH_BAND, Powers

LOW_BAND = stft.select_bins(100, 420)


@dataclass(frozen=True)
class LowBandConfig:
    transition_hz: tuple[float, float] = (450, 550)  # of the high-pass filter for playback
    min_snr_db: float = 6.0
    # Relative to the speech band; above a small loudspeaker's intermodulation products.
    min_low_band_db: float = -18.0
    min_voiced_s: float = 0.064  # per word
    min_voiced_energy_fraction: float = 0.25  # per word


CONFIG = LowBandConfig()


def remove_low_band(clip: Clip) -> Clip:
    """Return `clip` high-pass filtered for playback."""
    size = 2 << len(clip.samples).bit_length()
    gains = np.interp(np.fft.rfftfreq(size, 1 / clip.rate), CONFIG.transition_hz, (0, 1))
    filtered = np.fft.irfft(np.fft.rfft(clip.samples, size) * gains)
    return Clip(filtered[: len(clip.samples)].astype(np.float32), clip.rate)


def detect_voiced_frames(powers: Powers, noise: Powers) -> NDArray[np.bool_]:
    """Flag the frames with more low-band power than `noise` and playback can explain."""
    explained = db_to_power_ratio(CONFIG.min_snr_db) * noise[LOW_BAND].sum()
    explained += db_to_power_ratio(CONFIG.min_low_band_db) * powers[:, SPEECH_BAND].sum(1)
    return np.asarray(powers[:, LOW_BAND].sum(1) > explained)


def is_live_voice(powers: Powers, noise: Powers) -> bool:
    """Return whether the frames of one word are shown not to be playback."""
    is_voiced, energies = detect_voiced_frames(powers, noise), powers[:, SPEECH_BAND].sum(1)
    has_energy = energies[is_voiced].sum() > CONFIG.min_voiced_energy_fraction * energies.sum()
    return bool(has_energy and is_voiced.sum() >= stft.seconds_to_frames(CONFIG.min_voiced_s))
