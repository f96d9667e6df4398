import sys
from pathlib import Path
from types import ModuleType

import pytest
from gpiozero.pins.mock import MockFactory

from barkpad.errors import BarkpadError
from barkpad.panel import Notification
from barkpad.panel.gpio_factory import open_gpio_factory
from helpers.waiting import wait_until

RELAY = "[pin]\nenabled = true\nrelay_gpio = 23\n"


def get_level_history(harness, gpio):
    return [int(change.state) for change in harness.factory.pin(gpio).states]


def test_notify_returns_buzzer_duration(harness):
    panel = harness.open_panel_with("[panel]\nbuzzer_gpio = 22")
    assert panel.notify(Notification.KEY) == 0
    assert panel.notify(Notification.DISCARDED) == pytest.approx(0.12)
    wait_until(lambda: get_level_history(harness, 22) == [0, 1, 0, 1, 0])


def test_notify_returns_zero_without_buzzer(harness):
    assert harness.open_panel_with("[panel]\nstatus_gpio = 27").notify(Notification.SAVED) == 0


def test_relay_pulse_ends_without_polling(harness):
    harness.open_panel_with(RELAY).unlock(0.02)
    wait_until(lambda: get_level_history(harness, 23) == [0, 1, 0])


@pytest.mark.parametrize(("active_high", "off"), [("true", 0), ("false", 1)])
def test_relay_is_off_at_open_and_close(harness, active_high, off):
    panel = harness.open_panel_with(f"{RELAY}relay_active_high = {active_high}")
    assert harness.get_levels([23]) == [off]
    panel.unlock(60)
    wait_until(lambda: harness.get_levels([23]) != [off])
    harness.resources.close()
    assert harness.get_levels([23]) == [off]


def test_notification_after_close_drives_no_gpio(harness):
    panel = harness.open_panel_with("[panel]\nstatus_gpio = 27\nbuzzer_gpio = 22")
    harness.resources.close()
    panel.notify(Notification.TAKE_GOOD)
    assert harness.get_levels([27, 22]) == [0, 0]


def test_only_lgpio_and_mock_gpios_are_accepted(monkeypatch):
    monkeypatch.setenv("GPIOZERO_PIN_FACTORY", "mock")
    assert isinstance(open_gpio_factory(), MockFactory)
    monkeypatch.setenv("GPIOZERO_PIN_FACTORY", "native")
    with pytest.raises(BarkpadError, match="native is not supported"):
        open_gpio_factory()


@pytest.mark.parametrize("installed", [None, ModuleType("lgpio")], ids=["missing", "empty stub"])
def test_missing_lgpio_error_gives_apt_command(monkeypatch, installed):
    monkeypatch.delenv("GPIOZERO_PIN_FACTORY", raising=False)
    monkeypatch.setitem(sys.modules, "lgpio", installed)
    before = Path.cwd()
    with pytest.raises(BarkpadError, match=r"sudo apt install [^`]*python3-lgpio"):
        open_gpio_factory()
    assert Path.cwd() == before


@pytest.mark.parametrize("installed", [None, ModuleType("gpiozero")], ids=["missing", "too old"])
def test_missing_gpiozero_2_error_gives_apt_command(monkeypatch, installed):
    monkeypatch.setitem(sys.modules, "gpiozero", installed)
    with pytest.raises(BarkpadError, match=r"gpiozero 2.*sudo apt install python3-gpiozero"):
        open_gpio_factory()
