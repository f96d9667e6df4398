"""Undo order across people, damaged history and backup files, and killed saves."""

import errno
import itertools
import os
import random
import signal
import sys

import pytest

from barkpad.cli import checks
from barkpad.errors import BarkpadError, InputError
from barkpad.profiles import store
from barkpad.profiles.library import Library
from barkpad.profiles.profile import Profile
from barkpad.settings import Settings
from helpers import voice

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture
def library():
    library = Library()
    library.people.activate("ann", "bob")
    return library


def save_keys(library, person, keys):
    takes = voice.build_relabelled_takes("x", "1")[:1]
    store.save(
        library.get_profile_path(person),
        Profile(tuple(take for key in keys for take in Profile(takes).rename_key("x", key).takes)),
    )


def get_keys(library):
    """Return the keys of ann and of bob, each as one string."""
    profiles = (library.export(person, optional=True)["profile"] for person in ("ann", "bob"))
    return tuple("".join(profile.labels) for profile in profiles)


def flip_bit(path, byte_index=-100):
    data = bytearray(path.read_bytes())
    data[byte_index] ^= 2
    path.write_bytes(data)


def get_last_version_path(library, person, kind="undo"):
    return max(library.people.directory.glob(f"{person}.profile.{kind}-*"))


def kill_save(library, person, keys, rename_count):
    """Save in a child process that is killed after `rename_count` renames."""
    if not (pid := os.fork()):
        counter = itertools.count()

        def kill_on_rename(event, _):
            if event == "os.rename" and next(counter) == rename_count:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(kill_on_rename)
            save_keys(library, person, keys)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL


def test_button_undoes_changes_in_reverse_order(make_device, library):
    voice.write_profile(library.get_profile_path("ann"), "12")
    voice.write_profile(library.get_profile_path("bob"), "34")
    library.remove(["2"], "ann")
    pad = make_device(profile=None)
    for expected_keys in (("12", "34"), ("12", "")):
        pad.press(10)
        pad.tap()
        assert get_keys(library) == expected_keys
    assert library.people.get_active_names() == ["ann"]


@pytest.mark.parametrize("seed", range(3))
def test_undo_order_is_independent_of_mtime(library, seed):
    generator = random.Random(seed)
    save_keys(library, "ann", "a")
    save_keys(library, "bob", "b")
    states = []
    for key, person in enumerate(generator.sample(["ann", "bob"] * 4, 8)):
        states.append(get_keys(library))
        save_keys(library, person, str(key))
    for expected_keys in reversed(states):
        for path in library.people.directory.iterdir():
            os.utime(path, (0, generator.randrange(10**9)))
        library.undo_latest()
        assert get_keys(library) == expected_keys


def test_undo_stops_at_pruned_change(library):
    save_keys(library, "bob", "b")
    for key in "1234567":
        save_keys(library, "ann", key)
    for _ in range(5):
        library.undo_latest()
    with pytest.raises(InputError, match="no change"):
        library.undo_latest()
    assert get_keys(library) == ("2", "b")
    save_keys(library, "bob", "c")
    library.undo_latest()
    assert get_keys(library) == ("2", "b")


def test_killed_save_is_not_an_undo_step(library):
    save_keys(library, "ann", "1")
    save_keys(library, "bob", "2")
    save_keys(library, "bob", "3")
    kill_save(library, "ann", "4", rename_count=1)
    os.utime(library.get_profile_path("ann"), (0, 2**31 - 1))
    library.undo_latest()
    assert get_keys(library) == ("1", "2")


@pytest.mark.parametrize("byte_index", [0, 16, -100], ids=["magic", "format_number", "audio"])
def test_undo_skips_damaged_version(library, byte_index):
    for key in "123":
        save_keys(library, "ann", key)
    flip_bit(version_path := get_last_version_path(library, "ann"), byte_index)
    reply = library.undo("ann")
    assert reply["keys"] == ["1"]
    assert f"{version_path} is damaged" in reply["warnings"][0]
    assert library.undo("ann", redo=True)["keys"] == ["3"]


def test_damaged_version_does_not_redirect_undo_to_another_person(library):
    save_keys(library, "bob", "b")
    save_keys(library, "bob", "c")
    save_keys(library, "ann", "1")
    get_last_version_path(library, "ann").write_bytes(b"")
    with pytest.raises(InputError, match="damaged"):
        library.undo_latest()
    assert get_keys(library) == ("1", "c")
    library.undo_latest()
    assert get_keys(library) == ("1", "b")


@pytest.fixture
def missing_profile_path(state_directory):
    """The default profile is missing, its backup is damaged, and its history has keys 1 and 2."""
    path = voice.write_profile(state_directory / "default.profile", "12")
    Library().remove(["2"])
    path.unlink()
    flip_bit(store.get_backup_path(path))
    return path


def test_missing_profile_with_damaged_backup_is_reported(
    make_device, run_barkpad, missing_profile_path
):
    status = make_device(profile=None).device.get_status()
    assert (status["state"], status["built_in"]) == ("wants-enrolling", False)
    assert "default.profile.spare is damaged" in status["profile_problem"]
    (finding,) = checks._check_profiles(None, Settings())
    assert finding.grade is checks.Severity.FAIL
    assert "Keys: 1, 2." in run_barkpad("profile", "undo").stdout


def test_failed_save_over_damaged_backup_still_reports_damage(missing_profile_path, monkeypatch):
    damaged_bytes = store.get_backup_path(missing_profile_path).read_bytes()

    def fail_unless_empty(descriptor):
        if os.fstat(descriptor).st_size > 20_000:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(BarkpadError, match="No space"):
        patch.setattr(os, "fsync", fail_unless_empty)
        voice.write_profile(missing_profile_path, "3")
    with pytest.raises(InputError, match="is damaged"):
        store.load(missing_profile_path)
    voice.write_profile(missing_profile_path, "3")
    assert store.load(missing_profile_path, pytest.fail).labels == ["3"]
    assert missing_profile_path.with_suffix(".profile.damaged").read_bytes() == damaged_bytes


@pytest.mark.parametrize("pattern", ["default.profile", "*.spare", "*.undo-*2"])
def test_doctor_names_each_damaged_file(state_directory, pattern):
    voice.write_profile(state_directory / "default.profile", "12")
    Library().remove(["2"])
    (path,) = state_directory.glob(pattern)
    flip_bit(path)
    findings = [f for f in checks._check_profiles(None, Settings()) if f.subject == "storage"]
    assert [f"{path} is damaged" in finding.text for finding in findings] == [True]


@pytest.mark.parametrize("rename_count", range(3))
@pytest.mark.parametrize("is_first_save", [False, True])
def test_delete_removes_files_of_killed_save(library, state_directory, rename_count, is_first_save):
    save_keys(library, "bob", "1")
    save_keys(library, "ann.profile", "1")  # its file names start with those of ann
    expected_paths = set(state_directory.iterdir())
    for key in "" if is_first_save else "1234567":
        save_keys(library, "ann", key)
    kill_save(library, "ann", "8", rename_count)
    assert list(state_directory.glob(".ann*"))
    library.delete_person("ann")
    assert set(state_directory.iterdir()) == expected_paths


def test_next_save_removes_temporary_files_of_killed_save(library, state_directory):
    save_keys(library, "ann", "1")
    kill_save(library, "ann", "2", rename_count=0)
    save_keys(library, "bob", "1")
    save_keys(library, "ann", "1")
    assert not list(state_directory.glob(".*"))
