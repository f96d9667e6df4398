"""Quantised 1-D convolutions: 8-bit weights and 16-bit activations, multiplied as integers.

Weights are a quarter of their float32 size, which matters because a Pi Zero's memory is slower
than its arithmetic.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from barkpad.kernel.binding import allocate_aligned, allocate_scratch, ffi, lib, select_isa

_FLOATS = ffi.typeof("float[]")


def convert_frames(frames: ArrayLike, channel_count: int) -> NDArray[np.float32]:
    """Return `frames` as contiguous float32. Raise ValueError unless each has `channel_count`."""
    frames = np.ascontiguousarray(frames, np.float32)
    if frames.shape[1:] != (channel_count,):
        raise ValueError(f"expected frames of {channel_count} values, got shape {frames.shape}")
    return frames


class Convolution:
    """A 1-D convolution over frames, with no padding: `span` fewer frames come out than go in.

    `weights` is (outputs, inputs, width), as in torch's Conv1d. The result is the convolution plus
    `bias`, rectified if `relu`. With `residual` it adds the input frame that lies `ahead` frames
    before the last that it read.

    Weights are rounded to 1/127 of their output's largest, and inputs to 1/32,767 of their frame's
    largest, so a layer is unsuitable for values of wide range, such as probabilities. An output
    depends only on the frames that it reads, and is bit-identical on every instruction set.
    """

    def __init__(
        self,
        weights: ArrayLike,
        bias: ArrayLike,
        dilation: int = 1,
        ahead: int = 0,
        relu: bool = False,
        residual: bool = False,
    ) -> None:
        weights = np.ascontiguousarray(weights, np.float32)
        bias = np.ascontiguousarray(bias, np.float32)
        if weights.ndim != 3 or weights.size == 0 or bias.shape != weights.shape[:1]:
            raise ValueError("weights must be (outputs, inputs, width), and bias (outputs,)")
        outputs, inputs, width = weights.shape
        if inputs > lib.BP_MAX_CHANNELS:
            raise ValueError(f"{inputs} inputs exceed the maximum of {lib.BP_MAX_CHANNELS}")
        if residual and outputs != inputs:
            raise ValueError("a residual layer needs as many outputs as inputs")
        self.span: int = (width - 1) * dilation
        if not 1 <= dilation <= lib.BP_MAX_FRAMES // width or not 0 <= ahead <= self.span:
            raise ValueError(f"dilation {dilation} or ahead {ahead} is out of range")
        self.inputs: int = inputs
        self.outputs: int = outputs
        self.ahead = ahead

        shape = inputs, outputs, width, dilation, ahead
        self.struct = ffi.new("bp_convolution *", (select_isa(), *shape, relu, residual))
        # The struct does not keep the buffer alive.
        self._packed_weights = self.struct.packed_weights = ffi.from_buffer(
            allocate_aligned(lib.bp_packed_weights_bytes(self.struct) // 4)
        )
        lib.bp_pack_weights(
            self.struct, ffi.from_buffer(_FLOATS, weights), ffi.from_buffer(_FLOATS, bias)
        )

    def __call__(self, frames: ArrayLike) -> NDArray[np.float32]:
        """Convolve (frame_count, inputs) into (frame_count - span, outputs)."""
        frames = convert_frames(frames, self.inputs)
        outputs = np.empty((max(0, len(frames) - self.span), self.outputs), np.float32)
        lib.bp_convolve(
            self.struct,
            ffi.from_buffer(_FLOATS, frames),
            len(outputs),
            ffi.from_buffer(_FLOATS, outputs),
            allocate_scratch(lib.bp_convolve_scratch_bytes(self.struct, len(outputs))),
        )
        return outputs


class ConvolutionStack:
    """Causal `layers` that C runs in one call, with one frame out for each frame in.

    Each layer sees `span` zero frames before its first input, so the output lags the input by
    `lookahead_frames`. The stack is immutable: each stream has a history from `create_history`.
    """

    def __init__(self, layers: Sequence[Convolution]) -> None:
        self._layers = tuple(layers)  # the structs do not keep their weights alive
        if not layers or any(first.outputs != second.inputs for first, second in pairwise(layers)):
            shapes = [(layer.inputs, layer.outputs) for layer in layers]
            raise ValueError(f"each layer's outputs must be the next one's inputs, got {shapes}")
        self.lookahead_frames = sum(layer.ahead for layer in layers)
        self._layer_structs = ffi.new("bp_convolution[]", [layer.struct[0] for layer in layers])
        self._struct = ffi.new("bp_convolution_stack *", (len(layers), self._layer_structs))
        self._history_bytes: int = lib.bp_convolution_history_bytes(self._struct)
        self._scratch_bytes: int = lib.bp_apply_convolutions_scratch_bytes(self._struct)

    def create_history(self) -> NDArray[np.float32]:
        """Return the opaque state of a new stream."""
        return allocate_aligned(self._history_bytes // 4)

    def apply(self, frames: ArrayLike, history: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return the last layer's output for a stream's next `frames`, and update `history`."""
        frames = convert_frames(frames, self._layers[0].inputs)
        if history.nbytes != self._history_bytes:
            raise ValueError(f"history has {history.nbytes} bytes, not {self._history_bytes}")
        outputs = np.empty((len(frames), self._layers[-1].outputs), np.float32)
        lib.bp_apply_convolutions(
            self._struct,
            ffi.from_buffer(_FLOATS, history),
            ffi.from_buffer(_FLOATS, frames),
            len(frames),
            ffi.from_buffer(_FLOATS, outputs),
            allocate_scratch(self._scratch_bytes),
        )
        return outputs
