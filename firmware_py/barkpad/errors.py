"""The errors that barkpad reports to users. Each message gives the cause and the fix."""

import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager

WarningCallback = Callable[[str], None]  # receives the message of a non-fatal error


class BarkpadError(Exception):
    """Something failed; the command line exits with 1."""


class InputError(BarkpadError, ValueError):
    """A file, setting or argument is unusable; the command line exits with 2."""


@contextmanager
def translate_os_error(action: str, fix: str) -> Iterator[None]:
    """Convert an OSError on a user's path into InputError("Cannot {action}: {cause}. {fix}.")."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot {escape_control_characters(action)}: {error.strerror}. {fix}."
        ) from error


def escape_control_characters(text: str) -> str:
    """Return untrusted `text`, such as a file name, with `?` for each control character."""
    return "".join(
        "?" if unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") else char for char in text
    )
