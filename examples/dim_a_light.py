"""Set a light on GPIO 24 to a spoken percentage."""

import sys

from gpiozero import PWMLED

from barkpad import VoiceKeypad

with PWMLED(24) as light, VoiceKeypad(input=sys.argv[1] if sys.argv[1:] else None) as keypad:
    while entry := keypad.wait_for_entry():
        light.value = min(max(float(entry.text), 0), 100) / 100
        print(f"The light is at {light.value:.0%}.", flush=True)
