"""A stream's recent speech powers, which tell the user's voice from the room's other sounds.

Times are the encoder's frame numbers.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from barkpad.audio.decibels import db_to_power_ratio
from barkpad.speech.encoder import count_frames
from barkpad.speech.endpointer import find_runs


@dataclass(frozen=True)
class LoudnessConfig:
    history_s: float = 16.0
    background_window_s: float = 6.0
    background_fraction: float = 0.28  # of that window's frames exceed the background level
    background_margin_db: float = 13.0  # of a talker's loudest words over that level
    voice_memory_s: float = 60.0  # after so long with no word, the user may be anywhere
    max_stress_db: float = 3.0  # of one key over the user's others
    max_fall_db: float = 2.0  # of the voice's level at one key, which may be a far-off talker's
    far_off_db: float = -13.0  # against the voice
    noise_level_db: float = -5.0  # against the voice; a weaker sound hides no word
    min_noise_s: float = 0.12
    max_noise_gap_s: float = 0.2  # within one sound
    masking_level_db: float = -1.0  # a sound this loud and long would hide a word entirely
    min_masking_s: float = 0.28
    look_back_s: float = 3.0  # before the first key, for a sound that hid an earlier one
    onset_s: float = 0.08  # before a word, and part of it
    echo_s: float = 0.24  # after a word, likewise


CONFIG = LoudnessConfig()


class Loudness:
    def __init__(self) -> None:
        self._first_frame = 0
        self._powers = np.zeros(0, np.float32)  # zero while the gate is closed
        self._voice_power, self._voice_end_frame = 0.0, 0
        self._key_spans: list[slice] = []  # of the user's recent keys, which are no background
        self._reported_frame = 0  # no sound before it is still to be reported

    def add_powers(self, first_frame: int, powers: NDArray[np.float32]) -> None:
        start = max(self._first_frame, first_frame - count_frames(CONFIG.history_s))
        kept = self._powers[start - self._first_frame :]
        silence = np.zeros(first_frame - start - len(kept), np.float32)
        self._first_frame, self._powers = start, np.concatenate([kept, silence, powers])

    def compute_power(self, span: slice) -> float:
        """Return the mean speech power of the frames in `span`."""
        return float(self._get_powers(span.start, span.stop).sum() / (span.stop - span.start))

    def compute_background_powers(self, frame: int, fractions: Sequence[float]) -> list[float]:
        """Return the powers that `fractions` of the frames before `frame` exceed, keys apart."""
        window_frames = count_frames(CONFIG.background_window_s)
        start = max(frame - window_frames, self._first_frame)
        powers = self._get_powers(start, frame).copy()
        for span in self._key_spans:
            powers[max(0, span.start - start) : max(0, span.stop - start)] = 0
        powers.sort()
        ranks = (round(fraction * window_frames) for fraction in fractions)
        return [powers.item(-1 - rank) if rank < len(powers) else 0.0 for rank in ranks]

    def is_background(self, span: slice) -> bool:
        """Return whether the speech in `span` is no louder than what has been going on."""
        (power,) = self.compute_background_powers(span.start, [CONFIG.background_fraction])
        return self.compute_power(span) < db_to_power_ratio(CONFIG.background_margin_db) * power

    def is_far_off(self, span: slice) -> bool:
        """Return whether the speech in `span` is too weak to be that of whoever last spoke."""
        min_power = db_to_power_ratio(CONFIG.far_off_db) * self.get_voice_power(span.start)
        return self.compute_power(span) < min_power

    def is_masking(self, span: slice) -> bool:
        """Return whether the sound in `span` is as loud and as long as a word of the user's."""
        min_power = db_to_power_ratio(CONFIG.masking_level_db) * self.get_voice_power(span.start)
        is_long = span.stop - span.start >= count_frames(CONFIG.min_masking_s)
        return bool(is_long and self.compute_power(span) > min_power > 0)

    def get_voice_power(self, frame: int) -> float:
        """Return the power of the user's recent words, or 0 if there were none."""
        return self._voice_power if frame < self._voice_end_frame else 0.0

    def add_key(self, span: slice) -> None:
        """Follow the level of the keys. A far louder one shows that the rest were far off."""
        power, voice_power = self.compute_power(span), self.get_voice_power(span.start)
        mean = math.sqrt(power * (voice_power or power))
        bounds = (
            power / db_to_power_ratio(CONFIG.max_stress_db),
            voice_power / db_to_power_ratio(CONFIG.max_fall_db),
        )
        self._set_voice_power(span.stop, max(mean, *bounds))
        earliest_frame = span.stop - count_frames(CONFIG.background_window_s)
        self._key_spans = [
            key
            for key in (*self._key_spans, span)
            if key.stop > earliest_frame and not self.is_far_off(key)
        ]

    def add_take(self, span: slice) -> None:
        """A take may be a far-off talker's, so the loudest of late is the user's."""
        power = max(self.compute_power(span), self.get_voice_power(span.start))
        self._set_voice_power(span.stop, power)

    def mark_reported(self, span: slice) -> None:
        """The sounds up to the end of `span` have given an event."""
        self._reported_frame = max(self._reported_frame, span.stop + count_frames(CONFIG.echo_s))

    def pop_noises(self, end_frame: int, is_final: bool) -> list[slice]:
        """Return the unreported sounds before `end_frame` that could hide a word.

        Unless `is_final`, one that may go on past `end_frame` is left for a later call.
        """
        look_back_frames = count_frames(CONFIG.look_back_s)
        start = max(self._reported_frame, end_frame - look_back_frames, self._first_frame)
        end_frame -= count_frames(CONFIG.onset_s)
        min_power = db_to_power_ratio(CONFIG.noise_level_db) * self.get_voice_power(end_frame)
        if not min_power or end_frame <= start:
            return []
        frames = (self._get_powers(start, end_frame) > min_power).nonzero()[0] + start
        self._reported_frame, sounds = end_frame, []
        max_gap = count_frames(CONFIG.max_noise_gap_s)
        for run in find_runs(frames.tolist(), max_gap):
            is_long = run.stop - run.start > look_back_frames // 2
            if not (is_final or is_long) and run.stop + max_gap >= end_frame:
                self._reported_frame = run.start
            elif np.ptp(frames.searchsorted([run.start, run.stop])) >= count_frames(
                CONFIG.min_noise_s
            ):
                sounds.append(run)
        return sounds

    def _get_powers(self, start: int, stop: int) -> NDArray[np.float32]:
        return self._powers[max(0, start - self._first_frame) : max(0, stop - self._first_frame)]

    def _set_voice_power(self, frame: int, power: float) -> None:
        self._voice_power = power
        self._voice_end_frame = frame + count_frames(CONFIG.voice_memory_s)
