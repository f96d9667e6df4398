"""Resolves a microphone name to a capture device.

The capture child imports it, so it avoids numpy.
"""

import os
import re
from typing import Literal, NamedTuple

from barkpad.errors import BarkpadError

_ADDRESS_PATTERN = re.compile(r"\s*\((?:plug)?hw:(\d+),(\d+)\)\s*$")
_DEVICE_NUMBER_PATTERN = re.compile(r"\d+|(?:plug)?hw:\d.*")
_SOUND_SERVERS = ("pipewire", "pulse")
_LIST_HINT = "`barkpad devices` lists them"


OpenFailure = Literal["busy", "denied", "failed"]


class MicrophoneError(BarkpadError):
    """Capture failed. If `is_transient`, the capture child keeps retrying."""

    def __init__(self, message: str, is_transient: bool = False) -> None:
        super().__init__(message)
        self.is_transient = is_transient


class InputDevice(NamedTuple):
    """A capture device. The field names are keys of `barkpad devices --json`.

    `name` is stable across reboots and replugging; `address`, a card's hw:N,M, is not. `rate` is in
    Hz. `problem` is why the device cannot be opened, if it cannot.
    """

    name: str
    address: str | None = None
    rate: int = 0
    channels: int = 0
    problem: OpenFailure | None = None
    portaudio_index: int = -1


def split_address(full_name: str) -> tuple[str, str | None]:
    """Split PortAudio's "NAME (hw:N,M)" into a stable name and "hw:N,M", or None if absent."""
    address_match = _ADDRESS_PATTERN.search(full_name)
    if not address_match:
        return full_name.strip(), None
    return _add_device_number(
        full_name[: address_match.start()].strip(), int(address_match[2])
    ), f"hw:{address_match[1]},{address_match[2]}"


def _add_device_number(name: str, device_number: int) -> str:
    """Distinguish devices of one card that share `name`.

    Their numbers, unlike a card's, are stable.
    """
    return f"{name}, device {device_number}" if device_number else name


def read_kernel_cards() -> str:
    """Return /proc/asound/cards, which changes when a sound card is added or removed."""
    return _read_proc_asound("cards")


def add_unavailable_devices(portaudio_devices: list[InputDevice]) -> list[InputDevice]:
    """Return `portaudio_devices`, plus the capture devices that PortAudio could not open."""
    cards = dict(re.findall(r"^ *(\d+) \[.*\]: .*? - (.*)$", read_kernel_cards(), re.MULTILINE))
    capture_pcms = re.findall(
        r"^(\d+)-(\d+): .* : capture \d+$", _read_proc_asound("pcm"), re.MULTILINE
    )
    addresses = {device.address for device in portaudio_devices}
    devices = list(portaudio_devices)
    for card, number in ((int(card), int(number)) for card, number in capture_pcms):
        if (address := f"hw:{card},{number}") in addresses:
            continue
        device_path = f"/dev/snd/pcmC{card}D{number}c"
        if os.path.exists(device_path) and not os.access(device_path, os.R_OK | os.W_OK):
            problem: OpenFailure = "denied"
        elif "subdevices_avail: 0\n" in _read_proc_asound(f"card{card}/pcm{number}c/info"):
            problem = "busy"
        else:
            problem = "failed"
        name = _add_device_number(cards.get(str(card), "card"), number)
        devices.append(InputDevice(name, address, problem=problem))
    return devices


def select_device(devices: list[InputDevice], name: str | None, exact: bool = False) -> InputDevice:
    """Return the one usable device that matches `name`, or raise MicrophoneError.

    `name` may be a substring unless `exact` is set. None selects the default. There is no fallback
    to another device.
    """
    matches = _match_name(devices, name, exact) if name else _find_default_devices(devices)
    if not matches:
        raise MicrophoneError(
            f"No microphone is called {name!r}. Plug it in, or check the name: {_LIST_HINT}."
            if name
            else "No microphone was found. Plug one in, or try `barkpad run --input FILE`.",
            is_transient=True,
        )
    if len(matches) > 1:
        names = [device.name for device in matches]
        fix = (
            "Name one with --device, or in the settings."
            if len(set(names)) > 1
            else "Unplug one, or give it a name of its own in /etc/asound.conf."
        )
        raise MicrophoneError(
            f"Several microphones fit: {', '.join(map(repr, names))}. {fix}", is_transient=True
        )
    if matches[0].problem:
        raise make_unavailable_error(matches[0].name, matches[0].problem)
    return matches[0]


def make_unavailable_error(
    name: str, problem: OpenFailure, cause: str = "it would not open"
) -> MicrophoneError:
    """Return the error for the device `name`. `cause` is used if `problem` is "failed"."""
    advice = {
        "busy": "is busy. Stop the program using it: the barkpad service, or a sound server.",
        "denied": "is closed to this user. Join the audio group, and log in again.",
    }.get(problem, f"failed: {cause}. Plug it in again.")
    return MicrophoneError(f"The microphone {name!r} {advice}", is_transient=problem != "failed")


def _match_name(devices: list[InputDevice], name: str, exact: bool) -> list[InputDevice]:
    requested_name = split_address(name)[0].casefold()
    # PortAudio's names are "card: device". An unavailable device has only its card's name.
    card = re.sub(r": .*?(?=(, device \d+)?$)", "", requested_name)
    exact_matches = [device for device in devices if device.name.casefold() == requested_name]
    exact_matches += [
        d for d in devices if d.problem and d.name.casefold() == card != requested_name
    ]
    if exact_matches or exact:
        return exact_matches
    if _DEVICE_NUMBER_PATTERN.fullmatch(requested_name):
        raise MicrophoneError(
            f"Numbers such as {name!r} change at each boot. Use a microphone's name: {_LIST_HINT}.",
            is_transient=True,
        )
    return [device for device in devices if requested_name in device.name.casefold()]


def _find_default_devices(devices: list[InputDevice]) -> list[InputDevice]:
    """Return a sound server's default; else the sound cards; else ALSA's virtual devices."""
    default = [device for device in devices if device.name == "default"]
    servers = [device for device in devices if device.name in _SOUND_SERVERS]
    if servers:
        return default or servers[:1]
    return [device for device in devices if device.address] or default or devices


def _read_proc_asound(name: str) -> str:
    path = os.path.join(os.environ.get("BARKPAD_PROC_ASOUND", "/proc/asound"), name)
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""
