"""Turns DTW matches into CTC logits. Its weights serve any key, so enrolling needs no training."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.model.dtw import TEMPLATE_FRAMES, Matches, Templates
from training.model.encoder import CONTEXT_SIZE, HIDDEN_SIZE, EncoderOutput

MAX_COST, MAX_SQUARED_COST = 0.8, 0.68  # a worse match counts as these, so that it can be pruned
COST_OFFSET = 0.03
OUTLINE_POINTS, USUAL_TEMPLATE_FRAMES = 8, 14
CHANNEL_COUNT, KERNEL_SIZE, DILATIONS = 32, 3, (1, 3, 1, 6)
KEY_FEATURE_COUNT = 15
HIDDEN_SCALE = 0.125  # so that one learning rate suits all the layers
MASKED = -1e4


class KeyOutput(NamedTuple):
    """Each is rows x frames x values."""

    log_posteriors: Tensor  # the blank, an unknown word, and each key
    talk_logits: Tensor  # ordinary talk, rather than dictation


def compress_cost(cost: Tensor) -> Tensor:
    return (cost.clamp(min=0) + COST_OFFSET).log() + 1


def average_present(values: Tensor, mask: Tensor, dimension: int) -> Tensor:
    return (values * mask).sum(dimension) / mask.sum(dimension).clamp(min=1)


@torch.no_grad()
def describe_keys(templates: Templates, has_take: Tensor) -> Tensor:
    """Return episodes x keys x (its takes' spread, all keys' spread, 1 / take count, length)."""
    lengths = templates.lengths[..., None]
    phases = (torch.arange(OUTLINE_POINTS, device=lengths.device) + 0.5) / OUTLINE_POINTS
    indices = TEMPLATE_FRAMES - lengths + (phases * lengths).long()
    outlines = templates.embeddings.take_along_dim(indices[..., None], 2)
    centroids = average_present(
        outlines.unflatten(1, has_take.shape[1:]), has_take[..., None, None], 2
    )
    counts = has_take.sum(2).clamp(min=1)
    variances = (1 - centroids.square().sum(3).mean(2)) * counts / (counts - 1).clamp(min=1)
    spreads = compress_cost(variances)
    mean_spread = average_present(spreads, has_take.any(2), 1)[:, None].expand_as(spreads)
    mean_lengths = average_present(templates.lengths.view_as(has_take), has_take, 2)
    log_lengths = (mean_lengths.clamp(min=1) / USUAL_TEMPLATE_FRAMES).log()
    return torch.stack([spreads, mean_spread, 1 / counts, log_lengths], 2)


def reduce_takes(matches: Matches, templates: Templates, has_take: Tensor) -> Tensor:
    """Return episodes x keys x rows x frames x features.

    Five are the nearest take's cost, squared cost and frame cost, and the mean take's cost and
    squared cost. Five are the best other key's, less those. The last is the nearest take's pace.
    """
    is_pruned = matches.costs >= MAX_COST
    squared_costs = torch.where(is_pruned, MAX_SQUARED_COST, matches.squared_costs)
    costs = [
        matches.costs.clamp(max=MAX_COST),
        squared_costs.clamp(max=MAX_SQUARED_COST),
        matches.frame_costs.clamp(max=MAX_COST),
    ]
    scores = compress_cost(torch.stack(costs, -1)).unflatten(1, has_take.shape[1:])
    mask = has_take[..., None, None, None]
    nearest, order = scores.masked_fill(~mask, 2).min(2)
    own = torch.cat([nearest, average_present(scores[..., :2], mask, 2)], -1)
    own = own.masked_fill(~mask.any(2), 2)
    ranked = own.topk(2, 1, largest=False).values
    rival = torch.where(own == ranked[:, :1], ranked[:, 1:], ranked[:, :1]).clamp(max=1.2)
    paces = (matches.durations / templates.lengths[..., None, None]).log().clamp(min=-1.5)
    paces = (paces * (1 - matches.costs.detach() / MAX_COST).clamp(min=0)).unflatten(
        1, has_take.shape[1:]
    )
    pace = paces.gather(2, order[:, :, None, ..., 0])[:, :, 0, ..., None]
    return torch.cat([own, rival - own, 4 * pace], -1)


class KeyHead(nn.Module):
    """Causal convolutions over each key's features, which also read their maximum over the keys."""

    def __init__(self) -> None:
        super().__init__()
        self.key_input = nn.Linear(KEY_FEATURE_COUNT, CHANNEL_COUNT)
        self.context_input = nn.Linear(CONTEXT_SIZE, CHANNEL_COUNT, bias=False)
        self.hidden_input = nn.Linear(HIDDEN_SIZE, CHANNEL_COUNT)
        self.own_layers = nn.ModuleList(
            nn.Linear(KERNEL_SIZE * CHANNEL_COUNT, CHANNEL_COUNT) for _ in DILATIONS
        )
        self.pooled_layers = nn.ModuleList(
            nn.Linear(CHANNEL_COUNT, CHANNEL_COUNT, bias=False) for _ in DILATIONS
        )
        self.key_output = nn.Linear(CHANNEL_COUNT, 1)
        self.other_output = nn.Linear(CHANNEL_COUNT + CONTEXT_SIZE, 2)  # blank, and unknown word
        # The talk logit, and a term of the blank's. Nothing else reads the encoder's hidden frames,
        # from which the head would learn the training words themselves.
        self.speech_output = nn.Linear(2 * CHANNEL_COUNT, 2)

    def forward(
        self, output: EncoderOutput, matches: Matches, templates: Templates, has_take: Tensor
    ) -> KeyOutput:
        """`has_take` is episodes x keys x takes."""
        dynamic = reduce_takes(matches, templates, has_take)
        static = describe_keys(templates, has_take)[:, :, None, None].expand(*dynamic.shape[:4], -1)
        # From here on, the dimensions are rows x keys x frames x values.
        features = torch.cat([dynamic, static], -1).transpose(1, 2).flatten(0, 1)
        is_absent = ~has_take.any(2).repeat_interleave(dynamic.shape[2], 0)[..., None, None]
        context, summary = (
            output.context.tanh(),
            self.hidden_input(output.hidden * HIDDEN_SCALE).relu(),
        )
        hidden = self.key_input(features) + self.context_input(context)[:, None]
        for own, pooled, dilation in zip(
            self.own_layers, self.pooled_layers, DILATIONS, strict=True
        ):
            padded = functional.pad(hidden, (0, 0, (KERNEL_SIZE - 1) * dilation, 0))
            taps = [padded.narrow(2, tap * dilation, hidden.shape[2]) for tap in range(KERNEL_SIZE)]
            maxima = hidden.masked_fill(is_absent, MASKED).amax(1, keepdim=True)
            hidden = hidden + (own(torch.cat(taps, -1)) + pooled(maxima)).relu()
        maxima = hidden.masked_fill(is_absent, MASKED).amax(1)
        blank, unknown = self.other_output(torch.cat([maxima, context], 2)).split(1, 2)
        talk, blank_term = self.speech_output(
            torch.cat([maxima.detach() * HIDDEN_SCALE, summary], 2)
        ).split(1, 2)
        key_logits = self.key_output(hidden).masked_fill(is_absent, MASKED)[..., 0].mT
        return KeyOutput(
            torch.cat([blank + blank_term, unknown, key_logits], 2).log_softmax(2), talk
        )
