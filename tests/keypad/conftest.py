import pytest

from barkpad.keypad import thresholds


@pytest.fixture(autouse=True)
def fix_accept_posterior(monkeypatch):
    """The scripts' posteriors assume this threshold. The shipped one is tuned to the weights."""
    monkeypatch.setitem(thresholds.MIN_ACCEPT_POSTERIOR, "normal", 0.7)
