"""The calls of the kernel's GPIO device (linux/gpio.h, version 2) that lgpio does not offer.

Run as a script, it reads `CHIP GPIO LEVEL` to the end of standard input and then drives that
output. That is how a relay is switched off after a crash, so this imports nothing of barkpad's.
"""

import errno
import fcntl
import os
import struct
import sys
import time

_REQUEST = struct.Struct("=I252x 32s QI20x I4xQQ216x II20x i")
_LINE_INFO = struct.Struct("=32x 32s I 188x")
_VALUES = struct.Struct("=QQ")
_EVENT = struct.Struct("=QI36x")
_GET_LINE_INFO, _GET_LINE, _GET_VALUES = 0xC100B405, 0xC250B407, 0xC010B40E
_INPUT, _OUTPUT, _RISING, _FALLING, _PULL_UP = 1 << 2, 1 << 3, 1 << 4, 1 << 5, 1 << 8
_OUTPUT_VALUES_ATTRIBUTE = 2
_RISING_EVENT, _FALLING_EVENT = 1, 2
# The kernel's maximum. Its default of 16 is less than one bouncing press, and it drops the oldest.
_EVENT_BUFFER_SIZE = 1024
_RELEASE_TIMEOUT_S = 2.0


def request_line(chip: int, gpio: int, flags: int = 0, level: int = 0) -> int:
    """Claim a line, until the returned descriptor is closed. With no flags it is left as it is."""
    attribute_count = 1 if flags & _OUTPUT else 0
    values = (_OUTPUT_VALUES_ATTRIBUTE, level, 1) if attribute_count else (0, 0, 0)
    request_bytes = _REQUEST.pack(
        gpio, b"barkpad", flags, attribute_count, *values, 1, _EVENT_BUFFER_SIZE, 0
    )
    descriptor: int = _REQUEST.unpack(_call_chip_ioctl(chip, _GET_LINE, request_bytes))[-1]
    return descriptor


def request_edges(chip: int, gpio: int) -> int:
    """Claim an input with its pull-up on. The descriptor is readable when edges are waiting."""
    descriptor = request_line(chip, gpio, _INPUT | _PULL_UP | _RISING | _FALLING)
    os.set_blocking(descriptor, False)
    return descriptor


def read_edges(descriptor: int) -> list[tuple[bool, float]]:
    """Return, for each queued edge, whether it is rising and its monotonic time in seconds."""
    try:
        events = os.read(descriptor, _EVENT.size * _EVENT_BUFFER_SIZE)
    except BlockingIOError:
        return []
    return [
        (event_type == _RISING_EVENT, at_ns / 1e9)
        for at_ns, event_type in _EVENT.iter_unpack(events)
    ]


def encode_edge_event(is_rising: bool, at_s: float) -> bytes:
    return _EVENT.pack(int(at_s * 1e9), _RISING_EVENT if is_rising else _FALLING_EVENT)


def read_level(descriptor: int) -> bool:
    return bool(_VALUES.unpack(fcntl.ioctl(descriptor, _GET_VALUES, _VALUES.pack(0, 1)))[0] & 1)


def get_consumer(chip: int, gpio: int) -> str:
    """Return the consumer label of line `gpio`, which is empty if it has none."""
    label: bytes = _LINE_INFO.unpack(
        _call_chip_ioctl(chip, _GET_LINE_INFO, _LINE_INFO.pack(b"", gpio))
    )[0]
    return label.rstrip(b"\0").decode(errors="replace")


def drive_and_release(chip: int, gpio: int, level: int) -> None:
    """Set line `gpio` to `level` and release it; a Pi keeps driving that level.

    EBUSY is retried, because an exiting process may briefly still hold the line.
    """
    deadline_s = time.monotonic() + _RELEASE_TIMEOUT_S
    while True:
        try:
            return os.close(request_line(chip, gpio, _OUTPUT, level))
        except OSError as error:
            if error.errno != errno.EBUSY or time.monotonic() > deadline_s:
                raise
        time.sleep(0.002)


def _call_chip_ioctl(chip: int, ioctl_number: int, argument: bytes) -> bytes:
    descriptor = os.open(f"/dev/gpiochip{chip}", os.O_RDWR)
    try:
        return fcntl.ioctl(descriptor, ioctl_number, argument)
    finally:
        os.close(descriptor)


if __name__ == "__main__":
    drive_and_release(*map(int, sys.stdin.read().split()))
