"""The keys that type an entry, on this computer's keyboard or over USB."""

from typing import NamedTuple

from barkpad.outputs.output import OutputError
from barkpad.settings import KeyboardSettings


class Keystroke(NamedTuple):
    """A physical key. The receiving computer's layout maps it to a character."""

    linux_code: int  # input-event-codes.h
    usb_usage: int  # the HID Usage Tables' keyboard page
    usb_modifiers: int = 0  # the first byte of a HID report


BACKSPACE = Keystroke(14, 0x2A)
TAB = Keystroke(15, 0x2B)
SHIFT_TAB = TAB._replace(usb_modifiers=0x02)
NUM_LOCK = Keystroke(69, 0x53)

_TOP_ROW = {digit: Keystroke(2 + index, 0x1E + index) for index, digit in enumerate("1234567890")}
_KEYPAD = {
    digit: Keystroke(code, 0x59 + index)
    for index, (digit, code) in enumerate(
        zip("1234567890", (79, 80, 81, 75, 76, 77, 71, 72, 73, 82), strict=True)
    )
}
_NUMBER_KEYS = {
    "top-row": _TOP_ROW | {".": Keystroke(52, 0x37)},
    "keypad": _KEYPAD | {".": Keystroke(83, 0x63)},
}
# The keypad's operators are the same in every layout.
_OPERATORS = {
    "/": Keystroke(98, 0x54),
    "*": Keystroke(55, 0x55),
    "-": Keystroke(74, 0x56),
    "+": Keystroke(78, 0x57),
}
_COMMA = Keystroke(51, 0x36)
_QWERTY = {" ": Keystroke(57, 0x2C)} | {
    letter: Keystroke(first_code + index, 0x04 + ord(letter) - ord("a"))
    for first_code, row in ((16, "qwertyuiop"), (30, "asdfghjkl"), (44, "zxcvbnm"))
    for index, letter in enumerate(row)
}
_LETTER_KEYS = {
    "none": {},
    "qwerty": _QWERTY,
    "qwertz": _QWERTY | {"y": _QWERTY["z"], "z": _QWERTY["y"]},
    "azerty": _QWERTY
    | {letter: _QWERTY[position] for letter, position in zip("aqzw", "qawz", strict=True)}
    | {"m": Keystroke(39, 0x33)},
}
_TERMINATORS = {"enter": [Keystroke(28, 0x28)], "tab": [TAB], "nothing": []}


class Layout:
    """The mapping from characters to keystrokes that `settings` select."""

    def __init__(self, settings: KeyboardSettings) -> None:
        self.keys = _NUMBER_KEYS[settings.digits] | _OPERATORS | _LETTER_KEYS[settings.letters]
        self.keys["\t"] = TAB  # between the values of a record
        if settings.decimal_comma:
            self.keys["."] = _COMMA
        self._terminator = _TERMINATORS[settings.after]

    def to_keystrokes(self, text: str) -> list[Keystroke]:
        """Return the keystrokes for `text` and its terminator, or raise OutputError."""
        if not set(text) <= self.keys.keys():
            raise OutputError(
                "an entry was dropped: only digits and . + - * / can be typed, "
                "and a to z if `letters` is set"
            )
        return [*(self.keys[character] for character in text), *self._terminator]
