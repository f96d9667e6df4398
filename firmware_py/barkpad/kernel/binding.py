"""The compiled module, the choice of instruction set, and the buffers that every wrapper needs."""

import functools
import math
import os
from collections.abc import Callable
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from barkpad.errors import InputError
from barkpad.kernel import _native
from barkpad.kernel._native import ffi, lib

__all__ = [
    "align_pair",
    "allocate_aligned",
    "allocate_scratch",
    "ffi",
    "get_instruction_set",
    "lib",
    "list_instruction_sets",
    "select_isa",
]

_ISAS: dict[str, int] = {
    "scalar": lib.BP_SCALAR,
    "neon": lib.BP_NEON,
    "sse2": lib.BP_SSE2,
    "avx2": lib.BP_AVX2,
    "avx512": lib.BP_AVX512,
}
_BYTES = ffi.typeof("char[]")

# `native/python/pair_call.c` is a second module in the same library.
_LOADER = ExtensionFileLoader("_pair", _native.__file__)
_pair = _LOADER.create_module(ModuleSpec("_pair", _LOADER, origin=_native.__file__))
_LOADER.exec_module(_pair)
align_pair: Callable[..., float] = _pair.pair


def list_instruction_sets() -> list[str]:
    """Return the names of the instruction sets that this CPU supports, slowest first."""
    return [name for name, isa in _ISAS.items() if lib.bp_get_lane_count(isa)]


def get_instruction_set() -> str:
    """Return the name of the instruction set in use: the fastest, or that in BARKPAD_ISA."""
    return next(name for name, isa in _ISAS.items() if isa == select_isa())


@functools.cache
def select_isa() -> int:
    """Return the `bp_isa` in use. Raise InputError if BARKPAD_ISA names an unsupported one."""
    available = list_instruction_sets()
    name = os.environ.get("BARKPAD_ISA") or available[-1]
    if name not in available:
        raise InputError(
            f"BARKPAD_ISA is {name!r}, which this CPU cannot run. "
            f"Unset it, or use one of: {', '.join(available)}."
        )
    return _ISAS[name]


def allocate_aligned(*shape: int) -> NDArray[np.float32]:
    """Return float32 zeros of `shape`, at an address that is a multiple of BP_ALIGNMENT."""
    size = math.prod(shape)
    buffer = np.zeros(size + lib.BP_ALIGNMENT // 4, np.float32)
    offset = -int(ffi.cast("uintptr_t", ffi.from_buffer(buffer))) % lib.BP_ALIGNMENT // 4
    return buffer[offset : offset + size].reshape(shape)


def allocate_scratch(size_bytes: int) -> Any:
    """Return uninitialised memory for one call. It is never shared: C runs without the GIL."""
    try:
        return ffi.from_buffer(_BYTES, np.empty(size_bytes, np.uint8))
    except MemoryError as error:
        raise InputError(
            f"This needs {size_bytes >> 20:,} MiB, which does not fit in memory. "
            "Use shorter sequences."
        ) from error
