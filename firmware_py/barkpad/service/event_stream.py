"""Runs an event producer on a thread, and hands its events to a reader and to callbacks."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import closing
from typing import TypeVar

from barkpad.events import Event, Level
from barkpad.worker import Worker

log = logging.getLogger(__name__)

Steps = Generator[object, None, None]
_Result = TypeVar("_Result")

_MAX_UNREAD_EVENTS = 1024
_CLOSE_TIMEOUT_S = 3.0


class EventStream:
    """Calls `run_callbacks` with each event, and then queues the event for `read_events`.

    A live producer never waits: callbacks run on a thread of their own, and the oldest unread
    events are dropped. Any other producer advances only while a reader is waiting, and callbacks
    run in the reader's thread.
    """

    def __init__(self, run_callbacks: Callable[[Event], None], *, is_live: bool) -> None:
        self._run_callbacks = run_callbacks
        self.is_live = is_live
        self.has_been_read = False
        self._unread_events: deque[Event] = deque(maxlen=_MAX_UNREAD_EVENTS if is_live else None)
        self._condition = threading.Condition()
        self._waiting_reader_count = 0
        self._pending_calls: deque[Callable[[], None]] = deque()
        self.wake_producer: Callable[[], None] = lambda: None  # ends a step that is waiting
        self._error: Exception | None = None
        self.is_closing = self._has_ended = False
        self._callback_worker: Worker | None = None

    def start(self, steps: Steps) -> None:
        """Run the first of `steps` here, so that a failure to open is raised to the caller."""
        self._callback_worker = Worker() if self.is_live else None
        self._thread = threading.Thread(target=self._run_steps, args=[steps], daemon=True)
        next(steps)
        self._thread.start()

    def submit_event(self, event: Event) -> None:
        """Accept an `event` from the producer."""
        if not self._callback_worker:
            self._queue_event(event)
        elif not isinstance(event, Level):
            self._callback_worker.try_submit(lambda: self._forward_event(event), _MAX_UNREAD_EVENTS)

    def read_events(self, timeout_s: float | None) -> Iterator[Event]:
        """Yield events until `timeout_s` has passed or the producer ends. Raise its error."""
        deadline_monotonic_s = time.monotonic() + (math.inf if timeout_s is None else timeout_s)
        while True:
            with self._condition:
                self.has_been_read = True
                self._waiting_reader_count += 1
                self._condition.notify_all()
                try:
                    self._condition.wait_for(
                        lambda: self._unread_events or self._has_ended or self.is_closing,
                        min(deadline_monotonic_s - time.monotonic(), threading.TIMEOUT_MAX),
                    )
                finally:
                    self._waiting_reader_count -= 1
                if self.is_closing or not self._unread_events:
                    break
                event = self._unread_events.popleft()
            if not self.is_live:
                self._run_callbacks(event)
            yield event
        self._raise_producer_error()

    def submit_call(self, function: Callable[[], _Result]) -> Future[_Result]:
        """Call `function` on the producer's thread, between two steps."""
        future = Future[_Result]()

        def call() -> None:
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)

        self._pending_calls.append(call)
        self._notify_waiters()
        self.wake_producer()
        return future

    def wait_for_result(self, future: Future[_Result]) -> _Result | None:
        """Return the result of `future`, or None if the producer ends first. It reads no events."""
        future.add_done_callback(lambda _: self._notify_waiters())
        with self._condition:
            self._condition.wait_for(lambda: future.done() or self._has_ended or self.is_closing)
        if future.done():
            return future.result()
        self._raise_producer_error()
        return None

    def close(self) -> None:
        """Stop the producer, and wait for it to release its resources."""
        with self._condition:
            self.is_closing = True
            self._condition.notify_all()
        self._thread.join(_CLOSE_TIMEOUT_S)

    def _notify_waiters(self) -> None:
        with self._condition:
            self._condition.notify_all()

    def _raise_producer_error(self) -> None:
        if self._error and not self.is_closing:
            raise self._error

    def _forward_event(self, event: Event) -> None:
        try:
            if not self.is_closing:
                self._run_callbacks(event)
        except Exception:
            log.exception("A callback failed. The keypad goes on.")
        self._queue_event(event)

    def _queue_event(self, event: Event) -> None:
        with self._condition:
            self._unread_events.append(event)
            self._condition.notify_all()

    def _may_advance(self) -> bool:
        is_requested = self._waiting_reader_count > 0 and not self._unread_events
        return self.is_live or is_requested or self.is_closing

    def _run_steps(self, steps: Steps) -> None:
        try:
            with closing(steps):
                while True:
                    with self._condition:
                        self._condition.wait_for(lambda: self._pending_calls or self._may_advance())
                    if self.is_closing:
                        break
                    if self._pending_calls:
                        self._pending_calls.popleft()()
                    elif next(steps, StopIteration) is StopIteration:
                        break
        except Exception as error:
            self._error = error
            if self.is_live and not self.has_been_read:
                log.error("The keypad has stopped: %s", type(error).__name__)
        if self._callback_worker:
            self._callback_worker.close(0.0 if self.is_closing else _CLOSE_TIMEOUT_S)
        with self._condition:
            self._has_ended = True
            self._condition.notify_all()
