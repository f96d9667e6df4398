"""Follows how a stream's voice differs from its takes: by room, microphone, or just today.

Nothing is stored, so each stream starts from the takes alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from barkpad import dtw
from barkpad.recognition.templates import Template
from barkpad.recognition.variants import WARPING
from barkpad.speech.bark import FeatureMatrix
from barkpad.speech.encoder import EMBEDDING_SIZE, count_frames


@dataclass(frozen=True)
class AdaptationConfig:
    min_offset_posterior: float = 0.7
    offset_prior_s: float = 1.0  # of speech with no offset, so that one word moves it little
    offset_memory_s: float = 6.0  # of speech, so that the next speaker is soon followed instead
    min_template_posterior: float = 0.9
    # The rest is an enrolled take's, so that a false accept cannot replace a key.
    spoken_fraction: float = 0.5
    max_recent_keys: int = 16


CONFIG = AdaptationConfig()


def l2_normalise(embeddings: FeatureMatrix) -> FeatureMatrix:
    normalised: FeatureMatrix = embeddings / (
        np.linalg.norm(embeddings, axis=1, keepdims=True) + 1e-9
    )
    return normalised


class Adapter:
    """One stream's adaptation.

    `offset` is to be subtracted from its unit embeddings. `recent_templates` holds, for each key
    that was lately recognised, one of its takes moved towards that word.
    """

    def __init__(self) -> None:
        self.offset: FeatureMatrix = np.zeros(EMBEDDING_SIZE, np.float32)
        self.recent_templates: dict[str, Template] = {}
        self._residual_sum, self._frame_count = self.offset.copy(), 0.0

    def update(self, word: FeatureMatrix, takes: Sequence[Template], posterior: float) -> None:
        """`word` is the unit embeddings of the key of `takes`, recognised with `posterior`."""
        if posterior < CONFIG.min_offset_posterior:
            return
        take = min(takes, key=lambda take: dtw.distance(word, take.embeddings, **WARPING))
        enrolled = l2_normalise(take.embeddings)
        spoken = dtw.warp(word, enrolled, **WARPING).astype(np.float32)
        similarities = np.einsum("fd,fd->f", spoken - self.offset, enrolled)
        decay = 1 - len(enrolled) / (len(enrolled) + count_frames(CONFIG.offset_memory_s))
        self._residual_sum = decay * self._residual_sum + spoken.sum(0) - similarities @ enrolled
        self._frame_count = decay * self._frame_count + len(enrolled)
        self.offset = self._residual_sum / (self._frame_count + count_frames(CONFIG.offset_prior_s))
        if posterior >= CONFIG.min_template_posterior:
            spoken = l2_normalise(spoken - self.offset)
            embeddings = enrolled + CONFIG.spoken_fraction * (spoken - enrolled)
            self.recent_templates.pop(take.label, None)
            self.recent_templates[take.label] = take._replace(embeddings=embeddings)
            if len(self.recent_templates) > CONFIG.max_recent_keys:
                del self.recent_templates[next(iter(self.recent_templates))]
