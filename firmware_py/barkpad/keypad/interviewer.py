"""Asks a program's questions and a form's fields, and turns the keypad's entries into answers.

A program's question takes priority, and the form resumes after it. With neither, words and events
pass through unchanged. Times are seconds of audio.
"""

import math
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace

from barkpad.errors import BarkpadError, InputError
from barkpad.events import (
    Answered,
    Asked,
    Cause,
    Discarded,
    Entry,
    Event,
    Key,
    ReadBack,
    Reason,
    Record,
    Refusal,
    Unanswered,
    Withdrawn,
)
from barkpad.keypad.entry import Keypad, KeypadState
from barkpad.keypad.form import Form
from barkpad.keypad.word_choice import WordChoice
from barkpad.recognition.takes import DELETE, NO, WAKE, YES
from barkpad.settings import FieldSettings, QuestionSettings, Settings


@dataclass(frozen=True)
class Request:
    """A program's `question`. The result of `answer` is its text, or None if there is none."""

    question: QuestionSettings
    answer: Future[str | None]


@dataclass
class _OpenQuestion:
    question: QuestionSettings
    start_s: float  # a word that began earlier is no part of the answer
    deadline_s: float  # on the interviewer's clock
    choice: WordChoice | None
    needs_prompt: bool = True

    @property
    def field_name(self) -> str | None:
        return self.question.name if isinstance(self.question, FieldSettings) else None


class Interviewer:
    """Give it the keypad's words, and pass each event through `filter_event`.

    `clock` returns the time in seconds for timeouts. If it is None, they follow the audio.
    """

    def __init__(
        self, settings: Settings, keypad: Keypad, clock: Callable[[], float] | None = None
    ) -> None:
        self._is_pin_mode = settings.pin.enabled
        self._keypad = keypad
        self._time_s = 0.0  # every word before this has been handled
        self._decoded_s = 0.0  # the latest `at_s` of a word, so that event times never decrease
        self._clock = clock or (lambda: self._time_s)
        self._form = Form(settings.form.fields) if settings.form.fields else None
        self._latest_record_text = ""
        self._latest_record_keys: tuple[str, ...] = ()
        self.request: Request | None = None
        self._open: _OpenQuestion | None = None
        self._can_hear_answer = False
        self._open_form_field()

    @property
    def question(self) -> QuestionSettings | None:
        """The question or form field that awaits an answer."""
        return self._open.question if self._open else None

    @property
    def _event_time_s(self) -> float:
        return max(self._time_s, self._decoded_s)

    def submit_request(self, question: QuestionSettings) -> Request:
        """Reserve the keypad for `question`, until `start_request`. It may raise BarkpadError."""
        if self._is_pin_mode:
            raise InputError("PIN mode asks no questions, since an answer could reveal a PIN.")
        if self.request:
            raise BarkpadError("Another question awaits its answer. Ask again after it.")
        self.request = Request(question, Future())
        return self.request

    def start_request(self, request: Request, start_s: float = -math.inf) -> list[Event]:
        """Open `request`, unless it has ended or is open. Only words from `start_s` answer it."""
        if request is not self.request or self.question is request.question:
            return []
        return self._open_question(request.question, start_s)

    def cancel_request(self, reason: str, error: BarkpadError | None = None) -> list[Event]:
        """End the program's request, if any. Its `answer` gives None, or raises `error`."""
        if not (request := self.request):
            return []
        self.request = None
        if error:
            request.answer.set_exception(error)
        else:
            request.answer.set_result(None)
        events = self._open_form_field() if self.question is request.question else []
        return [*events, Unanswered(reason, self._event_time_s)]

    def update(self, can_hear_answer: bool, may_prompt: bool) -> list[Event]:
        """Return any prompt that is due, if `may_prompt`.

        Unless `can_hear_answer`, words are ignored, and the prompt is repeated afterwards.
        """
        self._can_hear_answer = can_hear_answer
        if not (current := self._open):
            return []
        if not can_hear_answer:
            current.needs_prompt = True
            if current.choice:
                current.choice.clear()
        if not (can_hear_answer and may_prompt and current.needs_prompt):
            return []
        current.needs_prompt = False
        arming, time_s = self._keypad.arming, max(self._event_time_s, current.start_s)
        if arming.by_word:
            is_new_record = self._form and current.field_name and not self._form.values
            if is_new_record and not arming.is_armed_after(time_s):
                return []  # a record starts at the wake word
            arming.wake(time_s)
        return [Asked(current.question.get_prompt(), time_s, current.field_name)]

    def advance(self, settled_s: float) -> list[Event]:
        """Apply the silence up to `settled_s`, before which every word has been handled."""
        self._time_s = max(self._time_s, settled_s)
        events = self._keypad.advance(settled_s)
        if self._open and self._open.choice:
            events += self._open.choice.advance(settled_s)
        return events

    def advance_to_word(self, word: Key | Refusal) -> list[Event]:
        """Finish an answer that ended before `word`, which then belongs to the next question."""
        is_noise = isinstance(word, Refusal) and not word.likeliest
        return self.advance(word.start_s) + (self._keypad.submit_if_full() if is_noise else [])

    def check_timeout(self) -> list[Event]:
        """End the open question if its timeout has passed."""
        if not self._open or self._clock() <= self._open.deadline_s:
            return []
        return self.abandon_question("timeout")

    def abandon_question(self, reason: str) -> list[Event]:
        """End the program's question or, if none is open, discard the form's partial record."""
        if not (self._open and self._open.field_name and self._form):
            return self.cancel_request(reason)
        if not self._form.values:
            return []
        event = Unanswered(reason, self._event_time_s, self._open.field_name)
        self._form.values.clear()
        return [*self._open_form_field(), event]

    def end(self, time_s: float) -> list[Event]:
        """End the input at `time_s`, and with it any answer."""
        choice = self._open and self._open.choice
        return [*(choice.advance(math.inf) if choice else ()), *self._keypad.end(time_s)]

    def handle_recognition_event(self, word: Key | Refusal) -> list[Event]:
        """Apply `word`. It is among the returned events, as a Refusal if it does not count."""
        keypad, current = self._keypad, self._open
        self._time_s, self._decoded_s = max(self._time_s, word.end_s), word.at_s
        if current and (word.start_s < current.start_s or not self._can_hear_answer):
            keypad.skip_word(word)
            return [Refusal(Reason.NOT_ARMED, word.start_s, word.end_s, word.at_s)]
        if not (current and keypad.arming.is_armed_at(word.start_s)):
            return keypad.handle_recognition_event(word)
        label = word.key if isinstance(word, Key) else None
        if current.choice and not current.choice.is_command(word):
            if keypad.state is KeypadState.ASKING and label in (YES, NO, None):
                return keypad.handle_recognition_event(word)  # it answers a withdrawal offer
            current.choice.append_word(word)
            if label:
                keypad.arming.wake(word.at_s)
            return [word, *(keypad.reset(Cause.REPLACED, word.at_s) if label else ())]
        is_empty_field = current.field_name and keypad.state is KeypadState.IDLE
        if isinstance(word, Key) and label == DELETE and is_empty_field:
            return self._handle_delete(current, word)
        return keypad.handle_recognition_event(word)

    def filter_event(self, event: Event) -> list[Event]:
        """Return the events that replace `event`, such as Answered for Entry."""
        if not (current := self._open):
            return [event]
        match event:
            case Entry(text, at_s):
                return self._accept_answer(current, text, at_s)
            case ReadBack(confirming=False) if not self._keypad.has_keys:  # `repeat`
                current.needs_prompt = True
                return []
            case Withdrawn():
                current.needs_prompt = True
                return [replace(event, text=self._latest_record_text)]
            case Discarded(cause) if cause not in (Cause.CLEARED, Cause.INTERRUPTED):
                current.needs_prompt |= not self._keypad.has_keys
            case Key(label) if label == WAKE:
                current.needs_prompt = True
        return [event]

    def _handle_delete(self, current: _OpenQuestion, key: Key) -> list[Event]:
        """Go back one field or, in the first, let the keypad offer to withdraw the last record."""
        assert self._form
        if not self._form.values:
            return self._keypad.handle_recognition_event(key)
        if key.confidence < self._keypad.min_posterior:  # it may have been a digit
            current.needs_prompt = True
            word = Refusal(Reason.AMBIGUOUS, key.start_s, key.end_s, key.at_s, DELETE)
            return self._keypad.handle_recognition_event(word)
        self._form.values.pop()
        return [key, *self._open_form_field()]

    def _accept_answer(self, current: _OpenQuestion, text: str, at_s: float) -> list[Event]:
        keys = (text,) if current.choice else self._keypad.submitted_keys
        events: list[Event] = [Answered(text, keys, at_s, current.field_name)]
        self._keypad.arming.end_entry()
        if self._form and current.field_name:
            if not self._form.values:
                self._latest_record_keys = keys  # the first field identifies the record
            events += self._form.append_value(text, at_s)
        elif request := self.request:
            self.request = None
            request.answer.set_result(text)
        self._open_form_field()
        if isinstance(record := events[-1], Record):
            self._latest_record_text = record.text
            self._keypad.recallable_keys = self._latest_record_keys
        return events

    def _open_form_field(self) -> list[Event]:
        return self._open_question(self._form.current_field if self._form else None)

    def _open_question(
        self, question: QuestionSettings | None, start_s: float = -math.inf
    ) -> list[Event]:
        """Replace the open question. Return Discarded if that drops an unfinished entry."""
        self._open = None
        if question:
            timeout_s = math.inf if question.timeout is None else question.timeout
            if isinstance(question, FieldSettings) and not (self._form and self._form.values):
                timeout_s = math.inf  # there is no partial record to discard
            min_posterior = self._keypad.min_posterior
            choice = WordChoice(question.words, min_posterior) if question.words else None
            self._open = _OpenQuestion(question, start_s, self._clock() + timeout_s, choice)
        return self._keypad.set_question(question, max(self._time_s, start_s))
