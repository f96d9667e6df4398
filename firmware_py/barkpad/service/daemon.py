"""The event loop as a service: with the control socket, logging and systemd's watchdog."""

import logging
import math
import os
import time

from barkpad.control.connection import get_socket_path
from barkpad.control.handlers import Handlers
from barkpad.control.server import Server
from barkpad.errors import BarkpadError
from barkpad.events import Emit, Event, State
from barkpad.profiles.library import Library
from barkpad.service.loop import Loop
from barkpad.service.notify import notify_systemd
from barkpad.service.supervisor import Supervisor
from barkpad.settings import Settings

log = logging.getLogger(__name__)

# After a job has run this long, the watchdog pings stop and systemd restarts the service.
# A Zero may need 25 minutes to build the largest profile's templates.
_JOB_TIMEOUT_S = 3600.0
_PINGS_PER_WATCHDOG_PERIOD = 4


class Daemon(Loop):
    """Takes the arguments of `Loop`. Events go to `emit` and to the socket's watchers."""

    def __init__(
        self,
        settings: Settings,
        library: Library,
        supervisor: Supervisor,
        emit: Emit,
        *,
        terminal: bool = False,
    ) -> None:
        super().__init__(settings, library, supervisor, self._forward_event, terminal=terminal)
        self._emit = emit
        watchdog_period_s = float(os.environ.get("WATCHDOG_USEC", math.inf)) / 1e6
        self._ping_interval_s = watchdog_period_s / _PINGS_PER_WATCHDOG_PERIOD
        self._next_ping_monotonic_s = 0.0 if "WATCHDOG_USEC" in os.environ else math.inf
        self._handlers = Handlers(self.device, self.get_status)
        self._server: Server | None = None
        self._logged_microphone_warning: str | None = None
        try:
            self._server = Server(get_socket_path(), self.selector, self._handlers.handle_request)
            self._exit_stack.callback(self._server.close)
        except BarkpadError as error:
            log.warning("%s `status` and `watch` will not reach this one.", error)
        if warning := library.get_overlay_warning():
            log.warning("%s", warning)
        notify_systemd("READY=1")
        self._exit_stack.callback(notify_systemd, "STOPPING=1")

    def run_once(self) -> None:
        super().run_once()
        is_due = (monotonic_s := time.monotonic()) >= self._next_ping_monotonic_s
        if is_due and all(worker.busy_s < _JOB_TIMEOUT_S for worker in self.device.workers):
            self._next_ping_monotonic_s = monotonic_s + self._ping_interval_s
            notify_systemd("WATCHDOG=1")

    def _run_periodic_tasks(self) -> None:
        super()._run_periodic_tasks()
        device = self.device
        warning = device.vocabulary.get_microphone_warning(device.audio_input.microphone_name)
        if warning and warning != self._logged_microphone_warning:
            self._logged_microphone_warning = warning
            log.warning("%s", warning)

    def _forward_event(self, event: Event) -> None:
        if isinstance(event, State):
            log.info("State: %s", event.state)
            notify_systemd("STATUS=" + ": ".join(filter(None, (event.state, event.problem))))
        self._emit(event)
        self._handlers.broadcast(event)
