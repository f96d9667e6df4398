"""The capture child. PortAudio can hang, spin or abort, so it runs where it can be killed.

Run as `python -m barkpad.audio.capture SOCKET list` or `... SOCKET exact|part NAME`. Each packet on
the socket is a HEADER, then float32 frames or JSON. The child ends when standard input closes.
"""

import ctypes
import fcntl
import functools
import json
import os
import signal
import struct
import sys
import time
from typing import TYPE_CHECKING

from barkpad.audio import devices
from barkpad.audio.devices import InputDevice, MicrophoneError

if TYPE_CHECKING:
    import pyaudio

HEADER = struct.Struct("=c7xd")  # the packet type, and the monotonic time of sending
AUDIO, AUDIO_AFTER_LOSS, OPENED, LISTED, FAILED = b"a", b"l", b"o", b"d", b"f"
MAX_PAYLOAD_BYTES = 1 << 16

BLOCK_S = 0.06  # each block wakes two processes, which dominates idle CPU use
RETRY_S = 5.0  # for virtual devices, whose arrival /proc/asound does not show
_CARD_POLL_INTERVAL_S = 0.5
_SAMPLE_BYTES = 4
_VIRTUAL_CHANNEL_COUNT = (
    32  # ALSA's converters and the sound servers claim this many channels, or more
)


def main(socket_fd: int, action: str, name: str = "") -> None:
    """Send the device list if `action` is "list"; otherwise capture from the device `name`."""
    _exit_with_parent()
    os.dup2(2, 1)  # the parent does not read stdout, and a full pipe would block
    while True:
        cards = devices.read_kernel_cards()
        try:
            portaudio = _start_portaudio()
            input_devices = devices.add_unavailable_devices(_list_input_devices(portaudio))
            if action == "list":
                _send_json(socket_fd, LISTED, input_devices)
            else:
                _capture(
                    portaudio,
                    devices.select_device(input_devices, name, exact=action == "exact"),
                    socket_fd,
                )
            break
        except MicrophoneError as error:
            _send_json(socket_fd, FAILED, [str(error), error.is_transient])
            if not error.is_transient:
                break
        # Starting Python again would cost a Pi Zero seconds; PortAudio lists devices as it starts.
        portaudio.terminate()
        _wait_for_card_change(cards)
    os._exit(0)  # closing PortAudio can hang


def _wait_for_card_change(cards: str) -> None:
    """Sleep until the kernel's card list differs from `cards`, or for RETRY_S."""
    for _ in range(round(RETRY_S / _CARD_POLL_INTERVAL_S)):
        time.sleep(_CARD_POLL_INTERVAL_S)
        if devices.read_kernel_cards() != cards:
            time.sleep(_CARD_POLL_INTERVAL_S)  # let udev set the device's permissions
            return


def _exit_with_parent() -> None:
    # The parent's end of standard input closes however it dies. That raises SIGIO, which kills
    # even a process stuck in C.
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)


def _start_portaudio() -> "pyaudio.PyAudio":
    try:
        import pyaudio

        return pyaudio.PyAudio()
    except ImportError as error:
        from barkpad.install_advice import format_install_hint

        advice = format_install_hint("microphone")
        raise MicrophoneError(f"The microphone needs PyAudio. {advice}") from error
    except OSError as error:
        raise MicrophoneError(
            f"PortAudio would not start: {error}. Check /etc/asound.conf."
        ) from error


def _list_input_devices(portaudio: "pyaudio.PyAudio") -> list[InputDevice]:
    input_devices = []
    for index in range(portaudio.get_device_count()):
        info = portaudio.get_device_info_by_index(index)
        if channels := int(info["maxInputChannels"]):
            name, address = devices.split_address(str(info["name"]))
            channels = channels if channels < _VIRTUAL_CHANNEL_COUNT else 2
            input_devices.append(
                InputDevice(name, address, int(info["defaultSampleRate"]), channels, None, index)
            )
    return input_devices


def _capture(portaudio: "pyaudio.PyAudio", device: InputDevice, socket_fd: int) -> None:
    """Stream `device` to `socket_fd` until stdin closes, or raise MicrophoneError."""
    import pyaudio

    is_after_loss = False

    # Only the callback API survives an overrun; a blocking read closes the stream.
    def forward_block(frames: bytes | None, _: int, __: object, status: int) -> tuple[None, int]:
        nonlocal is_after_loss
        _keep_thread_state()
        is_after_loss = is_after_loss or bool(status & pyaudio.paInputOverflow)
        header = HEADER.pack(AUDIO_AFTER_LOSS if is_after_loss else AUDIO, time.monotonic())
        try:
            os.writev(socket_fd, (header, frames or b""))
            is_after_loss = False
        except OSError:  # the socket is the bounded queue, and it is full
            is_after_loss = True
        return None, pyaudio.paContinue

    # A card that itself offers 16 kHz saves work; ALSA's own rate conversion would alias.
    rates = (16_000, 48_000, device.rate) if device.address else (48_000, device.rate)
    for rate in rates:
        try:
            stream = portaudio.open(
                rate=rate,
                channels=device.channels,
                format=pyaudio.paFloat32,  # PortAudio converts from the card's widest format
                input=True,
                input_device_index=device.portaudio_index,
                frames_per_buffer=min(
                    round(rate * BLOCK_S), MAX_PAYLOAD_BYTES // (_SAMPLE_BYTES * device.channels)
                ),
                stream_callback=forward_block,
                start=False,
            )
            _send_json(socket_fd, OPENED, device._replace(rate=rate))
            os.set_blocking(socket_fd, False)
            stream.start_stream()
        except OSError as error:
            os.set_blocking(socket_fd, True)
            if error.errno == pyaudio.paDeviceUnavailable:
                raise devices.make_unavailable_error(device.name, "busy") from error
            cause = str(error)
        else:
            os.read(0, 1)
            return
    raise devices.make_unavailable_error(device.name, "failed", cause)


@functools.cache
def _keep_thread_state() -> None:
    """Keep a Python thread state for PortAudio's thread, instead of creating one per block."""
    ctypes.pythonapi.PyGILState_Ensure()


def _send_json(socket_fd: int, packet_type: bytes, message: object) -> None:
    os.write(socket_fd, HEADER.pack(packet_type, time.monotonic()) + json.dumps(message).encode())


if __name__ == "__main__":
    main(int(sys.argv[1]), *sys.argv[2:])
