"""The event loop, which runs the device on a microphone and blocks only in its selector."""

import ctypes
import os
import selectors
import time
import weakref
from collections import deque
from collections.abc import Generator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from barkpad.audio.capture import BLOCK_S
from barkpad.audio.microphone import Block
from barkpad.audio.playback import Loudspeaker
from barkpad.device import Device
from barkpad.device.enrolment import EnrolmentPlan
from barkpad.errors import BarkpadError
from barkpad.events import Emit, Event, Mode
from barkpad.outputs import open_outputs
from barkpad.panel import open_panel
from barkpad.profiles.library import Library, Reply
from barkpad.service.supervisor import Supervisor
from barkpad.settings import OutputSettings, PanelSettings, PinSettings, Settings
from barkpad.worker import Worker

_LIBC = ctypes.CDLL(None)


@dataclass(frozen=True)
class LoopConfig:
    max_key_latency_s: float = 1.5  # a word decoded later than this after its capture is refused
    select_timeout_s: float = 0.25
    periodic_task_interval_s: float = 2.0


class Loop:
    """Opens the peripherals of `settings`, and closes them and `supervisor` on exit.

    With `terminal`, the panel is also drawn on standard error. The data of each key in `selector`
    is the function to call when it is ready.
    """

    def __init__(
        self,
        settings: Settings,
        library: Library,
        supervisor: Supervisor,
        emit: Emit,
        *,
        terminal: bool = False,
        config: LoopConfig = LoopConfig(),
    ) -> None:
        self._supervisor = supervisor
        self._config = config
        self._overrun_count = 0
        self._started_monotonic_s = self._captured_monotonic_s = time.monotonic()
        self._next_periodic_monotonic_s = 0.0
        self.selector = selectors.PollSelector()
        self._wake_fd = os.eventfd(0, os.EFD_CLOEXEC)
        weakref.finalize(self, os.close, self._wake_fd).atexit = False
        self.selector.register(
            self._wake_fd, selectors.EVENT_READ, partial(os.eventfd_read, self._wake_fd)
        )
        with ExitStack() as self._exit_stack:
            self._exit_stack.callback(supervisor.close)
            outputs = self._exit_stack.enter_context(open_outputs(settings))
            panel = self._exit_stack.enter_context(open_panel(settings, terminal=terminal))
            for fileno in panel.filenos:
                self.selector.register(fileno, selectors.EVENT_READ, lambda: None)
            speaker = Loudspeaker(settings.speaker.device) if settings.speaker.device else None
            if speaker:
                self._exit_stack.callback(speaker.close)
            self.device = Device(
                settings,
                library,
                emit,
                panel=panel,
                outputs=outputs,
                speaker=speaker,
                new_worker=self._create_worker,
                clock=time.monotonic,
            )
            self._exit_stack = self._exit_stack.pop_all()

    def run_once(self) -> None:
        """Wait up to `select_timeout_s` for input, and process whatever is ready."""
        # Wake-ups dominate an idle device's CPU time, so in silence audio queues in its socket.
        delay_s = self.device.max_input_delay_s
        microphone = None if delay_s else self._supervisor.microphone
        timeout_s = min(self._config.select_timeout_s, self.device.panel.get_timeout_s())
        if microphone:
            self.selector.register(microphone, selectors.EVENT_READ, lambda: None)
        ready = self.selector.select(min(timeout_s, delay_s + BLOCK_S) if delay_s else timeout_s)
        if microphone:
            self.selector.unregister(microphone)
        for key, _ in ready:
            key.data()
        monotonic_s = time.monotonic()
        is_readable = any(key.fileobj is microphone for key, _ in ready)
        is_due = delay_s or is_readable or monotonic_s >= self._supervisor.deadline_s
        blocks = self._supervisor.poll(monotonic_s, is_readable) if is_due else []
        self._process_blocks(blocks, monotonic_s)
        if monotonic_s >= self._next_periodic_monotonic_s:
            self._next_periodic_monotonic_s = monotonic_s + self._config.periodic_task_interval_s
            self._run_periodic_tasks()

    def wake(self) -> None:
        """Make `run_once` stop waiting. Any thread may call this, even after exit."""
        os.eventfd_write(self._wake_fd, 1)

    def get_status(self) -> Reply:
        """Return the object that `barkpad status --json` prints."""
        microphone = self._supervisor.microphone
        status = self.device.get_status() | {
            "pid": os.getpid(),
            "uptime_s": round(time.monotonic() - self._started_monotonic_s),
            "microphone_address": microphone and microphone.device and microphone.device.address,
            "microphone_failures": self._supervisor.failure_count,
            "overruns": self._overrun_count,
            "profile": None,
        }
        if microphone and not self.device.pin_lock:  # the levels would reveal a PIN's word timing
            status["channels"] = [channel._asdict() for channel in microphone.get_channel_levels()]
        with suppress(BarkpadError):
            status["profile"] = ", ".join(map(str, self.device.library.get_active_paths()))
        return status

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()
        self.device.dispatch_events()  # the receipts that the outputs gave as they closed

    def _create_worker(self) -> Worker:
        worker = Worker(self.wake)
        self._exit_stack.callback(worker.close)
        return worker

    def _run_periodic_tasks(self) -> None:
        self.device.refresh()
        _LIBC.malloc_trim(0)  # or the process keeps the peak memory of building templates

    def _process_blocks(self, blocks: list[Block], monotonic_s: float) -> None:
        """Open or close the device's input to match the microphone, and feed it `blocks`."""
        device, error_message = self.device, self._supervisor.error_message
        microphone, is_open = self._supervisor.microphone, device.pipeline.is_open
        if error_message and (is_open or error_message != device.audio_input.error_message):
            device.close(error_message)
        elif not blocks:
            device.poll()
        elif microphone and microphone.device and not is_open:
            device.open(microphone.device.rate, microphone.device.name)
        for block in blocks:
            self._feed_block(block, monotonic_s - block.age_s)

    def _feed_block(self, block: Block, captured_monotonic_s: float) -> None:
        gap_s = captured_monotonic_s - self._captured_monotonic_s - len(block.samples) / block.rate
        self._captured_monotonic_s = captured_monotonic_s
        self._overrun_count += block.overrun
        self.device.feed(
            block.samples,
            max(gap_s, 0.0) if block.overrun else None,
            lambda: time.monotonic() - captured_monotonic_s > self._config.max_key_latency_s,
        )


class CommandLoop(Loop):
    """The loop for `enroll` and `doctor` when no daemon runs, with the methods of `Client`.

    It opens the microphone named `device`, and drives no GPIOs or outputs.
    """

    def __init__(self, settings: Settings, library: Library, device: str | None, verbose: bool):
        self._events: deque[Event] = deque()
        supervisor = Supervisor(settings, device, verbose)
        settings = replace(
            settings, pin=PinSettings(), panel=PanelSettings(), outputs=OutputSettings()
        )
        super().__init__(settings, library, supervisor, self._events.append)

    def get_status(self) -> Reply:
        """Return the status, once the device has started."""
        while self.device.state.state is Mode.STARTING:
            self.run_once()
        return super().get_status()

    def watch(self) -> Generator[Event, None, None]:
        """Run the loop, and yield its events, including Level."""
        self.device.is_metered = True
        while True:
            while self._events:
                yield self._events.popleft()
            self.run_once()

    def enrol(self, **plan: Any) -> Generator[Event, None, None]:
        """Start an enrolment with the fields of `EnrolmentPlan`, and return its events."""
        self.device.start_enrolment(EnrolmentPlan(**plan))
        return self.watch()

    def skip(self) -> None:
        """Skip the key that is being enrolled."""
        self.device.skip_enrolment_key()
