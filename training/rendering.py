"""Turns a sampled batch into the encoder's inputs, through random voices and surroundings."""

from typing import NamedTuple

import torch
from torch import Tensor

from barkpad.speech.bark import NARROW_BANDS
from training.augmentation import Augmenter, convert_db, smooth_frames
from training.model.inputs import Levels, compute_inputs, compute_stream_levels, compute_take_levels
from training.sampling.batch import KEY_COUNT, ROWS_PER_EPISODE, TAKE_COUNT

Tensors = dict[str, Tensor]

NO_SOUND_DB = 90.0
USUAL_PEAK = 5.0  # of speech whose mean power is 1


class Rendered(NamedTuple):
    row_inputs: Tensor
    take_inputs: Tensor


class Voices(NamedTuple):
    """What an episode's rows and takes share."""

    shift: Tensor
    pitch: Tensor
    response: Tensor  # of the voice and the microphone
    band_mask: Tensor  # of the sample rate

    def select(self, indices: Tensor) -> "Voices":
        return Voices(*(values[indices] for values in self))


class Renderer:
    """`strength` is 1 for training, and 0 for clean speech in faint noise."""

    def __init__(self, augmenter: Augmenter, batch: Tensors, strength: float) -> None:
        self._augmenter, self._batch, self._strength = augmenter, batch, strength

    @torch.no_grad()
    def render_energies(self) -> tuple[Tensor, Tensor]:
        """Return the Bark energies of the rows, and of the takes."""
        voices = self._sample_voices()
        takes = torch.arange(len(self._batch["take_spans"]), device=self._augmenter.device)
        take_voices = takes // (KEY_COUNT * TAKE_COUNT) * ROWS_PER_EPISODE
        rows = self._render_rows(voices.select(self._batch["voice_indices"]))
        return rows, self._render_takes(voices.select(take_voices), take_voices)

    @torch.no_grad()
    def render(self) -> Rendered:
        rows, takes = self.render_energies()
        return Rendered(
            compute_inputs(rows, self._sample_levels(rows)),
            compute_inputs(takes, compute_take_levels(takes)),
        )

    def _sample_flags(self, count: int, probability: float) -> Tensor:
        return self._augmenter.sample_flags(count, probability * self._strength)

    def _sample_voices(self) -> Voices:
        augmenter, strength, count = (
            self._augmenter,
            self._strength,
            len(self._batch["voice_indices"]),
        )
        is_narrowband = self._batch["is_narrowband"][:, None, None] | self._sample_flags(
            count, 0.22
        )
        is_lost = is_narrowband & (augmenter.bands >= NARROW_BANDS)
        response_db = (
            augmenter.sample_equaliser(count, 3) + augmenter.sample_band_limit(count)
        ) * strength
        # A narrowband voice may still come through a wideband microphone, with its noise.
        band_mask = ~is_lost | self._sample_flags(count, 0.25)
        shift, pitch = (
            augmenter.sample_normal(count, 0.8 * strength),
            augmenter.sample_normal(count, 0.5 * strength),
        )
        return Voices(shift, pitch, convert_db(response_db) * ~is_lost, band_mask)

    def _render_track(self, name: str, shift: Tensor, pitch: Tensor | float = 0.0) -> Tensor:
        indices, fractions, gains_db = (
            self._batch[f"{name}.{part}"] for part in ("indices", "fractions", "gains_db")
        )
        return self._augmenter.render_track(indices, fractions, gains_db, shift, pitch)

    def _render_background(self, name: str, shift_deviation: float) -> Tensor:
        augmenter, count = self._augmenter, len(self._batch[f"{name}.indices"])
        energies = self._render_track(name, augmenter.sample_normal(count, shift_deviation))
        return self._apply_response(energies, convert_db(augmenter.sample_equaliser(count, 3)))

    def _render_events(self) -> Tensor:
        """Some keep only their envelope, and become bursts of noise or puffs on the microphone."""
        augmenter, events = self._augmenter, self._render_background("events", 2)
        count = len(events)
        envelope = events.sum(2, keepdim=True)
        bursts = envelope * augmenter.sample_noise(events, augmenter.sample_uniform(count, 0, 0))
        rumble = convert_db(-augmenter.bands * augmenter.sample_uniform(count, 2, 8))
        puffs = self._apply_response(bursts, rumble)
        events = torch.where(self._sample_flags(count, 0.2), bursts, events)
        return torch.where(self._sample_flags(count, 0.12), puffs, events)

    def _apply_response(self, energies: Tensor, response: Tensor) -> Tensor:
        """The row keeps its power."""
        filtered = energies * response
        return filtered * (energies.sum((1, 2), True) + 1e-9) / (filtered.sum((1, 2), True) + 1e-9)

    def _render_speech(self, name: str, voices: Voices, variation: float) -> Tensor:
        """Return the speech as the microphone would hear it."""
        augmenter, shape = self._augmenter, self._batch[f"{name}.indices"].shape
        count, variation = shape[0], variation * self._strength
        shift = voices.shift + augmenter.sample_normal(count, 0.15 * variation)
        shift = (
            shift
            + augmenter.sample_field(shape, 8, 4)
            * augmenter.sample_uniform(count, 0, 0.35)
            * variation
        )
        clean = self._render_track(
            name, shift, voices.pitch + augmenter.sample_normal(count, 0.3 * variation)
        )
        drift_db = (
            augmenter.sample_field(shape, 8, 8) * augmenter.sample_uniform(count, 0, 3) * variation
        )
        return self._apply_response(clean, voices.response * convert_db(drift_db))

    def _render_rows(self, voices: Voices) -> Tensor:
        augmenter, batch, count = self._augmenter, self._batch, len(voices.shift)
        energies = self._render_speech("speech", voices, 1)
        # Another day, microphone or vocal effort than the takes'.
        session_db = augmenter.sample_equaliser(count, 3) * self._sample_flags(count, 0.4)
        energies = self._apply_response(energies, convert_db(session_db))
        # Hurried speech falls short of its targets.
        undershoot = augmenter.sample_uniform(count, 0, 1) * self._sample_flags(count, 0.25)
        energies = torch.lerp(energies**0.25, smooth_frames(energies**0.25), undershoot) ** 4
        energies = augmenter.mix(energies, self._render_background("talk", 0.8))
        energies = augmenter.mix(energies, self._render_events())
        reverb_db = torch.where(
            self._sample_flags(count, 0.4), augmenter.sample_uniform(count, -14, 9), -NO_SOUND_DB
        )
        energies = augmenter.apply_reverb(energies, reverb_db) / (1 + convert_db(reverb_db))
        energies = augmenter.mix(energies, self._render_background("ambience", 2))
        snr_db = torch.where(
            self._sample_flags(count, 1), augmenter.sample_uniform(count, 4, 48), 35
        )
        snr_db = torch.where(self._sample_flags(count, 0.1), NO_SOUND_DB, snr_db)
        energies = augmenter.mix(energies, augmenter.sample_noise(energies, snr_db))
        energies = augmenter.apply_dynamics(
            energies, augmenter.sample_uniform(count, -0.25, 0.6) * self._sample_flags(count, 0.12)
        )
        # A recording may end just after its last word.
        frames = torch.arange(energies.shape[1], device=augmenter.device)[:, None]
        end = batch["speech_spans"][:, 1:, None] + augmenter.sample_uniform(count, 0, 10)
        is_cold = batch["is_cold_start"][:, None, None]
        is_cut = is_cold & self._sample_flags(count, 0.3) & (frames >= end)
        return energies * voices.band_mask * ~is_cut

    def _sample_levels(self, energies: Tensor) -> Levels:
        """Return the levels of rows that follow some earlier sound, unless they start cold."""
        augmenter, batch, count = self._augmenter, self._batch, len(energies)
        # After a bang or a louder speaker, the peak is far over the voice.
        is_overshot = self._sample_flags(count, 0.07) & ~batch["has_talker"][:, None, None]
        peak_db = torch.where(
            is_overshot,
            augmenter.sample_uniform(count, 5, 24),
            augmenter.sample_uniform(count, -9, 4),
        )
        activity_scale = augmenter.sample_uniform(count, 0.4, 1.3) * (
            1 - is_overshot * augmenter.sample_uniform(count, 0.3, 1)
        )
        is_cold = batch["is_cold_start"][:, None, None]
        return compute_stream_levels(
            energies, is_cold, USUAL_PEAK * convert_db(peak_db), activity_scale
        )

    def _render_takes(self, voices: Voices, voice_indices: Tensor) -> Tensor:
        augmenter, count = self._augmenter, len(voice_indices)
        voice_count = len(self._batch["voice_indices"])

        def sample_for_episodes(
            probability: float, low: float, high: float, otherwise: float
        ) -> Tensor:
            values = augmenter.sample_uniform(voice_count, low, high)
            return torch.where(self._sample_flags(voice_count, probability), values, otherwise)[
                voice_indices
            ]

        energies = self._render_speech("takes", voices, 0.8)
        energies = (
            energies * USUAL_PEAK / (energies.sum(2, keepdim=True).amax(1, keepdim=True) + 1e-9)
        )
        energies = augmenter.mix(energies, self._render_background("take_events", 2))
        energies = augmenter.apply_reverb(energies, sample_for_episodes(0.25, -16, 3, -NO_SOUND_DB))
        energies = augmenter.mix(
            energies,
            augmenter.sample_noise(energies, sample_for_episodes(0.65, 14, 50, NO_SOUND_DB)),
        )
        # A take is padded with silence, which begins anywhere after its word.
        frames = torch.arange(energies.shape[1], device=augmenter.device)[:, None]
        end = self._batch["take_spans"][:, 1:, None] + augmenter.sample_uniform(count, 0, 6) ** 2
        return energies * voices.band_mask * ((frames >= 3) & (frames < end))
