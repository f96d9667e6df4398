"""The manual's circuit, against the shipped settings and a Pi 4's limits."""

import re
from pathlib import Path

import pytest

from barkpad.settings.load import load_settings, parse_settings

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/wiring.md").read_text()
DRAWING = (ROOT / "docs/wiring.svg").read_text()
DEFAULT_SETTINGS = load_settings(ROOT / "config/barkpad.toml")
I2S_GPIOS = {4, 16, 18, 19, 20, 21}


def collect_gpios(settings):
    return {gpio for gpios in settings.gpios.values() for gpio in gpios}


def test_wiring_table_and_diagram_match_default_config():
    from gpiozero.pins.pi import PiBoardInfo

    board = PiBoardInfo.from_revision(0xC03114)
    drawn = re.findall(r">GPIO (\d+)<.*\n.*>pin (\d+)<", DRAWING)
    listed = re.findall(r"(?m)^\| [A-Z][^|]* \| (\d+) \| (\d\d) \|", MANUAL)
    assert {int(gpio) for gpio, _ in drawn} == collect_gpios(DEFAULT_SETTINGS)
    assert set(drawn) <= set(listed)
    for gpio, position in listed:
        assert board.headers["J8"].pins[int(position)].name == f"GPIO{gpio}"


def test_wiring_examples_avoid_i2s_gpios():
    examples = re.findall(r"(?s)```toml\n(.*?)```", MANUAL)
    for settings in [DEFAULT_SETTINGS, *map(parse_settings, examples)]:
        assert not collect_gpios(settings) & I2S_GPIOS


def test_documented_currents_are_within_pi_4_limits():
    loads = re.findall(r"(?m)^\| .* \| (\d+) \| (\d+) \| (\d\.\d) \| (\d\.\d) \|$", MANUAL)
    currents_ma = []
    for count, ohms, drop_v, stated_ma in loads:
        assert float(stated_ma) == pytest.approx((3.3 - float(drop_v)) / int(ohms) * 1e3, abs=0.05)
        currents_ma += [float(stated_ma)] * int(count)
    assert len(currents_ma) == len(
        collect_gpios(DEFAULT_SETTINGS) - {DEFAULT_SETTINGS.panel.button_gpio}
    )
    assert max(currents_ma) <= 4 and sum(currents_ma) <= 50
