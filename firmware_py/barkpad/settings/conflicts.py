"""Finds settings that are valid individually but not in combination."""

import re
from collections.abc import Iterator

from barkpad.settings import DisplayKind, FieldSettings, MqttSettings, QuestionSettings, Settings

_RESERVED_COLUMNS = ("time", "out_of_tolerance", "event", "zone", "id")  # of a form's CSV log

# For each display: its settings, and how many GPIOs each may list.
_DISPLAY_GPIOS: dict[DisplayKind, dict[str, tuple[int, ...]]] = {
    "none": {},
    "digit": {"panel.segment_gpios": (7, 8)},
    "multiplexed": {"panel.segment_gpios": (7, 8), "panel.digit_gpios": (4,)},
    "tm1637": {"panel.clock_gpio": (1,), "panel.data_gpio": (1,)},
    "leds": {"panel.led_gpios": (10,)},
    "binary": {"panel.led_gpios": (4,)},
}


def find_conflicts(settings: Settings) -> Iterator[str]:
    """Yield an error message, with its fix, for each conflict in `settings`."""
    yield from _find_display_conflicts(settings)
    yield from _find_shared_gpios(settings)
    yield from _find_form_conflicts(settings)
    if settings.outputs.mqtt:
        yield from _find_mqtt_conflicts(settings.outputs.mqtt)
    if settings.keypad.push_to_talk and settings.keypad.wake:
        yield "keypad.push_to_talk and keypad.wake are both true. Choose one"
    if settings.keypad.push_to_talk and settings.gpios and not settings.panel.button_gpio:
        yield "keypad.push_to_talk needs a button. Set panel.button_gpio"
    if settings.pin.relay_gpio and not settings.pin.enabled:
        yield "pin.relay_gpio is set but PIN mode is off. Set pin.enabled = true, or remove it"
    for name in ("keyboard", "usb_keyboard"):
        if settings.pin.enabled and getattr(settings.outputs, name):
            yield f"[outputs.{name}] has nothing to type while pin.enabled is true. Remove either"


def find_question_conflicts(question: QuestionSettings) -> Iterator[str]:
    """Yield an error message for each pair of rules that no answer to `question` could meet."""
    if question.words and (question.length or question.pattern or question.is_quantity):
        yield "words cannot be combined with the rules for a number. Give one or the other"
    if len({word.casefold() for word in question.words}) < len(question.words):
        yield "words lists a word twice. Remove one"
    minimum, maximum = question.minimum, question.maximum
    if minimum is not None and maximum is not None and minimum > maximum:
        yield f"minimum = {minimum} is above maximum = {maximum}. Swap them"
    if question.length and minimum is not None and minimum >= 10**question.length:
        yield f"minimum = {minimum} has more digits than length = {question.length}. Change either"


def _find_form_conflicts(settings: Settings) -> Iterator[str]:
    if settings.form.fields and settings.pin.enabled:
        yield "[[form.fields]] cannot be used while pin.enabled is true. Remove either"
    used_names = list(_RESERVED_COLUMNS)
    for field in settings.form.fields:
        location = f'the form field "{field.name}"'
        if field.name.casefold() in used_names:
            yield f"{location} needs another name. These are taken: {', '.join(used_names)}"
        used_names.append(field.name.casefold())
        for conflict in (*find_question_conflicts(field), *_find_typing_conflicts(settings, field)):
            yield f"in {location}, {conflict}"


def _find_typing_conflicts(settings: Settings, field: FieldSettings) -> Iterator[str]:
    for name in ("keyboard", "usb_keyboard"):
        keyboard = getattr(settings.outputs, name)
        for word in field.words if keyboard else ():
            if not re.fullmatch(r"[a-z0-9 .+*/-]+", word):
                yield f'[outputs.{name}] cannot type "{word}". Use only a to z, in lower case'
            elif keyboard.letters == "none" and re.search("[a-z ]", word):
                yield (
                    f'typing "{word}" needs the computer\'s layout. '
                    f'Set outputs.{name}.letters to "qwerty", "qwertz" or "azerty"'
                )


def _find_display_conflicts(settings: Settings) -> Iterator[str]:
    display = f'panel.display = "{settings.panel.display}"'
    required_gpios = _DISPLAY_GPIOS[settings.panel.display]
    for key, allowed_counts in required_gpios.items():
        count = len(settings.gpios.get(key, ()))
        if count not in allowed_counts:
            expected = " or ".join(map(str, allowed_counts))
            yield (
                f"{display} needs {key}, a GPIO number"
                if allowed_counts == (1,)
                else f"{display} needs {expected} GPIO numbers in {key}, which has {count}"
            )
    for key in settings.gpios:
        displays = [
            f'"{display_kind}"' for display_kind, keys in _DISPLAY_GPIOS.items() if key in keys
        ]
        if displays and key not in required_gpios:
            yield f"{display} does not use {key}. Remove it, or choose {' or '.join(displays)}"


def _find_shared_gpios(settings: Settings) -> Iterator[str]:
    key_by_gpio: dict[int, str] = {}
    used_gpios = {gpio for gpios in settings.gpios.values() for gpio in gpios}
    for key, gpios in settings.gpios.items():
        for gpio in gpios:
            if gpio in key_by_gpio:
                location = (
                    f"in {key}" if key_by_gpio[gpio] == key else f"by {key_by_gpio[gpio]} and {key}"
                )
                free_gpios = ", ".join(
                    str(other) for other in range(2, 28) if other not in used_gpios
                )
                yield f"GPIO {gpio} is used twice, {location}. These are free: {free_gpios}"
            key_by_gpio[gpio] = key


def _find_mqtt_conflicts(mqtt: MqttSettings) -> Iterator[str]:
    if mqtt.password and not mqtt.username:
        yield "outputs.mqtt.password needs outputs.mqtt.username. Add it"
    if mqtt.ca_file and not mqtt.tls:
        yield "outputs.mqtt.ca_file is set but TLS is off. Add tls = true"
