"""Maps the button's gestures to actions. Times are seconds of audio."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from barkpad.gesture import Gesture


@dataclass(frozen=True)
class GestureConfig:
    # Under push-to-talk any press may be for speech. Only a press shorter than the first of these
    # is a tap, and only a hold that starts within the second of a tap enrols.
    max_push_to_talk_tap_s: float = 0.6
    max_tap_to_hold_s: float = 1.5
    max_tap_delay_s: float = 3.0  # if noise delays a tap for longer, the entry is discarded
    word_onset_margin_s: float = 0.2  # a tap waits for any word that began this long before it
    # Measured from the moment when a press becomes a hold.
    add_voice_hold_s: float = 4.0
    undo_hold_s: float = 8.0
    undo_confirmation_timeout_s: float = 8.0


class Action(Enum):
    SUBMIT = auto()
    DISCARD_ENTRY = auto()
    SKIP = auto()
    CANCEL = auto()
    ENROL = auto()
    ADD_VOICE = auto()
    OFFER_UNDO = auto()  # a tap must follow, so that an object left on the button undoes nothing
    UNDO = auto()


class ButtonContext(NamedTuple):
    """The device state that a gesture's action depends on."""

    is_enrolling: bool
    is_push_to_talk: bool
    is_mid_entry: bool


class GestureInterpreter:
    """`pressed_s` is the time of the latest press. A pending tap waits for `resolve_tap`."""

    def __init__(self, config: GestureConfig = GestureConfig()) -> None:
        self._config = config
        self.pressed_s = self._tapped_s = self._undo_offered_s = -math.inf
        self._hold_start_s: float | None = None
        self._has_speech = self._follows_tap = False
        self._is_slow_tap = False  # in the middle of an entry, a hold counts as a tap
        self.has_pending_tap = False

    def register_speech(self, end_s: float) -> None:
        """Record a word that ended at `end_s`."""
        self._has_speech |= end_s > self.pressed_s

    def handle_gesture(
        self, gesture: Gesture, time_s: float, context: ButtonContext
    ) -> Action | None:
        """Return the action to take now. SUBMIT comes later, from `resolve_tap`."""
        is_slow_tap = context.is_mid_entry and not context.is_push_to_talk
        match gesture:
            case Gesture.PRESS:
                self.pressed_s, self._hold_start_s, self._has_speech = time_s, None, False
                self._follows_tap = time_s - self._tapped_s < self._config.max_tap_to_hold_s
                self._is_slow_tap = is_slow_tap
            case Gesture.HELD:
                self._hold_start_s = time_s
                self._is_slow_tap |= is_slow_tap
            case Gesture.TAP:
                return self._handle_tap(time_s, context)
            case Gesture.HOLD:
                action, self._hold_start_s = self.get_hold_action(time_s, context), None
                if action is Action.OFFER_UNDO:
                    self._undo_offered_s = time_s
                return self._handle_tap(time_s, context) if self._is_slow_tap else action
            case Gesture.STUCK:
                self._hold_start_s = None
        return None

    def get_hold_action(self, time_s: float, context: ButtonContext) -> Action | None:
        """Return the action of the hold in progress, if the button were released at `time_s`."""
        if self._hold_start_s is None or self._is_slow_tap:
            return None
        if context.is_enrolling:
            return Action.CANCEL
        if context.is_push_to_talk and (self._has_speech or not self._follows_tap):
            return None
        hold_s = time_s - self._hold_start_s
        if hold_s >= self._config.undo_hold_s:
            return Action.OFFER_UNDO
        return Action.ENROL if hold_s < self._config.add_voice_hold_s else Action.ADD_VOICE

    def resolve_tap(self, settled_s: float, time_s: float, context: ButtonContext) -> Action | None:
        """Return the pending tap's action, once no earlier word remains to be decoded.

        Every word that started before `settled_s` has been handled.
        """
        config = self._config
        if not self.has_pending_tap or settled_s <= self._tapped_s - config.word_onset_margin_s:
            return None
        self.has_pending_tap = False
        if context.is_push_to_talk and self._has_speech:
            return None
        is_stale = time_s - self._tapped_s > config.max_tap_delay_s
        return Action.DISCARD_ENTRY if is_stale else Action.SUBMIT

    def _handle_tap(self, time_s: float, context: ButtonContext) -> Action | None:
        config = self._config
        if context.is_enrolling:
            return Action.SKIP
        is_undo_offered = time_s - self._undo_offered_s < config.undo_confirmation_timeout_s
        if is_undo_offered and not context.is_mid_entry:
            self._undo_offered_s = -math.inf
            return Action.UNDO
        is_short = time_s - self.pressed_s < config.max_push_to_talk_tap_s
        if not context.is_push_to_talk or (is_short and not self._has_speech):
            self._tapped_s, self.has_pending_tap = time_s, True
        return None
