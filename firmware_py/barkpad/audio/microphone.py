"""The parent's side of the capture child. Nothing in `Microphone` blocks.

numpy is imported with the first audio, so that the child can start while the daemon still loads.
"""

import json
import os
import select
import socket
import time
from typing import TYPE_CHECKING, NamedTuple

from barkpad.audio import capture
from barkpad.audio.child import Child
from barkpad.audio.devices import InputDevice, MicrophoneError

if TYPE_CHECKING:
    from barkpad.audio.channel_selector import ChannelLevel, ChannelSelector
    from barkpad.audio.clip import Samples

STALE_S = 1.0  # older audio is dropped, so that no key is reported seconds late
NO_RESPONSE_MESSAGE = "The sound system does not answer. Plug the microphone in again."

_LIST_TIMEOUT_S = 20.0
_QUEUE_BYTES = 1 << 19
_PACKET_BYTES = capture.HEADER.size + capture.MAX_PAYLOAD_BYTES


class Block(NamedTuple):
    """Mono `samples` at `rate` Hz, captured `age_s` ago.

    `overrun` means a loss just before them.
    """

    samples: "Samples"
    rate: int
    overrun: bool
    age_s: float


class _CaptureChild(Child):
    def __init__(self, arguments: list[str], verbose: bool) -> None:
        self._socket, child_socket = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.setblocking(False)
        with child_socket:
            child_socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _QUEUE_BYTES)
            super().__init__(capture.__name__, child_socket.fileno(), *arguments, verbose=verbose)

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()
        super().close()

    def __exit__(self, *_: object) -> None:
        self.close()

    def _receive_packet(self) -> tuple[bytes, float, bytes] | None:
        """Return the next packet's type, age in seconds and payload, or None if none is queued."""
        try:
            packet = os.read(self.fileno(), _PACKET_BYTES)
        except BlockingIOError:
            return None
        if not packet:
            raise MicrophoneError(
                "Capture stopped. Plug the microphone in again; --verbose shows ALSA's messages.",
            )
        packet_type, sent_s = capture.HEADER.unpack_from(packet)
        payload = packet[capture.HEADER.size :]
        if packet_type == capture.FAILED:
            raise MicrophoneError(*json.loads(payload))
        return packet_type, time.monotonic() - sent_s, payload


class Microphone(_CaptureChild):
    """One capture session. When `fileno()` is readable, call `read()`.

    `name` is a substring of the device's name, or all of it if `exact`. `channel` counts from 1.
    An unplugged or frozen microphone usually just stops sending, so the caller needs a timeout,
    after which it closes this and creates another. `device` is None until the device has opened.
    """

    def __init__(
        self,
        name: str | None = None,
        verbose: bool = False,
        exact: bool = False,
        channel: int | None = None,
    ) -> None:
        super().__init__(["exact" if exact else "part", name or ""], verbose)
        self.device: InputDevice | None = None
        self._channel = channel
        self._selector: ChannelSelector | None = None
        self._is_after_loss = False

    def read(self) -> list[Block]:
        """Return the blocks that have arrived, possibly none.

        After a MicrophoneError, close this object, unless the error `is_transient`: the child then
        keeps retrying.
        """
        runs: list[tuple[bool, list[bytes], float]] = []  # (overrun, payloads, age_s), contiguous
        try:
            while packet := self._receive_packet():
                packet_type, age_s, payload = packet
                if packet_type == capture.OPENED:
                    self.device = self._validate_channel(InputDevice(*json.loads(payload)))
                elif age_s > STALE_S:
                    self._is_after_loss = True
                else:
                    overrun = self._is_after_loss or packet_type == capture.AUDIO_AFTER_LOSS
                    overrun, payloads, _ = runs.pop() if runs and not overrun else (overrun, [], 0)
                    runs.append((overrun, [*payloads, payload], age_s))
                    self._is_after_loss = False
        except MicrophoneError:
            if not runs:  # otherwise return the audio; the next read raises again
                raise
        return [
            self._build_block(overrun, b"".join(parts), age_s) for overrun, parts, age_s in runs
        ]

    def get_channel_levels(self) -> list["ChannelLevel"]:
        """Return each channel's levels; none for a mono microphone or before any audio."""
        return self._selector.get_levels() if self._selector else []

    def _validate_channel(self, device: InputDevice) -> InputDevice:
        if self._channel and self._channel > device.channels:
            raise MicrophoneError(
                f"The microphone {device.name!r} has no channel {self._channel}, only "
                f"{device.channels}. Fix audio.channel in the settings.",
            )
        return device

    def _build_block(self, overrun: bool, payload: bytes, age_s: float) -> Block:
        assert self.device
        if self._selector is None:
            from barkpad.audio.channel_selector import ChannelSelector

            self._selector = ChannelSelector(self.device.rate, self.device.channels, self._channel)
            overrun = False  # a loss before the first block is not an overrun
        return Block(self._selector.feed_bytes(payload), self.device.rate, overrun, age_s)


def list_devices(verbose: bool = False) -> list[InputDevice]:
    """Return every capture device, including busy ones. This blocks until the child replies."""
    with _CaptureChild(["list"], verbose) as child:
        select.select([child], [], [], _LIST_TIMEOUT_S)
        packet = child._receive_packet()
    if packet is None:
        raise MicrophoneError(NO_RESPONSE_MESSAGE)
    return [InputDevice(*fields) for fields in json.loads(packet[2])]
