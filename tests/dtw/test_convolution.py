import numpy as np
import pytest

from barkpad.kernel import Convolution, ConvolutionStack
from helpers import convolution_oracle as oracle


def test_convolution_equals_quantised_oracle(every_isa):
    rng = np.random.default_rng(1)
    for _ in range(80):
        layer = oracle.make_random_layer(rng)
        frames = oracle.make_random_frames(rng, layer)
        expected = oracle.convolve_quantised(frames, layer)
        np.testing.assert_array_equal(Convolution(*layer)(frames), expected, strict=True)


def test_quantisation_error_is_under_one_percent():
    rng = np.random.default_rng(2)
    layer = oracle.Layer(rng.normal(size=(160, 160, 3)), rng.normal(size=160), 2, 1, True, True)
    frames = rng.normal(size=(40, 160))
    expected = oracle.convolve_float(frames, layer)
    assert np.linalg.norm(Convolution(*layer)(frames) - expected) < 0.01 * np.linalg.norm(expected)


@pytest.mark.parametrize("input_count", [516, 517, 8192])
def test_full_scale_sums_do_not_overflow(every_isa, input_count):
    layer = Convolution(np.ones((1, input_count, 2)), [0])
    assert layer(-np.ones((2, input_count))).item() == pytest.approx(-2 * input_count)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_frame_affects_only_outputs_that_read_it(every_isa, value):
    frames = np.ones((8, 20))
    frames[4, 3] = value
    outputs = Convolution(np.ones((3, 20, 2)), np.zeros(3), relu=True)(frames)
    np.testing.assert_allclose(outputs[:, 0], [40, 40, 40, np.nan, np.nan, 40, 40], rtol=1e-6)


def test_stack_equals_oracle_for_any_block_sizes(every_isa):
    rng = np.random.default_rng(3)
    for _ in range(40):
        layers = oracle.make_random_stack(rng)
        frames = oracle.make_random_frames(rng, layers[0])
        stack = ConvolutionStack([Convolution(*layer) for layer in layers])
        history = stack.create_history()
        blocks = np.split(frames, np.sort(rng.integers(len(frames) + 1, size=rng.integers(12))))
        actual = np.concatenate([stack.apply(block, history) for block in blocks])
        np.testing.assert_array_equal(actual, oracle.apply_causal_stack(frames, layers))


def test_mismatched_shapes_are_rejected():
    layer = Convolution(np.ones((2, 3, 1)), np.ones(2))
    with pytest.raises(ValueError, match="residual"):
        Convolution(np.ones((2, 3, 1)), np.ones(2), residual=True)
    with pytest.raises(ValueError, match="ahead 3"):
        Convolution(np.ones((2, 3, 3)), np.ones(2), ahead=3)
    with pytest.raises(ValueError, match="bias"):
        Convolution(np.ones((2, 3, 1)), np.ones(3))
    with pytest.raises(ValueError, match="8193 inputs"):
        Convolution(np.ones((1, 8193, 1)), np.ones(1))
    with pytest.raises(ValueError, match="frames of 3 values"):
        layer(np.ones((5, 4)))
    with pytest.raises(ValueError, match="next one's inputs"):
        ConvolutionStack([layer, layer])
    with pytest.raises(ValueError, match="history has 4 bytes"):
        ConvolutionStack([layer]).apply(np.ones((5, 3)), np.zeros(1, np.float32))
