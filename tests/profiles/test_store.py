"""A profile survives kills, disk failures, corruption and concurrent writers."""

import errno
import fcntl
import itertools
import os
import resource
import signal
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

from barkpad.audio.clip import Clip
from barkpad.errors import BarkpadError, InputError
from barkpad.profiles import location, store
from barkpad.profiles.people import ProfileDirectory
from barkpad.profiles.profile import Profile
from barkpad.recognition.takes import Take

NOBODY = 65534


def make_profile(*labels):
    clip = Clip(np.linspace(-0.5, 0.5, 8000, dtype=np.float32), 8000)
    return Profile(tuple(Take(label, clip, "take") for label in labels))


def load_labels(path):
    return store.load(path, warn=pytest.fail).labels


def run_in_child(action):
    """The child's exit status: 0, 1 if it raised a BarkpadError, or minus its signal."""
    if not (pid := os.fork()):
        status = 99
        try:
            action()
            status = 0
        except BarkpadError:
            status = 1
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


@pytest.fixture
def path(tmp_path):
    store.save(tmp_path / "a.profile", make_profile("old"))
    (tmp_path / "a.profile.undo-00000001").unlink()  # as the first release left it
    return tmp_path / "a.profile"


def test_saved_files_are_owner_only(tmp_path):
    store.save(tmp_path / "new/a.profile", make_profile("1"))
    modes = {item.name: item.stat().st_mode & 0o777 for item in tmp_path.rglob("*")}
    assert modes == {
        "new": 0o700,
        "a.profile": 0o600,
        "a.profile.spare": 0o600,
        "a.profile.undo-00000001": 0o600,
    }


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_kill_at_any_line_leaves_old_or_new_profile(path):
    def save_until(last_line):
        lines = itertools.count()

        def trace(frame, event, _):
            if frame.f_code.co_filename != store.__file__:
                return None
            if event == "line" and next(lines) == last_line:
                os.kill(os.getpid(), signal.SIGKILL)
            return trace

        sys.settrace(trace)
        store.save(path, make_profile("new"))

    outcomes = []
    while status := run_in_child(partial(save_until, len(outcomes))):
        assert status == -signal.SIGKILL
        outcomes += load_labels(path)
        assert load_labels(store.get_backup_path(path)) in (["old"], ["new"])
        store.save(path, make_profile("old"))
        assert not list(path.parent.glob(".a.profile.[sn]*"))
        for version in path.parent.glob("*undo*"):
            version.unlink()
    assert [label for label, _ in itertools.groupby(outcomes)] == ["old", "new"]
    assert len(outcomes) > 50


def test_save_syncs_before_and_after_rename(path, monkeypatch):
    steps = []
    for name in ("fsync", "replace"):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda *a, n=name, real=real: (steps.append(n), real(*a)))
    store.save(path, make_profile("new"))
    history, profile = steps[:3], steps[3:]
    assert history == ["fsync", "replace", "fsync"]
    assert profile == ["fsync", "fsync", "replace", "replace", "fsync"]


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS, errno.EIO])
@pytest.mark.parametrize("good_writes", range(4))
def test_fsync_error_keeps_old_profile(path, monkeypatch, code, good_writes):
    calls = itertools.count()

    def fsync(_):
        if next(calls) == good_writes:
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(BarkpadError, match=f"Cannot save in .*{os.strerror(code)}"):
        store.save(path, make_profile("new"))
    assert [load_labels(file) for file in path.parent.iterdir()] == [["old"], ["old"]]


def test_full_disk_keeps_old_profile(path):
    def save():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
        store.save(path, make_profile("new"))

    assert run_in_child(save) == 1
    assert [load_labels(file) for file in path.parent.iterdir()] == [["old"], ["old"]]


def test_read_back_detects_corrupt_write(path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: os.pwrite(descriptor, b"????", 500))
    with pytest.raises(BarkpadError, match="read-back verification"):
        store.save(path, make_profile("new"))
    assert load_labels(path) == ["old"]


def test_read_only_directory_keeps_old_profile(path, monkeypatch):
    monkeypatch.setattr(
        os.path, "realpath", os.fspath
    )  # other users cannot traverse tmp_path's parents

    def save():
        os.chdir(path.parent)
        if os.geteuid() == 0:
            os.setuid(NOBODY)
        relative = type(path)(path.name)
        with pytest.raises(BarkpadError, match=r"Cannot save .* Permission denied"):
            store.save(relative, make_profile("new"))
        assert load_labels(relative) == ["old"]

    path.chmod(0o644)
    path.parent.chmod(0o555)
    assert run_in_child(save) == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can save for another user")
def test_save_as_root_keeps_directory_owner(path):
    os.chown(path.parent, NOBODY, NOBODY)
    store.save(path, make_profile("new"))
    assert {file.stat().st_uid for file in path.parent.iterdir()} == {NOBODY}


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-100],
        lambda data: bytes(len(data)),
        lambda data: data[:999] + b"?" + data[1000:],
    ],
    ids=["emptied", "truncated", "zeroed", "one byte"],
)
def test_damaged_profile_loads_backup_and_save_repairs_it(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    warnings = []
    assert store.load(path, warnings.append).labels == ["old"]
    assert "last good copy" in warnings[0]
    store.update(path, lambda old: old.replace_keys(make_profile("new").takes))
    assert load_labels(path) == ["new", "old"]


def test_save_over_two_damaged_copies_keeps_corrupt_file(path):
    for file in (path, store.get_backup_path(path)):
        os.truncate(file, 1000)
    with pytest.raises(InputError, match=r"a\.profile is damaged"):
        store.load(path)
    store.save(path, make_profile("new"))
    assert load_labels(path) == ["new"]
    assert path.with_name("a.profile.damaged").stat().st_size == 1000


def test_missing_profile_loads_backup(path):
    path.unlink()
    warnings = []
    assert store.load(path, warnings.append).labels == ["old"]
    assert "missing" in warnings[0]
    assert ProfileDirectory(path.parent).list_names() == ["a"]
    store.update(path, lambda old: old.replace_keys(make_profile("new").takes))
    assert load_labels(path) == ["new", "old"]


def test_last_five_changes_can_be_undone_and_redone(path):
    for label in "1234566":
        store.save(path, make_profile(label))
    assert [store.undo(path).labels[0] for _ in range(5)] == list("54321")
    with pytest.raises(InputError, match="no change"):
        store.undo(path)
    assert [store.undo(path, redo=True).labels[0] for _ in range(2)] == list("23")
    store.save(path, make_profile("7"))
    with pytest.raises(InputError, match="no change"):
        store.undo(path, redo=True)
    assert store.undo(path).labels == ["3"]
    ProfileDirectory(path.parent).delete("a")
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("a.profile", b"barkpad profile 3\nanything", "newer barkpad"),
        ("notes.txt", b"Shopping list", "not a barkpad profile"),
    ],
)
def test_newer_or_foreign_file_is_not_overwritten(path, name, content, expected_message):
    path.with_name(name).write_bytes(content)
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    with pytest.raises(InputError, match=expected_message):
        store.load(path.with_name(name))
    with pytest.raises(InputError, match=expected_message):
        store.save(path.with_name(name), make_profile("new"))
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_concurrent_updates_are_serialised_and_atomic(path):
    def enrol(label):
        store.update(path, lambda old: old.replace_keys(make_profile(label).takes))

    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(enrol, label) for label in "01234567"]
        while not all(writer.done() for writer in writers):
            assert "old" in load_labels(path)
    assert load_labels(path) == [*"01234567", "old"]


def test_lock_wait_times_out(path, monkeypatch):
    monkeypatch.setattr(store, "_LOCK_TIMEOUT_S", 0.05)
    directory_fd = os.open(path.parent, os.O_RDONLY)
    fcntl.flock(directory_fd, fcntl.LOCK_EX)
    with pytest.raises(BarkpadError, match="Another barkpad is saving"):
        store.save(path, make_profile("new"))
    os.close(directory_fd)


def test_update_streams_audio(path):
    clip = Clip(np.zeros(100_000, np.float32), 8000)
    store.save(path, Profile((Take("1", clip, "take"),) * 50))
    tracemalloc.start()
    try:
        store.update(path, lambda old: old.rename_key("1", "2"))
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 5
    finally:
        tracemalloc.stop()


def test_loaded_takes_survive_save_and_detect_overwrite(path):
    (take,) = store.load(path).takes
    (newer,) = store.save(path, make_profile("new")).takes
    path.write_bytes(bytes(path.stat().st_size))
    np.testing.assert_array_equal(take.clip.samples, make_profile("old").takes[0].clip.samples)
    with pytest.raises(BarkpadError, match="overwritten"):
        _ = newer.clip.samples


def test_save_preserves_symlink(path):
    link = path.with_name("link")
    link.symlink_to(path)
    store.save(link, make_profile("new"))
    assert link.is_symlink()
    assert load_labels(path) == ["new"]


def test_oversized_file_or_pipe_is_rejected(tmp_path):
    (tmp_path / "huge").write_bytes(b"barkpad profile 1\n")
    os.truncate(tmp_path / "huge", 1 << 36)
    os.mkfifo(tmp_path / "pipe")
    for name, expected_message in [
        ("huge", "too large"),
        ("pipe", "not a file"),
        (".", "not a file"),
    ]:
        with pytest.raises(InputError, match=expected_message):
            store.load(tmp_path / name)


@pytest.mark.parametrize("name", ["", "..", "../x", "/etc/x", "a/b", ".x", "a\0", "a\nb", "x" * 41])
def test_person_name_cannot_escape_directory(tmp_path, name):
    with pytest.raises(InputError, match="cannot name a person"):
        ProfileDirectory(tmp_path).get_profile_path(name)


def test_system_state_directory_takes_precedence(tmp_path, monkeypatch):
    monkeypatch.delenv("STATE_DIRECTORY")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(location, "SYSTEM_STATE_DIRECTORY", tmp_path / "installed")
    assert (
        ProfileDirectory(location.get_state_directory()).get_profile_path()
        == tmp_path / "home/barkpad/default.profile"
    )
    ProfileDirectory(tmp_path / "installed").activate("Zoë B.")
    assert (
        ProfileDirectory(location.get_state_directory()).get_profile_path()
        == tmp_path / "installed/Zoë B..profile"
    )


def test_state_directory_is_absolute_without_home(tmp_path, monkeypatch):
    for variable in ("STATE_DIRECTORY", "XDG_DATA_HOME", "HOME"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(location, "SYSTEM_STATE_DIRECTORY", tmp_path / "installed")
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    assert location.get_state_directory().is_absolute()


def test_rejected_update_leaves_damaged_profile_in_place(tmp_path):
    def refuse(_):
        raise InputError("No.")

    (tmp_path / "p").write_bytes(b"barkpad profile 1\nruined")
    with pytest.raises(InputError, match="No"):
        store.update(tmp_path / "p", refuse)
    assert [path.name for path in tmp_path.iterdir()] == ["p"]


def test_user_bak_file_survives_save(digits_profile):
    backup = digits_profile.with_name(f"{digits_profile.name}.bak")
    backup.write_bytes(before := digits_profile.read_bytes())
    store.update(digits_profile, lambda profile: profile.remove_keys("7"))
    assert backup.read_bytes() == before
