"""The demo, and the shell examples of docs/harness.md."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs/harness.md"
BIN = Path(sys.executable).parent


@pytest.mark.timeout(600)
def test_every_example_runs_as_typed(tmp_path):
    script = "".join(re.findall(r"```sh\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL))
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/activate").write_text(f"PATH={shlex.quote(str(BIN))}:$PATH")
    process = subprocess.run(["sh", "-exc", script], cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert process.stderr.count("+ barkpad ") == script.count("\nbarkpad ") > 10
    for plot_name in re.findall(r"\S+\.png", script):
        assert (tmp_path / plot_name).read_bytes().startswith(b"\x89PNG")


def test_demo_hint_works_without_path(tmp_path):
    def get_suggested_command(*command):
        environment = {**os.environ, "PATH": str(tmp_path)}
        out = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
        return shlex.split(out.splitlines()[-1].rpartition(": ")[2])

    for start in [BIN / "barkpad"], [sys.executable, "-m", "barkpad"]:
        assert get_suggested_command(*start, "demo") == [*map(str, start), "enroll"]
    assert get_suggested_command(
        *get_suggested_command(BIN / "barkpad", "demo", "--save", "my voice")
    )


def test_demo_save_rejects_non_empty_directory(run_barkpad, tmp_path):
    (tmp_path / "number.wav").write_text("mine")
    process = run_barkpad("demo", "--save", tmp_path)
    assert process.returncode == 2 and "is not empty" in process.stderr
    assert (tmp_path / "number.wav").read_text() == "mine"
