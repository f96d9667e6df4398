"""Loads and validates the settings file. Every error names the key and its allowed values."""

import json
import logging
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import voluptuous as vol

from barkpad.errors import InputError
from barkpad.settings import QuestionSettings, Settings
from barkpad.settings.conflicts import find_conflicts, find_question_conflicts
from barkpad.settings.rules import BOOLEAN, SPOKEN_TEXT, Rule, TableArray, one_of

SYSTEM_SETTINGS_PATH = Path("/etc/barkpad/barkpad.toml")
MAX_SETTINGS_CHARACTERS = 65_536
_SECRET_KEYS = ("outputs.mqtt.password", "outputs.mqtt.host")  # a host may be user:pass@host


def load_effective_settings(config_path: Path | None) -> Settings:
    """Return the settings from `config_path`, else from the system file, else the defaults."""
    try:
        has_system_file = bool(SYSTEM_SETTINGS_PATH.stat())
    except OSError as error:  # an unreadable file must be reported, not ignored
        has_system_file = isinstance(error, PermissionError)
    return load_settings(config_path or (SYSTEM_SETTINGS_PATH if has_system_file else None))


def load_settings(path: Path | None) -> Settings:
    """Load the file at `path`, or raise InputError. None gives no GPIOs and no outputs."""
    if path is None:
        return Settings()
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_SETTINGS_CHARACTERS + 1)
    except PermissionError:
        raise InputError(
            f"You may not read {path}. Join the group that owns it and log in again, or use sudo."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    if not text.strip():
        logging.getLogger(__name__).warning("%s is empty, so no GPIOs or outputs are used.", path)
    return parse_settings(text, str(path))


def parse_settings(text: str, source: str = "settings") -> Settings:
    """Validate the TOML `text`, or raise an InputError that starts with `source`."""
    if len(text) > MAX_SETTINGS_CHARACTERS:
        raise InputError(f"{source} has over {MAX_SETTINGS_CHARACTERS} characters. Shorten it.")
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source}: {_describe_syntax_error(error, text)}.") from None
    return build_settings(document, source)


def build_settings(document: Mapping[str, Any], source: str = "settings") -> Settings:
    """Validate a `document` with the file's sections and keys, as `parse_settings` does."""
    try:
        settings: Settings = _parse_section(Settings, _migrate_document(_copy_value(document)), [])
    except InputError as error:
        raise InputError(f"{source}: {error}.") from None
    except RecursionError:
        raise InputError(f"{source} is nested too deeply. Remove the extra levels.") from None
    if conflict := next(find_conflicts(settings), None):
        raise InputError(f"{source}: {conflict}.")
    return settings


def parse_question(arguments: Mapping[str, Any]) -> QuestionSettings:
    """Validate the `arguments` of `ask`, or raise InputError."""
    try:
        question: QuestionSettings = _parse_section(QuestionSettings, dict(arguments), [])
    except InputError as error:
        raise InputError(f"{error}.") from None
    if conflict := next(find_question_conflicts(question), None):
        raise InputError(f"{conflict}.")
    return question


def parse_announcement(text: object) -> str:
    """Validate the `text` of `say`, or raise InputError."""
    try:
        return str(vol.Schema(SPOKEN_TEXT.validator)(text))
    except vol.Invalid:
        raise InputError(f"Cannot say {_format_value(text)}. Give {SPOKEN_TEXT.allowed}.") from None


def _copy_value(value: Any) -> Any:
    """Return a deep copy of `value` with TOML's types: dictionaries, lists, and text for paths."""
    if isinstance(value, Mapping):
        return {key: _copy_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_copy_value(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _migrate_document(document: dict[str, Any]) -> dict[str, Any]:
    """Convert 0.1.0's boolean `outputs.keyboard.enter` in `document` to `after`."""
    match document:
        case {"outputs": {"keyboard": {"enter": bool(enter)} as table}} if "after" not in table:
            del table["enter"]
            table["after"] = "enter" if enter else "nothing"
    return document


def _get_rule_or_section(hint: Any) -> Any:
    """Return the Rule or TableArray for the type `hint`, or its class if it is a section."""
    if get_origin(hint) is Literal:
        return one_of(*get_args(hint))
    if hasattr(hint, "__metadata__"):
        return hint.__metadata__[0]
    return BOOLEAN if hint is bool else (get_args(hint) or [hint])[0]


def _parse_section(section: type, table: object, path: list[str]) -> Any:
    """Build the dataclass `section` from the TOML `table`, whose key components are `path`."""
    names, location, values = [field.name for field in fields(section)], ".".join(path), {}
    if not isinstance(table, dict):
        allowed = ", ".join(names)
        raise InputError(
            f"{location} is a section. Write [{location}] once, and under it {allowed}"
        )
    if unknown := [name for name in table if name not in names]:
        raise InputError(_describe_unknown_key(unknown[0], path, names))
    for field in fields(section):
        name, member, key = (
            field.name,
            _get_rule_or_section(field.type),
            ".".join([*path, field.name]),
        )
        if name not in table:
            if field.default is MISSING:
                raise InputError(f"{key} is missing. Give {member.allowed}")
        elif isinstance(member, TableArray):
            values[name] = _parse_table_array(member, table[name], [*path, name])
        elif not isinstance(member, Rule):
            values[name] = _parse_section(member, table[name], [*path, name])
        else:
            try:
                values[name] = vol.Schema(member.validator)(table[name])
            except vol.Invalid:
                quoted_value = "" if key in _SECRET_KEYS else f" = {_format_value(table[name])}"
                raise InputError(
                    f"{key}{quoted_value} is not allowed. Give {member.allowed}"
                ) from None
    return section(**values)


def _parse_table_array(array: TableArray, tables: object, path: list[str]) -> tuple[Any, ...]:
    location, sections = ".".join(path), []
    if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise InputError(
            f"{location} is a list. Write [[{location}]], with two brackets, over each"
        )
    if len(tables) > array.max_length:
        raise InputError(f"{location} has over {array.max_length} items. Remove some")
    for number, table in enumerate(tables, 1):
        try:
            sections.append(_parse_section(array.section, table, path))
        except InputError as error:
            raise InputError(f"in [[{location}]] number {number}, {error}") from None
    return tuple(sections)


def list_setting_keys(section: type = Settings, prefix: str = "") -> Iterator[str]:
    """Yield the full name of every setting in `section`, such as `keypad.length`."""
    for field in fields(section):
        member, key = _get_rule_or_section(field.type), prefix + field.name
        member = member.section if isinstance(member, TableArray) else member
        yield from [key] if isinstance(member, Rule) else list_setting_keys(member, f"{key}.")


def _describe_unknown_key(name: str, section: list[str], allowed: list[str]) -> str:
    location = f"in [{'.'.join(section)}]" if section else "at the top level"
    candidate_sections = [
        f"[{key.removesuffix(f'.{name}')}]"
        for key in list_setting_keys()
        if key.endswith(f".{name}")
    ]
    hint = f" (it belongs under {' or '.join(candidate_sections)})" if candidate_sections else ""
    if any(key.startswith(f"outputs.{name}.") for key in list_setting_keys()):
        hint = f" (write [outputs.{name}])"
    return (
        f"unknown key {_format_value(name)} {location}{hint}. Allowed there: {', '.join(allowed)}"
    )


def _describe_syntax_error(error: Exception, text: str) -> str:
    # The line itself is not quoted, since it may hold the broker's password.
    line_match = re.search(r"at line (\d+)", str(error))
    lines = text.split("\n")
    line_number = (
        int(line_match[1]) if line_match else len(lines)
    )  # otherwise it says "at end of document"
    line = lines[line_number - 1]
    key = re.match(r"\s*([\w.]+)\s*[=:]", line)
    unicode_match = re.search(r"[\u00a0\u200b\u2018\u2019\u201c\u201d\u2013\u2212\ufeff]", line)
    header_match = re.match(r"\s*(\[[\w.]+\])", line)
    if header_match and "twice" in str(error):
        return (
            f"{header_match[1]} appears again at line {line_number}. Move its lines under the first"
        )
    if unicode_match:
        code_point = ord(unicode_match[0])
        fix = f"Replace the typographic quote, dash or space (U+{code_point:04X}) with ASCII"
    elif line.lstrip().startswith("```"):
        fix = "Delete the lines of backticks that were copied with an example"
    elif "\\" in line:
        fix = "Put text that has a backslash in single quotes"
    else:
        fix = 'Write each key once, as name = "text", name = 1.5 or name = true'
    return f"{error}{f' in {key[1]}' if key else ''}. {fix}"


def _format_value(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 60 else f"{text[:57]}..."
