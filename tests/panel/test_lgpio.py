"""The panel on real lgpio and gpiozero, with only the kernel's GPIO device imitated."""

import json
import os
import re
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from barkpad.panel import gpio_holders, gpio_lines
from helpers import gpio
from helpers.waiting import wait_until

ROOT = Path(__file__).parents[2]
DEFAULT_CONFIG = (ROOT / "config/barkpad.toml").read_text()
CONFIG_0_1_0_PATH = ROOT / "tests/settings/barkpad-0.1.0.toml"
RELAY = "[pin]\nenabled = true\nrelay_gpio = 23\n"
BUTTON = 17

# Drives the panel as the daemon's loop does. A line of input opens the lock for a minute.
PANEL = """
import select, sys
from barkpad.panel import open_panel
from barkpad.settings.load import parse_settings
with open_panel(parse_settings(sys.argv[1])) as panel:
    print("ready", flush=True)
    while True:
        wait_s = min(panel.get_timeout_s(), 3600)
        if sys.stdin in select.select([sys.stdin, *panel.filenos], [], [], wait_s)[0]:
            if not sys.stdin.readline():
                break
            panel.unlock(60)
        for gesture in panel.poll():
            print(gesture, flush=True)
"""


@contextmanager
def run_panel(header, settings, **env):
    with subprocess.Popen(
        [sys.executable, "-c", PANEL, settings],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        env=os.environ | header.env | env,
        process_group=0,
    ) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process


def read_gestures(process, count):
    return [process.stdout.readline().decode().strip() for _ in range(count)]


def unlock(process, header, on):
    process.stdin.write(b"\n")
    wait_until(lambda: header.get_level(23) == on)


def test_idle_button_causes_no_wakeups(header):
    with run_panel(header, DEFAULT_CONFIG) as process:
        start_s, before = time.monotonic(), gpio.count_context_switches(process.pid)
        time.sleep(1)  # the length of the measurement
        per_second = (gpio.count_context_switches(process.pid) - before) / (
            time.monotonic() - start_s
        )
    assert per_second < 60  # lgpio's PWM thread always makes 50; an alert adds 1,700


def test_every_short_bouncing_press_is_one_tap(header):
    with run_panel(header, DEFAULT_CONFIG) as process:
        for _ in range(20):
            # Each is stamped in the past, so that the test's own delays cannot split a bounce.
            with suspend_process(process):
                header.press(BUTTON, 0.03, bounces=3)
            assert read_gestures(process, 3) == ["press", "release", "tap"]


def test_presses_during_loop_stall_are_queued(header):
    with run_panel(header, DEFAULT_CONFIG) as process:
        with suspend_process(process):
            start_s = time.monotonic() - 4
            for level, after_s in [(0, 0), (1, 0.1), (0, 0.5), (1, 3.5)]:
                header.inject_edge(BUTTON, level, start_s + after_s)
        expected = ["press", "release", "tap", "press", "held", "release", "hold"]
        assert read_gestures(process, 7) == expected


def test_edge_buffer_holds_bouncing_presses_during_stall(header):
    with run_panel(header, DEFAULT_CONFIG) as process:
        with suspend_process(process):
            for _ in range(3):
                header.press(BUTTON, 0.05, bounces=10)  # 42 edges
                time.sleep(0.05)  # longer than panel.debounce_s
        assert select.select([process.stdout], [], [], 10)[0], "no gesture was reported"
        assert read_gestures(process, 9) == ["press", "release", "tap"] * 3


@contextmanager
def suspend_process(process):
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize(("active_high", "on"), [("true", 1), ("false", 0)])
def test_sigkill_switches_relay_off(header, active_high, on):
    with run_panel(header, f"{RELAY}relay_active_high = {active_high}") as process:
        unlock(process, header, on)
        os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: header.get_level(23) == 1 - on)


def test_exec_stop_post_switches_relay_off(header, tmp_path):
    with run_panel(header, RELAY, RUNTIME_DIRECTORY=str(tmp_path)) as process:
        unlock(process, header, 1)
        (guard,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        os.kill(int(guard), signal.SIGKILL)
        process.kill()
    assert header.get_level(23) == 1
    unit = (ROOT / "systemd/barkpad.service").read_text()
    command = re.search(r"(?m)^ExecStopPost=(.*)", unit.replace("\\\n", " "))[1]
    command = re.sub(r"/usr/\S+/gpio_lines\.py", gpio_lines.__file__, command)
    command = command.replace("/usr/bin/python3", sys.executable)
    subprocess.run(command, shell=True, check=True, cwd=tmp_path, env=os.environ | header.env)
    assert header.get_level(23) == 0


def test_clean_exit_leaves_relay_off_and_no_process(header):
    with run_panel(header, RELAY) as process:
        unlock(process, header, 1)
        thread_paths = gpio.list_threads(process.pid)
    assert process.returncode == 0
    assert header.get_history(23)[-1][0] == 0
    assert not any(thread.exists() for thread in thread_paths)


@pytest.mark.parametrize(("chip", "other"), [(0, 4), (4, 0)])
def test_pi_5_header_is_found_on_either_chip_without_relay_glitch(
    gpio_library, tmp_path, chip, other
):
    chips = {chip: "pinctrl-rp1", other: "gpio-brcmstb@107d508500"}
    header = gpio.Header(tmp_path, gpio_library, chips, chip, gpio.PI_5)
    with run_panel(header, f"{RELAY}relay_active_high = false\n[panel]\nbutton_gpio = 17"):
        assert header.get_level(BUTTON) == 1
    assert {level for level, _ in header.get_history(23)} == {1}
    assert not list(tmp_path.glob(f"{other}-*"))


def test_default_wiring_avoids_i2s_gpios(header):
    with (
        header.hold_line(16, "sdmode"),
        header.hold_line(4, "sdmode"),
        run_panel(header, DEFAULT_CONFIG),
    ):
        assert all(header.get_level(number) is None for number in range(18, 22))


def test_busy_gpio_error_names_setting_and_holder(header, run_barkpad, digits_profile):
    with header.hold_line(16, "sdmode"), header.hold_line(22, "gpio-fan@0"):
        result = run_barkpad(
            "run", "--config", CONFIG_0_1_0_PATH, "--profile", digits_profile, env=header.env
        )
    assert result.returncode == 1
    assert re.search(r'GPIO 16 \(panel.segment_gpios\) is held by "sdmode": an I2S', result.stderr)
    assert re.search(r'GPIO 22 \(panel.buzzer_gpio\) is held by "gpio-fan@0"', result.stderr)


def test_doctor_names_holder_without_driving_gpios(header, run_barkpad, sound_system):
    with header.hold_line(16, "sdmode"):
        result = run_barkpad("doctor", "--json", "--config", CONFIG_0_1_0_PATH, env=header.env)
    (finding,) = (json.loads(line) for line in result.stdout.splitlines() if "GPIO 16" in line)
    assert finding["grade"] == "FAIL"
    assert "googlevoicehat-soundcard" in finding["text"]
    assert not list(header.directory.glob("*.history"))


def test_daemon_handles_press_and_idles_under_100_wakeups_per_second(
    header, start_daemon, usb_microphone, digits_profile
):
    daemon = start_daemon("--profile", digits_profile, settings=DEFAULT_CONFIG, env=header.env)
    daemon.wait_for_event("state", state="listening")
    assert daemon.say_and_wait(usb_microphone, "7")["key"] == "7"
    usb_microphone.wait_until_quiet()
    header.press(BUTTON, 0.05)
    assert daemon.wait_for_event("entry", "discarded")["text"] == "7"
    wait_until(lambda: len(header.get_history(22)) > 2 and not header.get_level(22))
    start_s, before = time.monotonic(), gpio.count_context_switches(daemon.process.pid)
    time.sleep(3)  # the length of the measurement
    assert (gpio.count_context_switches(daemon.process.pid) - before) / (
        time.monotonic() - start_s
    ) <= 100


def test_holder_process_is_identified(tmp_path, monkeypatch):
    for pid, line in (("71", 160), ("72", 16)):
        (tmp_path / pid / "fdinfo").mkdir(parents=True)
        (tmp_path / pid / "fdinfo/5").write_text(
            f"pos:\t0\nflags:\t02000000\ngpio-chip:\tgpiochip0\ngpio-line:\t{line}\n"
        )
        (tmp_path / pid / "cmdline").write_text("python3\0fan.py\0--token\0secret\0")
    monkeypatch.setattr(gpio_holders, "PROC_DIRECTORY", tmp_path)
    monkeypatch.setattr(gpio_lines, "get_consumer", lambda *_: "lg")
    assert gpio_holders.describe_holder(0, 16).startswith("`python3 fan.py` (process 72). Stop it")
    assert "sudo barkpad doctor" in gpio_holders.describe_holder(0, 17)


@pytest.mark.parametrize(
    ("prelude", "message"),
    [("", "no Raspberry Pi GPIO header"), ("os.access = lambda *_: False", "usermod -aG gpio")],
)
def test_missing_header_and_permission_errors_differ(gpio_library, tmp_path, prelude, message):
    header = gpio.Header(tmp_path, gpio_library, {0: "INT34C6:00"})
    program = f"import os\n{prelude}\n{PANEL}"
    result = subprocess.run(
        [sys.executable, "-c", program, RELAY], env=os.environ | header.env, capture_output=True
    )
    assert message in result.stderr.decode()
