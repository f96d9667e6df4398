"""Runs the whole device on mock GPIOs and audio time, without real waiting."""

from collections import deque
from contextlib import ExitStack

import numpy as np
from gpiozero.pins.mock import MockFactory

from barkpad.audio.resample import resample
from barkpad.demo import voice
from barkpad.device import Device
from barkpad.events import to_json
from barkpad.outputs import open_outputs
from barkpad.panel import open_panel
from barkpad.profiles.library import Library
from barkpad.settings.load import parse_settings
from barkpad.worker import InlineWorker

BUTTON, STATUS, BUZZER, RELAY = 17, 27, 22, 23
SEGMENTS = dict(zip("abcdefg", (5, 6, 13, 16, 26, 12, 25), strict=True))
SHAPES = {
    "0": "abcdef", "1": "bc", "2": "abdeg", "3": "abcdg", "4": "bcfg", "5": "acdfg",
    "6": "acdefg", "7": "abc", "8": "abcdefg", "9": "abcdfg",
    "hold": "bcefg", "no microphone": "ceg", "refused": "abeg", "mask": "cdeg", "muted": "cde",
}  # fmt: skip
WIRING = f"""
[panel]
display = "digit"
segment_gpios = {list(SEGMENTS.values())}
button_gpio = {BUTTON}
status_gpio = {STATUS}
hold_s = 1
"""
PIN_MODE = f"[pin]\nenabled = true\nrelay_gpio = {RELAY}\n"

_BLOCK_SIZE = 640
_REFLECTION_GAINS = {0: 1.0, 700: 0.5, 1800: -0.3, 3199: 0.1}  # by delay in samples


def read_lit_segments(is_high):
    """Return the lit segments, such as "abc"."""
    return "".join(name for name, gpio in SEGMENTS.items() if is_high(gpio))


def filter_events(events, event_name, field=None):
    return [event[field] if field else event for event in events if event["event"] == event_name]


class PausableWorker(InlineWorker):
    """While `is_paused`, jobs wait for `finish`, which simulates a slow board."""

    def __init__(self):
        self.is_paused = False
        self._jobs = deque()

    @property
    def pending_count(self):
        return len(self._jobs)

    def submit(self, *job):
        self._jobs.append(job)
        if not self.is_paused:
            self.finish()

    def finish(self):
        while self._jobs:
            super().submit(*self._jobs.popleft())


class RoomSpeaker:
    """A fake Loudspeaker, whose output reaches the microphone with a delay and reflections.

    The first `muted_s` of each sound is silent. The attributes may change between sounds.
    """

    error_message = room = None

    def __init__(self, gain=0.5, delay_s=0.2, muted_s=0.0):
        self.gain, self.delay_s, self.muted_s = gain, delay_s, muted_s
        self._clip, self._ends_s = None, 0.0

    @property
    def is_idle(self):
        return not self._clip and self.room.now_s >= self._ends_s

    def launch(self):
        return True

    def play(self, clip):
        self._clip = clip

    def poll(self):
        clip, self._clip = self._clip, None
        if clip:
            self._ends_s = self.room.now_s + clip.duration_s
            samples = resample(clip, voice.RATE).samples
            samples = samples * (np.arange(len(samples)) >= self.muted_s * voice.RATE)
            for offset, gain in _REFLECTION_GAINS.items():
                padding = (round(self.delay_s * voice.RATE) + offset, 0)
                self.room.mix_in(np.pad(self.gain * gain * samples, padding))
        return bool(clip)


class WiredDevice:
    """`settings` is TOML to put before the wiring. With `buzzer`, the microphone hears it."""

    def __init__(self, profile, settings="", buzzer=False, speaker=None):
        self.events = []
        self.shown = []
        self.notifications = []
        if speaker:
            speaker.room = self
        self.beeps = []
        self.now_s = 0.0
        self._noise = np.random.default_rng(1)
        self._pins = MockFactory()
        self._pins.reset()
        self._stack = ExitStack()
        self._mixed_in = np.zeros(0, np.float32)
        parsed = parse_settings(settings + WIRING + (f"buzzer_gpio = {BUZZER}" if buzzer else ""))
        self.panel = self._stack.enter_context(
            open_panel(parsed, clock=lambda: self.now_s, factory=self._pins)
        )
        self._notify, self.panel.notify = self.panel.notify, self._record_notification
        self.device = Device(
            parsed,
            Library(profile),
            lambda event: self.events.append(to_json(event)),
            panel=self.panel,
            outputs=self._stack.enter_context(open_outputs(parsed)),
            speaker=speaker,
            new_worker=PausableWorker,
        )
        self.device.open(voice.RATE, "usb")
        self.wait(1.0)

    def close(self):
        self._stack.close()

    @property
    def state(self):
        return self.device.state.state

    def get_events(self, event_name, field=None):
        return filter_events(self.events, event_name, field)

    def count_pulses(self, gpio):
        return sum(bool(change.state) for change in self._pins.pin(gpio).states)

    def play(self, samples, noise_db=voice.NOISE_DB):
        for start in range(0, len(samples), _BLOCK_SIZE):
            block = np.array(samples[start : start + _BLOCK_SIZE], np.float32)
            if noise_db is not None:
                block += self._noise.standard_normal(len(block), np.float32) * 10 ** (noise_db / 20)
            extra, self._mixed_in = np.split(self._mixed_in, [len(block)])
            block[: len(extra)] += extra
            self.now_s += len(block) / voice.RATE
            self.device.feed(block)
            segments = read_lit_segments(lambda gpio: self._pins.pin(gpio).state)
            if self.shown[-1:] != [segments]:
                self.shown.append(segments)

    def wait(self, seconds, noise_db=voice.NOISE_DB):
        self.play(np.zeros(round(seconds * voice.RATE)), noise_db)

    def say(self, labels, gap_s=0.7, wait_after_s=1.0):
        self.play(voice.render_speech(labels, gap_s=gap_s, margin_s=0, noise_db=None).samples)
        self.wait(wait_after_s)

    def answer(self, label, takes=range(4), gain=1.0):
        """Give enrolment takes, with time for each prompt."""
        for take in takes:
            self.play(np.clip(voice.load_word_clips(label)[take].samples * gain, -1, 1))
            self.wait(1.3)

    def set_button(self, down, click=True):
        pin = self._pins.pin(BUTTON)
        for level in (down, not down, down):  # it bounces
            (pin.drive_low if level else pin.drive_high)()
        if click:
            self.mix_in(self._noise.standard_normal(960) * 0.3 * np.exp(-np.arange(960) / 200))

    def press(self, seconds, wait_after_s=0.8):
        self.set_button(True)
        self.wait(seconds)
        self.set_button(False)
        self.wait(wait_after_s)

    def tap(self):
        self.press(0.16)

    def hold(self):
        self.press(1.4)

    def mix_in(self, samples):
        mixed = np.zeros(max(len(samples), len(self._mixed_in)), np.float32)
        mixed[: len(samples)] += samples
        mixed[: len(self._mixed_in)] += self._mixed_in
        self._mixed_in = mixed

    def _record_notification(self, notification, *arguments, **options):
        self.notifications.append(notification)
        if length_s := self._notify(notification, *arguments, **options):
            self.beeps.append(length_s)
        times_s = np.arange(round(length_s * voice.RATE)) / voice.RATE
        self.mix_in(0.2 * np.sign(np.sin(2 * np.pi * 2300 * times_s)))
        return length_s
