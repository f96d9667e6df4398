"""The real `barkpad run` in a process of its own, with a debug channel to its mock GPIOs."""

import functools
import gc
import json
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

from helpers.waiting import TIMEOUT_S, wait_until

_LAUNCHER = f"""
import sys
sys.path[0] = {str(Path(__file__).parents[1])!r}
from helpers.daemon import run_daemon_process
run_daemon_process(*sys.argv[1:])
"""


class LiveDaemon:
    """`prelude` is Python to run in the daemon first, to inject a fault."""

    def __init__(self, directory, *arguments, settings="", prelude="", env=None, **options):
        config = Path(directory, "barkpad.toml")
        config.write_text(settings)
        self._log_path = Path(directory, "daemon.log")
        self.events = []
        self._next_event_index = 0
        parent_socket, child_socket = socket.socketpair()
        parent_socket.settimeout(TIMEOUT_S)
        self._debug_channel = parent_socket.makefile("rw")
        arguments = ["run", "--json", "--config", config, *arguments]
        with parent_socket, child_socket, self._log_path.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _LAUNCHER, str(child_socket.fileno()), prelude, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                pass_fds=[child_socket.fileno()],
                env={**os.environ, "GPIOZERO_PIN_FACTORY": "mock", **(env or {})},
                **options,
            )
        self._reader = threading.Thread(target=self._read_events)
        self._reader.start()

    @property
    def log(self):
        return self._log_path.read_text()

    def wait_for_event(self, *event_names, timeout_s=TIMEOUT_S, **fields):
        """Return the next matching event, and skip those before it."""

        def find():
            while self._next_event_index < len(self.events):
                event = self.events[self._next_event_index]
                self._next_event_index += 1
                if event["event"] in event_names and fields.items() <= event.items():
                    return event
            assert self._reader.is_alive() or self._next_event_index < len(self.events), self.log

        try:
            return wait_until(find, f"{event_names} {fields}", timeout_s)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.events[-20:]}\n{self.log}") from None

    def say_and_wait(self, microphone, label):
        """Say a word, and return its key or its refusal."""
        microphone.say([label], margin_s=0.4)
        return self.wait_for_event("key", "rejected")

    def evaluate(self, expression):
        """Evaluate in the daemon, where `pin(n)` is a mock pin."""
        print(expression, file=self._debug_channel, flush=True)
        return json.loads(self._debug_channel.readline())

    def is_high(self, gpio):
        return bool(self.evaluate(f"pin({gpio}).state"))

    def press(self, gpio, seconds):
        self.evaluate(f"pin({gpio}).drive_low(), time.sleep({seconds}), pin({gpio}).drive_high()")

    def get_child_pids(self):
        tasks = Path(f"/proc/{self.process.pid}/task")
        return [int(pid) for f in tasks.glob("*/children") for pid in f.read_text().split()]

    def stop(self):
        """Terminate the daemon, and return its exit status."""
        self.process.terminate()
        return self.wait()

    def wait(self):
        try:
            return self.process.wait(TIMEOUT_S)
        finally:
            self.process.kill()
            self._reader.join()

    def read_exit_levels(self):
        """The last level that each output pin was given."""
        return {
            int(gpio): high for gpio, high in json.loads(self._debug_channel.readline()).items()
        }

    def _read_events(self):
        with self.process.stdout as lines:
            for line in lines:
                self.events.append(json.loads(line))


def run_daemon_process(fileno, prelude, *arguments):
    """Serve the debug channel, then call barkpad's `main`."""
    connection = socket.socket(fileno=int(fileno))

    @functools.cache
    def factory():
        return next(
            instance for instance in gc.get_objects() if type(instance).__name__ == "MockFactory"
        )

    def pin(gpio):
        return factory().pin(gpio)

    def answer(value):
        connection.sendall(json.dumps(value, default=str).encode() + b"\n")

    def serve():
        for line in connection.makefile():
            answer(eval(line, namespace))

    namespace = {"pin": pin, "time": time, "os": os, "sys": sys, "levels": {}}
    exec(prelude, namespace)
    threading.Thread(target=serve, daemon=True).start()
    sys.argv[1:] = arguments
    from barkpad.cli.main import main

    try:
        main()
    finally:
        answer(namespace["levels"])


# Closing a mock pin resets it, which would hide a pin that the daemon left high.
RECORD_LEVELS = """
from gpiozero.pins.mock import MockPin
set_state = MockPin._set_state
def record(self, value):
    levels[int(self.info.name.removeprefix("GPIO"))] = bool(value)
    set_state(self, value)
MockPin._set_state = record
"""
