"""The USB keyboard on a model of Linux's f_hid and dwc2, with a host that suspends or unplugs."""

import errno
import os
import threading
from types import SimpleNamespace

import pytest

from barkpad.outputs import open_outputs, usb_keyboard
from barkpad.settings.load import parse_settings
from helpers.delivery import deliver
from helpers.waiting import wait_until

CHARACTERS = dict(zip(range(0x1E, 0x29), "1234567890\n", strict=True)) | {0x2B: "\t"}
BACKSPACE_USAGE = 0x2A
LEFT_SHIFT = 0x02


class GadgetModel:
    """The host reads `remaining_report_count` more reports, and then suspends.

    With `queues_last_report`, one more write is accepted first, and stays queued.
    """

    def __init__(self):
        self.text, self.pressed_usage, self.write_count = "", 0, 0
        self.remaining_report_count, self.queues_last_report = float("inf"), False
        self.is_connected = True
        self._queued_report = None
        self._condition = threading.Condition()

    def write(self, _descriptor, report):
        with self._condition:
            self.write_count += 1
            if not self.is_connected:
                raise OSError(errno.ESHUTDOWN, "disconnected")
            if self.remaining_report_count:
                self.remaining_report_count -= 1
                self._read_report(report)
            elif self.queues_last_report:
                self.queues_last_report, self._queued_report = False, report
            else:
                raise BlockingIOError(errno.EAGAIN, "suspended")
            return len(report)

    def select(self, _readers, writers, _errors, timeout_s):
        with self._condition:
            is_writable = self._condition.wait_for(lambda: not self._queued_report, timeout_s)
        return [], writers if is_writable else [], []

    def resume(self):
        with self._condition:
            if self._queued_report:
                self._read_report(self._queued_report)
            self._queued_report, self.is_connected = None, True
            self.remaining_report_count, self.queues_last_report = float("inf"), False
            self._condition.notify_all()

    def disconnect(self):
        with self._condition:
            self._queued_report, self.is_connected, self.pressed_usage = None, False, 0
            self._condition.notify_all()

    def _read_report(self, report):
        previous_usage, self.pressed_usage = self.pressed_usage, report[2]
        if self.pressed_usage == BACKSPACE_USAGE != previous_usage:
            self.text = self.text if self.text.endswith("\t") else self.text[:-1]  # in one field
        elif report[0] == LEFT_SHIFT and CHARACTERS[self.pressed_usage] == "\t":
            self.text = self.text.removesuffix("\t")
        elif self.pressed_usage not in (0, previous_usage):
            self.text += CHARACTERS[self.pressed_usage]


@pytest.fixture
def gadget(monkeypatch):
    model = GadgetModel()
    monkeypatch.setattr(usb_keyboard, "os", SimpleNamespace(**vars(os) | {"write": model.write}))
    monkeypatch.setattr(usb_keyboard, "select", model)
    monkeypatch.setattr(usb_keyboard, "_REPORT_TIMEOUT_S", 0.01)
    yield model
    model.resume()


@pytest.fixture
def outputs(gadget, tmp_path):
    (tmp_path / "hidg").touch()
    table = f'[outputs.usb_keyboard]\ndigits = "top-row"\ndevice = "{tmp_path}/hidg"'
    with open_outputs(parse_settings(f"outputs.stale_s = 15\n{table}")) as opened:
        assert deliver(opened, "1") is None  # a previous line, which must never be erased
        yield opened


def test_suspended_host_is_reported_without_busy_loop(gadget, outputs, monkeypatch):
    monkeypatch.setattr(usb_keyboard, "_REPORT_TIMEOUT_S", 0.2)
    gadget.remaining_report_count = gadget.write_count = 0
    assert "no computer is taking keys" in deliver(outputs, "472")
    assert gadget.write_count < 10
    gadget.resume()
    assert deliver(outputs, "5") is None
    assert gadget.text == "1\n5\n"


# 472 and Enter are nine reports: one with no key, then a press and a release for each key.
@pytest.mark.parametrize("report_count", range(9))
@pytest.mark.parametrize("fault", ["suspend", "suspend with a queued report", "disconnect"])
def test_retry_after_fault_at_any_report_types_entry_once(gadget, outputs, fault, report_count):
    gadget.remaining_report_count, gadget.queues_last_report = report_count, fault != "suspend"
    error_message = deliver(outputs, "472")
    assert (error_message is None) == (gadget.text == "1\n472\n")
    if fault == "disconnect":
        gadget.disconnect()
        assert not error_message or deliver(outputs, "472")
    gadget.resume()
    wait_until(lambda: not gadget.pressed_usage, "the release of the last key")
    assert not error_message or deliver(outputs, "472") is None
    assert gadget.text == "1\n472\n"


def test_entry_completed_on_resume_is_not_erased(gadget, outputs):
    gadget.remaining_report_count, gadget.queues_last_report = 7, True
    assert "last key arrives when it wakes" in deliver(outputs, "472")
    gadget.resume()
    assert deliver(outputs, "58") is None
    assert gadget.text == "1\n472\n58\n"


@pytest.mark.parametrize("queues_last_report", [False, True])
def test_suspend_during_erasure_erases_only_partial_entry(gadget, outputs, queues_last_report):
    for report_count in (7, 3):  # before Enter, and then before the second Backspace
        gadget.remaining_report_count = report_count
        gadget.queues_last_report = queues_last_report and report_count == 3
        assert "Part of an entry" in deliver(outputs, "472")
        gadget.resume()
    assert deliver(outputs, "58") is None
    assert gadget.text == "1\n58\n"


def test_partial_record_is_erased_across_fields(gadget, outputs):
    gadget.remaining_report_count = 9
    assert deliver(outputs, "47\t29\t3")
    assert gadget.text == "1\n47\t2"
    gadget.resume()
    assert deliver(outputs, "5\t6\t7") is None
    assert gadget.text == "1\n5\t6\t7\n"
