"""Reading takes from directories as users lay them out."""

import os

import pytest

from barkpad.errors import InputError
from barkpad.profiles import profile
from barkpad.profiles.take_directory import read_takes
from helpers import voice


def write_clips(directory, *names):
    for name in names:
        voice.write_clip(directory / name, voice.load_word_clips("7")[0])
    return directory


def test_both_layouts_are_read_and_other_files_ignored(tmp_path):
    takes = {
        "1_take 2.WAV": "1",
        "1_take 10_b.wav": "1",
        "2.Flac": "2",
        "=A1/x.wav": "=A1",
        "Enter/My take.MP3": "enter",
        "fu\u0308nf_1.aiff": "fünf",
        "lights_on/a_1.ogg": "lights_on",
        "سبعة_١.wav": "سبعة",
    }
    write_clips(
        tmp_path, *takes, ".hidden_1.wav", ".git/a.wav", "__MACOSX/1_a.wav", "Enter/._a.wav"
    )
    for name in ("notes.txt", "1_notes.txt", "Enter/Thumbs.db"):
        (tmp_path / name).write_text("not audio")
    (tmp_path / "empty folder").mkdir()
    loaded_takes = read_takes(tmp_path, warn=pytest.fail)
    assert [(take.name, take.label) for take in loaded_takes] == list(takes.items())


def test_non_utf8_file_name_is_read(tmp_path):
    write_clips(tmp_path, "a.wav")
    os.rename(tmp_path / "a.wav", os.fsencode(tmp_path) + b"/1_caf\xe9.wav")
    assert [take.name for take in read_takes(tmp_path)] == ["1_caf?.wav"]


def test_unreadable_take_is_skipped_with_warning(tmp_path):
    write_clips(tmp_path, "1_a.wav", "_a.wav")
    (tmp_path / "1_b.wav").touch()
    (tmp_path / "1_c.m4a").write_text("not for libsndfile")
    warnings = []
    assert [take.name for take in read_takes(tmp_path, warn=warnings.append)] == ["1_a.wav"]
    for name, warning in zip(["_a.wav", "1_b.wav", "1_c.m4a"], warnings, strict=True):
        assert name in warning


def test_requested_key_without_readable_take_raises(tmp_path):
    write_clips(tmp_path, "1_a.wav", "3_a.wav")
    (tmp_path / "2_a.wav").touch()
    assert [take.label for take in read_takes(tmp_path, ["3"])] == ["3"]
    for keys, missing in [([], "2"), (["1", "9"], "9")]:
        with pytest.raises(InputError, match=f"no readable take of {missing}"):
            read_takes(tmp_path, keys)


def test_missing_empty_or_oversized_directory_raises(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"Cannot read the directory .*gone"):
        read_takes(tmp_path / "gone")
    with pytest.raises(InputError, match="no recordings"):
        read_takes(tmp_path)
    monkeypatch.setattr(profile, "MAX_PROFILE_BYTES", 50_000)
    with pytest.raises(InputError, match="holds at most"):
        read_takes(write_clips(tmp_path, "1_a.wav", "1_b.wav", "1_c.wav"))
