"""The interface that every output implements, and the messages that it receives."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from barkpad.events import Record

log = logging.getLogger("barkpad.outputs")


class Message(NamedTuple):
    """A finished entry, a form's record, the withdrawal of either, or a PIN verdict.

    The `text` of a record is its values separated by tabs. That of a verdict is empty.
    """

    event_type: Literal["entry", "record", "withdrawn", "granted", "denied"]
    text: str
    id: str  # a UUID, which a retry or withdrawal of the entry shares
    stale_at_s: float  # the delivery deadline, on the monotonic clock
    pin_name: str = ""  # the name of the granted PIN, if it has one
    record: Record | None = None  # for a record and its withdrawal

    @property
    def remaining_s(self) -> float:
        """Seconds until the delivery deadline; 0 once the message is stale."""
        return max(self.stale_at_s - time.monotonic(), 0.0)


class Status(NamedTuple):
    """The device's status, for outputs that publish it."""

    state: str  # a value of `barkpad.events.Mode`, or "stopped"
    can_hear: bool  # whether speech can currently produce keys
    is_switched_on: bool  # the position of the MQTT switch
    locked_s: float  # the remaining PIN lockout
    floor_db: float | None  # the noise floor in dBFS, if it is known
    counts: Mapping[str, int]  # "keys", "refused" and "entries" since start; empty in PIN mode


class OutputError(Exception):
    """An output cannot start or deliver. The message is logged, so it must not quote an entry."""


class Output(ABC):
    """`start` and `deliver` run on the output's own thread, and may block or raise OutputError."""

    name: str  # its section under [outputs] in the settings
    error_message: str | None = None
    completion_timeout_s = 0.5  # how long after `stale_at_s` a delivery may still be running
    can_withdraw = False  # whether it accepts a "withdrawn" message
    is_initially_switched_on = True
    on_switch: Callable[[bool], None]  # switches the keypad on or off; any thread may call it

    @abstractmethod
    def start(self) -> None:
        """Connect to the destination, or check that it is usable."""

    @abstractmethod
    def deliver(self, message: Message) -> None:
        """Deliver `message` before it is stale, or raise OutputError."""

    def close(self) -> None:  # noqa: B027
        """Release any resources promptly, even during a delivery."""

    def set_status(self, status: Status) -> None:  # noqa: B027
        """Publish `status` without blocking. The default ignores it."""

    def clear_error(self) -> None:
        """Record that the output is working."""
        self.set_error(None)

    def set_error(self, error_message: str | None) -> None:
        """Record `error_message`, and log it if it changed. It must not quote an entry."""
        if error_message and error_message != self.error_message:
            log.warning("%s output: %s", self.name, error_message)
        elif self.error_message and not error_message:
            log.info("%s output: working", self.name)
        self.error_message = error_message
