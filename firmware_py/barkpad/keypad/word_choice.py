"""Collects the answer to a question that lists its words. Times are seconds of audio."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from barkpad.events import Cause, Discarded, Entry, Key, Reason, Refusal
from barkpad.keypad.tokens import Token
from barkpad.recognition.takes import ENTER, KEYPAD_WORDS

_DIGIT_NAMES = "zero one two three four five six seven eight nine"
_LABELS_BY_NAME = {name: str(digit) for digit, name in enumerate(_DIGIT_NAMES.split())} | {
    "point": ".",
    "minus": "-",
}


@dataclass(frozen=True)
class AnswerConfig:
    # A word or a fixed-length number is the whole answer only if this much silence follows it.
    end_silence_s: float = 0.2
    # Speech with no known word is rejected aloud this many times in a row, and then ignored, so
    # that background talk cannot repeat the prompt indefinitely.
    max_unknown_rejections: int = 2


ANSWER_CONFIG = AnswerConfig()


def normalise_word(word: str) -> str:
    """Return the form in which a question's word and a label are compared: "One" becomes "1"."""
    folded = unicodedata.normalize("NFKC", word).casefold()
    return _LABELS_BY_NAME.get(folded, folded)


def find_missing_words(words: Iterable[str], labels: Iterable[str]) -> tuple[str, ...]:
    """Return those of `words` that match none of a recogniser's `labels`."""
    known_words = set(map(normalise_word, labels))
    return tuple(word for word in words if normalise_word(word) not in known_words)


class WordChoice:
    """Accepts one of `words`, said by itself and with a confidence of at least `min_posterior`.

    The recogniser chooses among its whole vocabulary, so another word is rejected, and is never
    mapped to the nearest of `words`.
    """

    def __init__(
        self, words: Sequence[str], min_posterior: float, config: AnswerConfig = ANSWER_CONFIG
    ) -> None:
        self._words_by_form = {normalise_word(word): word for word in words}
        self._min_posterior = min_posterior
        self._config = config
        self._utterance: list[Key | Refusal] = []  # words with no silence between them
        self._unknown_count = 0

    def is_command(self, word: Key | Refusal) -> bool:
        """Whether `word` is a keypad command, such as `repeat`, and no part of an answer."""
        if not isinstance(word, Key) or normalise_word(word.key) in self._words_by_form:
            return False
        return word.key == ENTER or (word.key in KEYPAD_WORDS and not self._utterance)

    def append_word(self, word: Key | Refusal) -> None:
        """Add `word` to the utterance, unless it is probably noise."""
        if isinstance(word, Refusal) and (
            word.reason is Reason.IGNORED or Token.from_event(word).is_probably_blank
        ):
            return
        self._utterance = [*self._utterance[-1:], word]  # two words are enough to reject it

    def clear(self) -> None:
        self._utterance = []

    def advance(self, settled_s: float) -> list[Entry | Discarded]:
        """Judge the utterance, if no word began in the silence that ends it before `settled_s`."""
        if (
            not self._utterance
            or settled_s <= self._utterance[-1].end_s + self._config.end_silence_s
        ):
            return []
        utterance, self._utterance = self._utterance, []
        word = utterance[-1]
        if not any(isinstance(part, Key) or part.likeliest for part in utterance):
            self._unknown_count += 1
            is_reported = self._unknown_count <= self._config.max_unknown_rejections
            return [Discarded(Cause.UNEXPECTED_WORD, word.at_s)] if is_reported else []
        self._unknown_count = 0
        if isinstance(word, Refusal) or len(utterance) > 1:
            return [Discarded(Cause.DOUBTFUL, word.at_s)]
        if not (answer := self._words_by_form.get(normalise_word(word.key))):
            return [Discarded(Cause.UNEXPECTED_WORD, word.at_s)]
        if word.confidence < self._min_posterior:
            return [Discarded(Cause.DOUBTFUL, word.at_s)]
        return [Entry(answer, word.at_s)]
