"""Finds the words to record for enrolment. Times are the encoder's frame numbers."""

import math

from barkpad.audio.decibels import db_to_power_ratio
from barkpad.events import Reason
from barkpad.recognition.decoder import DecodedWord
from barkpad.recognition.loudness import Loudness
from barkpad.recognition.validation import MAX_WORD_S
from barkpad.speech.encoder import LOOKAHEAD_FRAMES, EncoderOutput, count_frames
from barkpad.speech.endpointer import MAX_PAUSE_FRAMES, MIN_WORD_FRAMES, Endpointer
from barkpad.speech.gate import Chunk

# A frame this near full scale is recorded whatever the VAD says, so that its clipping is reported.
_OVERLOAD_DBFS = -8.0


class Recorder:
    """Takes the place of a stream's decoder during enrolment. `loudness` is the stream's own."""

    def __init__(self, loudness: Loudness) -> None:
        self.endpointer, self._loudness = Endpointer(), loudness
        self._is_overlong = False  # the speech in progress is the rest of a word that was too long

    def feed(self, chunk: Chunk, output: EncoderOutput) -> list[DecodedWord]:
        """Return the user's words that end in `chunk`, for which the encoder gave `output`.

        Speech that lasts over MAX_WORD_S is refused as TOO_LONG, without waiting for its end.
        """
        words, endpointer, loudness = [], self.endpointer, self._loudness
        overload_power = db_to_power_ratio(_OVERLOAD_DBFS)
        last_frame = chunk.first_frame + len(chunk.powers) - 1
        for now, vad_logit in enumerate(output.vad_logits.tolist(), chunk.first_frame):
            frame = now - LOOKAHEAD_FRAMES
            is_overloaded = loudness.compute_power(slice(frame, frame + 1)) > overload_power
            endpointer.add_frame(frame, math.inf if is_overloaded else vad_logit)
            has_ended = endpointer.has_paused(frame, MAX_PAUSE_FRAMES + 1) or (
                chunk.is_last and now == last_frame
            )
            speech = endpointer.speech_frames
            if has_ended or (speech and speech[-1] - speech[0] > count_frames(MAX_WORD_S)):
                reason = Reason.TOO_LONG if self._is_overlong or not has_ended else None
                for span in endpointer.pop_runs(now):
                    if self._is_user_speech(span):
                        loudness.add_take(span)
                        words.append(DecodedWord(span, now, reason))
                self._is_overlong = not has_ended
        # Otherwise the decoder that follows an enrolment would refuse its last takes.
        loudness.mark_reported(slice(chunk.first_frame, last_frame - LOOKAHEAD_FRAMES))
        return words

    def _is_user_speech(self, span: slice) -> bool:
        """Return whether `span` is neither a click, background talk nor a distant talker."""
        is_click = span.stop - span.start < MIN_WORD_FRAMES
        return not (
            is_click or self._loudness.is_background(span) or self._loudness.is_far_off(span)
        )
