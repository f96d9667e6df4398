"""Run a program for each entry, with the entry on its standard input and no shell."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from threading import Lock

from barkpad.outputs.output import Message, Output, OutputError
from barkpad.settings import CommandSettings

# Not inherited: a child that supports sd_notify would act on the daemon's behalf.
_SYSTEMD_VARIABLES = ("NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC")


class CommandOutput(Output):
    """Runs `settings.run` once per message. Delivery succeeds if it exits with status 0."""

    name = "command"

    def __init__(self, settings: CommandSettings) -> None:
        self._settings = settings
        self.completion_timeout_s += settings.timeout_s
        self._program = settings.run[0]
        self._process: subprocess.Popen[bytes] | None = None
        self._spawn_lock = Lock()
        self._is_closed = False

    def start(self) -> None:
        if shutil.which(self._program) is None:
            raise self._make_spawn_error("not found, or not executable")

    def deliver(self, message: Message) -> None:
        line = message.text if message.event_type in ("entry", "record") else message.event_type
        with self._spawn_lock:
            if self._is_closed:
                raise OutputError("barkpad is stopping")
            process = self._process = self._spawn_process(message)
        with process:
            try:
                process.communicate(f"{line}\n".encode(), self._settings.timeout_s)
            except subprocess.TimeoutExpired:
                self._kill_process_group()
                error_message = f"{self._program} ran past outputs.command.timeout_s and was killed"
                raise OutputError(error_message) from None
        if process.returncode:
            raise OutputError(f"{self._program} exited with status {process.returncode}")

    def close(self) -> None:
        with self._spawn_lock:
            self._is_closed = True
        self._kill_process_group()

    def _spawn_process(self, message: Message) -> subprocess.Popen[bytes]:
        environment = {
            key: value for key, value in os.environ.items() if key not in _SYSTEMD_VARIABLES
        }
        # Output is discarded, because an echoed entry would otherwise reach the journal.
        try:
            return subprocess.Popen(
                self._settings.run,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=environment
                | {"BARKPAD_PIN_NAME": message.pin_name, "BARKPAD_ENTRY_ID": message.id},
                start_new_session=True,
            )
        except OSError as error:
            raise self._make_spawn_error(error.strerror) from error

    def _kill_process_group(self) -> None:
        if self._process and self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def _make_spawn_error(self, cause: str | None) -> OutputError:
        return OutputError(
            f"cannot run {self._program} ({cause}); list the program and each argument "
            "separately in outputs.command.run, and keep the program out of /home"
        )
