"""Add up spoken amounts, and say why if one was not taken."""

import sys
from decimal import Decimal

from barkpad import VoiceKeypad
from barkpad.events import Discarded, Entry, Withdrawn

total = Decimal()
with VoiceKeypad(input=sys.argv[1] if sys.argv[1:] else None) as keypad:
    for event in keypad:
        match event:
            case Entry(text):
                total += Decimal(text)
                print(f"+ {text} = {total}", flush=True)
            case Withdrawn(text):
                total -= Decimal(text)
                print(f"- {text} = {total}", flush=True)
            case Discarded(reason):
                print(f"Not added ({reason}).", flush=True)
