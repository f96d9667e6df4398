"""Parses English number words into keys: "three eighty six" into 3, 8 and 6.

A number is a sequence of groups whose digits are concatenated. A group is a cardinal below a
million, a doubled or tripled digit, or any other label, which stands for itself.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, combinations
from typing import NamedTuple

from barkpad.keypad import thresholds
from barkpad.recognition.takes import NO, YES

AND, HUNDRED, THOUSAND, POINT = "and", "hundred", "thousand", "."
DIGITS = tuple("0123456789")
FILLER_WORDS = frozenset({YES, NO, AND})  # outside their context they are no part of a number

_UNITS = {digit: int(digit) for digit in DIGITS[1:]}
_TEEN_WORDS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS_WORDS = "twenty thirty forty fifty sixty seventy eighty ninety"
_TEENS = dict(zip(_TEEN_WORDS.split(), range(10, 20), strict=True))
_TENS = dict(zip(_TENS_WORDS.split(), range(20, 100, 10), strict=True))
_SMALL_NUMBERS = _UNITS | _TEENS | _TENS
_SCALES = HUNDRED, THOUSAND
_REPEAT_COUNTS = {"double": 2, "triple": 3}
_NUMERALS = frozenset({*DIGITS, *_SMALL_NUMBERS, *_SCALES})

NUMBER_WORDS = frozenset({*_TEENS, *_TENS, *_SCALES, *_REPEAT_COUNTS})
OPEN_ENDED_WORDS = frozenset({*_TENS, *_SCALES})  # the next word may change their digits


class Reading(NamedTuple):
    """One interpretation of a sequence of words. None in `keys` is an unknown word."""

    keys: tuple[str | None, ...]
    is_valid: bool = True
    is_ambiguous: bool = False


def has_numeral(words: Sequence[str | None]) -> bool:
    return not _NUMERALS.isdisjoint(words)


def parse_words(words: Sequence[str | None], boundaries: Collection[int] = ()) -> Reading:
    """Return the reading of `words` in which a new group starts at each index in `boundaries`."""
    return _Parser(words, boundaries).parse()


def generate_readings(
    words: Sequence[str], gaps_s: Sequence[float], stretch: float
) -> Iterator[Reading]:
    """Yield each reading that the timing allows, starting with the one with the fewest groups.

    `gaps_s[i]` is the silence before `words[i]`, and `stretch` scales the limits on it.
    """
    max_gaps_s = dict.fromkeys(_TENS, thresholds.MAX_GAP_AFTER_TENS_S)
    max_gaps_s |= dict.fromkeys(_SCALES, thresholds.MAX_GAP_AFTER_SCALE_S)
    indices = [
        index
        for index, previous in enumerate(words[:-1], 1)
        if previous in max_gaps_s
        and words[index] in (_UNITS if previous in _TENS else _SMALL_NUMBERS)
        and gaps_s[index] > max_gaps_s[previous] * stretch
    ]
    subsets = (combinations(indices, count) for count in range(len(indices) + 1))
    for boundaries in chain.from_iterable(subsets):
        yield parse_words(words, boundaries)


class _Parser:
    """Recursive descent. It skips a misplaced word, so that a partial entry can be displayed."""

    def __init__(self, words: Sequence[str | None], boundaries: Collection[int]) -> None:
        self._words, self._boundaries = words, boundaries
        self._index = 0
        self._keys: list[str | None] = []
        self._is_valid, self._is_ambiguous = True, False

    def parse(self) -> Reading:
        follows_scale = False
        while self._index < len(self._words):
            start, word = self._index, self._peek_word()
            if word in FILLER_WORDS:
                self._is_ambiguous |= bool(self._keys)  # "one two, no, three" is a correction
                self._index += 1
                continue
            # "Eight hundred five five" is 8055 or 80055, and "two thousand oh five" is 2005.
            self._is_ambiguous |= follows_scale and (word in _NUMERALS or word in _REPEAT_COUNTS)
            group = self._parse_group()
            follows_scale = any(word in _SCALES for word in self._words[start : self._index])
            if follows_scale and POINT in self._keys:  # "two point five thousand" is not 2.5000
                self._is_valid = False
            self._keys += group
        return Reading(tuple(self._keys), self._is_valid, self._is_ambiguous)

    def _parse_group(self) -> Sequence[str | None]:
        word = self._peek_word()
        if word in _SMALL_NUMBERS or word in _SCALES:
            # A scale word needs a multiplier, except in "(a) hundred and five".
            self._is_valid &= word not in _SCALES or self._keys in ([], ["-"])
            return list(str(self._parse_thousands()))
        self._index += 1
        if word not in _REPEAT_COUNTS:
            return [word]
        if (digit := self._peek_word()) not in DIGITS:
            self._is_valid = False
            return []
        self._index += 1
        return [digit] * _REPEAT_COUNTS[word]

    def _parse_thousands(self) -> int:
        multiplier = self._parse_hundreds()
        if not self._consume_word(THOUSAND):
            return multiplier
        remainder = self._parse_hundreds() if self._consume_connective() else 0
        self._is_valid &= max(multiplier, remainder) < 1000
        return 1000 * (multiplier or 1) + remainder

    def _parse_hundreds(self) -> int:
        multiplier = self._parse_tens()
        if not self._consume_word(HUNDRED):
            return multiplier
        return 100 * (multiplier or 1) + (self._parse_tens() if self._consume_connective() else 0)

    def _parse_tens(self) -> int:
        """Return 1 to 99, or 0 if the next word is no such number."""
        if (word := self._peek_word()) not in _SMALL_NUMBERS:
            return 0
        self._index += 1
        value, unit = _SMALL_NUMBERS[word], self._peek_word()
        if word in _TENS and unit in _UNITS and self._index not in self._boundaries:
            self._index += 1
            value += _UNITS[unit]
        return value

    def _consume_connective(self) -> bool:
        """Return whether the group continues after a scale word, and consume its "and"."""
        if self._peek_word() == AND and self._peek_word(1) in _SMALL_NUMBERS:
            return self._consume_word(AND)
        return self._peek_word() in _SMALL_NUMBERS and self._index not in self._boundaries

    def _consume_word(self, expected: str) -> bool:
        is_next = self._peek_word() == expected
        self._index += is_next
        return is_next

    def _peek_word(self, offset: int = 0) -> str | None:
        index = self._index + offset
        return self._words[index] if index < len(self._words) else None
