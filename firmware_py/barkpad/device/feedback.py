"""Derives the panel's and the loudspeaker's notifications from events, so they cannot disagree."""

import math

from barkpad import events
from barkpad.device.messages import Notify
from barkpad.device.spoken import SpokenFeedback
from barkpad.events import Cause, Discarded, Event, Prompt, Reason, Refusal
from barkpad.keypad.thresholds import ENTRY_GAP_S
from barkpad.panel import Notification, Panel

_NOTIFICATIONS: dict[type[Event], Notification] = {
    events.Key: Notification.KEY,
    events.Refusal: Notification.REFUSED,
    events.Discarded: Notification.DISCARDED,
    events.Undelivered: Notification.UNDELIVERED,
    events.DigitRequest: Notification.QUESTION,
    events.WithdrawalOffer: Notification.WITHDRAWAL_OFFER,
    events.NotWithdrawn: Notification.NOT_WITHDRAWN,
    events.OutOfTolerance: Notification.OUT_OF_TOLERANCE,
    events.Denied: Notification.DENIED,
    events.GoodTake: Notification.TAKE_GOOD,
    events.PoorTake: Notification.TAKE_POOR,
    events.Enrolled: Notification.SAVED,
    events.NotEnrolled: Notification.FAILED,
    events.Undone: Notification.SAVED,
}


class Feedback:
    """`spoken` is None without a loudspeaker. With `is_pin_mode`, captions are redacted."""

    def __init__(self, panel: Panel, spoken: SpokenFeedback | None, *, is_pin_mode: bool) -> None:
        self._panel = panel
        self._spoken = spoken
        self._is_pin_mode = is_pin_mode
        self._refusal_run_end_s = -math.inf

    def handle_event(self, event: Event) -> list[Notify]:
        """Queue any speech for `event`, and return its notification, if it has one."""
        if self._spoken:
            self._spoken.handle_event(event)
        is_silent = False
        match event:
            case Refusal(Reason.IGNORED | Reason.NOT_ARMED):
                return []
            case Discarded(Cause.CLEARED | Cause.REPLACED):  # the key that caused it was signalled
                return []
            case Refusal():  # only the first of a run beeps, or background speech would never stop
                is_silent = event.start_s < self._refusal_run_end_s
                self._refusal_run_end_s = event.end_s + ENTRY_GAP_S
            case events.Key():
                self._refusal_run_end_s = -math.inf
            case events.ReadBack(confirming=True):
                return [Notify(Notification.QUESTION)]
            case events.Answered(keys=keys):
                return [Notify(Notification.ANSWERED, keys=keys)]
            case events.Unanswered(reason, field=str()):
                return [Notify(Notification.DISCARDED, reason)]
            case Prompt(rival=str()):
                return [Notify(Notification.CONFUSABLE, f"{event.key} and {event.rival}")]
        if not (notification := _NOTIFICATIONS.get(type(event))):
            return []
        public_event = events.redact_event(event) if self._is_pin_mode else event
        return [Notify(notification, getattr(public_event, "reason", ""), is_silent=is_silent)]

    def notify(self, command: Notify) -> float:
        """Show and speak a notification. Return the duration of its beep in seconds, or 0."""
        is_silent = command.is_silent
        if self._spoken:
            self._spoken.handle_notification(command.notification, command.keys)
            is_silent |= self._spoken.is_busy  # a beep during playback would count as speech
        return self._panel.notify(
            command.notification, command.note, tuple(command.keys), is_silent=is_silent
        )
