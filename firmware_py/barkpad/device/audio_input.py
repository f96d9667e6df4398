"""Passes input through echo removal and the recognition pipeline, and tracks the microphone."""

from collections.abc import Callable, Iterable, Iterator

from barkpad.device.announcer import Announcer, AudioBlock, InputItem
from barkpad.gesture import Gesture
from barkpad.keypad.interviewer import Request
from barkpad.keypad.thresholds import ENTRY_GAP_S
from barkpad.recognition.events import RecognitionEvent
from barkpad.recognition.pipeline import RecognitionPipeline
from barkpad.settings import Settings


class AudioInput:
    """`microphone_name` is None for a recording. `error_message` says why there is no input."""

    def __init__(
        self, settings: Settings, pipeline: RecognitionPipeline, announcer: Announcer | None
    ) -> None:
        self.pipeline = pipeline
        self._announcer = announcer
        self._holdoff_s = ENTRY_GAP_S * settings.keypad.stretch
        self._holdoff_end_s = 0.0
        self.microphone_name: str | None = None
        self.error_message: str | None = None

    def open(self, rate: int, microphone_name: str | None) -> None:
        """Start an input at `rate` Hz.

        A microphone may reconnect in the middle of a number, so its error stands for a hold-off.
        """
        self.pipeline.open(rate)
        if self._announcer:
            self._announcer.set_input_rate(rate)
        if self.microphone_name:
            self._holdoff_end_s = self.pipeline.time_s + self._holdoff_s
        self.microphone_name = microphone_name

    def close(self, error_message: str) -> None:
        self.error_message = error_message
        self.pipeline.close()
        if self._announcer:
            self._announcer.set_input_rate(0)

    def advance(self, time_s: float) -> None:
        """Clear the error once the audio time `time_s` has passed the hold-off."""
        if self.pipeline.is_open and time_s >= self._holdoff_end_s:
            self.error_message = None

    def process(
        self,
        item: InputItem,
        require_clean: bool,
        force_decode: bool,
        is_late: Callable[[], bool],
    ) -> Iterator[RecognitionEvent | Gesture | Request]:
        """Yield the words, gestures and requests that `item` releases, in their order in the audio.

        Args:
            require_clean: Treat speech over a prompt as lost audio.
            force_decode: Decode at once, instead of batching silence.
            is_late: Called after decoding. If it returns True, the decoded words are refused.
        """
        pipeline, announcer = self.pipeline, self._announcer
        for ready in announcer.filter_echo(item, require_clean) if announcer else [item]:
            if not isinstance(ready, AudioBlock):
                yield ready
                continue
            if ready.cut_s:
                pipeline.skip_audio(ready.cut_s)
            if ready.lost_s is not None:
                yield from self._verify_events(pipeline.mark_loss(ready.lost_s))
            events = pipeline.feed(ready.samples, force_decode=force_decode, is_late=is_late)
            yield from self._verify_events(events)

    def flush(self) -> Iterable[RecognitionEvent]:
        """End the input, and return its remaining words."""
        return self._verify_events(self.pipeline.flush())

    def _verify_events(self, events: Iterable[RecognitionEvent]) -> Iterable[RecognitionEvent]:
        return map(self._announcer.verify_event, events) if self._announcer else events
