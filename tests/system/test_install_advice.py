import sys

from barkpad.cli.program import rewrite_command_hints
from barkpad.install_advice import format_install_hint


def test_system_python_hint_uses_apt(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/usr/bin/python3")
    assert (
        format_install_hint("plots") == "Run `sudo apt install python3-matplotlib python3-jinja2`."
    )


def test_venv_hint_uses_its_own_pip(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/home/me/my pad/.venv/bin/python")
    assert format_install_hint("mqtt") == (
        "Run `'/home/me/my pad/.venv/bin/python' -m pip install paho-mqtt`."
    )


def test_sudo_hint_uses_full_path_of_venv_command(monkeypatch, tmp_path):
    (program := tmp_path / "barkpad").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "argv", [str(program)])
    assert (
        rewrite_command_hints("`barkpad run`, `sudo barkpad run`")
        == f"`barkpad run`, `sudo {program} run`"
    )
