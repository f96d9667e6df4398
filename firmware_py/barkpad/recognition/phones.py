"""English phones in ARPAbet without stress, and the words that are recognised from them."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

Pronunciation = tuple[str, ...]

_VOWEL_TEXT = "AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW"
_CONSONANT_TEXT = "B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH"
VOWELS = frozenset(_VOWEL_TEXT.split())
PHONES = VOWELS | frozenset(_CONSONANT_TEXT.split())
MAX_PRONUNCIATIONS = 8  # of one spelled word
MAX_PHONES = 24  # in one pronunciation

_BUILT_IN_TEXT = """
zero Z IH R OW; zero Z IY R OW; oh OW; one W AH N; two T UW; three TH R IY; four F AO R; five F AY V
six S IH K S; seven S EH V AH N; eight EY T; nine N AY N; niner N AY N ER; ten T EH N
eleven IH L EH V AH N; twelve T W EH L V; thirteen TH ER T IY N; fourteen F AO R T IY N
fifteen F IH F T IY N; sixteen S IH K S T IY N; seventeen S EH V AH N T IY N; eighteen EY T IY N
nineteen N AY N T IY N; twenty T W EH N T IY; thirty TH ER D IY; forty F AO R T IY
fifty F IH F T IY; sixty S IH K S T IY; seventy S EH V AH N T IY; eighty EY T IY
ninety N AY N T IY; hundred HH AH N D R AH D; thousand TH AW Z AH N D; and AE N D; point P OY N T
decimal D EH S AH M AH L; minus M AY N AH S; negative N EH G AH T IH V; double D AH B AH L
triple T R IH P AH L; enter EH N T ER; delete D IH L IY T; clear K L IH R; repeat R IH P IY T
wake W EY K; sleep S L IY P; yes Y EH S; no N OW
"""


class SpelledWord(NamedTuple):
    """A key that is recognised from its `pronunciations`, with no take.

    An `is_answer` word belongs to the open question. It takes priority over a key that sounds like
    it, since no number is being dictated.
    """

    label: str
    pronunciations: tuple[Pronunciation, ...]
    is_answer: bool = False


def _parse_built_in_words() -> dict[str, list[Pronunciation]]:
    pronunciations: dict[str, list[Pronunciation]] = {}
    for entry in _BUILT_IN_TEXT.strip().replace("\n", ";").split(";"):
        word, *phones = entry.split()
        pronunciations.setdefault(word, []).append(tuple(phones))
    return pronunciations


BUILT_IN_PRONUNCIATIONS = _parse_built_in_words()


def compute_phone_distance(
    first: Iterable[Pronunciation], second: Iterable[Pronunciation]
) -> float:
    """Return the least edit distance between two words' pronunciations."""
    others = list(second)
    return min((count_edits(a, b) for a in first for b in others), default=math.inf)


def count_edits(first: Sequence[object], second: Sequence[object]) -> int:
    """Return the edit distance between two sequences of phones or tokens."""
    row = list(range(len(second) + 1))
    for row_index, phone in enumerate(first, 1):
        previous, row = row, [row_index]
        for index, other in enumerate(second):
            row.append(
                min(previous[index] + (phone != other), previous[index + 1] + 1, row[-1] + 1)
            )
    return row[-1]
