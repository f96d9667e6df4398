"""The kernel's convolutions in numpy: in float64, and quantised bit for bit as C does it."""

from typing import NamedTuple

import numpy as np


class Layer(NamedTuple):
    """The arguments of `kernel.Convolution`."""

    weights: np.ndarray
    bias: np.ndarray
    dilation: int = 1
    ahead: int = 0
    relu: bool = False
    residual: bool = False

    @property
    def span(self):
        return (self.weights.shape[2] - 1) * self.dilation


def make_random_layer(rng, input_count=None):
    input_count = input_count or rng.integers(1, 70)
    output_count, width, dilation = rng.integers(1, [70, 6, 5]).tolist()
    relu, residual = (bool(flag) for flag in rng.integers(2, size=2))
    shape = input_count if residual else output_count, input_count, width
    weights, bias = (
        rng.standard_normal(shape, np.float32),
        rng.standard_normal(shape[0], np.float32),
    )
    ahead = int(rng.integers((width - 1) * dilation + 1))
    return Layer(weights, bias, dilation, ahead, relu, residual)


def make_random_stack(rng):
    layers = [make_random_layer(rng)]
    for _ in range(rng.integers(5)):
        layers.append(make_random_layer(rng, len(layers[-1].bias)))
    return layers


def make_random_frames(rng, layer):
    """Return up to 70 input frames for `layer`, of widely different levels."""
    frames = rng.standard_normal((rng.integers(70), layer.weights.shape[1]), np.float32)
    return frames * rng.choice(np.float32([0, 1e-20, 0.01, 1, 1, 30]), (len(frames), 1))


def scale_rows(rows, max_value):
    """Return `rows` with each peak at `max_value`, and the float32 scales that undo this."""
    peaks = np.abs(rows).max(tuple(range(1, rows.ndim)), keepdims=True)
    is_zero, max_value = peaks < 1e-15, np.float32(max_value)
    gains = max_value / np.where(is_zero, np.float32(np.inf), peaks)
    return rows * gains, (peaks / max_value * ~is_zero).ravel()


def quantise_weights(weights):
    """Return (outputs, inputs, width) integers within 127, and each output's scale."""
    scaled, scales = scale_rows(weights, 127)
    error = np.float32(0)
    for tap in range(weights.shape[2]):
        exact = scaled[:, :, tap] + error
        scaled[:, :, tap] = np.rint(exact).clip(-127, 127)
        error = exact - scaled[:, :, tap]
    return scaled.astype(np.int64), scales


def round_weights(weights):
    """Return the float32 weights of a Conv1d or a Linear as the kernel rounds them."""
    integers, scales = quantise_weights(np.atleast_3d(weights))
    return (np.float32(integers) * scales[:, None, None]).reshape(weights.shape)


def convolve_quantised(frames, layer):
    weights, weight_scales = quantise_weights(layer.weights)
    scaled, scales = scale_rows(frames, min(32767, (2**31 - 1) // (127 * frames.shape[1])))
    values = np.rint(scaled).astype(np.int64)
    totals = sum(
        (values[rows] @ weights[:, :, tap].T).astype(np.float32) * scales[rows, None]
        for tap, rows in enumerate(_list_tap_rows(frames, layer))
    )
    return _add_bias_and_residual(totals * weight_scales, frames, layer)


def convolve_float(frames, layer):
    totals = sum(
        frames[rows].astype(float) @ layer.weights[:, :, tap].T
        for tap, rows in enumerate(_list_tap_rows(frames, layer))
    )
    return _add_bias_and_residual(totals, frames, layer)


def apply_causal_stack(frames, layers):
    for layer in layers:
        frames = convolve_quantised(np.pad(frames, ((layer.span, 0), (0, 0))), layer)
    return frames


def _list_tap_rows(frames, layer):
    frame_count = max(0, len(frames) - layer.span)
    return [slice(start, start + frame_count) for start in range(0, layer.span + 1, layer.dilation)]


def _add_bias_and_residual(totals, frames, layer):
    outputs = np.maximum(totals + layer.bias, 0 if layer.relu else -np.inf)
    return outputs + (frames[layer.span - layer.ahead :][: len(outputs)] if layer.residual else 0)
