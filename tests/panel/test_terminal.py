import os
import select
import sys
import termios
from contextlib import contextmanager

import pytest

from barkpad.gesture import Gesture
from barkpad.panel import Mode, Notification, View, open_panel
from barkpad.panel.terminal import render_view
from barkpad.settings import Settings

ROWS_0472 = [" _       _   _  ", "| | |_|   |  _| ", "|_|   |   | |_  "]


class FakeTerminal:
    def __init__(self, master_fd, file):
        self.master_fd, self.file = master_fd, file

    def read_output(self):
        os.write(self.file.fileno(), b"<end>")
        written = b""
        while not written.endswith(b"<end>"):
            written += os.read(self.master_fd, 65536)
        return written.decode()

    def press_key(self, panel, key):
        os.write(self.master_fd, key.encode())
        assert select.select(panel.filenos, [], [], 15)[0]
        return panel.poll()


@contextmanager
def open_terminal():
    master_fd, slave_fd = os.openpty()
    with (
        open(master_fd, "rb"),
        open(slave_fd, "w", encoding="utf-8") as file,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("TERM", "xterm")
        patch.setattr(sys, "stdin", file)
        patch.setattr(sys, "stderr", file)
        yield FakeTerminal(master_fd, file)


def test_render_view_draws_digits():
    assert render_view(View(Mode.LISTENING, tuple("0472"))) == ROWS_0472


def test_entry_and_refusal_reason_are_drawn():
    with open_terminal() as screen, open_panel(Settings()) as panel:
        panel.show(View(Mode.LISTENING, tuple("0472")))
        panel.notify(Notification.REFUSED, "ambiguous")
        output = screen.read_output()
    for text in [*ROWS_0472, "(#) listening  0472", "refused  ambiguous", "space = tap"]:
        assert text in output


def test_wired_panel_is_mirrored_in_terminal(harness):
    with open_terminal() as screen, harness.resources:
        panel = harness.open_panel_with('[panel]\ndisplay="binary"\nled_gpios=[5,6,7,8]')
        panel.show(View(Mode.LISTENING, ("5",)))
        panel.unlock(3)
        assert "[relay on]" in screen.read_output()
        harness.wait(4)
        output = screen.read_output()
    assert "( )(#)( )(#)" in output
    assert "relay" not in output


def test_keys_emulate_button_and_terminal_mode_is_restored():
    with open_terminal() as screen:
        before = termios.tcgetattr(screen.file)
        with open_panel(Settings()) as panel:
            assert screen.press_key(panel, " ") == [Gesture.PRESS, Gesture.RELEASE, Gesture.TAP]
            assert screen.press_key(panel, "H")[-1] is Gesture.HOLD
            assert screen.press_key(panel, "t") == [Gesture.PRESS]
            assert screen.press_key(panel, "x") == []
            assert screen.press_key(panel, "t") == [Gesture.RELEASE]
            assert screen.press_key(panel, "\x1b[H") == []  # The Home key.
        assert termios.tcgetattr(screen.file) == before


def test_control_characters_in_label_are_escaped():
    with open_terminal() as screen, open_panel(Settings(), keyboard=False) as panel:
        panel.show(View(Mode.ENROLLING, ("\x1b]0;七\x07",), take=1))
        assert "?]0;七?" in screen.read_output()


def test_paused_terminal_does_not_block():
    with open_terminal() as screen, open_panel(Settings()) as panel:
        termios.tcflow(screen.file, termios.TCOOFF)
        for number in range(2000):
            panel.show(View(Mode.LISTENING, (str(number),)))
        termios.tcflow(screen.file, termios.TCOON)
        panel.show(View(Mode.MUTED))
        assert "muted" in screen.read_output()


def test_nothing_is_drawn_without_terminal(capfd):
    with open_panel(Settings()) as panel:
        panel.show(View(Mode.LISTENING, tuple("0472")))
        panel.notify(Notification.SUBMITTED)
        assert panel.filenos == []
    assert capfd.readouterr() == ("", "")
