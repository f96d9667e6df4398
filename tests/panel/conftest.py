from contextlib import ExitStack

import pytest
from gpiozero.pins.mock import MockFactory

from barkpad.panel import open_panel
from barkpad.settings.load import parse_settings
from helpers import gpio


class PanelHarness:
    """A panel on mock GPIOs, with a simulated clock."""

    def __init__(self):
        self.factory = MockFactory()
        self.monotonic_s = 1000.0
        self.panel = None
        self.resources = ExitStack()

    def open_panel_with(self, toml):
        self.panel = self.resources.enter_context(
            open_panel(parse_settings(toml), clock=lambda: self.monotonic_s, factory=self.factory)
        )
        return self.panel

    def get_levels(self, numbers):
        return [int(self.factory.pin(number).state) for number in numbers]

    def wait(self, duration_s):
        """Simulate the event loop for `duration_s`, and return the gestures."""
        until_s, gestures = self.monotonic_s + duration_s, self.panel.poll()
        while self.monotonic_s < until_s:
            timeout_s = self.panel.get_timeout_s()
            assert timeout_s != 0, "the loop would spin"
            self.monotonic_s = min(until_s, self.monotonic_s + timeout_s)
            gestures += self.panel.poll()
        return gestures


@pytest.fixture
def harness():
    harness = PanelHarness()
    yield harness
    harness.resources.close()
    harness.factory.reset()


@pytest.fixture(scope="session")
def gpio_library(tmp_path_factory):
    if not gpio.HAS_LGPIO:
        pytest.skip("lgpio is not installed")
    return gpio.build_library(tmp_path_factory.mktemp("gpio"))


@pytest.fixture
def header(gpio_library, tmp_path):
    """A Pi 4's, for child processes that are given `header.env`."""
    return gpio.Header(tmp_path / "header", gpio_library)
