"""Switches the relay off if barkpad is killed. A Pi keeps driving a dead process's outputs."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from barkpad.panel import gpio_lines

RELAY_OFF_FILE = "relay-off"  # barkpad.service names it too


@contextmanager
def guard_relay(chip: int, gpio: int, active_high: bool) -> Iterator[None]:
    """Run a helper process that deactivates line `gpio` when its stdin pipe closes.

    systemd may kill both processes at once, so the helper's arguments are also saved in
    RELAY_OFF_FILE for the unit's ExecStopPost.
    """
    arguments = f"{chip} {gpio} {int(not active_high)}\n".encode()
    if runtime_directory := os.environ.get("RUNTIME_DIRECTORY"):
        Path(runtime_directory, RELAY_OFF_FILE).write_bytes(arguments)
    with subprocess.Popen(
        [sys.executable, "-I", "-S", gpio_lines.__file__],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,  # so that signals to the daemon's process group miss it
    ) as guard:
        assert guard.stdin
        guard.stdin.write(arguments)
        try:
            yield
        finally:
            guard.kill()
