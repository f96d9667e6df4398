"""Small and large jobs through each interface: files, the command line, the API and the socket."""

import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import soundfile

from barkpad import VoiceKeypad
from barkpad.audio.files import read_clip
from barkpad.audio.resample import resample
from barkpad.control.client import Client
from bench import commands, daemon, recordings
from bench.measure import Measurement, format_duration, measure_min_cpu_time

TITLE = "Interfaces (CPU time, but the wall clock for the socket)"

SHORT_S, LONG_S = 5, 600
FORMATS = {"wav": None, "flac": None, "mp3": None, "ogg": "OPUS"}


def run_benchmarks() -> Iterator[Measurement]:
    with commands.create_workspace() as directory:
        short, long = (commands.write_digits(directory / f"{s}.wav", s) for s in (SHORT_S, LONG_S))
        yield from measure_decoding(directory, long)
        yield from measure_replay(directory / "profile", short, long)
        with patch.dict(os.environ, daemon.create_fake_hardware(directory)):
            yield from measure_requests(directory / "profile")


def measure_decoding(directory: Path, recording: Path) -> Iterator[Measurement]:
    samples = resample(read_clip(recording), 48_000).samples[: 60 * 48_000].clip(-1, 1)
    for suffix, subtype in FORMATS.items():
        paths = {seconds: directory / f"read-{seconds}.{suffix}" for seconds in (1, 60)}
        for seconds, path in paths.items():
            soundfile.write(path, samples[: seconds * 48_000], 48_000, subtype)
        small_s, large_s = measure_min_cpu_time(
            {p.name: partial(read_clip, p) for p in paths.values()}
        ).values()
        label = f"Reading a minute of {subtype or suffix.upper()} at 48 kHz"
        yield Measurement(
            label, large_s, "s", maximum=0.2, note=f"one second: {format_duration(small_s)}"
        )


def measure_replay(profile: Path, *paths: Path) -> Iterator[Measurement]:
    def replay_with_command(path: Path) -> float:
        runs = (
            commands.run_barkpad("run", "--json", "--profile", profile, "--input", path)
            for _ in range(3)
        )
        return min(run.cpu_s for run in runs)

    def replay_with_api(path: Path) -> None:
        with VoiceKeypad(profile=profile, input=path) as keypad:
            keypad.wait()

    api_s = measure_min_cpu_time(
        {path.name: partial(replay_with_api, path) for path in paths}, rounds=2
    ).values()
    for interface, (short_s, long_s) in (
        ("`run --input`", map(replay_with_command, paths)),
        ("`VoiceKeypad`", api_s),
    ):
        label = f"{interface}: {LONG_S // 60} min of {recordings.SPEECH_TYPE} digits"
        yield Measurement(label, long_s, "s", note=f"{SHORT_S} s: {format_duration(short_s)}")


def measure_requests(profile: Path) -> Iterator[Measurement]:
    command = [*commands.BARKPAD, "run", "--json", "--device", "usb", "--profile", str(profile)]
    with daemon.start_process(command) as process:
        daemon.wait_until_listening(process)
        for request, arguments in ("status", ["status"]), ("people", ["profile", "list"]):
            waits_s = []
            for _ in range(50):
                start_s = time.perf_counter()
                Client().send_request(request)
                waits_s.append(time.perf_counter() - start_s)
            command_s = min(commands.run_barkpad(*arguments).cpu_s for _ in range(3))
            note = f"`barkpad {' '.join(arguments)}` {format_duration(command_s)}"
            label = f"`{request}` over the socket (median)"
            yield Measurement(label, median(waits_s), "s", maximum=0.02, note=note)
