"""Repeating an undelivered entry retries only the outputs that failed."""

import csv
import time
from types import SimpleNamespace

import pytest

from barkpad import VoiceKeypad
from barkpad.events import Delivered, Undelivered
from barkpad.outputs import open_outputs
from barkpad.settings.load import parse_settings
from helpers import voice
from helpers.delivery import deliver
from helpers.waiting import wait_until


@pytest.fixture
def settings_path(tmp_path):
    """A working CSV log, and a command that records its input and fails on its first run only."""
    script = (
        f'cd {tmp_path}; echo "$(cat) $BARKPAD_ENTRY_ID" >>runs; [ $(wc -l <runs) -gt 1 ] || exit 1'
    )
    path = tmp_path / "settings.toml"
    path.write_text(
        f"outputs.stale_s = 15\noutputs.csv.path = '{tmp_path}/entries.csv'\n"
        f"outputs.command.run = ['sh', '-c', '{script}']\n"
    )
    return path


def read_column(directory, name):
    lines = (directory / "entries.csv").read_text("utf-8-sig").splitlines()
    return [row[name] for row in csv.DictReader(lines)]


def test_spoken_retry_is_logged_once_with_same_id(tmp_path, settings_path, keypad_profile):
    recording = voice.write_speech(tmp_path / "in.wav", ["4", "enter"] * 3)
    with VoiceKeypad(keypad_profile, settings_path, input=recording) as keypad:
        results = [event for event in keypad if isinstance(event, Delivered | Undelivered)]
    assert read_column(tmp_path, "entry") == ["4", "4"]  # the third follows a success, so is new
    first_id, second_id = read_column(tmp_path, "id")
    assert first_id != second_id
    expected = [(Undelivered, first_id), (Delivered, first_id), (Delivered, second_id)]
    assert [(type(result), result.id) for result in results] == expected
    assert (tmp_path / "runs").read_text().splitlines() == [f"4 {id_}" for _, id_ in expected]


@pytest.mark.parametrize("separated_by", ["another entry", "monotonic time", "audio time"])
def test_later_equal_entry_is_not_retry(tmp_path, settings_path, monkeypatch, separated_by):
    with open_outputs(parse_settings(settings_path.read_text())) as outputs:
        assert deliver(outputs, "472").startswith("command: ")
        if separated_by == "another entry":
            assert deliver(outputs, "5") is None
        elif separated_by == "monotonic time":
            later_time = SimpleNamespace(monotonic=lambda: time.monotonic() + 600)
            monkeypatch.setattr("barkpad.outputs.dispatch.time", later_time)
        results = []
        outputs.send_entry("472", results.append, 600 if separated_by == "audio time" else 0)
        wait_until(lambda: outputs.collect() or results)
    assert read_column(tmp_path, "entry").count("472") == 2


def test_repeated_verdict_reaches_every_output(tmp_path, settings_path):
    settings, results = parse_settings(settings_path.read_text() + "pin.enabled = true"), []
    with open_outputs(settings) as outputs:
        for count in (1, 2):
            outputs.send_verdict(True, "guest", results.append)
            wait_until(lambda count=count: outputs.collect() or len(results) == count)
    assert [result.error_message is None for result in results] == [False, True]
    assert read_column(tmp_path, "event") == ["granted", "granted"]
