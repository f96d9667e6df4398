"""The shipped unit, as systemd reads it. `make test-guest` boots it."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

UNIT = Path(__file__).parents[2] / "systemd/barkpad.service"


def run_systemd_analyze(*arguments):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    result = subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("shipped", sorted(UNIT.parent.glob("*.service")), ids=lambda p: p.name)
def test_unit_passes_systemd_verify(tmp_path, shipped):
    unit = tmp_path / shipped.name
    unit.write_text(re.sub(r"=/usr/\S*barkpad\S*", f"={sys.executable}", shipped.read_text()))
    run_systemd_analyze("verify", "--man=no", "--recursive-errors=no", unit)


def test_unit_exposure_is_at_most_2_5():
    report = run_systemd_analyze("security", "--offline=true", UNIT)
    assert float(re.search(r"Overall exposure level .*: ([\d.]+)", report)[1]) <= 2.5


def test_unit_has_watchdog_unlimited_restarts_and_no_core_dump():
    before, service = (part.splitlines() for part in UNIT.read_text().split("[Service]"))
    assert "StartLimitIntervalSec=0" in before
    assert {"Type=notify", "WatchdogSec=10", "Restart=always", "LimitCORE=0"} <= set(service)


def test_syscall_filter_allows_reading_ntp_status():
    """systemd applies the filters in order, so the exception must follow ~@privileged."""
    filters = re.findall(r"^SystemCallFilter=(.*)", UNIT.read_text(), re.MULTILINE)
    allowed = " ".join(filters[filters.index("~@privileged") + 1 :]).split()
    assert {"adjtimex", "clock_adjtime", "clock_adjtime64"} <= set(allowed)
