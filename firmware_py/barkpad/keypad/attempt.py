"""One attempt at an entry: its tokens, edits and timing. Times are seconds of audio."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile
from statistics import median, median_low

from barkpad.keypad import thresholds
from barkpad.keypad.number_words import FILLER_WORDS, NUMBER_WORDS, has_numeral, parse_words
from barkpad.keypad.tokens import (
    BLANK,
    Hypothesis,
    Token,
    compute_sequence_probability,
    measure_gaps,
)
from barkpad.recognition.takes import ENTER, KEYPAD_WORDS

_MAX_GAP_MARGIN = 1.5  # a slow speaker's next gap may be this many times the longest so far
_RESTART_MARGIN = 1.25  # times the longest gap: the wait to see whether a second attempt goes on


@dataclass
class Attempt:
    """`length` (0 for any), `stretch` and `timeout_s` come from the settings.

    `last_sound_s` is where the latest sound ended, and `expires_s` is when the attempt times out.
    """

    length: int
    stretch: float
    timeout_s: float
    tokens: list[Token] = field(default_factory=list)
    terminator: Token | None = None  # `enter`, with that label merged into BLANK
    allows_text: bool = False  # the labels are the user's own
    is_continuation: bool = False  # it began soon after an entry was lost
    has_ambiguous_edit: bool = False
    edit_confidence: float = 1.0
    last_sound_s: float = -math.inf
    expires_s: float = -math.inf

    @property
    def has_keys(self) -> bool:
        return self.key_count > 0

    @property
    def key_count(self) -> int:
        return sum(bool(token.key) and token.key not in FILLER_WORDS for token in self.tokens)

    @property
    def keys(self) -> tuple[str | None, ...]:
        """The parsed entry so far, with None for each unknown token and for a missing prefix."""
        words = tuple(token.key for token in self.tokens)
        keys = words if self.is_text(words) else parse_words(words).keys
        return (None, *keys) if self.may_lack_prefix else keys

    @property
    def all_tokens(self) -> list[Token]:
        return [*self.tokens, self.terminator] if self.terminator else self.tokens

    @property
    def may_lack_prefix(self) -> bool:
        """It may continue a lost entry, or a slow speaker's first key may be an earlier sound."""
        if not self.tokens:
            return False
        max_gap_s = min(_MAX_GAP_MARGIN * max(self.gaps_s, default=0.0), self.timeout_s)
        return self.is_continuation or self.tokens[0].gap_s < max_gap_s

    @property
    def has_number_words(self) -> bool:
        return any(token.key in NUMBER_WORDS for token in self.tokens)

    @property
    def ends_with_refused_enter(self) -> bool:
        return bool(self.tokens) and self.tokens[-1].likeliest == ENTER

    @property
    def is_probable_number(self) -> bool:
        """Whether it has keys, or only refused words that resemble digits and not talk."""
        likeliest = {token.likeliest for token in self.tokens}
        is_digit_like = likeliest.isdisjoint({None, *KEYPAD_WORDS, *FILLER_WORDS})
        return self.has_keys or (bool(likeliest) and is_digit_like)

    @property
    def has_early_miss(self) -> bool:
        if len(self.tokens) < thresholds.MIN_LONG_ENTRY_TOKENS or not self.has_keys:
            return False
        # Before the first key, only a probable key counts. Other sounds there are usually talk.
        first_key_index = next(index for index, token in enumerate(self.tokens) if token.key)
        return any(
            not token.key
            and token.confidence < thresholds.MIN_OFFER_POSTERIOR
            and token.likeliest != ENTER
            and (token.likeliest or index > first_key_index)
            for index, token in enumerate(self.tokens)
        )

    @property
    def false_start_probability(self) -> float:
        """The probability that some key is only a fragment of the next."""
        if median(self.gaps_s or [0.0]) <= thresholds.MAX_FLUENT_GAP_S:
            return 0.0
        has_fragment = any(
            first.key
            and first.key == second.key
            and first.duration_s < thresholds.MAX_FALSE_START_DURATION_RATIO * second.duration_s
            and second.gap_s < thresholds.MAX_FALSE_START_GAP_S * self.stretch
            for first, second in pairwise(self.tokens)
        )
        return thresholds.FALSE_START_PRIOR if has_fragment else 0.0

    @property
    def gaps_s(self) -> list[float]:
        return [token.gap_s for token in self.tokens[1:]]

    @property
    def entry_gap_s(self) -> float:
        """The silence that separates two attempts, at this speaker's pace."""
        paced_s = thresholds.PAUSE_TO_GAP_RATIO * median_low(self.gaps_s or [0.0])
        return max(thresholds.ENTRY_GAP_S * self.stretch, paced_s)

    @property
    def is_complete(self) -> bool:
        """Whether it has exactly `length` keys, and no unknown token."""
        return self.length > 0 and len(keys := self.keys) == self.length and None not in keys

    @property
    def ends_at_pause(self) -> bool:
        """Whether the next pause finishes it, so that it needs no `enter`."""
        if self.length and (None in (keys := self.keys) or len(keys) >= self.length):
            return True
        return self.has_keys and self.ends_with_refused_enter

    def get_deadline_s(self) -> float:
        """Return the time at which silence finishes the attempt, or makes it time out."""
        if self.ends_at_pause:
            is_restart_possible = self.is_complete and self.find_pause()
            wait_s = _RESTART_MARGIN * max(self.gaps_s) if is_restart_possible else self.entry_gap_s
            return self.last_sound_s + min(wait_s, self.timeout_s)
        if self.has_keys:
            return self.expires_s
        return max(self.last_sound_s + thresholds.ENTRY_GAP_S * self.stretch, self.expires_s)

    def is_text(self, words: Sequence[str | None]) -> bool:
        """Whether each of `words` stands for itself, as an enrolled "yes" does with no numeral."""
        return self.allows_text and not has_numeral(words)

    def append(self, token: Token, start_s: float) -> None:
        if not self.tokens and token.likeliest == ENTER:  # with nothing to send, it does nothing
            token = replace(token.merge_into_blank(ENTER), likeliest=None)
        self.tokens.append(replace(token, gap_s=start_s - self.last_sound_s))
        self.last_sound_s = start_s + token.duration_s

    def delete_word(self, confidence: float) -> None:
        """Apply a `delete` of the given `confidence` to the last word."""
        self.edit_confidence *= confidence
        # After "fifteen" or "double five", the speaker may mean one digit or the whole group.
        self.has_ambiguous_edit |= any(token.key in NUMBER_WORDS for token in self.tokens[-2:])
        while self.has_keys and self.tokens[-1].key in FILLER_WORDS:
            self.tokens.pop()
            self.has_ambiguous_edit = True
        if self.tokens[-1].is_deletable:
            deleted = self.tokens.pop()
            if not deleted.key:  # if it was no word, the speaker meant the key before it
                self.edit_confidence *= 1 - deleted.blank_posterior
        if not self.tokens:  # the next word is the first, and its gap is from no earlier sound
            self.last_sound_s = -math.inf

    def terminate(self, enter: Token | None, start_s: float | None) -> None:
        """End at `start_s` with `enter`, which is None for a tap. Both are None for a pause."""
        if self.ends_with_refused_enter:
            self.tokens[-1] = self.tokens[-1].merge_into_blank(ENTER)
        if start_s is not None:
            terminator = enter.merge_into_blank(ENTER) if enter else Token(None, {BLANK: 1.0})
            self.terminator = replace(terminator, gap_s=start_s - self.last_sound_s)

    def split_at(self, index: int) -> tuple["Attempt", "Attempt"]:
        """Return the attempts before and from token `index`. Both keep the doubt of any edits."""
        tokens = [replace(self.tokens[index], gap_s=math.inf), *self.tokens[index + 1 :]]
        first = replace(self, tokens=self.tokens[:index], terminator=None)
        return first, replace(self, tokens=tokens, is_continuation=False)

    def replace_token(self, index: int, tokens: list[Token]) -> "Attempt":
        """Return a copy with `tokens` in place of token `index`, and within its timing."""
        old = self.tokens[index]
        first, *rest = (replace(token, gap_s=0.0, duration_s=0.0) for token in tokens)
        new = [replace(first, gap_s=old.gap_s, duration_s=old.duration_s), *rest]
        return replace(self, tokens=[*self.tokens[:index], *new, *self.tokens[index + 1 :]])

    def find_pause(self) -> int:
        """Return the index of the token after the longest pause, or 0 if no gap is a pause."""
        if not (gaps_s := self.gaps_s):
            return 0
        paced_s = thresholds.PAUSE_TO_GAP_RATIO * median_low(gaps_s)
        min_pause_s = max(thresholds.MIN_PAUSE_S * self.stretch, paced_s)
        is_pause = max(gaps_s) >= min(min_pause_s, thresholds.ENTRY_GAP_S * self.stretch)
        return gaps_s.index(max(gaps_s)) + 1 if is_pause else 0

    def find_restart(self) -> int:
        """Return the index at which the keys before the first unknown token recur, or 0."""
        words = [token.key for token in self.tokens]
        prefix = list(takewhile(bool, words))
        if len(prefix) + 1 < thresholds.MIN_LONG_ENTRY_TOKENS:
            return 0
        indices = range(len(prefix) + 1, len(words) - len(prefix))
        return next((i for i in indices if words[i : i + len(prefix)] == prefix), 0)

    def find_hesitation(self) -> int:
        """Return the index of the word after a gap far longer than the speaker's pace, or 0."""
        labels = [BLANK if token.is_probably_blank else "?" for token in self.tokens]
        indices = [index for index, label in enumerate(labels) if label != BLANK]
        gaps = sorted(zip(measure_gaps(self.tokens, labels)[1:], indices[1:], strict=True))
        if not gaps:
            return 0
        longest_s, index = gaps.pop()
        other_gaps_s = [gap_s for gap_s, _ in gaps]
        if self.terminator:
            other_gaps_s.append(self.terminator.gap_s)
        paced_s = thresholds.PAUSE_TO_GAP_RATIO * median_low(other_gaps_s or [0.0])
        return index if longest_s > max(thresholds.MIN_HESITATION_S * self.stretch, paced_s) else 0

    def decode(self) -> Hypothesis:
        """Return the best word sequence, with its posterior over all alignments."""
        labels = [token.best_label for token in self.tokens]
        words = [label for label in labels if label != BLANK]
        posterior = compute_sequence_probability([token.posteriors for token in self.tokens], words)
        posterior *= math.prod(1 - token.miss_probability for token in self.all_tokens)
        posterior *= self.edit_confidence * (1 - self.false_start_probability)
        if self.terminator:
            posterior *= self.terminator.blank_posterior
        if self.may_lack_prefix:
            posterior *= 1 - thresholds.CONTINUATION_PRIOR
        return Hypothesis(words, measure_gaps(self.tokens, labels), posterior)
