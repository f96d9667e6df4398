"""The control socket's client, which also gives access to files that only the daemon may open."""

import logging
import select
import time
from collections.abc import Callable, Generator
from dataclasses import asdict
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

from barkpad.control.connection import REQUEST_TIMEOUT_S, connect, open_request, read_reply
from barkpad.control.protocol import LIBRARY_COMMANDS, encode_message
from barkpad.errors import InputError
from barkpad.events import Event, Mode, from_json
from barkpad.profiles import profile_format, store
from barkpad.profiles.library import Library, Reply
from barkpad.profiles.profile import Profile
from barkpad.settings import QuestionSettings

log = logging.getLogger(__name__)

_Arguments = ParamSpec("_Arguments")

# A Pi Zero may need 25 minutes to validate the largest profile, and 25 more for its templates.
_LONG_REQUEST_TIMEOUT_S = 7200.0
_CANCELLATION_POLL_S = 0.25


class Client:
    """A proxy for the running daemon. Each request opens its own connection."""

    @classmethod
    def find(cls) -> "Client | None":
        """Return a client, or None if no daemon is running."""
        if connection := connect():
            connection.close()
        return cls() if connection else None

    def get_status(self) -> Reply:
        """Wait until the daemon has finished starting, and return its status."""
        while (status := self.send_request("status"))["state"] == Mode.STARTING:
            time.sleep(0.05)
        return status

    def watch(self) -> Generator[Event, None, None]:
        """Yield the daemon's events until the generator is closed."""
        return self._stream_events("watch", {})

    def enrol(self, **plan: Any) -> Generator[Event, None, None]:
        """Start an enrolment and yield its events. Closing the generator cancels it.

        `plan` may have `keys`, `takes`, `add` and `person`.
        """
        return self._stream_events("enroll", plan)

    def skip(self) -> None:
        """Skip the key that is being enrolled."""
        self.send_request("skip")

    def ask_question(
        self, question: QuestionSettings, is_cancelled: Callable[[], bool]
    ) -> str | None:
        """Return the answer to `question`, or None at its timeout or once `is_cancelled()`."""
        defaults = asdict(QuestionSettings())
        arguments = {
            key: value for key, value in asdict(question).items() if value != defaults[key]
        }
        with open_request(encode_message({"command": "ask", **arguments})) as reader:
            while not select.select([reader], [], [], _CANCELLATION_POLL_S)[0]:
                if is_cancelled():
                    return None
            answer: str | None = read_reply(reader)["answer"]
            return answer

    def send_request(self, command: str, **arguments: object) -> Reply:
        """Send `command` with `arguments`, and return the reply with any payload as "profile"."""
        timeout_s = REQUEST_TIMEOUT_S if command == "status" else _LONG_REQUEST_TIMEOUT_S
        with open_request(encode_message({"command": command, **arguments}), timeout_s) as reader:
            reply = read_reply(reader)
            if reply.pop("payload_bytes", 0):
                reply["profile"] = profile_format.read_stream(reader, reply["path"])
            return reply

    def _stream_events(
        self, command: str, arguments: dict[str, Any]
    ) -> Generator[Event, None, None]:
        with open_request(encode_message({"command": command, **arguments})) as reader:
            while True:
                yield from_json(read_reply(reader))


def call_library_method(
    explicit_path: Path | None,
    method: Callable[Concatenate[Library, _Arguments], Reply],
    /,
    *positional: _Arguments.args,
    **arguments: _Arguments.kwargs,
) -> Reply:
    """Call the Library `method` with keyword `arguments`, log its warnings and return its reply.

    It runs in the daemon if one is running, unless `explicit_path` names a profile file.
    """
    if not explicit_path and (client := Client.find()):
        (command,) = (
            name for name, command_method in LIBRARY_COMMANDS.items() if command_method is method
        )
        reply = client.send_request(command, **arguments)
    else:
        reply = method(Library(explicit_path), *positional, **arguments)
    for warning in reply.get("warnings", ()):
        log.warning("Warning: %s", warning)
    return reply


def load_active_profiles(path: Path | None) -> list[Profile]:
    """Return the profile at `path`, which must have keys, or else the active ones that have any."""
    names = [] if path else call_library_method(None, Library.list_people)["in_use"]
    if not names:  # the daemon too may have been given --profile
        return [store.require_keys(call_library_method(path, Library.export)["profile"])]
    replies = (
        call_library_method(None, Library.export, person=name, optional=True) for name in names
    )
    return [reply["profile"] for reply in replies if reply["profile"].has_keys]


def load_combined_profile(path: Path | None) -> Profile:
    """Return the takes of the profile at `path`, or of all active profiles, as one profile."""
    profiles = load_active_profiles(path)
    if not any(profile.has_enrolled_keys for profile in profiles):
        raise InputError("This needs your own takes, not the built-in voice. Run `barkpad enroll`.")
    return Profile(tuple(take for profile in profiles for take in profile.takes))
