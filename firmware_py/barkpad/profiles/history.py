"""File names and ordering of the undo history.

A version of `NAME.profile` is stored beside it as `NAME.profile.KIND-SEQUENCE`. All profiles in a
directory share one sequence, so the file names alone order everyone's changes: there is no index
to corrupt, and no dependence on the clock.

SEQUENCE is zero-padded. An unpadded number is a legacy per-profile counter. Legacy versions precede
all others, and only their mtime orders them across profiles.

Functions that modify the directory require the caller to hold its lock.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

MAX_VERSION_COUNT = 5  # per profile and kind

# "pruned" is an empty tombstone with the sequence number of the last undo version that was pruned.
VersionKind = Literal["undo", "redo", "pruned"]

VERSION_SUFFIX_PATTERN = r"\.(undo|redo|pruned)-([0-9]+)"

_VERSION_NAME = re.compile(f"(.+){VERSION_SUFFIX_PATTERN}", re.DOTALL)
_SEQUENCE_WIDTH = 8


class Version(NamedTuple):
    path: Path
    profile_name: str
    kind: str
    sequence: str

    @property
    def is_legacy(self) -> bool:
        return len(self.sequence) < _SEQUENCE_WIDTH


def list_versions(profile_path: Path, *kinds: VersionKind) -> list[Version]:
    """Return the versions of `profile_path` that have one of `kinds`, oldest first."""
    profile_path = Path(os.path.realpath(profile_path))
    versions = [
        version
        for version in _scan_directory(profile_path.parent)
        if version.profile_name == profile_path.name and version.kind in kinds
    ]
    return sorted(versions, key=lambda v: (not v.is_legacy, int(v.sequence), v.kind == "undo"))


def allocate_version_path(profile_path: Path, kind: VersionKind) -> Path:
    """Return a path that sorts after every version in the directory of `profile_path`."""
    versions = _scan_directory(profile_path.parent)
    sequence = 1 + max((int(version.sequence) for version in versions), default=0)
    return Path(f"{profile_path}.{kind}-{sequence:0{_SEQUENCE_WIDTH}}")


def find_last_change(profile_paths: Iterable[Path]) -> tuple[Path, Version] | None:
    """Return which of `profile_paths` changed last, and its version from before that change.

    Return None if there is no change, or if the last one was pruned: undoing an earlier change
    in its stead would revert another person's profile out of order.
    """
    candidates = [
        (path, version)
        for path in profile_paths
        for version in list_versions(path, "undo", "pruned")[-1:]
    ]
    latest = max(candidates, key=lambda candidate: _get_sort_key(candidate[1]), default=None)
    return latest if latest and latest[1].kind == "undo" else None


def prune_versions(profile_path: Path, kind: VersionKind) -> None:
    """Delete all but the newest MAX_VERSION_COUNT versions of `kind`."""
    for version in list_versions(profile_path, kind)[:-MAX_VERSION_COUNT]:
        if kind == "undo":
            tombstone_path = Path(f"{profile_path}.pruned-{version.sequence}")
            tombstone_path.touch(0o600)
            if version.is_legacy:
                os.utime(tombstone_path, (mtime_s := version.path.stat().st_mtime, mtime_s))
        version.path.unlink()
    for tombstone in list_versions(profile_path, "pruned")[:-1]:
        tombstone.path.unlink()


def _get_sort_key(version: Version) -> tuple[int, int]:
    return (0, version.path.stat().st_mtime_ns) if version.is_legacy else (1, int(version.sequence))


def _scan_directory(directory: Path) -> list[Version]:
    return [
        Version(path, match[1], match[2], match[3])
        for path in directory.iterdir()
        if (match := _VERSION_NAME.fullmatch(path.name))
    ]
