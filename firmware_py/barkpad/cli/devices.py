"""`barkpad devices`: lists the microphones, by the names that select them."""

import json
from contextlib import suppress

import click

from barkpad.audio.devices import InputDevice, MicrophoneError, select_device
from barkpad.audio.microphone import list_devices
from barkpad.cli.options import make_json_option, verbose_option
from barkpad.errors import escape_control_characters

_PROBLEM_DESCRIPTIONS = {
    "busy": "busy: in use by the barkpad service, or another program",
    "denied": "closed to this user: join the audio group",
}


@click.command()
@make_json_option("each microphone")
@verbose_option
def command(as_json: bool, verbose: bool) -> None:
    """List the microphones. Give a name, or part of one, to --device or in the settings."""
    devices = list_devices(verbose)
    if not devices:
        select_device(devices, None)  # raises the error that says what to do
    default_device = None
    with suppress(MicrophoneError):
        default_device = select_device(devices, None)
    width = max(len(device.name) for device in devices)
    for device in devices:
        if as_json:
            fields = {**device._asdict(), "default": device == default_device}
            del fields["portaudio_index"]
            click.echo(json.dumps(fields))
        else:
            mark = "*" if device == default_device else " "
            click.echo(
                f"{mark} {escape_control_characters(device.name):{width}}  "
                f"{_describe_device(device)}"
            )
    if not as_json:
        click.echo(
            "* is used when none is named." if default_device else "Name the one to use.", err=True
        )


def _describe_device(device: InputDevice) -> str:
    if device.problem:
        return _PROBLEM_DESCRIPTIONS.get(device.problem, "would not open: --verbose shows why")
    channels = "mono" if device.channels == 1 else f"{device.channels} channels"
    return ", ".join(filter(None, [f"{device.rate} Hz", channels, device.address]))
