"""Decides what the loudspeaker says for each event and notification, and when."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from barkpad import events
from barkpad.device.announcer import Announcer
from barkpad.device.phrases import Phrase, PromptToken, SpokenText
from barkpad.events import Cause, Event, Mode, Reason
from barkpad.keypad.entry import Keypad
from barkpad.panel import Notification
from barkpad.recognition.takes import ENTER, NO, REPEAT, SLEEP, WAKE, YES
from barkpad.settings import Settings

_NOTIFICATION_PHRASES = {
    Notification.SUBMITTED: Phrase.SENT,
    Notification.OUT_OF_TOLERANCE: Phrase.OUT_OF_TOLERANCE,
    Notification.UNDELIVERED: Phrase.NOT_SENT,
    Notification.WITHDRAWN: Phrase.WITHDRAWN,
    Notification.NOT_WITHDRAWN: Phrase.NOT_WITHDRAWN,
    Notification.GRANTED: Phrase.GRANTED,
    Notification.DENIED: Phrase.DENIED,
    Notification.HELD: Phrase.LET_GO,
    Notification.HELD_TO_ADD: Phrase.ADD_VOICE,
    Notification.HELD_TO_UNDO: Phrase.UNDO,
    Notification.TAKE_POOR: Phrase.POOR_TAKE,
    Notification.FAILED: Phrase.NOT_SAVED,
}


@dataclass(frozen=True)
class SpokenFeedbackConfig:
    silence_timeout_s: float = 3.0  # how long queued speech waits for the input to fall silent
    enrolment_prompt_interval_s: float = 6.0  # an unanswered prompt is repeated after this


class SpokenFeedback:
    """Queues speech on `announcer`. It only reads `keypad`. Times are seconds of audio."""

    def __init__(
        self,
        announcer: Announcer,
        keypad: Keypad,
        settings: Settings,
        config: SpokenFeedbackConfig = SpokenFeedbackConfig(),
    ) -> None:
        self._announcer = announcer
        self._keypad = keypad
        self._config = config
        self._is_pin_mode = settings.pin.enabled
        self._read_back = "off" if self._is_pin_mode else settings.speaker.read_back
        self._is_offer_pending = self._was_entry_read = self._has_signalled_miss = False
        self._is_urgent = False  # the queued speech may play in the middle of an entry
        self._playable_since_s = 0.0
        self._has_signalled_audio_loss = False
        self._mode = Mode.STARTING
        self._enrolment_prompt: list[PromptToken] = []  # while it is unanswered
        self._question_prompt: SpokenText | None = None  # while it is unanswered
        self._idle_futures: list[Future[None]] = []
        self._last_playback_s = 0.0
        self._follows_poor_take = False
        self._mode_phrases = {Mode.LOCKED: Phrase.LOCKED, Mode.NO_MICROPHONE: Phrase.NO_MICROPHONE}
        if not (keypad.arming.by_word or keypad.arming.by_button):  # else keys follow at once
            self._mode_phrases[Mode.ASLEEP] = Phrase.ASLEEP

    @property
    def is_busy(self) -> bool:
        return self._announcer.is_busy

    def resolve_when_idle(self, future: Future[None]) -> None:
        """Set the result of `future` once all queued speech has been played, or has failed."""
        self._idle_futures.append(future)

    def advance(self, time_s: float, in_speech: bool) -> None:
        """Play queued speech, unless an entry is under way or the input is `in_speech`."""
        announcer, config = self._announcer, self._config
        if announcer.is_busy:
            self._last_playback_s = time_s
        elif not in_speech and time_s - self._last_playback_s > config.enrolment_prompt_interval_s:
            self._say(*self._enrolment_prompt)
        is_playable = self._is_urgent or self._read_back == "keys" or not self._keypad.has_keys
        if not (is_playable and announcer.has_queued_tokens):
            self._playable_since_s = time_s
        has_timed_out = time_s - self._playable_since_s > config.silence_timeout_s
        announcer.advance(is_playable and (has_timed_out or not in_speech))
        self._is_urgent &= announcer.has_queued_tokens
        while self._idle_futures and not announcer.is_busy:
            self._idle_futures.pop().set_result(None)

    def handle_notification(self, notification: Notification, keys: Sequence[str]) -> None:
        """Queue the phrase for `notification`, after the entry `keys` if they are to be read."""
        should_read_keys = self._read_back == "entry" and not self._was_entry_read
        if notification is Notification.DENIED and self._mode is Mode.LOCKED:
            self._say(Phrase.LOCKED)
        elif notification is Notification.ANSWERED:
            self._say(*(keys if should_read_keys else ()))
        elif phrase := _NOTIFICATION_PHRASES.get(notification):
            self._say(*(keys if should_read_keys else ()), phrase)

    def handle_event(self, event: Event) -> None:
        """Queue the speech for `event`, if it has any."""
        if not isinstance(event, events.Level | events.State):
            self._enrolment_prompt = []
        if isinstance(event, events.Entry | events.Answered | events.Discarded | events.Withdrawn):
            self._close_follow_up()
        if isinstance(event, events.Asked | events.Answered | events.Unanswered):
            self._announcer.discard_tokens(lambda token: token is self._question_prompt)
        match event:
            case events.Key() | events.Refusal():
                self._handle_word(event)
            case events.ReadBack(keys, confirming) if not self._is_pin_mode:
                self._is_offer_pending = confirming
                self._read_keys(keys, *[Phrase.CONFIRM] * confirming)
            case events.DigitRequest(keys):
                self._read_keys(keys, Phrase.WHICH_DIGIT)
            case events.WithdrawalOffer(keys):
                self._read_keys(keys, Phrase.WITHDRAW)
            case events.Discarded(Cause.DECLINED):
                self._say(Phrase.CANCELLED)
            case events.Discarded(Cause.OUT_OF_RANGE):
                self._say(Phrase.OUT_OF_RANGE)
            case events.Asked(prompt) if prompt:
                self._question_prompt = SpokenText(prompt)
                self._say(self._question_prompt)
            case events.Unanswered(field=str()):
                self._say(Phrase.LOST)
            case events.Announcement(text):
                self._say(SpokenText(text))
            case events.Discarded(reason, at_s) if reason not in (Cause.CLEARED, Cause.REPLACED):
                needs_clear = self._keypad.expects_continuation(at_s)
                self._say(Phrase.LOST, *[Phrase.SAY_CLEAR] * needs_clear)
            case events.Prompt(key, rival=str(rival)):
                self._say(key, Phrase.SOUNDS_LIKE, rival)
            case events.Prompt(key, take):
                self._enrolment_prompt = [Phrase.SAY, key]
                self._say(*(self._enrolment_prompt if take == 1 else [Phrase.AGAIN]))
            case events.Skipped(key) if self._follows_poor_take:  # the user did not ask to skip it
                self._say(key, Phrase.NOT_SAVED)
            case events.Enrolled():
                self._say(Phrase.SAVED)
            case events.Undone():
                self._say(Phrase.UNDONE)
            case events.State(mode) if mode is not self._mode:
                if mode in self._mode_phrases:
                    self._say(self._mode_phrases[mode])
                elif self._mode in self._mode_phrases and mode is Mode.LISTENING:
                    self._say(Phrase.AWAKE)
                self._mode = mode
        self._follows_poor_take = isinstance(event, events.PoorTake)

    def _handle_word(self, word: events.Key | events.Refusal) -> None:
        match word:
            case events.Key(key):
                self._has_signalled_audio_loss = False
                if self._read_back == "keys" and key not in (ENTER, REPEAT, SLEEP, WAKE, YES, NO):
                    self._say(key)
            case events.Refusal(Reason.AUDIO_LOST) if not self._has_signalled_audio_loss:
                self._has_signalled_audio_loss = True  # or background speech would repeat it
                self._say(Phrase.MISSED)
            case events.Refusal(Reason.IGNORED | Reason.NOT_ARMED | Reason.AUDIO_LOST):
                pass
            case events.Refusal() if self._read_back == "keys":
                if self._keypad.has_keys or word.likeliest:
                    self._say(Phrase.MISSED)
        if self._read_back == "entry":
            self._signal_miss()

    def _read_keys(self, keys: Sequence[str | None], *question: Phrase) -> None:
        """Queue `keys`, with "missed" for each None, and then `question`."""
        if self._is_urgent:  # this supersedes the read-back or "missed" that is still queued
            self._announcer.discard_tokens(_is_about_entry)
        self._is_urgent = True
        tokens: list[PromptToken] = [key or Phrase.MISSED for key in keys] or [Phrase.EMPTY]
        self._say(*tokens, *question)

    def _close_follow_up(self) -> None:
        """The entry has ended, so a follow-up question that is still queued must not be played."""
        self._was_entry_read = self._is_offer_pending and not self._is_urgent
        self._is_offer_pending = False
        if self._is_urgent:
            self._announcer.discard_tokens(_is_about_entry)
            self._is_urgent = False

    def _signal_miss(self) -> None:
        """Say "missed" once for each long entry, without waiting for its end."""
        has_miss = self._keypad.has_early_miss
        if has_miss and not self._has_signalled_miss:
            self._is_urgent = True
            if not self._has_signalled_audio_loss:  # else it is already queued
                self._say(Phrase.MISSED)
        self._has_signalled_miss = has_miss

    def _say(self, *tokens: PromptToken) -> None:
        """Queue `tokens`. All speech passes through here, so that PIN mode speaks no label."""
        if self._is_pin_mode:
            tokens = tuple(Phrase.NEXT_KEY if isinstance(token, str) else token for token in tokens)
        self._announcer.say(*tokens)


def _is_about_entry(token: PromptToken) -> bool:
    """Whether `token` is obsolete once the entry has changed. A prompt or a warning is not."""
    return not isinstance(token, SpokenText) and token is not Phrase.OUT_OF_TOLERANCE
