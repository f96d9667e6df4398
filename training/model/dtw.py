"""Subsequence DTW of rows against templates, with gradients along the best paths."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from training.model.encoder import EncoderOutput

TEMPLATE_FRAMES = 26
WARP_PENALTY = 0.064
MIN_FRAME_WEIGHT = 0.05


class Templates(NamedTuple):
    """Episodes x takes x frames. The frames are right-aligned, after padding of weight 0."""

    embeddings: Tensor
    weights: Tensor  # that sum to 1
    lengths: Tensor


class Matches(NamedTuple):
    """The best path that ends at each frame. Each is episodes x takes x rows x frames."""

    costs: Tensor  # the weighted mean cosine distance, with the penalties
    squared_costs: Tensor
    durations: Tensor
    frame_costs: Tensor  # to the nearest of the template's frames, whatever the path


def cut_templates(
    output: EncoderOutput, starts: Tensor, stops: Tensor, episode_count: int
) -> Templates:
    lengths = (stops - starts).clamp(1, TEMPLATE_FRAMES)
    offsets = torch.arange(-TEMPLATE_FRAMES, 0, device=starts.device)
    indices = (stops[:, None] + offsets).clamp(0, output.embeddings.shape[1] - 1)[..., None]
    embeddings = output.embeddings.take_along_dim(indices, 1)
    weights = functional.softplus(output.weight_logits.take_along_dim(indices, 1))[..., 0]
    weights = (weights + MIN_FRAME_WEIGHT) * (offsets >= -lengths[:, None])
    parts = embeddings, weights / weights.sum(1, keepdim=True), lengths
    return Templates(*(part.unflatten(0, (episode_count, -1)) for part in parts))


def match_templates(queries: Tensor, templates: Templates) -> Matches:
    """`queries` is episodes x rows x frames x values.

    Each template frame is matched once. The query advances by one frame or, at WARP_PENALTY, by
    none or two.
    """
    distances = 1 - torch.einsum("enjd,ertd->jenrt", templates.embeddings, queries)
    weights = templates.weights.permute(2, 0, 1)[..., None, None]
    totals, paths = find_paths(distances.detach(), weights.detach())
    path_distances = distances.gather(4, paths)
    weighted = weights * path_distances
    mean_costs = weighted.sum(0)
    first_frames = (TEMPLATE_FRAMES - templates.lengths)[None, ..., None, None]
    durations = paths[-1] - paths.take_along_dim(first_frames, 0)[0] + 1
    costs = mean_costs + (totals - mean_costs).detach()
    frame_costs = (distances + 9 * (weights == 0)).amin(0)
    return Matches(costs, (weighted * path_distances).sum(0), durations, frame_costs)


@torch.no_grad()
def find_paths(distances: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Return the totals, and the query frame for each template frame."""
    weighted, penalties = distances * weights, weights * WARP_PENALTY
    totals = torch.empty_like(distances)
    padded = functional.pad(torch.zeros_like(distances[0]), (2, 0), value=math.inf)
    moves = []
    for cost, penalty, total in zip(weighted, penalties, totals, strict=True):
        options = [padded[..., 2:] + penalty, padded[..., 1:-1], padded[..., :-2] + penalty]
        best, move = torch.stack(options).min(0)
        padded[..., 2:] = torch.add(best, cost, out=total)
        moves.append(move)
    frames = torch.arange(distances.shape[-1], device=distances.device).expand_as(distances[0])
    paths = [frames]
    for move in moves[:0:-1]:
        paths.append(paths[-1] - move.gather(-1, paths[-1]))
    return totals[-1], torch.stack(paths[::-1])
