"""The display pattern of each mode, and the pattern and beep of each notification."""

from enum import Enum
from typing import NamedTuple

from barkpad.events import Mode

TICK_S = 0.125


class DisplayPattern(NamedTuple):
    """What each display type shows for a mode or a notification.

    `letter` is for one digit, and `word` for four. `leds` and `status` repeat, with one character
    per tick of TICK_S. `leds` is four LEDs in hexadecimal, lit only as b to f, which no digit uses.
    """

    letter: str
    word: str
    leds: str
    status: str
    is_blinking: bool = False  # whether the display, and a key on the LEDs, follow `status`


class Beep(NamedTuple):
    """`tone_count` tones of `tone_s`, with gaps as long between them."""

    tone_count: int
    tone_s: float

    @property
    def duration_s(self) -> float:
        return (2 * self.tone_count - 1) * self.tone_s


MODE_PATTERNS = {
    Mode.STARTING: DisplayPattern(" ", " ", "b0d0", "1100"),
    Mode.SWITCHED_OFF: DisplayPattern("-", "off", "e" + "0" * 23, "11" + "0" * 22),
    Mode.LISTENING: DisplayPattern("_", "_", "c" + "0" * 15, "1"),
    Mode.ASLEEP: DisplayPattern("_", "_", "0", "1" + "0" * 23, is_blinking=True),
    Mode.ENROLLING: DisplayPattern("=", "====", "eeee00", "111100", is_blinking=True),
    Mode.WANTS_ENROLLING: DisplayPattern("h", "hold", "f" * 8 + "0" * 8, "1" * 8 + "0" * 8),
    Mode.NO_MICROPHONE: DisplayPattern("n", "noin", "f0f" + "0" * 9, "101" + "0" * 9),
    Mode.MUTED: DisplayPattern("u", "hush", "f0f0f" + "0" * 11, "10101" + "0" * 11),
    Mode.LOCKED: DisplayPattern("l", "loc ", "f" * 15 + "0", "1" * 15 + "0"),
}


class Notification(Enum):
    """A transient signal. Its `pattern` overlays the view for `tick_count` ticks."""

    # The next word may already have begun, so a key makes no sound, and a refusal only a tick.
    KEY = "key", DisplayPattern(" ", " ", "0", "0"), 1
    REFUSED = "refused", DisplayPattern("?", "????", "bd", "01"), 6, Beep(1, 0.02)
    SUBMITTED = "submitted", DisplayPattern("^", "^^^^", "f", "0011"), 12, Beep(1, 0.15)
    UNDELIVERED = "not delivered", DisplayPattern("f", "fail", "f0", "01"), 16, Beep(3, 0.06)
    DISCARDED = "discarded", DisplayPattern("-", "----", "fec0", "0"), 4, Beep(2, 0.04)
    QUESTION = "question", DisplayPattern("c", "conf", "ce", "01"), 4, Beep(2, 0.12)
    ANSWERED = "answered", DisplayPattern("^", "good", "f", "1"), 3, Beep(1, 0.04)
    OUT_OF_TOLERANCE = "out of tolerance", DisplayPattern("u", "out", "fb", "01"), 16, Beep(4, 0.1)
    WITHDRAWAL_OFFER = "withdraw?", DisplayPattern("d", "del", "ec", "01"), 8, Beep(2, 0.12)
    WITHDRAWN = "withdrawn", DisplayPattern("d", "gone", "fec0", "0011"), 12, Beep(1, 0.3)
    NOT_WITHDRAWN = "not withdrawn", DisplayPattern("f", "fail", "f0", "01"), 16, Beep(3, 0.06)
    HELD = "held", DisplayPattern("=", "====", "f", "01"), 8, Beep(1, 0.08)  # long enough: let go
    HELD_TO_ADD = "add a voice", DisplayPattern("a", "add", "fe", "01"), 16, Beep(2, 0.08)
    HELD_TO_UNDO = "undo", DisplayPattern("u", "undo", "fc", "01"), 24, Beep(3, 0.08)
    TAKE_GOOD = "good take", DisplayPattern("^", "good", "f", "1"), 3, Beep(1, 0.04)
    TAKE_POOR = "poor take", DisplayPattern("?", "????", "bd", "01"), 6, Beep(2, 0.06)
    CONFUSABLE = "confusable", DisplayPattern("r", "redo", "bbdd", "01"), 12, Beep(3, 0.06)
    SAVED = "saved", DisplayPattern("y", "done", "cef0", "0011"), 16, Beep(1, 0.3)
    FAILED = "failed", DisplayPattern("f", "fail", "f0", "01"), 16, Beep(3, 0.15)
    GRANTED = "granted", DisplayPattern("y", "open", "f", "0011"), 16, Beep(1, 0.3)
    DENIED = "denied", DisplayPattern("f", "no", "f0", "01"), 12, Beep(3, 0.1)

    def __init__(
        self, caption: str, pattern: DisplayPattern, tick_count: int, beep: Beep | None = None
    ) -> None:
        self.caption, self.pattern, self.tick_count, self.beep = caption, pattern, tick_count, beep
