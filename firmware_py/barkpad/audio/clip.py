"""The in-memory audio type, and the limits of supported audio."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]

MIN_RATE = 8_000
MAX_RATE = 384_000
MAX_SAMPLE = 65_536.0  # float files may exceed full scale; far above this, energies overflow


@dataclass(frozen=True, eq=False)
class Clip:
    """Mono float32 `samples`, with full scale at 1.0, at `rate` Hz."""

    samples: Samples
    rate: int

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.rate
