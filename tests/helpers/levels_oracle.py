"""The level follower in plain numpy, looking back over the whole stream at each frame."""

import numpy as np

from barkpad.kernel.binding import lib

LEVEL_SETTINGS = {
    "silence": 1e-12,
    "audible": 1e-9,
    "smoothing": 0.25,
    "over_floor": 8.0,
    "peak_decay": 0.97,
    "background_up": 1.05,
    "background_down": 0.9,
    "weak_ratio": 0.05,
    "activity_rate": 0.02,
    "opening_frames": 10,
    "block_frames": 15,
}


def make_burst_energies(rng):
    """Sounds of several levels in noise that jumps halfway, after some digital silence."""
    levels = np.repeat(rng.choice([1, 1, 1, 30, 1e3, 1e5], 40), 10) + np.repeat([0, 20], 200)
    levels[:5] = 0
    return (1e-7 * levels[:, None] * rng.exponential(size=(400, lib.BP_BANDS))).astype(np.float32)


def compute_levels(energies, **settings):
    """A row of `bp_levels` for each frame."""
    powers = energies.astype(float) + settings["silence"]
    smooth, rows, peak, background, was_above_floor = [powers[0]], [], 0, 0, False
    activity = np.zeros(2)
    for frame, power in enumerate(powers):
        smooth.append(smooth[-1] + settings["smoothing"] * (power - smooth[-1]))
        oldest_block = max(0, frame // settings["block_frames"] - lib.BP_FLOOR_BLOCKS + 1)
        floor = np.min(smooth[1 + oldest_block * settings["block_frames"] :], axis=0)
        level = power.sum()
        excess = (power - settings["over_floor"] * floor).reshape(-1, lib.BP_GROUP_BANDS).sum(1)
        is_opening = frame < settings["opening_frames"]
        is_above_floor = level > settings["audible"] and (is_opening or excess.max() > 0)
        rise = max(1, level / peak) if frame else 1
        peak = max(level, peak * settings["peak_decay"])
        background *= settings["background_up" if level > background else "background_down"]
        background = max(background, floor.sum())
        has_sound = level > settings["over_floor"] * floor.sum()
        flags = np.array([has_sound, has_sound and level < settings["weak_ratio"] * peak])
        activity += settings["activity_rate"] * (flags + settings["silence"] - activity)
        rows.append([*floor, peak, background, rise, *activity, is_above_floor and was_above_floor])
        was_above_floor = is_above_floor
    return np.array(rows)
