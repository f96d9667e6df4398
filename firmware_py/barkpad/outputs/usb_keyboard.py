"""Type entries into the computer that the Pi is plugged into, through the kernel's HID gadget.

The gadget queues one report, and is writable again once the host has read it. A report that is
queued when the host suspends arrives on resume; one that is queued at a disconnection is discarded.
While the host is suspended and nothing is queued, the gadget is writable but writes give EAGAIN.
"""

import errno
import os
import select
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Event, Thread
from typing import NamedTuple

from barkpad.outputs.keystrokes import BACKSPACE, NUM_LOCK, SHIFT_TAB, TAB, Keystroke, Layout
from barkpad.outputs.output import Message, Output, OutputError
from barkpad.settings import UsbKeyboardSettings

_RELEASE_REPORT = bytes(8)
_NUM_LOCK_LED_MASK = 0x01
_REPORT_TIMEOUT_S = 0.5  # a host that is awake reads a report within about 10 ms
_RETRY_INTERVAL_S = 0.05  # well under a host's delay before it repeats a key that is down
_NO_HOST_MESSAGE = "no computer is taking keys; check the USB cable, and that the computer is awake"


class _Progress(NamedTuple):
    """What the host will have received once it has read every queued report."""

    typed_keystrokes: Sequence[Keystroke] = ()  # of an entry whose last keystroke was not queued
    completed_entry_id: str | None = None


class UsbKeyboardOutput(Output):
    """Writes 8-byte HID boot-keyboard reports to `settings.device`."""

    name = "usb_keyboard"
    completion_timeout_s = 15.0  # for the longest entry; each report has its own timeout

    def __init__(self, settings: UsbKeyboardSettings) -> None:
        self._settings = settings
        self._layout = Layout(settings)
        self._is_num_lock_on = False
        self._progress = _Progress()
        self._progress_if_discarded: _Progress | None = None  # while a key press is queued
        self._is_key_down = False
        self._release_thread: Thread | None = None
        self._cancel_release = Event()

    def start(self) -> None:
        # At boot the host may not have enumerated the keyboard yet, so only the gadget is checked.
        with self._open_gadget():
            pass

    def deliver(self, message: Message) -> None:
        keystrokes = self._layout.to_keystrokes(message.text)
        self._stop_release_thread()
        try:
            with self._open_gadget() as gadget_fd:
                self._type_entry(gadget_fd, keystrokes, message)
        except OutputError as error:
            if self._progress.completed_entry_id != message.id:
                suffix = ". Part of an entry may have been typed, and is erased before the next"
                has_partial_entry = self._progress.typed_keystrokes
                raise OutputError(f"{error}{suffix if has_partial_entry else ''}") from error
            if self._progress_if_discarded is not None:
                raise OutputError(f"{error}. An entry's last key arrives when it wakes") from error
            # The host has read the last key press, and only its release is outstanding.
        finally:
            if self._is_key_down:
                self._release_thread = Thread(target=self._release_key, daemon=True)
                self._release_thread.start()

    def close(self) -> None:
        self._cancel_release.set()

    @contextmanager
    def _open_gadget(self) -> Iterator[int]:
        """Yield the gadget's file descriptor, and translate any OSError into an OutputError."""
        try:
            gadget_fd = os.open(self._settings.device, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
            try:
                yield gadget_fd
            finally:
                os.close(gadget_fd)
        except OSError as error:
            if isinstance(error, TimeoutError) or error.errno == errno.ESHUTDOWN:
                raise OutputError(_NO_HOST_MESSAGE) from error
            raise OutputError(
                f"cannot use {self._settings.device} ({error.strerror}); "
                "`systemctl status barkpad-usb-keyboard` gives the reason"
            ) from error

    def _type_entry(self, gadget_fd: int, keystrokes: list[Keystroke], message: Message) -> None:
        # A report queued for a suspended host arrives on resume, so probe with an empty one.
        self._queue_report(gadget_fd, _RELEASE_REPORT, _REPORT_TIMEOUT_S)
        _wait_until_writable(gadget_fd, _REPORT_TIMEOUT_S)
        if self._progress.completed_entry_id == message.id:
            return  # a retry of an entry that was completed on resume
        if self._settings.digits == "keypad" and self._settings.num_lock:
            self._switch_num_lock_on(gadget_fd)
        if not message.remaining_s:
            raise OutputError("the computer did not respond within outputs.stale_s")
        # Erase any partly typed entry, which would otherwise become a prefix of this one.
        while typed_keystrokes := self._progress.typed_keystrokes:
            inverse = SHIFT_TAB if typed_keystrokes[-1] == TAB else BACKSPACE
            self._send_keystroke(gadget_fd, inverse, _Progress(typed_keystrokes[:-1]))
        for typed_count, keystroke in enumerate(keystrokes[:-1], 1):
            self._send_keystroke(gadget_fd, keystroke, _Progress(keystrokes[:typed_count]))
        self._send_keystroke(gadget_fd, keystrokes[-1], _Progress(completed_entry_id=message.id))

    def _switch_num_lock_on(self, gadget_fd: int) -> None:
        """Turn Num Lock on, without which the keypad's digits move the cursor.

        The host reports its LEDs only on a change, so an unknown state can take two presses.
        """
        self._read_led_state(gadget_fd, 0)
        for _ in range(2):
            if not self._is_num_lock_on:
                self._send_keystroke(gadget_fd, NUM_LOCK, self._progress)
                self._read_led_state(gadget_fd, _REPORT_TIMEOUT_S)
        if not self._is_num_lock_on:
            raise OutputError(
                "the computer has no Num Lock; for a Mac, set outputs.usb_keyboard.num_lock = false"
            )

    def _read_led_state(self, gadget_fd: int, timeout_s: float) -> None:
        """Read the host's pending LED reports, waiting up to `timeout_s` for the first."""
        while select.select([gadget_fd], [], [], timeout_s)[0] and (
            led_report := os.read(gadget_fd, 1)
        ):
            self._is_num_lock_on, timeout_s = bool(led_report[0] & _NUM_LOCK_LED_MASK), 0

    def _send_keystroke(self, gadget_fd: int, keystroke: Keystroke, progress: _Progress) -> None:
        """Queue a key's press and then its release. `progress` is the effect of the press."""
        self._queue_report(
            gadget_fd,
            bytes([keystroke.usb_modifiers, 0, keystroke.usb_usage, 0, 0, 0, 0, 0]),
            _REPORT_TIMEOUT_S,
        )
        self._progress_if_discarded, self._progress = self._progress, progress
        self._queue_report(gadget_fd, _RELEASE_REPORT, _REPORT_TIMEOUT_S)

    def _queue_report(self, gadget_fd: int, report: bytes, timeout_s: float) -> None:
        """Queue `report` once the previous one has left the queue, or raise TimeoutError.

        If the host disconnected instead of reading a key press, its progress is rolled back.
        """
        deadline_s = time.monotonic() + timeout_s
        while True:
            _wait_until_writable(gadget_fd, deadline_s - time.monotonic())
            previous_progress, self._progress_if_discarded = self._progress_if_discarded, None
            try:
                os.write(gadget_fd, report)
            except BlockingIOError:  # the host is suspended
                time.sleep(_RETRY_INTERVAL_S)
                if time.monotonic() >= deadline_s:
                    raise TimeoutError from None
            except OSError:  # a host releases the keys of a keyboard that is disconnected
                self._is_key_down = False
                if previous_progress is not None:
                    self._progress = previous_progress
                raise
            else:
                self._is_key_down = report != _RELEASE_REPORT
                return

    def _release_key(self) -> None:
        """Retry the release until it is queued: a host that resumes would repeat the key."""
        with suppress(OutputError), self._open_gadget() as gadget_fd:
            while self._is_key_down and not self._cancel_release.is_set():
                with suppress(TimeoutError):
                    self._queue_report(gadget_fd, _RELEASE_REPORT, _RETRY_INTERVAL_S)

    def _stop_release_thread(self) -> None:
        if self._release_thread:
            self._cancel_release.set()
            self._release_thread.join()
            self._release_thread = None
            self._cancel_release.clear()


def _wait_until_writable(gadget_fd: int, timeout_s: float) -> None:
    if not select.select([], [gadget_fd], [], max(timeout_s, 0))[1]:
        raise TimeoutError
