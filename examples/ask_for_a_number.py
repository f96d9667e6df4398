"""Wait up to half a minute for one number, as `input()` would for a typed one."""

import sys

from barkpad import VoiceKeypad

with VoiceKeypad(input=sys.argv[1] if sys.argv[1:] else None) as keypad:
    print('Say a number, then "enter".', flush=True)
    entry = keypad.wait_for_entry(timeout=30)

print(f"You said {entry.text}." if entry else "No number came.")
