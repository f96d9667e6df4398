"""The arrays of one batch, while they are being filled in.

A row is 8 s of words. An episode is a random vocabulary: the takes of its keys, and some rows.
The episodes' rows come first, and rows for the English head alone follow.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from training.sampling.dataset import Word

ROW_FRAMES, TAKE_FRAMES = 400, 72  # at 50 frames a second
KEY_COUNT, TAKE_COUNT, ROWS_PER_EPISODE = 12, 4, 6
MAX_TARGETS = {"english": 48, "keys": 48, "phones": 128}

Arrays = dict[str, NDArray[Any]]


class Track:
    """Segments of the stored features, laid out in rows."""

    def __init__(self, row_count: int, frame_count: int) -> None:
        self.shape = row_count, frame_count
        self._segments: list[tuple[float, ...]] = []

    def add_segment(
        self,
        row: int,
        start: int,
        frame_count: int,
        source: tuple[float, float],
        gains_db: tuple[float, float],
        curvature: float = 0.0,
    ) -> None:
        """`source` and `gains_db` are the first and last frame's. `curvature` warps time."""
        self._segments.append((row, start, frame_count, *source, *gains_db, curvature))

    def render(self, name: str) -> Arrays:
        """Return each frame's source index (0 for none), its fraction, and its gain in dB."""
        positions, gains_db = np.zeros(self.shape), np.zeros(self.shape, np.float16)
        table = np.array(self._segments).reshape(-1, 8)
        counts = table[:, 2].astype(int)
        row, start, count, first, last, first_db, last_db, curvature = table.T.repeat(counts, 1)
        step = np.arange(len(row)) - (counts.cumsum() - counts).repeat(counts)
        phase = step / np.maximum(count - 1, 1)
        phase += curvature * phase * (1 - phase)
        column = (start + step).astype(int)
        is_inside = (column >= 0) & (column < self.shape[1])
        cells = row.astype(int)[is_inside], column[is_inside]
        positions[cells] = (first + (last - first) * phase)[is_inside]
        gains_db[cells] = (first_db + (last_db - first_db) * phase)[is_inside]
        indices = positions.astype(np.int32)
        fractions = (positions - indices).astype(np.float16)
        return {
            f"{name}.indices": indices,
            f"{name}.fractions": fractions,
            f"{name}.gains_db": gains_db,
        }


class Targets:
    """One head's CTC targets. Each token may be emitted only inside its window of output frames."""

    def __init__(self, row_count: int, max_length: int) -> None:
        self._max_length = max_length
        # A column is a token, its window's first frame, its last without a penalty, and its last.
        self._columns: list[list[list[int]]] = [[] for _ in range(row_count)]
        self._sequences: list[list[int]] = [[] for _ in range(row_count)]
        self.is_valid = np.ones(row_count, bool)

    def add_token(
        self, row: int, token: int, window: tuple[int, int, int], may_merge: bool = False
    ) -> None:
        """Unless `may_merge`, a repeated token shares a column, so CTC needs a blank between."""
        columns = self._columns[row]
        if columns and columns[-1][0] == token and columns[-1][3] >= window[0] and not may_merge:
            columns[-1][2:] = window[1:]
        else:
            columns.append([token, *window])
        self._sequences[row].append(len(columns))

    def render(self, name: str) -> Arrays:
        row_count = len(self._columns)
        columns = np.zeros((row_count, self._max_length, 4), np.int16)
        sequences = np.ones((row_count, self._max_length), np.int64)
        lengths = np.zeros(row_count, np.int64)
        for row, sequence in enumerate(self._sequences):
            self.is_valid[row] &= len(sequence) <= self._max_length
            if sequence and self.is_valid[row]:
                columns[row, : sequence[-1]] = self._columns[row]
                sequences[row, : len(sequence)], lengths[row] = sequence, len(sequence)
        arrays: Arrays = {
            "columns": columns,
            "sequences": sequences,
            "lengths": lengths,
            "is_valid": self.is_valid,
        }
        return {f"{name}.{suffix}": array for suffix, array in arrays.items()}


class SpokenWord(NamedTuple):
    """Frames `start` to `stop` of a row. `key_token` is None unless it is a key of the episode."""

    start: int
    stop: int
    word: Word
    key_token: int | None


class Batch:
    def __init__(
        self, episode_count: int, english_row_count: int, row_frames: int = ROW_FRAMES
    ) -> None:
        self.episode_count, self.row_frames = episode_count, row_frames
        episode_rows = episode_count * ROWS_PER_EPISODE
        self.row_count = row_count = episode_rows + english_row_count
        take_count = episode_count * KEY_COUNT * TAKE_COUNT
        self.tracks = {
            name: Track(row_count, row_frames) for name in ("speech", "talk", "ambience", "events")
        }
        self.tracks |= {name: Track(take_count, TAKE_FRAMES) for name in ("takes", "take_events")}
        self.targets = {name: Targets(row_count, length) for name, length in MAX_TARGETS.items()}
        self.spoken_words: list[list[SpokenWord]] = [[] for _ in range(row_count)]
        self.take_spans = np.zeros((take_count, 2), np.int64)  # (0, 0) for an absent take
        self.speech_spans = np.zeros((row_count, 2), np.int64)  # from the first word to the last
        self.is_speech = np.zeros((row_count, row_frames), bool)
        self.talk_labels = np.full((row_count, row_frames // 2), -1, np.int8)  # -1 is unlabelled
        self.has_talker = np.zeros(row_count, bool)  # in the background
        self.is_cold_start = np.zeros(row_count, bool)  # nothing was heard before the row
        self.is_narrowband = np.zeros(row_count, bool)
        # The row whose voice and microphone each row shares.
        self.voice_indices = np.arange(row_count)
        self.voice_indices[:episode_rows] -= self.voice_indices[:episode_rows] % ROWS_PER_EPISODE

    def render(self) -> Arrays:
        arrays = {
            name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        for name, track in self.tracks.items():
            arrays |= track.render(name)
        for name, targets in self.targets.items():
            arrays |= targets.render(name)
        return arrays
