import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from barkpad.errors import InputError
from barkpad.settings import Settings
from barkpad.settings.load import list_setting_keys, load_settings, parse_settings

ROOT = Path(__file__).parents[2]
DEFAULT_CONFIG_PATH = ROOT / "config/barkpad.toml"
CONFIG_0_1_0_PATH = Path(__file__).with_name("barkpad-0.1.0.toml")
MQTT = '[outputs.mqtt]\nhost = "broker"\n'


def test_defaults_have_no_gpios_or_outputs():
    settings = load_settings(None)
    assert settings == parse_settings("")
    assert not settings.gpios
    assert settings.outputs.command is settings.outputs.mqtt is settings.outputs.keyboard is None


def test_default_config_sets_only_panel():
    shipped = load_settings(DEFAULT_CONFIG_PATH)
    assert shipped.panel.display == "digit"
    assert shipped == Settings(panel=shipped.panel)


def test_config_from_0_1_0_loads():
    settings = load_settings(CONFIG_0_1_0_PATH)
    assert settings.panel.segment_gpios == (5, 6, 13, 16, 26, 12, 25, 24)
    assert settings == Settings(panel=settings.panel)


def test_default_config_and_manual_list_every_key():
    uncommented = re.sub(r"(?m)^#(?=\S)", "", DEFAULT_CONFIG_PATH.read_text())
    sections = re.findall(r"(?ms)^\[+([\w.]+)\]+$(.*?)(?=^\[|\Z)", uncommented)
    shipped = {f"{name}.{key}" for name, text in sections for key in re.findall(r"\n(\w+) =", text)}
    assert shipped == set(list_setting_keys())
    manual = (ROOT / "docs/settings.md").read_text()
    assert set(re.findall(r"(?m)^\| `(\w+\.[\w.]+)` \|", manual)) == set(list_setting_keys())


@pytest.mark.parametrize("page", ["settings", "wiring", "outputs", "questions"])
def test_manual_examples_are_valid(page):
    examples = re.findall(r"(?s)```toml\n(.*?)```", (ROOT / f"docs/{page}.md").read_text())
    assert examples
    for example in examples:
        assert parse_settings(example) != Settings()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[keypad]\nlenght = 4", r'"lenght" in \[keypad\]\. Allowed there: length, pattern'),
        ("[keypad]\nhost = 'a'", r"belongs under \[outputs.mqtt\]"),
        ("[mqtt]\nhost = 'a'", r'"mqtt" at the top level \(write \[outputs.mqtt\]\)'),
        ("keypad = 4", r"keypad is a section"),
        ("[[keypad]]\nlength = 4", r"keypad is a section"),
        ("[keypad]\nlength = true", r"keypad.length = true .* whole number from 0 to 64"),
        ("[keypad]\nlength = 4.5", r"keypad.length = 4.5 .* whole number"),
        ("[keypad]\npause_s = nan", r"keypad.pause_s .* from 1 to 600"),
        ("[keypad]\npause_s = '8'", r"keypad.pause_s .* without quotes"),
        ("[keypad]\npause_s = 1,5", r"line 2.* pause_s\. .* 1\.5"),
        ("[keypad]\nwake = True", r"line 2.* wake\. .* true"),
        ("[keypad]\nwake = 'no'", r"keypad.wake .* true or false"),
        ("[keypad]\nwake = true\nwake = false\n", r"line 3.* each key once"),
        (
            "[speaker]\n[pin]\n[speaker]\ndevice = 'USB'",
            r"\[speaker\] appears again at line 3. Move",
        ),
        ("[outputs.csv]\n[outputs.csv]", r"\[outputs.csv\] appears again at line 2"),
        ("[keypad]\npattern = '[0-9'", r"keypad.pattern .* regular expression"),
        ("[keypad]\npattern = '1{99999999999}'", r"keypad.pattern .* regular expression"),
        ('[keypad]\npattern = "\\d+"', r"line 2.* pattern\. .* single quotes"),
        ("[speaker]\nread_back = true", r'speaker.read_back .* "keys", "entry", "off"'),
        ("pin.enabled = true\noutputs.usb_keyboard.digits = 'keypad'", r"usb_keyboard. has noth"),
        ("```toml\n[keypad]\n```", r"line 1.* backticks"),
        ("[audio]\nchannel = -1", r"audio.channel .* from 0 to 64"),
        ("[microphone]\nname = “USB”", r"line 2.*U\+201C"),
        ("[recognition]\nstrictness = 'high'", r'"strict", "normal", "lenient"'),
        ("[enrolment]\nkeys = [1, '1']", r"enrolment.keys .* different names"),
        ("[enrolment]\nkeys = '0123'", r"enrolment.keys .* a list"),
        ("[panel]\nbutton_gpio = 40", r"panel.button_gpio = 40 .* 2 to 27"),
        ("[panel]\nled_gpios = [5, 99]", r"panel.led_gpios = \[5, 99\] .* 2 to 27"),
        ("[panel]\ndisplay = 'digit'", r"needs 7 or 8 GPIO numbers in panel.segment_gpios"),
        ("[panel]\ndisplay = 'tm1637'\nclock_gpio = 5", r"needs panel.data_gpio"),
        ("[panel]\nled_gpios = [5, 6, 7, 8]", r'does not use panel.led_gpios.* "binary"'),
        ("[panel]\ndisplay='binary'\nled_gpios=[5,5,6,7]", r"GPIO 5 is used twice, in panel.led"),
        (
            "[panel]\nbuzzer_gpio = 2\n[pin]\nenabled = true\nrelay_gpio = 2",
            r"GPIO 2 is used twice, by panel.buzzer_gpio and pin.relay_gpio\. These are free: 3, 4",
        ),
        ("[pin]\nrelay_gpio = 23", r"pin.enabled = true"),
        ("[keypad]\npush_to_talk = true\n[panel]\nstatus_gpio = 4", r"Set panel.button_gpio"),
        ("[outputs.command]\nrun = 'dial 2'", r"outputs.command.run .* a list"),
        ("[outputs.mqtt]\nport = 1883", r"outputs.mqtt.host is missing"),
        ("[outputs.mqtt]\nhost = 'broker:1883'", r"outputs.mqtt.host .* alone"),
        (f"{MQTT}name = 'a/#'", r"outputs.mqtt.name .* A-Z"),
        (f"{MQTT}ca_file = '/etc/ca.pem'", r"Add tls = true"),
        ("a = " + "[" * 20_000, r"recursion|nested"),
        ("#" * 70_000, r"over 65536 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_setting_error_names_key_and_allowed_values(text, message):
    with pytest.raises(InputError, match=f"^my.toml.*(?:{message})") as raised:
        parse_settings(text, "my.toml")
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        *(f"{MQTT}password = {value}" for value in ("271828", "x271828", '"271828', "'271828'")),
        "[outputs.mqtt]\nhost = 'mqtt://me:271828@broker'",
    ],
)
def test_error_omits_password(text):
    with pytest.raises(InputError) as raised:
        parse_settings(text)
    assert "271828" not in str(raised.value)


@pytest.mark.parametrize(("enter", "after"), [("true", "enter"), ("false", "nothing")])
def test_keyboard_enter_from_0_1_0_is_migrated(enter, after):
    settings = parse_settings(f"[outputs.keyboard]\ndigits = 'keypad'\nenter = {enter}")
    assert settings.outputs.keyboard.after == after


def test_case_whitespace_and_unicode_are_normalised():
    settings = parse_settings(
        "[recognition]\nstrictness = 'Strict '\n[enrolment]\nkeys = [0, 1, ' صفر', 'Enter']\n"
        "[microphone]\nname = 'USB\u00a0Cafe\u0301'"
    )
    assert settings.microphone.name == "USB Caf\u00e9"
    assert settings.recognition.strictness == "strict"
    assert settings.enrolment.keys == ("0", "1", "صفر", "enter")


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_bom_and_line_endings_are_accepted(tmp_path, newline):
    saved = tmp_path / "barkpad.toml"
    saved.write_text(DEFAULT_CONFIG_PATH.read_text(), "utf-8-sig", newline=newline)
    assert load_settings(saved) == load_settings(DEFAULT_CONFIG_PATH)


def test_empty_file_logs_warning(tmp_path, caplog):
    (tmp_path / "barkpad.toml").touch()
    assert load_settings(tmp_path / "barkpad.toml") == Settings()
    assert "barkpad.toml is empty" in caplog.text


def test_unreadable_file_error_names_path(tmp_path):
    (tmp_path / "wide.toml").write_text("[keypad]", "utf-16")
    for name, cause in {"wide.toml": "UTF-8", "none.toml": "No such file", "": "directory"}.items():
        with pytest.raises(InputError, match=f"{tmp_path / name}.*{cause}"):
            load_settings(tmp_path / name)


VALUES = ["0", "-1", "4", "1e999", "true", "''", "'x'", "[]", "[[]]", "[4]", "{}", "2024-01-01"]


@given(
    st.dictionaries(st.sampled_from(list(list_setting_keys())), st.sampled_from(VALUES), max_size=3)
)
def test_arbitrary_value_is_accepted_or_error_names_key(values):
    def is_form_line(line):  # these go last, as each starts a table
        return line.startswith("form.")

    try:
        lines = sorted((f"{key} = {value}" for key, value in values.items()), key=is_form_line)
        text = "\n".join(lines).replace("form.fields.", "[[form.fields]]\n")
        parse_settings(text)
    except InputError as error:
        assert any(key in str(error) for key in list_setting_keys())
