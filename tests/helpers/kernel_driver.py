"""The C kernel cross-compiled for each kind of Pi, and called under qemu."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from barkpad.dtw.inputs import build_rules, convert_sequence
from barkpad.dtw.streaming import build_columns
from barkpad.kernel import lanes, subsequence
from barkpad.kernel.binding import ffi, lib
from barkpad.kernel.warping import METRICS

HELPERS = Path(__file__).parent
NATIVE = HELPERS.parent.parent / "native"
LINK = np.dtype([("reference", "i4"), ("start", "i4"), ("total", "f8")])
DESCRIBE, PAIR, SEARCH, CONNECT, CONVOLVE, FOLLOW_LEVELS, MATCH_STREAM = range(7)

COMPILERS = {
    "aarch64": ["aarch64-linux-gnu-gcc"],
    "armv7": ["arm-linux-gnueabihf-gcc"],
    # As 32-bit Pi OS compiles, on every board.
    "armv6": [
        *["arm-linux-gnueabihf-gcc", "-marm", "-march=armv6", "-mfpu=vfp", "-nostdlib"],
        str(HELPERS / "armv6_libc.c"),
    ],
}


@dataclass(frozen=True)
class Board:
    name: str
    build: str
    emulator: str
    cpu: str
    has_neon: bool

    def find_missing_tools(self):
        return [
            tool for tool in (COMPILERS[self.build][0], self.emulator) if not shutil.which(tool)
        ]


BOARDS = [
    Board("aarch64", "aarch64", "qemu-aarch64", "cortex-a53", True),
    Board("ARMv7", "armv7", "qemu-arm", "cortex-a7", True),
    Board("ARMv6 build on ARMv7", "armv6", "qemu-arm", "cortex-a7", True),
    Board("ARMv6", "armv6", "qemu-arm", "arm1176", False),
]


def pack_ints(*values):
    return np.array(values, np.int32)


def _pack_sequence(values):
    frames = convert_sequence(values, "frames")
    return [pack_ints(frames.itemsize == 8, *frames.shape), frames]


def _pack_options(options):
    return np.frombuffer(ffi.buffer(build_rules(options).struct), np.int32).copy()


def encode_requests(requests):
    arrays = [array for request in requests for array in request]
    return b"".join(pack_ints(array.nbytes).tobytes() + array.tobytes() for array in arrays)


class Driver:
    """Builds the driver in `directory`. Its other methods make the requests that `run` takes."""

    def __init__(self, board, directory):
        self.program = Path(directory) / board.build
        if not self.program.exists():
            flags = [*(NATIVE / "cflags").read_text().split(), "-Werror", "-static", f"-I{NATIVE}"]
            # The key head is compiled but not linked, since it needs libm, and Debian's is ARMv7.
            flags += ["-ffunction-sections", "-Wl,--gc-sections"]
            sources = [HELPERS / "kernel_driver.c", *NATIVE.glob("*.c"), *NATIVE.glob("isa/*.c")]
            command = [*COMPILERS[board.build], *flags, *sources, "-o", self.program]
            subprocess.run(command, check=True)
        self.emulator = [board.emulator, "-cpu", board.cpu]
        [description] = self.run([[pack_ints(DESCRIBE)]])
        self.isa, self.lanes = np.frombuffer(description, np.int32).tolist()

    def run(self, requests):
        """The bytes of each array that comes back."""
        command = [*self.emulator, self.program]
        out = subprocess.check_output(command, input=encode_requests(requests))
        arrays, offset = [], 0
        while offset < len(out):
            size = int.from_bytes(out[offset : offset + 4], "little")
            arrays.append(out[offset + 4 : offset + 4 + size])
            offset += 4 + size
        return arrays

    def align_pair(self, query, reference, options):
        return [
            pack_ints(PAIR),
            _pack_options(options),
            *_pack_sequence(query),
            *_pack_sequence(reference),
        ]

    def search(self, query, references, options, nearest_only):
        bank = self._pack_bank(references, options["metric"])
        return [
            pack_ints(SEARCH),
            *bank,
            _pack_options(options),
            *_pack_sequence(query),
            pack_ints(nearest_only),
        ]

    def connect(self, query, references, gap_costs, word_cost, warp_cost, metric):
        costs = np.array([word_cost, warp_cost, *gap_costs], np.float32)
        return [
            pack_ints(CONNECT),
            *self._pack_bank(references, metric),
            *_pack_sequence(query),
            costs,
        ]

    def convolve(self, frames, layers):
        request = [pack_ints(CONVOLVE), pack_ints(len(layers), len(frames))]
        for weights, bias, *options in layers:
            outputs, inputs, width = weights.shape
            request += [
                pack_ints(inputs, outputs, width, *options),
                *map(np.float32, (weights, bias)),
            ]
        return [*request, np.float32(frames)]

    def follow_levels(self, energies, settings):
        state = np.frombuffer(ffi.buffer(ffi.new("bp_level_follower *", settings)), np.uint8)
        return [pack_ints(FOLLOW_LEVELS), state, pack_ints(len(energies)), energies]

    def match_stream(self, stream, references, weights, warp_cost, limit, beam, metric):
        packed = lanes.pack_references(references, metric, self.lanes)
        fields = [build_columns(values, limit, beam) for values in weights]
        columns = subsequence.pack_columns(packed, fields)
        return [
            pack_ints(MATCH_STREAM),
            *self._pack_bank(references, metric),
            *_pack_sequence(stream),
            np.float32(warp_cost),
            columns,
            np.full((2, len(columns), lib.BP_PATH_FIELDS, self.lanes), np.inf, np.float32),
            np.zeros(2 * len(packed.starts), np.int32),
        ]

    def _pack_bank(self, references, metric):
        packed = lanes.pack_references(references, metric, self.lanes)
        shape = pack_ints(
            METRICS[metric], len(references), len(packed.centre), len(packed.starts) - 1
        )
        return [shape, *packed[:-1], np.float64(packed.radius)]
