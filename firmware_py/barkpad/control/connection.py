"""Connects to the daemon. It imports no numpy, so that `barkpad status` is quick on a Pi Zero."""

import json
import socket
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from barkpad.errors import BarkpadError, InputError
from barkpad.profiles.location import SYSTEM_STATE_DIRECTORY, get_state_directory

SYSTEM_SOCKET_PATH = Path("/run/barkpad/control.sock")
NOT_RUNNING = (
    "barkpad is not running. Start it with `sudo systemctl start barkpad`, or `barkpad run`."
)
_NO_RESPONSE_MESSAGE = (
    "barkpad has stopped, or does not answer. See why with `journalctl -u barkpad`."
)
REQUEST_TIMEOUT_S = 10.0


def get_socket_path() -> Path:
    """Return the system service's socket or, if none is installed, one in the state directory."""
    state_directory = get_state_directory()
    return (
        SYSTEM_SOCKET_PATH
        if state_directory == SYSTEM_STATE_DIRECTORY
        else state_directory / "control.sock"
    )


def encode_json_line(content: dict[str, Any]) -> bytes:
    return json.dumps(content).encode() + b"\n"


def request_status() -> dict[str, Any]:
    """Return the daemon's reply to `status`."""
    with open_request([encode_json_line({"command": "status"})]) as reader:
        return read_reply(reader)


@contextmanager
def open_request(
    request: Iterable[bytes], timeout_s: float = REQUEST_TIMEOUT_S
) -> Iterator[BinaryIO]:
    """Send the chunks of `request` on a new connection, and yield a reader for the reply.

    `timeout_s` limits each read and write. Raises BarkpadError if the daemon does not respond.
    """
    if not (connection := connect()):
        raise BarkpadError(NOT_RUNNING)
    with closing(connection), connection.makefile("rb") as reader:
        connection.settimeout(timeout_s)
        try:
            with suppress(ConnectionError):  # the daemon rejected it early; the reply says why
                for chunk in request:
                    connection.sendall(chunk)
            yield reader
        except OSError as error:
            raise BarkpadError(_NO_RESPONSE_MESSAGE) from error


def connect() -> socket.socket | None:
    """Return a connection to the daemon, or None if it is not running."""
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(REQUEST_TIMEOUT_S)
    try:
        connection.connect(str(get_socket_path()))
    except OSError as error:
        connection.close()
        if isinstance(error, PermissionError):
            raise BarkpadError(
                f"You may not use {get_socket_path()}. "
                "Run `sudo usermod -aG barkpad $USER`, then log in again."
            ) from error
        if isinstance(error, BlockingIOError | TimeoutError):
            raise BarkpadError(_NO_RESPONSE_MESSAGE) from error
        return None
    return connection


def read_reply(reader: BinaryIO) -> dict[str, Any]:
    """Return the next JSON object from `reader`, or raise the error that it reports."""
    line = reader.readline()
    if not line.endswith(b"\n"):
        raise BarkpadError(_NO_RESPONSE_MESSAGE)
    fields: dict[str, Any] = json.loads(line)
    if "error" in fields:
        raise (InputError if fields["bad_input"] else BarkpadError)(fields["error"])
    return fields
