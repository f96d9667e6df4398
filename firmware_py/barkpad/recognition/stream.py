"""One microphone's samples in, events out. Block size never changes the result."""

import math
from collections.abc import Sequence
from dataclasses import replace

from barkpad.audio.clip import Clip, Samples
from barkpad.audio.resample import Resampler
from barkpad.events import Key, Refusal
from barkpad.recognition.decoder import DecodedWord, OnlineDecoder
from barkpad.recognition.events import RecognitionEvent, Utterance
from barkpad.recognition.loudness import Loudness
from barkpad.recognition.phones import SpelledWord
from barkpad.recognition.recogniser import Recogniser, refine_reason
from barkpad.recognition.recorder import Recorder
from barkpad.speech.audio_buffer import AudioBuffer
from barkpad.speech.bark import (
    HOP_S,
    WIDEBAND_SAMPLE_RATE,
    WINDOW_S,
    apply_band_limit,
    get_analysis_rate,
)
from barkpad.speech.encoder import FRAME_S, LOOKAHEAD_FRAMES, STRIDE, Encoder
from barkpad.speech.gate import PRE_ROLL_FRAMES, Chunk, EnergyGate

_MARGIN_FRAMES = 10  # of quiet, kept on each side of a take
_MAX_REFUSAL_DELAY_FRAMES = 30  # after which a sound is no longer checked for clipping and noise
_RETAINED_FRAMES = 200  # enough for the longest sound that is


class OnlineStream:
    """Its first sample is at `origin_s`. With no recogniser it records utterances.

    Frame numbers here count Bark frames.
    """

    def __init__(self, recogniser: Recogniser | None, rate: int, origin_s: float) -> None:
        self._origin_s = origin_s
        self._resampler = Resampler(rate, get_analysis_rate(rate))
        self.buffer = AudioBuffer(get_analysis_rate(rate))
        self.gate = EnergyGate()
        self._encoder, self._loudness = Encoder(), Loudness()
        self._muted_until_frame = 0
        self._answer_words: Sequence[SpelledWord] = ()
        self.set_recogniser(recogniser)

    @property
    def pending_speech_start_s(self) -> float | None:
        """The start of the speech that has not yet given an event, if there is any."""
        frames = self._word_finder.endpointer.speech_frames
        return self._get_edge_s(frames[0] * STRIDE) if frames else None

    @property
    def settled_s(self) -> float:
        return self._get_edge_s(self._get_settled_frame())

    def set_recogniser(self, recogniser: Recogniser | None) -> None:
        """Any speech in progress is dropped."""
        self._band_rate = recogniser.rate if recogniser else WIDEBAND_SAMPLE_RATE
        self._word_finder: OnlineDecoder | Recorder = (
            recogniser.create_decoder(self.buffer.rate, self._loudness)
            if recogniser
            else Recorder(self._loudness)
        )
        # The usual time from a word's end to its key.
        self.key_latency_s = (
            recogniser.prepare(self.buffer.rate).latency_frames * FRAME_S if recogniser else 0.0
        )
        self._stored_words = recogniser.spelled_words if recogniser else []
        self.set_answer_words(self._answer_words)

    def set_answer_words(self, words: Sequence[SpelledWord]) -> None:
        """Recognise `words` beside the recogniser's own. Speech in progress is kept."""
        self._answer_words = words
        if isinstance(self._word_finder, OnlineDecoder):
            self._word_finder.set_spelled_words([*words, *self._stored_words])

    def mute_input(self, until_s: float) -> None:
        """Replace the input before `until_s` with the room's steady noise."""
        self._muted_until_frame = math.ceil((until_s - self._origin_s) / HOP_S)

    def feed(self, samples: Samples) -> list[RecognitionEvent]:
        return self._decode_chunks(self._gate_samples(self._resampler.feed(samples)))

    def flush(self, time_s: float) -> list[RecognitionEvent]:
        events = self._decode_chunks(
            self._gate_samples(self._resampler.flush()) + self.gate.flush()
        )
        return [
            replace(event, end_s=min(event.end_s, time_s), at_s=min(event.at_s, time_s))
            for event in events
        ]

    def _gate_samples(self, samples: Samples) -> list[Chunk]:
        energies = apply_band_limit(self.buffer.append(samples), self._band_rate)
        if (muted_count := self._muted_until_frame - self.gate.frame_count) > 0:
            energies[:muted_count] = 2 * self.gate.floor  # about the noise's mean
        return self.gate.feed(energies)

    def _decode_chunks(self, chunks: list[Chunk]) -> list[RecognitionEvent]:
        events: list[RecognitionEvent] = []
        for chunk in chunks:
            self._loudness.add_powers(chunk.first_frame, chunk.powers)
            events += map(
                self._build_event, self._word_finder.feed(chunk, self._encoder.feed(chunk.inputs))
            )
        self.buffer.discard_before(self._get_settled_frame() - _RETAINED_FRAMES)
        return events

    def _get_settled_frame(self) -> int:
        delay = (LOOKAHEAD_FRAMES + 1) * STRIDE if self.gate.is_open else PRE_ROLL_FRAMES
        pending = [frame * STRIDE for frame in self._word_finder.endpointer.speech_frames[:1]]
        return min([self.gate.frame_count - delay, *pending])

    def _build_event(self, word: DecodedWord) -> RecognitionEvent:
        start, stop, end = (
            frame * STRIDE for frame in (word.span.start, word.span.stop, word.decision_frame + 1)
        )
        times = (
            self._get_edge_s(start),
            self._get_edge_s(stop),
            self._origin_s + (end - 1) * HOP_S + WINDOW_S,
        )
        if word.label and not word.reason:
            return Key(word.label, *times, word.confidence, word.posteriors)
        if word.reason and end - stop > _MAX_REFUSAL_DELAY_FRAMES:  # its samples may be discarded
            return Refusal(word.reason, *times, word.likeliest_key, dict(word.posteriors))
        first = max(start - _MARGIN_FRAMES, min(start, self._muted_until_frame))
        clip = Clip(
            self.buffer.copy_samples(first, min(stop + _MARGIN_FRAMES, end)), self.buffer.rate
        )
        if not word.reason:
            return Utterance(clip, *times)
        return Refusal(
            refine_reason(word.reason, clip), *times, word.likeliest_key, dict(word.posteriors)
        )

    def _get_edge_s(self, frame: int) -> float:
        return self._origin_s + max(frame, 0) * HOP_S + (WINDOW_S - HOP_S) / 2
