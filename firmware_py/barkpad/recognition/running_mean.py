"""What a stream's recent sounds were like. Times are the encoder's frame numbers."""

import math
from collections.abc import Sequence

from barkpad.speech.encoder import FRAME_S

_MIN_WEIGHT = 0.001


class RunningMean:
    """A weighted mean of recent sounds' values, in which older ones count for less.

    `memory` is the number of sounds that it averages, and their half-life in seconds.
    """

    def __init__(self, size: int, memory: tuple[float, float]) -> None:
        self._sound_count, self._half_life_s = memory
        self._means, self._weight, self._frame = [0.0] * size, 0.0, 0

    def add_values(self, values: Sequence[float], weight: float, frame: int) -> None:
        if weight > _MIN_WEIGHT:
            self._weight = self._get_weight(frame) * (1 - weight / self._sound_count) + weight
            self._frame, fraction = frame, weight / self._weight
            self._means = [
                mean + fraction * (value - mean)
                for mean, value in zip(self._means, values, strict=True)
            ]

    def compare_values(self, values: Sequence[float], frame: int) -> list[float]:
        """Return the means' certainty (0-1), then each of `values` less its mean, times that.

        All are 0 if `values` is empty.
        """
        weight = self._get_weight(frame)
        certainty = weight / (weight + 1) * bool(values)
        pairs = zip(values or self._means, self._means, strict=True)
        return [certainty, *(certainty * (value - mean) for value, mean in pairs)]

    def _get_weight(self, frame: int) -> float:
        return self._weight * math.pow(0.5, (frame - self._frame) * FRAME_S / self._half_life_s)
