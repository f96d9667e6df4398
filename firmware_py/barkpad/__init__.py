"""A voice keypad for the Raspberry Pi."""

TYPE_CHECKING = False  # the capture child imports this package, so even `typing` is left out
if TYPE_CHECKING:
    from barkpad import dtw, errors, events
    from barkpad.api import RunningKeypad, VoiceKeypad

__all__ = ["RunningKeypad", "VoiceKeypad", "dtw", "errors", "events"]


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name not in __all__:
        raise AttributeError(f"module 'barkpad' has no attribute {name!r}")
    if name.islower():
        return import_module(f"barkpad.{name}")
    return getattr(import_module("barkpad.api"), name)


def __dir__() -> list[str]:
    return __all__
