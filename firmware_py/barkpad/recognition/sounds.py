"""Divides a stream into sounds, each of which may be a word. Times are the encoder's frame numbers.

A sound is a token of the head's, speech that gave no token, or a noise that could hide a word.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from types import MappingProxyType
from typing import Literal, NamedTuple

from barkpad.events import Posteriors
from barkpad.recognition.ctc import Segment
from barkpad.recognition.loudness import Loudness
from barkpad.recognition.spelling import ScoredSegment
from barkpad.speech.encoder import LOOKAHEAD_FRAMES, count_frames
from barkpad.speech.endpointer import MIN_WORD_FRAMES, Endpointer


@dataclass(frozen=True)
class SoundConfig:
    """The verifier is trained for these values."""

    max_latency_s: float = 0.4  # from a word's end to its token
    default_word_s: float = 0.32  # of a word in which the VAD found no speech
    max_tail_s: float = 0.12  # of a word, after the end that its token implies
    min_blank_posterior: float = 0.85  # of a segment that is no sound by itself
    masking_interval_s: float = 0.32  # between searches for a noise that could hide a word
    max_speech_ratio: float = 3.0  # to the longest word; speech with no token is cut there


CONFIG = SoundConfig()


class Sound(NamedTuple):
    span: slice
    source: Literal[
        "token", "speech", "noise", "excess"
    ]  # the last is speech just before a token's word
    posteriors: Posteriors = MappingProxyType({})  # the head's, with "" for the blank
    talk_logit: float = 0.0
    weak_token_posterior: float = 0.0  # of the likeliest token since the previous sound
    shares_segment: bool = False  # with other tokens, so that its span is a guess


class SoundFinder:
    """One stream's state. `latency_frames` is the head's usual time from a word's end to its token.

    `labels`, by token, and `max_word_frames` may be replaced between frames.
    """

    def __init__(self, loudness: Loudness, latency_frames: int) -> None:
        self._loudness, self._latency_frames = loudness, latency_frames
        self.labels: Mapping[int, str] = {}
        self.max_word_frames = 0
        self.endpointer = Endpointer()
        self._last_stop, self._weak_token_posterior = 0, 0.0
        self._delayed_segments: Sequence[ScoredSegment] = ()

    def add_frame(
        self,
        now: int,
        vad_logit: float,
        segments: Sequence[ScoredSegment],
        has_pending_tokens: bool,
        is_last: bool,
    ) -> list[Sound]:
        """Return the sounds that frame `now` completes. If `is_last`, the gate closes after it."""
        if now - LOOKAHEAD_FRAMES >= self._last_stop:
            self.endpointer.add_frame(now - LOOKAHEAD_FRAMES, vad_logit)
        # The embeddings lag the audio, so a prompt token waits a frame for its word's last one.
        if is_last or self._latency_frames >= LOOKAHEAD_FRAMES:
            segments, self._delayed_segments = [*self._delayed_segments, *segments], ()
        else:
            segments, self._delayed_segments = self._delayed_segments, segments
        sounds = [sound for segment in segments for sound in self._read_segment(segment, now)]
        if not (has_pending_tokens or self._delayed_segments):
            sounds += self._expire_speech(now, is_last)
        return sounds

    def _read_segment(self, scored: ScoredSegment, now: int) -> list[Sound]:
        best = scored.segment.hypotheses[0]
        if not best.tokens and best.posterior >= CONFIG.min_blank_posterior:
            self._weak_token_posterior = max(self._weak_token_posterior, 1 - best.posterior)
            return []
        end_frame = scored.segment.peak_frame - self._latency_frames
        runs = self._pop_runs(end_frame)
        start = max(self._last_stop, end_frame - count_frames(CONFIG.default_word_s))
        span = runs.pop() if runs else slice(start, max(start + 1, end_frame))
        if span.stop > now - LOOKAHEAD_FRAMES:  # the VAD has not reached the word's end
            span = slice(span.start, max(span.stop, end_frame))
        sounds = self._build_speech_sounds(runs)
        # Words that are run together may share a segment, and then they share its span too.
        count, length = max(len(best.tokens), 1), span.stop - span.start
        edges = [span.start + length * index // count for index in range(count + 1)]
        for index, (start, stop) in enumerate(pairwise(edges)):
            sounds.append(
                Sound(
                    slice(start, max(stop, start + 1)),
                    "token",
                    self._sum_posteriors(scored.segment, index, count),
                    scored.talk_logit,
                    self._weak_token_posterior,
                    count > 1,
                )
            )
            self._weak_token_posterior = 0.0
        self._last_stop = span.stop
        return sounds

    def _sum_posteriors(self, segment: Segment, index: int, count: int) -> Posteriors:
        """Return the posteriors of word `index`, where `segment` is read as `count` words."""
        posteriors: defaultdict[str, float] = defaultdict(float)
        for posterior, tokens in segment.hypotheses:
            if len(tokens) == count and (label := self.labels.get(tokens[index])):
                posteriors[label] += posterior
            elif not tokens:
                posteriors[""] = posterior
        return dict(posteriors)

    def _pop_runs(self, end_frame: int) -> list[slice]:
        """Remove the speech before `end_frame`, and return its runs, less the last word's tail."""
        frames, tail_count = self.endpointer.speech_frames, 0
        while tail_count < len(frames) and frames[tail_count] == self._last_stop + tail_count:
            tail_count += 1
        if tail_count <= count_frames(CONFIG.max_tail_s) and (
            self._last_stop + tail_count < end_frame - 1
        ):
            del frames[:tail_count]
        return self.endpointer.pop_runs(end_frame)

    def _build_speech_sounds(self, runs: Sequence[slice]) -> list[Sound]:
        return [
            Sound(run, "speech", weak_token_posterior=self._weak_token_posterior)
            for run in runs
            if run.stop - run.start >= MIN_WORD_FRAMES
        ]

    def _expire_speech(self, now: int, is_last: bool) -> list[Sound]:
        """Return the speech that can no longer give a token."""
        endpointer = self.endpointer
        is_endless = len(endpointer.speech_frames) > CONFIG.max_speech_ratio * self.max_word_frames
        has_paused = endpointer.has_paused(now, count_frames(CONFIG.max_latency_s))
        if not (is_last or is_endless or has_paused):
            return []
        sounds = self._build_speech_sounds(self._pop_runs(now))
        self._weak_token_posterior = 0.0
        return sounds

    def pop_noises(self, now: int, is_last: bool) -> list[Sound]:
        """Return the loud noises that frame `now` shows to have given no token and no speech."""
        if self._delayed_segments or (
            not is_last and now % count_frames(CONFIG.masking_interval_s)
        ):
            return []
        end_frame = now if is_last else now - count_frames(CONFIG.max_latency_s)
        end_frame = min([end_frame, *self.endpointer.speech_frames[:1]])
        return [Sound(span, "noise") for span in self._loudness.pop_noises(end_frame, is_last)]
