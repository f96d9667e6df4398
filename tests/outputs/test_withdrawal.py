"""A withdrawal reaches the outputs that have the entry and can record it."""

import csv

from barkpad.outputs import open_outputs
from barkpad.settings.load import parse_settings
from helpers.delivery import deliver, withdraw


def read_rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_csv_row_has_the_identifier_of_the_withdrawn_entry(tmp_path):
    path = tmp_path / "entries.csv"
    settings = parse_settings(f"outputs.stale_s = 15\noutputs.csv.path = '{path}'")
    with open_outputs(settings) as outputs:
        assert [deliver(outputs, "12"), withdraw(outputs), deliver(outputs, "12")] == [None] * 3
    entry, withdrawal, repeat = read_rows(path)
    assert (withdrawal["event"], withdrawal["entry"]) == ("withdrawn", "12")
    assert entry["id"] == withdrawal["id"] != repeat["id"]


def test_command_is_not_run_for_a_withdrawal_and_reports_so(tmp_path):
    toml = f"outputs.stale_s = 15\noutputs.command.run = ['tee', '-a', '{tmp_path}/lines']"
    with open_outputs(parse_settings(toml)) as outputs:
        assert deliver(outputs, "12") is None
        assert withdraw(outputs) == "command: this output cannot withdraw an entry"
        assert outputs.get_health() == {"command": "ok"}
    assert (tmp_path / "lines").read_text() == "12\n"


def test_withdrawal_skips_an_output_that_never_had_the_entry(tmp_path):
    path = tmp_path / "entries.csv"
    toml = f"outputs.stale_s = 15\noutputs.command.run = ['false']\noutputs.csv.path = '{path}'"
    with open_outputs(parse_settings(toml)) as outputs:
        assert deliver(outputs, "12")
        assert withdraw(outputs) is None
        assert deliver(outputs, "12")  # a new entry, not a retry
    assert [row["event"] for row in read_rows(path)] == ["entry", "withdrawn", "entry"]
