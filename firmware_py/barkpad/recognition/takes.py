"""A recording of a key, and the labels that have a meaning of their own."""

from dataclasses import dataclass

from barkpad.audio.clip import Clip

KEYPAD_WORDS = "enter", "delete", "clear", "repeat", "wake", "sleep", "ignore"
ENTER, DELETE, CLEAR, REPEAT, WAKE, SLEEP, IGNORE = KEYPAD_WORDS
YES, NO = "yes", "no"  # commands only while the keypad awaits an answer


@dataclass(frozen=True, eq=False)
class Take:
    """One recording of one key. `name` says which, in messages: usually its file's name."""

    label: str
    clip: Clip
    name: str
