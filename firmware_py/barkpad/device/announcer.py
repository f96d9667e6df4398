"""Plays prompts, and keeps their echo from the recognition pipeline.

Captured audio is buffered from the start of a prompt until its echo has been removed. Audio that
held only echo is cut out, so the audio clock, and with it every timeout, stops during playback.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from barkpad.audio.clip import Clip, Samples
from barkpad.audio.echo import MAX_DELAY_S, EchoCanceller, EchoRemoval
from barkpad.audio.playback import Loudspeaker
from barkpad.device.phrases import PromptToken, SpokenText, build_prompt_audio, has_stored_clip
from barkpad.device.playback_guard import PlaybackGuard
from barkpad.device.synthesiser import SynthesisCache
from barkpad.events import Reason, Refusal
from barkpad.gesture import Gesture
from barkpad.keypad.interviewer import Request
from barkpad.recognition.events import RecognitionEvent
from barkpad.recognition.pipeline import to_refusal
from barkpad.worker import InlineWorker

_ECHO_CONTEXT_S = 2.0  # of input before a prompt, for the noise estimate
_MAX_QUEUED_TOKENS = 80
_EXEMPT_REASONS = (Reason.IGNORED, Reason.AUDIO_LOST)  # these carry no evidence for any key


class AudioBlock(NamedTuple):
    """Input `samples`. Just before them, `lost_s` of audio was lost and `cut_s` of echo removed."""

    samples: Samples
    lost_s: float | None
    cut_s: float = 0.0


InputItem = AudioBlock | Gesture | Request  # the last two apply at their position in the audio


@dataclass
class _Capture:
    """The input since `prompt` began. It is next analysed once it lasts `required_s`."""

    prompt: Clip
    required_s: float
    inputs: list[InputItem] = field(default_factory=list)
    duration_s: float = 0.0
    is_being_analysed: bool = False
    result: EchoRemoval | None = None

    def set_result(self, result: EchoRemoval | float) -> None:
        self.is_being_analysed = False
        if isinstance(result, EchoRemoval):
            self.result = result
        else:
            self.required_s = result


class Announcer:
    """Pass input through `filter_echo`, and events through `verify_event`.

    Echo removal runs on `worker`, as does the synthesis of text with the eSpeak NG `voice`.
    """

    def __init__(self, speaker: Loudspeaker, worker: InlineWorker, voice: str) -> None:
        self.speaker, self.worker = speaker, worker
        self.synthesis = SynthesisCache(worker, voice)
        self._guard = PlaybackGuard()
        self.takes: Mapping[str, Clip] = {}  # the recording to play for each label
        self._canceller = EchoCanceller()
        self._tokens: list[PromptToken] = []
        self._prompt: Clip | None = None  # until the speaker has played it
        self._capture: _Capture | None = None
        self._input_rate = 0  # in Hz; 0 while there is no microphone

    @property
    def has_queued_tokens(self) -> bool:
        return bool(self._tokens)

    @property
    def is_busy(self) -> bool:
        """Whether a prompt is queued, playing, or being removed from the input."""
        return (
            bool(self._capture or self._tokens or self._prompt) and not self.speaker.error_message
        )

    def set_input_rate(self, rate: int) -> None:
        """Record that the microphone has opened at `rate` Hz or, with 0, has closed."""
        self._input_rate, self._capture = rate, None
        if rate:
            if self._prompt:  # its start was not captured, so its echo cannot be cancelled
                self.speaker.stop()
                self._prompt = None
            self._guard.reset_history(rate)
            self.speaker.launch()  # PortAudio opens every card as it starts, so capture goes first

    def say(self, *tokens: PromptToken) -> None:
        """Queue `tokens`, to be played as one prompt with any that are already queued."""
        self._tokens = [*self._tokens, *tokens][-_MAX_QUEUED_TOKENS:]

    def discard_tokens(self, is_obsolete: Callable[[PromptToken], bool]) -> None:
        """Drop each queued token for which `is_obsolete` returns True."""
        self._tokens = [token for token in self._tokens if not is_obsolete(token)]

    def advance(self, may_speak: bool) -> None:
        """Start to play the queued tokens, if `may_speak` and the loudspeaker is idle."""
        if not self._input_rate:
            self._poll_speaker()
        if self._tokens and not self.speaker.launch():
            self._tokens = []
        if not self._tokens:
            return
        texts = {token: text for token in self._tokens if (text := self._get_text(token))}
        is_synthesised = self.synthesis.request_clips(list(texts.values()))
        if not (is_synthesised and may_speak and self.speaker.is_idle and not self._capture):
            return
        clips: dict[PromptToken, Clip] = dict(self.takes.items())
        clips |= {
            token: clip for token, text in texts.items() if (clip := self.synthesis.get_clip(text))
        }
        self.discard_tokens(lambda token: isinstance(token, SpokenText) and token not in clips)
        if tokens := self._tokens:
            self._prompt, self._tokens = build_prompt_audio(tokens, clips), []
            self.speaker.play(self._prompt)

    def filter_echo(self, item: InputItem, require_clean: bool) -> Iterator[InputItem]:
        """Yield the input that is ready for the device. Other items keep their order in the audio.

        With `require_clean`, speech over a prompt counts as lost audio.
        """
        self._poll_speaker()
        for ready in (
            self._buffer_input(self._capture, item, require_clean) if self._capture else [item]
        ):
            if isinstance(ready, AudioBlock):
                self._guard.append_audio(ready.samples)
            yield ready

    def verify_event(self, event: RecognitionEvent) -> RecognitionEvent:
        """Return the pipeline's `event`, or a refusal in its place if it may be the playback."""
        is_exempt = isinstance(event, Refusal) and event.reason in _EXEMPT_REASONS
        if is_exempt or not self._guard.may_be_playback(event):
            return event
        self._canceller.expect_echo()
        return to_refusal(event, Reason.AUDIO_LOST)

    def _get_text(self, token: PromptToken) -> str | None:
        """Return the text to synthesise for `token`, or None if it has a clip or is not English."""
        if isinstance(token, str) and token.isascii():
            return None if token in self.takes or has_stored_clip(token) else token
        return token.text if isinstance(token, SpokenText) else None

    def _buffer_input(
        self, capture: _Capture, item: InputItem, require_clean: bool
    ) -> list[InputItem]:
        capture.inputs.append(item)
        if isinstance(item, AudioBlock):
            capture.duration_s += len(item.samples) / self._input_rate
        is_due = capture.duration_s > capture.required_s
        if is_due and not (capture.is_being_analysed or capture.result):
            self._submit_echo_removal(capture, require_clean)
        if not capture.result:
            return []
        self._capture = None
        if capture.result.cuts is not None:
            self._guard.register_cancellation(capture.prompt)
        return _apply_echo_removal(capture.inputs, capture.result, self._input_rate)

    def _poll_speaker(self) -> None:
        has_started = self.speaker.poll()
        if not self._prompt:
            return
        self._guard.register_playback(self._prompt)
        if has_started and self._input_rate:
            self._capture = _Capture(self._prompt, self._canceller.predict_capture_s(self._prompt))
        if self.speaker.is_idle or self.speaker.error_message:
            self._prompt = None

    def _submit_echo_removal(self, capture: _Capture, require_clean: bool) -> None:
        blocks = [item for item in capture.inputs if isinstance(item, AudioBlock)]
        samples = np.concatenate([block.samples for block in blocks])
        if all(block.lost_s is None for block in blocks):
            capture.is_being_analysed = True
            job = partial(
                self._canceller.remove_echo,
                capture.prompt,
                Clip(samples, self._input_rate),
                self._guard.get_recent_audio(_ECHO_CONTEXT_S),
                require_clean=require_clean,
            )
            self.worker.submit(job, capture.set_result)
        elif capture.duration_s > capture.prompt.duration_s + MAX_DELAY_S:
            # The echo has no single delay across a gap in the capture.
            capture.result = EchoRemoval(samples, [slice(0, len(samples))], is_speech_lost=True)


def _apply_echo_removal(
    inputs: list[InputItem], removal: EchoRemoval, rate: int
) -> list[InputItem]:
    """Apply `removal` to the blocks that it covers, which are the first of `inputs`."""
    is_kept = np.ones(len(removal.samples), bool)
    for cut in removal.cuts or ():
        is_kept[cut] = False
    outputs: list[InputItem] = []
    start, is_loss_pending = 0, removal.is_speech_lost
    for item in inputs:
        if isinstance(item, AudioBlock) and start < len(is_kept):
            block = slice(start, start := start + len(item.samples))
            samples = removal.samples[block][is_kept[block]]
            cut_s = (len(item.samples) - len(samples)) / rate
            lost_s = None
            if is_loss_pending and cut_s:
                lost_s, is_loss_pending = np.count_nonzero(~is_kept) / rate, False
            item = AudioBlock(samples, lost_s, cut_s)
        outputs.append(item)
    return outputs
