"""Renders a pattern or an entry for each display type, as a loop with one frame per tick."""

from collections.abc import Callable
from typing import NamedTuple

from barkpad.events import Mode
from barkpad.panel.glyphs import encode_glyphs
from barkpad.panel.patterns import MODE_PATTERNS, DisplayPattern, Notification
from barkpad.panel.view import MASK, UNKNOWN_TOKEN, LedStates, View
from barkpad.settings import DisplayKind

Animation = tuple[LedStates, ...]

_DIGIT_BY_GLYPHS = {encode_glyphs(str(digit)): digit for digit in range(10)}
_LEDS_MASKED_KEY = 0xD
_LEDS_OTHER_KEY = 0xB
_TICKS_PER_LETTER = 3


class DisplayContent(NamedTuple):
    """`keys` are shown if there are any, and otherwise `pattern`."""

    pattern: DisplayPattern
    keys: tuple[str, ...] = ()
    take: int = 0  # for an enrolment prompt, the take's number from 1
    is_scrolling: bool = False  # whether to scroll through all the keys


def build_content(view: View) -> DisplayContent:
    """Return what to show for `view`. A fault mode hides the entry."""
    pattern = MODE_PATTERNS[view.mode]
    if not view.keys or view.mode not in (Mode.LISTENING, Mode.ASLEEP, Mode.ENROLLING):
        return DisplayContent(pattern)
    # Only a prompt blinks, so a partial entry stays readable between push-to-talk presses.
    pattern = pattern._replace(is_blinking=view.mode is Mode.ENROLLING)
    return DisplayContent(pattern, view.keys, view.take, view.is_question)


def animate_one_digit(content: DisplayContent) -> Animation:
    """Show the last key, spelling out a label of several characters."""
    masks = encode_glyphs(content.keys[-1] if content.keys else content.pattern.letter)
    if len(masks) == 1:
        return _apply_blinking(masks, content.pattern)
    letter_frames = [frame for mask in masks for frame in [(mask,)] * _TICKS_PER_LETTER + [(0,)]]
    return (*letter_frames, *[(0,)] * _TICKS_PER_LETTER)


def animate_four_digits(content: DisplayContent) -> Animation:
    """Show the end of the entry, or the start of a prompt after one bar per completed take."""
    masks = encode_glyphs("".join(content.keys) or content.pattern.word)
    progress_marks = ""
    if content.take:
        masks, progress_marks = masks[:4], "_" * (content.take - 1)
    elif UNKNOWN_TOKEN in content.keys[:-3]:  # keep an unknown token visible
        masks = encode_glyphs(UNKNOWN_TOKEN) + masks[-3:]
    padding = encode_glyphs(progress_marks.ljust(4))[: max(4 - len(masks), 0)]
    return _apply_blinking(padding + masks[-4:], content.pattern)


def animate_ten_leds(content: DisplayContent) -> Animation:
    """Light one LED for a digit. A pattern's four bits each light a group of LEDs."""

    def expand_nibble(nibble: int) -> LedStates:
        return tuple(_split_nibble(nibble)[index] for index in (0, 0, 0, 1, 1, 2, 2, 3, 3, 3))

    return _animate_leds(
        content, lambda digit: tuple(int(led == digit) for led in range(10)), expand_nibble
    )


def animate_binary_leds(content: DisplayContent) -> Animation:
    """Show a digit in binary, most significant bit first. Zero is shown as ten, to be visible."""
    return _animate_leds(content, lambda digit: _split_nibble(digit or 10), _split_nibble)


def animate_status_led(content: DisplayContent) -> Animation:
    return tuple((int(state),) for state in content.pattern.status)


def _add_unknown_indicator(
    animate: Callable[[DisplayContent], Animation],
) -> Callable[[DisplayContent], Animation]:
    """Make a one-key display alternate with the refusal pattern if any token is unknown."""

    def animate_with_indicator(content: DisplayContent) -> Animation:
        if content.take or UNKNOWN_TOKEN not in content.keys:
            return animate(content)
        refusal = (animate(DisplayContent(Notification.REFUSED.pattern)) * 4)[:4]
        return (
            refusal if content.keys[-1] == UNKNOWN_TOKEN else (animate(content) * 4)[:4] + refusal
        )

    return animate_with_indicator


def _add_scrolling(
    animate: Callable[[DisplayContent], Animation], key_count: int
) -> Callable[[DisplayContent], Animation]:
    """Scroll content that `is_scrolling` through `key_count` positions, blank between steps."""

    def animate_windows(content: DisplayContent) -> Animation:
        if not content.is_scrolling:
            return animate(content)
        frames: list[LedStates] = []
        for start in range(max(len(content.keys) - key_count, 0) + 1):
            window = animate(
                DisplayContent(content.pattern, content.keys[start : start + key_count])
            )
            blank_frame = (0,) * len(window[0])
            frames += [*window * (_TICKS_PER_LETTER if len(window) == 1 else 1), blank_frame]
        return (*frames, blank_frame, blank_frame)

    return animate_windows


ANIMATIONS: dict[DisplayKind, Callable[[DisplayContent], Animation]] = {
    "none": _add_scrolling(
        animate_four_digits, 4
    ),  # what the terminal draws when no display is wired
    "digit": _add_scrolling(_add_unknown_indicator(animate_one_digit), 1),
    "tm1637": _add_scrolling(animate_four_digits, 4),
    "multiplexed": _add_scrolling(animate_four_digits, 4),
    "leds": _add_scrolling(_add_unknown_indicator(animate_ten_leds), 1),
    "binary": _add_scrolling(_add_unknown_indicator(animate_binary_leds), 1),
}


def _animate_leds(
    content: DisplayContent,
    encode_digit: Callable[[int], LedStates],
    encode_nibble: Callable[[int], LedStates],
) -> Animation:
    if not content.keys:
        return tuple(encode_nibble(int(nibble, 16)) for nibble in content.pattern.leds)
    key = content.keys[-1]
    digit = _DIGIT_BY_GLYPHS.get(encode_glyphs(key))
    if digit is None:
        return _apply_blinking(
            encode_nibble(_LEDS_MASKED_KEY if key == MASK else _LEDS_OTHER_KEY), content.pattern
        )
    return _apply_blinking(encode_digit(digit), content.pattern)


def _split_nibble(nibble: int) -> LedStates:
    return tuple(nibble >> bit & 1 for bit in (3, 2, 1, 0))


def _apply_blinking(frame: LedStates, pattern: DisplayPattern) -> Animation:
    if not pattern.is_blinking:
        return (frame,)
    return tuple(frame if state == "1" else (0,) * len(frame) for state in pattern.status)
