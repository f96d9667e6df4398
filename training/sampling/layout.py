"""Lays words out in a row at some pace, and labels them."""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from training.sampling.batch import ROWS_PER_EPISODE, Batch, SpokenWord, Track
from training.sampling.dataset import Span, Word
from training.sampling.splicing import prolong_word, slice_word
from training.tokens import PHONE_INDICES, TOKEN_INDICES, UNKNOWN

# A token's window opens EARLIEST_EMISSION output frames of 40 ms after its word's start. The other
# two count from its end. A narrower window gives diffuse spikes, since labelled ends are inexact.
EARLIEST_EMISSION, PROMPT_EMISSION, LATEST_EMISSION = 2, 3, 8
END_MARGIN_FRAMES = 2 * LATEST_EMISSION
# Each range of gaps between words, in frames, and its weight.
GAP_WEIGHTS = {(0, 0): 2, (0, 4): 2, (3, 12): 1.5, (12, 18): 1.5, (22, 60): 3}
MAX_FLUENT_GAP, MIN_PAUSE = 4, 20
MIN_HURRIED_FRAMES = 9


class WordMix(NamedTuple):
    """How often a row holds what is hard to recognise."""

    # Each episode or row takes one of these.
    other_rates: Sequence[float] = 0.05, 0.15, 0.3, 0.6  # of an episode's words that are no key
    token_rates: Sequence[float] = 0.3, 0.8  # of English words that are drawn from the tokens alone
    fluent_hurry_rate: float = 0.7  # of the rows whose words run together
    # Of an episode's words that are no key and follow no pause. People hesitate before an aside.
    redraw_rate: float = 0.0
    fragment_rate: float = 0.02  # of long words that are cut short, as in a false start
    truncation_rate: float = 0.0  # of words that lose a weak first or last consonant
    masking_rate: float = 0.08  # of every ROW_FRAMES frames, in which a bang covers a whole word


HEAD_WORD_MIX = WordMix()


class Phrase(NamedTuple):
    """A word or a sentence, with the key token of each of its texts."""

    words: Sequence[Word]
    key_tokens: Mapping[str, int] = {}


class Placement(NamedTuple):
    start: int  # of the speech
    stop: int
    end: int  # of its tail


def count_frames(word: Word, speed: float) -> int:
    """Return an upper bound on the frames that `place_word` fills."""
    return (
        math.ceil(word.frame_count / speed)
        + len(word.spans)
        + word.lead_frames
        + word.tail_frames
        + 3
    )


def place_word(
    track: Track,
    row: int,
    position: int,
    word: Word,
    speed: float,
    gain_db: float,
    rng: random.Random,
    has_fade: bool = False,
) -> Placement:
    """With `has_fade`, a word that has no margins of its own rises from silence and decays."""

    def add_margin(
        source: tuple[float, float], frame_count: int, span: Span, fade_db: tuple[float, float]
    ) -> None:
        nonlocal position
        gains_db = span.gain_db + gain_db + fade_db[0], span.gain_db + gain_db + fade_db[1]
        track.add_segment(row, position, frame_count, source, gains_db)
        position += frame_count

    first, last = word.spans[0], word.spans[-1]
    if word.lead_frames:
        add_margin(
            (first.first - word.lead_frames, first.first - 1), word.lead_frames, first, (0, 0)
        )
    elif has_fade:
        add_margin((first.first, first.first), 1, first, (-15, -15))
    start = position
    for span in word.spans:
        frame_count = max(
            1, int((abs(span.last - span.first) + 1) * span.stretch / speed + rng.random())
        )
        level_db = span.gain_db + gain_db
        track.add_segment(
            row, position, frame_count, span[:2], (level_db, level_db), rng.uniform(-0.45, 0.45)
        )
        position += frame_count
    stop = position
    if word.tail_frames:
        add_margin((last.last + 1, last.last + word.tail_frames), word.tail_frames, last, (0, 0))
    elif has_fade:
        add_margin((last.last, last.last), 2, last, (-10, -24))
    return Placement(start, stop, position)


class RowWriter:
    """Fills one row. Without `is_augmented`, words keep their own speed and level."""

    def __init__(
        self,
        batch: Batch,
        row: int,
        lexicon: Mapping[str, Sequence[str]],
        rng: random.Random,
        is_augmented: bool,
        word_mix: WordMix,
    ) -> None:
        self._word_mix = word_mix
        self._batch, self._row, self._lexicon = batch, row, lexicon
        self._rng, self._is_augmented = rng, is_augmented
        self._gaps = rng.choices(list(GAP_WEIGHTS), list(GAP_WEIGHTS.values()))[0]
        self._is_fluent = self._gaps[1] <= MAX_FLUENT_GAP
        is_hurried = rng.random() < (word_mix.fluent_hurry_rate if self._is_fluent else 0.15)
        self._speed = rng.uniform(1.15, 1.9) if is_hurried else rng.lognormvariate(0, 0.14)
        self.placements: list[Placement] = []

    def write_phrases(self, sample_phrase: Callable[[], Phrase]) -> None:
        batch, row, rng = self._batch, self._row, self._rng
        position = rng.choice([0, rng.randint(0, 15), rng.randint(10, 60), rng.randint(10, 60)])
        if batch.has_talker[row]:
            position = rng.randint(20, 140)
        failure_count = 0
        is_episode, end = row < batch.episode_count * ROWS_PER_EPISODE, -MIN_PAUSE
        while failure_count < 3:
            phrase, may_redraw = sample_phrase(), is_episode and position - end < MIN_PAUSE
            if may_redraw and not phrase.key_tokens and rng.random() < self._word_mix.redraw_rate:
                phrase = sample_phrase()
            is_sentence = len(phrase.words) > 1 or len(phrase.words[0].texts) != 1
            phrase, speeds, gain_db = (
                self._vary_sentence(phrase) if is_sentence else self._vary_word(phrase)
            )
            if (
                position + sum(map(count_frames, phrase.words, speeds))
                > batch.row_frames - END_MARGIN_FRAMES
            ):
                failure_count += 1
                continue
            has_fade = not is_sentence and not self._is_fluent
            for word, speed in zip(phrase.words, speeds, strict=True):
                placement = place_word(
                    batch.tracks["speech"], row, position, word, speed, gain_db, rng, has_fade
                )
                self._label_word(word, placement, phrase.key_tokens)
                position = end = placement.end
            if rng.random() < (0.2 if self._is_fluent else 0.07):
                position += rng.randint(15, 120)
            else:
                position += rng.randint(2, 35) if is_sentence else rng.randint(*self._gaps)
        if self.placements:
            batch.speech_spans[row] = self.placements[0].start, self.placements[-1].stop

    def _vary_sentence(self, phrase: Phrase) -> tuple[Phrase, list[float], float]:
        rng, deviation = self._rng, 0.1 * self._is_augmented
        speed = rng.lognormvariate(deviation, 1.8 * deviation)
        speeds = [speed * rng.lognormvariate(0, deviation) for _ in phrase.words]
        return phrase, speeds, rng.uniform(-3, 3)

    def _vary_word(self, phrase: Phrase) -> tuple[Phrase, list[float], float]:
        rng, [word] = self._rng, phrase.words
        gain_db, speed = rng.uniform(-3.5, 3.5), 1.0
        if self._is_augmented:
            speed = self._speed * rng.lognormvariate(0, 0.1) / (1 if word.is_isolated else 1.25)
            speed = min(speed, max(1, word.frame_count / MIN_HURRIED_FRAMES))
            if not self._batch.has_talker[self._row] and rng.random() < 0.035:
                gain_db = rng.uniform(-26, -6)
            is_whole = word.is_isolated and len(word.spans) == 1
            if is_whole and word.frame_count >= 18 and rng.random() < self._word_mix.fragment_rate:
                fragment = slice_word(word, 0, rng.uniform(0.3, 0.45))
                return (
                    Phrase([fragment._replace(texts=("",), is_english=word.is_english)]),
                    [speed],
                    gain_db,
                )
            if is_whole and rng.random() < self._word_mix.truncation_rate:
                cut = rng.uniform(0.1, 0.38)
                part = slice_word(
                    word, *rng.choice([(cut, 1), (0, 1 - cut), (cut / 2, 1 - cut / 2)])
                )
                word = word._replace(spans=part.spans, lead_frames=0, tail_frames=0)
            elif is_whole and (self._is_fluent or rng.random() < 0.15):
                trimmed = slice_word(word, rng.uniform(0, 0.07), 1 - rng.uniform(0, 0.14))
                word = word._replace(spans=trimmed.spans, lead_frames=0, tail_frames=0)
            if is_whole and not self._is_fluent and rng.random() < 0.04:
                word = prolong_word(word, rng.uniform(1.5, 3.5))
        if self._is_fluent:
            word = word._replace(lead_frames=0, tail_frames=0)
        return phrase._replace(words=[word]), [speed], gain_db

    def _label_word(self, word: Word, placement: Placement, key_tokens: Mapping[str, int]) -> None:
        batch, row, targets = self._batch, self._row, self._batch.targets
        self.placements.append(placement)
        batch.spoken_words[row].append(
            SpokenWord(
                placement.start,
                placement.stop,
                word,
                key_tokens.get(word.texts[0]) if word.texts else None,
            )
        )
        start, end = placement.start // 2, placement.stop // 2
        latest = end + LATEST_EMISSION
        whole_window = start, latest, latest
        window = (
            (start + EARLIEST_EMISSION, end + PROMPT_EMISSION, latest)
            if len(word.texts) == 1
            else whole_window
        )
        batch.is_speech[row, placement.start : placement.stop] = True
        batch.talk_labels[row, end : latest + 1] = -1 if word.is_talk is None else word.is_talk
        batch.is_narrowband[batch.voice_indices[row]] |= word.is_narrowband
        targets["english"].is_valid[row] &= word.is_english
        for text in word.texts:
            for name, tokens in (("english", TOKEN_INDICES), ("keys", key_tokens)):
                token = tokens.get(text, UNKNOWN)
                targets[name].add_token(row, token, window, may_merge=token == UNKNOWN)
            if word.is_english and text in self._lexicon:
                for phone in self._lexicon[text]:
                    targets["phones"].add_token(row, PHONE_INDICES[phone], whole_window)
            else:
                targets["phones"].is_valid[row] = False
