"""Fills whole batches: episodes, English rows, and the sounds behind them."""

import random
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import accumulate

from training.feature_store import VALIDATION_PREFIX
from training.sampling.batch import (
    KEY_COUNT,
    ROW_FRAMES,
    ROWS_PER_EPISODE,
    TAKE_COUNT,
    TAKE_FRAMES,
    Arrays,
    Batch,
    Track,
)
from training.sampling.dataset import Dataset, Sentence, Span, Speaker, Word
from training.sampling.episodes import Episode, EpisodeSampler, Voice, list_voices
from training.sampling.layout import (
    HEAD_WORD_MIX,
    Phrase,
    Placement,
    RowWriter,
    WordMix,
    place_word,
)
from training.sampling.splicing import UnitSelector
from training.tokens import COMMANDS, DISTRACTORS, MODIFIERS, PROBES, TOKEN_INDICES, WORDS

Weights = Mapping[tuple[str, str], float]  # by corpus, and by how it is used

EPISODE_WEIGHTS: Weights = {
    ("arabic", "words"): 17, ("mandarin", "words"): 13, ("speech-commands", "words"): 19,
    ("audiomnist", "words"): 5, ("debian-words", "words"): 12,
    ("librispeech", "sentences"): 10, ("speechocean", "sentences"): 6,
    ("harper-valley", "sentences"): 5, ("an4", "sentences"): 5,
    ("librispeech", "spliced"): 2, ("audiomnist", "numbers"): 1,
    ("synthetic-flite-espeak", "words"): 4,
}  # fmt: skip
ENGLISH_ROW_WEIGHTS: Weights = {
    ("speech-commands", "words"): 24, ("audiomnist", "words"): 12,
    ("an4", "numbers"): 7, ("an4", "sentences"): 2, ("an4", "words"): 2, ("an4", "spliced"): 1,
    ("harper-valley", "numbers"): 8, ("harper-valley", "sentences"): 4,
    ("harper-valley", "words"): 1,
    ("speechocean", "numbers"): 9, ("speechocean", "sentences"): 7, ("speechocean", "words"): 2,
    ("speechocean", "spliced"): 3,
    ("librispeech", "sentences"): 8, ("librispeech", "words"): 2, ("librispeech", "spliced"): 4,
    ("synthetic-kokoro", "numbers"): 3, ("synthetic-kokoro", "words"): 3,
    ("synthetic-piper", "numbers"): 1, ("synthetic-piper", "words"): 1,
    ("synthetic-flite-espeak", "numbers"): 1, ("synthetic-flite-espeak", "words"): 3,
}  # fmt: skip
TALK_CORPORA = ("librispeech", "talk", "speechocean", "harper-valley")
SPLICED_WORDS = (*WORDS, *MODIFIERS, *(*COMMANDS[:4], "point", *PROBES) * 4)
MAX_TAKE_SPEECH_FRAMES = 48
MIN_UNIT_COUNT = 200  # phones of a speaker whose voice is spliced


class Sampler:
    """Without `is_augmented` it samples plain rows with no sounds behind them, for validation."""

    def __init__(
        self,
        dataset: Dataset,
        episode_weights: Weights,
        row_weights: Weights,
        is_augmented: bool = True,
        word_mix: WordMix = HEAD_WORD_MIX,
    ) -> None:
        self.rng = random.Random(0)
        self._dataset, self._is_augmented = dataset, is_augmented
        self._episode_weights, self._row_weights = episode_weights, row_weights
        self._episodes = EpisodeSampler(dataset, self.rng, is_augmented, word_mix.other_rates)
        self._word_mix = word_mix
        self._list_voices = cache(partial(list_voices, dataset))
        self._list_numbers = cache(self._find_numbers)
        self._list_selectors = cache(self._build_selectors)
        self._talk = [
            sentence
            for corpus in TALK_CORPORA
            for speaker in dataset.corpora[corpus]
            for sentence in speaker.sentences
        ]
        self._transcribed_talk = [
            sentence for sentence in self._talk if all(word.is_talk for word in sentence)
        ]
        self._sound_weights = {
            category: list(accumulate((span.last - span.first) ** 0.6 for span in spans))
            for category, spans in dataset.sounds.items()
        }

    def sample_batch(self, episode_count: int, english_row_count: int) -> Arrays:
        return self.fill_batch(Batch(episode_count, english_row_count))

    def fill_batch(self, batch: Batch) -> Arrays:
        """Fill the empty `batch`, and return its arrays."""
        rng, episode_count = self.rng, batch.episode_count
        for row in range(batch.row_count):
            batch.has_talker[row] = self._is_augmented and rng.random() < 0.22
            batch.is_cold_start[row] = rng.random() < 0.35
        for index in range(episode_count):
            episode = self._sample_episode()
            self._write_takes(batch, index, episode)
            for row in range(index * ROWS_PER_EPISODE, (index + 1) * ROWS_PER_EPISODE):
                self._write_row(batch, row, self._add_talk(episode.sample_phrase))
        for row in range(episode_count * ROWS_PER_EPISODE, batch.row_count):
            self._write_row(batch, row, self._select_english_phrases())
        return batch.render()

    def _choose(self, weights: Weights) -> tuple[str, str]:
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def _find_numbers(self, corpus: str) -> list[Sentence]:
        """Return the sentences of `corpus` that are mostly tokens."""
        return [
            sentence
            for speaker in self._dataset.corpora[corpus]
            for sentence in speaker.sentences
            if len(flags := [text in TOKEN_INDICES for word in sentence for text in word.texts]) > 1
            and sum(flags) >= 0.6 * len(flags)
        ]

    def _build_selectors(self, corpus: str) -> list[UnitSelector]:
        return [
            UnitSelector(speaker)
            for speaker in self._dataset.corpora[corpus]
            if len(speaker.phones) >= MIN_UNIT_COUNT
        ]

    def _sample_episode(self) -> Episode:
        rng, (corpus, use) = self.rng, self._choose(self._episode_weights)
        if use == "spliced":
            return self._episodes.sample_spliced_episode(rng.choice(self._list_selectors(corpus)))
        min_recordings = {"debian-words": 1, "an4": 2, "speechocean": 2}.get(corpus, 3)
        voices: list[Voice] = self._list_voices(corpus, min_recordings)
        if use == "numbers":
            numbers = self._list_numbers(rng.choice(["an4", "harper-valley", "speechocean"]))
            return self._episodes.sample_number_episode(voices, numbers)
        if use == "sentences":
            return self._episodes.sample_sentence_episode(voices)
        return self._episodes.sample_word_episode(voices)

    def _add_talk(self, sample_phrase: Callable[[], Phrase]) -> Callable[[], Phrase]:
        """In some rows someone else talks close by, and none of their words is a key."""
        rng = self.rng
        talk_rate = rng.choices([0, 0.3, 1], [83, 4, 13])[0] * self._is_augmented
        return lambda: (
            Phrase(rng.choice(self._transcribed_talk))
            if rng.random() < talk_rate
            else sample_phrase()
        )

    def _select_english_phrases(self) -> Callable[[], Phrase]:
        rng, (corpus, use) = self.rng, self._choose(self._row_weights)
        speakers = self._dataset.corpora[corpus]
        if use == "numbers":
            return lambda: Phrase(rng.choice(self._list_numbers(corpus)))
        if use == "spliced":
            return partial(self._sample_spliced_word, rng.choice(self._list_selectors(corpus)))
        speaker: Speaker = rng.choice(
            [speaker for speaker in rng.choices(speakers, k=30) if getattr(speaker, use)]
        )
        if use == "sentences":
            return lambda: Phrase(rng.choice(speaker.sentences))
        labels = list(speaker.words)
        tokens = [label for label in labels if label in TOKEN_INDICES] or labels
        token_rate = (
            0 if corpus.startswith(VALIDATION_PREFIX) else rng.choice(self._word_mix.token_rates)
        )

        def sample_word() -> Phrase:
            if (
                self._is_augmented and rng.random() < 0.06
            ):  # so that a rare word may follow any voice
                return self._sample_spliced_word(rng.choice(self._list_selectors("librispeech")))
            return Phrase(
                [
                    rng.choice(
                        speaker.words[rng.choice(tokens if rng.random() < token_rate else labels)]
                    )
                ]
            )

        return sample_word

    def _sample_spliced_word(self, selector: UnitSelector) -> Phrase:
        while True:
            text = self.rng.choice(SPLICED_WORDS if self.rng.random() < 0.7 else DISTRACTORS)
            if selector.can_say(phones := self._dataset.lexicon[text]):
                return Phrase([selector.build_word(text, phones, self.rng)])

    def _write_takes(self, batch: Batch, episode_index: int, episode: Episode) -> None:
        rng = self.rng
        for key, takes in enumerate(episode.takes):
            for index, take in enumerate(takes, (episode_index * KEY_COUNT + key) * TAKE_COUNT):
                if self._is_augmented and len(takes) > 2 and rng.random() < 0.01:  # a slip
                    take = rng.choice(rng.choice(episode.takes))
                speed = episode.take_speed * rng.lognormvariate(0, 0.08 * self._is_augmented)
                speed = max(speed, take.frame_count / (MAX_TAKE_SPEECH_FRAMES - len(take.spans)))
                position = rng.randint(4, 10)
                placement = place_word(
                    batch.tracks["takes"], index, position, take, speed, 0, rng, has_fade=True
                )
                batch.take_spans[index] = placement[:2]
                batch.is_narrowband[episode_index * ROWS_PER_EPISODE] |= take.is_narrowband
                if self._is_augmented and rng.random() < 0.12:  # a click or a breath
                    start = rng.choice(
                        [rng.randint(-3, position), rng.randint(placement.stop, TAKE_FRAMES)]
                    )
                    self._add_event(
                        batch.tracks["take_events"],
                        index,
                        start,
                        rng.randint(1, 6),
                        rng.uniform(-25, 0),
                    )

    def _write_row(self, batch: Batch, row: int, sample_phrase: Callable[[], Phrase]) -> None:
        writer = RowWriter(
            batch, row, self._dataset.lexicon, self.rng, self._is_augmented, self._word_mix
        )
        if not self._is_augmented or self.rng.random() > 0.05:
            writer.write_phrases(sample_phrase)
        if self._is_augmented:
            self._add_background(batch, row, writer.placements, sample_phrase)

    def _add_background(
        self,
        batch: Batch,
        row: int,
        placements: Sequence[Placement],
        sample_phrase: Callable[[], Phrase],
    ) -> None:
        rng, is_empty = self.rng, not placements
        if batch.has_talker[row]:
            # Some talkers say the row's own words, so that only their level sets them apart.
            is_echoing = rng.random() < 0.2

            def sample_span() -> Span:
                return join_spans(sample_phrase().words if is_echoing else rng.choice(self._talk))

            max_gain_db, max_gap = (-18, 10) if is_echoing else (-13, 20)
            self._cover_row(
                batch.tracks["talk"], row, sample_span, rng.uniform(-29, max_gain_db), max_gap
            )
        if rng.random() < (0.7 if is_empty else 0.38):
            sound = self._sample_sound("music" if rng.random() < 0.4 else "noise")
            gain_db = rng.uniform(-10, 5) if is_empty else rng.uniform(-30, -7)
            self._cover_row(batch.tracks["ambience"], row, lambda: sound, gain_db, 0)
        for first_frame in range(0, batch.row_frames, ROW_FRAMES):
            self._add_events(batch.tracks["events"], row, first_frame, placements)

    def _add_events(
        self, events: Track, row: int, first_frame: int, placements: Sequence[Placement]
    ) -> None:
        """Add short sounds to the ROW_FRAMES frames from `first_frame`."""
        rng, is_empty = self.rng, not placements
        for _ in range(rng.choice([2, 5] if is_empty else [0, 0, 0, 0, 1, 1, 3])):
            self._add_event(
                events,
                row,
                first_frame + rng.randrange(ROW_FRAMES),
                rng.randint(2, 60 if is_empty else 30),
                rng.uniform(-20, 9),
            )
        if placements and rng.random() < self._word_mix.masking_rate:
            start, stop, _ = rng.choice(placements)
            self._add_event(
                events,
                row,
                start - rng.randint(0, 2),
                min(stop - start + 2, 40),
                rng.uniform(0, 10),
            )

    def _sample_sound(self, category: str) -> Span:
        return self.rng.choices(
            self._dataset.sounds[category], cum_weights=self._sound_weights[category]
        )[0]

    def _add_event(
        self, track: Track, row: int, start: int, frame_count: int, gain_db: float
    ) -> None:
        sound = self._sample_sound("noise")
        frame_count = min(frame_count, int(sound.last - sound.first))
        first = self.rng.uniform(sound.first, sound.last - frame_count)
        gain_db += sound.gain_db
        track.add_segment(row, start, frame_count, (first, first + frame_count), (gain_db, gain_db))

    def _cover_row(
        self, track: Track, row: int, sample_span: Callable[[], Span], gain_db: float, max_gap: int
    ) -> None:
        rng, position = self.rng, -self.rng.randint(0, 60)
        while position < track.shape[1]:
            span = sample_span()
            length = min(span.last - span.first, ROW_FRAMES)
            first = rng.uniform(span.first, span.last - length)
            frame_count = max(2, round(length * rng.lognormvariate(0, 0.15)))
            level_db = span.gain_db + gain_db
            track.add_segment(
                row, position, frame_count, (first, first + length), (level_db, level_db)
            )
            position += frame_count + rng.randint(0, max_gap)


def join_spans(words: Sequence[Word]) -> Span:
    """Return the frames of a sentence; or those of a word's first part, which may be reversed."""
    first, last = sorted([words[0].spans[0].first, words[-1].spans[0].last])
    return words[0].spans[0]._replace(first=first, last=last)
