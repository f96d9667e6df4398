"""The control socket with malformed requests and stalled clients."""

import json
import random
import select
import selectors
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from barkpad.control import protocol, server
from barkpad.control.client import Client
from barkpad.control.connection import encode_json_line, get_socket_path
from barkpad.control.server import MAX_CLIENTS, MAX_QUEUED_EVENTS, Server
from barkpad.errors import BarkpadError, InputError
from barkpad.profiles.profile import Profile
from barkpad.profiles.profile_format import MAX_FILE_BYTES
from helpers import voice
from helpers.waiting import TIMEOUT_S, wait_until

COMMANDS = [*protocol.DEVICE_COMMANDS, *protocol.LIBRARY_COMMANDS]
NAMES = ["other", *protocol.ARGUMENTS]
VALUES = [None, True, -1, 3, 10**30, 1e400, [], ["1"], [[]], {}]
VALUES += ["", "1", "../x", "\ud800", "\0", "a" * 300]


@pytest.fixture
def daemon(start_daemon, state_directory):
    voice.write_profile(state_directory / "default.profile", "12")
    started = start_daemon()
    started.wait_for_event("state")
    return started


def connect():
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(get_socket_path()))
    connection.settimeout(TIMEOUT_S)
    return connection


def send_raw_request(data):
    with connect() as connection, connection.makefile("rb") as reader:
        with suppress(ConnectionError):
            connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)
        with suppress(ConnectionError):
            return json.loads(reader.readline() or "null")


@given(st.binary() | st.builds(
    lambda command, rest: json.dumps({"command": command, **rest}).encode(),
    st.sampled_from([*COMMANDS, *VALUES]),
    st.dictionaries(st.sampled_from(NAMES), st.sampled_from(VALUES), max_size=2),
))  # fmt: skip
def test_arbitrary_line_parses_or_raises_input_error(line):
    try:
        request = protocol.parse_request(line)
    except InputError as error:
        assert len(str(error)) < 300
    else:
        assert 0 <= request.payload_bytes <= MAX_FILE_BYTES


def test_daemon_survives_fuzzing_and_writes_only_to_state_directory(daemon, state_directory):
    outside = set(state_directory.parent.iterdir())
    rng = random.Random(7)
    for _ in range(400):
        request = {"command": rng.choice(list(COMMANDS))}
        request |= {name: rng.choice(VALUES) for name in rng.sample(NAMES, rng.randrange(3))}
        data = bytearray(json.dumps(request).encode() + b"\n" + rng.randbytes(8))
        if rng.random() < 0.3:
            data[rng.randrange(len(data))] = rng.randrange(256)
        assert isinstance(send_raw_request(data), dict | None)
    assert Client.find().send_request("status")["pid"] == daemon.process.pid
    assert set(state_directory.parent.iterdir()) == outside


def test_limit_errors_are_specific_and_idle_clients_do_not_block(daemon):
    assert get_socket_path().stat().st_mode & 0o777 == 0o660
    assert "at most 65536 bytes" in send_raw_request(b"x" * (1 << 22))["error"]
    assert "one line of JSON" in send_raw_request(b"[" * 60_000 + b"\n")["error"]
    upload = {"command": "import", "payload_bytes": MAX_FILE_BYTES}
    too_large = encode_json_line(upload | {"payload_bytes": MAX_FILE_BYTES + 1})
    assert "payload_bytes" in send_raw_request(too_large)["error"]
    client = Client.find()
    with ExitStack() as stack:
        stack.enter_context(connect()).sendall(encode_json_line(upload))
        stack.enter_context(connect()).sendall(b'{"command": "profile"}\n')  # and never reads
        stack.enter_context(connect()).sendall(b'{"comm')
        assert client.send_request("profile")["profile"].labels == ["1", "2"]
        with pytest.raises(InputError, match="Another profile is being sent"):
            client.send_request("import", profile=Profile(tuple(voice.build_enrolment_takes("1"))))
        for _ in range(MAX_CLIENTS):
            stack.enter_context(connect())
        with pytest.raises(BarkpadError, match="clients"):
            client.send_request("status")
    assert wait_until(lambda: "state" in send_raw_request(b'{"command": "status"}\n'))


@contextmanager
def run_server(request_handler):
    """Yield a function that runs the event loop until its argument returns true."""

    def run_until(condition):
        def poll():
            for key, _ in selector.select(0):
                key.data()
            return condition()

        return wait_until(poll)

    with (
        selectors.PollSelector() as selector,
        closing(Server(get_socket_path(), selector, request_handler)),
    ):
        yield run_until


@pytest.mark.parametrize("command", ["watch", "enroll"])
def test_stream_is_closed_when_client_stops_reading_or_enroller_leaves(command):
    connections, closed = [], []
    with (
        run_server(lambda connection, *_: connections.append(connection)) as run_until,
        connect() as client,
    ):
        client.sendall(encode_json_line({"command": command}))
        (connection,) = run_until(lambda: connections)
        connection.on_close = lambda: closed.append(command)
        if command == "watch":
            for _ in range(2 * MAX_QUEUED_EVENTS):
                connection.send({"event": "x" * 1000})
        else:
            client.close()
        assert run_until(lambda: closed) == [command]


@pytest.mark.parametrize("data", [b'{"comm', b'{"command": "import", "payload_bytes": 9}\nabc'])
def test_client_stalled_mid_request_is_disconnected(monkeypatch, data):
    monkeypatch.setattr(server, "IDLE_TIMEOUT_S", 0.05)
    with run_server(pytest.fail) as run_until, connect() as client:
        client.sendall(data)
        run_until(lambda: select.select([client], [], [], 0)[0])
        assert client.recv(1) == b""


def test_queued_events_are_sent_before_server_closes():
    connections = []
    with ExitStack() as stack:
        with run_server(lambda connection, *_: connections.append(connection)) as run_until:
            client = stack.enter_context(connect())
            client.sendall(b'{"command": "watch"}\n')
            run_until(lambda: connections)[0].send({"event": "last"})
        assert client.recv(100) == b'{"event": "last"}\n'


def test_stale_socket_is_replaced_but_live_socket_is_kept(daemon, start_daemon, run_barkpad):
    daemon.process.kill()
    daemon.wait()
    result = run_barkpad("status")
    assert result.returncode == 1
    assert "not running" in result.stderr
    second = start_daemon()
    second.wait_for_event("state")
    third = start_daemon()
    third.wait_for_event("state")
    assert "another barkpad is running" in third.log
    third.stop()
    assert Client.find().send_request("status")["pid"] == second.process.pid


def test_status_does_not_import_numpy(daemon):
    script = (
        "import sys; from barkpad.cli.main import barkpad\n"
        "barkpad(['status'], standalone_mode=False); assert 'numpy' not in sys.modules"
    )
    assert "Running for" in subprocess.check_output([sys.executable, "-c", script], text=True)
