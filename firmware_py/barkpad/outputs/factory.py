"""Creates the outputs that the settings enable."""

from barkpad.install_advice import require_optional_dependency
from barkpad.outputs.dispatch import Outputs
from barkpad.outputs.output import Output
from barkpad.settings import Settings


def open_outputs(settings: Settings) -> Outputs:
    """Start each output that has a section in `settings.outputs`, importing only their libraries.

    Raises BarkpadError if an optional library is missing.
    """
    output_settings = settings.outputs
    outputs: list[Output] = []
    if output_settings.command:
        from barkpad.outputs.command import CommandOutput

        outputs.append(CommandOutput(output_settings.command))
    if output_settings.mqtt:
        with require_optional_dependency("mqtt", "[outputs.mqtt] needs paho"):
            from barkpad.outputs.mqtt import MqttOutput
        outputs.append(
            MqttOutput(output_settings.mqtt, settings.form.fields, pin_mode=settings.pin.enabled)
        )
    if output_settings.keyboard:
        with require_optional_dependency("keyboard", "[outputs.keyboard] needs evdev"):
            from barkpad.outputs.keyboard import KeyboardOutput
        outputs.append(KeyboardOutput(output_settings.keyboard))
    if output_settings.usb_keyboard:
        from barkpad.outputs.usb_keyboard import UsbKeyboardOutput

        outputs.append(UsbKeyboardOutput(output_settings.usb_keyboard))
    if output_settings.csv:
        from barkpad.outputs.csv_log import CsvLogOutput

        outputs.append(CsvLogOutput(output_settings.csv, settings.form.fields))
    return Outputs(outputs, output_settings.stale_s, pin_mode=settings.pin.enabled)
