"""Loads and atomically saves profile files, each with a backup and an undo history.

After a power failure at any point, either the old or the new profile loads.
"""

import fcntl
import logging
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import zip_longest
from pathlib import Path

from barkpad.errors import BarkpadError, InputError, WarningCallback
from barkpad.profiles import history, profile_format
from barkpad.profiles.profile import Profile
from barkpad.profiles.profile_format import DamagedProfileError, Encoding, NewerProfileError
from barkpad.spill_buffer import SpillBuffer

log = logging.getLogger(__name__)

_LOCK_TIMEOUT_S = 10.0
_PERMISSION_HINT = "If it is the service's, start the service and join its group, or use sudo."


class MissingProfileError(InputError):
    """There is no profile at the path, or it has no keys."""


def load(path: Path, warn: WarningCallback = log.warning) -> Profile:
    """Load the profile at `path`. If it is damaged or missing, load its backup and call `warn`."""
    try:
        return read(path)
    except (DamagedProfileError, MissingProfileError) as primary_error:
        try:
            profile = read(get_backup_path(path))
        except MissingProfileError:
            raise primary_error from None
        except DamagedProfileError:
            if isinstance(primary_error, DamagedProfileError):
                raise primary_error from None
            raise DamagedProfileError(
                f"{path} is missing, and its backup {get_backup_path(path).name} is damaged. "
                "Run `barkpad profile undo`, import an exported copy, or enrol again."
            ) from None
        state = "missing" if isinstance(primary_error, MissingProfileError) else "damaged"
    warn(f"{path} is {state}, so its last good copy is in use. The next save repairs it.")
    return profile


def exists(path: Path) -> bool:
    """Return whether the profile at `path`, or its backup, exists."""
    return path.exists() or get_backup_path(path).exists()


def get_file_signature(path: Path) -> object:
    """Return a value that changes whenever `path` does or, if that is missing, its backup."""
    for file in (path, get_backup_path(path)):
        with suppress(OSError):
            file_stat = file.stat()
            return file_stat.st_ino, file_stat.st_ctime_ns, file_stat.st_size
    return None


def require_keys(profile: Profile) -> Profile:
    """Return `profile`, or raise MissingProfileError if it has no keys."""
    if not profile.has_keys:
        raise MissingProfileError("The profile has no keys. Add some with `barkpad enroll`.")
    return profile


def save(path: Path, profile: Profile) -> Profile:
    """Replace the profile at `path`, and return it as read back from the disk."""
    return update(path, lambda _: profile)


def update(path: Path, change: Callable[[Profile], Profile]) -> Profile:
    """Save `change(current)` at `path` under the directory's lock, and return it as read back.

    `current` is empty if there is no profile, or it is damaged beyond repair.
    """
    path = Path(os.path.realpath(path))  # preserve a symbolic link
    with lock_directory(path.parent):
        old = load_for_change(path)
        _replace_profile(path, old, change(old or Profile()), "undo")
        for version in history.list_versions(path, "redo"):
            version.path.unlink()
        return load(path)


def undo(path: Path, redo: bool = False, warn: WarningCallback = log.warning) -> Profile:
    """Restore the version before the last change or, with `redo`, before the last undo.

    A damaged version is skipped in favour of the next one, and reported to `warn`.
    """
    with lock_directory(Path(os.path.realpath(path)).parent):
        return _restore_version(path, redo, warn)


def undo_last_change(
    paths: Sequence[Path], warn: WarningCallback = log.warning
) -> tuple[Path, Profile]:
    """Undo the last change to any of `paths`. Return that path and its restored profile."""
    with lock_directory(Path(os.path.realpath(paths[0])).parent):
        while last_change := history.find_last_change(paths):
            path, version = last_change
            if not _are_equal(_read_version(version), load_for_change(path)):
                return path, _restore_version(path, False, warn)
            version.path.unlink()  # left by an interrupted save, which changed nothing
    raise InputError(f"There is no change to {', '.join(map(str, paths))} to undo.")


def find_damage(path: Path) -> Iterator[str]:
    """Yield a message for each damaged backup or history file of the profile at `path`."""
    try:
        read(get_backup_path(path))
    except MissingProfileError:
        pass
    except (DamagedProfileError, NewerProfileError):
        yield f"The backup {get_backup_path(path)} is damaged. The next save replaces it."
    for version in history.list_versions(path, "undo", "redo"):
        if _read_version(version) is None:
            yield f"{version.path} is damaged, so {version.kind} will skip that version."


def check_writable(path: Path) -> None:
    """Raise the errors that saving at `path` would, as far as they can be predicted."""
    path = Path(os.path.realpath(path))
    with lock_directory(path.parent):
        tempfile.TemporaryFile(dir=path.parent).close()
        load_for_change(path, lambda _: None)


def list_files(path: Path) -> list[Path]:
    """Return the profile at `path` and every file derived from it, including temporary files."""
    name_pattern = (
        rf"{re.escape(path.name)}(\.spare|\.templates|{history.VERSION_SUFFIX_PATTERN})?"
        r"(\.damaged)?"
    )
    file_pattern = re.compile(rf"{name_pattern}|\.{name_pattern}\.new")
    return sorted(file for file in path.parent.iterdir() if file_pattern.fullmatch(file.name))


def delete(path: Path) -> None:
    """Remove `path` and every file derived from it. The caller must hold the directory's lock.

    If `path` is a symbolic link, its target is kept, and the target's derived files are removed.
    """
    target = Path(os.path.realpath(path))
    files = {*list_files(path), *(list_files(target) if target.parent.is_dir() else ())}
    # `path` goes last, so that an interrupted deletion leaves the person listed.
    for file in (*sorted(files - {path, target}), path):
        file.unlink(missing_ok=True)
    _sync_directory(path.parent)


def get_backup_path(path: Path) -> Path:
    """Return the path of the identical copy that each save of `path` also writes."""
    return Path(os.path.realpath(path) + ".spare")  # not .bak, which users give their own copies


def read(path: Path) -> Profile:
    """Load exactly `path`, with no fallback.

    Its takes stay readable after a later save, which replaces the file instead of rewriting it.
    """
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file. Name a profile that `barkpad enroll` made.")
        return profile_format.decode(SpillBuffer(path.open("rb", buffering=0)), str(path))
    except (FileNotFoundError, NotADirectoryError):
        raise MissingProfileError(f"There is no profile at {path}.") from None
    except PermissionError as error:
        raise BarkpadError(f"Cannot read {path}: {error.strerror}. {_PERMISSION_HINT}") from error
    except OSError as error:  # usually a worn SD card
        raise DamagedProfileError(
            f"Cannot read {path}: {error.strerror}. Import an exported copy, or enrol again."
        ) from error


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create `directory` and hold its exclusive lock. An OSError inside becomes a BarkpadError."""
    try:
        directory.mkdir(0o700, parents=True, exist_ok=True)
        with _open_directory(directory) as descriptor:
            _wait_for_lock(descriptor, directory)
            yield
    except OSError as error:
        fix = (
            _PERMISSION_HINT
            if isinstance(error, PermissionError)
            else "Check that the disk is writable and has room."
        )
        raise BarkpadError(f"Cannot save in {directory}: {error.strerror}. {fix}") from error


def replace_files(chunks: Iterable[bytes], *paths: Path) -> None:
    """Atomically write the re-iterable `chunks` to each of `paths`, with mode 0600.

    `paths` must share one directory, whose lock the caller holds.
    """
    temporary_paths = [path.with_name(f".{path.name}.new") for path in paths]
    try:
        # Every file is written before any is renamed, so that a full disk changes nothing.
        for temporary_path in temporary_paths:
            _write_and_verify(temporary_path, chunks)
        for temporary_path, path in zip(temporary_paths, paths, strict=True):
            os.replace(temporary_path, path)
        _sync_directory(paths[0].parent)
    finally:
        for temporary_path in temporary_paths:
            with suppress(OSError):
                temporary_path.unlink()


def _write_and_verify(temporary_path: Path, chunks: Iterable[bytes]) -> None:
    temporary_path.unlink(missing_ok=True)  # left by a writer that was killed
    with open(temporary_path, "x+b", opener=partial(os.open, mode=0o600)) as file:
        if os.geteuid() == 0:  # after sudo, the service must still be able to read its profile
            owner = temporary_path.parent.stat()
            with suppress(PermissionError):  # FAT has no owners
                os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)  # bypass the page cache
        file.seek(0)
        if any(file.read(len(chunk)) != chunk for chunk in chunks):
            raise BarkpadError(
                f"The disk at {temporary_path.parent} failed read-back verification. Replace the "
                "card."
            )


def load_for_change(path: Path, warn: WarningCallback = log.warning) -> Profile | None:
    """Return the profile at `path`: empty if there is none, or None if it is beyond repair.

    Raises InputError if `path` is some other type of file, which must not be overwritten.
    """
    try:
        return load(path, warn)
    except MissingProfileError:
        return Profile()
    except DamagedProfileError:
        if not path.exists():  # the backup is the damaged file
            return None
        if not path.stat().st_size:
            return Profile()
        with path.open("rb") as file:
            has_magic = file.read(len(profile_format.MAGIC)) == profile_format.MAGIC
        if not (has_magic or get_backup_path(path).exists()):
            raise InputError(
                f"{path} is not a barkpad profile, and is left as it is. Choose another name."
            ) from None
    return None


def _restore_version(path: Path, redo: bool, warn: WarningCallback) -> Profile:
    """Implement `undo`. The caller must hold the directory's lock."""
    path = Path(os.path.realpath(path))
    source_kind: history.VersionKind = "redo" if redo else "undo"
    current, damage = load_for_change(path), ""
    for version in reversed(history.list_versions(path, source_kind)):
        if (restored := _read_version(version)) is None:
            os.replace(version.path, _get_corrupt_path(version.path))
            damage += f"{version.path} is damaged, so that version was skipped. "
        elif _are_equal(restored, current):
            version.path.unlink()  # left by an interrupted save, which changed nothing
        else:
            _replace_profile(path, current, restored, "undo" if redo else "redo")
            version.path.unlink()
            if damage:
                warn(damage.rstrip())
            return load(path)
    raise InputError(f"{damage}There is no change to {path} to {source_kind}.")


def _read_version(version: history.Version) -> Profile | None:
    """Return None if `version` is unreadable. One flipped bit can make its format look newer."""
    try:
        return read(version.path)
    except InputError:
        return None


def _are_equal(first: Profile | None, second: Profile | None) -> bool:
    """None is a damaged profile, which equals nothing."""
    if first is None or second is None:
        return False
    return all(a == b for a, b in zip_longest(Encoding(first), Encoding(second)))


def _replace_profile(
    path: Path, old: Profile | None, new: Profile, kind: history.VersionKind
) -> None:
    """Save `new`. If it differs from `old`, keep `old` as the latest version of `kind`."""
    data, version_path = Encoding(new), history.allocate_version_path(path, kind)
    for file in list_files(path):
        if file.name.endswith(".new") and file != path:  # left by a killed save
            file.unlink()
    if old is None:  # with no good copy left, a device without a screen must still enrol again
        damaged_path = path if path.exists() else get_backup_path(path)
        if damaged_path.stat().st_size:
            os.replace(damaged_path, corrupt_path := _get_corrupt_path(path))
            log.warning("%s was damaged beyond repair, and is kept as %s.", path, corrupt_path)
        # An empty backup makes `load` report damage, not a missing profile, if the save fails.
        replace_files([], get_backup_path(path))
    try:
        if old and not _are_equal(old, new):
            replace_files(Encoding(old), version_path)
        replace_files(data, path, get_backup_path(path))
    except (OSError, BarkpadError):
        version_path.unlink(missing_ok=True)
        raise
    history.prune_versions(path, kind)


def _get_corrupt_path(path: Path) -> Path:
    return path.with_name(path.name + ".damaged")


def _sync_directory(directory: Path) -> None:
    with _open_directory(directory) as descriptor:
        os.fsync(descriptor)


def _wait_for_lock(descriptor: int, directory: Path) -> None:
    deadline_s = time.monotonic() + _LOCK_TIMEOUT_S
    while True:
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline_s:
                raise BarkpadError(
                    f"Another barkpad is saving in {directory}. Try again."
                ) from None
            time.sleep(0.02)


@contextmanager
def _open_directory(directory: Path) -> Iterator[int]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
