"""The real daemon under faults, and as systemd sees it."""

import json
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path

import pytest

from barkpad.cli.printing import print_in_background
from barkpad.control.client import Client
from barkpad.events import to_json
from barkpad.profiles.pin_files import PinFiles
from barkpad.service.supervisor import Supervisor
from barkpad.settings import Settings
from helpers.daemon import RECORD_LEVELS
from helpers.device import PIN_MODE, RELAY, SEGMENTS, WIRING, filter_events
from helpers.waiting import TIMEOUT_S, wait_until

STALL_ON_A_KEY = """
from barkpad.recognition.stream import OnlineStream
feed, stalls = OnlineStream.feed, [2.0]
def slow(self, samples):
    events = feed(self, samples)
    if events and stalls:
        time.sleep(stalls.pop())
    return events
OnlineStream.feed = slow
"""
SLOW_BUILD = """
import threading
from barkpad.recognition.recogniser import Recogniser
build, may_finish = Recogniser.__init__, threading.Event()
Recogniser.__init__ = lambda *some, **named: may_finish.wait() and build(*some, **named) or None
"""
CRASH_ON_A_KEY = """
from barkpad.keypad.entry import Keypad
Keypad._handle_key = lambda self, key: {}[repr(key)]
"""


class Systemd:
    def __init__(self, directory):
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._socket.bind(str(directory / "notify"))
        self.env = {"NOTIFY_SOCKET": str(directory / "notify"), "WATCHDOG_USEC": "400000"}
        self._messages = []

    def count(self, start):
        with suppress(BlockingIOError):
            while True:
                self._messages.append(self._socket.recv(4096).decode())
        return sum(message.startswith(start) for message in self._messages)

    def close(self):
        self._socket.close()


@pytest.fixture
def systemd(tmp_path_factory):
    with closing(Systemd(tmp_path_factory.mktemp("systemd"))) as fake:
        yield fake


def test_daemon_reports_absent_busy_and_frozen_microphone(start_daemon, sound_system, systemd):
    microphone = sound_system.add("USB Mic", card=1)
    microphone.occupy()
    daemon = start_daemon("--device", "usb", env=systemd.env, cwd="/proc")
    assert "busy" in daemon.wait_for_event("state", state="no-microphone")["problem"]
    wait_until(lambda: systemd.count("READY=1") and systemd.count("STATUS=no-microphone"))
    microphone.replug()
    daemon.wait_for_event("state", state="listening")
    (child,) = daemon.get_child_pids()
    microphone.freeze()
    assert "no audio" in daemon.wait_for_event("state", state="no-microphone")["problem"]
    microphone.unplug()
    microphone.replug(card=2, name="USB Camera")
    assert (
        "No microphone is called"
        in daemon.wait_for_event("state", state="no-microphone")["problem"]
    )
    assert not Path(f"/proc/{child}").exists()


def test_supervisor_retries_indefinitely_and_logs_once(sound_system, caplog):
    problems, failures = set(), 0
    with closing(Supervisor(Settings(), "usb")) as supervisor:
        while supervisor.failure_count < 5:
            if supervisor.microphone:
                select.select([supervisor.microphone], [], [], TIMEOUT_S)
            supervisor.poll(supervisor.deadline_s - bool(supervisor.microphone), False)
            if supervisor.failure_count > failures:
                failures = supervisor.failure_count
                problems.add(supervisor.error_message)
                supervisor.close()  # to skip the child's retry interval
    assert caplog.messages == list(problems)
    assert len(problems) == 1


def test_capture_spawn_failure_is_reported(start_daemon):
    daemon = start_daemon(prelude="sys.executable = '/nonexistent/python'")
    assert (
        "Cannot start capture" in daemon.wait_for_event("state", state="no-microphone")["problem"]
    )


def test_stalled_pipeline_reports_audio_loss_and_no_late_key(
    start_daemon, usb_microphone, keypad_profile
):
    daemon = start_daemon("--profile", keypad_profile, prelude=STALL_ON_A_KEY)
    daemon.wait_for_event("state", state="listening")
    children = daemon.get_child_pids()
    usb_microphone.say("12", gap_s=0.3)
    daemon.wait_for_event("rejected", reason="audio lost")
    wait_until(lambda: Client.find().send_request("status")["overruns"])
    usb_microphone.say("3")
    daemon.wait_for_event("key")
    assert filter_events(daemon.events, "key", "key") == ["3"]
    assert daemon.get_child_pids() == children


def test_watchdog_pings_continue_during_build_and_stop_on_hang(
    start_daemon, usb_microphone, digits_profile, systemd
):
    daemon = start_daemon("--profile", digits_profile, prelude=SLOW_BUILD, env=systemd.env)
    wait_until(lambda: systemd.count("WATCHDOG=1") >= 5)
    status = lambda: Client.find().send_request("status")  # noqa: E731
    wait_until(lambda: status()["microphone"])
    assert status()["state"] == "starting"
    daemon.evaluate("may_finish.set()")
    daemon.wait_for_event("state", state="listening")
    hang = "lambda *_, **__: globals().update(is_hung=True) or time.sleep(60)"
    daemon.evaluate(
        f"setattr(sys.modules['barkpad.recognition.pipeline'].RecognitionPipeline, 'feed', {hang})"
    )
    wait_until(lambda: daemon.evaluate("'is_hung' in globals()"))
    pings = systemd.count("WATCHDOG=1")
    with pytest.raises(AssertionError):
        wait_until(lambda: systemd.count("WATCHDOG=1") > pings, timeout_s=0.5)
    daemon.process.send_signal(signal.SIGABRT)
    assert daemon.wait() == 1
    assert "watchdog" in daemon.log


def test_stalled_event_reader_does_not_block():
    is_reader_ready, printed = threading.Event(), []
    with print_in_background(
        lambda event: is_reader_ready.wait() and printed.append(event)
    ) as emit:
        for number in range(5000):
            emit({"number": number})
        is_reader_ready.set()
        wait_until(lambda: len(printed) >= 1024)
    assert len(printed) <= 1025


def test_pin_is_redacted_and_sigterm_clears_gpios(
    start_daemon, usb_microphone, digits_profile, state_directory, run_barkpad
):
    settings = f"{PIN_MODE}pulse_s = 60\n[keypad]\nlength = 4\n{WIRING}"
    daemon = start_daemon(
        "--profile", digits_profile, "--verbose", settings=settings, prelude=RECORD_LEVELS
    )
    daemon.wait_for_event("state", state="listening")
    assert run_barkpad("pin", "set", input=b"8472").stderr == ""
    watched = []
    with closing(Client.find().watch()) as events:
        watched.append(to_json(next(events)))
        usb_microphone.say("8472", gap_s=0.3)
        while watched[-1]["event"] != "granted":
            watched.append(to_json(next(events)))
    wait_until(lambda: daemon.is_high(RELAY))
    status = Client.find().send_request("status")
    (child,) = daemon.get_child_pids()

    daemon.process.terminate()
    assert daemon.process.wait(2) == 0
    levels = daemon.read_exit_levels()
    assert not any(levels[gpio] for gpio in (RELAY, *SEGMENTS.values()))
    assert not Path(f"/proc/{child}").exists()
    assert Client.find() is None

    assert {name for event in watched + daemon.events for name in event} <= {
        "event", "state", "at", "floor_db"
    }  # fmt: skip
    assert not {"keys", "heard"} & set(status)
    logged = daemon.log.partition("State: listening")  # before that, ALSA lists its devices
    assert logged[1]
    assert not any(character.isdigit() for character in logged[2]), logged[2]
    assert "8472" not in json.dumps(status)


def test_crash_in_pin_mode_is_redacted(
    start_daemon, usb_microphone, digits_profile, state_directory
):
    PinFiles(state_directory).set("8472")
    daemon = start_daemon("--profile", digits_profile, settings=PIN_MODE, prelude=CRASH_ON_A_KEY)
    daemon.wait_for_event("state", state="listening")
    limits = Path(f"/proc/{daemon.process.pid}/limits").read_text()
    assert limits.partition("core file size")[2].split()[:2] == ["0", "0"]
    usb_microphone.say("8888", gap_s=0.4)
    assert daemon.wait() == 1
    assert "KeyError" in daemon.log
    assert not any(character.isdigit() for character in daemon.log)


def test_default_settings_log_no_key_and_write_no_file(
    usb_microphone, keypad_profile, state_directory, tmp_path
):
    def read_modification_times():
        paths = [*state_directory.iterdir(), *tmp_path.iterdir()]
        return {path: path.stat().st_mtime_ns for path in paths if not path.is_socket()}

    settings = tmp_path / "defaults.toml"
    settings.write_text("[keypad]")
    command = [sys.executable, "-m", "barkpad", "run", "--profile", keypad_profile]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*command, "--config", settings], cwd=tmp_path, **output) as daemon:
        try:
            client = wait_until(Client.find)
            client.get_status()
            before = read_modification_times()  # with the templates' cache
            usb_microphone.say(["7", "enter"])
            wait_until(lambda: client.send_request("status")["heard"]["entries"])
        finally:
            daemon.terminate()
        assert daemon.stdout.read() == b""
    assert read_modification_times() == before
