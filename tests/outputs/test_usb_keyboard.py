"""A pipe or a terminal stands in for the gadget. `make test-guest` tries the kernel's own."""

import errno
import fcntl
import os
import select
import threading
import tty
from contextlib import contextmanager

import pytest

from barkpad.outputs import open_outputs
from barkpad.settings.load import parse_settings
from helpers.delivery import deliver
from helpers.waiting import wait_until

# From the HID Usage Tables.
KEY_NAMES = dict(zip(range(0x1E, 0x28), "1234567890", strict=True))
KEY_NAMES |= {
    usage: f"[{key}]" for usage, key in zip(range(0x54, 0x64), "/*-+=1234567890.", strict=True)
}
KEY_NAMES |= {0x28: "\n", 0x2A: "\b", 0x2B: "\t", 0x36: ",", 0x37: ".", 0x53: "[num]"}
NO_NUM_LOCK = (
    "usb_keyboard: the computer has no Num Lock; "
    "for a Mac, set outputs.usb_keyboard.num_lock = false"
)


class FakeHost:
    """Reads reports from `descriptor`, and suspends after `suspend_after_keys` keys."""

    def __init__(self, descriptor, num_lock=None, suspend_after_keys=None):
        self.typed, self.pressed_usage = [], 0
        self.num_lock, self.suspend_after_keys = num_lock, suspend_after_keys
        self._descriptor, self._is_running = descriptor, True

    @contextmanager
    def running(self):
        thread = threading.Thread(target=self._run)
        thread.start()
        try:
            yield self
        finally:
            self._is_running = False
            thread.join()

    def wait_for_text(self, text):
        wait_until(lambda: "".join(self.typed) == text and not self.pressed_usage)

    def _run(self):
        while self._is_running:
            is_suspended = len(self.typed) == self.suspend_after_keys and not self.pressed_usage
            if select.select([] if is_suspended else [self._descriptor], [], [], 0.01)[0]:
                self._handle_report(os.read(self._descriptor, 8))

    def _handle_report(self, report):
        assert report[:2] + report[3:] == bytes(7)
        previous_usage, self.pressed_usage = self.pressed_usage, report[2]
        if self.pressed_usage and self.pressed_usage != previous_usage:
            self.typed.append(KEY_NAMES[self.pressed_usage])
            if self.typed[-1] == "[num]" and self.num_lock is not None:
                self.num_lock = not self.num_lock
                os.write(self._descriptor, bytes([self.num_lock]))


@pytest.fixture(autouse=True)
def long_report_timeout(monkeypatch):
    monkeypatch.setattr("barkpad.outputs.usb_keyboard._REPORT_TIMEOUT_S", 1.0)


@pytest.fixture
def gadget(tmp_path):
    """Like the gadget, a pipe of one page is writable only once it has been emptied."""
    os.mkfifo(tmp_path / "hidg")
    with open(tmp_path / "hidg", "r+b", buffering=0) as pipe:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1)
        yield pipe


def open_usb_output(device, options='digits = "top-row"'):
    table = f'outputs.stale_s = 15\n[outputs.usb_keyboard]\ndevice = "{device}"\n{options}'
    return open_outputs(parse_settings(table))


@pytest.mark.parametrize(
    ("options", "typed"),
    [
        ("", "[-]1100.9\n"),
        ('after = "tab"\ndecimal_comma = true', "[-]1100,9\t"),
        ('after = "nothing"', "[-]1100.9"),
    ],
)
def test_entry_is_typed_completely_or_rejected(gadget, options, typed):
    with (
        FakeHost(gadget.fileno()).running() as host,
        open_usb_output(gadget.name, f'digits = "top-row"\n{options}') as outputs,
    ):
        assert "only digits" in deliver(outputs, "1七")
        assert deliver(outputs, "-1100.9") is None
        host.wait_for_text(typed)


def test_entry_for_suspended_host_is_never_typed(gadget):
    with open_usb_output(gadget.name) as outputs:
        assert "no computer is taking keys" in deliver(outputs, "111")
        with FakeHost(gadget.fileno()).running() as host:
            assert deliver(outputs, "2") is None
            host.wait_for_text("2\n")


def test_partial_entry_releases_key_and_is_erased(gadget):
    with (
        FakeHost(gadget.fileno(), suspend_after_keys=2).running() as host,
        open_usb_output(gadget.name) as outputs,
    ):
        assert "Part of an entry" in deliver(outputs, "12345")
        host.suspend_after_keys = None
        host.wait_for_text("123")
        assert deliver(outputs, "678") is None
        host.wait_for_text("123\b\b\b678\n")


def test_entry_is_delivered_once_last_press_is_read(gadget):
    def read_until_enter():
        while gadget.read(8)[2] != 0x28:
            pass

    threading.Thread(target=read_until_enter, daemon=True).start()
    with open_usb_output(gadget.name) as outputs:
        assert deliver(outputs, "12") is None
    assert gadget.read(8) == bytes(8)


def test_disconnected_host_fails_delivery(gadget, monkeypatch):
    def write(descriptor, data, real=os.write):
        if data == bytes(8):
            raise OSError(errno.ESHUTDOWN, os.strerror(errno.ESHUTDOWN))
        return real(descriptor, data)

    monkeypatch.setattr(os, "write", write)
    with open_usb_output(gadget.name) as outputs:
        assert "check the USB cable" in deliver(outputs, "1")


def test_missing_gadget_error_names_unit(tmp_path):
    with open_usb_output(tmp_path / "none") as outputs:
        assert "systemctl status barkpad-usb-keyboard" in deliver(outputs, "1")


@pytest.mark.parametrize(
    ("num_lock", "typed", "expected_error"),
    [
        (False, "[num][1][.][0]\n[2]\n", None),
        (True, "[num][num][1][.][0]\n[2]\n", None),  # on, but barkpad had not been told
        (None, "[num]" * 4, NO_NUM_LOCK),
    ],
)
def test_keypad_digits_wait_for_num_lock(num_lock, typed, expected_error):
    host_fd, gadget_fd = os.openpty()
    tty.setraw(gadget_fd)
    with (
        open(host_fd),
        open(gadget_fd),
        FakeHost(host_fd, num_lock).running() as host,
        open_usb_output(os.ttyname(gadget_fd), 'digits = "keypad"') as outputs,
    ):
        assert [deliver(outputs, text) for text in ("1.0", "2")] == [expected_error] * 2
        host.wait_for_text(typed)


def test_num_lock_false_sends_no_num_lock_key(gadget):
    """A Mac's keypad types digits in every layout, and Num Lock's usage is its Clear key."""
    with (
        FakeHost(gadget.fileno()).running() as host,
        open_usb_output(gadget.name, "num_lock = false") as outputs,
    ):
        assert deliver(outputs, "10.5") is None
        host.wait_for_text("[1][0][.][5]\n")
