"""Display-independent descriptions of what the panel shows."""

from typing import NamedTuple

from barkpad.events import Mode

LedStates = tuple[int, ...]  # from the left: a segment mask for each digit, or 0 or 1 for each LED

UNKNOWN_TOKEN = "?"
MASK = "•"
"""Replaces each key of a PIN, so that the panel never receives the digits."""


class View(NamedTuple):
    """The mode, and the keys of the entry so far or the one key being prompted."""

    mode: Mode
    keys: tuple[str, ...] = ()
    take: int = 0  # while enrolling: the number of the next take, from 1
    note: str = ""  # a short message, shown only in a terminal
    is_question: bool = False  # `keys` await confirmation, so all of them are shown


class DisplayFrame(NamedTuple):
    """The panel at one instant: the `display`, the `status` LED and a terminal `caption`."""

    display: LedStates
    status: bool
    caption: str
