"""Delivers messages to every output, each on its own thread so that none blocks the event loop."""

import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from barkpad.events import Record
from barkpad.outputs.output import Message, Output, OutputError, Status
from barkpad.worker import Worker

_STALLED_MESSAGE = "stalled: it has not finished within outputs.stale_s"


@dataclass(frozen=True)
class DispatchConfig:
    retry_window_s: float = 120.0  # a repeat of an undelivered entry within this time is a retry
    close_timeout_s: float = 0.5  # the default wait for queued messages at shutdown
    poll_interval_s: float = 0.005  # while waiting synchronously for a result
    max_queued_messages: int = 256  # per output


CONFIG = DispatchConfig()


class DeliveryResult(NamedTuple):
    """The outcome of one message. `error_message` is None if every output accepted it."""

    id: str
    error_message: str | None


DeliveryCallback = Callable[[DeliveryResult], None]


@dataclass(eq=False)
class _Delivery:
    """One attempt to deliver `message` to every output."""

    message: Message
    on_result: DeliveryCallback
    audio_time_s: float = 0.0
    # Shared by all attempts at one entry. Workers add to it, even after an attempt's timeout.
    completed_outputs: set[Output] = field(default_factory=set)
    # For each output whose attempt has ended: its error message, or None on success.
    error_messages: dict[Output, str | None] = field(default_factory=dict)
    has_failed: bool = False  # set when `on_result` is given an error
    withdrawn_entry: "_Delivery | None" = None  # the entry that a withdrawal refers to

    def is_retried_by(self, text: str, audio_time_s: float) -> bool:
        """Return whether the entry `text`, submitted at `audio_time_s`, retries this delivery.

        The age is the larger by either clock: a file's audio clock runs faster than the monotonic
        clock, and a microphone's can stop.
        """
        age_s = max(time.monotonic() - self.message.stale_at_s, audio_time_s - self.audio_time_s)
        return self.has_failed and text == self.message.text and age_s < CONFIG.retry_window_s


class Outputs(AbstractContextManager["Outputs"]):
    """The configured `outputs`; false if there are none, and then no callback is ever called.

    A message that an output cannot start to deliver within `stale_s` is dropped. With `pin_mode`,
    only verdicts are sent.

    Each `send_*` method returns at once, and `collect` later calls its `on_result`. If
    `is_synchronous` is set, as for the replay of a file, the method instead waits for the result
    and calls `on_result` before it returns.
    """

    def __init__(
        self, outputs: Sequence[Output] = (), stale_s: float = 0.0, *, pin_mode: bool = False
    ) -> None:
        self._workers = {output: Worker() for output in outputs}
        self._stale_s = stale_s
        self._pin_mode = pin_mode
        self._pending_deliveries: list[_Delivery] = []
        self._last_entry: _Delivery | None = None
        self.is_synchronous = False
        self.is_switched_on = all(output.is_initially_switched_on for output in outputs)
        for output, worker in self._workers.items():
            output.on_switch = partial(setattr, self, "is_switched_on")
            worker.submit(partial(_call_reporting_errors, output, output.start))

    def __bool__(self) -> bool:
        return bool(self._workers)

    def send_entry(
        self,
        text: str,
        on_result: DeliveryCallback = lambda _: None,
        audio_time_s: float = 0.0,
        record: Record | None = None,
    ) -> str | None:
        """Send the entry `text` and return its identifier. In PIN mode, send nothing.

        If `text` repeats the previous entry, and that was reported undelivered, this is a retry:
        it has the same identifier, and goes only to the outputs that do not have it.
        `audio_time_s` is the audio clock at submission. With a `record`, `text` is its text.
        """
        if self._pin_mode:
            return None
        entry_id, completed_outputs = str(uuid.uuid4()), set[Output]()
        if (previous := self._last_entry) and previous.is_retried_by(text, audio_time_s):
            entry_id, completed_outputs = previous.message.id, previous.completed_outputs
        stale_at_s = time.monotonic() + self._stale_s
        message = Message(
            "record" if record else "entry", text, entry_id, stale_at_s, record=record
        )
        self._last_entry = _Delivery(message, on_result, audio_time_s, completed_outputs)
        self._submit(self._last_entry)
        return entry_id

    def send_withdrawal(self, on_result: DeliveryCallback = lambda _: None) -> str | None:
        """Withdraw the latest entry from the outputs that have it; return its identifier, if any.

        The result has an error for each of those outputs that does not support withdrawal.
        """
        if not (entry := self._last_entry):
            return None
        self._last_entry = None  # the same text is now a new entry, not a retry
        stale_at_s = time.monotonic() + self._stale_s
        message = entry.message._replace(event_type="withdrawn", stale_at_s=stale_at_s)
        self._submit(_Delivery(message, on_result, withdrawn_entry=entry))
        return message.id

    def send_verdict(
        self, granted: bool, pin_name: str = "", on_result: DeliveryCallback = lambda _: None
    ) -> str:
        """Send whether a PIN was `granted`, and return the message's identifier.

        A verdict is never a retry, because a door must open each time.
        """
        verdict_id, stale_at_s = str(uuid.uuid4()), time.monotonic() + self._stale_s
        message = Message("granted" if granted else "denied", "", verdict_id, stale_at_s, pin_name)
        self._submit(_Delivery(message, on_result))
        return verdict_id

    def collect(self) -> None:
        """Call `on_result` for each message that every output has finished or timed out on."""
        for worker in self._workers.values():
            worker.collect()
        for delivery in self._pending_deliveries:
            overdue_s = time.monotonic() - delivery.message.stale_at_s
            for output in self._workers.keys() - delivery.error_messages.keys():
                if overdue_s > output.completion_timeout_s:
                    output.set_error(_STALLED_MESSAGE)
                    delivery.error_messages[output] = f"{output.name}: {_STALLED_MESSAGE}"
        finished_deliveries = [
            delivery
            for delivery in self._pending_deliveries
            if len(delivery.error_messages) == len(self._workers)
        ]
        for delivery in finished_deliveries:  # first, because a callback may send a message
            self._pending_deliveries.remove(delivery)
        for delivery in finished_deliveries:
            error_message = "; ".join(filter(None, map(delivery.error_messages.get, self._workers)))
            delivery.has_failed = bool(error_message)
            delivery.on_result(DeliveryResult(delivery.message.id, error_message or None))

    def set_status(self, status: Status) -> None:
        """Pass the device's `status` to every output, without blocking."""
        for output in self._workers:
            output.set_status(status)

    def get_health(self) -> dict[str, str]:
        """Return "ok" or the current error message for each output, by its name."""
        health = {}
        for output, worker in self._workers.items():
            worker.collect()
            is_stalled = worker.busy_s > self._stale_s + output.completion_timeout_s
            health[output.name] = _STALLED_MESSAGE if is_stalled else output.error_message or "ok"
        return health

    def close(self, timeout_s: float = CONFIG.close_timeout_s) -> None:
        """Wait up to `timeout_s` in total for queued messages, then close every output."""
        deadline_s = time.monotonic() + timeout_s
        for output, worker in self._workers.items():
            worker.close(deadline_s - time.monotonic())
            output.close()
        self.collect()
        self._workers, self._pending_deliveries = {}, []

    def __exit__(self, *_: object) -> None:
        self.close()

    def _submit(self, delivery: _Delivery) -> None:
        if self._workers:
            self._pending_deliveries.append(delivery)
        for output, worker in self._workers.items():
            if output in delivery.completed_outputs:
                delivery.error_messages[output] = None
            elif worker.pending_count < CONFIG.max_queued_messages:
                job = partial(_run_delivery, output, delivery)
                worker.submit(job, partial(delivery.error_messages.setdefault, output))
            else:
                delivery.error_messages[output] = f"{output.name}: {_STALLED_MESSAGE}"
        while self.is_synchronous and self._pending_deliveries:
            time.sleep(CONFIG.poll_interval_s)
            self.collect()


def _run_delivery(output: Output, delivery: _Delivery) -> str | None:
    """Return an error message or None. Runs on `output`'s thread, after its earlier deliveries."""
    if entry := delivery.withdrawn_entry:
        if output not in entry.completed_outputs:
            return None
        if not output.can_withdraw:
            return f"{output.name}: this output cannot withdraw an entry"
    return _call_reporting_errors(output, partial(_deliver_once, output, delivery))


def _deliver_once(output: Output, delivery: _Delivery) -> None:
    if output not in delivery.completed_outputs:  # an earlier attempt may have finished late
        if not delivery.message.remaining_s:
            raise OutputError("an entry waited longer than outputs.stale_s, so it was dropped")
        output.deliver(delivery.message)
        delivery.completed_outputs.add(output)
    output.clear_error()


def _call_reporting_errors(output: Output, action: Callable[[], None]) -> str | None:
    """Call `action`. If it raises, record the error on `output` and return its message."""
    try:
        action()
    except OutputError as error:
        output.set_error(str(error))
    except Exception as error:  # only the type is logged, because the text might quote the entry
        output.set_error(f"failed with {type(error).__name__}")
    else:
        return None
    return f"{output.name}: {output.error_message or 'not ready'}"
