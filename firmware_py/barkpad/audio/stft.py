"""The short-time Fourier transform for echo processing. Arrays are indexed [frame, bin]."""

import random

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from barkpad.audio.clip import Clip, Samples
from barkpad.audio.resample import resample

Spectra = NDArray[np.complex64]
Powers = NDArray[np.float32]

RATE = 16_000
HOP_SIZE = 256
HOP_S = HOP_SIZE / RATE
_HOPS_PER_WINDOW = 3
WINDOW_SIZE = _HOPS_PER_WINDOW * HOP_SIZE
_WINDOW = np.hanning(WINDOW_SIZE + 1)[:-1].astype(np.float32)
_SYNTHESIS_WINDOW = _WINDOW * HOP_SIZE / (_WINDOW**2).sum()
_PHASORS = np.exp(2j * np.pi * np.arange(16) / 16).astype(np.complex64)
_NOISE_QUANTILE = 0.1


def seconds_to_frames(duration_s: float) -> int:
    return round(duration_s / HOP_S)


def select_bins(low_hz: float, high_hz: float) -> slice:
    return slice(round(low_hz * WINDOW_SIZE / RATE), round(high_hz * WINDOW_SIZE / RATE))


SPEECH_BAND = select_bins(100, 4000)


def compute_stft(clip: Clip) -> Spectra:
    """Resample `clip` to RATE and transform it. Frame n is centred on hop n."""
    samples = resample(clip, RATE).samples
    padded = np.pad(samples, (HOP_SIZE, HOP_SIZE + -len(samples) % HOP_SIZE), "reflect")
    frames = sliding_window_view(padded, WINDOW_SIZE)[::HOP_SIZE]
    return np.fft.rfft(frames * _WINDOW).astype(np.complex64)


def invert_stft(spectra: Spectra) -> Samples:
    """Return one hop of samples at RATE for each frame."""
    frames = (np.fft.irfft(spectra) * _SYNTHESIS_WINDOW).reshape(-1, _HOPS_PER_WINDOW, HOP_SIZE)
    hops: Samples = frames[:, 1].astype(np.float32)
    hops[:-1] += frames[1:, 0]
    hops[1:] += frames[:-1, 2]
    return hops.ravel()


def compute_power(spectra: Spectra) -> Powers:
    return np.asarray(spectra.real**2 + spectra.imag**2, np.float32)


def estimate_noise(powers: Powers) -> Powers:
    """Return the mean of `powers` in each bin over the quietest frames.

    Echo removal needs a floor for each bin, before the recogniser follows one for each Bark band.
    """
    frame_powers = powers[:, SPEECH_BAND].sum(1)
    is_quiet = frame_powers <= np.quantile(frame_powers, _NOISE_QUANTILE)
    return np.asarray(powers[is_quiet].mean(0) + 1e-9, np.float32)


def synthesise_noise(powers: Powers) -> Spectra:
    """Return spectra with random phases whose inverse transform has `powers`."""
    # Importing numpy.random loads OpenSSL, and costs the daemon 4 MB.
    indices = np.frombuffer(random.Random(0).randbytes(powers.size), np.uint8) % len(_PHASORS)
    phasors = _PHASORS[indices.reshape(powers.shape)]
    # Overlapping frames of noise add incoherently.
    return np.asarray(np.sqrt(_HOPS_PER_WINDOW * powers) * phasors, np.complex64)


def smooth(values: Powers, radius: int, axis: int = 0) -> Powers:
    """Return the moving average of `values` over 2 * `radius` + 1 elements of `axis`."""
    values = values.swapaxes(0, axis)
    padded = np.concatenate([values[:1]] * radius + [values] + [values[-1:]] * radius)
    total = sum(padded[shift : shift + len(values)] for shift in range(2 * radius + 1))
    return np.asarray(total / np.float32(2 * radius + 1), np.float32).swapaxes(0, axis)


def find_runs(flags: NDArray[np.bool_]) -> list[slice]:
    """Return the index range of each run of set `flags`."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(map(slice, edges[::2], edges[1::2]))
