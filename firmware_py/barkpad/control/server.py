"""The control socket's server. No client can block the event loop or use unbounded memory.

Each connection has a thread, which does all of its I/O. Requests are handled on the event loop.
"""

import errno
import os
import selectors
import socket
import socketserver
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from barkpad.control import protocol
from barkpad.control.connection import encode_json_line
from barkpad.control.protocol import MAX_LINE_BYTES, Request
from barkpad.errors import BarkpadError, InputError
from barkpad.profiles.profile_format import MAX_FILE_BYTES
from barkpad.spill_buffer import SpillBuffer

MAX_CLIENTS = 16
MAX_QUEUED_EVENTS = 4096  # per client; about 256 KiB
IDLE_TIMEOUT_S = 10.0  # in the middle of a request or a reply
_CLOSE_TIMEOUT_S = 0.2
_CHUNK_BYTES = 256 << 10


class ClientConnection(socketserver.StreamRequestHandler):
    """One request, then one reply or a stream of events.

    The event loop calls `send`, `reply`, `fail` and `close`, none of which blocks. It may set
    `on_close`, which is called on the loop once the connection has ended.
    """

    server: "Server"

    def setup(self) -> None:
        super().setup()
        self.connection.settimeout(IDLE_TIMEOUT_S)
        self.on_close: Callable[[], None] = lambda: None
        self.reserved_bytes = 0
        self.thread = threading.current_thread()
        self._outbox: SimpleQueue[Iterable[bytes] | None] = SimpleQueue()  # None ends the thread
        self.server.call_on_loop(partial(self.server.connections.add, self))

    def handle(self) -> None:
        # An OSError or EOFError is a client that left or timed out. A BarkpadError while sending
        # is a profile that became unreadable; the truncated reply tells the client.
        with suppress(OSError, EOFError, BarkpadError):
            try:
                self._receive_request()
            except BarkpadError as error:
                self.fail(error)
            for chunks in iter(self._outbox.get, None):
                for chunk in chunks:
                    self.connection.sendall(chunk, socket.MSG_NOSIGNAL)

    def finish(self) -> None:
        self.server.release_payload(self)
        self.server.call_on_loop(self._handle_closed)
        self.close()
        super().finish()

    def send(self, event: dict[str, Any]) -> None:
        """Queue `event` as a line of JSON. Disconnect a client that has too many unread."""
        if self._outbox.qsize() < MAX_QUEUED_EVENTS:
            self._outbox.put([encode_json_line(event)])
        else:
            self.close()

    def reply(self, chunks: Iterable[bytes]) -> None:
        """Queue the encoded message `chunks`, and end the connection after it."""
        self._outbox.put(chunks)
        self._outbox.put(None)

    def fail(self, error: BarkpadError) -> None:
        """Reply with `error`."""
        self.reply([_encode_error(error)])

    def close(self) -> None:
        """Disconnect at once, discarding queued messages."""
        self._outbox.put(None)
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)

    def _receive_request(self) -> None:
        """Read the request and its payload, and pass them to the event loop."""
        line = self.rfile.readline(MAX_LINE_BYTES + 1)
        if not line.endswith(b"\n") and len(line) <= MAX_LINE_BYTES:
            raise EOFError
        request = protocol.parse_request(line.removesuffix(b"\n"))
        self.server.reserve_payload(self, request.payload_bytes)
        payload = SpillBuffer()
        while remaining_bytes := request.payload_bytes - payload.size_bytes:
            if not (chunk := self.rfile.read(min(remaining_bytes, _CHUNK_BYTES))):
                raise EOFError
            payload.append(chunk)
        if request.command in ("watch", "enroll"):
            self.connection.settimeout(None)  # MAX_QUEUED_EVENTS bounds a stalled stream
        self.server.call_on_loop(partial(self._handle_request, request, payload))
        # End of input cancels only these. For the rest, `echo ... | socat` waits for its reply.
        if request.command in ("enroll", "ask"):
            threading.Thread(target=self._end_at_eof, daemon=True).start()

    def _end_at_eof(self) -> None:
        with suppress(OSError):
            while self.connection.recv(_CHUNK_BYTES):
                pass
        self.close()

    def _handle_request(self, request: Request, payload: SpillBuffer) -> None:
        try:
            self.server.request_handler(self, request, payload)
        except BarkpadError as error:
            self.fail(error)

    def _handle_closed(self) -> None:
        self.server.connections.discard(self)
        self.server.client_count -= 1
        self.on_close()


class Server(socketserver.ThreadingUnixStreamServer):
    """Serves the Unix socket at `path`; raises BarkpadError if it cannot.

    The event loop must call the `data` of each key that `selector` reports ready. Those calls
    accept connections, and run `request_handler(connection, request, payload)`, whose BarkpadError
    goes back to the client.
    """

    daemon_threads = True
    request_queue_size = MAX_CLIENTS
    timeout = 0  # of `handle_request`

    def __init__(
        self,
        path: Path,
        selector: selectors.BaseSelector,
        request_handler: Callable[[ClientConnection, Request, SpillBuffer], None],
    ) -> None:
        self._path = path
        try:
            super().__init__(str(path), ClientConnection)
        except OSError as error:
            cause = "another barkpad is running" if error.errno == errno.EADDRINUSE else error
            raise BarkpadError(f"Cannot serve {path}: {cause}.") from error
        self.request_handler = request_handler
        self.connections: set[ClientConnection] = set()
        self.client_count = 0  # also counts connections whose thread has yet to start
        self._reserved_bytes = 0
        self._reservation_lock = threading.Lock()
        self._callbacks: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._wakeup_reader, self._wakeup_writer = socket.socketpair()
        selector.register(self.socket, selectors.EVENT_READ, self.handle_request)
        selector.register(self._wakeup_reader, selectors.EVENT_READ, self._run_callbacks)

    def server_bind(self) -> None:
        self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
        _remove_stale_socket(self._path)
        super().server_bind()
        os.chmod(self._path, 0o660)  # nobody can connect before `listen`

    def verify_request(self, request: Any, client_address: object) -> bool:
        """Accept up to MAX_CLIENTS connections, and send an error to any other."""
        if self.client_count < MAX_CLIENTS:
            self.client_count += 1
            return True
        error = BarkpadError(f"barkpad has {MAX_CLIENTS} clients. Close one of them.")
        with suppress(OSError):
            request.send(_encode_error(error), socket.MSG_NOSIGNAL | socket.MSG_DONTWAIT)
        return False

    def handle_error(self, request: object, client_address: object) -> None:
        """Re-raise a thread's unexpected exception on the loop, where PIN mode redacts it."""

        error: Any = sys.exception()

        def raise_error() -> None:
            raise error

        self.call_on_loop(raise_error)

    def call_on_loop(self, callback: Callable[[], object]) -> None:
        """Have the event loop call `callback`. Any thread may call this."""
        self._callbacks.put(callback)
        with suppress(OSError):  # the server has closed, or the loop has wake-ups pending
            self._wakeup_writer.send(b"\0", socket.MSG_NOSIGNAL | socket.MSG_DONTWAIT)

    def reserve_payload(self, connection: ClientConnection, size_bytes: int) -> None:
        """Raise InputError if `size_bytes` more would take all payloads past MAX_FILE_BYTES."""
        with self._reservation_lock:
            if self._reserved_bytes + size_bytes > MAX_FILE_BYTES:
                raise InputError("Another profile is being sent. Try again when it has arrived.")
            self._reserved_bytes += size_bytes
            connection.reserved_bytes = size_bytes

    def release_payload(self, connection: ClientConnection) -> None:
        with self._reservation_lock:
            self._reserved_bytes -= connection.reserved_bytes

    def close(self) -> None:
        """Stop listening, allow a moment for queued messages to be sent, and disconnect."""
        self.server_close()
        with suppress(OSError):
            self._path.unlink()
        deadline_s = time.monotonic() + _CLOSE_TIMEOUT_S
        for connection in self.connections:
            connection.on_close()
        for connection in self.connections:
            connection.reply(())
            connection.thread.join(max(deadline_s - time.monotonic(), 0))
            connection.close()
        self._wakeup_reader.close()
        self._wakeup_writer.close()

    def _run_callbacks(self) -> None:
        self._wakeup_reader.recv(4096)
        while not self._callbacks.empty():
            self._callbacks.get()()


def _encode_error(error: BarkpadError) -> bytes:
    return encode_json_line({"error": str(error), "bad_input": isinstance(error, InputError)})


def _remove_stale_socket(path: Path) -> None:
    """Delete `path` if it is a socket that no process is listening on."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as probe:
        is_stale = probe.connect_ex(str(path)) == errno.ECONNREFUSED
    if is_stale and stat.S_ISSOCK(path.lstat().st_mode):
        path.unlink()
