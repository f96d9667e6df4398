"""The manual's layout advice, checked against XKB's layouts."""

import re
import string
from pathlib import Path

import pytest

from barkpad.outputs.keystrokes import NUM_LOCK, Layout
from barkpad.settings import KeyboardSettings
from barkpad.settings.load import parse_settings
from helpers.xkb import read_layout_names, translate_keys

MANUAL = Path(__file__).parents[2] / "docs/outputs.md"
ENTRY = "-1234567890.5+*/"


def type_entry(settings, layout):
    keystrokes = [NUM_LOCK, *Layout(settings).to_keystrokes(ENTRY)]
    return translate_keys([keystroke.linux_code for keystroke in keystrokes], layout).rstrip("\r")


def test_keypad_digits_work_in_every_layout():
    settings = parse_settings("[outputs.usb_keyboard]").outputs.usb_keyboard
    layouts = set(read_layout_names().values()) - {"brai", "custom"}  # Braille, and a placeholder
    assert {"hu", "tr", "fr", "cz", "ru"} <= layouts
    for layout in layouts:
        assert type_entry(settings, layout) in (ENTRY, ENTRY.replace(".", ",")), layout


def test_top_row_digits_work_in_documented_layouts():
    row = re.search(r'^\| `"top-row"` \| Only (.*?) \|', MANUAL.read_text(), re.MULTILINE)
    assert row, "the manual must list the layouts for top-row digits"
    layout_names = read_layout_names()
    for description in re.split(r", | and ", row[1]):
        for decimal_comma, expected in [(False, ENTRY), (True, ENTRY.replace(".", ","))]:
            settings = KeyboardSettings("top-row", decimal_comma=decimal_comma)
            assert type_entry(settings, layout_names[description]) == expected, description


@pytest.mark.parametrize(
    ("letters", "layout"), [("qwerty", "us"), ("qwertz", "de"), ("azerty", "fr")]
)
def test_letters_and_tab_are_typed(letters, layout):
    text = f"{string.ascii_lowercase}\tbay two"
    keystrokes = Layout(KeyboardSettings("keypad", "nothing", letters=letters)).to_keystrokes(text)
    assert translate_keys([keystroke.linux_code for keystroke in keystrokes], layout) == text
