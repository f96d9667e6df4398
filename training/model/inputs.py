"""The encoder's inputs for a batch: the twin of `levels.py` and `native/levels.c`."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

SILENCE, DYNAMIC_RANGE = 1e-15, 1e-7
SMOOTHING, BLOCK_FRAMES, BLOCK_COUNT = 0.18, 18, 5
PEAK_DECAY, ACTIVITY_RATE = 0.9954, 0.004
OVER_FLOOR, WEAK_RATIO = 10.0, 0.04
BACKGROUND_UP, BACKGROUND_DOWN, BACKGROUND_HISTORY_FRAMES = 1.04, 0.912, 200
HISTORY_FRAMES = BLOCK_FRAMES * BLOCK_COUNT
POP_FRAMES = 3
INPUT_SIZE = 69


class Levels(NamedTuple):
    """Each is rows x frames x values, or broadcasts to that."""

    floor: Tensor
    peak: Tensor
    background: Tensor  # a level that most frames exceed
    rise: Tensor
    activity: Tensor  # the recent share of frames with sound in them, and with weak sound


def compute_moving_average(values: Tensor, rate: float, initial: Tensor) -> Tensor:
    """Return the exponential average along dimension 1, which `initial` precedes."""
    steps = torch.arange(values.shape[1], device=values.device)
    kernel = (rate * (1 - rate) ** (steps[:, None] - steps).clamp(min=0)).tril()
    return kernel @ values + (1 - rate) ** (steps[:, None] + 1) * initial


def compute_floor(energies: Tensor) -> Tensor:
    frame_count = energies.shape[1]
    smoothed = compute_moving_average(energies, SMOOTHING, energies[:, :1])
    blocks = functional.pad(smoothed, (0, 0, 0, -frame_count % BLOCK_FRAMES), value=math.inf)
    running = blocks.unflatten(1, (-1, BLOCK_FRAMES)).cummin(2).values
    minima = torch.cat([energies[:, :1].expand(-1, BLOCK_COUNT - 1, -1), running[:, :-1, -1]], 1)
    earlier = minima.unfold(1, BLOCK_COUNT - 1, 1).amin(3)
    return torch.minimum(running, earlier[:, :, None]).flatten(1, 2)[:, :frame_count]


def compute_background(level: Tensor, floor: Tensor, is_cold: Tensor) -> Tensor:
    """`level` and `floor` are sums of the bands. Unless a row `is_cold`, its end precedes it."""
    count, frame_count = BACKGROUND_HISTORY_FRAMES, level.shape[1]
    level, floor = (torch.cat([part[:, -count:] * ~is_cold, part], 1) for part in (level, floor))
    values = [torch.zeros_like(level[:, 0])]
    for frame_level, frame_floor in zip(level.unbind(1), floor.unbind(1), strict=True):
        factor = torch.where(frame_level > values[-1], BACKGROUND_UP, BACKGROUND_DOWN)
        values.append(torch.maximum(values[-1] * factor, frame_floor))
    return torch.stack(values[-frame_count:], 1)


def compute_stream_levels(
    energies: Tensor, is_cold: Tensor, initial_peak: Tensor, activity_scale: Tensor
) -> Levels:
    """Unless a row `is_cold`, it follows sound like its own, whose peak was `initial_peak`.

    The last three arguments are rows x 1 x 1. `activity_scale` is the activity before the row, as
    a multiple of the row's own mean.
    """
    energies = energies + SILENCE
    history = torch.where(is_cold, energies[:, :1], energies[:, -HISTORY_FRAMES:])
    floor = compute_floor(torch.cat([history, energies], 1))[:, HISTORY_FRAMES:]
    level = energies.sum(2, keepdim=True)
    decay = torch.arange(level.shape[1] + 1, device=level.device)[:, None] * math.log(PEAK_DECAY)
    log_levels = torch.cat([torch.where(is_cold, level[:, :1], initial_peak), level], 1).log()
    log_peak = (log_levels - decay).cummax(1).values + decay
    peak, rise = log_peak[:, 1:].exp(), log_peak.diff(dim=1).clamp(min=0).exp()
    is_active = level > OVER_FLOOR * floor.sum(2, keepdim=True)
    flags = torch.cat([is_active, is_active & (level < WEAK_RATIO * peak)], 2).float()
    initial = flags.mean(1, keepdim=True) * activity_scale * ~is_cold
    background = compute_background(level, floor.sum(2, keepdim=True), is_cold)
    activity = compute_moving_average(flags, ACTIVITY_RATE, initial)
    return Levels(floor, peak, background, rise, activity)


def compute_take_levels(energies: Tensor) -> Levels:
    """A take has no floor, since it may be all word. Its loudest frames may be a pop."""
    peak = energies.sum(2, keepdim=True).topk(POP_FRAMES + 1, 1).values[:, -1:] + SILENCE
    floor, ones = torch.full_like(energies, SILENCE), torch.ones_like(energies[..., :1])
    return Levels(floor, peak, floor.sum(2, keepdim=True), ones, 0 * ones.expand(-1, -1, 2))


def compute_inputs(energies: Tensor, levels: Levels) -> Tensor:
    bands, floor, background = (
        (powers / levels.peak + DYNAMIC_RANGE).log()
        for powers in (energies, levels.floor, levels.background)
    )
    background_over_floor = (levels.background / levels.floor.sum(2, keepdim=True)).log()
    parts = [
        bands * 0.3 + 2.6,
        torch.tanh((bands - floor) * 0.2) * 2 - 0.7,
        background * 0.3 + 2.6,
        torch.tanh(background_over_floor * 0.3) * 3,
        levels.rise.log() * 0.3,
        levels.activity * 3,
    ]
    return torch.cat(parts, 2)
