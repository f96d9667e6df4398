"""Turns streaming DTW against enrolled takes into posteriors, with weights that serve any key.

`native/key_head.c` runs it, and `training/model/key_head.py` is the same computation in PyTorch.
"""

from collections.abc import Sequence

import numpy as np

from barkpad.dtw.streaming import build_columns
from barkpad.kernel.key_head import (
    MAX_TAKES,
    KeyNetwork,
    KeyStream,
    PackedKeyHead,
    PackedTemplates,
)
from barkpad.recognition.adaptation import Adapter, l2_normalise
from barkpad.recognition.head import HeadOutput
from barkpad.recognition.templates import Template
from barkpad.recognition.verifier import Verifier, load_verifier
from barkpad.speech.bark import FeatureMatrix
from barkpad.speech.encoder import EncoderOutput
from barkpad.speech.weights import open_weights

# The weights are trained for these values.
WARP_COST = 0.064
MAX_COST, MAX_SQUARED_COST = 0.8, 0.68  # a worse match counts as these, so that it can be pruned
COST_OFFSET = 0.03
OUTLINE_POINTS, USUAL_TEMPLATE_FRAMES, MAX_TRAINED_FRAMES = 8, 14, 26
DILATIONS = 1, 3, 1, 6
HIDDEN_SCALE = 0.125
MAX_RIVAL_SCORE, MIN_PACE = 1.2, 0.223

_BEAM = 0.2
_HOMOPHONE_RATIO, _MAX_HOMOPHONE_VARIANCE, _MIN_HOMOPHONE_DISTANCE = 1.5, 0.15, 0.02
_MAX_UNPRUNED_KEYS = 64  # up to about here, scoring every key costs no more than selecting some
_SETTINGS = {
    "warp_cost": WARP_COST,
    "max_cost": MAX_COST,
    "max_squared_cost": MAX_SQUARED_COST,
    "cost_offset": COST_OFFSET,
    "max_rival_score": MAX_RIVAL_SCORE,
    "min_pace": MIN_PACE,
    "shortlist_size": 6,  # the coarse pass's nearest keys, which it makes active
    # Of those, so many are nearest to the latest frame alone. Unless a word's own key is active
    # while the word is spoken, the network gives an unknown word before it.
    "frame_shortlist_size": 2,
    "max_active_keys": 16,
    "min_replay_frames": 16,
}


def compress_cost(cost: FeatureMatrix) -> FeatureMatrix:
    score: FeatureMatrix = np.log(cost + np.float32(COST_OFFSET)) + 1
    return score


def compute_outline(templates: Sequence[Template]) -> FeatureMatrix:
    """Return the mean of a key's `templates` at OUTLINE_POINTS phases, flattened.

    The less they agree, the further its squared length falls short of 1.
    """
    phases = (np.arange(OUTLINE_POINTS) + 0.5) / OUTLINE_POINTS
    points = [take.embeddings[(phases * len(take.embeddings)).astype(int)] for take in templates]
    total: FeatureMatrix = l2_normalise(np.concatenate(points)).reshape(len(points), -1).sum(0)
    return total / np.float32(len(points) * OUTLINE_POINTS**0.5)


def describe_keys(keys: Sequence[Sequence[Template]]) -> tuple[FeatureMatrix, list[list[int]]]:
    """Return keys x (spread, mean spread, 1 / take count, log length), and pairs of homophones.

    Homophones are keys whose outlines differ by no more than the spread of their takes explains.
    """
    outlines = np.array([*map(compute_outline, keys)])
    counts = np.array([*map(len, keys)])
    squares = np.square(outlines).sum(1)
    variances = np.maximum(1 - squares, 0) * counts / np.maximum(counts - 1, 1)
    spreads = compress_cost(variances)
    lengths = [np.mean([min(len(t.weights), MAX_TRAINED_FRAMES) for t in takes]) for takes in keys]
    columns = [
        spreads,
        np.full_like(spreads, spreads.mean()),
        1 / np.minimum(counts, MAX_TAKES),
        np.log(np.array(lengths) / USUAL_TEMPLATE_FRAMES),
    ]
    errors = (
        _HOMOPHONE_RATIO * np.minimum(variances, _MAX_HOMOPHONE_VARIANCE) / counts
        + _MIN_HOMOPHONE_DISTANCE
    )
    distances = squares[:, None] + squares - 2 * outlines @ outlines.T
    homophones = np.argwhere(np.triu(distances < errors[:, None] + errors, 1)).tolist()
    return np.stack(columns, 1).astype(np.float32), homophones


def average_templates(templates: Sequence[Template]) -> Template:
    """Return the mean of one variant's `templates`, at half their frame rate."""
    length = max(sum(len(take.weights) for take in templates) // (2 * len(templates)), 1)
    phases = (np.arange(2 * length) + 0.5) / (2 * length)
    points = [(take, (phases * len(take.weights)).astype(int)) for take in templates]
    embeddings = l2_normalise(np.concatenate([take.embeddings[frames] for take, frames in points]))
    weights = np.concatenate([take.weights[frames] for take, frames in points])
    shape = len(templates), length, 2
    return templates[0]._replace(
        embeddings=embeddings.reshape(*shape, -1).sum((0, 2)),
        weights=weights.reshape(shape).sum((0, 2)),
    )


def pack_templates(templates: Sequence[Template]) -> PackedTemplates:
    columns = (build_columns(template.weights, MAX_COST, _BEAM) for template in templates)
    return PackedTemplates([template.embeddings for template in templates], columns)


def pack_coarse_templates(keys: Sequence[Sequence[Template]]) -> tuple[PackedTemplates, list[int]]:
    """Return a half-rate template for each variant in `keys`, and the index of each one's key."""
    variants: dict[tuple[int, int], list[Template]] = {}
    for key_index, takes in enumerate(keys):
        for index, take in enumerate(takes):
            variant = -1 - index if take.variant is None else take.variant
            variants.setdefault((key_index, variant), []).append(take)
    templates = [*map(average_templates, variants.values())]
    return pack_templates(templates), [key_index for key_index, _ in variants]


def load_network() -> KeyNetwork:
    with open_weights() as weights:
        return KeyNetwork(weights, "key_head", DILATIONS, HIDDEN_SCALE)


class KeyHead:
    """A key's `templates` may be of several pronunciations or people.

    With many keys, each frame scores only those that a coarse DTW has lately found nearest.
    """

    latency_frames = 2

    def __init__(self, templates: Sequence[Template]) -> None:
        self.takes: dict[str, list[Template]] = {}
        for template in templates:
            self.takes.setdefault(template.label, []).append(template)
        self.labels: Sequence[str] = sorted(self.takes)
        self.key_labels: Sequence[str] = self.labels
        self._verifier = load_verifier("keys")
        self.max_word_frames = max(len(template.embeddings) for template in templates)
        keys = [self.takes[label] for label in self.labels]
        descriptions, self.homophones = describe_keys(keys)
        self.packed = PackedKeyHead(
            _SETTINGS,
            load_network(),
            [*map(pack_templates, keys)],
            descriptions,
            self.homophones,
            pack_coarse_templates(keys) if len(keys) > _MAX_UNPRUNED_KEYS else None,
        )

    def get_verifier(self, label: str) -> Verifier:
        return self._verifier

    def create_scorer(self) -> "KeyScorer":
        return KeyScorer(self)


class KeyScorer:
    """One stream's state."""

    def __init__(self, head: KeyHead) -> None:
        self._head, self._adapter = head, Adapter()
        self.stream = KeyStream(head.packed)

    def score_frames(self, output: EncoderOutput) -> HeadOutput:
        return HeadOutput(
            *self.stream.score_frames(output.embeddings, output.context, output.hidden)
        )

    def adapt(self, label: str, posterior: float, frames: slice) -> None:
        if (word := self.stream.copy_embeddings(frames)) is None:
            return
        previous = dict(self._adapter.recent_templates)
        self._adapter.update(word, self._head.takes[label], posterior)
        self.stream.offset[:] = self._adapter.offset
        current = self._adapter.recent_templates
        for key in previous | current:
            if (template := current.get(key)) is not previous.get(key):
                packed = pack_templates([template]) if template else None
                self.stream.set_recent_template(self._head.labels.index(key), packed)
