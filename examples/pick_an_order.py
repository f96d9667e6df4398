"""Guide a picker through an order. Name a recording to use it instead of the microphone."""

import sys

from barkpad import VoiceKeypad

# Each bin's location, the check digits on its label, and the quantity to pick.
ORDER = [("aisle 3, bin 12", "47", 5), ("aisle 4, bin 2", "08", 12)]

with VoiceKeypad(input=sys.argv[1] if sys.argv[1:] else None) as keypad:
    for location, check_digits, quantity in ORDER:
        prompt = f"Go to {location}. Check digits?"
        while keypad.ask(prompt, length=2) not in (check_digits, None):
            keypad.say("Wrong bin.")
        picked = keypad.ask(f"Pick {quantity}. How many?", maximum=quantity, pattern=r"\d+")
        damaged = keypad.ask("Damaged?", words=["yes", "no"])
        if damaged is None:
            sys.exit("The recording ended before the order did.")
        print(f"{location}: picked {picked} of {quantity}, damaged: {damaged}", flush=True)
    keypad.say("Order complete.")
