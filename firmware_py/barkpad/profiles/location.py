"""Locates the state directory, which holds the profiles, the PINs and the PIN failure count."""

import os
from pathlib import Path

SYSTEM_STATE_DIRECTORY = Path("/var/lib/barkpad")


def get_state_directory() -> Path:
    """Return $STATE_DIRECTORY; else the system service's directory; else the user's."""
    if override := os.environ.get("STATE_DIRECTORY"):
        return Path(override).absolute()
    if SYSTEM_STATE_DIRECTORY.is_dir():
        return SYSTEM_STATE_DIRECTORY
    # Path.home() raises for a user with no home, who can still work with --profile.
    data_home = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return Path("/", data_home, "barkpad")
