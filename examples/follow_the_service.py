"""Act on the installed service's entries, while it keeps the microphone and the panel."""

from barkpad import RunningKeypad

with RunningKeypad() as keypad:
    print("Following barkpad.", flush=True)
    while entry := keypad.wait_for_entry():
        print("Looking up part", entry.text, flush=True)
