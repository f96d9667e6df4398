"""Measures the input level for `barkpad watch`, `enroll` and `doctor`."""

import math
from dataclasses import dataclass

from barkpad.audio.clip import Samples
from barkpad.events import Level
from barkpad.recognition.pipeline import RecognitionPipeline


@dataclass(frozen=True)
class LevelMeterConfig:
    interval_s: float = 0.1
    redacted_interval_s: float = 1.0  # PIN mode reports only the noise floor
    min_peak_db: float = -120.0


class LevelMeter:
    def __init__(
        self, pipeline: RecognitionPipeline, config: LevelMeterConfig = LevelMeterConfig()
    ) -> None:
        self._pipeline, self._config = pipeline, config
        self._elapsed_s = self._peak = 0.0

    def feed(self, samples: Samples, is_redacted: bool) -> list[Level]:
        """Return a Level event if `samples` complete a reporting interval."""
        pipeline, config = self._pipeline, self._config
        self._peak = max(self._peak, float(abs(samples).max(initial=0.0)))
        self._elapsed_s += len(samples) / pipeline.rate
        if self._elapsed_s < (config.redacted_interval_s if is_redacted else config.interval_s):
            return []
        peak_db = round(20 * math.log10(self._peak + 10 ** (config.min_peak_db / 20)), 1)
        self._elapsed_s = self._peak = 0.0
        return [Level(pipeline.floor_db, pipeline.level_db, peak_db)]
