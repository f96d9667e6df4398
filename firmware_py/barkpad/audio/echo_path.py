"""A linear model of the path from the loudspeaker to the microphone.

Each frequency bin has an FIR filter over frames, fitted by weighted least squares. A cell's weight
is the inverse of its residual power, so the fit converges while the user is speaking too.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from barkpad.audio import stft
from barkpad.audio.decibels import db_to_power_ratio
from barkpad.audio.stft import Powers, Spectra


@dataclass(frozen=True)
class PathConfig:
    band_hz: tuple[float, float] = (450, 4000)
    tail_s: float = 0.192  # the modelled duration of the impulse response
    lead_s: float = 0.032  # modelled before the estimated delay, which may be a reflection's
    block_s: float = 1.28  # the reference is realigned this often, as the devices' clocks drift
    iteration_count: int = 2
    forgetting_factor: float = 0.85  # per block
    # The echo's amplitude relative to its prediction. Outside this range the path has changed.
    valid_gain_range: tuple[float, float] = (0.6, 1.6)
    model_error_db: float = -20.0  # relative to the modelled echo


CONFIG = PathConfig()
MODELLED_FRAMES = stft.seconds_to_frames(CONFIG.tail_s)

_BAND = stft.select_bins(*CONFIG.band_hz)
_LEAD_TAPS = stft.seconds_to_frames(CONFIG.lead_s)
_TAP_COUNT = _LEAD_TAPS + MODELLED_FRAMES
_PRIOR_VARIANCES = 0.2 * 0.75 ** abs(np.arange(_TAP_COUNT)[::-1] - _LEAD_TAPS)
_BLOCK_FRAMES = stft.seconds_to_frames(CONFIG.block_s)
_MODEL_ERROR = db_to_power_ratio(CONFIG.model_error_db)
_SHIFT_STEPS = 16  # the resolution of realignment, per sample


class EchoPath:
    """The filters and their least-squares statistics, which persist between prompts."""

    def __init__(self) -> None:
        bin_count = _BAND.stop - _BAND.start
        self._covariance = np.zeros((bin_count, _TAP_COUNT, _TAP_COUNT), np.complex64)
        self._correlation = np.zeros((bin_count, _TAP_COUNT, 1), np.complex64)
        self._filters = np.zeros_like(self._correlation)

    def estimate_echo(self, reference: Spectra, captured: Spectra, noise: Powers) -> Spectra:
        """Adapt to `captured`, and return the part of it that `reference` explains."""
        echo = np.zeros_like(captured)
        padding = ((_TAP_COUNT - 1 - _LEAD_TAPS, _LEAD_TAPS), (0, 0))
        taps = sliding_window_view(np.pad(reference[:, _BAND], padding), _TAP_COUNT, axis=0)
        frames = np.flatnonzero(taps[:, taps.shape[1] // 4].any(1))
        if len(frames):
            for block in np.array_split(frames, -(-len(frames) // _BLOCK_FRAMES)):
                echo[block, _BAND] = self._fit_block(
                    np.ascontiguousarray(taps[block].swapaxes(0, 1)),
                    captured[block, _BAND].T,
                    noise[_BAND, None],
                ).T
        return echo

    def _fit_block(self, taps: Spectra, captured: Spectra, noise: Powers) -> Spectra:
        """`taps` is indexed [bin, frame, tap], and `captured` and the result [bin, frame]."""
        echo = (taps @ self._filters)[..., 0]
        weights = _compute_weights(captured, 0 * echo, noise)
        rotation, gain = _align_echo(echo, captured, weights)
        if CONFIG.valid_gain_range[0] < gain < CONFIG.valid_gain_range[1]:
            taps, echo = taps * rotation[:, None, None], echo * rotation[:, None]
            weights = _compute_weights(captured, echo, noise)
            retention = CONFIG.forgetting_factor
        else:
            retention = 0.0
        direct_power = stft.compute_power(taps[..., -1 - _LEAD_TAPS])
        is_strong = direct_power > 0.01 * direct_power.max()
        if not is_strong.any():
            return echo
        path_gain = np.median(stft.compute_power(captured)[is_strong] / direct_power[is_strong])
        prior = np.diag(1 / (_PRIOR_VARIANCES * (path_gain + 1e-12))).astype(np.float32)
        adjoint = taps.conj().swapaxes(1, 2)
        for _ in range(CONFIG.iteration_count):
            weighted = adjoint * weights[:, None]
            covariance = retention * self._covariance + weighted @ taps
            correlation = retention * self._correlation + weighted @ captured[..., None]
            self._filters = np.linalg.solve(covariance + prior, correlation).astype(np.complex64)
            echo = (taps @ self._filters)[..., 0]
            weights = _compute_weights(captured, echo, noise)
        self._covariance, self._correlation = covariance, correlation
        # A gain for each frame, so that nothing is subtracted where the loudspeaker was muted.
        matched = stft.smooth((weights * (captured * echo.conj()).real).sum(0), 1)
        predicted = stft.smooth((weights * stft.compute_power(echo)).sum(0), 1)
        return np.asarray(echo * np.clip(matched / (predicted + 1e-12), 0, 1.2), np.complex64)


def _compute_weights(captured: Spectra, echo: Spectra, noise: Powers) -> Powers:
    error = stft.compute_power(captured - echo) + _MODEL_ERROR * stft.compute_power(echo)
    return np.asarray(1 / (stft.smooth(stft.smooth(error, 1, 0), 1, 1) + noise), np.float32)


def _align_echo(echo: Spectra, captured: Spectra, weights: Powers) -> tuple[Spectra, float]:
    """Return the phase factor per bin that best delays `echo` onto `captured`, and their ratio."""
    cross_spectrum = np.pad((weights * captured * echo.conj()).sum(1), (_BAND.start, 0))
    size = stft.WINDOW_SIZE * _SHIFT_STEPS
    correlation = np.fft.irfft(cross_spectrum, size) * size / 2
    shift = int(abs(correlation).argmax())
    rotation = np.exp(-2j * np.pi * np.arange(_BAND.start, _BAND.stop) * shift / size)
    rotation *= np.sign(correlation[shift])
    energy = (weights * stft.compute_power(echo)).sum()
    return rotation.astype(np.complex64), float(abs(correlation[shift]) / (energy + 1e-12))
