"""The daemon on a fake microphone and real lgpio, compared with a minimal capture loop."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from bench import commands, recordings
from bench.measure import Comparison, Measurement, format_duration, measure_min_cpu_time
from helpers import gpio, microphone

TITLE = "The daemon"

IDLE_S = 10
IDLE_STARTS = 5
SETTLE_S = 2
STARTS = 10
IMPORTS = "import numpy, pyaudio, gpiozero"
BARE_LOOP = """
import numpy, pyaudio
audio = pyaudio.PyAudio()
names = [audio.get_device_info_by_index(i)["name"] for i in range(audio.get_device_count())]
stream = audio.open(
    48000, 1, pyaudio.paInt16, True, input_device_index=names.index("usb"), frames_per_buffer=960
)
stream.read(9600, False)
print("started", flush=True)
while True:
    block = numpy.frombuffer(stream.read(960, False), numpy.int16).astype(numpy.float32)
    block @ block
"""
ROOT = Path(__file__).parents[1]
SETTINGS = ROOT / "config/barkpad.toml"  # a display, a button and a buzzer, here on real lgpio


def run_benchmarks() -> Iterator[Measurement | Comparison]:
    with (
        commands.create_workspace() as directory,
        patch.dict(os.environ, create_fake_hardware(directory)),
    ):
        daemon = [*commands.BARKPAD, "run", "--json", "--device", "usb"]
        daemon += ["--profile", str(directory / "profile"), "--config", str(SETTINGS)]
        yield from measure_idle(daemon)
        yield measure_missing_microphone([*daemon, "--device", "unplugged"])
        yield measure_start_up(daemon)
        yield from measure_replay(directory)


def create_fake_hardware(directory: Path) -> dict[str, str]:
    system = microphone.SoundSystem(directory / "sound", microphone.build_plugin(directory))
    system.add("usb")
    return {**system.env, **gpio.Header(directory / "header", gpio.build_library(directory)).env}


@contextmanager
def start_process(command: Sequence[str]) -> Iterator[subprocess.Popen[bytes]]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_until_listening(process: subprocess.Popen[bytes]) -> None:
    assert process.stdout
    states = (event["state"] for event in map(json.loads, process.stdout) if "state" in event)
    if next((state for state in states if state != "starting"), None) != "listening":
        raise RuntimeError(f"The daemon is not listening. Try it alone: {process.args!r}")


def list_process_tree(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for file in lists for child in file.read_text().split()]
    return [pid, *(member for child in children for member in list_process_tree(child))]


def read_cpu_s(pids: Sequence[int]) -> float:
    """Return the CPU seconds of `pids` from schedstat; clock ticks are too coarse when idle."""
    threads = [file for pid in pids for file in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return sum(int(file.read_text().split()[0]) for file in threads) / 1e9


class IdleSample(NamedTuple):
    daemon_percent: float
    bare_percent: float
    wake_up_rate: float
    pss_mib: float
    process_count: int

    @property
    def ratio(self) -> float:
        return self.daemon_percent / self.bare_percent


def sample_idle(daemon: Sequence[str]) -> IdleSample:
    """Start the daemon and the bare loop on one core, and measure both at once."""
    pin = "taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))
    with start_process([*pin, *daemon]) as process:
        wait_until_listening(process)
        time.sleep(SETTLE_S)
        pids = list_process_tree(process.pid)
        # Before the bare loop starts, since that would take on a share of the libraries' pages.
        pss_mib = sum(commands.read_memory_mib(pid, "smaps_rollup", "Pss") for pid in pids)
        with start_process([*pin, sys.executable, "-c", BARE_LOOP]) as bare:
            assert bare.stdout
            bare.stdout.readline()
            before = read_cpu_s(pids), read_cpu_s([bare.pid])
            wake_ups_before = gpio.count_context_switches(process.pid)
            time.sleep(IDLE_S)
            wake_up_rate = (gpio.count_context_switches(process.pid) - wake_ups_before) / IDLE_S
            if bare.poll() is not None:
                raise RuntimeError("The bare loop could not read the fake microphone.")
            daemon_percent = 100 * (read_cpu_s(pids) - before[0]) / IDLE_S
            bare_percent = 100 * (read_cpu_s([bare.pid]) - before[1]) / IDLE_S
    return IdleSample(daemon_percent, bare_percent, wake_up_rate, pss_mib, len(pids))


def measure_idle(daemon: Sequence[str]) -> Iterator[Measurement]:
    """Report the start with the median ratio.

    A wake-up's cost depends on the core, and on how the two loops' wake-ups happen to be phased.
    """
    samples = sorted((sample_idle(daemon) for _ in range(IDLE_STARTS)), key=attrgetter("ratio"))
    idle = samples[len(samples) // 2]
    note = (
        f"a bare PyAudio + numpy loop {idle.bare_percent:.2f}%: {idle.ratio:.2f}×, "
        f"from {samples[0].ratio:.2f}× to {samples[-1].ratio:.2f}× over {len(samples)} starts"
    )
    processes = f"all {idle.process_count} processes"
    maximum = 1.3 * idle.bare_percent
    label = f"Idle at 48 kHz, {processes}"
    yield Measurement(label, idle.daemon_percent, "% of a core", maximum, note=note)
    yield Measurement("Its wake-ups", idle.wake_up_rate, "a second", 100, note="lgpio makes 50")
    yield Measurement(f"Memory (PSS), {processes}", idle.pss_mib, "MiB", maximum=60)


def measure_missing_microphone(daemon: Sequence[str]) -> Measurement:
    with start_process(daemon) as process:
        time.sleep(SETTLE_S)
        pids = list_process_tree(process.pid)
        before_s = read_cpu_s(pids)
        time.sleep(IDLE_S)
        if list_process_tree(process.pid) != pids:
            raise RuntimeError("The daemon started another process to look for the microphone.")
        percent = 100 * (read_cpu_s(pids) - before_s) / IDLE_S
    return Measurement("Waiting for a missing microphone", percent, "% of a core", maximum=1)


def measure_start_up(daemon: Sequence[str]) -> Measurement:
    barkpad_s, bare_s = [], []
    for _ in range(STARTS):
        start_s = time.perf_counter()
        with start_process(daemon) as process:
            wait_until_listening(process)
            barkpad_s.append(time.perf_counter() - start_s)
        start_s = time.perf_counter()
        subprocess.run([sys.executable, "-c", IMPORTS], check=True)
        bare_s.append(time.perf_counter() - start_s)
    note = f"`{IMPORTS}` {format_duration(min(bare_s))}: {min(barkpad_s) / min(bare_s):.1f}×"
    return Measurement(
        "From start to listening", min(barkpad_s), "s", maximum=2 * min(bare_s), note=note
    )


def measure_replay(directory: Path) -> Iterator[Measurement | Comparison]:
    from bench import sphinx  # imported late, because other sections use this module

    def replay_digits(duration_s: float) -> commands.CommandResult:
        recording = commands.write_digits(directory / "digits.wav", duration_s)
        return commands.run_barkpad(
            "run", "--json", "--profile", directory / "profile", "--input", recording
        )

    short, hour = replay_digits(360), replay_digits(3600)
    keys = sum(json.loads(line)["event"] == "key" for line in hour.output.splitlines())
    label = f"Replaying an hour of {recordings.SPEECH_TYPE} digits, start-up included"
    yield Measurement(label, 3600 / hour.cpu_s, "× real time", note=f"{keys:,} keys")
    note = f"six minutes {short.peak_mib:.1f} MiB"
    yield Measurement("Its peak memory (RSS)", hour.peak_mib, "MiB", short.peak_mib + 2, note=note)
    # A replay is words end to end, so all of it must fit the budget of those words.
    words = sum(1 for _ in commands.generate_digit_audio(3600))
    clips = [take.clip for take in recordings.load_speakers()[0].tests[::10]]
    peer_s = measure_min_cpu_time({"": sphinx.create_decoder(clips)}, rounds=3)[""] / len(clips)
    label = "That replay for each word, with its pause"
    yield Comparison(label, hour.cpu_s / words, {sphinx.NAME: peer_s}, sphinx.TARGET)
