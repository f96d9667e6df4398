"""The causal encoder: convolutions at the Bark frame rate, and then more at half of that."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.model.inputs import INPUT_SIZE

CHANNEL_COUNT, KERNEL_SIZE = 160, 3
BASE_DILATIONS = 1, 1, 1, 2, 6, 1, 16, 1, 3, 1, 2, 1
BASE_LOOKAHEADS = 1, 1, 1, 0, 0, 1, 0, 1, 0, 1, 0, 0  # of each layer, in Bark frames
TOP_DILATIONS = 1, 2, 4, 1, 8, 2
LOOKAHEAD_FRAMES = sum(BASE_LOOKAHEADS) // 2  # by which the embedding and the VAD logit lag
HIDDEN_SIZE = 3 * CHANNEL_COUNT  # two frames of the base, and one of the top
EMBEDDING_SIZE, CONTEXT_SIZE = 96, 16


class EncoderOutput(NamedTuple):
    """Each is rows x frames x values."""

    hidden: Tensor
    embeddings: Tensor  # of unit length
    weight_logits: Tensor  # how much a frame counts in a template
    vad_logits: Tensor
    context: Tensor  # for the key head


class ConvolutionStack(nn.Module):
    """Causal convolutions. All but the first, which has `first_width` taps, are residual."""

    def __init__(
        self, input_size: int, first_width: int, dilations: Sequence[int], lookaheads: Sequence[int]
    ) -> None:
        super().__init__()
        self.dilations, self.lookaheads = dilations, lookaheads
        self.layers = nn.ModuleList([nn.Conv1d(input_size, CHANNEL_COUNT, first_width)])
        self.layers += [
            nn.Conv1d(CHANNEL_COUNT, CHANNEL_COUNT, KERNEL_SIZE, dilation=dilation)
            for dilation in dilations[1:]
        ]

    def forward(self, inputs: Tensor) -> Tensor:
        """Map rows x frames x `input_size` to rows x frames x CHANNEL_COUNT."""
        frames: Tensor = inputs.mT
        for index, layer in enumerate(self.layers):
            span = (layer.get_parameter("weight").shape[2] - 1) * self.dilations[index]
            padded = functional.pad(frames, (span, 0))
            residual = padded.narrow(2, span - self.lookaheads[index], frames.shape[2])
            frames = residual + layer(padded).relu() if index else layer(padded)
        return frames.mT


def join_pairs(frames: Tensor) -> Tensor:
    """Halve the frame rate of rows x frames x values."""
    pairs: Tensor = frames.unflatten(1, (-1, 2)).flatten(2)
    return pairs


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # The base was distilled from Whisper. Training it on a few languages would narrow it.
        self.base = ConvolutionStack(INPUT_SIZE, KERNEL_SIZE, BASE_DILATIONS, BASE_LOOKAHEADS)
        self.base.requires_grad_(False)
        dilations = 1, *TOP_DILATIONS
        self.top = ConvolutionStack(
            2 * (INPUT_SIZE + CHANNEL_COUNT), 1, dilations, [0] * len(dilations)
        )
        self.output = nn.Linear(HIDDEN_SIZE, EMBEDDING_SIZE + 2 + CONTEXT_SIZE)

    def forward(self, inputs: Tensor) -> EncoderOutput:
        """Each output frame reads two input frames."""
        with torch.autocast("cuda", torch.bfloat16, enabled=inputs.is_cuda):
            base = join_pairs(self.base(inputs)).float()
            top = self.top(torch.cat([join_pairs(inputs), base], 2)).float()
        hidden = torch.cat([base, top], 2)
        embeddings, *others = self.output(hidden).split([EMBEDDING_SIZE, 1, 1, CONTEXT_SIZE], 2)
        return EncoderOutput(hidden, functional.normalize(embeddings, dim=-1), *others)
