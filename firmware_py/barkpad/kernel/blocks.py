"""A stack of the encoder's blocks, which C runs in one call."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from barkpad.kernel.binding import allocate_scratch, ffi, lib
from barkpad.kernel.convolution import Convolution

Floats = NDArray[np.float32]
Weights = Mapping[str, NDArray[Any]]

NORM_EPSILON = 1e-5
_FLOATS = ffi.typeof("float[]")


def load_linear(weights: Weights, name: str, relu: bool = False) -> Convolution:
    """Return the layer whose arrays are NAME.weight and NAME.bias, as in torch's Linear."""
    return Convolution(weights[f"{name}.weight"][..., None], weights[f"{name}.bias"], relu=relu)


class BlockStack:
    """A `bp_block_stack`, from the arrays of `weights` whose names start with `prefix`.

    It is immutable. Each stream has a history of its own, from `create_history`.
    """

    def __init__(self, weights: Weights, prefix: str) -> None:
        self._output = load_linear(weights, f"{prefix}.output")
        dilations = weights[f"{prefix}.dilations"].tolist()
        self._channel_count = channel_count = self._output.inputs
        self._history_size = (lib.BP_BLOCK_TAPS - 1) * sum(dilations) * channel_count
        self._parts = []  # the structs do not keep what they point to alive
        for index, dilation in enumerate(dilations):
            name = f"{prefix}.blocks.{index}"
            depthwise = np.ascontiguousarray(weights[f"{name}.depthwise"][:, 0].T, np.float32)
            expansion = load_linear(weights, f"{name}.expansion", relu=True)
            projection = load_linear(weights, f"{name}.projection")
            if (
                depthwise.shape != (lib.BP_BLOCK_TAPS, channel_count)
                or not expansion.inputs == projection.outputs == channel_count
                or expansion.outputs != projection.inputs
                or dilation < 1
            ):
                raise ValueError(f"{name} does not fit a stack of {channel_count} channels")
            self._parts.append(
                (dilation, ffi.from_buffer(_FLOATS, depthwise), expansion, projection)
            )
        self._blocks = ffi.new(
            "bp_block[]",
            [
                (dilation, taps, first.struct, second.struct)
                for dilation, taps, first, second in self._parts
            ],
        )
        self._struct = ffi.new(
            "bp_block_stack *", (len(dilations), self._blocks, self._output.struct, NORM_EPSILON)
        )

    def create_history(self) -> Floats:
        """Return the opaque state of a new stream."""
        return np.zeros(self._history_size, np.float32)

    def apply(self, frames: Floats, history: Floats) -> tuple[Floats, Floats]:
        """Process a stream's next `frames` (frame_count, channels), and update `history`.

        Return the last block's output and the output layer's, each with a row for each frame.
        """
        hidden = np.array(frames, np.float32, order="C")
        if hidden.shape[1:] != (self._channel_count,) or history.nbytes != 4 * self._history_size:
            raise ValueError(
                f"expected frames of {self._channel_count} values, got shape {hidden.shape}"
            )
        outputs = np.empty((len(hidden), self._output.outputs), np.float32)
        lib.bp_apply_blocks(
            self._struct,
            ffi.from_buffer(_FLOATS, history),
            ffi.from_buffer(_FLOATS, hidden),
            len(hidden),
            ffi.from_buffer(_FLOATS, outputs),
            allocate_scratch(lib.bp_apply_blocks_scratch_bytes(self._struct, len(hidden))),
        )
        return hidden, outputs
