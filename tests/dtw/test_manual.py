import doctest
from pathlib import Path

import pytest

from barkpad import dtw

MANUAL = Path(__file__).parents[2] / "docs/dtw.md"


def test_manual_doctests_pass(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib", reason="one example draws a plot")
    monkeypatch.chdir(tmp_path)
    in_manual = doctest.testfile(str(MANUAL), module_relative=False, encoding="utf-8")
    for result in (in_manual, doctest.testmod(dtw)):
        assert result.attempted and not result.failed
    assert (tmp_path / "path.png").read_bytes().startswith(b"\x89PNG")
