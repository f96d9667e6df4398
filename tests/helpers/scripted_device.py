"""Runs the real Device on a script of recognition events, with no audio or model.

The script's words are those of `keypad_script`. `+2` is 2 s of silence, and `+-0.7` removes the gap
between two words.
"""

from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from barkpad.device import Device
from barkpad.device.vocabulary import Vocabulary
from barkpad.events import to_json
from barkpad.outputs import open_outputs
from barkpad.settings.load import build_settings, parse_question
from helpers.device import filter_events
from helpers.keypad_script import WORD_S, parse_event

_LABELS = (*"0123456789.-", "enter", "delete", "clear", "repeat", "yes", "no", "north")
_GAP_S = 0.7


class _ScriptedPipeline:
    """Has the interface of RecognitionPipeline, and returns `next_events` for any samples."""

    rate, time_s, settled_s, floor_db = 16_000, 0.0, 0.0, -60.0
    is_open = in_speech = is_muted = False
    next_events = ()

    def open(self, _):
        self.is_open = True

    def close(self):
        self.is_open = False

    def set_recogniser(self, _):
        pass

    def feed(self, *_, **__):
        events, self.next_events = self.next_events, ()
        return events

    flush = feed


class ScriptedDevice:
    """`sections` are settings. Outputs are synchronous."""

    def __init__(self, **sections):
        settings, self.events = build_settings(sections), []
        recogniser = SimpleNamespace(labels=_LABELS, prepare=lambda _: None)
        self.outputs = open_outputs(settings)
        self.outputs.is_synchronous = True
        with patch("barkpad.device.device.RecognitionPipeline", _ScriptedPipeline):
            self.device = Device(
                settings,
                Vocabulary(recogniser, _LABELS, is_empty=True),
                lambda event: self.events.append(to_json(event)),
                outputs=self.outputs,
            )
        self.device.open(16_000, "usb")

    def ask(self, **arguments):
        return self.device.ask(parse_question(arguments))

    def play(self, script):
        """Decode the words of `script` in one batch, which ends with a gap."""
        pipeline, events = self.device.pipeline, []
        for item in script.split():
            if item.startswith("+"):
                pipeline.time_s += float(item[1:])
            else:
                events.append(parse_event(item, pipeline.time_s))
                pipeline.time_s += WORD_S + _GAP_S
        pipeline.next_events, pipeline.settled_s = events, pipeline.time_s
        self.device.feed(np.zeros(0, np.float32))
        return self

    def get_events(self, event_name, field=None):
        return filter_events(self.events, event_name, field)
