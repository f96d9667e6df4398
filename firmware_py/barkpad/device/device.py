"""Builds the device's parts, passes input to them, and dispatches the messages that they return."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any

from barkpad import events
from barkpad.audio.clip import Samples
from barkpad.audio.playback import Loudspeaker
from barkpad.device.announcer import Announcer, AudioBlock, InputItem
from barkpad.device.audio_input import AudioInput
from barkpad.device.button import ButtonController
from barkpad.device.delivery import Delivery
from barkpad.device.enrolment import EnrolmentController, EnrolmentPlan
from barkpad.device.feedback import Feedback
from barkpad.device.level_meter import LevelMeter
from barkpad.device.messages import (
    ApplyVocabulary,
    CompletionQueue,
    DeliverVerdict,
    Message,
    Notify,
    RegisterSelfNoise,
    ReloadProfiles,
    StartEnrolment,
)
from barkpad.device.pin_lock import PinLock
from barkpad.device.spoken import SpokenFeedback
from barkpad.device.state import StateTracker
from barkpad.device.status import StatusPublisher
from barkpad.device.vocabulary import Vocabulary
from barkpad.device.vocabulary_loader import VocabularyLoader
from barkpad.events import Cause, Emit, Entry, Event, Mode, State
from barkpad.gesture import Gesture
from barkpad.keypad.entry import Keypad
from barkpad.keypad.interviewer import Interviewer, Request
from barkpad.outputs import Outputs
from barkpad.panel import Panel
from barkpad.profiles.library import Library
from barkpad.recognition.events import RecognitionEvent, Utterance
from barkpad.recognition.pipeline import RecognitionPipeline
from barkpad.recognition.recogniser import Recogniser
from barkpad.recognition.takes import WAKE
from barkpad.settings import QuestionSettings, Settings
from barkpad.worker import InlineWorker

_HEARING_MODES = Mode.LISTENING, Mode.ASLEEP, Mode.MUTED


class Device:
    """The keypad's behaviour: audio and button gestures in, events out through `emit`.

    Args:
        source: A fixed recogniser or vocabulary, or a library whose active profiles are loaded.
        emit: Called with each event, after PIN mode's redaction.
        panel, outputs, speaker: The peripherals. By default there are none.
        new_worker: Creates the workers that run slow jobs. By default jobs run inline.
        clock: Returns the time in seconds for lock-outs and questions. By default, audio time.
    """

    def __init__(
        self,
        settings: Settings,
        source: Recogniser | Vocabulary | Library,
        emit: Emit,
        *,
        panel: Panel | None = None,
        outputs: Outputs | None = None,
        speaker: Loudspeaker | None = None,
        new_worker: Callable[[], InlineWorker] = InlineWorker,
        clock: Callable[[], float] | None = None,
    ) -> None:
        self._emit = emit
        self.settings = settings
        self.time_s = 0.0  # the keypad's audio time, which trails the pipeline's in a long block
        self.is_metered = False  # whether to emit Level events
        self.panel = panel = panel or Panel(settings.panel, [], time.monotonic)
        self.outputs = outputs = outputs or Outputs()
        self.library = library = source if isinstance(source, Library) else Library()
        self.pipeline = pipeline = RecognitionPipeline()
        self.keypad = keypad = Keypad(settings)
        self.interviewer = interviewer = Interviewer(settings, keypad, clock)
        self.worker = worker = new_worker()
        self._completions = completions = CompletionQueue()
        self.announcer = announcer = (
            Announcer(speaker, new_worker(), settings.speaker.voice) if speaker else None
        )
        self.pin_lock = pin_lock = (  # it has its own worker, so it never waits for templates
            PinLock(settings, library.pins, new_worker(), completions, clock or self._get_time_s)
            if settings.pin.enabled
            else None
        )
        self.workers = [worker, *(part.worker for part in (announcer, pin_lock) if part)]
        self.audio_input = audio_input = AudioInput(settings, pipeline, announcer)
        self._loader = loader = VocabularyLoader(settings, source, pipeline, worker, completions)
        self._enrolment = enrolment = EnrolmentController(
            settings, library, audio_input, loader, worker, completions
        )
        self._button = ButtonController(settings, keypad, pipeline, loader, enrolment, pin_lock)
        self._delivery = Delivery(settings.pin, outputs, panel, completions)
        self._spoken = SpokenFeedback(announcer, keypad, settings) if announcer else None
        self._feedback = Feedback(panel, self._spoken, is_pin_mode=settings.pin.enabled)
        self._level_meter = LevelMeter(pipeline)
        self._state_tracker = StateTracker(
            panel, keypad, interviewer, audio_input, loader, enrolment, outputs, pin_lock
        )
        self._status_publisher = StatusPublisher(
            settings, audio_input, loader, outputs, announcer, pin_lock
        )
        self.dispatch_events([ApplyVocabulary(is_reloaded=False)])

    @property
    def state(self) -> State:
        return self._state_tracker.state

    @property
    def vocabulary(self) -> Vocabulary:
        return self._loader.vocabulary

    @property
    def max_input_delay_s(self) -> float:
        """How long the caller may hold back the next audio without delaying any event."""
        return 0.0 if self._needs_low_latency() else self.pipeline.can_wait_s

    def open(self, rate: int, microphone: str | None = None) -> None:
        """Start an input at `rate` Hz. Without a `microphone` name, it is a recording."""
        self.pipeline.set_recogniser(None)  # it may not be prepared for `rate`
        self.audio_input.open(rate, microphone)
        self._loader.attach_recogniser()
        self.poll()

    def close(self, error_message: str) -> None:
        """Stop the input, or record why it cannot start."""
        self.audio_input.close(error_message)
        if self.audio_input.microphone_name:
            self.dispatch_events(self._interrupt_entry())
        if request := self.interviewer.request:  # it may have been queued behind buffered audio
            self.dispatch_events(self.interviewer.start_request(request, self.pipeline.time_s))
        self.cancel_enrolment("the microphone was lost")
        self.poll()

    def feed(
        self, samples: Samples, lost_s: float | None = None, is_late: Callable[[], bool] = bool
    ) -> None:
        """Process mono float32 `samples`.

        Args:
            lost_s: The duration of audio lost just before `samples`, or None if none was.
            is_late: Called after decoding. If it returns True, the decoded words are refused.
        """
        _exhaust(self.feed_in_steps(samples, lost_s, is_late))

    def feed_in_steps(
        self, samples: Samples, lost_s: float | None = None, is_late: Callable[[], bool] = bool
    ) -> Iterator[None]:
        """Like `feed`, but yield between words, where the caller may `ask` the next question."""
        if self.is_metered:
            self.dispatch_events(self._level_meter.feed(samples, self._is_redacting()))
        yield from self._process_input(AudioBlock(samples, lost_s), is_late)
        self.poll()

    def flush(self) -> None:
        """End a recording: decode the remaining audio, and finish or discard the entry."""
        _exhaust(self.flush_in_steps())

    def flush_in_steps(self) -> Iterator[None]:
        """Like `flush`, but yield between words."""
        for event in self.audio_input.flush():
            yield from self._handle_recognition_event(event)
        self.poll()
        self.dispatch_events(self.interviewer.end(self.pipeline.time_s))
        self.dispatch_events(self.interviewer.abandon_question("end of input"))
        if self.pin_lock:
            self.dispatch_events(self.pin_lock.advance(math.inf))

    def button(self, gesture: Gesture) -> None:
        """Process a button `gesture`, in order with any buffered audio."""
        _exhaust(self._process_input(gesture, bool))

    def poll(self) -> None:
        """Collect finished jobs and button gestures, apply timeouts, and update the state."""
        pipeline, announcer = self.pipeline, self.announcer
        for worker in self.workers:
            worker.collect()
        self.outputs.collect()
        self.dispatch_events()
        self.keypad.has_speaker = bool(announcer and not announcer.speaker.error_message)
        for gesture in self.panel.poll():
            self.button(gesture)
        self.dispatch_events(self._enrolment.advance())
        if not self.outputs.is_switched_on:
            self.dispatch_events(self._interrupt_entry())
        self.dispatch_events(self._button.advance(pipeline.settled_s))
        self.dispatch_events(self.interviewer.advance(pipeline.settled_s))
        self.dispatch_events(self.interviewer.check_timeout())
        if self.pin_lock:
            self.dispatch_events(self.pin_lock.advance(pipeline.settled_s))
        self._update_state(pipeline.time_s)
        self._update_question()
        if self._spoken:
            self._spoken.advance(pipeline.time_s, pipeline.in_speech)

    def refresh(self, on_done: Callable[[], object] = lambda: None) -> None:
        """Reload the profiles and PINs that have changed on disk, and then call `on_done`."""

        def finish(_: None) -> list[Message]:
            on_done()
            return []

        self._reload_files(finish)
        if self.is_metered and not self.pipeline.is_open:  # a heartbeat for watchers
            self.dispatch_events([events.Level(None)])
        self._status_publisher.publish_status(self.state.state)
        self.dispatch_events()

    def get_status(self) -> dict[str, Any]:
        """Return the device's fields of `barkpad status --json`."""
        return self._status_publisher.get_status(self.state)

    def ask(self, question: QuestionSettings) -> Future[str | None]:
        """Ask `question`. The result is its answer, or None at its timeout or the input's end.

        A microphone answers it from now on, and a recording from the last word that was handled.
        Raise BarkpadError in PIN mode, or if another question is open.
        """
        request = self.interviewer.submit_request(question)
        if self.audio_input.microphone_name:
            _exhaust(self._process_input(request, bool))
        else:
            self.dispatch_events(self.interviewer.start_request(request))
        self._update_question()
        return request.answer

    def cancel_question(self, answer: Future[str | None]) -> None:
        """Cancel the question for which `ask` returned `answer`, unless it has ended."""
        if not answer.done():
            self.dispatch_events(self.interviewer.cancel_request("cancelled"))

    def say(self, text: str) -> Future[None]:
        """Speak `text`. The result is set once it has been played, or at once with no speaker."""
        future = Future[None]()
        self.dispatch_events([events.Announcement(text, self.time_s)])
        if self._spoken:
            self._spoken.resolve_when_idle(future)
        else:
            future.set_result(None)
        return future

    def start_enrolment(
        self, plan: EnrolmentPlan, on_accepted: Callable[[], object] = lambda: None
    ) -> None:
        """Start `plan`, or raise BarkpadError. `on_accepted` is called before the first event."""
        messages = self._enrolment.prepare(plan)
        on_accepted()
        self.dispatch_events(messages)

    def skip_enrolment_key(self) -> None:
        """Skip the prompted key. Raise BarkpadError if no enrolment is active."""
        self.dispatch_events(self._enrolment.skip_key())

    def cancel_enrolment(self, reason: str = "cancelled") -> None:
        """Cancel the active enrolment, if any, unless it is already being saved."""
        self.dispatch_events(self._enrolment.cancel(reason))

    def dispatch_events(self, messages: Iterable[Message] = ()) -> None:
        """Dispatch `messages`, and then those of any completed jobs and deliveries."""
        self._dispatch(messages)
        self._dispatch(self._completions.drain())

    def _dispatch(self, messages: Iterable[Message]) -> None:
        """Route each message depth first: its consequences precede the next message."""
        for message in messages:
            self._dispatch(self._route_message(message))

    def _route_message(self, message: Message) -> Iterator[Message]:
        """Pass `message` to the parts that handle it, and yield the messages that they return."""
        match message:
            case Notify():
                beep_s = self._feedback.notify(message)
                if beep_s and self.audio_input.microphone_name:  # a recording contains no beep
                    yield RegisterSelfNoise(beep_s)
            case RegisterSelfNoise(duration_s):
                self.pipeline.register_self_noise(duration_s)
                if self._enrolment.is_active:
                    self.pipeline.mute_input(duration_s)
            case ApplyVocabulary(is_reloaded):
                self.keypad.can_wake = WAKE in self.vocabulary.labels
                self.keypad.is_enrolled = self.vocabulary.allows_filler_entries
                if self.announcer:
                    self.announcer.takes = self.vocabulary.takes
                if is_reloaded and self.keypad.keys:
                    yield from self._interrupt_entry()
            case ReloadProfiles(event):
                self._reload_files(lambda _: [event])
            case StartEnrolment():
                self._button.cancel_pending_tap()
                yield from self.keypad.reset(Cause.INTERRUPTED, self.pipeline.time_s)
                messages = self._enrolment.start()  # only now, as it suspends the redaction
                yield from self._state_tracker.update(self.pipeline.time_s)
                yield from messages
            case DeliverVerdict(event):
                yield event
                yield from self._delivery.deliver_verdict(event)
            case _:
                for filtered_event in self.interviewer.filter_event(message):
                    yield from self._publish_event(filtered_event)
                    yield from self._route_event(filtered_event)

    def _route_event(self, event: Event) -> list[Message]:
        """Act on a published `event`."""
        match event:
            case Entry() if self.pin_lock:
                self.pin_lock.check_pin(event)
            case Entry():
                return self._delivery.deliver_entry(event, self.keypad.submitted_keys)
            case events.Record():
                return self._delivery.deliver_entry(event)
            case events.Withdrawn():
                return self._delivery.withdraw_entry(event)
            case events.Enrolled():
                self._enrolment.finish()
            case State(mode):
                self._status_publisher.publish_status(mode)
        return []

    def _publish_event(self, event: Event) -> Iterator[Message]:
        """Signal and emit `event`. Nothing else calls `emit`, so no event bypasses redaction."""
        if isinstance(event, events.Key | events.Prompt):  # their notifications show the new view
            self._state_tracker.draw(self.time_s)
        if isinstance(event, State) and event.state is Mode.STARTING:
            return
        yield from self._feedback.handle_event(event)
        if public_event := events.redact_event(event) if self._is_redacting() else event:
            self._status_publisher.count_event(public_event)
            self._emit(public_event)

    def _process_input(self, item: InputItem, is_late: Callable[[], bool]) -> Iterator[None]:
        for result in self.audio_input.process(
            item, self._enrolment.is_active, self._needs_low_latency(), is_late
        ):
            if isinstance(result, Gesture):
                is_enabled = self.outputs.is_switched_on
                self.dispatch_events(self._button.handle_gesture(result, is_enabled))
            elif isinstance(result, Request):
                self.dispatch_events(self.interviewer.start_request(result, self.pipeline.time_s))
            else:
                yield from self._handle_recognition_event(result)

    def _handle_recognition_event(self, event: RecognitionEvent) -> Iterator[None]:
        """Handle `event`. Yield wherever a question may just have ended."""
        if self._enrolment.is_active:
            self.dispatch_events(self._enrolment.handle_recognition_event(event))
            return
        can_recognise = self._loader.is_ready and self.vocabulary.recogniser
        if isinstance(event, Utterance) or not (can_recognise and self.outputs.is_switched_on):
            return
        self.dispatch_events(self._button.handle_speech(event))
        if self.interviewer.question:
            self.dispatch_events(self.interviewer.advance_to_word(event))
            self.dispatch_events(self.interviewer.check_timeout())
            yield
        self._update_state(event.start_s)
        self._update_question()
        if self.pin_lock and not self.pin_lock.accepts_keys:
            self.dispatch_events(self.keypad.interrupt(event.at_s))  # the rest is no attempt either
            self.dispatch_events(self.pin_lock.handle_blocked_word(event))
        else:
            self.time_s = event.at_s
            self.dispatch_events(self.interviewer.handle_recognition_event(event))
        self._update_state(event.at_s)
        yield

    def _update_question(self) -> None:
        """Give the open question's prompt when it is due. Fail a request for unknown words."""
        interviewer, answer_words = self.interviewer, self._loader.answer_words
        request = interviewer.request
        if request and (error := answer_words.pop_error(request.question.words)):
            self.dispatch_events(interviewer.cancel_request("unknown word", error))
        question = interviewer.question
        is_spelled = answer_words.activate(question.words if question else ())
        if not question:
            return
        can_hear_answer = is_spelled and self.state.state in _HEARING_MODES
        may_prompt = not self._delivery.pending_count  # "sent" precedes the next record's prompt
        self.dispatch_events(interviewer.update(can_hear_answer, may_prompt))

    def _update_state(self, time_s: float) -> None:
        self.time_s = time_s
        self.audio_input.advance(time_s)
        self.dispatch_events(self._state_tracker.update(time_s))

    def _interrupt_entry(self) -> list[Event]:
        """Discard the entry, and any pending tap that would have submitted it."""
        self._button.cancel_pending_tap()
        return self.keypad.interrupt(self.pipeline.time_s)

    def _reload_files(self, handle_done: Callable[[None], Iterable[Message]]) -> None:
        """Start any reload. `handle_done` runs after it, since the worker runs jobs in order."""
        self._loader.refresh()
        if self.pin_lock:
            self.pin_lock.refresh()
        self.worker.submit(lambda: None, self._completions.defer(handle_done))

    def _needs_low_latency(self) -> bool:
        """Whether every block must be decoded at once, even in silence."""
        is_speaking = bool(self.announcer and self.announcer.is_busy)
        is_waiting = self._enrolment.is_active or self._button.has_pending_tap
        return self.is_metered or is_waiting or is_speaking

    def _is_redacting(self) -> bool:
        return self.settings.pin.enabled and not self._enrolment.is_active

    def _get_time_s(self) -> float:
        return self.time_s


def _exhaust(steps: Iterator[None]) -> None:
    for _ in steps:
        pass
