"""Recognises spelled words from the English head's phones, beside any head's own keys.

A spelled word is a whole utterance, so it is never found inside a longer word or a sentence. While
the phones so far could be one, the head's segments are held back. They are then released unchanged,
or replaced by one segment in which the spelled words compete with them.

Times are the encoder's frame numbers.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from barkpad.recognition import spelling_candidates as candidates
from barkpad.recognition.ctc import FIRST_LABEL, UNKNOWN, Hypothesis, Segment
from barkpad.recognition.english_head import WordHead
from barkpad.recognition.head import Head, HeadOutput, compute_softmax
from barkpad.recognition.phone_lattice import PhoneLattice, Scores
from barkpad.recognition.phones import SpelledWord
from barkpad.speech.bark import FeatureMatrix
from barkpad.speech.encoder import LOOKAHEAD_FRAMES, EncoderOutput
from barkpad.speech.endpointer import MAX_PAUSE_FRAMES, MIN_SPEECH_LOGIT
from barkpad.speech.weights import open_weights


@dataclass(frozen=True)
class SpellingConfig:
    phone_bonus: float = 2.75
    even_score: float = 1.5  # at which a word is as likely as an unknown one
    sharpness: float = 1.5  # an exponent on the phone posteriors, which are underconfident
    min_score: float = -4.0  # under which a word is out of the search
    min_posterior: float = 0.1  # of all spelled words together, for them to replace any segment
    min_pause_frames: int = 3  # that end an utterance, unless a spelled word may go on
    min_token_delay_frames: int = 4  # from an utterance's first speech frame to the head's token
    decision_lag_frames: int = 6  # from the last speech frame, in which the head gives its token
    max_phone_frames: float = 2.5  # the mean over a word


CONFIG = SpellingConfig()


class ScoredSegment(NamedTuple):
    segment: Segment
    talk_logit: float


@cache
def load_phone_head() -> WordHead:
    """Return the source of phones for a head that has none. It reads a file, so use a worker."""
    return WordHead(())


@cache
def load_phone_indices() -> dict[str, int]:
    with open_weights() as weights:
        phones = weights["english_head.phones"].tolist()
    return {phone: index for index, phone in enumerate(phones, 1)}


class SpellingDecoder:
    """One stream's state. With no words it computes nothing, and passes each segment on."""

    def __init__(self, head: Head) -> None:
        self._head = head
        self._key_tokens = {
            label: token
            for token, label in enumerate(head.labels, FIRST_LABEL)
            if label in head.key_labels
        }
        self.labels: dict[int, str] = {}  # by token: the head's keys, then the spelled words
        self.max_word_frames = 0
        self._lattice: PhoneLattice | None = None
        self._history: FeatureMatrix | None = None
        self._held: list[ScoredSegment] = []
        self._start_frame = self._last_speech_frame = self._end_frame = 0
        self._is_in_utterance = self._is_searching = False
        # Subtracted from the scores to prune the search, in which only spelled words count.
        self._penalties = self._rival_penalties = np.zeros(0)
        self._final_scores: Scores | None = None  # of the utterance that ended at `_end_frame`

    @property
    def has_pending_tokens(self) -> bool:
        return bool(self._held) or self._final_scores is not None

    def set_words(self, words: Sequence[SpelledWord]) -> None:
        """Search for `words` from the next frame on."""
        first_token = FIRST_LABEL + len(self._head.labels)
        self._candidates = candidates.list_candidates(words, first_token, self._key_tokens)
        spelled = {item: item.word.label for item in self._candidates if item.word}
        self.labels = {token: label for label, token in self._key_tokens.items()}
        self.labels |= {candidate.token: label for candidate, label in spelled.items()}
        phone_count = max((len(candidate.phones) for candidate in spelled), default=0)
        self.max_word_frames = math.ceil(CONFIG.max_phone_frames * phone_count)
        self._final_scores, self._is_in_utterance, self._is_searching = None, False, False
        self._lattice = None
        if spelled:
            indices = load_phone_indices()
            sequences = [[indices[phone] for phone in item.phones] for item in self._candidates]
            self._lattice = PhoneLattice(sequences, CONFIG.phone_bonus)
            self._rival_penalties = np.where(
                [not item.word for item in self._candidates], np.inf, 0
            )
            self._penalties = self._rival_penalties

    def compute_phone_posteriors(self, output: EncoderOutput, scores: HeadOutput) -> FeatureMatrix:
        """Return a row for `add_frame` for each frame of `output`, which gave the head `scores`."""
        if not self._lattice:
            self._history = None
            return scores.posteriors[:, :0]
        if (logits := scores.phone_logits) is None:
            phone_head = load_phone_head()
            if self._history is None:
                self._history = phone_head.stack.create_history()
            logits = phone_head.score_frames(output, self._history).phone_logits
            assert logits is not None
        return compute_softmax(logits * np.float32(CONFIG.sharpness))

    def add_frame(
        self,
        now: int,
        phone_posteriors: NDArray[np.float32],
        vad_logit: float,
        segments: list[ScoredSegment],
        is_mid_segment: bool,
        is_last: bool,
    ) -> list[ScoredSegment]:
        """Take the head's `segments` that frame `now` completed, and return those now decided."""
        is_early = now < self._start_frame + CONFIG.min_token_delay_frames
        decided: list[ScoredSegment] = []
        if is_early and not self.has_pending_tokens:  # they are the previous utterance's
            decided, segments = segments, []
        self._held += segments
        if segments and (self._is_searching or self._final_scores is not None):
            self._penalise_candidates(segments)
        if self._is_decision_due(now, is_mid_segment):
            decided = decided + self._release_segments()
        if self._lattice:
            self._search_frame(self._lattice, now, phone_posteriors, vad_logit, is_last)
        if is_last or not (self._is_searching or self._final_scores is not None):
            decided = decided + self._release_segments()
        return decided

    def _is_decision_due(self, now: int, is_mid_segment: bool) -> bool:
        """Return whether an utterance has ended, and no more of the head's tokens is awaited."""
        if self._final_scores is None:
            return False
        is_vetoed = (self._final_scores - self._penalties).max() <= CONFIG.min_score
        is_overtaken = self._end_frame < self._start_frame <= now - CONFIG.min_pause_frames
        is_late = now >= self._end_frame + CONFIG.decision_lag_frames and not is_mid_segment
        return bool(is_vetoed or is_overtaken or is_late)

    def _release_segments(self) -> list[ScoredSegment]:
        scores = self._final_scores
        segments = self._held if scores is None else self._decide_utterance(scores)
        self._held, self._final_scores, self._penalties = [], None, self._rival_penalties
        return segments

    def _penalise_candidates(self, segments: Sequence[ScoredSegment]) -> None:
        """A key in `segments` ends the search for most words, so that it is not delayed."""
        words, key_tokens = [item.segment for item in segments], self._key_tokens.values()
        error_rate = candidates.CONFIG.false_key_rate
        agreements = {
            own_keys: candidates.compute_agreement(own_keys, words, key_tokens, error_rate)
            for own_keys in {candidate.own_keys for candidate in self._candidates}
        }
        penalties = -np.log([agreements[candidate.own_keys] for candidate in self._candidates])
        self._penalties = self._penalties + penalties.clip(min=0)

    def _search_frame(
        self,
        lattice: PhoneLattice,
        now: int,
        phone_posteriors: NDArray[np.float32],
        vad_logit: float,
        is_last: bool,
    ) -> None:
        if vad_logit > MIN_SPEECH_LOGIT:
            self._last_speech_frame = now
            if not self._is_in_utterance:
                lattice.restart()
                self._start_frame, self._is_in_utterance, self._is_searching = now, True, True
        pause_frames = now - self._last_speech_frame
        has_ended = is_last or pause_frames >= CONFIG.min_pause_frames
        if self._is_searching:
            lattice.add_frame(phone_posteriors)
            scores, prefix_scores = lattice.compute_scores()
            # Phones may come with almost no speech of the nearest voice, from a distant talker.
            speech_frame_count = self._last_speech_frame + 1 - self._start_frame
            scores[lattice.phone_counts > speech_frame_count] = -math.inf
            score, prefix_score = (
                (part - self._penalties).max() for part in (scores, prefix_scores)
            )
            is_unfinished = prefix_score > max(score, CONFIG.min_score)
            has_ended &= is_last or pause_frames > MAX_PAUSE_FRAMES or not is_unfinished
            self._is_searching = not has_ended and max(score, prefix_score) > CONFIG.min_score
            if has_ended and score > CONFIG.min_score:
                self._final_scores, self._end_frame = scores, self._last_speech_frame
        self._is_in_utterance &= not has_ended

    def _decide_utterance(self, scores: Scores) -> list[ScoredSegment]:
        """Return the held segments, or one in their place if a spelled word is plausible."""
        words = [item.segment for item in self._held if item.segment.hypotheses[0].tokens]
        scored = [
            (candidate, score - CONFIG.even_score)
            for candidate, score in zip(self._candidates, scores.tolist(), strict=True)
            if score > CONFIG.min_score
        ]
        spelled = candidates.compute_posteriors(scored, words, self._key_tokens.values())
        if sum(spelled.values()) < (CONFIG.min_posterior if words else 0.5):
            return self._held
        hypotheses = [Hypothesis(posterior, (token,)) for token, posterior in spelled.items()]
        remainder = 1 - sum(spelled.values())
        is_key_possible = len(words) == 1 and remainder >= 0.5
        others = words[0].hypotheses if is_key_possible else [Hypothesis(1.0, (UNKNOWN,))]
        hypotheses += [
            Hypothesis(remainder * posterior, tokens or (UNKNOWN,)) for posterior, tokens in others
        ]
        peak_frame = self._end_frame + 1 - LOOKAHEAD_FRAMES + self._head.latency_frames
        # The talk logit is high for any word that the head lacks, so it is no evidence here.
        return [ScoredSegment(Segment(sorted(hypotheses, reverse=True), peak_frame), -math.inf)]
