"""Runs slow jobs off the event loop: building templates, saving, hashing, delivering, printing.

The standard library's pools do not fit. ThreadPoolExecutor joins its threads at exit, so a job that
is blocked on a device would stop the process from exiting. multiprocessing's ThreadPool uses four
threads for each worker.
"""

import threading
import time
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import TypeVar

from barkpad.errors import BarkpadError

_T = TypeVar("_T")
_ErrorCallback = Callable[[BarkpadError], object]
_Continuation = Callable[[], object]


def _raise(error: Exception) -> None:
    raise error


class InlineWorker:
    """Runs each job synchronously, for input from a file, which has no real-time deadline."""

    pending_count = 0  # jobs whose `done` or `failed` is still to be called

    @property
    def busy_s(self) -> float:
        """Seconds for which the current job has been running; 0 if there is none."""
        return 0.0

    def submit(
        self,
        job: Callable[[], _T],
        done: Callable[[_T], object] = lambda _: None,
        failed: _ErrorCallback = _raise,
    ) -> None:
        """Schedule `job`. Its result goes to `done`, or its BarkpadError to `failed`."""
        self._schedule(partial(_run_job, job, done, failed))

    def collect(self) -> None:
        """Call `done` or `failed` for each finished job, and re-raise unexpected exceptions."""

    def _schedule(self, task: Callable[[], _Continuation]) -> None:
        task()()


class Worker(InlineWorker):
    """Runs jobs in order on a thread. Only one thread, the event loop, may call its methods.

    `on_result` is called on the worker's thread, whenever there is something to `collect`.
    """

    def __init__(self, on_result: Callable[[], object] = lambda: None) -> None:
        self._on_result = on_result
        self._jobs: SimpleQueue[Callable[[], _Continuation] | None] = SimpleQueue()
        self._results: SimpleQueue[_Continuation] = SimpleQueue()
        self._progress_monotonic_s = 0.0
        # Not joined at exit: saves are atomic, and stopping must not wait for a stuck job.
        self._thread = threading.Thread(target=self._run_tasks, daemon=True)
        self._thread.start()

    @property
    def busy_s(self) -> float:
        return time.monotonic() - self._progress_monotonic_s if self.pending_count else 0.0

    def collect(self) -> None:
        while self.pending_count and not self._results.empty():
            self.pending_count -= 1
            self._progress_monotonic_s = time.monotonic()
            self._results.get()()

    def try_submit(self, job: Callable[[], object], max_pending: int) -> None:
        """Submit `job` and ignore its result, or drop it if `max_pending` jobs are pending."""
        self.collect()
        if self.pending_count < max_pending:
            self.submit(job)

    def close(self, timeout_s: float = 0.0) -> None:
        """Stop the thread after the queued jobs, waiting up to `timeout_s` for them."""
        self._jobs.put(None)
        self._thread.join(max(timeout_s, 0.0))

    def _schedule(self, task: Callable[[], _Continuation]) -> None:
        if not self.pending_count:
            self._progress_monotonic_s = time.monotonic()
        self.pending_count += 1
        self._jobs.put(task)

    def _run_tasks(self) -> None:
        while task := self._jobs.get():
            self._results.put(task())
            del task  # it may hold a PIN or a whole profile
            self._on_result()


def _run_job(
    job: Callable[[], _T], done: Callable[[_T], object], failed: _ErrorCallback
) -> _Continuation:
    """Run `job`, and return the callback that the event loop must call."""
    try:
        return partial(done, job())
    except BarkpadError as error:
        return partial(failed, error)
    except OSError as error:
        return partial(failed, BarkpadError(f"{error}. Check the disk and its permissions."))
    except MemoryError:
        return partial(failed, BarkpadError("There is not enough memory. Use fewer takes."))
    except Exception as unexpected_error:
        return partial(_raise, unexpected_error)
