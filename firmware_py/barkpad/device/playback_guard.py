"""Refuses any word during or soon after playback, unless it is shown not to be the playback.

This holds whether or not the echo was located and cancelled. Times are seconds of audio.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from barkpad.audio import stft
from barkpad.audio.clip import Clip, Samples
from barkpad.audio.echo_delay import contains_echo
from barkpad.audio.low_band import is_live_voice
from barkpad.recognition.events import RecognitionEvent


@dataclass(frozen=True)
class PlaybackGuardConfig:
    guard_s: float = 5.0  # after playback: twice the longest delay at which an echo is cancelled
    history_s: float = 6.0
    noise_context_s: float = 0.75  # on each side of a word, for the noise estimate
    min_word_s: float = 0.3  # a shorter word is padded to this before it is analysed


class PlaybackGuard:
    """Call `append_audio` with all the audio that the recognition pipeline is given."""

    def __init__(self, config: PlaybackGuardConfig = PlaybackGuardConfig()) -> None:
        self._config = config
        self._blocks: deque[Samples] = deque()
        self._rate = stft.RATE
        self._history_start_s = self._time_s = 0.0
        self._guard_start_s = self._guard_end_s = -math.inf
        self._uncancelled_end_s: dict[Clip, float] = {}  # when each prompt's guard interval ends

    def reset_history(self, rate: int) -> None:
        self._blocks.clear()
        self._rate, self._history_start_s = rate, self._time_s

    def append_audio(self, samples: Samples) -> None:
        while self._blocks:
            next_start_s = self._history_start_s + len(self._blocks[0]) / self._rate
            if next_start_s > self._time_s - self._config.history_s:
                break
            self._history_start_s = next_start_s
            self._blocks.popleft()
        self._blocks.append(samples)
        self._time_s += len(samples) / self._rate

    def get_recent_audio(self, duration_s: float) -> Clip:
        return self._get_audio(self._time_s - duration_s, self._time_s)

    def register_playback(self, prompt: Clip) -> None:
        """Start or extend the guard interval, as `prompt` may be in the next audio."""
        if self._guard_end_s < self._history_start_s:
            self._guard_start_s = self._time_s
            self._uncancelled_end_s.clear()
        end_s = self._uncancelled_end_s[prompt] = (
            self._time_s + prompt.duration_s + self._config.guard_s
        )
        self._guard_end_s = max(self._guard_end_s, end_s)

    def register_cancellation(self, prompt: Clip) -> None:
        """Stop comparing words with `prompt`, whose cancelled echo may still correlate."""
        self._uncancelled_end_s.pop(prompt, None)

    def may_be_playback(self, event: RecognitionEvent) -> bool:
        """Return whether the audio of `event` lacks a voice's low band, or holds a prompt."""
        if event.end_s <= self._guard_start_s or event.start_s > self._guard_end_s:
            return False
        margin_s = max(self._config.min_word_s - (event.end_s - event.start_s), 0) / 2
        word, context = (
            stft.compute_stft(self._get_audio(event.start_s - padding_s, event.end_s + padding_s))
            for padding_s in (margin_s, self._config.noise_context_s)
        )
        noise = stft.estimate_noise(stft.compute_power(context))
        self._uncancelled_end_s = {
            prompt: end_s
            for prompt, end_s in self._uncancelled_end_s.items()
            if end_s > event.start_s
        }
        return not is_live_voice(stft.compute_power(word), noise) or any(
            contains_echo(stft.compute_stft(prompt), word, noise)
            for prompt in self._uncancelled_end_s
        )

    def _get_audio(self, start_s: float, end_s: float) -> Clip:
        """Return the part of that interval that is in the history, padded to at least one hop."""
        start, end = (
            max(round((time_s - self._history_start_s) * self._rate), 0)
            for time_s in (start_s, end_s)
        )
        samples = np.concatenate([np.zeros(0, np.float32), *self._blocks])[start:end]
        hop_size = math.ceil(stft.HOP_S * self._rate)
        return Clip(np.pad(samples, (max(hop_size - len(samples), 0), 0)), self._rate)
