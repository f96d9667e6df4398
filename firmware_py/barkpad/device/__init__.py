"""The keypad's behaviour: `Device` takes audio and button gestures, and emits events."""

from barkpad.device.device import Device

__all__ = ["Device"]
