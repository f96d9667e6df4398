"""Seven-segment shapes for any text."""

import unicodedata

from barkpad.panel.view import MASK

SEGMENTS = "abcdefgp"
"""In bit order: clockwise from the top, then the middle bar and the point."""

# No letter shares a digit's shape, so a word is never read as a number.
_SHAPES = {
    "0": "abcdef", "1": "bc", "2": "abdeg", "3": "abcdg", "4": "bcfg",
    "5": "acdfg", "6": "acdefg", "7": "abc", "8": "abcdefg", "9": "abcdfg",
    "a": "abcefg", "b": "cdefg", "c": "adef", "d": "bcdeg", "e": "adefg", "f": "aefg",
    "g": "acdef", "h": "bcefg", "i": "e", "j": "bcde", "k": "acefg", "l": "def", "m": "aceg",
    "n": "ceg", "o": "cdeg", "p": "abefg", "q": "abcfg", "r": "eg", "s": "acdf", "t": "defg",
    "u": "cde", "v": "bfg", "w": "bdfg", "x": "cf", "y": "bcdfg", "z": "abde",
    " ": "", "_": "d", "-": "g", "=": "dg", "^": "a", "?": "abeg", "*": "abfg",
    ".": "cp", ",": "cp", MASK: "cdeg",
}  # fmt: skip


def _encode_segments(shape: str) -> int:
    return sum(1 << SEGMENTS.index(segment) for segment in shape)


_GLYPHS = {character: _encode_segments(shape) for character, shape in _SHAPES.items()}
_NO_GLYPH = _encode_segments("adg")


def encode_glyphs(text: str) -> tuple[int, ...]:
    """Return a segment bit mask for each character of `text`; three bars if it has no glyph."""
    base_characters = (
        char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char)
    )
    return tuple(
        _GLYPHS.get(str(unicodedata.digit(char, char.lower())), _NO_GLYPH)
        for char in base_characters
    )
