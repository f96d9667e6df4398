"""Decides whether a finished attempt is accepted, offered for confirmation, or rejected."""

import re
from collections.abc import Sequence
from decimal import Decimal
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

from barkpad.events import Cause, Reason
from barkpad.keypad import thresholds
from barkpad.keypad.attempt import Attempt
from barkpad.keypad.combination import combine_attempts
from barkpad.keypad.number_words import DIGITS, POINT, Reading, generate_readings
from barkpad.keypad.tokens import BLANK, Hypothesis, Token
from barkpad.settings import QuestionSettings, Settings

MAX_ENTRY_KEYS = 64

_SIGNS = "-", "+"
_DECIMAL_PATTERN = re.compile(r"[^.]*(\.[^.]+)?")  # at most one point, and something after it
_NUMBER_PATTERN = re.compile(r"[-+]?(\d+|\d*\.\d+)")
_MAX_READINGS = 16


class Outcome(IntEnum):
    REJECT = 0
    CONFIRM = 1
    ACCEPT = 2


class Verdict(NamedTuple):
    """`cause` is why the attempt is discarded, if it is rejected or left unconfirmed."""

    outcome: Outcome
    keys: tuple[str, ...]
    cause: Cause


class EntryPolicy:
    """Applies the length and pattern of `settings` or, in their place, the rules of `question`.

    `min_posterior` is the least posterior at which an entry is accepted.
    """

    def __init__(self, settings: Settings, question: QuestionSettings | None = None) -> None:
        rules = question or settings.keypad
        self._question = question
        self._length, self._stretch = rules.length, settings.keypad.stretch
        self._pattern = re.compile(rules.pattern) if rules.pattern else None
        self.min_posterior = thresholds.MIN_ACCEPT_POSTERIOR[settings.recognition.strictness]

    def judge_attempt(self, attempt: Attempt, previous: Attempt | None = None) -> Verdict:
        """Judge `attempt` alone and, unless that accepts it, combined with `previous`."""
        cause = Cause.MISSED_WORD if None in attempt.keys else Cause.DOUBTFUL
        hypothesis = attempt.decode()
        is_sure = hypothesis.posterior >= self.min_posterior and not self._has_doubt(attempt)
        single_verdict = self._judge_hypothesis(attempt, hypothesis, is_sure, cause)
        if single_verdict.outcome is Outcome.ACCEPT or not previous:
            return single_verdict
        if not (joint_hypothesis := combine_attempts(previous, attempt)):
            return single_verdict
        is_sure = joint_hypothesis.posterior >= thresholds.MIN_COMBINED_POSTERIOR and not (
            any(token.reason is Reason.AUDIO_LOST or token.may_be_edit for token in attempt.tokens)
            or (attempt.find_hesitation() and previous.find_hesitation())  # both may lack a digit
            or (attempt.has_ambiguous_edit and previous.has_ambiguous_edit)
        )
        combined_verdict = self._judge_hypothesis(attempt, joint_hypothesis, is_sure, cause)
        return single_verdict if combined_verdict.outcome is Outcome.REJECT else combined_verdict

    def find_doubtful_digit(self, attempt: Attempt) -> int | None:
        """Return the index of the only token that keeps `attempt` from being accepted, if any."""
        tokens = attempt.tokens
        if len(tokens) < thresholds.MIN_LONG_ENTRY_TOKENS:
            return None
        index = min(range(len(tokens)), key=lambda i: (bool(tokens[i].key), tokens[i].confidence))
        token, others = tokens[index], tokens[:index] + tokens[index + 1 :]
        is_digit = token.best_label in DIGITS or token.confidence < thresholds.MIN_OFFER_POSTERIOR
        # With number words, a token's index is not that of a digit in the read-back.
        is_literal = all(other.key in (*DIGITS, POINT, *_SIGNS) for other in others)
        is_clear = all(other.confidence >= thresholds.MIN_CLEAR_KEY_POSTERIOR for other in others)
        if not (is_digit and token.is_deletable and is_literal and is_clear):
            return None
        if token.miss_probability > 1 - thresholds.MIN_CLEAR_KEY_POSTERIOR:
            return None
        verdicts = (
            self.judge_attempt(attempt.replace_token(index, [Token(digit, {digit: 1.0})]))
            for digit in DIGITS
        )
        return index if any(verdict.outcome is Outcome.ACCEPT for verdict in verdicts) else None

    def _has_doubt(self, attempt: Attempt) -> bool:
        """Whether `attempt` needs confirmation whatever its posterior."""
        if attempt.may_lack_prefix or attempt.has_ambiguous_edit or attempt.find_hesitation():
            return True
        max_rival = thresholds.MAX_RIVAL_FRACTION * (1 - self.min_posterior)
        return any(
            (not token.key and (token.best_label != BLANK or token.likeliest))
            or any(
                posterior > max_rival
                for label, posterior in token.posteriors.items()
                if label not in (token.best_label, BLANK)
            )
            for token in attempt.tokens
        )

    def _judge_hypothesis(
        self, attempt: Attempt, hypothesis: Hypothesis, is_sure: bool, cause: Cause
    ) -> Verdict:
        is_likely = hypothesis.posterior >= thresholds.MIN_OFFER_POSTERIOR
        reading_iterator = generate_readings(hypothesis.words, hypothesis.gaps_s, self._stretch)
        if attempt.is_text(hypothesis.words):
            reading_iterator = iter([Reading(tuple(hypothesis.words))])
        readings = list(islice(reading_iterator, _MAX_READINGS))
        allowed = [reading for reading in readings if not self._find_violation(reading)]
        if not allowed and cause is not Cause.MISSED_WORD:
            cause = self._find_violation(readings[0]) or cause
        if not (allowed and is_likely):
            return Verdict(Outcome.REJECT, (), cause)
        is_unique = len({reading.keys for reading in allowed}) == 1 and not next(
            reading_iterator, None
        )
        is_accepted = is_sure and is_unique and not allowed[0].is_ambiguous
        keys = tuple(filter(None, allowed[0].keys))
        return Verdict(Outcome.ACCEPT if is_accepted else Outcome.CONFIRM, keys, cause)

    def _find_violation(self, reading: Reading) -> Cause | None:
        keys = list(filter(None, reading.keys))
        if not (keys and reading.is_valid):
            return Cause.WRONG_PATTERN
        if len(keys) > MAX_ENTRY_KEYS:
            return Cause.TOO_LONG
        if self._length and len(keys) != self._length:
            return Cause.TOO_SHORT if len(keys) < self._length else Cause.TOO_LONG
        text = "".join(keys)
        if not (self._pattern.fullmatch(text) if self._pattern else _is_decimal(keys)):
            return Cause.WRONG_PATTERN
        return _find_answer_violation(self._question, text) if self._question else None


def is_in_range(text: str, minimum: float | None, maximum: float | None) -> bool:
    """Whether `text` is a number within the bounds, inclusive. A bound of None is absent."""
    if not _NUMBER_PATTERN.fullmatch(text):
        return False
    value = Decimal(text)  # as is each bound, from its shortest form, so that 0.1 equals 0.1
    is_too_low = minimum is not None and value < Decimal(str(minimum))
    return not (is_too_low or (maximum is not None and value > Decimal(str(maximum))))


def _find_answer_violation(question: QuestionSettings, text: str) -> Cause | None:
    """Only a pattern can admit an answer that is not a number. A length alone admits digits."""
    if question.words:
        return Cause.UNEXPECTED_WORD
    if question.pattern and not question.is_quantity:
        return None
    is_code = question.length and not question.is_quantity
    if not (text.isdecimal() if is_code else _NUMBER_PATTERN.fullmatch(text)):
        return Cause.WRONG_PATTERN
    return None if is_in_range(text, question.minimum, question.maximum) else Cause.OUT_OF_RANGE


def _is_decimal(keys: Sequence[str]) -> bool:
    """The default rule: at most one sign, in front, and at most one point, not at the end."""
    unsigned = keys[1:] if keys[0] in _SIGNS else keys
    has_one_sign = bool(unsigned) and not any(key in _SIGNS for key in unsigned)
    return has_one_sign and bool(_DECIMAL_PATTERN.fullmatch("".join(unsigned)))
