"""The current date, if the system clock can be trusted.

A Pi without a real-time clock (RTC) resumes from the time of its last shutdown, which looks
plausible and may be weeks behind.
"""

import ctypes
import time
from datetime import date
from pathlib import Path

RTC_TIME_PATH = Path("/sys/class/rtc/rtc0/since_epoch")

_MAX_RTC_OFFSET_S = 600
_MIN_YEAR = 2026  # an RTC that has lost power restarts from 1970 or 2000
_UNSYNCHRONISED_ERROR_US = 16_000_000  # the kernel's NTP_PHASE_LIMIT


class _Timex(ctypes.Structure):
    """The leading fields of adjtimex(2)'s `struct timex`, padded beyond its full size."""

    _fields_ = (
        ("modes", ctypes.c_uint),
        ("offset", ctypes.c_long),
        ("freq", ctypes.c_long),
        ("maxerror", ctypes.c_long),
        ("padding", ctypes.c_byte * 256),
    )


def get_trusted_date() -> date | None:
    """Return the local date, or None unless NTP or an RTC confirms the system clock."""
    today = date.fromtimestamp(now_s := time.time())
    is_confirmed = is_ntp_synchronised() or _matches_rtc(now_s)
    return today if is_confirmed and today.year >= _MIN_YEAR else None


def is_ntp_synchronised() -> bool:
    """The criterion of `timedatectl`. It lapses about 9 hours after the last NTP update."""
    timex = _Timex()  # modes = 0 only reads, and needs no privilege
    has_succeeded = ctypes.CDLL(None).adjtimex(ctypes.byref(timex)) >= 0
    return bool(has_succeeded and timex.maxerror < _UNSYNCHRONISED_ERROR_US)


def _matches_rtc(now_s: float) -> bool:
    try:
        return abs(int(RTC_TIME_PATH.read_text()) - now_s) <= _MAX_RTC_OFFSET_S
    except OSError:  # there is no RTC, or its driver reports an invalid time
        return False
