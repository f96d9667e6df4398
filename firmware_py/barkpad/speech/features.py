"""The Bark energies and embeddings of whole recordings."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from barkpad.audio.clip import Clip
from barkpad.audio.resample import resample
from barkpad.speech.bark import (
    HOP_S,
    WIDEBAND_SAMPLE_RATE,
    FeatureMatrix,
    apply_band_limit,
    compute_bark_energies,
    get_analysis_rate,
)
from barkpad.speech.encoder import LOOKAHEAD_FRAMES, STRIDE, Encoder, EncoderOutput
from barkpad.speech.endpointer import find_loudest_word
from barkpad.speech.levels import compute_clip_levels, compute_encoder_inputs, compute_speech_powers

MARGIN_FRAMES = 4  # Bark frames of silence round a clip, so that a tightly cut word has an onset
# The weights are trained for these values.
TEMPLATE_MARGIN_FRAMES = 1  # the encoder's frames on each side of a word
_MIN_FRAME_WEIGHT = 0.05


class WordFeatures(NamedTuple):
    """The loudest word of a clip. If it has no speech, all but `energies` are empty."""

    energies: FeatureMatrix  # of the whole clip, with its margins
    span: slice  # of the word in `energies`
    embeddings: FeatureMatrix  # of the word, with TEMPLATE_MARGIN_FRAMES
    weights: NDArray[np.float32]  # how much each embedding counts in a match


@dataclass(frozen=True, eq=False)
class CachedClip(Clip):
    """A clip that is enrolled many times over, and so caches its features by analysis rate."""

    features: dict[int, WordFeatures] = field(default_factory=dict)


def compute_clip_energies(clip: Clip, margin_frames: int = MARGIN_FRAMES) -> FeatureMatrix:
    """Return the clip's Bark energies, with `margin_frames` of silence at both ends."""
    clip = resample(clip, get_analysis_rate(clip.rate))
    hop, count = round(HOP_S * clip.rate), len(clip.samples)
    margin = margin_frames * hop
    # Silence is the clip's own rest level, or a DC offset would click.
    padded = np.full(
        max(count + 2 * margin, 2 * hop), clip.samples.sum() / max(count, 1), np.float32
    )
    padded[margin : margin + count] = clip.samples
    return compute_bark_energies(padded, clip.rate)


def encode_clip(energies: FeatureMatrix) -> tuple[EncoderOutput, NDArray[np.float32]]:
    """Return the encoder's output, with its lookahead undone, and each frame's speech power."""
    padding = LOOKAHEAD_FRAMES * STRIDE + len(energies) % STRIDE
    energies = np.concatenate([energies, np.zeros((padding, energies.shape[1]), np.float32)])
    levels = compute_clip_levels(energies)
    output = Encoder().feed(compute_encoder_inputs(energies, levels))
    powers = compute_speech_powers(energies, levels).reshape(-1, STRIDE).sum(1)
    return EncoderOutput(*(part[LOOKAHEAD_FRAMES:] for part in output)), powers[:-LOOKAHEAD_FRAMES]


def compute_frame_weights(weight_logits: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return how much each frame of a template counts in a match."""
    return np.asarray(np.logaddexp(weight_logits, 0) + _MIN_FRAME_WEIGHT, np.float32)


def compute_embeddings(clip: Clip) -> FeatureMatrix:
    """Return a row for each `encoder.FRAME_S` of the clip, to be compared by cosine distance."""
    margin = MARGIN_FRAMES // STRIDE
    return encode_clip(compute_clip_energies(clip))[0].embeddings[margin:-margin]


def compute_word_embeddings(clip: Clip, rate: int = WIDEBAND_SAMPLE_RATE) -> FeatureMatrix:
    """Return the embeddings of the clip's loudest word, without margins; none if it is silent."""
    embeddings = extract_word_features(clip, rate).embeddings
    return embeddings[TEMPLATE_MARGIN_FRAMES:-TEMPLATE_MARGIN_FRAMES]


def extract_word_features(clip: Clip, rate: int) -> WordFeatures:
    """Encode the clip in only those bands that sound analysed at `rate` Hz has."""
    cache = clip.features if isinstance(clip, CachedClip) else {}
    if rate not in cache:
        cache[rate] = compute_word_features(compute_clip_energies(clip), rate)
    return cache[rate]


def compute_word_features(energies: FeatureMatrix, rate: int) -> WordFeatures:
    """Find and encode the loudest word in a recording's `energies`, in the bands of `rate` Hz."""
    output, powers = encode_clip(apply_band_limit(energies, rate))
    word = find_loudest_word(output.vad_logits, powers)
    margin = TEMPLATE_MARGIN_FRAMES if word.stop else 0
    frames = np.arange(word.start - margin, word.stop + margin).clip(0, len(powers) - 1)
    weights = compute_frame_weights(output.weight_logits[frames])
    span = slice(word.start * STRIDE, word.stop * STRIDE)
    return WordFeatures(energies, span, output.embeddings[frames], weights)
