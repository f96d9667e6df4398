"""Estimates the pipeline's CPU time on each Pi, from instructions and cache misses under qemu."""

import json
import math
import pickle
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from itertools import accumulate, cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from barkpad.audio.capture import BLOCK_S
from barkpad.audio.clip import Clip
from barkpad.demo import voice
from bench import arm_python, budget_guest, recordings
from bench.arm_python import ARM64, ARMHF, System
from bench.budget_guest import People, TimedKey
from bench.measure import Measurement, format_value

TITLE = "The whole pipeline on ARM (estimates, from counts under qemu)"

BENCH = Path(__file__).parent
RATE = 48_000
QUIET_S = 3.0
SETTLE_S = 1.5  # the encoder runs at first, because a stream may begin in mid-word
CONSTANT_S = 10
SPOKEN = "04729"


class Costs(NamedTuple):
    """Nanoseconds for each event that cache_plugin.c counts, in its order."""

    instruction: float
    l2_hit: float = 0
    l2_miss: float = 0
    prefetched_miss: float = 0
    tlb_miss: float = 0


class Targets(NamedTuple):
    start_s: float = math.inf
    idle_percent: float = math.inf
    busy_percent: float = math.inf
    latency_s: float = math.inf
    backlog_s: float = math.inf


class Board(NamedTuple):
    name: str
    system: System
    cpu: str
    costs: Sequence[Costs]  # optimistic and pessimistic, or a single estimate
    targets: Targets = Targets()


# Debian has no hard-float ARMv6 Python, so ARMv7 without NEON stands in for the Zero.
# Its memory costs are from a 1 GHz BCM2835 in ThomasKaiser/sbc-bench, results/4vVG.txt:
# - a random read takes 38 ns within 128 KiB, which is an L2 hit;
# - a scan runs at 181-225 MB/s, which is 142-177 ns for each 32-byte line;
# - a copy with prefetch runs at 506 MB/s, or 63 ns a line;
# - a random read takes 201 ns within 4 MiB; its excess over a line's cost is the TLB miss.
# The 1.2-1.8 cycles for an instruction that hits the cache are an assumption.
ZERO = Board(
    "Zero",
    ARMHF,
    "cortex-a7,neon=off",
    [Costs(1.2, 38, 142, 63, 24), Costs(1.8, 38, 177, 177, 59)],
    # The backlog's target is a fifth of the delay at which the daemon refuses a word as stale.
    Targets(start_s=0.5, idle_percent=15, busy_percent=35, latency_s=0.35, backlog_s=0.3),
)
# These assume 2 cycles an instruction at 1 GHz and 1 at 1.5 GHz, cache misses included.
ZERO_2 = Board("Zero 2 W", ARMHF, "cortex-a7", [Costs(2)])
PI_4 = Board("Pi 4", ARM64, "cortex-a72", [Costs(1 / 1.5)])


class Estimate(NamedTuple):
    """The last axis of each time has a value for each of the board's `costs`."""

    start_s: np.ndarray
    block_times_s: np.ndarray
    keys: list[TimedKey]

    def compute_backlogs_s(self) -> np.ndarray:
        """Return the time from each block's arrival, in real time, to the end of its processing."""
        backlogs_s = accumulate(
            self.block_times_s,
            lambda previous_s, time_s: np.maximum(previous_s - BLOCK_S, 0) + time_s,
        )
        return np.array(list(backlogs_s))


def run_benchmarks() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        build_guests(directory)
        for board in (ZERO, ZERO_2, PI_4):
            compile_bytecode(board, directory)
            yield measure_first_start(board, directory)
            yield from measure_words(board, directory)
            yield from measure_constant_sounds(board, directory)


def build_guests(directory: Path, systems: Sequence[System] = (ARMHF, ARM64)) -> None:
    """Compile the plugin, and barkpad for each of `systems`, into `directory`."""
    source, plugin = BENCH / "cache_plugin.c", directory / "plugin.so"
    subprocess.run(["cc", "-O3", "-shared", "-fPIC", source, "-o", plugin], check=True)
    for system in systems:
        arm_python.build_package(system, directory / system.architecture)


def emulate(board: Board, directory: Path, people: People, cache: Path, clip: Clip) -> Estimate:
    """Recognise `clip` in a new process on `board`, with the template cache at `cache`."""
    job = directory / "job"
    job.write_bytes(pickle.dumps((people, cache, clip), protocol=5))
    plugin = f"{directory / 'plugin.so'},caches={'on' if board is ZERO else 'off'}"
    package = directory / board.system.architecture
    python = arm_python.get_python_command(board.system, board.cpu, package, plugin)
    output = subprocess.check_output([*python, BENCH / "budget_guest.py", job], text=True)
    *counter_lines, result = output.splitlines()
    instruction_set, keys = json.loads(result)
    if instruction_set != ("scalar" if board is ZERO else "neon"):
        raise RuntimeError(f"{board.name} ran the {instruction_set} loops.")
    times_s = np.diff(np.loadtxt(counter_lines), axis=0) @ np.transpose(board.costs) / 1e9
    return Estimate(times_s[0], times_s[1:], keys)


def emulate_and_compare(board: Board, directory: Path, people: People, clip: Clip) -> Estimate:
    """Run on this machine, which fills the cache, and then on `board`. The keys must be equal."""
    expected = budget_guest.recognise_keys(people, directory / "cache", clip)
    estimate = emulate(board, directory, people, directory / "cache", clip)
    if [key[0] for key in estimate.keys] != [key[0] for key in expected]:
        raise RuntimeError(f"{board.name} gave {estimate.keys}, but this machine {expected}.")
    return estimate


def compile_bytecode(board: Board, directory: Path) -> None:
    """Run once on `board`, so that no measurement includes compiling a lazy import."""
    emulate(board, directory, [None], directory / "cache", Clip(np.zeros(1, np.float32), RATE))


def measure_first_start(board: Board, directory: Path) -> Measurement:
    people, silence = [voice.build_enrolment_takes()], voice.render_speech([], rate=RATE)
    estimate = emulate(board, directory, people, directory / board.name, silence)
    return build_row(board, "encoding 40 takes", estimate.start_s, "s")


def measure_words(board: Board, directory: Path) -> Iterator[Measurement]:
    clip = voice.render_speech(SPOKEN, rate=RATE, gap_s=1, margin_s=QUIET_S)
    estimate = emulate_and_compare(board, directory, [voice.build_enrolment_takes()], clip)
    if (keys := "".join(key for key, _, _ in estimate.keys)) != SPOKEN:
        raise RuntimeError(f"{board.name} recognised {keys}, not {SPOKEN}.")
    quiet_s = estimate.block_times_s[round(SETTLE_S / BLOCK_S) : int(QUIET_S / BLOCK_S)]
    backlogs_s, targets = estimate.compute_backlogs_s(), board.targets
    latencies_s = [
        (index + 1) * BLOCK_S + backlogs_s[index] - end_s for _, end_s, index in estimate.keys
    ]
    yield build_row(board, "cached start", estimate.start_s, "s", targets.start_s)
    yield build_row(board, "idle", 100 * quiet_s.mean(0) / BLOCK_S, "%", targets.idle_percent)
    yield build_row(board, "word's end to key", np.median(latencies_s, 0), "s", targets.latency_s)


def measure_constant_sounds(board: Board, directory: Path) -> Iterator[Measurement]:
    """The Zero gets every kind of sound and vocabulary, and the other boards only talk."""
    one_voice = [voice.build_enrolment_takes()]
    sounds = recordings.make_backgrounds(CONSTANT_S, RATE)
    cases = {"talk": (one_voice, sounds["talk"])}
    if board is ZERO:
        speakers = islice(cycle(recordings.load_speakers()), 4)
        cases |= {
            "talk, built-in voice": ([None], sounds["talk"]),
            "talk, four voices": ([speaker.enrolled for speaker in speakers], sounds["talk"]),
            "music": (one_voice, sounds["music"]),
            "noise": (one_voice, sounds["noise"]),
            "digits": (one_voice, voice.render_speech(voice.DIGITS * 2, rate=RATE, gap_s=0.02)),
        }
    max_backlog_s = np.zeros(len(board.costs))
    for name, (people, clip) in cases.items():
        estimate = emulate_and_compare(board, directory, people, clip)
        percent = 100 * estimate.block_times_s.mean(0) / BLOCK_S
        yield build_row(board, name, percent, "%", board.targets.busy_percent)
        max_backlog_s = np.maximum(max_backlog_s, estimate.compute_backlogs_s().max(0))
    yield build_row(board, "longest backlog", max_backlog_s, "s", board.targets.backlog_s)


def build_row(
    board: Board, label: str, values: np.ndarray, unit: str, maximum: float = math.inf
) -> Measurement:
    """Return the mean of `values`, with their range as its note if there are several."""
    note = " to ".join(format_value(value, unit) for value in values) if len(values) > 1 else ""
    return Measurement(f"{board.name}: {label}", values.mean(), unit, maximum, note=note)
