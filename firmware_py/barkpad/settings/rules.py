"""Validators for setting values, each with a description for error messages."""

import math
import re
import unicodedata
from typing import Any, NamedTuple

import voluptuous as vol


class Rule(NamedTuple):
    """A voluptuous `validator`, and `allowed`, which describes its values to the user."""

    allowed: str
    validator: Any


class TableArray(NamedTuple):
    """Marks an array of up to `max_length` TOML tables, each of which is a `section` dataclass."""

    section: type
    max_length: int


def _has_exact_type(*types: type) -> Any:
    # isinstance would let `true` pass for the number 1.
    return vol.truth(lambda value: type(value) in types)


def _normalise_text(text: str) -> str:
    """Return `text` in NFC, without surrounding or non-breaking spaces, which pasting can add."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").strip()


def _normalise_spaces(text: str) -> str:
    """Return `text` on one line, or raise ValueError if it has a control character."""
    line = " ".join(_normalise_text(text).split())
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in line):
        raise ValueError
    return line


def _parse_label(text: str) -> str:
    from barkpad.profiles.profile import parse_label  # deferred: it imports numpy

    return parse_label(text)


def _validate_pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(error) from None
    return text


def integer_range(minimum: int, maximum: int) -> Rule:
    in_range = vol.All(_has_exact_type(int), vol.Range(minimum, maximum))
    return Rule(f"a whole number from {minimum} to {maximum}, without quotes", in_range)


def number_range(minimum: float, maximum: float) -> Rule:
    in_range = vol.All(_has_exact_type(int, float), vol.Range(minimum, maximum), vol.Coerce(float))
    return Rule(f"a number from {minimum:g} to {maximum:g}, without quotes", in_range)


def one_of(*choices: str) -> Rule:
    """Accept any of `choices`, ignoring case and surrounding spaces."""
    quoted = ", ".join(f'"{choice}"' for choice in choices)
    return Rule(f"one of {quoted}", vol.All(str, vol.Strip, vol.Lower, vol.In(choices)))


def matching(pattern: str, allowed: str) -> Rule:
    """Accept a string that matches the whole of the regular expression `pattern`."""
    return Rule(allowed, vol.All(str, vol.Strip, vol.Match(rf"(?:{pattern})\Z")))


def printable_text(min_length: int, max_length: int) -> Rule:
    """Accept a string whose length is in the range, once it has been made one line."""
    return Rule(
        f"text in quotes, of {min_length} to {max_length} printable characters",
        vol.All(str, _normalise_spaces, vol.Length(min_length, max_length)),
    )


def list_of(item_validator: Any, min_length: int, max_length: int, allowed: str) -> Rule:
    return Rule(
        allowed, vol.All([item_validator], vol.Length(min_length, max_length), vol.Coerce(tuple))
    )


BOOLEAN = Rule("true or false, without quotes", bool)
TEXT = Rule("text in quotes", vol.All(str, _normalise_text))
EXACT_TEXT = Rule("text in quotes", str)
PATH = matching(r"/[^\0]+", 'a path in quotes that starts with "/"')
PATTERN = Rule(
    "a regular expression in single quotes, such as '[0-9]{3,5}'",
    vol.All(str, _normalise_text, _validate_pattern),
)

SPOKEN_TEXT = printable_text(0, 300)
COLUMN_NAME = Rule(  # a spreadsheet would evaluate a heading that starts with "=" or a digit
    "up to 40 characters in quotes, with a letter first",
    vol.All(printable_text(1, 40).validator, vol.truth(lambda name: name[0].isalpha())),
)
FINITE_NUMBER = Rule(
    "a number, without quotes",
    vol.All(_has_exact_type(int, float), vol.Range(-math.inf, math.inf, False, False)),
)
INTERVAL = Rule(
    "the lowest and the highest value, such as [9.95, 10.05]",
    vol.All(
        list_of(FINITE_NUMBER.validator, 2, 2, "").validator,
        vol.truth(lambda bounds: bounds[0] <= bounds[1]),
    ),
)
TIMEOUT = Rule("a number of seconds, without quotes", number_range(0, math.inf).validator)
WORDS = list_of(
    printable_text(1, 40).validator, 1, 100, 'a list of 1 to 100 words, such as ["yes", "no"]'
)

# GPIO 0 and 1 are reserved for a HAT's ID EEPROM.
GPIO = Rule("a GPIO (BCM) number from 2 to 27, without quotes", integer_range(2, 27).validator)
GPIOS = list_of(GPIO.validator, 0, 26, "a list of GPIO (BCM) numbers from 2 to 27")

_KEY_NAME = vol.All(_has_exact_type(str, int), vol.Coerce(str), _parse_label)
KEYS = Rule(
    'a list of 1 to 100 different names, such as ["0", "1", "enter"]',
    vol.All([_KEY_NAME], vol.Length(1, 100), vol.Unique(), vol.Coerce(tuple)),
)
ARGUMENTS = list_of(
    vol.All(str, vol.Match(r"[^\0]*\Z")),
    1,
    100,
    'a list of the program and its arguments, such as ["/usr/local/bin/dial", "--line", "2"]',
)
