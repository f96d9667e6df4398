"""The English head: word, talk and phone logits from the encoder's hidden frames."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.model.encoder import HIDDEN_SIZE
from training.tokens import FIRST_WORD, PHONES, WORDS

CHANNEL_COUNT, EXPANDED_SIZE, KERNEL_SIZE = 192, 384, 7
DILATIONS = 1, 2, 1
NORM_EPSILON = 1e-5


class EnglishOutput(NamedTuple):
    """Each is rows x frames x values."""

    token_logits: Tensor
    talk_logits: Tensor  # ordinary talk, rather than dictation
    phone_logits: Tensor


def normalise_rms(values: Tensor) -> Tensor:
    return functional.rms_norm(values, values.shape[-1:], eps=NORM_EPSILON)


class Block(nn.Module):
    """A causal depthwise convolution and a two-layer perceptron, added to the input."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.depthwise = nn.Parameter(torch.randn(CHANNEL_COUNT, 1, KERNEL_SIZE) * 0.25)
        self.expansion = nn.Linear(CHANNEL_COUNT, EXPANDED_SIZE)
        self.projection = nn.Linear(EXPANDED_SIZE, CHANNEL_COUNT)
        self.dropout = nn.Dropout(0.0)

    def forward(self, frames: Tensor) -> Tensor:
        # With each phase of the dilation in a column of an image, the layout stays channels-last
        # and the convolution is undilated, which is several times as fast.
        frame_count, span = frames.shape[1], (KERNEL_SIZE - 1) * self.dilation
        padded = functional.pad(frames, (0, 0, span, -frame_count % self.dilation))
        image = padded.unflatten(1, (-1, self.dilation)).permute(0, 3, 1, 2)
        image = functional.conv2d(image, self.depthwise[..., None], groups=CHANNEL_COUNT)
        mixed = image.permute(0, 2, 3, 1).flatten(1, 2)[:, :frame_count]
        hidden = self.expansion(normalise_rms(mixed)).relu()
        update: Tensor = self.dropout(self.projection(hidden))
        return frames + update


class BlockStack(nn.Module):
    """Blocks, and a linear layer whose outputs are split into `output_sizes`."""

    def __init__(self, dilations: Sequence[int], output_sizes: Sequence[int]) -> None:
        super().__init__()
        self.blocks = nn.Sequential(*map(Block, dilations))
        self.output = nn.Linear(CHANNEL_COUNT, sum(output_sizes))
        self._output_sizes = list(output_sizes)

    def forward(self, frames: Tensor) -> tuple[Tensor, ...]:
        hidden = self.blocks(frames)
        return hidden, *self.output(normalise_rms(hidden)).float().split(self._output_sizes, -1)


class EnglishHead(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        token_count = FIRST_WORD + len(WORDS)
        self.input = nn.Linear(HIDDEN_SIZE, CHANNEL_COUNT)
        self.stack = BlockStack(DILATIONS, (token_count, 1, 1 + len(PHONES)))
        with torch.no_grad():  # both blanks start out likely
            self.stack.output.bias[[0, token_count + 1]] = 5

    def forward(self, hidden: Tensor) -> EnglishOutput:
        with torch.autocast("cuda", torch.bfloat16, enabled=hidden.is_cuda):
            return EnglishOutput(*self.stack(self.input(hidden))[1:])
