import csv
import dataclasses
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from rich.cells import cell_len

from barkpad.audio.clip import Clip
from barkpad.profiles import store
from barkpad.profiles.profile import Profile
from barkpad.recognition.takes import Take
from helpers import voice
from helpers.daemon import LiveDaemon

SPECIAL_LABELS = [
    "=1+1",
    "<img src=x onerror=alert(1)>",
    '[red]$\\x$"{{7*7}}',
    "七七七七七七七七七七七七",
]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return voice.write_take_directory(
        tmp_path_factory.mktemp("corpus"), voice.build_enrolment_takes() + voice.build_test_takes()
    )


@pytest.fixture
def run_eval(run_barkpad):
    def run(*arguments):
        process = run_barkpad("eval", "--json", *arguments)
        assert process.returncode == 0, process.stderr
        return json.loads(process.stdout)

    return run


def test_terminal_report_fits_80_columns(run_barkpad, corpus):
    process = run_barkpad("eval", corpus, "--numbers", 3, "--distances", "--min-accuracy", "90%")
    assert process.returncode == 0, process.stderr
    assert max(map(len, process.stdout.splitlines())) <= 80
    for part in (
        "of 60)",
        "95% interval",
        "attempts and",
        "Numbers right",
        "4 nearest",
        "Confusion",
        "9#4",
        "CPU",
    ):
        assert part in process.stdout
    assert process.stdout.count("*") == 10 * 4


@pytest.mark.parametrize(("method", "references"), [("classic", 40), ("classic-averaged", 10)])
def test_classic_split_reports_distance_table(run_eval, corpus, method, references):
    result = run_eval(corpus, "--method", method, "--split", "classic", "--distances")
    (table,) = result["distances"].values()
    assert [len(row) for row in table["values"]] == [references] * 10
    nearest = [table["references"][row.index(min(row))][0] for row in table["values"]]
    assert result["words"] == 10
    assert result["right"] == sum(map(str.__eq__, nearest, table["tests"])) > 5


def test_min_accuracy_fails_in_noise(run_barkpad, corpus):
    options = "--keys 0-2 --numbers 0 --snr -20 --min-accuracy 0.9"
    process = run_barkpad("eval", corpus, *options.split())
    assert process.returncode == 1
    assert "asks for 90.00%" in process.stderr


@pytest.mark.parametrize("keys", ["0-9", "0-9,enter"], ids=["tap", "enter"])
def test_number_with_unknown_word_is_not_submitted(run_eval, tmp_path, keys):
    labels = [*voice.DIGITS, "enter"]
    directory = voice.write_take_directory(
        tmp_path, voice.build_enrolment_takes(labels) + voice.build_test_takes(labels)
    )
    baseline = run_eval(directory, "--keys", keys, "--numbers", 8)["numbers"]
    assert baseline["numbers"] == 8 and baseline["right"] >= 7 and not baseline["wrong"]
    for take, stray in zip(
        voice.build_test_takes("3"), voice.build_test_takes(["banana"]), strict=True
    ):
        voice.write_clip(directory / take.name, stray.clip)
    report = run_eval(directory, "--keys", keys, "--numbers", 8)
    with_unknown, delivery = report["numbers"], report["delivery"]
    assert delivery["attempts_per_number"] > 2 and not delivery["wrong"]
    assert 5 < delivery["seconds_per_number"] / delivery["attempts_per_number"] < 12
    assert with_unknown["none"] > baseline["none"] and not with_unknown["wrong"]


def test_built_in_voice_ignores_enrolment_takes(run_eval, tmp_path):
    takes = [
        dataclasses.replace(take, clip=other.clip)
        for take, other in zip(
            voice.build_enrolment_takes("27"), voice.build_enrolment_takes("72"), strict=True
        )
    ]
    directory = voice.write_take_directory(tmp_path, takes + voice.build_test_takes("27"))
    assert run_eval(directory, "--numbers", 0)["right"] == 0
    assert run_eval(directory, "--numbers", 0, "--built-in")["right"] > 6


def test_mislabelled_take_reports_wrong_number(run_barkpad, tmp_path):
    takes = voice.build_enrolment_takes("12") + voice.build_test_takes("1")[:3]
    takes.append(Take("1", voice.build_test_takes("2")[0].clip, "1_9.wav"))
    process = run_barkpad("eval", voice.write_take_directory(tmp_path, takes), "--numbers", 5)
    assert re.search(r"Wrong numbers\n.*\n.* 111111 +wrong +1*2[12]* +1\n", process.stdout)


def test_scenes_use_given_recordings(run_barkpad, run_eval, tmp_path):
    assert run_barkpad("demo", "--save", tmp_path).returncode == 0
    words = tmp_path / "words", "--keys", "0-2", "--numbers", 2
    talk, music, room = ((f"--{n}", tmp_path / f"{n}.wav") for n in ("talk", "music", "room"))
    scenes = run_eval(*words, *talk, "--talk-db", -10, *music, *room, "--scenes")["scenes"]
    assert len(scenes) == 8 and "noise 25 dB down, echo at +6 dB" in scenes
    assert scenes["talk -10 dB down"]["keys_right"] < 0.5 < scenes["quiet"]["keys_right"]
    assert scenes["run together"]["keys_right"] > 0.5
    reverberant, dry = run_eval(*words, *room, "--echo-db", 10), run_eval(*words)
    assert reverberant["worst_right_distance"] > dry["worst_right_distance"]


def test_averaging_equal_lengths_adds_note(run_barkpad, corpus, tmp_path):
    def pad_take(take):
        samples = np.pad(take.clip.samples, (0, 20_000 - len(take.clip.samples)))
        return dataclasses.replace(take, clip=Clip(samples, take.clip.rate))

    directory = voice.write_take_directory(
        tmp_path, map(pad_take, voice.build_enrolment_takes("01") + voice.build_test_takes("01"))
    )
    assert "unaligned" in run_barkpad("eval", directory, "--method", "classic-averaged").stdout
    assert "unaligned" not in run_barkpad("eval", corpus, "--method", "classic-averaged").stdout


def test_other_words_and_chatter_are_counted(run_eval, corpus, tmp_path):
    others = voice.write_take_directory(tmp_path / "others", voice.build_test_takes(["banana"]))
    chatter = voice.write_speech(tmp_path / "talk.flac", ["banana", "1", "2", "window"], rate=44100)
    extras = corpus, "--keys", "0-8", "--numbers", 0, "--others", others, "--chatter", chatter
    default, classic = run_eval(*extras), run_eval(*extras, "--method", "classic")
    assert classic["other_words"] == {"words": 16, "let_in": 16}
    assert classic["chatter"]["false_keys"] == 4
    assert default["other_words"]["let_in"] <= 8
    assert default["chatter"]["false_keys"] == 2
    assert default["chatter"]["per_hour"] == pytest.approx(2 / default["chatter"]["hours"])


def test_profile_eval_lists_weak_key(run_barkpad, run_eval, tmp_path):
    takes = voice.build_enrolment_takes("0127")
    takes[-1] = dataclasses.replace(takes[-1], clip=voice.build_test_takes("2")[0].clip)
    store.save(tmp_path / "p", Profile(tuple(takes)))
    assert run_barkpad("profile", "import", tmp_path / "p").returncode == 0
    result = run_eval()
    assert (result["words"], result["redo"][0]) == (16, "7")
    assert "barkpad enroll 7" in run_barkpad("eval").stdout
    assert (
        f"enroll --profile {tmp_path}/p 7"
        in run_barkpad("eval", "--profile", tmp_path / "p").stdout
    )


def test_eval_uses_running_daemons_profile(run_eval, usb_microphone, tmp_path):
    daemon = LiveDaemon(tmp_path, "--profile", voice.write_profile(tmp_path / "held", "123"))
    try:
        daemon.wait_for_event("state", state="listening")
        assert list(run_eval()["keys"]) == ["1", "2", "3"]
        assert daemon.say_and_wait(usb_microphone, "2")["key"] == "2"
    finally:
        daemon.stop()


def test_duplicate_and_unreadable_files_are_skipped(run_barkpad, tmp_path):
    directory = voice.write_take_directory(
        tmp_path, voice.build_enrolment_takes("01") + voice.build_test_takes("01")
    )
    shutil.copy(directory / "0_0.wav", directory / "0_99.wav")
    (directory / "1_99.wav").write_text("not audio")
    process = run_barkpad("eval", directory, "--json", "--split", "cross")
    assert json.loads(process.stdout)["words"] == 20
    assert "0_99.wav (0): it is a copy of 0_0.wav" in process.stderr
    assert "1_99.wav is not audio" in process.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--takes 10", "No take is left to test"),
        ("--keys 0,x", "no take of x"),
        ("--threshold 5", "needs `--method classic`"),
        ("--talk-db 5", "Add `--talk PATH`"),
        ("--scenes --snr 5", "is for a single scene"),
        ("--run-together --method classic", "is for the default method"),
        ("--built-in --distances", "needs enrolled takes"),
        ("--snr nan", "not a number"),
        ("--report /dev/null/report", "Cannot create the directory"),
    ],
)
def test_bad_usage_is_explained(run_barkpad, corpus, arguments, message):
    process = run_barkpad("eval", corpus, *arguments.split())
    assert (process.returncode, process.stdout) == (2, "")
    assert message in process.stderr


@pytest.fixture(scope="module")
def report(run_barkpad, tmp_path_factory):
    pytest.importorskip("matplotlib")
    directory = tmp_path_factory.mktemp("report")
    takes = [
        Take(label, take.clip, f"{label}_{take.name}")
        for label, digit in zip(SPECIAL_LABELS, "0123", strict=True)
        for take in voice.build_enrolment_takes(digit) + voice.build_test_takes(digit)
    ]
    take_directory = voice.write_take_directory(directory / "takes", takes)
    process = run_barkpad("eval", take_directory, "--report", directory)
    assert process.returncode == 0, process.stderr
    assert "[red]$" in process.stdout
    assert max(map(cell_len, process.stdout.splitlines())) <= 80
    return directory


def test_csv_escapes_formulas(report):
    sheets = {
        path.stem: list(csv.reader(path.read_text("utf-8-sig").splitlines()))
        for path in report.glob("*.csv")
    }
    assert set(sheets) == {
        "summary",
        "confusion",
        "keys",
        "speakers",
        "words",
        "distances",
        "numbers",
    }
    assert {row[0] for row in sheets["keys"][1:]} == {"'=1+1", *SPECIAL_LABELS[1:]}
    assert len(sheets["words"]) == 1 + 24
    cells = [cell for sheet in sheets.values() for row in sheet for cell in row]
    assert not [cell for cell in cells if cell.startswith("=")]


def test_html_escapes_labels(report):
    page = (report / "report.html").read_text("utf-8")
    assert "&lt;img src=x" in page
    assert "{{7*7}}" in page
    assert page.count("<img") == page.count('<img src="data:image/svg+xml') == 6
    assert "http:" not in page and "https:" not in page


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_browser_renders_plots(report, tmp_path):
    # The page forbids scripts, so the probe frames it and looks in from outside.
    shutil.copy(report / "report.html", tmp_path)
    (tmp_path / "probe.html").write_text(
        '<iframe src="report.html" onload="document.title = [...this.contentDocument.images]'
        '.map(image => image.naturalWidth > 0)"></iframe>'
    )
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'browser'}"]
    dom = subprocess.check_output([*command, (tmp_path / "probe.html").as_uri()], text=True)
    assert "<title>true,true,true,true,true,true</title>" in dom
