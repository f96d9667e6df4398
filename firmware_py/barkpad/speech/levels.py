"""The levels of a stream, and its Bark energies against them: what the encoder reads.

Following the levels is all that runs while the room is quiet.
"""

import numpy as np
from numpy.typing import NDArray

from barkpad.kernel.levels import ACTIVITY, BACKGROUND, COLUMNS, FLOOR, PEAK, RISE, LevelFollower
from barkpad.speech.bark import BANDS, FeatureMatrix

INPUT_SIZE = 2 * BANDS + 5

_SILENCE = 1e-15
_POP_FRAMES = 3  # a recorder's pop may be far louder than the word
_DYNAMIC_RANGE = np.float32(1e-7)  # sound more than 70 dB under the peak is silence
_RUMBLE_BANDS = 3  # under 270 Hz, where a puff on the microphone is loud but hides no word
_NOISE_OVER_FLOOR = 4  # steady noise is seldom more than this many times its minimum
# The weights are trained for these values; `training/model/inputs.py` is this module's twin.
_SETTINGS = {
    "silence": _SILENCE,
    "audible": 1e-11,
    "smoothing": 0.18,
    "block_frames": 18,  # five blocks: the floor meets a fan within 1.8 s
    "over_floor": 10.0,  # in any four bands: 10 dB over their least power, so 6 over their mean
    "opening_frames": 35,  # a recording may begin in mid-word, with no floor to go by
    "peak_decay": 0.9954,  # 1 dB a second, so that a television stays far off between words
    "background_up": 1.04,  # with the next, it settles where 70% of frames are louder
    "background_down": 0.912,
    "weak_ratio": 0.04,  # of the peak
    "activity_rate": 0.004,  # a time constant of 5 s
}


def create_level_follower() -> LevelFollower:
    return LevelFollower(_SETTINGS)


def compute_clip_levels(energies: FeatureMatrix) -> FeatureMatrix:
    """Return the levels for a whole recording, whose peak is known but which may be all word."""
    levels = np.full((len(energies), COLUMNS), _SILENCE, np.float32)
    levels[:, PEAK] += np.sort(energies.sum(1))[-_POP_FRAMES - 1 :][0]
    levels[:, BACKGROUND] *= BANDS
    levels[:, RISE] = 1
    return levels


def compute_encoder_inputs(energies: FeatureMatrix, levels: FeatureMatrix) -> FeatureMatrix:
    """Return frames x INPUT_SIZE values, each scaled to about unit size.

    They are the bands and the background level, each under the peak and over the noise floor; the
    peak's rise; and the recent activity.
    """
    background = levels[:, BACKGROUND, None]
    parts = [energies, levels[:, FLOOR], background, background, levels[:, RISE, None]]
    ratios = np.concatenate(parts, 1)
    ratios[:, :-2] /= levels[:, PEAK, None]
    ratios[:, -2] /= levels[:, FLOOR].sum(1)
    logs = np.log(ratios + _DYNAMIC_RANGE)
    over_floor = np.tanh((logs[:, :BANDS] - logs[:, BANDS:-3]) * 0.2) * 2 - 0.7
    logs *= 0.3
    logs[:, :-2] += 2.6
    logs[:, BANDS:-3] = over_floor
    logs[:, -2] = np.tanh(logs[:, -2]) * 3
    return np.concatenate([logs, levels[:, ACTIVITY] * 3], 1)


def compute_speech_powers(energies: FeatureMatrix, levels: FeatureMatrix) -> NDArray[np.float32]:
    """Return each frame's power over the steady noise."""
    excess = np.maximum(energies - _NOISE_OVER_FLOOR * levels[:, FLOOR], 0)
    powers: NDArray[np.float32] = excess[:, _RUMBLE_BANDS:].sum(1)
    return powers
