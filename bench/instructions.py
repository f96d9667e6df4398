"""The kernel's instructions on ARM, counted from qemu's trace, and the share that is NEON."""

import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.measure import Measurement
from helpers.kernel_driver import BOARDS, Driver, encode_requests

TITLE = "The kernel on ARM (instructions under qemu)"
SEARCH = {"steps": "symmetric", "window": "parallelogram", "slack": 4, "metric": "cosine"}

# As qemu disassembles them: "0x00010154:  e1a0000d  mov r0, sp" and "Trace 0: 0x… [0/00010154/…".
INSTRUCTION = re.compile(r"0x([0-9a-f]+):(?: +[0-9a-f]{4,8}\b)+ +(.*)")
EXECUTION = re.compile(r"Trace \d+: \S+ \[\w+/(\w+)/")
MULTIPLY_ADD = re.compile(r"(fmla|fmadd|vfma|vmla|smlad|smlal2?|vmlal)\b")
FOUR_LANES = re.compile(r"\bq\d|\.4s\b")


def run_benchmarks() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as directory:
        for board in BOARDS:
            driver = Driver(board, directory)
            for label, request, *setup in list_workloads(driver):
                counts = count_instructions(driver, [request], directory) - count_instructions(
                    driver, setup, directory
                )
                sums = {text: count for text, count in counts.items() if MULTIPLY_ADD.match(text)}
                neon = sum(count for text, count in sums.items() if FOUR_LANES.search(text))
                share, total = neon / sum(sums.values()), counts.total()
                if (share > 0.9) != board.has_neon:
                    raise AssertionError(f"{share:.0%} of multiply-adds are NEON on {board.name}")
                note = f"{sum(sums.values()) / total:.0%} multiply-adds, {share:.0%} of them NEON"
                yield Measurement(f"{board.name}: {label}", total / 1e6, "million", note=note)


def list_workloads(driver):
    rng = np.random.default_rng(0)
    templates = [rng.normal(size=(length, 64)) for length in rng.integers(20, 41, 40)]
    word, string = rng.normal(size=(30, 64)), rng.normal(size=(100, 64))
    yield "30 × 64 against 40 templates", driver.search(word, templates, SEARCH, False)
    connect = driver.connect(string, templates, np.ones(len(string)), 1, 0.1, "cosine")
    yield "100 × 64 as connected words", connect
    layer = rng.normal(size=(160, 160, 3)), np.zeros(160), 2, 1, True, True
    frames = rng.normal(size=(3, 160))
    packing = driver.convolve(frames[:0], [layer])
    yield "3 frames through 76,800 weights", driver.convolve(frames, [layer]), packing


def count_instructions(driver, requests, directory) -> Counter[str]:
    """How often each instruction ran, from the listing of each block and a line for each run."""
    log = Path(directory, "trace")
    command = [*driver.emulator, "-d", "in_asm,exec,nochain", "-D", log, driver.program]
    subprocess.run(command, input=encode_requests(requests), stdout=subprocess.DEVNULL, check=True)
    blocks, runs, block = {}, Counter(), []
    with log.open() as lines:
        for line in lines:
            if run := EXECUTION.match(line):
                runs[int(run[1], 16)] += 1
            elif line.startswith("IN:"):
                block = []
            elif instruction := INSTRUCTION.match(line):
                if not block:
                    blocks[int(instruction[1], 16)] = block
                block.append(instruction[2])
    counts = Counter()
    for address, count in runs.items():
        for text in blocks[address]:
            counts[text] += count
    return counts
