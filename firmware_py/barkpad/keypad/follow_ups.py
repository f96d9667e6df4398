"""The questions that the keypad asks about an entry. Times are seconds of audio."""

import math
from dataclasses import dataclass, field

from barkpad.events import Cause, DigitRequest, Event, ReadBack, WithdrawalOffer
from barkpad.keypad.attempt import Attempt


@dataclass
class FollowUp:
    """`keys` are displayed meanwhile. `cause` is reported if it times out, unless it is None.

    `asked_s` is when it was last asked. It `is_disturbed` if a word has been refused since: that
    may have been `no` or a new number, so `enter` is then no answer.
    """

    keys: tuple[str | None, ...]
    cause: Cause | None
    asked_s: float = field(default=-math.inf, kw_only=True)
    is_disturbed: bool = field(default=False, kw_only=True)

    def build_event(self) -> Event:
        raise NotImplementedError


@dataclass
class ConfirmEntry(FollowUp):
    """Send `keys`? It `is_sure` if only `keypad.confirm` made the keypad ask."""

    is_sure: bool

    def build_event(self) -> Event:
        return ReadBack(self.keys, True, self.asked_s)


@dataclass
class SupplyDigit(FollowUp):
    """Which digit is token `index` of `attempt`?"""

    attempt: Attempt
    index: int

    def build_event(self) -> Event:
        return DigitRequest(self.keys, self.asked_s)

    def apply_answer(self, answer: Attempt) -> Attempt:
        """Return `attempt` with the tokens of `answer` in place of the doubtful one."""
        repaired = self.attempt.replace_token(self.index, answer.tokens)
        repaired.edit_confidence *= answer.edit_confidence
        repaired.last_sound_s = answer.last_sound_s
        # The number's first digit and then silence may be a repeat that stalled.
        is_first_digit = any(key and key == self.keys[0] for key in answer.keys)
        repaired.has_ambiguous_edit |= is_first_digit and not answer.terminator
        return repaired


@dataclass
class ConfirmWithdrawal(FollowUp):
    """Withdraw the latest entry, which was `keys`?"""

    def build_event(self) -> Event:
        return WithdrawalOffer(tuple(filter(None, self.keys)), self.asked_s)
