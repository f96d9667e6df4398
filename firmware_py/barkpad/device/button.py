"""Carries out the button's actions: submit the entry, enrol, or undo a profile change."""

import logging
import math
from dataclasses import dataclass

from barkpad.device.enrolment import EnrolmentController, EnrolmentPlan
from barkpad.device.messages import Message, Notify, RegisterSelfNoise
from barkpad.device.pin_lock import PinLock
from barkpad.device.vocabulary_loader import VocabularyLoader
from barkpad.errors import BarkpadError
from barkpad.events import NotEnrolled
from barkpad.gesture import Gesture
from barkpad.keypad.entry import Keypad
from barkpad.keypad.gestures import Action, ButtonContext, GestureInterpreter
from barkpad.panel import Notification
from barkpad.recognition.events import RecognitionEvent
from barkpad.recognition.pipeline import RecognitionPipeline
from barkpad.settings import Settings

log = logging.getLogger(__name__)

_HOLD_NOTIFICATIONS = {
    Action.ENROL: Notification.HELD,
    Action.CANCEL: Notification.HELD,
    Action.ADD_VOICE: Notification.HELD_TO_ADD,
    Action.OFFER_UNDO: Notification.HELD_TO_UNDO,
}


@dataclass(frozen=True)
class ButtonConfig:
    # After an enrolment starts, undo needs no PIN: a bad profile may not recognise the PIN.
    undo_grace_period_s: float = 600.0
    speech_margin_s: float = 0.2  # a tap must precede a word by this much to be applied before it


class ButtonController:
    """`pin_lock` is None outside PIN mode. Times are seconds of audio."""

    def __init__(
        self,
        settings: Settings,
        keypad: Keypad,
        pipeline: RecognitionPipeline,
        loader: VocabularyLoader,
        enrolment: EnrolmentController,
        pin_lock: PinLock | None,
        config: ButtonConfig = ButtonConfig(),
    ) -> None:
        self._may_enrol = settings.enrolment.by_button
        self._keypad = keypad
        self._pipeline = pipeline
        self._loader = loader
        self._enrolment = enrolment
        self._pin_lock = pin_lock
        self._config = config
        self._interpreter = GestureInterpreter()
        self._signalled_hold_action: Action | None = None
        self._undo_deadline_s = -math.inf

    @property
    def has_pending_tap(self) -> bool:
        """Whether a tap is waiting for the word before it to be decoded."""
        return self._interpreter.has_pending_tap

    def cancel_pending_tap(self) -> None:
        self._interpreter.has_pending_tap = False

    def handle_gesture(self, gesture: Gesture, is_enabled: bool) -> list[Message]:
        """Apply `gesture`. Unless `is_enabled`, it triggers no action."""
        time_s, messages = self._pipeline.time_s, list[Message]()
        if gesture is Gesture.PRESS:
            self._keypad.arming.press(time_s)
        elif gesture is Gesture.RELEASE:
            self._keypad.arming.release(time_s)
        elif gesture is Gesture.STUCK:
            log.warning("The button is stuck down, and is ignored. Check it and its wiring.")
        if gesture in (Gesture.PRESS, Gesture.RELEASE):
            messages.append(RegisterSelfNoise(0.0))  # the click
        if is_enabled:
            action = self._interpreter.handle_gesture(gesture, time_s, self._get_context())
            messages += self._run_action(action)
        return messages

    def handle_speech(self, event: RecognitionEvent) -> list[Message]:
        """Apply any tap that preceded the word `event`, and record that there was speech."""
        messages = self._resolve_tap(event.start_s - self._config.speech_margin_s)
        self._interpreter.register_speech(event.end_s)
        return messages

    def advance(self, settled_s: float) -> list[Message]:
        """Signal a change in the hold's action, and apply a tap that is due.

        Every word that started before `settled_s` has been handled.
        """
        action = self._interpreter.get_hold_action(self._pipeline.time_s, self._get_context())
        previous_action, self._signalled_hold_action = self._signalled_hold_action, action
        if action and action != previous_action:
            return [Notify(_HOLD_NOTIFICATIONS[action]), *self._resolve_tap(settled_s)]
        return self._resolve_tap(settled_s)

    def _resolve_tap(self, settled_s: float) -> list[Message]:
        time_s, context = self._pipeline.time_s, self._get_context()
        return self._run_action(self._interpreter.resolve_tap(settled_s, time_s, context))

    def _get_context(self) -> ButtonContext:
        can_recognise = bool(self._loader.vocabulary.recogniser)
        return ButtonContext(
            is_enrolling=self._enrolment.is_active,
            is_push_to_talk=self._keypad.arming.by_button and can_recognise,
            is_mid_entry=self._keypad.has_keys,
        )

    def _run_action(self, action: Action | None) -> list[Message]:
        time_s = self._pipeline.time_s
        try:
            match action:
                case Action.SUBMIT:
                    return [*self._keypad.handle_tap(self._interpreter.pressed_s, time_s)]
                case Action.DISCARD_ENTRY:
                    return [*self._keypad.interrupt(time_s)]
                case Action.SKIP:
                    return self._enrolment.skip_key()
                case Action.CANCEL:
                    return self._enrolment.cancel()
                case Action.ENROL | Action.ADD_VOICE:
                    return self._prepare_enrolment(action is Action.ADD_VOICE)
                case Action.UNDO:
                    if time_s > self._undo_deadline_s:
                        self._check_permission()
                    self._enrolment.undo_latest_change()
        except BarkpadError as error:
            return [NotEnrolled(str(error))]
        return []

    def _prepare_enrolment(self, is_new_voice: bool) -> list[Message]:
        self._check_permission()
        # With several active profiles, the button cannot select which one to replace.
        is_new_voice |= self._enrolment.active_profile_count > 1
        plan = EnrolmentPlan(is_new_voice=is_new_voice and not self._loader.vocabulary.is_empty)
        messages = self._enrolment.prepare(plan)
        self._undo_deadline_s = self._pipeline.time_s + self._config.undo_grace_period_s
        return messages

    def _check_permission(self) -> None:
        """Raise BarkpadError unless the button may change a profile now."""
        if not self._may_enrol:
            raise BarkpadError("Enrolment by button is turned off. Use `barkpad enroll`.")
        # An enrolment replaces the owner's takes, so PIN mode requires authentication for it.
        lock = self._pin_lock
        if lock and not (lock.is_recently_granted or self._loader.vocabulary.is_empty):
            raise BarkpadError("In PIN mode, give the PIN before holding the button to enrol.")
