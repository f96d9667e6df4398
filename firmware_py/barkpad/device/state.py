"""Derives the device's mode from its parts, and draws the matching view on the panel."""

from barkpad.device.audio_input import AudioInput
from barkpad.device.enrolment import EnrolmentController
from barkpad.device.pin_lock import PinLock
from barkpad.device.vocabulary_loader import VocabularyLoader
from barkpad.events import Mode, State
from barkpad.keypad.entry import Keypad, KeypadState
from barkpad.keypad.interviewer import Interviewer
from barkpad.outputs import Outputs
from barkpad.panel import MASK, UNKNOWN_TOKEN, Panel, View


class StateTracker:
    """It only reads the parts that it is given. `pin_lock` is None outside PIN mode."""

    def __init__(
        self,
        panel: Panel,
        keypad: Keypad,
        interviewer: Interviewer,
        audio_input: AudioInput,
        loader: VocabularyLoader,
        enrolment: EnrolmentController,
        outputs: Outputs,
        pin_lock: PinLock | None,
    ) -> None:
        self._panel = panel
        self._keypad = keypad
        self._interviewer = interviewer
        self._audio_input = audio_input
        self._loader = loader
        self._enrolment = enrolment
        self._outputs = outputs
        self._pin_lock = pin_lock
        self.state = State(Mode.STARTING)

    def update(self, time_s: float) -> list[State]:
        """Redraw for the audio time `time_s`. Return the new state if it has changed."""
        previous_state = self.state
        self.state = State(self.draw(time_s), self._audio_input.error_message)
        return [self.state] if self.state != previous_state else []

    def draw(self, time_s: float) -> Mode:
        """Show the view for the audio time `time_s`, and return its mode."""
        mode = self._compute_mode(time_s)
        is_enrolling = mode is Mode.ENROLLING
        self._panel.show(self._build_enrolment_view() if is_enrolling else self._build_view(mode))
        return mode

    def _compute_mode(self, time_s: float) -> Mode:
        if self._audio_input.error_message:
            return Mode.NO_MICROPHONE
        if not self._loader.is_ready:
            return Mode.STARTING
        if self._enrolment.is_active:
            return Mode.ENROLLING
        if not self._outputs.is_switched_on:
            return Mode.SWITCHED_OFF
        if not self._loader.vocabulary.recogniser:
            return Mode.WANTS_ENROLLING
        if self._pin_lock and self._pin_lock.lockout_remaining_s:
            return Mode.LOCKED
        if self._audio_input.pipeline.is_muted:
            return Mode.MUTED
        return Mode.LISTENING if self._keypad.arming.is_armed_after(time_s) else Mode.ASLEEP

    def _build_view(self, mode: Mode) -> View:
        keys = tuple(
            (MASK if self._pin_lock else key) if key else UNKNOWN_TOKEN for key in self._keypad.keys
        )
        if self._keypad.state is KeypadState.ASKING:
            return View(mode, keys, note="waiting for your answer", is_question=True)
        if mode is Mode.WANTS_ENROLLING:
            return View(mode, keys, note="hold the button to enrol")
        question = self._interviewer.question
        return View(mode, keys, note=question.get_prompt() if question else "")

    def _build_enrolment_view(self) -> View:
        if not (prompt := self._enrolment.prompt):
            return View(Mode.ENROLLING, note="checking the takes")
        note = f"say it ({prompt.take} of {prompt.takes}); tap skips, hold cancels"
        if prompt.rival:
            note = f"sounds like {prompt.rival}: say it to redo it, or tap to keep it"
        return View(Mode.ENROLLING, (prompt.key,), prompt.take, note)
