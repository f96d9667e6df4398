"""Fits the verifier's perceptron to examples."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from training.verifier.labels import KEY, RIVAL
from training.verifier.streams import Example

HIDDEN_SIZES = 64, 32
EPOCH_COUNT, BATCH_SIZE = 6, 512
LEARNING_RATE, WEIGHT_DECAY, DROPOUT, INPUT_NOISE = 4e-3, 0.3, 0.1, 0.2
MASKED = -1e4

Layers = list[tuple[NDArray[np.float32], NDArray[np.float32]]]


def stack_examples(examples: Sequence[Example]) -> list[Tensor]:
    inputs, *labels = zip(*examples, strict=True)
    return [torch.from_numpy(np.array(inputs, np.float32)), *map(torch.tensor, labels)]


def compute_loss(logits: Tensor, labels: Sequence[Tensor]) -> Tensor:
    """`labels` are the examples' other fields. Only a key's omission is scored, or used."""
    has_key, has_rival, categories, has_omission, weights = labels
    is_absent = torch.zeros_like(logits[:, :-1], dtype=torch.bool)
    is_absent[:, KEY], is_absent[:, RIVAL] = ~has_key, ~has_rival
    is_possible = ~is_absent.gather(1, categories[:, None])[:, 0]
    losses = functional.cross_entropy(
        logits[:, :-1].masked_fill(is_absent, MASKED), categories, reduction="none"
    )
    omission_loss = functional.binary_cross_entropy_with_logits(
        logits[:, -1], has_omission.float(), (categories == KEY).float()
    )
    return (losses * is_possible * weights).mean() + omission_loss


def measure_loss(layers: Layers, examples: Sequence[Example]) -> float:
    values, *labels = stack_examples(examples)
    for index, (matrix, bias) in enumerate(layers):
        values = (values.relu() if index else values) @ torch.from_numpy(matrix) + torch.from_numpy(
            bias
        )
    return compute_loss(values, labels).item()


def fit_layers(examples: Sequence[Example], sharpness: float = 1.0) -> Layers:
    """Return each layer's (inputs x outputs, bias). `sharpness` multiplies the logits."""
    inputs, *labels = stack_examples(examples)
    mean, deviation = inputs.mean(0), inputs.std(0) + 0.05
    inputs = (inputs - mean) / deviation
    sizes = inputs.shape[1], *HIDDEN_SIZES, RIVAL + 2
    linears = [nn.Linear(*pair) for pair in pairwise(sizes)]
    model = nn.Sequential(linears[0])
    for linear in linears[1:]:
        model += nn.Sequential(nn.ReLU(), nn.Dropout(DROPOUT), linear)
    batches = [
        part for _ in range(EPOCH_COUNT) for part in torch.randperm(len(inputs)).split(BATCH_SIZE)
    ]
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, len(batches))
    for rows in batches:
        noisy = inputs[rows] + INPUT_NOISE * torch.randn(len(rows), sizes[0])
        optimiser.zero_grad()
        torch.autograd.backward(compute_loss(model(noisy), [part[rows] for part in labels]))
        optimiser.step()
        schedule.step()
    with torch.no_grad():  # the first layer standardises its own inputs
        linears[-1].weight.mul_(sharpness)
        linears[-1].bias.mul_(sharpness)
        linears[0].weight.div_(deviation)
        linears[0].bias.sub_(linears[0].weight @ mean)
    return [
        (linear.weight.numpy(force=True).T.copy(), linear.bias.numpy(force=True))
        for linear in linears
    ]
