"""Stores the position of the MQTT switch, so that it applies before the broker is reached."""

import os

from barkpad.outputs.output import log
from barkpad.profiles.location import get_state_directory


class SwitchFile:
    """An empty file in the state directory, which exists while `keypad_name` is switched off."""

    def __init__(self, keypad_name: str) -> None:
        self._path = get_state_directory() / f"switched-off-{keypad_name}"

    def load_position(self) -> bool:
        """Return True if the switch is on."""
        return not os.path.exists(self._path)

    def save_position(self, is_on: bool) -> None:
        """Write only if `is_on` differs from the stored position. A failure is logged."""
        if is_on == self.load_position():
            return
        try:
            if is_on:
                self._path.unlink()
            else:
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._path.touch()
            directory = os.open(self._path.parent, os.O_RDONLY)
            try:
                os.fsync(directory)
            finally:
                os.close(directory)
        except OSError as error:
            log.warning(
                "Cannot update %s (%s), so after a restart the switch has its previous position "
                "until the broker is reached.",
                self._path,
                error.strerror,
            )
