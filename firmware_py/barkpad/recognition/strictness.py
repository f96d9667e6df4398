"""The scores at which a key and an entry are accepted."""

from typing import Literal, NamedTuple

Strictness = Literal["strict", "normal", "lenient"]


class Thresholds(NamedTuple):
    key: float  # the decoder's score
    entry: float  # the posterior of its whole word sequence


THRESHOLDS: dict[Strictness, Thresholds] = {
    "strict": Thresholds(0.8, 0.96),
    "normal": Thresholds(0.45, 0.87),
    "lenient": Thresholds(0.1, 0.6),
}
