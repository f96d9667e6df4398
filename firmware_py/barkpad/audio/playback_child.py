"""The playback child. PortAudio can hang, so it runs where it can be killed.

Run as `python -m barkpad.audio.playback_child FILE_DESCRIPTOR NAME`. For each line on standard
input it plays that file's 16-bit samples. It prints READY, STARTED, ENDED or an error message.
Between sounds it writes silence, because many speakers mute the start of a newly opened stream.
"""

import os
import select
import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from barkpad.audio.devices import split_address

if TYPE_CHECKING:
    import pyaudio

READY, STARTED, ENDED = "ready", "started", "ended"
RATE = 48_000

_PERIOD_S = 0.1
_PERIOD_FRAMES = round(_PERIOD_S * RATE)
_SILENT_PERIOD = bytes(2 * _PERIOD_FRAMES)
_WARM_UP_PERIODS = 15  # HDMI and Bluetooth speakers mute up to 1.5 s
_DRAIN_PERIODS = 2  # the device's buffer
_WRITE_TIMEOUT_S = 3


def main(descriptor: int, name: str) -> None:
    stream = _open_output(name)
    with suppress(OSError):  # the device is gone, which the parent infers from the exit
        _write_samples(stream, _SILENT_PERIOD * _WARM_UP_PERIODS)
        print(READY, flush=True)
        while True:
            if not select.select([0], [], [], 0)[0]:
                _write_samples(stream, _SILENT_PERIOD)
            elif os.read(0, 1):
                print(STARTED, flush=True)
                samples = os.pread(descriptor, os.fstat(descriptor).st_size, 0)
                _write_samples(stream, samples + _SILENT_PERIOD * _DRAIN_PERIODS)
                print(ENDED, flush=True)
            else:
                return


def _write_samples(stream: "pyaudio.Stream", samples: bytes) -> None:
    """Play `samples`. SIGALRM ends the process if PortAudio hangs on an unplugged device."""
    for start in range(0, len(samples), len(_SILENT_PERIOD)):
        signal.alarm(_WRITE_TIMEOUT_S)
        stream.write(samples[start : start + len(_SILENT_PERIOD)])


def _open_output(name: str) -> "pyaudio.Stream":
    os.environ["PA_ALSA_PLUGHW"] = "1"  # so that ALSA converts for cards that are stereo only
    import pyaudio

    portaudio = pyaudio.PyAudio()
    full_name = _match_output_name(_list_outputs(portaudio), name)
    try:
        return _open_stream(portaudio, full_name)
    except OSError as error:
        _, address = split_address(full_name)
        if error.errno != pyaudio.paSampleFormatNotSupported or not address:
            raise
    # A Pi's HDMI takes only IEC958 frames. On Bookworm `plughw` cannot make them, but
    # the card's own `sysdefault` can. PortAudio lists that only for the card in ALSA_PCM_CARD.
    os.environ["ALSA_PCM_CARD"] = address.removeprefix("hw:").partition(",")[0]
    portaudio.terminate()
    portaudio = pyaudio.PyAudio()
    return _open_stream(portaudio, "sysdefault")


def _open_stream(portaudio: "pyaudio.PyAudio", full_name: str) -> "pyaudio.Stream":
    import pyaudio

    outputs = _list_outputs(portaudio)
    return portaudio.open(
        RATE,
        1,
        pyaudio.paInt16,
        output=True,
        output_device_index=outputs[_match_output_name(outputs, full_name)],
        frames_per_buffer=_PERIOD_FRAMES,
    )


def _list_outputs(portaudio: "pyaudio.PyAudio") -> dict[str, Any]:
    """Return PortAudio's index for each output's name."""
    devices = map(portaudio.get_device_info_by_index, range(portaudio.get_device_count()))
    return {str(info["name"]): info["index"] for info in devices if info["maxOutputChannels"]}


def _match_output_name(outputs: dict[str, Any], name: str) -> str:
    """Return the one key of `outputs` that equals or contains `name`, or raise OSError."""
    matches = [output_name for output_name in outputs if output_name.casefold() == name.casefold()]
    matches = matches or [
        output_name for output_name in outputs if name.casefold() in output_name.casefold()
    ]
    if len(matches) != 1:
        cause = "Several speakers fit" if matches else "No free speaker is called"
        names = ", ".join(map(repr, matches or outputs)) or "none"
        raise OSError(f"{cause} {name!r}. Set speaker.device to part of one of these: {names}")
    return matches[0]


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]), sys.argv[2])
    except (OSError, ImportError) as error:
        print(error, flush=True)
    os._exit(0)  # closing PortAudio can hang
