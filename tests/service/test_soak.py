"""Long runs, which must leave memory, count_descriptors, children and the log flat."""

import json
import os
import struct
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from barkpad.control.client import Client
from helpers import voice

pytestmark = [pytest.mark.soak, pytest.mark.timeout(1800)]

QUICK_SUPERVISION = """
from barkpad.service import supervisor
config = supervisor.SupervisorConfig(stall_timeout_s=0.4, retry_backoff_s=0.05)
supervisor.Supervisor.__init__.__defaults__ = (False, config)
"""


def read_resident_mib(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024


def count_descriptors(pid):
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


def test_resources_are_stable_over_24_hours_of_audio(keypad_profile):
    words = [*"0472", "banana", "delete", "9", "delete", "enter"]
    clip = voice.render_speech(words, gap_s=1.2, margin_s=3)
    pcm = (clip.samples * 32767).astype(np.int16).tobytes()
    rounds_per_hour = round(3600 / clip.duration_s)
    header = struct.pack(
        "<4sI8sIHHIIHH4sI", b"RIFF", 0x7FFFFFFF, b"WAVEfmt ", 16, 1, 1, clip.rate,
        2 * clip.rate, 2, 16, b"data", 0x7FFFFFFF,
    )  # fmt: skip
    command = [sys.executable, "-m", "barkpad", "run", "--profile", keypad_profile, "--json"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    entries, hourly = Counter(), []
    with subprocess.Popen([*command, "--input", "-"], **pipes) as run:
        reader = threading.Thread(
            target=lambda: entries.update(json.loads(line).get("text") for line in run.stdout)
        )
        reader.start()
        run.stdin.write(header)
        for _ in range(24):
            for _ in range(rounds_per_hour):
                run.stdin.write(pcm)
            hourly.append((read_resident_mib(run.pid), count_descriptors(run.pid)))
        run.stdin.close()
        reader.join()
        assert run.stderr.read() == b""
    print(f"resident MiB after 3 h and 24 h: {hourly[2][0]:.1f}, {hourly[-1][0]:.1f}")
    assert run.returncode == 0
    del entries[None]
    assert entries == {"0472": 24 * rounds_per_hour}
    assert hourly[-1][0] - hourly[2][0] < 1.5  # the allocator settles in the first hours
    assert hourly[-1][1] == hourly[0][1]


def test_resources_are_stable_over_200_reconnections(start_daemon, sound_system, keypad_profile):
    microphone = sound_system.add("USB Mic", card=1)
    daemon = start_daemon("--profile", keypad_profile, prelude=QUICK_SUPERVISION)
    daemon.wait_for_event("state", state="listening")
    pid, marks = daemon.process.pid, []
    for count in range(1, 201):
        microphone.freeze() if count % 4 == 0 else microphone.unplug()
        daemon.wait_for_event("state", state="no-microphone")
        microphone.replug(card=count % 5)
        daemon.wait_for_event("state", state="listening")
        if count in (20, 200):
            marks.append(
                (
                    read_resident_mib(pid),
                    count_descriptors(pid),
                    len(daemon.get_child_pids()),
                    daemon.log,
                )
            )
    print(f"resident MiB after 20 and 200: {marks[0][0]:.1f}, {marks[1][0]:.1f}")
    assert marks[1][0] - marks[0][0] < 1.5
    assert marks[1][1:] == marks[0][1:]
    assert daemon.say_and_wait(microphone, "7")["key"] == "7"


def test_no_entry_is_lost_under_cpu_load(start_daemon, usb_microphone, keypad_profile):
    daemon = start_daemon("--profile", keypad_profile, settings="[keypad]\nlength = 4")
    daemon.wait_for_event("state", state="listening")
    spin = [sys.executable, "-c", "while True: pass"]
    hogs = [subprocess.Popen(spin) for _ in range(2 * len(os.sched_getaffinity(0)))]
    try:
        for digits in ("0472", "9135", "8866") * 2:
            usb_microphone.say(digits, margin_s=2)
            assert daemon.wait_for_event("entry", "discarded").get("text") == digits
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()
    print(Client.find().send_request("status")["heard"])
