"""Enrolled voices, or the built-in English one, ready to decode streams and recordings."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from barkpad import dtw
from barkpad.audio.clip import Clip
from barkpad.events import Reason
from barkpad.recognition.decoder import DecodedWord, OnlineDecoder
from barkpad.recognition.english_head import EnglishHead
from barkpad.recognition.head import Head
from barkpad.recognition.key_head import KeyHead
from barkpad.recognition.loudness import Loudness
from barkpad.recognition.phones import SpelledWord
from barkpad.recognition.spelling import load_phone_head, load_phone_indices
from barkpad.recognition.strictness import THRESHOLDS
from barkpad.recognition.strictness import Strictness as Strictness
from barkpad.recognition.takes import Take
from barkpad.recognition.templates import get_common_rate, load_templates
from barkpad.recognition.variants import WARPING
from barkpad.speech.bark import (
    WIDEBAND_SAMPLE_RATE,
    FeatureMatrix,
    apply_band_limit,
    get_analysis_rate,
)
from barkpad.speech.encoder import Encoder
from barkpad.speech.features import compute_clip_energies, compute_word_embeddings
from barkpad.speech.gate import EnergyGate
from barkpad.speech.quality import is_clipped, is_noisy


@dataclass(frozen=True)
class RecognitionResult:
    """`key` is None if the word was refused, and `best` too if there was no speech."""

    key: str | None
    best: str | None
    confidence: float
    reason: Reason | None


def refine_reason(reason: Reason, clip: Clip) -> Reason:
    """Return a fault in the refused word's `clip`, if it has one, and otherwise `reason`.

    TOO_LONG stays, since such a sound may hold several keys and one `delete` must not remove it.
    """
    if reason in (Reason.IGNORED, Reason.TOO_LONG):
        return reason
    if is_clipped(clip.samples):
        return Reason.CLIPPED
    return Reason.TOO_NOISY if is_noisy(compute_clip_energies(clip, 0)) else reason


class Recogniser:
    """Recognises the voice in `takes` and those in `others`; with `takes` None, anyone's English.

    Templates are built here, or read from the file `cache` if it holds those of the same takes.
    Unless `replaced_labels` is None, the built-in words with any other label are recognised too.
    So are the `spelled_words` whose labels are not already keys.
    """

    def __init__(
        self,
        takes: Sequence[Take] | None,
        strictness: Strictness = "normal",
        *,
        others: Sequence[Sequence[Take]] = (),
        cache: Path | None = None,
        replaced_labels: Collection[str] | None = None,
        spelled_words: Sequence[SpelledWord] = (),
    ) -> None:
        self._people = [] if takes is None else [takes, *others]
        self._takes = [take for person in self._people for take in person]
        self._cache = cache
        self._replaced_labels = replaced_labels or ()
        self.has_built_in_words = takes is None or replaced_labels is not None
        self._min_score = THRESHOLDS[strictness].key
        self._heads: dict[int, Head] = {}
        self._take_embeddings: dict[int, list[FeatureMatrix]] = {}
        self.rate = get_common_rate(self._takes) if self._people else WIDEBAND_SAMPLE_RATE
        key_labels = self.prepare(self.rate).key_labels
        self.spelled_words = [word for word in spelled_words if word.label not in key_labels]
        self.labels = [*key_labels, *(word.label for word in self.spelled_words)]
        if self.spelled_words:
            self.prepare_spelling()

    def prepare(self, source_rate: int) -> Head:
        """Return the head for input at `source_rate` Hz, in the bands that the takes have too."""
        rate = min(self.rate, get_analysis_rate(source_rate)) if self._people else self.rate
        if rate not in self._heads:
            cache = self._cache if rate == self.rate else None
            templates = load_templates(self._people, rate, cache) if self._people else []
            self._heads[rate] = (
                EnglishHead(templates, self._replaced_labels)
                if self.has_built_in_words
                else KeyHead(templates)
            )
        return self._heads[rate]

    def prepare_spelling(self) -> None:
        """Load the weights that spelled words need, so that decoding them reads no file."""
        load_phone_indices()
        if not self.has_built_in_words:
            load_phone_head()

    def create_decoder(self, source_rate: int, loudness: Loudness) -> OnlineDecoder:
        return OnlineDecoder(self.prepare(source_rate), self._min_score, loudness)

    def recognise(self, clip: Clip) -> RecognitionResult:
        """Decode one recording of one word, trimmed or not, as the daemon would."""
        gate, encoder, loudness = EnergyGate(), Encoder(), Loudness()
        decoder = self.create_decoder(clip.rate, loudness)
        decoder.set_spelled_words(self.spelled_words)
        energies = apply_band_limit(compute_clip_energies(clip, 0), self.rate)
        words: list[DecodedWord] = []
        for chunk in gate.feed(energies) + gate.flush():
            loudness.add_powers(chunk.first_frame, chunk.powers)
            words += decoder.feed(chunk, encoder.feed(chunk.inputs))
        if not words:
            return RecognitionResult(None, None, 0.0, Reason.TOO_SHORT)
        word = max(words, key=lambda word: word.confidence)
        reason = word.reason or (Reason.TOO_LONG if len(words) > 1 else None)
        reason = reason and refine_reason(reason, clip)
        confidence = word.confidence if len(words) == 1 else 0.0
        return RecognitionResult(None if reason else word.label, word.label, confidence, reason)

    def compute_take_distances(self, clip: Clip) -> list[float]:
        """Return the DTW distance from the clip's word to each take; inf where either is silent."""
        rate = min(self.rate, get_analysis_rate(clip.rate))
        if rate not in self._take_embeddings:
            self._take_embeddings[rate] = [
                compute_word_embeddings(take.clip, rate) for take in self._takes
            ]
        word = compute_word_embeddings(clip, rate)
        return [
            dtw.distance(word, take, **WARPING) if len(word) and len(take) else math.inf
            for take in self._take_embeddings[rate]
        ]
