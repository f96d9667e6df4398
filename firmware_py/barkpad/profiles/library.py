"""The operations of the commands that change profiles and PINs. They may block, and need no daemon.

The control socket exposes most methods directly, so their parameter names and the keys of their
replies are public. `person` defaults to the only active person.
"""

import dataclasses
import os
import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from barkpad.errors import InputError, WarningCallback
from barkpad.profiles import store
from barkpad.profiles.location import get_state_directory
from barkpad.profiles.merge import drop_unusable_keys, merge_profiles
from barkpad.profiles.people import ProfileDirectory, parse_person_name
from barkpad.profiles.pin_files import PinFiles, parse_expiry_date
from barkpad.profiles.profile import Profile, parse_label
from barkpad.profiles.words import add_spelled_words, remove_spelled_words

Reply = dict[str, Any]

MOUNTS = Path("/proc/mounts")
_OVERLAY_ROOT = re.compile(rb"^\S+ / overlay .*upperdir=/(media/root-rw|upper)/", re.MULTILINE)


class Library:
    """The profiles and PINs in the state directory.

    `explicit_path` overrides the active profiles.
    """

    def __init__(self, explicit_path: Path | None = None) -> None:
        self.explicit_path = explicit_path and explicit_path.absolute()
        self.people = ProfileDirectory(get_state_directory())
        self.pins = PinFiles(self.people.directory)

    def get_profile_path(self, person: str | None = None) -> Path:
        return (
            self.explicit_path
            if self.explicit_path and person is None
            else self.people.get_profile_path(person)
        )

    def get_active_paths(self) -> list[Path]:
        """Return the paths of the profiles in use, which need not exist."""
        return (
            [self.explicit_path]
            if self.explicit_path
            else list(map(self.get_profile_path, self.people.get_active_names()))
        )

    def get_cache_path(self) -> Path | None:
        """Return the template cache's path, or None unless this user owns its parent directory.

        A cache written under sudo would be unreadable by the service.
        """
        path = (
            Path(f"{self.explicit_path}.templates")
            if self.explicit_path
            else self.people.cache_path
        )
        with suppress(OSError):
            return path if path.parent.stat().st_uid == os.geteuid() else None
        return None

    def get_overlay_warning(self) -> str | None:
        """Return a warning if the state directory is on Pi OS's RAM-backed overlay file system."""
        with suppress(OSError):
            is_on_root_device = self.people.directory.stat().st_dev == os.stat("/").st_dev
            if is_on_root_device and _OVERLAY_ROOT.search(MOUNTS.read_bytes()):
                return (
                    "The overlay file system is on, so enrolments and lock-outs vanish at reboot. "
                    "Turn it off in `sudo raspi-config`."
                )
        return None

    def load(self, path: Path, warn: WarningCallback) -> Profile:
        """Load the profile at `path`.

        If it is missing, the error gives the command to create it.
        """
        try:
            return store.load(path, warn)
        except store.MissingProfileError as error:
            selector_arguments = (
                ["--profile", str(path)] if path == self.explicit_path else ["--person", path.stem]
            )
            command = shlex.join(["barkpad", "enroll", *selector_arguments])
            raise store.MissingProfileError(f"{error} Make one with `{command}`.") from None

    def export(self, person: str | None = None, optional: bool = False) -> Reply:
        """Return the `profile` of `person`. With `optional`, a missing one is empty."""
        warnings: list[str] = []
        try:
            profile = self.load(path := self.get_profile_path(person), warnings.append)
        except store.MissingProfileError:
            if not optional:
                raise
            profile = Profile()
        return {"path": str(path), "warnings": warnings, "profile": profile}

    def import_profile(
        self, profile: Profile, person: str | None = None, replace: bool = False
    ) -> Reply:
        """Save `profile` for `person`. Overwriting existing keys requires `replace`."""

        def apply_change(current: Profile, warn: WarningCallback) -> Profile:
            if (current.takes or current.spelled_words) and not replace:
                raise InputError(
                    "That would overwrite enrolled or spelled keys. "
                    "Add --person with a new name, or --replace."
                )
            return drop_unusable_keys(profile, warn)

        return self._update_profile(person, apply_change)

    def merge(self, profile: Profile, add: bool = False, person: str | None = None) -> Reply:
        """Validate the takes of `profile`, and replace or `add` to those of the same keys."""
        enrolled: set[str] = set()

        def apply_change(current: Profile, warn: WarningCallback) -> Profile:
            merged = merge_profiles(current, profile, add, warn)
            enrolled.update(take.label for take in set(merged.takes) - set(current.takes))
            return merged

        reply = self._update_profile(person, apply_change) | {"enrolled": sorted(enrolled)}
        if (
            person
            and not self.explicit_path
            and not any(map(store.exists, self.get_active_paths()))
        ):
            self.people.activate(person)  # the first to enrol is the one in use
        return reply

    def add_voice(self, profile: Profile) -> Reply:
        """Save `profile` under a generated name, and add that person to the active ones."""
        reply = self.merge(profile, person=(name := self.people.find_unused_name()))
        self.people.activate(*self.people.get_active_names(), name)
        return reply

    def remove(self, keys: Sequence[str], person: str | None = None) -> Reply:
        """Remove `keys` from the profile of `person`."""
        return self._update_profile(
            person, lambda current, _: current.remove_keys(_parse_enrolled_labels(current, keys))
        )

    def rename(self, key: str, to: str, person: str | None = None) -> Reply:
        """Change the label `key` to `to`, which must not be in use."""

        def apply_change(current: Profile, _: WarningCallback) -> Profile:
            (label,), new_label = _parse_enrolled_labels(current, [key]), parse_label(to)
            if new_label in current.labels:  # merged takes could not be separated again
                raise InputError(f"The profile already has a key {new_label}. Remove that first.")
            return current.rename_key(label, new_label).replace_other_words(current)

        return self._update_profile(person, apply_change)

    def add_words(self, keys: Sequence[str], person: str | None = None) -> Reply:
        """Add the English words `keys`, by their spelling, to the profile of `person`."""
        return self._update_profile(
            person, lambda current, warn: add_spelled_words(current, keys, warn)
        )

    def remove_words(self, keys: Sequence[str], person: str | None = None) -> Reply:
        """Remove the spelled words `keys` from the profile of `person`."""
        return self._update_profile(person, lambda current, _: remove_spelled_words(current, keys))

    def set_built_in_words(self, enabled: bool, person: str | None = None) -> Reply:
        """Set whether the built-in words are recognised beside the takes of `person`."""

        def apply_change(current: Profile, _: WarningCallback) -> Profile:
            if not current.has_enrolled_keys:
                raise InputError(
                    "No key is enrolled, so the built-in words are always on. Run `barkpad enroll`."
                )
            return dataclasses.replace(current, extends_built_in=enabled)

        return self._update_profile(person, apply_change)

    def undo(self, person: str | None = None, redo: bool = False) -> Reply:
        """Undo the last change to the profile of `person` or, with `redo`, the last undo."""
        path = self.get_profile_path(person)
        warnings: list[str] = []
        return _build_save_reply(path, store.undo(path, redo, warnings.append), warnings)

    def undo_latest(self) -> None:
        """Undo the last change to any profile in use. An added voice goes out of use."""
        changed_path, profile = store.undo_last_change(paths := self.get_active_paths())
        if not (profile.takes or profile.spelled_words) and len(paths) > 1:
            self.people.activate(*(path.stem for path in paths if path != changed_path))

    def verify_files(self) -> Reply:
        """Report the `damage` in the profiles in use that does not prevent them from loading."""
        damage: list[str] = []
        for path in filter(store.exists, self.get_active_paths()):
            store.load(path, damage.append)
            damage += store.find_damage(path)
        return {"damage": damage}

    def list_people(self) -> Reply:
        """Return all `people`, those `in_use`, and the first of those as `active`."""
        active = self.people.get_active_names()
        in_use = [] if self.explicit_path else active
        return {"people": self.people.list_names(), "active": active[0], "in_use": in_use}

    def switch(self, person: str, others: Sequence[str] = (), new: bool = False) -> Reply:
        """Make `person` and `others` the active people. Without `new`, each must have a profile."""
        if self.explicit_path:
            raise InputError("barkpad was given --profile, so it cannot switch. Leave that out.")
        for name in (person, *others):
            if not (
                new or store.exists(self.get_profile_path(name))
            ):  # a typo must not deactivate everyone
                raise InputError(
                    f"Nobody is called {name!r}. See `barkpad profile list`, or add --new."
                )
        self.people.activate(person, *others)
        enrolled = all(map(store.exists, self.get_active_paths()))
        return {"active": self.people.get_active_names()[0], "enrolled": enrolled}

    def delete_person(self, person: str) -> Reply:
        """Delete the profile of `person`, and the PINs with that name in any letter case."""
        name = parse_person_name(person)
        other_people = set(self.people.list_names()) - {name}
        removed_pins: list[str] = []
        warnings: list[str] = []

        def is_own_pin(pin_name: str) -> bool:
            return pin_name.casefold() == name.casefold() and pin_name not in other_people

        # PINs go first, so that an interrupted deletion cannot leave a PIN without its profile.
        self.people.delete(
            name, lambda: removed_pins.extend(self.pins.remove_named(is_own_pin, warnings.append))
        )
        return _add_warnings({"removed_pins": removed_pins}, warnings)

    def set_pin(self, pin: str, name: str | None = None, expires: str | None = None) -> Reply:
        """Store the hash of `pin` under `name`. `expires` is the last valid date, as YYYY-MM-DD."""
        warnings: list[str] = []
        expiry_date = None if expires is None else parse_expiry_date(expires)
        self.pins.set(pin, name, expiry_date, warnings.append)
        return _add_warnings({}, warnings)

    def list_pins(self) -> Reply:
        warnings: list[str] = []
        pins = [
            {"name": pin.name, "digits": pin.digits}
            | ({"expires": pin.expires.isoformat()} if pin.expires else {})
            for pin in self.pins.load(warnings.append)
        ]
        return _add_warnings({"pins": pins}, warnings)

    def clear_pin(self, name: str | None = None) -> Reply:
        """Remove the PIN called `name`, or all PINs."""
        warnings: list[str] = []
        self.pins.clear(name, warnings.append)
        return _add_warnings({}, warnings)

    def reset_tries(self) -> Reply:
        """Reset the PIN failure count, which ends a lockout."""
        self.pins.save_failure_count(0)
        return {}

    def _update_profile(
        self, person: str | None, apply_change: Callable[[Profile, WarningCallback], Profile]
    ) -> Reply:
        path = self.get_profile_path(person)
        warnings: list[str] = []
        return _build_save_reply(
            path,
            store.update(path, lambda current: apply_change(current, warnings.append)),
            warnings,
        )


def _build_save_reply(path: Path, profile: Profile, warnings: list[str]) -> Reply:
    reply = {"path": str(path), "keys": profile.labels, "takes": len(profile.takes)}
    words = [word.label for word in profile.spelled_words]
    return _add_warnings(reply | {"words": words}, warnings)


def _add_warnings(reply: Reply, warnings: list[str]) -> Reply:
    return reply | {"warnings": warnings} if warnings else reply


def _parse_enrolled_labels(profile: Profile, keys: Sequence[str]) -> list[str]:
    labels = [parse_label(key) for key in keys]
    if unknown := [label for label in labels if label not in profile.labels]:
        raise InputError(
            f"The profile has no key {', '.join(unknown)}. "
            f"It has: {', '.join(profile.labels) or 'none'}."
        )
    return labels
