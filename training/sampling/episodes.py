"""Samples a random vocabulary: the takes that enrol it, and what its speaker says next."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from training.sampling.batch import KEY_COUNT, TAKE_COUNT
from training.sampling.dataset import Dataset, Sentence, Speaker, Word
from training.sampling.layout import Phrase
from training.sampling.splicing import UnitSelector, join_words, slice_word
from training.tokens import DIGITS, FIRST_WORD, TOKEN_INDICES

VOCABULARY_SIZE = 22  # keys and other words
MIN_LABEL_COUNT = 6

# A made-up word: parts of real ones, each a label and the fractions at which it starts and stops.
Recipe = tuple[tuple[str, float, float], ...]


class Episode(NamedTuple):
    takes: list[list[Word]]  # of each key
    sample_phrase: Callable[[], Phrase]
    take_speed: float = 1.0


class Voice(NamedTuple):
    speaker: Speaker
    labels: list[str]  # with enough recordings to be keys, and no two pronounced alike
    sentences: dict[str, list[Sentence]]  # that hold each label


def list_voices(dataset: Dataset, corpus: str, min_recordings: int) -> list[Voice]:
    voices = []
    for speaker in dataset.corpora[corpus]:
        labels = sorted(
            label for label, words in speaker.words.items() if len(words) >= min_recordings
        )
        sentences = defaultdict(list)
        if speaker.sentences:
            by_phones = {dataset.lexicon.get(label, ()): label for label in labels}
            labels = [
                label for phones, label in by_phones.items()
                if len(phones) >= 3 or label in TOKEN_INDICES or (phones and corpus == "an4")
            ]  # fmt: skip
            for sentence in speaker.sentences:
                for text in {text for word in sentence for text in word.texts}:
                    sentences[text].append(sentence)
        if len(labels) >= MIN_LABEL_COUNT:
            voices.append(Voice(speaker, labels, sentences))
    return voices


class EpisodeSampler:
    def __init__(
        self, dataset: Dataset, rng: random.Random, is_augmented: bool, other_rates: Sequence[float]
    ) -> None:
        """Each episode takes one of `other_rates` as its fraction of words that are no key."""
        self._other_rates = other_rates
        self._dataset, self._rng, self._is_augmented = dataset, rng, is_augmented
        self._homophones = defaultdict(list)
        for text, phones in dataset.lexicon.items():
            self._homophones[phones].append(text)
        self._dictionary = [
            texts[0] for phones, texts in self._homophones.items() if 3 <= len(phones) <= 7
        ]

    def sample_word_episode(self, voices: Sequence[Voice]) -> Episode:
        """Keys are words said alone, or splices of them."""
        rng, voice = self._rng, self._rng.choice(voices)
        recipes = self._sample_recipes(voice.labels)
        enrolled, spoken = self._split_recordings(
            voice.speaker, {part[0] for recipe in recipes for part in recipe}
        )
        if self._is_augmented and rng.random() < 0.02:  # another speaker stands in for another day
            words = rng.choice(voices).speaker.words
            spoken = {label: words.get(label) or own for label, own in spoken.items()}

        def build_word(recipe: Recipe, select: Callable[[str], Word]) -> Word:
            if recipe == ((recipe[0][0], 0, 1),):
                return select(recipe[0][0])
            return join_words(
                [slice_word(select(label), start, stop) for label, start, stop in recipe]
            )

        def build_takes(recipe: Recipe) -> list[Word]:
            count = min(len(enrolled[label]) for label, _, _ in recipe)
            return [
                build_word(
                    recipe, {label: enrolled[label][index] for label, _, _ in recipe}.__getitem__
                )
                for index in range(count)
            ]

        builders = [
            partial(build_word, recipe, lambda label: rng.choice(spoken[label]))
            for recipe in recipes
        ]
        key_count = self._sample_key_count(len(recipes) - 2)
        return Episode(
            [*map(build_takes, recipes[:key_count])], self._mix_words(builders, key_count)
        )

    def sample_sentence_episode(self, voices: Sequence[Voice]) -> Episode:
        """Keys are words cut from sentences and slowed. They are then said alone or in others."""
        rng, voice = self._rng, self._rng.choice(voices)
        tokens = [label for label in voice.labels if label in TOKEN_INDICES]
        labels = self._sample_labels(
            tokens if len(tokens) >= 8 and rng.random() < 0.6 else voice.labels
        )
        enrolled, spoken = self._split_recordings(voice.speaker, set(labels))
        key_count = self._sample_key_count(len(labels) - 1)
        takes = [enrolled[label] for label in labels[:key_count]]
        sample_word = self._mix_words(
            [partial(rng.choice, spoken[label]) for label in labels], key_count
        )
        key_tokens = self._map_key_tokens(labels[:key_count])
        take_starts = {take.spans[0].first for words in takes for take in words}

        def sample_sentence() -> Phrase:
            for _ in range(6):
                sentence = rng.choice(voice.sentences[rng.choice(labels[:key_count])])
                if take_starts.isdisjoint(word.spans[0].first for word in sentence):
                    return Phrase(sentence, key_tokens)
            return sample_word()

        is_fluent = rng.random() < 0.5
        return Episode(takes, sample_sentence if is_fluent else sample_word, rng.uniform(0.62, 0.9))

    def sample_spliced_episode(self, selector: UnitSelector) -> Episode:
        """Keys are dictionary words, each take spliced anew from one speaker's phones."""
        lexicon = self._dataset.lexicon
        texts: list[str] = []
        while len(texts) < MIN_LABEL_COUNT:  # the speaker may lack a phone that all of them have
            first = self._rng.randrange(len(self._dictionary))
            neighbours = (self._dictionary[first:] + self._dictionary[:first])[:400]
            texts = [
                text
                for text in neighbours[:: self._rng.choice([1, 2, 8])]
                if selector.can_say(lexicon[text])
            ]
        builders = [
            partial(selector.build_word, text, lexicon[text], self._rng)
            for text in self._sample_labels(texts)
        ]
        key_count = self._sample_key_count(len(builders) - 2)
        takes = [[build() for _ in range(TAKE_COUNT)] for build in builders[:key_count]]
        return Episode(takes, self._mix_words(builders, key_count), 0.85)

    def sample_number_episode(
        self, voices: Sequence[Voice], numbers: Sequence[Sentence]
    ) -> Episode:
        """Keys are careful digits, and the rows are real fluent numbers, from other speakers."""
        rng, words = self._rng, self._rng.choice(voices).speaker.words
        labels = rng.sample(DIGITS, rng.choice([7, 10, 10]))
        key_tokens = self._map_key_tokens(labels)
        return Episode(
            [rng.sample(words[label], TAKE_COUNT) for label in labels],
            lambda: Phrase(rng.choice(numbers), key_tokens),
        )

    def _map_key_tokens(self, labels: Sequence[str]) -> dict[str, int]:
        lexicon = self._dataset.lexicon
        return {
            text: token
            for token, label in enumerate(labels, FIRST_WORD)
            for text in self._homophones[lexicon[label]]
        }

    def _sample_key_count(self, max_count: int) -> int:
        count = (
            self._rng.choice([2, 5, 5, 9, 10, 11, KEY_COUNT, KEY_COUNT])
            if self._is_augmented
            else 8
        )
        return min(count, max_count)

    def _sample_labels(self, labels: Sequence[str]) -> list[str]:
        rng = self._rng
        if rng.random() < 0.5:  # neighbours in spelling are often minimal pairs
            step = rng.choice([1, -1])
            first = rng.randrange(max(1, len(labels) - 2 * VOCABULARY_SIZE))
            labels = sorted(labels, key=lambda label: label[::step])[
                first : first + 2 * VOCABULARY_SIZE
            ]
        return rng.sample(labels, min(VOCABULARY_SIZE, len(labels)))

    def _sample_recipes(self, labels: Sequence[str]) -> list[Recipe]:
        rng, labels = self._rng, self._sample_labels(labels)
        recipes: list[Recipe] = [((label, 0, 1),) for label in labels]
        if not self._is_augmented or rng.random() < 0.45:
            return recipes
        for index in range(len(recipes)):
            first, second = rng.sample(labels[:6] if rng.random() < 0.5 else labels, 2)
            options: list[Recipe] = [
                recipes[index],
                ((first, 0, 0.5), (second, 0.5, 1)),
                ((first, 0, 0.85), (second, 0.2, 1)),
                ((first, 1, 0),),
                ((first, 0, 1), (second, 0, 0.7)),
            ]
            recipes[index] = rng.choices(options, [4.5, 3, 1.2, 1, 1.5])[0]
        recipes = list(dict.fromkeys(recipes))
        rng.shuffle(recipes)
        return recipes

    def _split_recordings(
        self, speaker: Speaker, labels: set[str]
    ) -> tuple[dict[str, list[Word]], dict[str, list[Word]]]:
        """Return the recordings to enrol and those to say. A label's only recording is in both."""
        rng, enrolled, spoken = self._rng, {}, {}
        max_count = (
            rng.choices([1, 2, 3, TAKE_COUNT], [1, 1, 2, 12])[0]
            if self._is_augmented
            else TAKE_COUNT
        )
        for label in sorted(labels):
            words = rng.sample(speaker.words[label], min(12, len(speaker.words[label])))
            count = min(max_count, len(words) - 1)
            enrolled[label], spoken[label] = words[:count] or words * max_count, words[count:]
        return enrolled, spoken

    def _mix_words(
        self, builders: Sequence[Callable[[], Word]], key_count: int
    ) -> Callable[[], Phrase]:
        """The first `key_count` of `builders` make keys, and the rest make other words."""
        rng = self._rng
        other_rate = rng.choice(self._other_rates) if self._is_augmented else 0.25

        def sample_phrase() -> Phrase:
            is_other = rng.random() < other_rate
            index = (
                rng.randrange(key_count, len(builders)) if is_other else rng.randrange(key_count)
            )
            word = builders[index]()
            return Phrase([word], {} if is_other else {word.texts[0]: FIRST_WORD + index})

        return sample_phrase
