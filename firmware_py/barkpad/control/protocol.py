"""The control socket's wire format: one request for each connection.

A message is one line of JSON. If it has `payload_bytes`, a profile of that size follows the line.
"""

import dataclasses
import inspect
import json
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import voluptuous as vol

from barkpad.control.connection import encode_json_line
from barkpad.errors import InputError, escape_control_characters
from barkpad.profiles import profile_format
from barkpad.profiles.library import Library, Reply
from barkpad.profiles.profile import MAX_KEYS, Profile
from barkpad.settings import QuestionSettings

MAX_LINE_BYTES = 64 << 10
MAX_TAKES_EACH = 20

# Each command's arguments are its method's parameters, whose names are therefore public.
LIBRARY_COMMANDS: dict[str, Callable[..., Reply]] = {
    "profile": Library.export,
    "import": Library.import_profile,
    "merge": Library.merge,
    "remove": Library.remove,
    "rename": Library.rename,
    "add-words": Library.add_words,
    "remove-words": Library.remove_words,
    "built-in-words": Library.set_built_in_words,
    "undo": Library.undo,
    "verify": Library.verify_files,
    "people": Library.list_people,
    "switch": Library.switch,
    "forget": Library.delete_person,
    "set-pin": Library.set_pin,
    "pins": Library.list_pins,
    "clear-pin": Library.clear_pin,
    "reset-tries": Library.reset_tries,
}
_QUESTION_ARGUMENTS = tuple(field.name for field in dataclasses.fields(QuestionSettings))
DEVICE_COMMANDS = {
    "status": (),
    "watch": (),
    "enroll": ("keys", "takes", "add", "person"),
    "skip": (),
    "ask": _QUESTION_ARGUMENTS,
    "say": ("text",),
}
# The validator of each argument, by its name.
ARGUMENTS: dict[str, Any] = {
    "payload_bytes": vol.All(int, vol.Range(0, profile_format.MAX_FILE_BYTES)),
    **dict.fromkeys(["keys", "others"], vol.All(list, vol.Length(max=MAX_KEYS), [str])),
    "takes": vol.All(int, vol.Range(1, MAX_TAKES_EACH)),
    **dict.fromkeys(["key", "to", "person", "pin", "name", "expires"], str),
    **dict.fromkeys(["add", "new", "replace", "redo", "optional", "enabled"], bool),
    **dict.fromkeys([*_QUESTION_ARGUMENTS, "text"], object),  # the settings' rules validate these
}


class Request(NamedTuple):
    """A validated request. `payload_bytes` is the size of the profile that follows, or 0."""

    command: str
    arguments: dict[str, Any]
    payload_bytes: int


def parse_request(text: bytes) -> Request:
    """Validate the JSON line `text`, or raise InputError.

    A null argument counts as absent. No error quotes a value, which may be a PIN.
    """
    if len(text) > MAX_LINE_BYTES:
        raise InputError(f"A request may have at most {MAX_LINE_BYTES} bytes. Send a shorter one.")
    try:
        arguments_by_name = {
            name: value for name, value in json.loads(text).items() if value is not None
        }
        is_required_by_name = _get_arguments(command := arguments_by_name.pop("command"))
    except (ValueError, RecursionError, AttributeError, KeyError, TypeError):
        commands = ", ".join([*DEVICE_COMMANDS, *LIBRARY_COMMANDS])
        raise InputError(f"Send one line of JSON whose command is one of: {commands}.") from None
    schema = {
        (vol.Required if is_required else vol.Optional)(name): ARGUMENTS[name]
        for name, is_required in {"payload_bytes": False, **is_required_by_name}.items()
    }
    try:
        arguments = vol.Schema(schema)(arguments_by_name)
    except vol.Invalid as error:
        raise InputError(f"Bad request: {escape_control_characters(str(error))[:200]}.") from None
    return Request(command, arguments, arguments.pop("payload_bytes", 0))


def encode_message(content: dict[str, Any]) -> Iterator[bytes]:
    """Encode `content` as chunks of bytes. A Profile under "profile" becomes the payload."""
    if not isinstance(content.get("profile"), Profile):
        return iter([encode_json_line(content)])
    fields = dict(content)
    payload = profile_format.Encoding(fields.pop("profile"))
    return chain([encode_json_line(fields | {"payload_bytes": payload.size_bytes})], payload)


def _get_arguments(command: str) -> dict[str, bool]:
    """Return the argument names of `command`, each with whether it is required."""
    if command in DEVICE_COMMANDS:
        return dict.fromkeys(DEVICE_COMMANDS[command], False)
    parameters = list(inspect.signature(LIBRARY_COMMANDS[command]).parameters.values())[1:]
    wire_names = {"profile": "payload_bytes"}
    return {
        wire_names.get(parameter.name, parameter.name): parameter.default is parameter.empty
        for parameter in parameters
    }
