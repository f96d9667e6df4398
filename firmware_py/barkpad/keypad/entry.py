"""The keypad's state machine: words and taps in, events out. Times are seconds of audio.

IDLE ── word ──► COLLECTING ── enter, tap or length ──► Entry or Discarded, then IDLE
  │                  ▲                 │ doubtful
  │ delete           │ a new number    ▼
  └──────────────────┴───────────► ASKING ── yes, no or timeout ──► IDLE
"""

import math
from enum import Enum, auto

from barkpad.events import Cause, Discarded, Entry, Event, Key, ReadBack, Reason, Refusal, Withdrawn
from barkpad.keypad import thresholds
from barkpad.keypad.arming import Arming
from barkpad.keypad.attempt import Attempt
from barkpad.keypad.follow_ups import ConfirmEntry, ConfirmWithdrawal, FollowUp, SupplyDigit
from barkpad.keypad.number_words import DIGITS, FILLER_WORDS, OPEN_ENDED_WORDS
from barkpad.keypad.policy import MAX_ENTRY_KEYS, EntryPolicy, Outcome, Verdict
from barkpad.keypad.tokens import Token
from barkpad.keypad.word_choice import ANSWER_CONFIG, AnswerConfig
from barkpad.recognition.takes import (
    CLEAR,
    DELETE,
    ENTER,
    KEYPAD_WORDS,
    NO,
    REPEAT,
    SLEEP,
    WAKE,
    YES,
)
from barkpad.settings import QuestionSettings, Settings


class KeypadState(Enum):
    IDLE = auto()
    COLLECTING = auto()
    ASKING = auto()


class Keypad:
    """Collects one entry at a time. Each method returns the resulting events.

    The caller sets `can_wake`, `has_speaker` and `is_enrolled`. `submitted_keys` are the labels of
    the latest Entry, and `recallable_keys` those that `repeat` reads and `delete` withdraws.
    """

    def __init__(self, settings: Settings, answer_config: AnswerConfig = ANSWER_CONFIG) -> None:
        keypad = settings.keypad
        self._settings, self._answer_config = settings, answer_config
        self._is_answering = False  # the entry is the answer to a question
        self._final_key: Key | None = None  # it filled a fixed-length answer, unless more follows
        self._policy = EntryPolicy(settings)
        self._length, self._stretch = keypad.length, keypad.stretch
        self._timeout_s = keypad.pause_s * keypad.stretch
        self._entry_gap_s = thresholds.ENTRY_GAP_S * keypad.stretch
        self._is_pin_mode = settings.pin.enabled
        self._always_confirms = keypad.confirm and not self._is_pin_mode
        self._attempt = self._create_attempt()
        self._follow_up: FollowUp | None = None
        self._failed_attempt: Attempt | None = None  # which a repeat may repair
        # An attempt that starts before this may be the rest of a lost entry, so it is only offered.
        self._continuation_deadline_s = -math.inf
        self.recallable_keys: tuple[str, ...] = ()  # the latest entry, until the next begins
        self.arming = Arming(keypad)
        self.can_wake = True  # without a wake word, `sleep` could never be undone by voice
        self.has_speaker = False
        self.is_enrolled = True  # an enrolled "yes" by itself is an entry, like any other label
        self.submitted_keys: tuple[str, ...] = ()

    @property
    def state(self) -> KeypadState:
        if self._follow_up:
            return KeypadState.ASKING
        return KeypadState.COLLECTING if self._attempt.tokens else KeypadState.IDLE

    @property
    def keys(self) -> tuple[str | None, ...]:
        """The entry so far, or the one in question, with None for each unknown token."""
        return self._follow_up.keys if self._follow_up else self._attempt.keys

    @property
    def has_keys(self) -> bool:
        return bool(self._follow_up) or self._attempt.has_keys

    @property
    def has_early_miss(self) -> bool:
        """Whether a long entry is under way, and already cannot be sent as it stands."""
        return not self._follow_up and self._attempt.has_early_miss

    @property
    def min_posterior(self) -> float:
        return self._policy.min_posterior

    def set_question(self, question: QuestionSettings | None, time_s: float) -> list[Event]:
        """Discard the entry, and apply the rules of `question`, or with None of the settings.

        If the speaker was in the middle of a number at `time_s`, its rest needs confirmation.
        """
        if not (question or self._is_answering):
            return []
        attempt = self._attempt
        deadline_s = min(self._continuation_deadline_s, time_s + self._entry_gap_s)
        if attempt.is_probable_number:
            deadline_s = attempt.last_sound_s + self._entry_gap_s
        self._is_answering = question is not None
        self._policy = EntryPolicy(self._settings, question)
        self._length = (question or self._settings.keypad).length
        events = self.reset(Cause.INTERRUPTED, time_s)
        self._continuation_deadline_s, self.recallable_keys = deadline_s, ()
        return events

    def skip_word(self, word: Key | Refusal) -> None:
        """Ignore `word`. If it may be part of a number, the rest of that needs confirmation."""
        label = word.key if isinstance(word, Key) else word.likeliest
        if label == ENTER:
            self._continuation_deadline_s = -math.inf
        elif label and label not in (*KEYPAD_WORDS, *FILLER_WORDS):
            self._continuation_deadline_s = word.end_s + self._entry_gap_s

    def submit_if_full(self) -> list[Event]:
        """Submit a fixed-length answer that is waiting only for the silence after it."""
        return self._finish_attempt(self._final_key.at_s) if self._final_key else []

    def expects_continuation(self, time_s: float) -> bool:
        """Whether a number begun soon after `time_s` would count as the rest of a lost entry."""
        return time_s + self._entry_gap_s < self._continuation_deadline_s

    def handle_recognition_event(self, word: Key | Refusal) -> list[Event]:
        """Apply `word`. It is among the returned events, as a Refusal if it was not armed."""
        events = self.advance(word.start_s)
        arming = self.arming
        if isinstance(word, Key):
            if arming.is_armed_at(word.start_s) or (word.key == WAKE and not arming.by_button):
                return [*events, word, *self._handle_key(word)]
            word = Refusal(Reason.NOT_ARMED, word.start_s, word.end_s, word.at_s)
        # Between two push-to-talk presses, speech is not addressed to the keypad.
        is_addressed = arming.is_armed_at(word.start_s) or arming.is_armed_at(word.end_s)
        if word.reason != Reason.IGNORED and (is_addressed or (self.has_keys and arming.by_word)):
            return [*events, word, *self._handle_refusal(word)]
        return [*events, word]

    def handle_tap(self, pressed_s: float, time_s: float) -> list[Event]:
        """Apply a tap that began at `pressed_s`: `enter` or, after `sleep`, `wake`."""
        if self.state is KeypadState.IDLE and not self.arming.by_word:
            self.arming.wake(time_s)
        return self.advance(pressed_s) + self._handle_enter(None, pressed_s, time_s)

    def advance(self, time_s: float) -> list[Event]:
        """Apply the timeouts, given that no word still to come began before `time_s`."""
        events: list[Event] = []
        if self._final_key and time_s > self._final_key.end_s + self._answer_config.end_silence_s:
            events += self.submit_if_full()
        if self._attempt.tokens and time_s > (deadline_s := self._get_deadline_s()):
            events += self._handle_silence(deadline_s)
        if (follow_up := self._follow_up) and not self._attempt.has_keys:
            deadline_s = follow_up.asked_s + self._timeout_s
            if time_s > deadline_s:
                events += self._close_follow_up(follow_up.cause, deadline_s)
                if isinstance(follow_up, SupplyDigit):  # a late answer is not a number
                    self._expect_continuation(deadline_s)
        return events

    def end(self, time_s: float) -> list[Event]:
        """End the input at `time_s`: judge an attempt of the full length, and discard any other."""
        attempt = self._attempt
        is_full = attempt.has_keys and 0 < self._length <= len(attempt.keys)
        return (self._finish_attempt(time_s) if is_full else []) + self.interrupt(time_s)

    def interrupt(self, time_s: float, cause: Cause = Cause.INTERRUPTED) -> list[Event]:
        """Discard the entry, as words may have been missed. What follows may continue it."""
        is_mid_entry = self._attempt.is_probable_number or isinstance(self._follow_up, SupplyDigit)
        deadline_s = max(self._continuation_deadline_s, time_s + self._entry_gap_s)
        events = self.reset(cause, time_s)
        self._continuation_deadline_s = deadline_s
        if is_mid_entry:
            self._expect_continuation(time_s)
        self._attempt.last_sound_s = time_s
        return events

    def reset(self, cause: Cause, time_s: float) -> list[Event]:
        """Discard the entry, any follow-up and any failed attempt, so that none is continued."""
        events = self._close_follow_up(cause, time_s)
        self._failed_attempt, self._continuation_deadline_s = None, -math.inf
        had_keys = self._take_attempt().has_keys
        return [Discarded(cause, time_s)] if had_keys else events

    def _handle_key(self, key: Key) -> list[Event]:
        label, events = key.key, list[Event]()
        self._final_key = None
        self.arming.wake(key.at_s)
        if label == ENTER:
            return self._handle_enter(Token.from_event(key), key.start_s, key.at_s)
        if self._follow_up and label in (YES, NO):
            return self._handle_yes_or_no(self._follow_up, key)
        if label not in KEYPAD_WORDS:
            return self._handle_word(key)
        if label == CLEAR or (label == WAKE and self.arming.by_word):
            had_keys, failed_attempt = self._attempt.has_keys, self._failed_attempt
            events = self.reset(Cause.CLEARED, key.at_s)
            if label == WAKE:  # it precedes every attempt, and so a repeat too
                self._failed_attempt = failed_attempt
            if had_keys:  # it may have been a digit
                self._attempt.edit_confidence = key.confidence
        elif label == SLEEP and self.can_wake and not self.arming.by_button:
            events = self.reset(Cause.INTERRUPTED, key.at_s)
            self.arming.sleep()
        elif label == DELETE:
            events = self._handle_delete(key)
        elif label == REPEAT:
            events = self._handle_repeat(key)
        if self._attempt.tokens:
            self._attempt.last_sound_s = key.end_s
            self._attempt.expires_s = key.at_s + self._timeout_s
        return events

    def _handle_word(self, key: Key) -> list[Event]:
        events = self._append_token(key)
        attempt, is_filler = self._attempt, key.key in FILLER_WORDS
        if attempt.has_keys or attempt.allows_text:
            attempt.expires_s = key.at_s + self._timeout_s
        if not is_filler:
            self.recallable_keys = ()
            may_be_answer = attempt.key_count == 1 and key.key in DIGITS
            if not (isinstance(self._follow_up, SupplyDigit) and may_be_answer):
                events += self._close_follow_up(Cause.REPLACED, key.at_s)
        # With a fixed length a sure entry ends at its last key, unless "forty" may become "forty
        # two", or the keys after a pause may be a new attempt. Any other entry ends at a pause.
        may_grow = key.key in OPEN_ENDED_WORDS if self._is_answering else attempt.has_number_words
        is_final = attempt.is_complete and not (may_grow or attempt.find_pause() or self._follow_up)
        if is_final and self._judge_attempt(attempt).outcome is Outcome.ACCEPT:
            self._final_key = key
        return events if self._is_answering else events + self.submit_if_full()

    def _handle_refusal(self, refusal: Refusal) -> list[Event]:
        self._final_key = None
        events = self._append_token(refusal)
        attempt = self._attempt
        if self._follow_up and attempt.tokens[-1].blank_posterior < self._policy.min_posterior:
            self._follow_up.is_disturbed = True
        # Only a probable key extends the timeout, or background talk would do so indefinitely.
        likeliest = refusal.likeliest
        if likeliest and (attempt.has_keys or likeliest not in (*KEYPAD_WORDS, *FILLER_WORDS)):
            attempt.expires_s = refusal.at_s + self._timeout_s
            if attempt.has_keys and self.arming.is_armed_at(refusal.start_s):
                self.arming.wake(refusal.at_s)
        return events

    def _handle_enter(self, enter: Token | None, start_s: float, time_s: float) -> list[Event]:
        """`enter` is the word's token, or None for a tap."""
        follow_up = self._follow_up
        if not follow_up or self._attempt.has_keys:
            return self._finish_attempt(time_s, enter, start_s)
        if follow_up.is_disturbed:
            return self._ask_follow_up(follow_up, time_s)
        confidence = enter.confidence if enter else 1.0
        return self._confirm_follow_up(follow_up, confidence, start_s, time_s)

    def _handle_yes_or_no(self, follow_up: FollowUp, key: Key) -> list[Event]:
        if key.key == NO:
            return self.reset(Cause.DECLINED, key.at_s)
        if self._attempt.has_keys:  # the requested digit has just been said
            return self._finish_attempt(key.at_s)
        return self._confirm_follow_up(follow_up, key.confidence, key.start_s, key.at_s)

    def _handle_delete(self, key: Key) -> list[Event]:
        follow_up, attempt = self._follow_up, self._attempt
        if isinstance(follow_up, ConfirmEntry):  # edit the offer, which is then offered again
            self._follow_up = self._failed_attempt = None
            self._take_attempt()
            for label in filter(None, follow_up.keys[:-1]):
                self._attempt.append(Token(label, {label: 1.0}), key.start_s)
            self._attempt.has_ambiguous_edit = bool(self._attempt.tokens)
        elif follow_up and not attempt.has_keys:
            return self._ask_follow_up(follow_up, key.at_s)
        elif attempt.tokens:
            attempt.delete_word(key.confidence)
        elif self.recallable_keys:
            return self._ask_follow_up(ConfirmWithdrawal(self.recallable_keys, None), key.at_s)
        return []

    def _handle_repeat(self, key: Key) -> list[Event]:
        if self._follow_up:
            return self._ask_follow_up(self._follow_up, key.at_s)
        keys = self.keys if self._attempt.has_keys else self.recallable_keys or self.keys
        return [ReadBack(keys, False, key.at_s)]

    def _handle_silence(self, time_s: float) -> list[Event]:
        """End the attempt, whose deadline was `time_s`."""
        attempt = self._attempt
        is_answer = isinstance(self._follow_up, SupplyDigit)
        if attempt.has_keys and (is_answer or attempt.ends_at_pause):
            return self._finish_attempt(time_s)
        if attempt.is_complete and not self._follow_up:  # text, such as an enrolled "yes"
            return self._finish_attempt(time_s)
        self._take_attempt()
        if attempt.is_probable_number:
            self._expect_continuation(time_s)
        if not attempt.has_keys:
            if not self._length:  # it may yet prove to be a slow speaker's first key
                self._attempt.last_sound_s = attempt.last_sound_s
            was_addressed = any(token.key or token.likeliest for token in attempt.tokens)
            is_reported = self._is_answering and was_addressed and not self._follow_up
            return [Discarded(Cause.MISSED_WORD, time_s)] if is_reported else []
        self._failed_attempt = None
        return [Discarded(Cause.MISSED_WORD if None in attempt.keys else Cause.PAUSE, time_s)]

    def _append_token(self, word: Key | Refusal) -> list[Event]:
        events: list[Event] = []
        if len(self._attempt.tokens) >= MAX_ENTRY_KEYS:
            events = self.interrupt(word.at_s, Cause.TOO_LONG)
        attempt = self._attempt
        if not attempt.tokens:
            attempt.is_continuation |= word.start_s < self._continuation_deadline_s
            attempt.allows_text = self.is_enrolled and not self._is_answering
            attempt.expires_s = -math.inf
        failed = self._failed_attempt
        memory_s = thresholds.ATTEMPT_MEMORY_S * self._stretch
        if failed and not attempt.has_keys and word.start_s > failed.last_sound_s + memory_s:
            self._failed_attempt = None
        attempt.append(Token.from_event(word), word.start_s)
        if 0 < self._length < len(attempt.keys) and (index := attempt.find_pause()):
            # There are too many keys for one attempt, so the speaker began again at that pause.
            abandoned, self._attempt = attempt.split_at(index)
            self._continuation_deadline_s = -math.inf
            if abandoned.has_keys:
                self._remember_attempt(abandoned)
                cause = Cause.MISSED_WORD if None in abandoned.keys else Cause.TOO_SHORT
                events.append(Discarded(cause, word.at_s))
        return events

    def _finish_attempt(
        self, time_s: float, enter: Token | None = None, start_s: float | None = None
    ) -> list[Event]:
        """Judge the attempt. An `enter` or tap began at `start_s`, which is None if neither did."""
        attempt, follow_up = self._take_attempt(), self._follow_up
        self._follow_up, self._continuation_deadline_s = None, -math.inf
        if not (attempt.keys or attempt.has_keys):  # there was nothing, or only "yes" or "no"
            is_reported = self._is_answering and attempt.tokens
            return [Discarded(Cause.UNEXPECTED_WORD, time_s)] if is_reported else []
        self.recallable_keys = ()
        attempt.terminate(enter, start_s)
        if isinstance(follow_up, SupplyDigit):
            attempt = follow_up.apply_answer(attempt)
            self._failed_attempt = None
        elif self.has_speaker and attempt.has_early_miss and (index := attempt.find_restart()):
            # The speaker heard "missed", and seems to have begun again without `clear`.
            attempt = attempt.split_at(index)[1]
            attempt.is_continuation = True
        verdict = self._judge_attempt(attempt)
        if verdict.outcome is Outcome.ACCEPT and not self._always_confirms:
            return self._submit_entry(verdict.keys, time_s)
        if attempt.is_probable_number:
            self._remember_attempt(attempt)
        if enter and attempt.has_keys and enter.confidence < self._policy.min_posterior:
            self._continuation_deadline_s = time_s + self._entry_gap_s  # it may have been a digit
        if next_follow_up := self._choose_follow_up(attempt, verdict, not follow_up):
            return self._ask_follow_up(next_follow_up, time_s)
        return [Discarded(verdict.cause, time_s)]

    def _choose_follow_up(
        self, attempt: Attempt, verdict: Verdict, may_request_digit: bool
    ) -> FollowUp | None:
        if self._is_pin_mode:
            return None
        if verdict.outcome is Outcome.ACCEPT:
            return ConfirmEntry(verdict.keys, Cause.PAUSE, is_sure=True)
        may_request_digit &= self.has_speaker
        if may_request_digit and (index := self._policy.find_doubtful_digit(attempt)) is not None:
            keys = tuple(None if i == index else key for i, key in enumerate(attempt.keys))
            return SupplyDigit(keys, verdict.cause, attempt, index)
        if verdict.outcome is Outcome.CONFIRM:
            return ConfirmEntry(verdict.keys, verdict.cause, is_sure=False)
        return None

    def _ask_follow_up(self, follow_up: FollowUp, time_s: float) -> list[Event]:
        self._take_attempt()
        self._follow_up, follow_up.asked_s, follow_up.is_disturbed = follow_up, time_s, False
        return [follow_up.build_event()]

    def _confirm_follow_up(
        self, follow_up: FollowUp, confidence: float, start_s: float, time_s: float
    ) -> list[Event]:
        """Act on a `yes`, `enter` or tap that began at `start_s`. If it is doubtful, ask again."""
        is_routine = isinstance(follow_up, ConfirmEntry) and follow_up.is_sure
        is_answer = start_s >= follow_up.asked_s and confidence >= self._policy.min_posterior
        if isinstance(follow_up, SupplyDigit) or not (is_answer or is_routine):
            return self._ask_follow_up(follow_up, time_s)
        self._follow_up, self._continuation_deadline_s = None, -math.inf
        self._take_attempt()
        keys = tuple(filter(None, follow_up.keys))
        if isinstance(follow_up, ConfirmEntry):
            return self._submit_entry(keys, time_s)
        self.recallable_keys = ()
        self.arming.end_entry()
        return [Withdrawn("".join(keys), time_s)]

    def _close_follow_up(self, cause: Cause | None, time_s: float) -> list[Event]:
        """Drop any follow-up. Return Discarded if an entry is lost with it."""
        follow_up, self._follow_up = self._follow_up, None
        return [Discarded(cause, time_s)] if follow_up and follow_up.cause and cause else []

    def _submit_entry(self, keys: tuple[str, ...], time_s: float) -> list[Event]:
        self._failed_attempt = None
        self.submitted_keys = self.recallable_keys = () if self._is_pin_mode else keys
        self.arming.end_entry()
        return [Entry("".join(keys), time_s)]

    def _judge_attempt(self, attempt: Attempt) -> Verdict:
        return self._policy.judge_attempt(attempt, self._failed_attempt)

    def _remember_attempt(self, attempt: Attempt) -> None:
        """PIN mode keeps none, or the next speaker would have only its gaps to guess."""
        is_reliable = not any(token.may_be_edit for token in attempt.tokens)
        self._failed_attempt = attempt if is_reliable and not self._is_pin_mode else None

    def _expect_continuation(self, time_s: float) -> None:
        """An entry was lost at `time_s`. With a fixed length, its rest is too short to submit."""
        if not self._length:
            wait_s = thresholds.CONTINUATION_TIMEOUTS * self._timeout_s
            self._continuation_deadline_s = time_s + wait_s

    def _take_attempt(self) -> Attempt:
        """Return the current attempt, and start an empty one."""
        attempt, self._attempt = self._attempt, self._create_attempt()
        self._final_key = None
        return attempt

    def _create_attempt(self) -> Attempt:
        return Attempt(self._length, self._stretch, self._timeout_s)

    def _get_deadline_s(self) -> float:
        attempt, follow_up = self._attempt, self._follow_up
        if isinstance(follow_up, SupplyDigit) and attempt.has_keys:  # a second digit may follow
            return attempt.last_sound_s + min(follow_up.attempt.entry_gap_s, self._timeout_s)
        return attempt.get_deadline_s()
