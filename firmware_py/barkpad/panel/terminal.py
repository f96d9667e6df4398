"""The panel backend that draws on standard error, with keyboard keys as the button."""

import math
import os
import select
import shutil
import sys
import termios
import textwrap
import tty
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from barkpad.errors import escape_control_characters
from barkpad.gesture import Gesture
from barkpad.panel.animations import animate_four_digits, build_content
from barkpad.panel.glyphs import SEGMENTS
from barkpad.panel.patterns import Beep
from barkpad.panel.view import DisplayFrame, LedStates, View
from barkpad.settings import Settings

_DIGIT_ROWS = (" a  ", "fgb ", "edcp")
_STROKES = dict(zip(SEGMENTS, "_||_||_.", strict=True))
_LED_NAMES = {"leds": "0123456789", "binary": "8421"}
_HELP = "button: space = tap, h = hold, t = press or let go"

_BOLD, _DIM, _PLAIN = "\x1b[1m", "\x1b[2m", "\x1b[m"
_ERASE_BELOW, _WRAP_OFF, _WRAP_ON = "\x1b[J", "\x1b[?7l", "\x1b[?7h"


def is_terminal() -> bool:
    """Return whether stderr is a terminal. A pipe, file or the journal must not get the keys."""
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def erase_terminal_panel() -> None:
    """Erase the panel before writing other output, which would otherwise overlap it."""
    if is_terminal():
        os.write(sys.stderr.fileno(), f"\r{_ERASE_BELOW}".encode())


def render_view(view: View) -> list[str]:
    """Return `view` on four 7-segment digits, as three lines of plain text."""
    return _render_digits(animate_four_digits(build_content(view))[0])


class TerminalPanel:
    """Redraws in place. The cursor rests above the drawing, so other output pushes it down."""

    def __init__(self, settings: Settings, clock: Callable[[], float], *, keyboard: bool) -> None:
        self._led_names = _LED_NAMES.get(settings.panel.display)
        self._clock = clock
        self._display_frame: DisplayFrame | None = None
        self._indicator_deadlines_s: dict[str, float] = {}
        self._is_down = False
        self._saved_mode: list[Any] | None = None
        self.filenos: tuple[int, ...] = ()
        if keyboard and _is_foreground_terminal():
            self.filenos = (sys.stdin.fileno(),)
            self._saved_mode = termios.tcgetattr(sys.stdin)
            tty.setcbreak(sys.stdin, termios.TCSANOW)

    @property
    def deadline_s(self) -> float:
        return min(self._indicator_deadlines_s.values(), default=math.inf)

    def draw(self, display_frame: DisplayFrame) -> None:
        self._display_frame = display_frame
        self._redraw()

    def beep(self, beep: Beep) -> None:
        self._show_indicator("beep", max(beep.duration_s, 0.3))

    def unlock(self, pulse_s: float) -> None:
        self._show_indicator("relay on", pulse_s)

    def poll(self, monotonic_s: float) -> list[Gesture]:
        for name, deadline_s in list(self._indicator_deadlines_s.items()):
            if monotonic_s >= deadline_s:
                del self._indicator_deadlines_s[name]
                self._redraw()
        if not self.filenos or not select.select(self.filenos, [], [], 0)[0]:
            return []
        input_bytes = os.read(self.filenos[0], 64).lower()
        input_bytes = input_bytes.partition(b"\x1b")[
            0
        ]  # the Home key sends an escape that ends in "H"
        return [gesture for key in input_bytes for gesture in self._handle_key(chr(key))]

    def close(self) -> None:
        """Restore the terminal mode, and leave the last frame above the prompt."""
        self.filenos = ()
        self._indicator_deadlines_s.clear()
        self._write("\n".join(self._render_rows()) + "\n")
        if self._saved_mode is not None:
            with suppress(termios.error):  # the terminal may have hung up
                termios.tcsetattr(sys.stdin, termios.TCSANOW, self._saved_mode)

    def _handle_key(self, key: str) -> list[Gesture]:
        was_down = self._is_down
        if key not in " ht":
            return []
        self._is_down = key == "t" and not was_down
        if was_down:
            return [Gesture.RELEASE]
        return {
            " ": [Gesture.PRESS, Gesture.RELEASE, Gesture.TAP],
            "h": [Gesture.PRESS, Gesture.HELD, Gesture.RELEASE, Gesture.HOLD],
            "t": [Gesture.PRESS],
        }[key]

    def _show_indicator(self, name: str, duration_s: float) -> None:
        self._indicator_deadlines_s[name] = self._clock() + duration_s
        self._redraw()

    def _render_rows(self) -> list[str]:
        if self._display_frame is None:
            return []
        display, status, caption = self._display_frame
        display_rows = (
            _render_leds(display, self._led_names) if self._led_names else _render_digits(display)
        )
        indicators = " ".join(
            [_render_led(status), *(f"[{name}]" for name in self._indicator_deadlines_s)]
        )
        width = max(shutil.get_terminal_size().columns - 3, 20)
        caption_rows = textwrap.wrap(
            f"{indicators} {escape_control_characters(caption)}", width, max_lines=4
        )
        return [
            "",
            *(f"  {_BOLD}{row}{_PLAIN}" for row in display_rows),
            *(f"  {row}" for row in caption_rows),
        ]

    def _redraw(self) -> None:
        rows = self._render_rows() + ([f"  {_DIM}{_HELP}{_PLAIN}"] if self.filenos else [])
        if len(rows) > 1:
            self._write("\n".join(rows) + f"\x1b[{len(rows) - 1}A\r")

    def _write(self, text: str) -> None:
        # A terminal that is paused or gone loses the frame; it must not stop the loop.
        with suppress(OSError):
            if select.select([], [sys.stderr], [], 0)[1]:
                sys.stderr.write(f"\r{_ERASE_BELOW}{_WRAP_OFF}{text}{_WRAP_ON}")
                sys.stderr.flush()


def _is_foreground_terminal() -> bool:
    """Return whether stdin is a terminal that can be read without receiving SIGTTIN."""
    if not sys.stdin.isatty():
        return False
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:  # not the controlling terminal, so job control does not apply
        return True


def _render_digits(frame: LedStates) -> list[str]:
    def render_segment(segment: str, mask: int) -> str:
        return _STROKES[segment] if segment != " " and mask >> SEGMENTS.index(segment) & 1 else " "

    return ["".join(render_segment(s, mask) for mask in frame for s in row) for row in _DIGIT_ROWS]


def _render_leds(frame: LedStates, names: str) -> list[str]:
    return [
        "".join(_render_led(bool(is_lit)) for is_lit in frame),
        "".join(f" {name} " for name in names),
    ]


def _render_led(is_lit: bool) -> str:
    return "(#)" if is_lit else "( )"
