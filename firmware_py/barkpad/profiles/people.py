"""The directory that holds each person's profile, and the list of active people."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from barkpad.errors import InputError
from barkpad.profiles import store

DEFAULT_PERSON = "default"
MAX_ACTIVE_PEOPLE = 16

_SUFFIX = ".profile"
_NAME_PATTERN = re.compile(r"[^\W_][^/\\]{0,39}")


@dataclass(frozen=True)
class ProfileDirectory:
    """`directory` has a NAME.profile per person, and `active`, with one name per line."""

    directory: Path

    @property
    def cache_path(self) -> Path:
        """The path of the active profiles' template cache."""
        return self.directory / "templates"

    def list_names(self) -> list[str]:
        """Return the names of the people who have a profile or its backup."""
        files = (path.name.removesuffix(".spare") for path in self.directory.glob("[!.]*"))
        return sorted({name.removesuffix(_SUFFIX) for name in files if name.endswith(_SUFFIX)})

    def get_active_names(self) -> list[str]:
        """Return the names of the people in use, who need not have a profile yet."""
        try:
            lines = (self.directory / "active").read_text("utf-8").strip().split("\n")
            return [parse_person_name(line) for line in lines]
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return [DEFAULT_PERSON]  # loading the profile reports any error
        except ValueError as error:
            raise InputError(
                f"{self.directory / 'active'} is damaged. Run `barkpad profile switch NAME`."
            ) from error

    def get_profile_path(self, name: str | None = None) -> Path:
        """Return the profile path of `name`, or of the only active person if that is None."""
        if name is None and len(active := self.get_active_names()) > 1:
            raise InputError(f"{', '.join(active)} are in use. Name one with --person.")
        return self.directory / (parse_person_name(active[0] if name is None else name) + _SUFFIX)

    def find_unused_name(self) -> str:
        """Return the first free name of the form voice-N, for enrolment by button."""
        if len(self.get_active_names()) >= MAX_ACTIVE_PEOPLE:
            raise InputError(
                f"{MAX_ACTIVE_PEOPLE} people are in use. First run `barkpad profile delete NAME`."
            )
        used_names = {*self.list_names(), *self.get_active_names()}
        return next(name for number in count(2) if (name := f"voice-{number}") not in used_names)

    def activate(self, *names: str) -> None:
        """Make `names` the only active people."""
        with store.lock_directory(self.directory):
            self._write_active(names)

    def delete(self, name: str, before_delete: Callable[[], object] = lambda: None) -> None:
        """Remove every recording of `name`, who must not be the only one in use.

        `before_delete` runs under the directory's lock, once the request is known to be valid.
        """
        path, name = self.get_profile_path(name), parse_person_name(name)
        with store.lock_directory(self.directory):
            if not store.list_files(path):  # a killed first save leaves files but no profile
                raise InputError(f"Nobody is called {name!r}. `barkpad profile list` shows who is.")
            if not (others := [other for other in self.get_active_names() if other != name]):
                raise InputError(f"{name!r} is in use. First run `barkpad profile switch OTHER`.")
            before_delete()
            if others != self.get_active_names():
                self._write_active(others)
            self.cache_path.unlink(missing_ok=True)
            store.delete(path)

    def _write_active(self, names: Sequence[str]) -> None:
        if len(names) > MAX_ACTIVE_PEOPLE:
            raise InputError(
                f"At most {MAX_ACTIVE_PEOPLE} people can be in use at once. Name fewer."
            )
        text = "".join(f"{name}\n" for name in dict.fromkeys(map(parse_person_name, names)))
        store.replace_files([text.encode()], self.directory / "active")


def parse_person_name(text: str) -> str:
    """Return `text` as a normalised name that is safe as a file name, or raise InputError."""
    name = unicodedata.normalize("NFC", text.strip())
    if not (_NAME_PATTERN.fullmatch(name) and name.isprintable()):
        raise InputError(
            f"{name[:60]!r} cannot name a person. "
            "Use up to 40 characters, starting with a letter or digit, and no slashes."
        )
    return name
