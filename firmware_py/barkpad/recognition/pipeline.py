"""The recognition pipeline: samples in, events out, with no I/O and no clock but the audio's.

It keeps that clock across microphones, and refuses the words that lost audio or the device's own
sounds may have changed.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from barkpad.audio.clip import Samples
from barkpad.events import Key, Reason, Refusal
from barkpad.recognition.classic import ClassicRecogniser
from barkpad.recognition.events import RecognitionEvent, Utterance
from barkpad.recognition.phones import SpelledWord
from barkpad.recognition.recogniser import Recogniser
from barkpad.recognition.stream import OnlineStream

MUTED_AFTER_S = 60.0


@dataclass(frozen=True)
class PipelineConfig:
    # A short block costs about as much as a long one, so audio is buffered while no key is due.
    # In silence that delays no key, since a word is detected while it is still being spoken.
    max_buffer_s: float = 0.2
    # From a word's start to its key, less the head's latency. 99% of keys come later than that.
    min_key_delay_s: float = 0.22
    # Sound that gives no key is buffered too, which delays the first key over it.
    min_background_s: float = 1.5
    max_key_interval_s: float = 4.0  # after a key, in which another is expected
    min_word_s: float = 0.15
    loss_margin_s: float = 0.1  # before a word, in which lost audio may have been part of it
    # On each side of a click or beep, for the audio's lag, the encoder's lookahead and the echo.
    self_noise_margin_s: float = 0.25
    self_noise_lag_s: float = 0.1
    mute_tail_s: float = 0.15  # for the echo of a sound that the input was muted for
    unmute_margin_s: float = 0.04  # a word that starts so soon after muting may lack its onset


CONFIG = PipelineConfig()


class RecognitionPipeline:
    """Times are seconds of audio. With no `recogniser` it returns utterances, for enrolment."""

    def __init__(
        self, recogniser: Recogniser | ClassicRecogniser | None = None, rate: int | None = None
    ) -> None:
        self._recogniser = recogniser
        self._stream: OnlineStream | None = None
        self._answer_words: Sequence[SpelledWord] = ()
        self.rate = 1
        self._origin_s = 0.0
        self._sample_count = 0
        self._buffered_blocks: list[Samples] = []
        self._next_decode_s = 0.0
        self._background_start_s = 0.0  # from which continuous sound counts as background
        self._last_signal_s = 0.0
        self._muted_until_s = -math.inf
        self._loss_times_s: deque[float] = deque(maxlen=64)
        self._self_noises: deque[tuple[float, float]] = deque(maxlen=8)
        self._pending_refusals: list[RecognitionEvent] = []
        self.time_s = 0.0
        self.settled_s = 0.0  # no future event starts before this time
        if rate:
            self.open(rate)

    @property
    def is_open(self) -> bool:
        return self._stream is not None

    @property
    def in_speech(self) -> bool:
        """Whether some speech has not yet given an event."""
        return self._stream is not None and self._stream.pending_speech_start_s is not None

    @property
    def can_wait_s(self) -> float:
        """How many more seconds of audio would be buffered without being decoded."""
        return max(self._next_decode_s - self.time_s, 0.0) if self._stream else 0.0

    @property
    def is_muted(self) -> bool:
        """Whether the input has been constant for MUTED_AFTER_S."""
        return self.time_s - self._last_signal_s >= MUTED_AFTER_S

    @property
    def level_db(self) -> float | None:
        return _convert_to_db(self._stream.buffer.latest_power) if self._stream else None

    @property
    def floor_db(self) -> float | None:
        return _convert_to_db(float(self._stream.gate.floor.sum())) if self._stream else None

    def open(self, rate: int) -> None:
        self._stream = OnlineStream(_get_stream_recogniser(self._recogniser), rate, self.time_s)
        self._stream.set_answer_words(self._answer_words)
        self._stream.mute_input(max(self._muted_until_s, self.time_s))
        self.rate, self._sample_count = rate, 0
        self._origin_s = self._last_signal_s = self.time_s
        self._schedule_decoding([])

    def close(self) -> None:
        self._stream = None
        self._buffered_blocks.clear()

    def set_recogniser(self, recogniser: Recogniser | ClassicRecogniser | None) -> None:
        """Speech in progress is refused if one recogniser replaces another."""
        if recogniser is self._recogniser:
            return
        if self._stream:
            if recogniser and self._recogniser and (start_s := self._stream.pending_speech_start_s):
                self._pending_refusals.append(
                    Refusal(Reason.AUDIO_LOST, start_s, self.time_s, self.time_s)
                )
            self._stream.set_recogniser(_get_stream_recogniser(recogniser))
        self._recogniser = recogniser

    def set_answer_words(self, words: Sequence[SpelledWord]) -> None:
        """Recognise a question's `words` too, in place of the last question's."""
        self._answer_words = words
        if self._stream:
            self._stream.set_answer_words(words)

    def register_self_noise(self, length_s: float) -> None:
        """A click or beep of `length_s` starts now. A tap's two clicks count as one sound."""
        at_s, last_s = self._self_noises[-1] if self._self_noises else (-math.inf, 0.0)
        if self.time_s >= at_s + last_s + CONFIG.self_noise_margin_s:
            self._self_noises.append((self.time_s, length_s))
        else:
            self._self_noises[-1] = at_s, max(last_s, self.time_s + length_s - at_s)

    def mute_input(self, length_s: float) -> None:
        """Replace the next `length_s` of input, and its echo, with steady noise."""
        self._muted_until_s = max(self._muted_until_s, self.time_s + length_s + CONFIG.mute_tail_s)
        if self._stream:
            self._stream.mute_input(self._muted_until_s)

    def skip_audio(self, length_s: float) -> None:
        """The caller skips `length_s` of audio, which counts towards any muted interval."""
        if self._stream and self._muted_until_s > self.time_s:
            self._muted_until_s -= length_s
            self._stream.mute_input(max(self._muted_until_s, self.time_s))

    def feed(
        self, samples: Samples, *, force_decode: bool = False, is_late: Callable[[], bool] = bool
    ) -> list[RecognitionEvent]:
        """Return the events that `samples` complete. They are all refused if `is_late()`."""
        assert self._stream
        self._buffered_blocks.append(samples)
        self._sample_count += len(samples)
        self.time_s = self._origin_s + self._sample_count / self.rate
        if force_decode or self.time_s > self._next_decode_s - 0.001:
            events = self._decode_buffered()
            return (
                [to_refusal(event, Reason.AUDIO_LOST) for event in events] if is_late() else events
            )
        return []

    def mark_loss(self, lost_s: float = 0.0) -> list[RecognitionEvent]:
        """`lost_s` of audio was lost here. Refuse any word that it overlaps or may have held."""
        events = self._decode_buffered()
        self._loss_times_s.append(self.time_s)
        if lost_s > CONFIG.min_word_s:
            events.append(Refusal(Reason.AUDIO_LOST, self.time_s, self.time_s, self.time_s))
        return events

    def flush(self) -> list[RecognitionEvent]:
        """End the stream."""
        assert self._stream
        return self._decode_buffered() + self._filter_events(self._stream.flush(self.time_s))

    def _decode_buffered(self) -> list[RecognitionEvent]:
        assert self._stream
        if not self._buffered_blocks:
            return []
        samples = np.concatenate(self._buffered_blocks)
        self._buffered_blocks.clear()
        if (samples != samples[:1]).any():
            self._last_signal_s = self.time_s
        events, self._pending_refusals = (
            self._pending_refusals + self._filter_events(self._stream.feed(samples)),
            [],
        )
        self.settled_s = max(self.settled_s, self._stream.settled_s)
        self._schedule_decoding(events)
        return events

    def _schedule_decoding(self, events: list[RecognitionEvent]) -> None:
        """Set when to decode next, given the `events` of the audio up to now."""
        assert self._stream
        has_sound = self._stream.gate.is_open
        if not all(isinstance(event, Refusal) for event in events):
            self._background_start_s = self.time_s + CONFIG.max_key_interval_s
        elif not has_sound:
            start_s = self.time_s + CONFIG.min_background_s
            self._background_start_s = max(self._background_start_s, start_s)
        self._next_decode_s = self.time_s + CONFIG.max_buffer_s
        if has_sound and self.time_s < self._background_start_s:
            earliest_key_s = self.settled_s + CONFIG.min_key_delay_s + self._stream.key_latency_s
            self._next_decode_s = min(self._next_decode_s, earliest_key_s)

    def _filter_events(self, events: list[RecognitionEvent]) -> list[RecognitionEvent]:
        kept: list[RecognitionEvent] = []
        for event in events:
            if isinstance(event, Utterance) and isinstance(self._recogniser, ClassicRecogniser):
                event = self._recogniser.recognise_utterance(event)
            start_s = event.start_s
            if start_s < self._muted_until_s + CONFIG.unmute_margin_s:
                if self._recogniser:
                    kept.append(to_refusal(event, Reason.AUDIO_LOST))
            elif any(
                start_s - CONFIG.loss_margin_s <= at <= event.at_s for at in self._loss_times_s
            ):
                kept.append(to_refusal(event, Reason.AUDIO_LOST))
            else:
                kept += self._filter_self_noise(event)
        return kept

    def _filter_self_noise(self, event: RecognitionEvent) -> list[RecognitionEvent]:
        """Drop an event that is only the device's own sound. Refuse one that may hold a word."""
        for at_s, length_s in reversed(self._self_noises):
            from_s, until_s = (
                at_s - CONFIG.self_noise_margin_s,
                at_s + length_s + CONFIG.self_noise_margin_s,
            )
            if from_s <= event.start_s and event.end_s <= until_s:
                break
        else:
            return [event]
        if isinstance(event, Key):
            return [event if length_s < CONFIG.min_word_s else to_refusal(event, Reason.TOO_NOISY)]
        is_longer = event.end_s - event.start_s > length_s + CONFIG.min_word_s
        began_first = event.start_s < at_s - CONFIG.self_noise_lag_s
        may_be_word = began_first and isinstance(event, Refusal) and event.likeliest
        return [to_refusal(event, Reason.TOO_NOISY)] if is_longer or may_be_word else []


def _get_stream_recogniser(recogniser: Recogniser | ClassicRecogniser | None) -> Recogniser | None:
    """The classic recogniser is given whole utterances, so its stream only records."""
    return None if isinstance(recogniser, ClassicRecogniser) else recogniser


def _convert_to_db(power: float) -> float:
    return round(10 * math.log10(power + 1e-12), 1)


def to_refusal(event: RecognitionEvent, reason: Reason) -> Refusal:
    return Refusal(reason, event.start_s, event.end_s, event.at_s)
