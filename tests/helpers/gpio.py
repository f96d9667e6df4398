"""A Pi's GPIO header for processes with `env` in their environment. They use real lgpio."""

import fcntl
import importlib.util
import os
import struct
import subprocess
import termios
import time
from contextlib import contextmanager, suppress
from pathlib import Path

PI_4, PI_5 = 0xC03114, 0xC04170
HAS_LGPIO = importlib.util.find_spec("lgpio") is not None


def build_library(directory):
    library = Path(directory) / "gpio.so"
    flags = ["-shared", "-fPIC", "-O1", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *flags, Path(__file__).with_suffix(".c"), "-o", library], check=True)
    return library


class Header:
    """`chips` gives each chip's label by its number; `chip` is the one wired to the header."""

    def __init__(self, directory, library, chips=None, chip=0, revision=PI_4):
        self.directory, self.chip = Path(directory), chip
        (self.directory / "dev").mkdir(parents=True)
        for number, label in (chips or {0: "pinctrl-bcm2711"}).items():
            (self.directory / f"dev/gpiochip{number}").write_text(label)
        (self.directory / "revision").write_bytes(struct.pack(">L", revision))
        self.env = {
            "LD_PRELOAD": str(library),
            "GPIO_RIG": str(directory),
            "GPIOZERO_PIN_FACTORY": "",
        }

    def get_level(self, gpio):
        """1 or 0; None if nothing drives or pulls it."""
        return {"1": 1, "0": 0}.get(self._read_text(gpio, "level"))

    def get_history(self, gpio):
        """Each level that an output was given, with its time on the monotonic clock."""
        lines = map(str.split, self._read_text(gpio, "history").splitlines())
        return [(int(level), float(at_s)) for level, at_s in lines]

    def inject_edge(self, gpio, level, at_s=None):
        """Change an input. An edge is stamped as it happens, so `at_s` may be in the past."""
        self._get_path(gpio, "level").write_text(str(level))
        at_ns = round((time.monotonic() if at_s is None else at_s) * 1e9)
        with self._get_path(gpio, "edges").open("r+b", buffering=0) as edges:
            event = struct.pack("=QII32x", at_ns, 1 if level else 2, gpio)
            (queued_bytes,) = struct.unpack("i", fcntl.ioctl(edges, termios.FIONREAD, bytes(4)))
            if queued_bytes >= int(self._read_text(gpio, "capacity")) * len(event):
                edges.read(len(event))  # a full kernel buffer drops its oldest event
            edges.write(event)

    def press(self, gpio, duration_s, bounces=0):
        """Press and release the button on `gpio`, blocking for `duration_s`."""
        start_s = time.monotonic()
        for level, at_s in ((0, start_s), (1, start_s + duration_s)):
            time.sleep(max(at_s - time.monotonic(), 0))
            for bounce in range(2 * bounces + 1):
                self.inject_edge(gpio, level ^ bounce % 2, at_s + bounce * 1e-4)

    @contextmanager
    def hold_line(self, gpio, label):
        """Hold a line as a driver would."""
        with suppress(FileExistsError):
            os.mkfifo(self._get_path(gpio, "edges"))
        with self._get_path(gpio, "edges").open("r+b", buffering=0) as claim:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._get_path(gpio, "consumer").write_text(label)
            yield

    def _get_path(self, gpio, suffix):
        return self.directory / f"{self.chip}-{gpio}.{suffix}"

    def _read_text(self, gpio, suffix):
        return (
            self._get_path(gpio, suffix).read_text()
            if self._get_path(gpio, suffix).exists()
            else ""
        )


def list_threads(pid):
    """Return the /proc directory of each thread of process `pid` and of its descendants."""
    thread_paths = list(Path(f"/proc/{pid}/task").iterdir())
    children = [
        child for thread in thread_paths for child in (thread / "children").read_text().split()
    ]
    return thread_paths + [thread for child in children for thread in list_threads(child)]


def count_context_switches(pid):
    """Return the voluntary context switches of process `pid` and its descendants."""
    lines = (line for t in list_threads(pid) for line in (t / "status").read_text().splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith("voluntary_ctxt"))
