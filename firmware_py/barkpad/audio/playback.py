"""Plays audio through a child process. No call blocks, and a failure only stops playback."""

import logging
import os
import time
from contextlib import suppress

import numpy as np

from barkpad.audio import playback_child
from barkpad.audio.child import Child
from barkpad.audio.clip import Clip
from barkpad.audio.playback_child import ENDED, RATE, READY, STARTED
from barkpad.audio.resample import resample

log = logging.getLogger(__name__)

_LAUNCH_TIMEOUT_S = 15.0  # a Pi Zero needs seconds to start Python and PortAudio
_RESPONSE_TIMEOUT_S = 3.0
_RETRY_INTERVAL_S = 30.0  # each attempt starts a Python process
_STUCK_MESSAGE = "The speaker is stuck or unplugged. Plug it in again."


class Loudspeaker:
    """The playback device whose name contains `name`. The owner must call `poll` regularly.

    `error_message` is None unless playback is unavailable.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._audio_fd = os.memfd_create("speech")
        self._child: Child | None = None
        self._child_state = ""  # its last line of output
        self._duration_s = self._deadline_monotonic_s = 0.0
        self.error_message: str | None = None

    @property
    def is_idle(self) -> bool:
        return self._child_state in (READY, ENDED)

    def launch(self) -> bool:
        """Start the child unless it is running or failed recently. Return whether it is running."""
        if not self._child and time.monotonic() >= self._deadline_monotonic_s:
            self._deadline_monotonic_s = time.monotonic() + _LAUNCH_TIMEOUT_S
            try:
                self._child = Child(playback_child.__name__, self._audio_fd, self._name)
            except OSError as error:
                self.fail(f"Cannot start playback: {error.strerror}.")
            else:
                assert self._child.stdout
                os.set_blocking(self._child.stdout.fileno(), False)
        return bool(self._child)

    def play(self, clip: Clip) -> None:
        """Start playing `clip`. Call this only while `is_idle`."""
        assert self._child and self._child.stdin
        samples = (np.clip(resample(clip, RATE).samples, -1, 1) * 32767).astype(np.int16)
        os.ftruncate(self._audio_fd, os.pwrite(self._audio_fd, samples.tobytes(), 0))
        self._child_state, self._duration_s = "", clip.duration_s
        self._deadline_monotonic_s = time.monotonic() + _RESPONSE_TIMEOUT_S
        with suppress(OSError):  # the child has exited, which `poll` will detect
            self._child.stdin.write(b"\n")

    def poll(self) -> bool:
        """Update the child's state, and return whether playback started since the last call."""
        if not (self._child and self._child.stdout):
            return False
        data = self._child.stdout.read(4096)
        lines = (data or b"").decode(errors="replace").splitlines()
        self._child_state = lines[-1] if lines else self._child_state
        if STARTED in lines:
            self._deadline_monotonic_s = time.monotonic() + self._duration_s + _RESPONSE_TIMEOUT_S
        if self._child_state not in ("", READY, STARTED, ENDED):
            self.fail(self._child_state)
        elif data == b"" or (not self.is_idle and time.monotonic() > self._deadline_monotonic_s):
            self.fail()
        elif self.is_idle:
            self.error_message = None
        return STARTED in lines

    def fail(self, error_message: str = _STUCK_MESSAGE) -> None:
        """Stop playback, record `error_message`, and delay the next launch by _RETRY_INTERVAL_S."""
        if error_message != self.error_message:
            log.warning("%s", error_message)
        self.stop()
        self.error_message, self._deadline_monotonic_s = (
            error_message,
            time.monotonic() + _RETRY_INTERVAL_S,
        )

    def close(self) -> None:
        self.stop()
        os.close(self._audio_fd)

    def stop(self) -> None:
        """Kill the child. `launch` may start another at once."""
        if self._child:
            self._child.close()
            self._child, self._child_state, self._deadline_monotonic_s = None, "", 0.0
