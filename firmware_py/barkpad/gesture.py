"""The button gestures that the panel reports and the device handles."""

from enum import StrEnum


class Gesture(StrEnum):
    """Each press gives PRESS, perhaps HELD, then RELEASE and one of TAP, HOLD or STUCK.

    HOLD comes on letting go, so a button that is jammed or shorted never starts anything.
    """

    PRESS = "press"
    HELD = "held"
    RELEASE = "release"
    TAP = "tap"
    HOLD = "hold"
    STUCK = "stuck"
