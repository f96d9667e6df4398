"""Start-up helpers, and the spelling of suggested commands for the way barkpad was invoked."""

import gc
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_INSTALLED_PROGRAM = "/usr/bin/barkpad"


@contextmanager
def suspend_garbage_collection() -> Iterator[None]:
    """Disable the collector during imports, then freeze their objects, which are never garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def format_command(*arguments: object) -> str:
    """Return a shell command that runs this copy of barkpad with `arguments`."""
    program, resolved_path = sys.argv[0], shutil.which("barkpad")
    if os.path.basename(program) != "barkpad":
        words = [sys.executable, "-m", "barkpad"]
    else:
        words = [
            "barkpad" if resolved_path and os.path.samefile(resolved_path, program) else program
        ]
    return shlex.join([*words, *map(str, arguments)])


def rewrite_command_hints(message: str) -> str:
    """Return `message` with each quoted `barkpad ...` command rewritten to run this copy."""
    if (program := format_command()) == "barkpad" and shutil.which(program) != _INSTALLED_PROGRAM:
        # sudo has a PATH of its own, with no venv on it.
        message = message.replace("`sudo barkpad ", f"`sudo {shlex.quote(sys.argv[0])} ")
    return re.sub(r"(`(?:sudo )?)barkpad(?= )", lambda match: match[1] + program, message)
