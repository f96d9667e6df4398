"""The button, LEDs, display, buzzer and relay, and their emulation in a terminal."""

from barkpad.events import Mode
from barkpad.gesture import Gesture
from barkpad.panel.panel import Panel, open_panel
from barkpad.panel.patterns import Notification
from barkpad.panel.view import MASK, UNKNOWN_TOKEN, View

__all__ = [
    "MASK",
    "UNKNOWN_TOKEN",
    "Gesture",
    "Mode",
    "Notification",
    "Panel",
    "View",
    "open_panel",
]
