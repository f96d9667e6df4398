"""The encoder: a small causal network that describes the nearest voice, 25 times a second.

`training/model/encoder.py` is the same computation in PyTorch.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from barkpad.kernel import Convolution, ConvolutionStack
from barkpad.kernel.blocks import Floats, Weights, load_linear
from barkpad.speech.bark import HOP_S, FeatureMatrix
from barkpad.speech.levels import INPUT_SIZE
from barkpad.speech.weights import open_weights

STRIDE = 2  # Bark frames in one of the encoder's frames
FRAME_S = STRIDE * HOP_S
LOOKAHEAD_FRAMES = 3  # an embedding and a VAD logit describe the frame this long before them
EMBEDDING_SIZE = 96


class EncoderOutput(NamedTuple):
    """Each array has a row, or a value, for each frame."""

    hidden: FeatureMatrix  # the last layers' activations, which both heads read
    embeddings: FeatureMatrix  # compared by cosine
    weight_logits: Floats  # how much a frame counts in a template
    vad_logits: Floats  # speech of the nearest voice
    context: FeatureMatrix  # for the key head


@lru_cache(maxsize=256)  # the decoder calls it several times for each frame
def count_frames(duration_s: float) -> int:
    """Return the number of the encoder's frames in `duration_s` seconds."""
    return round(duration_s / FRAME_S)


def _load_stack(weights: Weights, prefix: str) -> ConvolutionStack:
    """Every layer but the first is rectified and residual."""
    timings = zip(weights[f"{prefix}.dilations"], weights[f"{prefix}.lookaheads"], strict=True)
    return ConvolutionStack(
        [
            Convolution(
                weights[f"{prefix}.layers.{index}.weight"],
                weights[f"{prefix}.layers.{index}.bias"],
                int(dilation),
                int(lookahead),
                relu=index > 0,
                residual=index > 0,
            )
            for index, (dilation, lookahead) in enumerate(timings)
        ]
    )


@cache
def load_layers() -> tuple[ConvolutionStack, ConvolutionStack, Convolution]:
    """Return the base, which runs at the Bark frame rate, the top, and the output layer."""
    with open_weights() as weights:
        base, top = _load_stack(weights, "encoder.base"), _load_stack(weights, "encoder.top")
        return base, top, load_linear(weights, "encoder.output")


class Encoder:
    """One stream's state. How the stream is cut into calls changes no result."""

    def __init__(self) -> None:
        self._base, self._top, self._output_layer = load_layers()
        self._base_history = self._base.create_history()
        self._top_history = self._top.create_history()

    def feed(self, inputs: FeatureMatrix) -> EncoderOutput:
        """`inputs` is a positive multiple of STRIDE rows from `compute_encoder_inputs`."""
        input_pairs = inputs.reshape(-1, STRIDE * INPUT_SIZE)
        base_pairs = self._base.apply(inputs, self._base_history).reshape(len(input_pairs), -1)
        top = self._top.apply(np.concatenate([input_pairs, base_pairs], 1), self._top_history)
        hidden = np.concatenate([base_pairs, top], 1)
        outputs = self._output_layer(hidden)
        embeddings, others = outputs[:, :EMBEDDING_SIZE], outputs[:, EMBEDDING_SIZE:]
        return EncoderOutput(hidden, embeddings, others[:, 0], others[:, 1], others[:, 2:])
