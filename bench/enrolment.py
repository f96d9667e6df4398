"""The memory that the largest enrolment takes, by itself and through a running daemon."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations
from pathlib import Path
from subprocess import Popen
from unittest.mock import patch

import numpy as np

from barkpad.audio.clip import Clip
from barkpad.control.client import Client
from barkpad.demo import voice
from barkpad.recognition.takes import Take
from bench import commands, daemon
from bench.measure import Measurement, format_duration
from helpers import microphone
from helpers.waiting import wait_until

TITLE = "Peak memory (RSS) with 500 keys"

KEYS, TAKES = 500, 4
MAX_MB = 150


def run_benchmarks() -> Iterator[Measurement]:
    with commands.create_workspace() as directory:
        takes = make_two_word_takes()
        source = commands.write_takes(directory / "many", takes)
        result = commands.run_barkpad(
            "enroll", "--profile", directory / "many.profile", "--from", source
        )
        sound_s = sum(take.clip.duration_s for take in takes)
        note = (
            f"{len(takes):,} takes, {sound_s / 60:.0f} min; {format_duration(result.cpu_s)} of CPU"
        )
        yield build_row("`enroll --from`, with no daemon", result.peak_mib, note)
        system = microphone.SoundSystem(directory / "sound", microphone.build_plugin(directory))
        usb = system.add("usb")
        with patch.dict(os.environ, system.env):
            yield from measure_daemon(source, partial(usb.play, takes[0].clip))


def measure_daemon(source: Path, play_key: Callable[[], object]) -> Iterator[Measurement]:
    """A daemon goes on listening with its old keys, so the second enrolment holds two sets."""
    command = [*commands.BARKPAD, "run", "--json", "--device", "usb"]
    enrolments = {"enrols them": [], "then enrols all but one again": list_keys()[:-1]}

    def measure_after_word(label: str, process: Popen[bytes], note: str = "") -> Measurement:
        """Templates are packed when they are first used."""
        if len(Client().get_status()["keys"]) < 0.9 * KEYS:
            raise RuntimeError("The daemon did not take up the keys.")
        before = count_recognised_words()
        play_key()
        wait_until(lambda: count_recognised_words() > before)
        return build_row(
            f"A daemon that {label}", commands.read_memory_mib(process.pid, "status", "VmHWM"), note
        )

    with daemon.start_process(command) as process:
        daemon.wait_until_listening(process)
        for label, keys in enrolments.items():
            sent = commands.run_barkpad("enroll", "--from", source, *keys)
            yield measure_after_word(
                label, process, f"The command {to_megabytes(sent.peak_mib):.0f} MB"
            )
    with daemon.start_process(command) as process:
        daemon.wait_until_listening(process)
        yield measure_after_word("starts with them", process)


def build_row(label: str, size_mib: float, note: str = "") -> Measurement:
    return Measurement(label, to_megabytes(size_mib), "MB", maximum=MAX_MB, note=note)


def count_recognised_words() -> int:
    counts = Client().get_status()["heard"]
    return counts["keys"] + counts["refused"]


def to_megabytes(size_mib: float) -> float:
    return size_mib * 2**20 / 1e6


def list_keys() -> list[str]:
    return [f"k{number}" for number in range(KEYS)]


def make_two_word_takes() -> list[Take]:
    """Each key is two synthetic words run together, since there are not so many single ones."""
    words = [
        voice.load_word_clips(label) for label in (*voice.DIGITS, *voice.CONTROLS, *voice.OTHERS)
    ]
    words += [tuple(Clip(clip.samples[::-1], clip.rate) for clip in clips) for clips in words[:3]]
    quiet = np.random.default_rng(0).normal(0, 5e-4, voice.RATE // 10).astype(np.float32)
    takes = []
    for key, (first, second) in zip(list_keys(), permutations(words, 2), strict=False):
        for n in range(TAKES):
            samples = np.concatenate([quiet, first[n].samples, second[n].samples, quiet])
            takes.append(Take(key, Clip(samples, voice.RATE), f"{key}_{n}.wav"))
    return takes
