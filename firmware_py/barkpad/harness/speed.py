"""Measures the device's latency and CPU load on this machine, in microphone-sized blocks."""

import time
from collections.abc import Iterator, Sequence
from statistics import median

from barkpad.audio.capture import BLOCK_S
from barkpad.audio.clip import Clip, Samples
from barkpad.device import Device
from barkpad.errors import BarkpadError
from barkpad.events import Event, Key
from barkpad.recognition.recogniser import Recogniser
from barkpad.recognition.takes import Take
from barkpad.settings import Settings

_LATENCY_TEST_S = 2.0  # a slow board is tested on fewer digits
_MIN_KEYS = 3


def measure_speed(takes: Sequence[Take], quiet: Clip, digits: Clip, talk: Clip) -> dict[str, float]:
    """Enrol `takes`, and return the fields of `barkpad bench --json`.

    Latency is measured on `digits`, and CPU load, as a fraction of one core, on `quiet` and `talk`.
    """
    started_s = time.perf_counter()
    recogniser = Recogniser(takes)
    templates_s = time.perf_counter() - started_s
    waits_s, compute_times_s = _measure_latencies(recogniser, digits)
    return {
        "templates": len(takes),
        "templates_ms": 1000 * templates_s,
        "keys": len(waits_s),
        "delay_ms": 1000 * (median(waits_s) + median(compute_times_s)),
        "wait_ms": 1000 * median(waits_s),
        "work_ms": 1000 * median(compute_times_s),
        "slowest_work_ms": 1000 * max(compute_times_s),
        "idle_cpu": _measure_cpu_load(recogniser, quiet),
        "talk_cpu": _measure_cpu_load(recogniser, talk),
    }


def split_into_blocks(clip: Clip) -> Iterator[Samples]:
    size = round(BLOCK_S * clip.rate)
    return (clip.samples[start : start + size] for start in range(0, len(clip.samples), size))


def _measure_latencies(recogniser: Recogniser, digits: Clip) -> tuple[list[float], list[float]]:
    """Return, for each key, the audio consumed after its word and the time spent computing.

    The second is wall-clock time, so that it includes the load of other programs.
    """
    waits_s: list[float] = []
    compute_times_s: list[float] = []

    def record_key(event: Event) -> None:
        if isinstance(event, Key):
            waits_s.append(device.pipeline.time_s - event.end_s)
            compute_times_s.append(time.perf_counter() - fed_s)

    device, deadline_s = (
        Device(Settings(), recogniser, record_key),
        time.perf_counter() + _LATENCY_TEST_S,
    )
    device.open(digits.rate)
    for block in split_into_blocks(digits):
        if (fed_s := time.perf_counter()) > deadline_s and len(waits_s) >= _MIN_KEYS:
            break
        device.feed(block)
    if not waits_s:
        raise BarkpadError("No digit was heard, so there is nothing to time. Reinstall barkpad.")
    return waits_s, compute_times_s


def _measure_cpu_load(recogniser: Recogniser, clip: Clip) -> float:
    """Feed `clip` in real time, because caches go cold between blocks, and return the load."""
    device = Device(Settings(), recogniser, lambda _: None)
    device.open(clip.rate)
    started_s, started_cpu_s = time.perf_counter(), time.process_time()
    for block in split_into_blocks(clip):
        device.feed(block)
        time.sleep(max(0.0, started_s + device.time_s - time.perf_counter()))
    return (time.process_time() - started_cpu_s) / clip.duration_s
