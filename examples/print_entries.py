"""Print each number that is spoken. Name a recording to hear that instead of the microphone."""

import sys

from barkpad import VoiceKeypad

with VoiceKeypad(input=sys.argv[1] if sys.argv[1:] else None) as keypad:
    keypad.when_key = lambda event: print("heard", event.key, flush=True)
    keypad.when_entry = lambda entry: print("number", entry.text, flush=True)
    keypad.wait()
