"""CPU timing, and the two kinds of row that a benchmark section yields."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

BARKPAD_NAME = "barkpad"
ROUNDS = 7
BATCH_S = 0.01


def measure_min_cpu_time(
    calls: Mapping[str, Callable[[], object]], rounds: int = ROUNDS
) -> dict[str, float]:
    """Return the minimum CPU seconds of each of `calls` over `rounds`.

    The calls are interleaved, so that a burst of load affects them all.
    """
    repeats = {}
    for name, call in calls.items():
        call()  # compiles and warms
        repeats[name] = max(1, round(BATCH_S / max(_measure_cpu_s(call, 1), 1e-6)))
    best = dict.fromkeys(calls, math.inf)
    for _ in range(rounds):
        for name, call in calls.items():
            best[name] = min(best[name], _measure_cpu_s(call, repeats[name]))
    return best


def _measure_cpu_s(call: Callable[[], object], repeats: int) -> float:
    start = time.process_time()
    for _ in range(repeats):
        call()
    return (time.process_time() - start) / repeats


def format_duration(seconds: float) -> str:
    """Return `seconds` to three significant digits, in s, ms or µs."""
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def format_value(value: float, unit: str) -> str:
    """Return `value` with its `unit`. The unit "s" is scaled to suit the value."""
    if unit == "s":
        return format_duration(value)
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{number}{unit}" if unit.startswith("%") else f"{number} {unit}"


@dataclass(frozen=True)
class Comparison:
    """barkpad must be `target` times as fast as the fastest peer."""

    label: str
    barkpad_s: float
    peers_s: Mapping[str, float]
    target: float

    @property
    def ratio(self) -> float:
        return min(self.peers_s.values()) / self.barkpad_s

    @property
    def meets_target(self) -> bool:
        return self.ratio >= self.target

    def format_cells(self) -> tuple[str, str, str]:
        peers = sorted(self.peers_s.items(), key=lambda peer: peer[1])
        note = ", ".join(f"{name} {format_duration(seconds)}" for name, seconds in peers)
        limit = f"at least {self.target:g}×" if self.target else ""
        return format_duration(self.barkpad_s), f"{self.ratio:.1f}×: {note}", limit


@dataclass(frozen=True)
class Measurement:
    """One `value`, which must lie between `minimum` and `maximum`."""

    label: str
    value: float
    unit: str  # "s" is scaled for display
    maximum: float = math.inf
    minimum: float = -math.inf
    note: str = ""

    @property
    def meets_target(self) -> bool:
        return self.minimum <= self.value <= self.maximum

    def format_cells(self) -> tuple[str, str, str]:
        limits = ("at most", self.maximum), ("at least", self.minimum)
        limit = ", ".join(
            f"{word} {format_value(limit, self.unit)}"
            for word, limit in limits
            if math.isfinite(limit)
        )
        return format_value(self.value, self.unit), self.note, limit


def compare(
    label: str,
    call: Callable[[], object],
    peers: Mapping[str, Callable[[], object]],
    target: float,
    rounds: int = ROUNDS,
) -> Comparison:
    """Time `call` and `peers` side by side. `target` is the speed-up required."""
    seconds = measure_min_cpu_time({BARKPAD_NAME: call, **peers}, rounds)
    return Comparison(label, seconds.pop(BARKPAD_NAME), seconds, target)
