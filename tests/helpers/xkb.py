"""Translates key codes to text with libxkbcommon and the system's keyboard layouts."""

import ctypes
import ctypes.util
from pathlib import Path
from xml.etree import ElementTree

import pytest

_RULES = Path("/usr/share/X11/xkb/rules/evdev.xml")
_EVDEV_OFFSET = 8
_KEY_UP, _KEY_DOWN = 0, 1


def _load_library():
    if not (_RULES.exists() and (name := ctypes.util.find_library("xkbcommon"))):
        pytest.skip("needs libxkbcommon0 and xkb-data")
    library = ctypes.CDLL(name)
    for function_name in ("xkb_context_new", "xkb_keymap_new_from_names", "xkb_state_new"):
        getattr(library, function_name).restype = ctypes.c_void_p
    return library


def read_layout_names():
    """Return each layout's XKB name by its description, such as {"Hungarian": "hu"}."""
    _load_library()
    items = ElementTree.parse(_RULES).findall("layoutList/layout/configItem")
    return {item.findtext("description"): item.findtext("name") for item in items}


def translate_keys(linux_codes, layout, variant=""):
    """Return the text that pressing each key in turn types."""
    library = _load_library()
    names = (ctypes.c_char_p * 5)(b"evdev", b"pc105", layout.encode(), variant.encode(), b"")
    context = ctypes.c_void_p(library.xkb_context_new(0))
    keymap = ctypes.c_void_p(library.xkb_keymap_new_from_names(context, names, 0))
    assert keymap, f"no layout {layout}"
    state = ctypes.c_void_p(library.xkb_state_new(keymap))
    text = ""
    for code in linux_codes:
        text += chr(library.xkb_state_key_get_utf32(state, code + _EVDEV_OFFSET)).strip("\0")
        for direction in (_KEY_DOWN, _KEY_UP):
            library.xkb_state_update_key(state, code + _EVDEV_OFFSET, direction)
    library.xkb_state_unref(state)
    library.xkb_keymap_unref(keymap)
    library.xkb_context_unref(context)
    return text
