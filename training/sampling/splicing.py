"""Makes new words out of parts of real ones."""

import random
from collections import defaultdict
from collections.abc import Sequence

from training.sampling.dataset import Span, Speaker, Word

MAX_CANDIDATES = 24


def slice_word(word: Word, start_fraction: float, stop_fraction: float) -> Word:
    """Return part of a word of one span. It is reversed if `start_fraction` is the greater."""
    span = word.spans[0]
    length = span.last - span.first
    part = span._replace(
        first=span.first + start_fraction * length, last=span.first + stop_fraction * length
    )
    return word._replace(
        spans=(part,),
        is_english=False,
        lead_frames=word.lead_frames * (start_fraction == 0),
        tail_frames=word.tail_frames * (stop_fraction == 1),
    )


def prolong_word(word: Word, stretch: float) -> Word:
    """Return a word of one span with its middle, mostly a vowel, `stretch` times as long."""
    start, middle, end = (
        slice_word(word, *part).spans[0] for part in ((0, 0.35), (0.35, 0.65), (0.65, 1))
    )
    return word._replace(spans=(start, middle._replace(stretch=stretch), end))


def join_words(parts: Sequence[Word]) -> Word:
    spans = tuple(span for part in parts for span in part.spans)
    return parts[0]._replace(spans=spans, tail_frames=parts[-1].tail_frames)


class UnitSelector:
    """Says any English word in one speaker's voice, from runs of phones in their sentences."""

    def __init__(self, speaker: Speaker) -> None:
        self._phones = speaker.phones
        self._indices: defaultdict[str, list[int]] = defaultdict(list)
        for index, (name, span) in enumerate(self._phones[:-1]):
            if span.last > span.first:
                self._indices[name].append(index)

    def can_say(self, phones: Sequence[str]) -> bool:
        return all(self._indices[phone] for phone in phones)

    def build_word(self, text: str, phones: Sequence[str], rng: random.Random) -> Word:
        spans: list[Span] = []
        while len(spans) < len(phones):
            indices = self._indices[phones[len(spans)]]
            _, first, count = max(
                self._score_run(index, phones, len(spans), rng)
                for index in rng.sample(indices, min(MAX_CANDIDATES, len(indices)))
            )
            for name, span in self._phones[first : first + count]:
                # Phones are longer in a dictated word than in a sentence, above all at its end.
                is_vowel, is_late = name[0] in "AEIOU", len(spans) >= len(phones) - 2
                target_frames = (6 if is_vowel else 4) * (1.4 if is_late else 1)
                stretch = (target_frames / (span.last - span.first + 1)) ** 0.7
                spans.append(span._replace(stretch=stretch))
        return Word(tuple(spans), (text,))

    def _score_run(
        self, first: int, phones: Sequence[str], position: int, rng: random.Random
    ) -> tuple[float, int, int]:
        """Return a score, `first`, and how many phones from `first` match those from `position`."""
        count = 1
        for phone, (name, _) in zip(
            phones[position + 1 :], self._phones[first + 1 : first + len(phones)], strict=False
        ):
            if phone != name:
                break
            count += 1
        span = self._phones[first][1]
        has_context = self._phones[first - 1][0] == (phones[position - 1] if position else "SIL")
        score = count + has_context + 0.25 * min(span.last - span.first, 6) + 1.5 * rng.random()
        return score, first, count
