"""Drives a Keypad with a script of recognition events, with no audio.

| Item | Meaning |
|---|---|
| `4`, `4~0.6` | A key, with a confidence of 1 or 0.6 |
| `4~0.6/9~0.3` | The same, with an alternative; `_` is the blank label |
| `?`, `?4`, `?4~0.5` | A refusal; one whose likeliest key is 4; the same with a posterior |
| `4-` | Half of a key's word, and a gap of 0.2 s |
| `ignored`, `lost`, `talk` | Refusals with those reasons |
| `press`, `release`, `tap` | The button |
| `gap` | An interruption of the audio |
| `+2` | 2 s more of silence |
"""

from barkpad.events import Discarded, Entry, Key, ReadBack, Reason, Refusal
from barkpad.keypad.entry import Keypad
from barkpad.settings import KeypadSettings, PinSettings, Settings

WORD_S, DELAY_S = 0.4, 0.2
REASONS = {"ignored": Reason.IGNORED, "lost": Reason.AUDIO_LOST, "talk": Reason.TOO_LONG}


def parse_event(item, start_s):
    times = (start_s, start_s + WORD_S, start_s + WORD_S + DELAY_S)
    if item in REASONS:
        return Refusal(REASONS[item], *times)
    parts = [part.partition("~") for part in item.removeprefix("?").split("/")]
    posteriors = {label.strip("_"): float(value) for label, _, value in parts if value}
    label = parts[0][0].strip("_")
    if item.startswith("?"):
        return Refusal(Reason.UNKNOWN, *times, label or None, posteriors)
    return Key(label, *times, posteriors.get(label, 1.0), posteriors)


def play_script(script, gap_s=0.7, pin_mode=False, has_speaker=False, is_enrolled=False, **rules):
    """Return the keypad and its events. `rules` are settings of the keypad section."""
    keypad = Keypad(Settings(keypad=KeypadSettings(**rules), pin=PinSettings(enabled=pin_mode)))
    keypad.has_speaker, keypad.is_enrolled = has_speaker, is_enrolled
    now_s, events = 0.0, []
    for item in script.split():
        if item.startswith("+") and item != "+":
            now_s += float(item)
        elif item in ("press", "release"):
            getattr(keypad.arming, item)(now_s)
        elif item == "tap":
            events += keypad.handle_tap(now_s, now_s)
        elif item == "gap":
            events += keypad.interrupt(now_s)
        elif item.endswith("-") and item != "-":
            fragment = Key(item[:-1], now_s, now_s + WORD_S / 2, now_s + WORD_S, 1.0)
            events += keypad.handle_recognition_event(fragment)
            now_s = fragment.end_s + 0.2
        else:
            events += keypad.handle_recognition_event(parse_event(item, now_s))
            now_s += WORD_S + gap_s
    return keypad, events


def run_script(script, event_type=object, **options):
    """Return the events of `event_type`, once every timeout has passed."""
    keypad, events = play_script(script, **options)
    return [event for event in events + keypad.advance(1e6) if isinstance(event, event_type)]


def get_entries(script, **options):
    return [event.text for event in run_script(script, Entry, **options)]


def get_causes(script, **options):
    return [event.reason for event in run_script(script, Discarded, **options)]


def get_offers(script, **options):
    read_backs = run_script(script, ReadBack, **options)
    return ["".join(event.keys) for event in read_backs if event.confirming]
