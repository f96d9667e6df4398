import logging
import os
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from barkpad.outputs import open_outputs
from barkpad.settings import CommandSettings, OutputSettings, PinSettings, Settings
from helpers.delivery import deliver
from helpers.waiting import wait_until


def open_command_output(*arguments, timeout_s=15, stale_s=15, pin_mode=False):
    command = CommandSettings(tuple(map(str, arguments)), timeout_s)
    return open_outputs(
        Settings(outputs=OutputSettings(stale_s, command), pin=PinSettings(enabled=pin_mode))
    )


def test_entries_reach_stdin_in_order_and_are_not_logged(tmp_path, capfd, caplog):
    caplog.set_level(logging.DEBUG)
    entries = ["0472", f"$(touch {tmp_path}/run); '\"", "--help", "七"]
    outputs = open_command_output("tee", "-a", tmp_path / "received $HOME")
    for entry in entries:
        outputs.send_entry(entry)
    outputs.close(timeout_s=15)
    assert (tmp_path / "received $HOME").read_text("utf-8").splitlines() == entries
    assert len(list(tmp_path.iterdir())) == 1
    assert "0472" not in "".join(capfd.readouterr()) + caplog.text


def test_nonzero_exit_status_fails_delivery():
    with open_command_output("grep", "-qx", "0472") as outputs:
        assert deliver(outputs, "0472") is None
        assert "exited with status 1" in deliver(outputs, "1")


def test_pin_name_is_passed_in_environment(tmp_path):
    outputs = open_command_output(
        "sh", "-c", f'echo "$BARKPAD_PIN_NAME" >{tmp_path}/received', pin_mode=True
    )
    outputs.send_verdict(True, "$(guest)")
    outputs.close(timeout_s=15)
    assert (tmp_path / "received").read_text() == "$(guest)\n"


def test_pin_mode_sends_only_verdicts(tmp_path):
    outputs = open_command_output("tee", "-a", tmp_path / "received", pin_mode=True)
    outputs.send_entry("0472")
    outputs.send_verdict(False)
    outputs.send_verdict(True)
    outputs.close(timeout_s=15)
    assert (tmp_path / "received").read_text() == "denied\ngranted\n"


def test_entries_queued_behind_slow_command_are_dropped(tmp_path, caplog, monkeypatch):
    received_path, unblock_path = tmp_path / "received", tmp_path / "gate"
    script = f"cat >>{received_path}; until [ -e {unblock_path} ]; do sleep 0.02; done"
    outputs = open_command_output("sh", "-c", script)
    outputs.send_entry("first")
    wait_until(received_path.exists)
    for _ in range(1000):
        outputs.send_entry("late")
    later_time = SimpleNamespace(monotonic=lambda: time.monotonic() + 60)
    monkeypatch.setattr("barkpad.outputs.output.time", later_time)
    unblock_path.touch()
    wait_until(lambda: "dropped" in outputs.get_health()["command"])
    outputs.close(timeout_s=15)
    assert received_path.read_text() == "first\n"
    assert len(caplog.records) == 1


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("ended_by", ["time limit", "close"])
def test_hung_command_is_killed_with_children(tmp_path, ended_by):
    child_pid_path = tmp_path / "child"
    script = f"sleep 600 & echo $! >{child_pid_path}; wait"
    outputs = open_command_output(
        "sh", "-c", script, timeout_s=0.5 if ended_by == "time limit" else 600
    )
    outputs.send_entry("1")
    pid = int(wait_until(lambda: child_pid_path.exists() and child_pid_path.read_text()))
    if ended_by == "time limit":
        wait_until(lambda: "timeout_s" in outputs.get_health()["command"])
    else:
        outputs.close(timeout_s=0)
    wait_until(lambda: not is_alive(pid))
    outputs.close()


def test_missing_program_is_reported_and_retried(tmp_path):
    program = tmp_path / "dial"
    with open_command_output(program) as outputs:
        wait_until(lambda: "cannot run" in outputs.get_health()["command"])
        os.symlink("/bin/true", program)
        outputs.send_entry("1")
        wait_until(lambda: outputs.get_health() == {"command": "ok"})


def test_exit_status_is_reported_and_notify_socket_is_not_inherited(monkeypatch, tmp_path):
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
    with open_command_output("sh", "-c", '[ -z "$NOTIFY_SOCKET" ] && exit 7') as outputs:
        outputs.send_entry("1")
        wait_until(lambda: "status 7" in outputs.get_health()["command"])
