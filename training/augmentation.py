"""Voices, rooms, noise and microphones, as operations on rows x frames x Bark energies."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from barkpad.speech.bark import HOP_S, NARROW_BANDS
from training.feature_store import BAND_COUNT, PEAK_CODE, STEP_DB


def convert_db(db: Tensor) -> Tensor:
    """Return the power ratio."""
    return torch.exp(db * (math.log(10) / 10))


def smooth_frames(values: Tensor) -> Tensor:
    return (values.roll(1, 1) + values + values.roll(-1, 1)) / 3


class Augmenter:
    """Random parameters have the shape rows x 1 x 1. `codes` are the dataset's."""

    def __init__(self, codes: Tensor) -> None:
        self._codes, self.device = codes, codes.device
        self.bands = torch.arange(BAND_COUNT, device=self.device).float()
        # About how many FFT bins each band sums. The more, the less its power fluctuates.
        self._bin_counts = 1.8 * (1 + (self.bands / 15.5) ** 3.8)
        self._fluctuation = (0.7 * self._bin_counts).rsqrt()
        orders = torch.arange(1, 13, device=self.device)[:, None]
        self._equaliser_basis = torch.cos(math.pi * orders * self.bands / (BAND_COUNT - 1)) / orders

    def sample_uniform(self, count: int, low: float, high: float) -> Tensor:
        return torch.empty(count, 1, 1, device=self.device).uniform_(low, high)

    def sample_normal(self, count: int, deviation: float) -> Tensor:
        return torch.randn(count, 1, 1, device=self.device) * deviation

    def sample_flags(self, count: int, probability: float) -> Tensor:
        return self.sample_uniform(count, 0, 1) < probability

    def sample_equaliser(self, count: int, depth_db: float) -> Tensor:
        """Return a smooth curve in dB for each row."""
        return torch.randn(count, 1, 12, device=self.device) * depth_db @ self._equaliser_basis

    def sample_band_limit(self, count: int) -> Tensor:
        """Return the response in dB of a microphone that may lack bass or treble."""
        low = self.sample_uniform(count, -5, 4.5)
        high = torch.where(
            self.sample_flags(count, 0.25), self.sample_uniform(count, 22, 31), BAND_COUNT
        )
        return -5 * (low - self.bands).clamp(min=0) - 10 * (self.bands - high).clamp(min=0)

    def sample_field(self, shape: torch.Size, frames_per_point: int, band_points: int) -> Tensor:
        """Return unit noise that changes slowly in time and frequency."""
        points = torch.randn(
            shape[0], 1, shape[1] // frames_per_point + 2, band_points, device=self.device
        )
        field: Tensor = functional.interpolate(points, (shape[1], BAND_COUNT), mode="bilinear")
        return field[:, 0]

    def render_track(
        self,
        indices: Tensor,
        fractions: Tensor,
        gains_db: Tensor,
        shift: Tensor,
        pitch: Tensor | float = 0.0,
    ) -> Tensor:
        """Return a track's energies. `shift` moves the formants, and `pitch` the lowest bands."""
        indices = indices.long()
        # Mostly the nearest frame, since blending two would smooth away their texture.
        blend = (fractions.float()[..., None] * 3 - 1).clamp(0, 1)
        codes = torch.lerp(self._codes[indices].float(), self._codes[indices + 1].float(), blend)
        is_wideband = codes[..., NARROW_BANDS:].sum(2, keepdim=True) > 0
        offsets = shift * ((self.bands + 2) / 12).clamp(max=1) + pitch * torch.exp(
            -(((self.bands - 2) / 3) ** 2)
        )
        top = torch.where(is_wideband, BAND_COUNT - 1.001, NARROW_BANDS - 1.001)
        positions = torch.minimum((self.bands + offsets).clamp(min=0), top)
        lower = positions.long()
        codes = torch.lerp(codes.gather(2, lower), codes.gather(2, lower + 1), positions - lower)
        db = (codes + torch.rand_like(codes) - 0.5 - PEAK_CODE) * STEP_DB + gains_db.float()[
            ..., None
        ]
        # Where two recordings meet, the sound glides from one to the other.
        is_present = indices > 0
        is_joint = (indices - indices.roll(1, 1)).abs() > 4
        is_joint = (
            (is_joint | is_joint.roll(-1, 1)) & is_present.roll(1, 1) & is_present.roll(-1, 1)
        )
        db = torch.lerp(db, smooth_frames(db), is_joint[..., None] * torch.rand_like(db[..., :1]))
        return convert_db(db) * (
            is_present[..., None] & (is_wideband | (self.bands < NARROW_BANDS))
        )

    def mix(self, first: Tensor, second: Tensor) -> Tensor:
        """Add two sounds, with the interference that their random phases cause."""
        total = first + second
        interference = (2 * first * second).sqrt() * self._fluctuation * torch.randn_like(first)
        return torch.maximum(total + interference, 0.05 * total)

    def sample_texture(self, like: Tensor) -> Tensor:
        """Return the factors by which noise fluctuates about its mean power."""
        noise = torch.randn_like(like)
        correlated = noise + 0.7 * noise.roll(1, 1) + 0.6 * noise.roll(1, 2)
        return torch.exp(correlated * (0.09 + 0.58 * self._fluctuation))

    def sample_noise(self, like: Tensor, snr_db: Tensor) -> Tensor:
        """Return steady noise of any colour, `snr_db` under unit power."""
        count = len(like)
        spectrum = self._bin_counts ** self.sample_uniform(count, -3.5, 1) * convert_db(
            self.sample_equaliser(count, 5)
        )
        return (
            spectrum
            / spectrum.sum(2, keepdim=True)
            * convert_db(-snr_db)
            * self.sample_texture(like)
        )

    def apply_reverb(self, energies: Tensor, reverb_db: Tensor) -> Tensor:
        """Add an exponential tail whose power is `reverb_db` over the direct sound's."""
        count = len(energies)
        decay_s = self.sample_uniform(count, math.log(0.18), math.log(1.2)).exp()
        decay_s = decay_s * torch.exp(-self.bands / BAND_COUNT * self.sample_uniform(count, 0, 0.9))
        ratio, tail = 1e-6 ** (HOP_S / decay_s), energies
        for lag in (1, 2, 4, 8, 16, 32):  # a first-order recursion, by doubling
            tail = tail + functional.pad(tail, (0, 0, lag, -lag)) * ratio**lag
        tail = torch.lerp(tail, functional.pad(tail, (0, 0, 1, -1)), 0.6) * (1 - ratio)
        gain = convert_db(
            reverb_db + self.sample_equaliser(count, 1.5) + 1.5 * torch.randn_like(energies[:, :1])
        )
        return self.mix(energies, tail * gain * self.sample_texture(energies))

    def apply_dynamics(self, energies: Tensor, exponent: Tensor) -> Tensor:
        """A positive `exponent` acts as a noise gate, and a negative one as automatic gain."""
        level = smooth_frames(energies.sum(2, keepdim=True)).clamp(1e-4, 1)
        return energies * level**exponent
