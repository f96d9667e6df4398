"""Runs the barkpad command, and creates the files that it is timed on."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

import barkpad
from barkpad.audio.clip import Clip, Samples
from barkpad.harness.scene import Scene, SceneMixer, compute_speech_rms
from barkpad.profiles import store
from barkpad.profiles.profile import Profile
from barkpad.recognition.takes import Take
from bench import recordings

BARKPAD = sys.executable, "-m", "barkpad"


class CommandResult(NamedTuple):
    cpu_s: float
    peak_mib: float
    output: str


@contextmanager
def create_workspace() -> Iterator[Path]:
    """Yield a temporary state directory with a `profile`, which hides any real daemon."""
    compileall.compile_dir(Path(barkpad.__file__).parent, quiet=1)  # as an install does
    with tempfile.TemporaryDirectory() as directory:
        os.environ["STATE_DIRECTORY"] = directory
        store.save(
            Path(directory, "profile"), Profile(tuple(recordings.load_speakers()[0].enrolled))
        )
        yield Path(directory)


def run_barkpad(*arguments: object) -> CommandResult:
    """Run barkpad with `arguments`, and return its CPU time, peak RSS and output.

    The peak is polled, because `ru_maxrss` starts from the parent's value.
    """
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        child = subprocess.Popen([*BARKPAD, *map(str, arguments)], stdout=output, stderr=errors)
        peak_mib = 0.0
        while not (wait_result := os.wait4(child.pid, os.WNOHANG))[0]:
            peak_mib = max(peak_mib, read_memory_mib(child.pid, "status", "VmHWM"))
            time.sleep(0.01)
        child.returncode = os.waitstatus_to_exitcode(wait_result[1])
        output.seek(0)
        errors.seek(0)
        if child.returncode:
            raise RuntimeError(f"barkpad {arguments[0]} failed: {errors.read()}")
        return CommandResult(
            wait_result[2].ru_utime + wait_result[2].ru_stime, peak_mib, output.read()
        )


def read_memory_mib(pid: int, file: str, field: str) -> float:
    """Return `field` of /proc/`pid`/`file` in MiB, or 0 if the process has ended."""
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024


def generate_digit_audio(duration_s: float) -> Iterator[Samples]:
    """Yield `duration_s` of the first speaker's test words, at about one word a second."""
    clips = [take.clip for take in recordings.load_speakers()[0].tests]
    mixer = SceneMixer(Scene(), clips[0].rate, compute_speech_rms(clips))
    order = np.random.default_rng(0).permutation(len(clips))
    remaining_samples = round(duration_s * mixer.rate)
    for index in cycle(order):
        samples = mixer.mix_word(clips[index], 0.6)[0][:remaining_samples]
        yield samples
        if not (remaining_samples := remaining_samples - len(samples)):
            return


def write_digits(path: Path, duration_s: float) -> Path:
    with soundfile.SoundFile(
        path, "w", recordings.load_speakers()[0].tests[0].clip.rate, 1
    ) as file:
        for samples in generate_digit_audio(duration_s):
            file.write(samples.clip(-1, 1))
    return path


def make_many_takes(count: int) -> list[Take]:
    """Return `count` of the first speaker's takes. Low-level noise makes each repeat unique."""
    enrolled, tests = recordings.load_speakers()[0]
    by_key: dict[str, list[Take]] = {}
    for take in enrolled + tests:
        by_key.setdefault(take.label, []).append(take)
    interleaved = [take for takes in zip(*by_key.values(), strict=False) for take in takes]
    rng = np.random.default_rng(0)
    takes = []
    for number, take in zip(range(count), cycle(interleaved)):
        samples = take.clip.samples + 3e-5 * rng.standard_normal(len(take.clip.samples), np.float32)
        takes.append(Take(take.label, Clip(samples, take.clip.rate), f"{take.label}_{number}.wav"))
    return takes


def write_takes(directory: Path, takes: Sequence[Take]) -> Path:
    directory.mkdir()
    for take in takes:
        soundfile.write(directory / take.name, take.clip.samples.clip(-1, 1), take.clip.rate)
    return directory
