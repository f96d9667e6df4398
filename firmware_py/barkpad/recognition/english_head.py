"""The built-in English voice: DTW against averaged templates, checked by a CTC head for English.

The templates find the words, and adapt to the speaker's accent. The head makes other mistakes than
they do, and tells dictation from ordinary talk.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from barkpad.kernel.blocks import BlockStack, load_linear
from barkpad.recognition.ctc import BLANK, FIRST_LABEL, UNKNOWN
from barkpad.recognition.head import HeadOutput, compute_softmax, discount_talk
from barkpad.recognition.key_head import KeyHead
from barkpad.recognition.takes import SLEEP, WAKE
from barkpad.recognition.templates import Template
from barkpad.recognition.verifier import Verifier, load_verifier
from barkpad.speech.bark import FeatureMatrix
from barkpad.speech.encoder import EncoderOutput, count_frames
from barkpad.speech.weights import open_weights

TEMPLATES_PATH = Path(__file__).with_name("english_templates.npz")

_DIGITS = "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"
# Any other word that the head knows, such as "twenty" or "enter", is its own label.
_LABELS = {word: str(digit) for digit, word in enumerate(_DIGITS)} | {
    "oh": "0",
    "niner": "9",
    "point": ".",
    "decimal": ".",
    "minus": "-",
    "negative": "-",
}
FILLER_PREFIX = "?"  # of the label of a template that is no key, but sounds like one
_REFUSED_LABELS = {WAKE, SLEEP}  # a stranger's "sleep" must not switch the keypad off
_MAX_WORD_FRAMES = 18


@dataclass(frozen=True)
class FusionConfig:
    delay_s: float = 0.12  # of the templates' tokens, since the CTC head gives its own later
    window_s: float = 0.32  # over which the head's posteriors are summed
    min_head_posterior: float = 0.02  # so that it cannot veto a sure match
    min_template_share: float = 0.002  # for each word, likewise
    oh_share: float = 0.25  # of the head's "oh" that is a zero; the rest is a hesitation
    max_and_delay_s: float = 1.2  # after "hundred" or "thousand"


CONFIG = FusionConfig()


def get_label(word: str) -> str:
    """Return the label that the English `word` adds to an entry."""
    return _LABELS.get(word, word)


def load_english_templates() -> list[Template]:
    with np.load(TEMPLATES_PATH) as arrays:
        starts = arrays["lengths"].cumsum()[:-1]
        embeddings, weights = (
            np.split(arrays[name].astype(np.float32), starts) for name in ("embeddings", "weights")
        )
        return [*map(Template, arrays["labels"].tolist(), embeddings, weights)]


class WordHead:
    """The CTC head. Its tokens are the blank, an unknown word, and each of `labels`."""

    def __init__(self, labels: Sequence[str]) -> None:
        with open_weights() as weights:
            self._input_layer = load_linear(weights, "english_head.input")
            self.stack = BlockStack(weights, "english_head.stack")
            words = weights["english_head.words"].tolist()
        indices = {label: token for token, label in enumerate(labels, FIRST_LABEL)}
        tokens = [BLANK, UNKNOWN, *(indices.get(get_label(word), UNKNOWN) for word in words)]
        sums = np.equal.outer(tokens, range(FIRST_LABEL + len(labels)))
        self._synonym_matrix = sums.astype(np.float32)
        oh_row = self._synonym_matrix[FIRST_LABEL + words.index("oh")]  # a view
        oh_row *= CONFIG.oh_share
        oh_row[UNKNOWN] += 1 - CONFIG.oh_share

    def score_frames(self, output: EncoderOutput, history: FeatureMatrix) -> HeadOutput:
        """`history` is one stream's, from `stack.create_history`."""
        # The outputs are the tokens' logits, the talk logit, and then the phones' logits.
        _, logits = self.stack.apply(self._input_layer(output.hidden), history)
        token_count = len(self._synonym_matrix)
        posteriors = compute_softmax(logits[:, :token_count]) @ self._synonym_matrix
        return HeadOutput(posteriors, logits[:, token_count], logits[:, token_count + 1 :])


class EnglishHead:
    """`enrolled` templates join the built-in ones, less those of `replaced_labels`."""

    latency_frames = KeyHead.latency_frames + count_frames(CONFIG.delay_s)

    def __init__(
        self, enrolled: Sequence[Template] = (), replaced_labels: Collection[str] = ()
    ) -> None:
        built_in = [item for item in load_english_templates() if item.label not in replaced_labels]
        self.template_head = KeyHead([*built_in, *enrolled])
        self.labels = labels = self.template_head.labels
        enrolled_labels = {template.label for template in enrolled}
        fillers = {item.label for item in built_in if item.label.startswith(FILLER_PREFIX)}
        self.key_labels: Sequence[str] = sorted(
            set(labels) - _REFUSED_LABELS - fillers | enrolled_labels
        )
        self.takes = {label: self.template_head.takes[label] for label in self.key_labels}
        self._verifier, self._enrolled_labels = load_verifier("english"), enrolled_labels
        # Of the labels that the CTC head cannot tell from an unknown word.
        self.unknown_indices = [*map(labels.index, sorted(enrolled_labels | fillers))]
        self.max_word_frames = max([_MAX_WORD_FRAMES, *(len(item.weights) for item in enrolled)])
        self.word_head = WordHead(self.labels)

    def get_verifier(self, label: str) -> Verifier:
        is_enrolled = label in self._enrolled_labels
        return self.template_head.get_verifier(label) if is_enrolled else self._verifier

    def create_scorer(self) -> "EnglishScorer":
        return EnglishScorer(self)


class EnglishScorer:
    def __init__(self, head: EnglishHead) -> None:
        self._word_head, self._history = head.word_head, head.word_head.stack.create_history()
        self._unknown_columns = np.array(head.unknown_indices, int) + FIRST_LABEL - UNKNOWN
        self._template_scorer = head.template_head.create_scorer()
        tokens = {label: token for token, label in enumerate(head.labels, FIRST_LABEL)}
        self._and_token, self._and_frames = tokens.get("and"), 0
        self._scale_tokens = [tokens[word] for word in ("hundred", "thousand") if word in tokens]
        token_count = FIRST_LABEL + len(head.labels)
        # The latest frames' posteriors.
        self._delayed = np.zeros((count_frames(CONFIG.delay_s), token_count), np.float32)
        self._delayed[:, BLANK] = 1
        self._window = np.zeros((count_frames(CONFIG.window_s), token_count), np.float32)

    def score_frames(self, output: EncoderOutput) -> HeadOutput:
        """The templates give each frame's blank posterior, and both parts share out the rest."""
        frame_count, window_frames = len(output.hidden), len(self._window)
        matched = self._template_scorer.score_frames(output).posteriors
        posteriors, self._delayed = np.split(
            np.concatenate([self._delayed, matched]), [frame_count]
        )
        scores = self._word_head.score_frames(output, self._history)
        history = np.concatenate([self._window, discount_talk(scores)])
        self._window = history[frame_count:]
        totals = history[:, UNKNOWN:].cumsum(0, dtype=np.float64)
        evidence = totals[window_frames:] - totals[:-window_frames] + CONFIG.min_head_posterior
        evidence[:, self._unknown_columns] += evidence[:, :1]
        words = posteriors[:, UNKNOWN:]  # a view
        floors = CONFIG.min_template_share * words.sum(1, keepdims=True) + 1e-12
        products = (words + floors) * evidence
        words[:] = products * (words.sum(1) / products.sum(1))[:, None]
        self._suppress_stray_and(posteriors)
        return scores._replace(posteriors=posteriors)

    def _suppress_stray_and(self, posteriors: FeatureMatrix) -> None:
        """Make "and" a blank where no number has one, since the start of "enter" matches it.

        A real one is then speech with no token, which the verifier refuses.
        """
        if not self._and_token:
            return
        for row, scale in zip(posteriors, posteriors[:, self._scale_tokens].tolist(), strict=True):
            is_scale = sum(scale) > 0.1
            self._and_frames = (
                count_frames(CONFIG.max_and_delay_s) if is_scale else self._and_frames - 1
            )
            if self._and_frames < 0:
                row[BLANK] += row[self._and_token]
                row[self._and_token] = 0

    def adapt(self, label: str, posterior: float, frames: slice) -> None:
        self._template_scorer.adapt(label, posterior, frames)
