"""`barkpad profile`, `recognize` and `demo`, run as a user runs them."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from barkpad.cli import demo
from barkpad.cli.main import COMMANDS
from barkpad.errors import BarkpadError
from barkpad.profiles import store
from helpers import voice
from helpers.daemon import LiveDaemon


def test_profile_subcommands_round_trip(run_barkpad, tmp_path, state_directory):
    first, second = (voice.write_profile(tmp_path / keys, keys) for keys in ("12", "789"))

    def run_rejected(*arguments):
        result = run_barkpad("profile", *arguments)
        assert result.returncode == 2
        return result.stderr

    assert "Keys: 1, 2." in run_barkpad("profile", "import", first).stdout
    assert "--replace" in run_rejected("import", second)
    run_barkpad("profile", "import", "--person", "Zoë", "-", input=second.read_bytes())
    assert "--new" in run_rejected("switch", "Zoe")
    assert run_barkpad("profile", "switch", "Zoë").stdout == "Now using Zoë.\n"
    assert "no key 5" in run_rejected("remove", "8", "5")
    run_barkpad("profile", "remove", "8")
    assert "Keys: 7, 8, 9." in run_barkpad("profile", "undo").stdout
    assert "Keys: 7, 9." in run_barkpad("profile", "undo", "--redo").stdout
    listed = run_barkpad("profile", "list").stdout
    assert listed == "People: Zoë (in use), default\nKey  Takes\n7        4\n9        4\n"

    assert "already exists" in run_rejected("export", second)
    run_barkpad("profile", "export", "--person", "default", tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == first.read_bytes()
    assert (tmp_path / "copy").stat().st_mode & 0o077 == 0

    assert "in use" in run_rejected("delete", "--yes", "Zoë")
    run_barkpad("profile", "delete", "default", input=b"y\n")
    assert not list(state_directory.glob("default*"))


def test_commands_use_running_daemon_and_apply_immediately(
    run_barkpad, tmp_path, usb_microphone, state_directory
):
    # The daemon keeps its files elsewhere, so that only the socket can lead to them.
    private = tmp_path / "private"
    prelude = (
        "from pathlib import Path; from barkpad.profiles.people import ProfileDirectory\n"
        "ProfileDirectory.__init__ = lambda self, _: object.__setattr__(self, 'directory', "
        f"Path('{private}'))"
    )
    voice.write_profile(private / "default.profile", "12")
    daemon = LiveDaemon(tmp_path, prelude=prelude)
    try:
        daemon.wait_for_event("state", state="listening")
        run_barkpad(
            "profile", "import", "--person", "guest", voice.write_profile(tmp_path / "g", "78")
        )
        run_barkpad("profile", "switch", "guest")
        assert daemon.say_and_wait(usb_microphone, "7").get("key") == "7"
        assert (
            ": 8 " in run_barkpad("recognize", voice.write_speech(tmp_path / "a.wav", "8")).stdout
        )
    finally:
        daemon.stop()
    assert not list(state_directory.glob("*.profile"))


def test_invalid_import_changes_nothing(run_barkpad, digits_profile, voice_directory):
    result = run_barkpad(
        "profile", "import", "--profile", digits_profile, "--replace", voice_directory / "1_0.wav"
    )
    assert result.returncode == 2
    assert "1_0.wav is not a barkpad profile" in result.stderr
    assert store.load(digits_profile).labels == list(voice.DIGITS)
    assert (
        "newer barkpad"
        in run_barkpad("profile", "import", "-", input=b"barkpad profile 3\n").stderr
    )


def test_recognize_continues_after_bad_file_and_damaged_profile(
    run_barkpad, digits_profile, tmp_path
):
    seven, banana = (voice.write_speech(tmp_path / f"{w}.wav", [w]) for w in ("7", "banana"))
    (tmp_path / "notes.wav").write_text("Remember the milk")
    digits_profile.write_bytes(b"")
    files = [seven, tmp_path / "notes.wav", banana, "-"]
    result = run_barkpad(
        "recognize", "--profile", digits_profile, "--json", *files, input=seven.read_bytes()
    )
    lines = list(map(json.loads, result.stdout.splitlines()))
    assert [line["file"] for line in lines] == list(map(str, files))
    assert [line["key"] for line in lines] == ["7", None, None, "7"]
    assert lines[2]["best"] in voice.DIGITS
    assert result.returncode == 2
    assert "notes.wav is not audio" in result.stderr
    assert "last good copy" in result.stderr


def test_recognize_uses_built_in_voice_without_profile(run_barkpad, state_directory, tmp_path):
    word = voice.write_speech(tmp_path / "a.flac", "3", rate=44_100)
    assert json.loads(run_barkpad("recognize", "--json", word).stdout)["best"] == "3"
    assert "barkpad enroll" in run_barkpad("recognize", "--method", "classic", word).stderr
    voice.write_takes(
        state_directory / "default.profile", voice.build_relabelled_takes("drei", "3")
    )
    assert run_barkpad("recognize", word).stdout.startswith(f"{word}: drei (confidence")


def test_demo_recognises_all_digits_without_pyav_and_writes_no_file(
    run_barkpad, state_directory, tmp_path, monkeypatch
):
    (tmp_path / "av.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    result = run_barkpad("demo", "0123456789", cwd=state_directory)
    assert result.returncode == 0, result.stdout
    assert "synthetic" in result.stdout
    assert result.stdout.count("refused") == 1
    assert "|_|   | |_   _|" in result.stdout
    assert not list(state_directory.iterdir())


def test_demo_fails_on_wrong_digits(monkeypatch):
    say = voice.render_speech
    monkeypatch.setattr(demo.voice, "render_speech", lambda _, rate: say("0473", rate))
    with pytest.raises(BarkpadError, match="Heard 0473, not 0472"):
        CliRunner().invoke(demo.command, catch_exceptions=False)


def test_help_lists_commands_without_importing_them():
    script = (
        "import sys; from barkpad.cli.main import barkpad, COMMANDS\n"
        "barkpad(['--help'], standalone_mode=False); assert 'numpy' not in sys.modules\n"
        "for name in COMMANDS: barkpad([name, '--help'], 'barkpad', standalone_mode=False)"
    )
    text = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert [name for name in COMMANDS if f"Usage: barkpad {name} " not in text] == []


@pytest.mark.parametrize("arguments", [["nope"], ["run", "--nope"], ["profile", "remove"]])
def test_usage_error_is_two_lines(run_barkpad, arguments):
    result = run_barkpad(*arguments)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 2)
    assert "--help" in result.stderr


def test_suggested_command_runs_verbatim(run_barkpad, voice_directory, tmp_path):
    arguments = ["recognize", "--profile", tmp_path / "my voice", voice_directory / "3_0.wav"]
    suggested = shlex.split(run_barkpad(*arguments).stderr.split("`")[1])
    subprocess.run(
        [*suggested, "--from", voice_directory, "3", "4"], check=True, env=os.environ | {"PATH": ""}
    )
    assert ": 3 (" in run_barkpad(*arguments).stdout


def test_closed_standard_streams_are_treated_as_empty(run_barkpad, digits_profile):
    arguments = ["run", "--profile", digits_profile, "--input", "-"]
    result = run_barkpad(*arguments, preexec_fn=lambda: os.closerange(0, 2))
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)


def test_unencodable_label_is_escaped(run_barkpad, digits_profile):
    arguments = ["profile", "rename", "--profile", digits_profile, "0", "零"]
    assert "\\u96f6" in run_barkpad(*arguments, env={"PYTHONIOENCODING": "latin-1"}).stdout


def test_control_characters_in_error_are_escaped(run_barkpad):
    assert "\x1b" not in run_barkpad("profile", "list", "--profile", "\x1b]0;title\a").stderr


def test_format_1_profile_imports_byte_for_byte(run_barkpad, state_directory):
    old = Path(__file__).with_name("format-1.profile")
    run_barkpad("profile", "import", old)
    assert (state_directory / "default.profile").read_bytes() == old.read_bytes()
