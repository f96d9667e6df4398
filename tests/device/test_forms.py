"""Forms: moving between fields, and the records that reach the outputs."""

import csv
import json
from contextlib import closing

import pytest

from barkpad.errors import InputError
from barkpad.settings.load import build_settings, parse_settings
from helpers.broker import run_broker
from helpers.scripted_device import ScriptedDevice

PART = {"name": "part", "length": 3}
WIDTH = {"name": "width", "unit": "mm", "maximum": 50, "tolerance": [9.9, 10.1], "timeout": 30}
DAMAGED = {"name": "damaged", "prompt": "Any damage?", "words": ["yes", "no"]}
FORM = {"fields": [PART, WIDTH, DAMAGED]}
RECORD_SCRIPT = "0 0 7 1 0 . 1 enter no"
RECORD = {"part": "007", "width": "10.1", "damaged": "no"}


def deliver_script(script, outputs, form=FORM):
    pad = ScriptedDevice(form=form, outputs={"stale_s": 30, **outputs})
    with closing(pad.outputs):
        return pad.play(script)


def read_rows(path, delimiter=","):
    return list(csv.reader(path.read_text("utf-8-sig").splitlines(), delimiter=delimiter))


@pytest.mark.parametrize(
    "script",
    [
        RECORD_SCRIPT,
        "0 0 7 enter 1 0 . 1 enter no enter",
        "0 0 7 9 9 enter 1 0 . 1 enter no",
        "0 0 8 delete 0 0 7 1 0 . 1 enter no",
        "0 0 8 5 enter delete delete 0 0 7 1 0 . 1 enter no",
        "0 0 7 4 delete 1 0 . 1 enter no",
        "0 0 7 delete~0.5 +3 1 0 . 1 enter no",
        f"+1000 delete {RECORD_SCRIPT}",
    ],
)
def test_script_yields_one_record(script):
    pad = ScriptedDevice(form=FORM).play(script)
    assert pad.get_events("record", "fields") == [RECORD]
    assert (pad.get_events("record", "out_of_tolerance"), pad.get_events("entry")) == ([[]], [])


def test_each_field_is_prompted_in_turn():
    pad = ScriptedDevice(form=FORM).play("0 0 7 delete " + RECORD_SCRIPT)
    expected = ["part?", "width?", "part?", "width?", "Any damage?", "part?"]
    assert pad.get_events("asked", "prompt") == expected
    assert pad.get_events("asked", "at")[-1] >= pad.get_events("record", "at")[0]


def test_field_timeout_discards_partial_record():
    pad = ScriptedDevice(form=FORM).play("0 0 8").play("+31").play(RECORD_SCRIPT)
    assert pad.get_events("unanswered", "reason") == ["timeout"]
    assert pad.get_events("record", "fields") == [RECORD]


def test_end_of_input_discards_partial_record():
    pad = ScriptedDevice(form=FORM).play("0 0 7")
    pad.device.flush()
    assert (pad.get_events("unanswered", "field"), pad.get_events("record")) == (["width"], [])


def test_form_resumes_after_program_question():
    pad = ScriptedDevice(form=FORM).play("0 0 7")
    answer = pad.ask(length=1)
    pad.play("5 1 0 . 1 enter no")
    assert (answer.result(0), pad.get_events("record", "fields")) == ("5", [RECORD])


def test_wake_word_arms_one_record():
    pad = ScriptedDevice(form=FORM, keypad={"wake": True})
    pad.play(f"1 2 3 wake {RECORD_SCRIPT} {RECORD_SCRIPT}")
    assert pad.get_events("record", "fields") == [RECORD]
    assert pad.get_events("asked", "field") == list(RECORD)


def test_csv_has_summable_column_for_each_field(tmp_path):
    path = tmp_path / "log.csv"
    outputs = {"csv": {"path": path, "decimal_comma": True}}
    pad = deliver_script(f"{RECORD_SCRIPT} 1 2 3 0 9 . 5 enter yes delete yes", outputs)
    header, *rows = read_rows(path, ";")
    assert ",".join(header) == "time,part,width (mm),damaged,out_of_tolerance,event,zone,id"
    assert [row[1:6] for row in rows] == [
        ["'007", "10,1", "no", "", "record"],
        ["123", "9,5", "yes", "width", "record"],
        ["123", "9,5", "yes", "width", "withdrawn"],
    ]
    assert rows[1][-1] == rows[2][-1] != rows[0][-1]
    assert pad.get_events("out-of-tolerance", "text") == ["09.5"]
    assert pad.get_events("withdrawn", "text") == ["123\t09.5\tyes"]


def test_log_with_other_columns_is_renamed_unchanged(tmp_path):
    path = tmp_path / "log.csv"
    outputs = {"csv": {"path": path}}
    old_log = (
        b"\xef\xbb\xbftime,entry,event,name,zone\r\n2026-01-02 09:30:20,12,entry,,UTC+0100\r\n"
    )
    path.write_bytes(old_log)
    deliver_script("", outputs)
    assert [file.name for file in tmp_path.iterdir()] == ["log.csv"]
    for _ in range(2):
        deliver_script("1 2 3", outputs, {"fields": [PART]})
    deliver_script("4 enter", outputs, {})
    assert (tmp_path / "log.1.csv").read_bytes() == old_log
    assert [row[1] for row in read_rows(tmp_path / "log.2.csv")] == ["part", "123", "123"]
    assert [row[1] for row in read_rows(path)] == ["entry", "4"]


def test_record_is_one_mqtt_message_and_one_command_line(tmp_path):
    with run_broker(tmp_path) as broker, broker.subscriber() as inbox:
        outputs = {
            "mqtt": {"host": "127.0.0.1", "port": broker.port, "name": "pad"},
            "command": {"run": ["tee", "-a", tmp_path / "lines"]},
        }
        pad = deliver_script("0 0 7 9 enter no", outputs)
        assert json.loads(inbox.wait_for_message("barkpad/pad/event")) == {
            "event_type": "record",
            "fields": RECORD | {"width": "9"},
            "units": {"width": "mm"},
            "out_of_tolerance": ["width"],
            "id": pad.get_events("delivered", "id")[0],
        }
    assert (tmp_path / "lines").read_text() == "007\t9\tno\n"


@pytest.mark.parametrize(
    ("fields", "sections", "message"),
    [
        ([PART], {"pin": {"enabled": True}}, "while pin.enabled is true"),
        ([PART, PART], {}, '"part" needs another name'),
        ([{"name": "Time"}], {}, '"Time" needs another name'),
        ([{"name": "=A1"}], {}, "a letter first"),
        ([PART, {"length": 2}], {}, "number 2, form.fields.name is missing"),
        ([PART | {"tolerance": 0.1}], {}, "the lowest and the highest"),
        ([PART | {"tolerance": [10, 0.1]}], {}, "the lowest and the highest"),
        ([DAMAGED | {"unit": "mm"}], {}, "cannot be combined"),
        ([DAMAGED], {"outputs": {"usb_keyboard": {}}}, "outputs.usb_keyboard.letters"),
    ],
)
def test_invalid_form_is_rejected(fields, sections, message):
    with pytest.raises(InputError, match=message):
        build_settings({"form": {"fields": fields}, **sections})


def test_single_bracket_header_is_explained():
    with pytest.raises(InputError, match="two brackets"):
        parse_settings("[form.fields]\nname = 'part'")


def test_field_name_may_have_combining_marks():
    settings = build_settings({"form": {"fields": [{"name": "Ho\u0308he"}, {"name": "लंबाई"}]}})
    assert [field.name for field in settings.form.fields] == ["Höhe", "लंबाई"]


def test_unknown_form_word_is_reported_at_start(caplog):
    pad = ScriptedDevice(form={"fields": [PART, {"name": "bay", "words": ["north", "far east"]}]})
    expected = "Run `barkpad enroll 'far east'`."
    assert expected in caplog.text
    assert expected in pad.device.get_status()["profile_problem"]
