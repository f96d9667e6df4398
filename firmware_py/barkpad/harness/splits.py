"""Splits takes into enrolment and test sets. Within a fold, the two are disjoint."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from barkpad.recognition.takes import Take

SplitName = Literal["first", "classic", "cross", "leave-one-out"]

ENROLLED_TAKES = 4
CROSS_FOLDS = 5
# Each fold is enrolled separately, so a fold for every take would take quadratic time.
MAX_FOLDS = 100


@dataclass(frozen=True)
class Fold:
    enrolled: list[Take]
    tested: list[Take]


@dataclass(frozen=True)
class Split:
    name: SplitName
    enrolled_takes: int = ENROLLED_TAKES  # for "first" and "classic"
    fold_count: int = CROSS_FOLDS  # for "cross"

    @property
    def description(self) -> str:
        return {
            "first": f"the first {self.enrolled_takes} takes of each key enrol; the rest test",
            "classic": f"{self.enrolled_takes} takes of each key enrol; the next one tests",
            "cross": f"{self.fold_count}-fold cross-validation",
            "leave-one-out": "each take is left out in turn and tested",
        }[self.name]

    def select_enrolment(self, takes: Sequence[Take]) -> list[Take]:
        """Return the `takes` that are enrolled while testing other words and chatter."""
        if self.name in ("first", "classic"):
            return [take for take, rank in enumerate_by_label(takes) if rank < self.enrolled_takes]
        return list(takes)

    def make_folds(self, takes: Sequence[Take]) -> Iterator[Fold]:
        if self.name in ("first", "classic"):
            last = self.enrolled_takes if self.name == "classic" else len(takes)
            tested = [
                take
                for take, rank in enumerate_by_label(takes)
                if self.enrolled_takes <= rank <= last
            ]
            yield Fold(self.select_enrolment(takes), tested)
            return
        counts = Counter(take.label for take in takes)
        # Assigned round-robin, sorted by key, so that no fold holds all the takes of a key.
        testable = sorted((t for t in takes if counts[t.label] > 1), key=lambda take: take.label)
        count = min(len(testable), self.fold_count if self.name == "cross" else MAX_FOLDS)
        for first in range(count):
            tested = testable[first::count]
            left_out = set(tested)
            yield Fold([take for take in takes if take not in left_out], tested)


def enumerate_by_label(takes: Iterable[Take]) -> Iterator[tuple[Take, int]]:
    """Yield each of `takes` with its index among those that have the same label."""
    seen: Counter[str] = Counter()
    for take in takes:
        yield take, seen[take.label]
        seen[take.label] += 1
