"""Decodes CTC posteriors, a frame at a time, into segments with all their likely readings.

Segments are independent, so the posterior of an entry is the product of one hypothesis from each.
"""

import heapq
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

BLANK, UNKNOWN, FIRST_LABEL = 0, 1, 2  # token indices; label i of a head is FIRST_LABEL + i


@dataclass(frozen=True)
class SearchConfig:
    min_posterior: float = 0.002  # a less likely token is not followed
    sure_posterior: float = 0.95  # a reading this likely needs no further frame
    blank_posterior: float = 0.9  # over which a frame counts as blank
    # Between two tokens of one label. With fewer blanks, they are one word's diffuse spike.
    min_repeat_gap_frames: int = 3
    max_segment_frames: int = 10
    beam_size: int = 12


CONFIG = SearchConfig()

Tokens = tuple[int, ...]


class Hypothesis(NamedTuple):
    posterior: float  # over all of its alignments
    tokens: Tokens  # empty if nothing was said


class Segment(NamedTuple):
    """A run of frames that are not surely blank."""

    hypotheses: list[Hypothesis]  # the likeliest first
    peak_frame: int  # the least likely to be blank


class CtcDecoder:
    """A prefix beam search that starts afresh after each segment."""

    def __init__(self) -> None:
        # For each prefix, the posterior of its paths by their number of trailing blanks. The last
        # counts all those that are long enough for the same token to be a new word.
        self._beam: dict[Tokens, list[float]] = {(): [0.0] * CONFIG.min_repeat_gap_frames + [1.0]}
        self._previous_token = BLANK  # of the last segment, whose spike may go on into this one
        self._frame_count = self._blank_count = 0
        self._peak = 1.0, 0

    @property
    def has_pending_tokens(self) -> bool:
        return self._frame_count > 0

    def add_frame(self, frame: int, posteriors: NDArray[np.float32]) -> Segment | None:
        """Return the segment that `frame`, with these token `posteriors`, completes, if any."""
        blank = posteriors.item(BLANK)
        if not self._frame_count and blank > 1 - CONFIG.min_posterior:
            *recent, nearly_free, free = self._beam[()]
            self._beam[()] = [0.0, *recent, nearly_free + free]
            return None
        tokens = (posteriors[1:] > CONFIG.min_posterior).nonzero()[0] + 1
        self._extend_beam(blank, [*zip(tokens.tolist(), posteriors[tokens].tolist(), strict=True)])
        self._frame_count += 1
        self._blank_count = self._blank_count + 1 if blank > CONFIG.blank_posterior else 0
        self._peak = min(self._peak, (blank, frame)) if self._frame_count > 1 else (blank, frame)
        prefix, paths = next(iter(self._beam.items()))
        is_complete = (
            self._blank_count >= (1 if prefix else CONFIG.min_repeat_gap_frames)
            or (prefix and sum(paths) >= CONFIG.sure_posterior)
            or self._frame_count >= CONFIG.max_segment_frames
        )
        return self.flush() if is_complete else None

    def flush(self) -> Segment | None:
        """End the segment in progress, if there is one."""
        if not self._frame_count:
            return None
        weights = {prefix: sum(paths) for prefix, paths in self._beam.items()}
        total = sum(weights.values())
        hypotheses = [
            Hypothesis(weight / total, prefix) for prefix, weight in weights.items() if weight
        ]
        prefix, paths = next(iter(self._beam.items()))
        self._previous_token = prefix[-1] if prefix else self._previous_token
        self._beam, self._frame_count = {(): [posterior / sum(paths) for posterior in paths]}, 0
        return Segment(hypotheses, self._peak[1])

    def _extend_beam(self, blank: float, tokens: list[tuple[int, float]]) -> None:
        state_count = CONFIG.min_repeat_gap_frames + 1
        beam: defaultdict[Tokens, list[float]] = defaultdict(lambda: [0.0] * state_count)
        for prefix, paths in self._beam.items():
            total, own = sum(paths), beam[prefix]
            for blank_count, posterior in enumerate(paths, 1):
                own[min(blank_count, state_count - 1)] += posterior * blank
            last_token = prefix[-1] if prefix else self._previous_token
            for token, posterior in tokens:
                if token == last_token:
                    own[0] += (total - paths[-1]) * posterior
                beam[(*prefix, token)][0] += (
                    paths[-1] if token == last_token else total
                ) * posterior
        self._beam = dict(heapq.nlargest(CONFIG.beam_size, beam.items(), lambda item: sum(item[1])))
