"""Describes a sound for the verifier: by itself, against its key's takes, and among its neighbours.

Times are the encoder's frame numbers. A level is the base-10 logarithm of a power.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from barkpad.recognition.loudness import Loudness
from barkpad.recognition.running_mean import RunningMean
from barkpad.recognition.sounds import Sound
from barkpad.recognition.templates import Template
from barkpad.recognition.verifier import Verdict
from barkpad.recognition.word_matching import WordCosts, WordMatch, WordMatcher
from barkpad.speech.encoder import (
    EMBEDDING_SIZE,
    LOOKAHEAD_FRAMES,
    EncoderOutput,
    count_frames,
)


@dataclass(frozen=True)
class InputConfig:
    """The verifier is trained for these values. A memory is a number of sounds and a half-life."""

    history_s: float = 5.0  # of embeddings; longer than any take
    min_posterior: float = 0.001
    max_logit: float = 6.0
    max_gap_s: float = 3.0
    max_level_difference_db: float = 35.0
    background_fractions: tuple[float, ...] = 0.08, 0.35  # of recent frames exceed these levels
    min_prefix_s: float = 0.2
    max_joined_cost_ratio: float = 0.6
    voice_memory: tuple[float, float] = 8, 60.0
    short_memory: tuple[float, float] = 3, 10.0
    long_memory: tuple[float, float] = 12, 30.0
    room_memory: tuple[float, float] = 5, 2.5


CONFIG = InputConfig()

_NO_MATCH = WordMatch(WordCosts(*[0.0] * len(WordCosts._fields)), 1, 1)
_FIT_SIZE, _SUMMARY_SIZE = 2 + len(WordCosts._fields), 4
NO_HINDSIGHT = 0.0, 0.0, 0.0


class Description(NamedTuple):
    sound: Sound
    label: str  # of the head's likeliest key; empty if it has none
    has_rival: bool
    level: float
    gap_frames: float  # since the user's last word
    includes_last_key: bool  # which was then only its start
    fit: tuple[float, ...]  # to `label`: its pace, the head's key logit, and its `WordCosts`
    inputs: list[float]  # all but those of `describe_hindsight`


def _clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


def _compress_posterior(posterior: float) -> float:
    return math.log(max(posterior, 0.0) + CONFIG.min_posterior)


def _compress_gap(frame_count: float) -> float:
    return math.log(min(max(frame_count, 0), count_frames(CONFIG.max_gap_s)) + 1)


def _compute_level(power: float) -> float:
    return math.log10(power + 1e-15)


def _subtract_levels(level: float, reference_level: float) -> float:
    return _clip(level - reference_level, CONFIG.max_level_difference_db / 10)


def describe_hindsight(earlier: Description, key: Description) -> tuple[float, ...]:
    """Return the last inputs for `earlier`, now that `key` has followed it."""
    gap = _compress_gap(key.sound.span.start - earlier.sound.span.stop)
    return 1.0, gap, _subtract_levels(earlier.level, key.level)


class SoundDescriber:
    """One stream's state. `takes` are the head's, by label, and `loudness` is the stream's own."""

    def __init__(self, takes: Mapping[str, Sequence[Template]], loudness: Loudness) -> None:
        self._takes, self._matcher, self._loudness = takes, WordMatcher(takes), loudness
        self._first_frame = 0  # of these two, with the encoder's lookahead undone
        self._embeddings = np.zeros((0, EMBEDDING_SIZE), np.float32)
        self._vad_logits: list[float] = []
        self._previous: tuple[Description, Verdict] | None = None
        self._last_key_stop = self._last_word_stop = -math.inf
        self._key_fits = RunningMean(_FIT_SIZE, CONFIG.voice_memory)
        self._word_fits = RunningMean(_SUMMARY_SIZE, CONFIG.voice_memory)
        self._cost_deviations = RunningMean(1, CONFIG.voice_memory)
        self._unknown_rates = [
            RunningMean(1, CONFIG.short_memory),
            RunningMean(1, CONFIG.long_memory),
        ]
        self._gaps = RunningMean(1, CONFIG.voice_memory)
        self._talk_levels, self._room_levels = (
            RunningMean(1, CONFIG.room_memory) for _ in range(2)
        )

    def add_frames(self, first_frame: int, output: EncoderOutput) -> None:
        first_frame -= LOOKAHEAD_FRAMES
        count = len(self._vad_logits)
        is_contiguous = first_frame == self._first_frame + count
        kept_count = min(count, count_frames(CONFIG.history_s)) * is_contiguous
        self._first_frame = first_frame - kept_count
        self._embeddings = np.concatenate(
            [self._embeddings[count - kept_count :], output.embeddings]
        )
        self._vad_logits = self._vad_logits[count - kept_count :] + output.vad_logits.tolist()

    def split_sound(self, sound: Sound, now: int) -> list[Sound]:
        """Return `sound`, after any speech at its start that is no part of its key."""
        keys, frames = self._rank_keys(sound), self._find_frames(sound.span, now)
        word = self._embeddings[frames]
        if not (
            keys and len(word) and (excess := self._matcher.count_excess_frames(keys[0][1], word))
        ):
            return [sound]
        boundary = self._first_frame + frames.start + excess
        return [
            Sound(slice(sound.span.start, boundary), "excess", talk_logit=sound.talk_logit),
            sound._replace(span=slice(boundary, sound.span.stop)),
        ]

    def describe_sound(self, sound: Sound, now: int) -> Description:
        span, posteriors, keys = sound.span, sound.posteriors, self._rank_keys(sound)
        (best_posterior, label), (_, rival), *_ = *keys, (0.0, ""), (0.0, "")
        key_posterior, blank_posterior = sum(key[0] for key in keys), posteriors.get("", 0.0)
        unknown_posterior = (1 - key_posterior - blank_posterior) * (sound.source == "token")
        head_inputs = [
            _compress_posterior(posterior)
            for posterior in (
                best_posterior,
                key_posterior - best_posterior,
                unknown_posterior,
                blank_posterior,
                sound.weak_token_posterior,
            )
        ]
        frames, history = (
            self._find_frames(span, now),
            self._find_frames(slice(-LOOKAHEAD_FRAMES, now), now),
        )
        word, match, margin = self._embeddings[frames], _NO_MATCH, 0.0
        if label := label if len(word) else "":
            embeddings = self._embeddings[history.start : frames.stop]
            match = self._matcher.match_word(label, embeddings, len(word))
            rival_cost = self._matcher.compute_cost(rival, word) if rival else 0.0
            margin = rival_cost - match.costs.nearest_take
        vad_logits = self._vad_logits[frames] or [0.0]
        vad_inputs = sum(vad_logits) / len(vad_logits), max(vad_logits), min(vad_logits)
        key_logit = head_inputs[0] - head_inputs[2]
        log_frames = math.log(span.stop - span.start)
        log_pace = log_frames - math.log(match.frame_count) if label else 0.0
        fit = (log_pace, key_logit, *match.costs) if label else ()
        level = _compute_level(self._loudness.compute_power(span))
        inputs = [
            *head_inputs,
            *(
                _clip(logit, CONFIG.max_logit)
                for logit in (*vad_inputs, self._vad_logits[history.stop - 1])
            ),
            _clip(sound.talk_logit, CONFIG.max_logit),
            sound.source == "speech",
            sound.source == "noise",
            sound.source == "excess",
            sound.shares_segment,
            bool(label),
            log_frames,
            log_pace,
            1 / match.take_count,
            *match.costs,
            margin,
            *self._key_fits.compare_values(fit, now),
            *self._word_fits.compare_values(fit[:_SUMMARY_SIZE], now),
            *self._cost_deviations.compare_values([0.0], now),
            *self._describe_levels(span, level, now),
            *self._describe_neighbours(span, label, level, now),
        ]
        gap_frames, includes_last_key = (
            span.start - self._last_word_stop,
            self._includes_last_key(span, match),
        )
        return Description(
            sound, label, bool(label and rival), level, gap_frames, includes_last_key, fit, inputs
        )

    def add_verdict(self, description: Description, verdict: Verdict, now: int) -> None:
        """Make the sound of `description` part of the next one's context."""
        sound, word_posterior = description.sound, 1 - verdict.blank
        if description.label:
            certainty, _, _, deviation, *_ = self._key_fits.compare_values(description.fit, now)
            self._cost_deviations.add_values([abs(deviation)], certainty * verdict.key, now)
            self._key_fits.add_values(description.fit, verdict.key, now)
            self._word_fits.add_values(description.fit[:_SUMMARY_SIZE], word_posterior, now)
        for rate in self._unknown_rates:
            rate.add_values([verdict.unknown / max(word_posterior, 1e-6)], word_posterior, now)
        gap = _compress_gap(sound.span.start - self._last_word_stop)
        self._gaps.add_values([gap], verdict.key, now)
        if sound.source == "token":
            talk_probability = 0.5 + 0.5 * math.tanh(sound.talk_logit / 2)
            self._talk_levels.add_values([description.level], talk_probability, now)
        self._room_levels.add_values([description.level], verdict.blank, now)
        self._last_word_stop = sound.span.stop if word_posterior > 0.5 else self._last_word_stop
        self._last_key_stop = sound.span.stop if verdict.key > 0.5 else self._last_key_stop
        self._previous = description, verdict

    def _includes_last_key(self, span: slice, match: WordMatch) -> bool:
        """Return whether the sound in `span` fits far better with the last key's frames."""
        overlap, costs = self._last_key_stop - (span.stop - match.frame_count), match.costs
        return overlap >= count_frames(CONFIG.min_prefix_s) and (
            costs.ending < costs.nearest_take + math.log(CONFIG.max_joined_cost_ratio)
        )

    def _rank_keys(self, sound: Sound) -> list[tuple[float, str]]:
        """Return the posterior and label of each candidate that has takes, the likeliest first."""
        items = sound.posteriors.items()
        return sorted(
            ((value, label) for label, value in items if label in self._takes), reverse=True
        )

    def _find_frames(self, span: slice, now: int) -> slice:
        """Return the indices of `span` in the history, as it would be if the block ended `now`."""
        oldest_frame = max(self._first_frame, now - count_frames(CONFIG.history_s))
        start, stop = (
            min(max(frame, oldest_frame), now - LOOKAHEAD_FRAMES + 1) - self._first_frame
            for frame in (span.start, span.stop)
        )
        return slice(start, stop)

    def _describe_levels(self, span: slice, level: float, now: int) -> list[float]:
        loudness = self._loudness
        voice_power = loudness.get_voice_power(span.start)
        powers = [
            loudness.compute_power(slice(span.start - 1, span.start + 1)),
            loudness.compute_power(slice(min(span.stop, now), min(span.stop + 2, now) + 1)),
            *loudness.compute_background_powers(span.start, CONFIG.background_fractions),
        ]
        return [
            bool(voice_power),
            _subtract_levels(level, _compute_level(voice_power)) if voice_power else 0.0,
            *(_subtract_levels(level, _compute_level(power)) for power in powers),
            *self._talk_levels.compare_values([level], now),
            *self._room_levels.compare_values([level], now),
        ]

    def _describe_neighbours(self, span: slice, label: str, level: float, now: int) -> list[float]:
        word_gap = _compress_gap(span.start - self._last_word_stop)
        inputs = [
            word_gap,
            _compress_gap(span.start - self._last_key_stop),
            *self._gaps.compare_values([word_gap], now),
            *(value for rate in self._unknown_rates for value in rate.compare_values([0.0], now)),
        ]
        if not self._previous:
            return [*inputs, _compress_gap(math.inf), *[0.0] * 6]
        previous, verdict = self._previous
        gap_frames = span.start - previous.sound.span.stop
        values = (
            verdict.key,
            verdict.unknown,
            bool(label) and label == previous.label,
            _subtract_levels(level, previous.level),
            previous.fit[0] if previous.fit else 0.0,
            1.0,
        )
        nearness = 1 - _compress_gap(gap_frames) / _compress_gap(math.inf)
        return [*inputs, _compress_gap(gap_frames), *(nearness * value for value in values)]
