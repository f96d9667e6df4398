"""The verifier's network and the running means among its inputs."""

import math

import numpy as np
import pytest

from barkpad.recognition.running_mean import RunningMean
from barkpad.recognition.verifier import Verifier
from barkpad.speech.encoder import count_frames

HALF_LIFE_S = 10.0


@pytest.mark.parametrize(
    ("has_key", "has_rival", "expected"),
    [
        (True, True, (0.1, 0.2, 0.3, 0.4, 0.75)),
        (True, False, (1 / 6, 2 / 6, 3 / 6, 0, 0.75)),
        (False, False, (1 / 3, 2 / 3, 0, 0, 0.75)),
    ],
)
def test_verdict_is_a_softmax_over_the_candidates(has_key, has_rival, expected):
    hidden_layer = np.float32([[1, -1]]), np.zeros(2, np.float32)  # rectified to (1, 0)
    output_layer = np.log(np.float32([[1, 2, 3, 4, 3], [9, 1, 1, 1, 1]])), np.zeros(5, np.float32)
    verdict = Verifier([hidden_layer, output_layer]).verify_sound([1.0], has_key, has_rival)
    assert verdict == pytest.approx(expected)


def build_mean(*weighted_values):
    mean = RunningMean(1, (4, HALF_LIFE_S))
    for value, weight in weighted_values:
        mean.add_values([value], weight, 0)
    return mean


def test_running_mean_scales_the_difference_by_its_certainty():
    assert build_mean().compare_values([5.0], 0) == [0, 0]
    assert build_mean((3, 1)).compare_values([5.0], 0) == pytest.approx([0.5, 1])
    assert build_mean((3, 1)).compare_values([], 0) == [0, 0]


def test_running_mean_follows_recent_and_heavy_values():
    mean = build_mean(*[(0, 1)] * 20, *[(1, 1)] * 20, (100, 0))
    certainty, difference = mean.compare_values([1.0], 0)
    assert (certainty, difference) == pytest.approx((0.8, 0), abs=0.01)


def test_running_mean_loses_half_its_weight_in_each_half_life():
    certainty, _ = build_mean((3, 1)).compare_values([5.0], count_frames(HALF_LIFE_S))
    assert math.isclose(certainty, 0.5 / 1.5)
