"""Converts multichannel audio to mono by selecting the channel that carries speech.

Averaging would cancel an inverted pair, comb-filter spaced microphones and hide clipping. The
selected channel is the one whose voiced peaks are highest above its own noise floor. Hiss, hum and
music may be louder, but lack the pauses that give speech that dynamic range.

The floors are broadband, since the recogniser's costs an FFT for each channel.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from barkpad.audio.clip import Samples


@dataclass(frozen=True)
class SelectionConfig:
    """Absolute levels are in dBFS."""

    step_s: float = 0.02  # levels are measured, and the channel may change, once per step
    points_per_step: int = 160  # each step is decimated to about this many samples
    dead_level_db: float = -130.0  # below any working microphone
    gated_floor_db: float = -75.0  # the noise floor assumed during digital silence
    max_quiet_floor_db: float = -45.0  # of a microphone in a quiet room
    floor_rise_db_per_s: float = 6.0
    peak_decay_db_per_s: float = 0.2
    # The power of successive differences over the signal's power. White noise has 2.
    max_voiced_difference_ratio: float = 1.2
    min_speech_range_db: float = 12.0  # peak over floor; stationary noise never reaches it
    # Speech reaches every microphone of an array but not its loopback channel, so a channel
    # scores a bonus for each channel with similar levels.
    similarity_tolerance_db: float = 5.0
    similarity_bonus_db: float = 15.0
    # A microphone is idle (near its floor) most of the time and music seldom is, so a channel
    # scores a bonus in proportion to its idle fraction.
    idle_margin_db: float = 4.0
    idle_bonus_db: float = 50.0
    idle_time_constant_s: float = 3.0
    min_microphone_idle_fraction: float = 0.3
    hysteresis_db: float = 9.0  # more than two working microphones in one device differ by


CONFIG = SelectionConfig()


class ChannelLevel(NamedTuple):
    """One channel's levels in dBFS, which are `dead_level_db` if it has no signal.

    The field names are keys in the JSON status.
    """

    number: int  # from 1
    level_db: float  # the recent voiced peak
    floor_db: float
    is_followed: bool  # whether it is the selected channel


class ChannelSelector:
    """Streams audio at `rate` Hz. The output does not depend on the block size.

    `channel`, counted from 1, fixes the selection.
    """

    def __init__(self, rate: int, channel_count: int, channel: int | None = None) -> None:
        self._step_frames = round(rate * CONFIG.step_s)
        self._stride = max(1, self._step_frames // CONFIG.points_per_step)
        self._buffered_frames: Samples = np.zeros((0, channel_count), np.float32)
        self._selected_index = channel - 1 if channel else 0
        self._is_fixed = bool(channel)
        self._has_detected_speech = False
        self._peaks_db = [CONFIG.dead_level_db] * channel_count
        self._floors_db = [np.inf] * channel_count
        self._levels_db: list[float] = []
        self._idle_fractions = [0.0] * channel_count
        self._averaged_step_count = 0
        self._dc_correction = np.float32(0)
        self._last_step: Samples | None = None

    def feed(self, frames: Samples) -> Samples:
        """Return mono samples for `frames`, shaped (frames, channels). A partial step is held."""
        if frames.shape[1] == 1:
            return frames[:, 0]
        if len(self._buffered_frames):
            frames = np.concatenate([self._buffered_frames, frames])
        frame_count = len(frames) - len(frames) % self._step_frames
        self._buffered_frames = frames[frame_count:].copy()
        steps = frames[:frame_count].reshape(-1, self._step_frames, frames.shape[1])
        return self._process_steps(steps)

    def feed_bytes(self, interleaved_float32: bytes) -> Samples:
        channel_count = self._buffered_frames.shape[1]
        return self.feed(np.frombuffer(interleaved_float32, np.float32).reshape(-1, channel_count))

    def flush(self) -> Samples:
        """End the stream, and return the samples of its partial last step."""
        remainder, self._buffered_frames = self._buffered_frames, self._buffered_frames[:0]
        return remainder[:, self._selected_index] + self._dc_correction

    def prime(self, frames: Samples) -> None:
        """Select from a file's first `frames` before feeding them, so no onset is lost."""
        self.feed(frames)
        self.flush()
        self._dc_correction, self._last_step = np.float32(0), None

    def get_levels(self) -> list[ChannelLevel]:
        """Return each channel's levels; none for mono audio or before the first step."""
        levels = []
        for index, current_db in enumerate(self._levels_db):
            is_live = current_db > CONFIG.dead_level_db
            floor_db = self._floors_db[index] if is_live else CONFIG.dead_level_db
            level_db = max(self._peaks_db[index], floor_db)
            is_selected = index == self._selected_index
            levels.append(ChannelLevel(index + 1, level_db, floor_db, is_selected))
        return levels

    def _process_steps(self, steps: Samples) -> Samples:
        """Return mono samples for `steps`, shaped (steps, frames, channels)."""
        points = np.ascontiguousarray(steps[:, :: self._stride].transpose(0, 2, 1))
        point_count = points.shape[2]
        # Relative to each step's first point, a constant signal has exactly zero energy.
        offsets = points[:, :, 1:] - points[:, :, :1]
        differences = points[:, :, 1:] - points[:, :, :-1]
        energies = np.einsum("scp,scp->sc", offsets, offsets) - offsets.sum(2) ** 2 / point_count
        difference_energies = np.einsum("scp,scp->sc", differences, differences)
        is_voiced = difference_energies < CONFIG.max_voiced_difference_ratio * energies
        min_power = 10 ** (CONFIG.dead_level_db / 10 - 1)
        levels_db = 10 * np.log10(np.maximum(energies / point_count, min_power))
        mono = np.empty(steps.shape[:2], np.float32)
        for index, voiced_flags in enumerate(is_voiced.tolist()):
            self._levels_db = levels_db[index].tolist()
            needs_reselection = self._update_levels(voiced_flags) or not self._has_detected_speech
            if needs_reselection and not self._is_fixed:
                self._switch_channel(self._select_channel())
            self._last_step = steps[index]
            np.add(self._last_step[:, self._selected_index], self._dc_correction, out=mono[index])
        return mono.reshape(-1)

    def _switch_channel(self, index: int) -> None:
        """Select channel `index`, and cancel any step in the DC offset, which would click."""
        if index != self._selected_index and self._last_step is not None:
            means = self._last_step.mean(axis=0)
            self._dc_correction += means[self._selected_index] - means[index]
        self._selected_index = index

    def _update_levels(self, voiced_flags: list[bool]) -> bool:
        """Track peaks and floors. Return whether any channel is active or the selected is dead."""
        needs_reselection = self._levels_db[self._selected_index] <= CONFIG.dead_level_db
        peaks_db, floors_db, idle_fractions = self._peaks_db, self._floors_db, self._idle_fractions
        max_step_count = round(CONFIG.idle_time_constant_s / CONFIG.step_s)
        self._averaged_step_count = min(self._averaged_step_count + 1, max_step_count)
        for index, level_db in enumerate(self._levels_db):
            is_idle = level_db < floors_db[index] + CONFIG.idle_margin_db
            needs_reselection |= not is_idle
            idle_fractions[index] += (is_idle - idle_fractions[index]) / self._averaged_step_count
            floors_db[index] = min(
                floors_db[index] + CONFIG.floor_rise_db_per_s * CONFIG.step_s,
                level_db if level_db > CONFIG.dead_level_db else CONFIG.gated_floor_db,
            )
            peaks_db[index] = max(
                peaks_db[index] - CONFIG.peak_decay_db_per_s * CONFIG.step_s,
                level_db if voiced_flags[index] else -np.inf,
            )
        return needs_reselection

    def _select_channel(self) -> int:
        """Return the index of the channel to use for the current step."""
        levels_db, peaks_db, floors_db = self._levels_db, self._peaks_db, self._floors_db
        current = self._selected_index
        live_indices = [i for i, level in enumerate(levels_db) if level > CONFIG.dead_level_db]
        ranges_db = [peak - floor for peak, floor in zip(peaks_db, floors_db, strict=True)]
        speech_indices = [i for i in live_indices if ranges_db[i] > CONFIG.min_speech_range_db]
        if not speech_indices:
            if self._has_detected_speech or not live_indices:
                return current
            return self._select_before_speech(live_indices)
        self._has_detected_speech = True

        def compute_score_db(index: int) -> float:
            tolerance_db = CONFIG.similarity_tolerance_db
            similar_count = sum(
                abs(peaks_db[index] - peaks_db[other]) < tolerance_db
                and abs(levels_db[index] - levels_db[other]) < 2 * tolerance_db
                and abs(floors_db[index] - floors_db[other]) < tolerance_db
                for other in speech_indices
            )
            has_speech = ranges_db[index] > CONFIG.min_speech_range_db
            return (
                ranges_db[index]
                + CONFIG.similarity_bonus_db * similar_count
                + CONFIG.idle_bonus_db * self._idle_fractions[index] * has_speech
            )

        best = max(speech_indices, key=compute_score_db)
        # A noise gate silences a channel between words, so leave it only for another microphone.
        is_microphone = self._idle_fractions[best] > CONFIG.min_microphone_idle_fraction
        if current not in live_indices and is_microphone:
            return best
        is_better = compute_score_db(best) > compute_score_db(current) + CONFIG.hysteresis_db
        return best if is_better else current

    def _select_before_speech(self, live_indices: list[int]) -> int:
        """Prefer the highest floor that a quiet room could have, or else the lowest floor."""
        floors_db, current = self._floors_db, self._selected_index
        if quiet_indices := [i for i in live_indices if floors_db[i] <= CONFIG.max_quiet_floor_db]:
            best = max(quiet_indices, key=floors_db.__getitem__)
        else:
            best = min(live_indices, key=floors_db.__getitem__)
        is_different = abs(floors_db[best] - floors_db[current]) > CONFIG.hysteresis_db
        return best if is_different or current not in live_indices else current
