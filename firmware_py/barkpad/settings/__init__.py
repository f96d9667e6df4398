"""Every setting, with its validation rule and default. Each class is a section of the TOML file.

A `bool` or `Literal` annotation is its own rule. Names ending in `_s` are seconds, and GPIOs are
BCM numbers. docs/settings.md describes each key.
"""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from barkpad.settings import rules
from barkpad.settings.rules import GPIO, GPIOS, PATH, TEXT, integer_range, matching, number_range

DisplayKind = Literal["none", "digit", "tm1637", "multiplexed", "leds", "binary"]


@dataclass(frozen=True)
class MicrophoneSettings:
    """`name` is part of a capture device's name. None selects the only one."""

    name: Annotated[str | None, TEXT] = None


@dataclass(frozen=True)
class AudioSettings:
    """`channel` counts from 1. With 0, the channel that carries speech is selected."""

    channel: Annotated[int, integer_range(0, 64)] = 0


@dataclass(frozen=True)
class SpeakerSettings:
    """`device` is part of a playback device's name. Empty means that there is no speaker.

    `voice` is the eSpeak NG voice that speaks the prompts of questions.
    """

    device: Annotated[str, TEXT] = ""
    read_back: Literal["keys", "entry", "off"] = "entry"
    voice: Annotated[str, matching(r"\w[\w+-]{0,39}", 'an eSpeak NG voice such as "de"')] = "en-gb"


@dataclass(frozen=True)
class RecognitionSettings:
    """`strictness` trades false rejects against false accepts."""

    strictness: Literal["strict", "normal", "lenient"] = "normal"


@dataclass(frozen=True)
class KeypadSettings:
    """When an entry is submitted or discarded, and when the keypad is armed.

    A `length` of 0 and an empty `pattern` impose no constraint. `stretch` multiplies `pause_s`,
    `wake_s` and the enrolment's `timeout_s`.
    """

    length: Annotated[int, integer_range(0, 64)] = 0
    pattern: Annotated[str, rules.PATTERN] = ""
    confirm: bool = False
    pause_s: Annotated[float, number_range(1, 600)] = 8.0
    stretch: Annotated[float, number_range(1, 10)] = 1.0
    push_to_talk: bool = False
    wake: bool = False
    wake_s: Annotated[float, number_range(1, 600)] = 10.0


@dataclass(frozen=True, kw_only=True)
class QuestionSettings:
    """The arguments of `ask`. An answer is one of `words`, or a number that fits the other rules.

    A `length` of 0 and an empty `pattern` are no rule. The bounds are inclusive, and `timeout` is
    in seconds.
    """

    prompt: Annotated[str, rules.SPOKEN_TEXT] = ""
    words: Annotated[tuple[str, ...], rules.WORDS] = ()
    length: Annotated[int, integer_range(1, 64)] = 0
    minimum: Annotated[float | None, rules.FINITE_NUMBER] = None
    maximum: Annotated[float | None, rules.FINITE_NUMBER] = None
    pattern: Annotated[str, rules.PATTERN] = ""
    timeout: Annotated[float | None, rules.TIMEOUT] = None

    @property
    def is_quantity(self) -> bool:
        """Whether the answer has a numeric value, unlike a code."""
        return self.minimum is not None or self.maximum is not None

    def get_prompt(self) -> str:
        return self.prompt


@dataclass(frozen=True, kw_only=True)
class FieldSettings(QuestionSettings):
    """One field of the form. A value outside `tolerance` is announced, and is still recorded."""

    name: Annotated[str, rules.COLUMN_NAME]
    unit: Annotated[str, rules.printable_text(0, 20)] = ""
    tolerance: Annotated[tuple[float, ...], rules.INTERVAL] = ()
    timeout: Annotated[float | None, rules.TIMEOUT] = 600.0

    @property
    def is_quantity(self) -> bool:
        return super().is_quantity or bool(self.unit or self.tolerance)

    def get_prompt(self) -> str:
        return self.prompt or f"{self.name.replace('_', ' ')}?"


@dataclass(frozen=True)
class FormSettings:
    """With any `fields`, the keypad asks for each in turn, and delivers records, not entries."""

    fields: Annotated[tuple[FieldSettings, ...], rules.TableArray(FieldSettings, 32)] = ()


@dataclass(frozen=True)
class EnrolmentSettings:
    """The `keys` to prompt for, and the number of `takes` of each."""

    keys: Annotated[tuple[str, ...], rules.KEYS] = (*"0123456789", "enter", "delete", "clear")
    takes: Annotated[int, integer_range(1, 20)] = 4
    timeout_s: Annotated[float, number_range(1, 600)] = 20.0
    by_button: bool = True


@dataclass(frozen=True)
class PinSettings:
    """PIN mode: a valid PIN drives the relay for `pulse_s`; `tries` failures start a lockout."""

    enabled: bool = False
    relay_gpio: Annotated[int | None, GPIO] = None
    relay_active_high: bool = True
    pulse_s: Annotated[float, number_range(0.1, 60)] = 3.0
    tries: Annotated[int, integer_range(1, 20)] = 3
    lockout_s: Annotated[float, number_range(1, 86400)] = 60.0


@dataclass(frozen=True)
class PanelSettings:
    """The display type and the GPIOs of the display, status LED, buzzer and button."""

    display: DisplayKind = "none"
    common: Literal["cathode", "anode"] = "cathode"
    segment_gpios: Annotated[tuple[int, ...], GPIOS] = ()
    digit_gpios: Annotated[tuple[int, ...], GPIOS] = ()
    digit_active_high: bool = True
    led_gpios: Annotated[tuple[int, ...], GPIOS] = ()
    clock_gpio: Annotated[int | None, GPIO] = None
    data_gpio: Annotated[int | None, GPIO] = None
    brightness: Annotated[int, integer_range(1, 8)] = 4
    status_gpio: Annotated[int | None, GPIO] = None
    buzzer_gpio: Annotated[int | None, GPIO] = None
    button_gpio: Annotated[int | None, GPIO] = None
    debounce_s: Annotated[float, number_range(0.005, 0.2)] = 0.025
    hold_s: Annotated[float, number_range(0.5, 10)] = 2.0


@dataclass(frozen=True)
class CommandSettings:
    """`run` is a program and its arguments, which is killed after `timeout_s`."""

    run: Annotated[tuple[str, ...], rules.ARGUMENTS]
    timeout_s: Annotated[float, number_range(0.1, 600)] = 5.0


@dataclass(frozen=True)
class MqttSettings:
    """`port` defaults to 1883, or 8883 with `tls`. `name` defaults to the host name."""

    host: Annotated[
        str,
        matching(
            r"(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*",
            'a host name or address alone, such as "homeassistant.local"',
        ),
    ]
    port: Annotated[int | None, integer_range(1, 65535)] = None
    username: Annotated[str | None, TEXT] = None
    password: Annotated[str | None, rules.EXACT_TEXT] = field(default=None, repr=False)
    tls: bool = False
    ca_file: Annotated[str | None, PATH] = None
    name: Annotated[
        str | None, matching(r"[A-Za-z0-9_-]{1,64}", "up to 64 of A-Z, a-z, 0-9, _ and -")
    ] = None
    discovery: bool = True
    discovery_prefix: Annotated[
        str, matching(r"[\w-]{1,64}(?:/[\w-]{1,64}){0,7}", 'a topic such as "homeassistant"')
    ] = "homeassistant"


@dataclass(frozen=True)
class KeyboardSettings:
    """`digits` selects the physical keys, and `after` the key that follows each entry.

    `letters` is the computer's letter layout, without which no letter is typed.
    """

    digits: Literal["top-row", "keypad"]
    after: Literal["enter", "tab", "nothing"] = "enter"
    decimal_comma: bool = False
    letters: Literal["none", "qwerty", "qwertz", "azerty"] = "none"


@dataclass(frozen=True)
class UsbKeyboardSettings(KeyboardSettings):
    """`num_lock` is false for a host, such as a Mac, whose keypad always types digits."""

    digits: Literal["top-row", "keypad"] = "keypad"
    device: Annotated[str, PATH] = "/dev/barkpad-keyboard"
    num_lock: bool = True


@dataclass(frozen=True)
class CsvSettings:
    """`decimal_comma` also changes the column separator to a semicolon."""

    path: Annotated[str, PATH] = "/var/log/barkpad/entries.csv"
    decimal_comma: bool = False


@dataclass(frozen=True)
class OutputSettings:
    """An output is off while its section is absent. `stale_s` is the delivery deadline."""

    stale_s: Annotated[float, number_range(0.1, 60)] = 2.0
    command: CommandSettings | None = None
    mqtt: MqttSettings | None = None
    keyboard: KeyboardSettings | None = None
    usb_keyboard: UsbKeyboardSettings | None = None
    csv: CsvSettings | None = None


@dataclass(frozen=True)
class Settings:
    """The whole file. `Settings()` drives no GPIOs and no outputs."""

    microphone: MicrophoneSettings = MicrophoneSettings()
    audio: AudioSettings = AudioSettings()
    speaker: SpeakerSettings = SpeakerSettings()
    recognition: RecognitionSettings = RecognitionSettings()
    keypad: KeypadSettings = KeypadSettings()
    form: FormSettings = FormSettings()
    enrolment: EnrolmentSettings = EnrolmentSettings()
    pin: PinSettings = PinSettings()
    panel: PanelSettings = PanelSettings()
    outputs: OutputSettings = OutputSettings()

    @property
    def gpios(self) -> dict[str, tuple[int, ...]]:
        """The GPIO numbers that each setting claims, by the setting's full name."""
        sections = {"panel": vars(self.panel), "pin": vars(self.pin)}
        return {
            f"{section}.{key}": value if isinstance(value, tuple) else (value,)
            for section, values in sections.items()
            for key, value in values.items()
            if key.endswith(("_gpio", "_gpios")) and value
        }
