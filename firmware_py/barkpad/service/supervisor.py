"""Keeps a microphone open: detects a stalled or missing one, and retries indefinitely."""

import logging
import math
import time
from dataclasses import dataclass

from barkpad.audio import capture
from barkpad.audio.devices import MicrophoneError
from barkpad.audio.microphone import NO_RESPONSE_MESSAGE, Block, Microphone
from barkpad.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SupervisorConfig:
    stall_timeout_s: float = 2.0
    retry_backoff_s: float = 2.0  # added for each consecutive failure
    max_retry_interval_s: float = 6.0
    # A Pi Zero needs seconds to start Python and PortAudio. A frozen device never finishes opening.
    open_timeout_s: float = 6.0
    max_open_timeout_s: float = 24.0
    log_window_s: float = 3600.0
    max_logs_per_window: int = 5


class Supervisor:
    """Opens the microphone `name`, or that of `settings`. Only received audio counts as health.

    `verbose` shows ALSA's messages. After a failure, `error_message` says why there is no audio.
    Times are seconds on the monotonic clock.
    """

    def __init__(
        self,
        settings: Settings,
        name: str | None,
        verbose: bool = False,
        config: SupervisorConfig = SupervisorConfig(),
    ) -> None:
        self._name = name or settings.microphone.name
        self._verbose = verbose
        self._config = config
        self._channel = settings.audio.channel or None
        self._is_name_exact = self._is_connected = self._has_ever_connected = False
        self._open_timeout_s = config.open_timeout_s
        self._log_window_start_s = -math.inf
        self._log_count = self._suppressed_log_count = 0
        self._consecutive_failure_count = self.failure_count = 0
        self.error_message: str | None = None
        self.microphone: Microphone | None = None
        self.deadline_s = time.monotonic()
        self._open_microphone(self.deadline_s)

    def poll(self, monotonic_s: float, is_readable: bool) -> list[Block]:
        """Return captured blocks. Call it when `microphone` is readable, and at `deadline_s`."""
        if not (microphone := self.microphone):
            if monotonic_s >= self.deadline_s:
                self._open_microphone(monotonic_s)
            return []
        try:
            blocks = microphone.read()
        except MicrophoneError as error:
            is_child_retrying = error.is_transient and not microphone.device
            self._handle_failure(str(error), monotonic_s, is_child_retrying)
            return []
        # Even audio too old to use shows that the loop stalled, and not the microphone.
        if blocks or is_readable:
            self.deadline_s = monotonic_s + self._config.stall_timeout_s
        if microphone.device and blocks and not self._is_connected:
            self._handle_connected(microphone.device.name)
        elif microphone.device and monotonic_s >= self.deadline_s:
            message = f"The microphone {microphone.device.name!r} sends no audio. Plug it in again."
            self._handle_failure(message, monotonic_s)
        elif monotonic_s >= self.deadline_s:
            if not self._has_ever_connected:  # the board may only be slow
                max_timeout_s = self._config.max_open_timeout_s
                self._open_timeout_s = min(2 * self._open_timeout_s, max_timeout_s)
            self._handle_failure(NO_RESPONSE_MESSAGE, monotonic_s)
        return blocks

    def close(self) -> None:
        if self.microphone:
            self.microphone.close()
            self.microphone = None

    def _open_microphone(self, monotonic_s: float) -> None:
        try:
            self.microphone = Microphone(
                self._name, self._verbose, self._is_name_exact, self._channel
            )
        except OSError as error:
            return self._handle_failure(f"Cannot start capture: {error.strerror}.", monotonic_s)
        self.deadline_s = monotonic_s + self._open_timeout_s

    def _handle_connected(self, name: str) -> None:
        if self._name:  # a partial name must not match a different microphone later
            self._name, self._is_name_exact = name, True
        if self.error_message:
            failure_count = self._consecutive_failure_count
            self._log_throttled(
                f"The microphone {name!r} is working. Failed tries: {failure_count}."
            )
        self._is_connected = self._has_ever_connected = True
        self.error_message, self._consecutive_failure_count = None, 0

    def _handle_failure(
        self, error_message: str, monotonic_s: float, is_child_retrying: bool = False
    ) -> None:
        """Schedule a retry. If `is_child_retrying`, the capture process stays alive for it."""
        config = self._config
        self.failure_count += 1
        self._consecutive_failure_count += 1
        if is_child_retrying:
            self.deadline_s = monotonic_s + capture.RETRY_S + 1 + self._open_timeout_s
        else:  # back off, since each retry starts a Python process
            self.close()
            backoff_s = config.retry_backoff_s * self._consecutive_failure_count
            delay_s = 0.0 if self._is_connected else min(backoff_s, config.max_retry_interval_s)
            self.deadline_s = monotonic_s + delay_s
        self._is_connected = False
        if error_message != self.error_message:
            self.error_message = error_message
            self._log_throttled(error_message)

    def _log_throttled(self, message: str) -> None:
        """Log `message`, or only count it if this window already has `max_logs_per_window`."""
        config, monotonic_s = self._config, time.monotonic()
        if monotonic_s - self._log_window_start_s > config.log_window_s:
            if self._suppressed_log_count:
                log.warning(
                    "The microphone came and went %d more times.", self._suppressed_log_count
                )
            self._log_window_start_s = monotonic_s
            self._log_count = self._suppressed_log_count = 0
        if self._log_count >= config.max_logs_per_window:
            self._suppressed_log_count += 1
            return
        self._log_count += 1
        if self._log_count == config.max_logs_per_window:
            message += " (Further changes are only counted; see `barkpad status`.)"
        log.warning("%s", message)
