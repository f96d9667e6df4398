"""Suppresses the echo that the linear model leaves, and finds the user's speech in the rest."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from barkpad.audio import stft
from barkpad.audio.decibels import db_to_power_ratio
from barkpad.audio.echo_path import MODELLED_FRAMES
from barkpad.audio.low_band import LOW_BAND, detect_voiced_frames
from barkpad.audio.stft import SPEECH_BAND, Powers, Spectra


@dataclass(frozen=True)
class SuppressionConfig:
    band_edges_hz: tuple[float, ...] = (420, 800, 1300, 2000, 2900, 4000, 8100)
    rt60_s: float = 1.0  # the assumed reverberation time
    # These three are relative to the echo.
    distortion_db: float = -25.2  # what a small loudspeaker adds at other frequencies
    late_reverb_db: float = -20.0  # reflections too late for the linear model
    max_double_talk_leakage_db: float = -7.0
    oversubtraction: float = 1.5
    min_speech_snr_db: float = 6.0
    # The speech threshold is a margin over the background level, limited to a range that is
    # relative to the previous word's peak.
    background_quantile: float = 0.25
    background_margin_db: float = 10.0
    speech_threshold_range_db: tuple[float, float] = (-32.0, -18.0)
    min_speech_s: float = 0.064  # the vowel of a quick "six"


CONFIG = SuppressionConfig()
_BANDS = list(map(stft.select_bins, CONFIG.band_edges_hz, CONFIG.band_edges_hz[1:]))
_REVERB_DECAY = db_to_power_ratio(-60 * stft.HOP_S / CONFIG.rt60_s)  # per frame


class Suppression(NamedTuple):
    """The output, and for each frame the estimated power of the echo that had to be suppressed."""

    spectra: Spectra
    is_speech: NDArray[np.bool_]
    residual_echo: Powers


def suppress_echo(
    reference: Spectra, captured: Spectra, modelled: Spectra, history: Powers, noise: Powers
) -> Suppression:
    """Subtract `modelled` from `captured`, and replace what is still mostly echo with noise.

    `reference` is the prompt, aligned with its echo. `history` precedes `captured`.
    """
    error = captured - modelled
    error_powers = stft.compute_power(error)
    reference_powers, captured_powers = map(stft.compute_power, (reference, captured))
    echo, residual = _estimate_echo_powers(
        reference_powers, captured_powers, stft.compute_power(modelled), error_powers, noise
    )
    smoothed = stft.smooth(stft.smooth(error_powers, 1), 1, axis=1) + np.float32(1e-12)
    gains = np.clip(1 - CONFIG.oversubtraction * residual / smoothed, 0, 1).astype(np.float32)
    return Suppression(
        gains * error + stft.synthesise_noise((1 - gains**2) * noise),
        _detect_speech(gains**2 * error_powers, residual, echo, history, noise),
        residual[:, SPEECH_BAND].sum(1),
    )


def _estimate_echo_powers(
    reference: Powers, captured: Powers, modelled: Powers, error: Powers, noise: Powers
) -> tuple[Powers, Powers]:
    """Return the power of the echo in each cell of `captured`, and in each cell of `error`."""
    envelope = stft.smooth(reference, 1, axis=1)
    envelope[:-1] = np.maximum(envelope[:-1], envelope[1:])
    for index in range(1, len(envelope)):
        np.maximum(envelope[index], _REVERB_DECAY * envelope[index - 1], out=envelope[index])
    # Each band's gain is a median over the cells with strong direct sound.
    gains = np.zeros((3, envelope.shape[1]), np.float32)
    for band in _BANDS:
        cells = envelope[:, band]
        is_strong = (cells > 0.03 * cells.max()) & (reference[:, band] > 0.3 * cells)
        if is_strong.any():
            powers = np.array([part[:, band][is_strong] for part in (captured, modelled, error)])
            gains[:, band] = 2 * np.median(powers / cells[is_strong], axis=1, keepdims=True)
    captured_gains, modelled_gains, error_gains = gains
    # A voice over most of the prompt inflates `error_gains`, and would suppress itself.
    max_leakage = db_to_power_ratio(CONFIG.max_double_talk_leakage_db)
    limits = np.where(modelled_gains > 0, max_leakage * modelled_gains, error_gains)
    is_voiced = detect_voiced_frames(captured, noise)[:, None]
    residual = envelope * np.where(is_voiced, np.minimum(error_gains, limits), error_gains)
    echo = envelope * captured_gains
    residual[MODELLED_FRAMES:] += db_to_power_ratio(CONFIG.late_reverb_db) * echo[:-MODELLED_FRAMES]
    residual += db_to_power_ratio(CONFIG.distortion_db) * echo[:, SPEECH_BAND].mean(
        1, keepdims=True
    )
    return echo, residual


def _detect_speech(
    output: Powers, residual: Powers, echo: Powers, history: Powers, noise: Powers
) -> NDArray[np.bool_]:
    """Flag the frames that noise, echo and the previous word's reverberation do not explain.

    Outside the low band a sound must exceed the whole `echo`, in case `residual` is too low.
    """
    is_speech = np.zeros(len(output), bool)
    min_snr = db_to_power_ratio(CONFIG.min_speech_snr_db)
    margin = db_to_power_ratio(CONFIG.background_margin_db)
    threshold_range = np.array([db_to_power_ratio(db) for db in CONFIG.speech_threshold_range_db])
    for band, echo_bound in ((LOW_BAND, residual), (SPEECH_BAND, echo)):
        previous = history[:, band].sum(1)
        reverb = previous[-4:].max() * _REVERB_DECAY ** np.arange(len(output))
        explained = min_snr * (noise[band].sum() + reverb) + echo_bound[:, band].sum(1)
        background = margin * np.quantile(previous, CONFIG.background_quantile)
        min_power = np.clip(background, *threshold_range * previous.max())
        is_speech |= output[:, band].sum(1) > np.maximum(explained, min_power)
    for run in stft.find_runs(is_speech):
        is_speech[run] = run.stop - run.start >= stft.seconds_to_frames(CONFIG.min_speech_s)
    return is_speech
