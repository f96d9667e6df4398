"""Turns a head's posteriors into accepted and refused words, each with its span.

Times are the encoder's frame numbers.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

from barkpad.events import Posteriors, Reason
from barkpad.recognition.ctc import CtcDecoder
from barkpad.recognition.head import Head, discount_talk
from barkpad.recognition.loudness import Loudness
from barkpad.recognition.phones import SpelledWord
from barkpad.recognition.posteriors import credit_spelled_words, distribute_verdict
from barkpad.recognition.sounds import Sound, SoundFinder
from barkpad.recognition.spelling import ScoredSegment, SpellingDecoder
from barkpad.recognition.takes import IGNORE
from barkpad.recognition.verifier import Verdict
from barkpad.recognition.verifier_inputs import (
    NO_HINDSIGHT,
    Description,
    SoundDescriber,
    describe_hindsight,
)
from barkpad.speech.encoder import LOOKAHEAD_FRAMES, EncoderOutput, count_frames
from barkpad.speech.features import TEMPLATE_MARGIN_FRAMES
from barkpad.speech.gate import Chunk


@dataclass(frozen=True)
class DecoderConfig:
    # Of a sound that is refused. A less likely word only lowers the next key's confidence.
    min_word_posterior: float = 0.3
    # Lower for a noise before a key. It may be the buzzer's, whose refusals the pipeline removes.
    min_noise_posterior: float = 0.03
    # A key's score is its posterior, less these multiples of the other keys' and of the blank's.
    # A wrong or doubled key is worse than a key for an unknown word, which the entry still doubts.
    rival_weight: float = 30.0
    blank_weight: float = 2.0
    min_spelled_posterior: float = 0.5  # since the verifier cannot check a spelled word
    max_masking_blank_posterior: float = 0.25  # of a sound that would hide a word entirely
    min_likeliest_posterior: float = 0.1
    look_back_s: float = 3.0  # a doubt so long before a key may be a missed key of the same entry
    adaptation_interval_s: float = 1.0
    # These two only choose a refusal's reason.
    min_word_s: float = 0.16
    max_word_ratio: float = 1.5  # to the head's longest word; a longer sound may hold several


CONFIG = DecoderConfig()


class DecodedWord(NamedTuple):
    """With no `reason`, it is the key `label`; with no `label` either, it is a take to record."""

    span: slice
    decision_frame: int
    reason: Reason | None = None
    label: str | None = None  # of the likeliest key
    confidence: float = 0.0
    posteriors: Posteriors = MappingProxyType({})

    @property
    def likeliest_key(self) -> str | None:
        is_plausible = self.confidence >= CONFIG.min_likeliest_posterior and self.label != IGNORE
        return self.label if is_plausible else None


class OnlineDecoder:
    """One stream's state. A key needs `min_score`, and `loudness` is the stream's own."""

    def __init__(self, head: Head, min_score: float, loudness: Loudness) -> None:
        self._head, self._min_score, self._loudness = head, min_score, loudness
        self._scorer, self._search = head.create_scorer(), CtcDecoder()
        self._spelling = SpellingDecoder(head)
        self._finder = SoundFinder(loudness, head.latency_frames)
        self._describer = SoundDescriber(head.takes, loudness)
        self.endpointer = self._finder.endpointer
        self.set_spelled_words(())
        self._scored_count = 0
        self._pending_keys: list[DecodedWord] = []  # that the scorer has yet to adapt to
        # Sounds since the last key that gave no event.
        self._dropped_sounds: deque[Description] = deque(maxlen=count_frames(CONFIG.look_back_s))

    def set_spelled_words(self, words: Sequence[SpelledWord]) -> None:
        """Recognise `words` beside the head's keys. No other state is lost."""
        self._spelling.set_words(words)
        self._finder.labels = self._spelling.labels
        self._finder.max_word_frames = max(
            self._head.max_word_frames, self._spelling.max_word_frames
        )

    def feed(self, chunk: Chunk, output: EncoderOutput) -> list[DecodedWord]:
        """Return the words that are decided in `chunk`, for which the encoder gave `output`."""
        # Adaptation happens at fixed frames, so that the block size changes no result.
        words: list[DecodedWord] = []
        interval, frame_count = count_frames(CONFIG.adaptation_interval_s), len(chunk.powers)
        start = 0
        while start < frame_count:
            stop = min(start + interval - self._scored_count % interval, frame_count)
            part = EncoderOutput(*(values[start:stop] for values in output))
            is_last = chunk.is_last and stop == frame_count
            self._scored_count += stop - start
            new_words = self._decode_frames(chunk.first_frame + start, part, is_last)
            self._pending_keys += [
                word for word in new_words if not word.reason and word.label in self._head.takes
            ]
            if is_last or not self._scored_count % interval:
                self._adapt_scorer(chunk.first_frame + stop, is_last)
            words, start = words + new_words, stop
        return words

    def _adapt_scorer(self, end_frame: int, is_last: bool) -> None:
        """Pass on the keys whose embeddings all lie before `end_frame`, and defer the others."""
        keys, self._pending_keys = self._pending_keys, []
        for key in keys:
            start = key.span.start + LOOKAHEAD_FRAMES - TEMPLATE_MARGIN_FRAMES - end_frame
            stop = key.span.stop + LOOKAHEAD_FRAMES + TEMPLATE_MARGIN_FRAMES - end_frame
            if key.label and stop < 0:
                self._scorer.adapt(key.label, key.posteriors[key.label], slice(start, stop))
            elif not is_last:
                self._pending_keys.append(key)

    def _decode_frames(
        self, first_frame: int, output: EncoderOutput, is_final: bool
    ) -> list[DecodedWord]:
        """If `is_final`, the gate closes after these frames."""
        words: list[DecodedWord] = []
        last_frame = first_frame + len(output.vad_logits) - 1
        scores = self._scorer.score_frames(output)
        self._describer.add_frames(first_frame, output)
        frames = zip(
            discount_talk(scores),
            output.vad_logits.tolist(),
            scores.talk_logits.tolist(),
            self._spelling.compute_phone_posteriors(output, scores),
            strict=True,
        )
        for now, (posteriors, vad_logit, talk_logit, phones) in enumerate(frames, first_frame):
            is_last = is_final and now == last_frame
            segment = self._search.add_frame(now, posteriors) or (
                self._search.flush() if is_last else None
            )
            segments = [ScoredSegment(segment, talk_logit)] if segment else []
            segments = self._spelling.add_frame(
                now, phones, vad_logit, segments, self._search.has_pending_tokens, is_last
            )
            is_pending = self._search.has_pending_tokens or self._spelling.has_pending_tokens
            for sound in self._finder.add_frame(now, vad_logit, segments, is_pending, is_last):
                for part in self._describer.split_sound(sound, now):
                    words += self._judge_sound(part, now)
            if not is_pending:
                for sound in self._finder.pop_noises(now, is_last):
                    words += self._judge_sound(sound, now)
        return words

    def _judge_sound(self, sound: Sound, now: int) -> list[DecodedWord]:
        """Return the word for `sound`, if it is one, after any earlier ones that it reveals."""
        description = self._describer.describe_sound(sound, now)
        verdict = self._verify_sound(description, NO_HINDSIGHT)
        word, words = self._build_word(description, verdict, now), list[DecodedWord]()
        self._describer.add_verdict(description, verdict, now)
        if not word.reason:
            self._loudness.add_key(sound.span)
        if sound.source != "noise":
            for span in self._loudness.pop_noises(sound.span.start, is_final=True):
                self._dropped_sounds.append(
                    self._describer.describe_sound(Sound(span, "noise"), now)
                )
            self._loudness.mark_reported(sound.span)
        if not word.reason:
            words, no_omission = self._review_dropped_sounds(description, now)
            if verdict.omission < CONFIG.min_word_posterior:
                no_omission *= 1 - verdict.omission
            else:
                start, posteriors = sound.span.start, {"": 1 - verdict.omission}
                words.append(
                    DecodedWord(slice(start - 1, start), now, Reason.UNKNOWN, posteriors=posteriors)
                )
            word = word._replace(confidence=word.confidence * no_omission)
        elif 1 - verdict.blank < CONFIG.min_word_posterior or self._is_room_sound(sound.span):
            self._dropped_sounds.append(description)
            return []
        return [*words, word]

    def _is_room_sound(self, span: slice) -> bool:
        """Return whether `span` is part of continuous sound, with no user's voice to compare."""
        return not self._loudness.get_voice_power(span.start) and self._loudness.is_background(span)

    def _review_dropped_sounds(self, key: Description, now: int) -> tuple[list[DecodedWord], float]:
        """Verify them again, now that `key` shows that someone is dictating, and how loudly.

        Return the refusals, and the probability that none of the other sounds was a word.
        """
        words, no_omission = [], 1.0
        earliest_frame = key.sound.span.start - count_frames(CONFIG.look_back_s)
        while self._dropped_sounds:
            description = self._dropped_sounds.popleft()
            if description.sound.span.stop > earliest_frame:
                verdict = self._verify_sound(description, describe_hindsight(description, key))
                is_noise = description.sound.source == "noise"
                min_posterior = (
                    CONFIG.min_noise_posterior if is_noise else CONFIG.min_word_posterior
                )
                if 1 - verdict.blank < min_posterior:
                    no_omission *= verdict.blank
                else:
                    words.append(self._build_word(description, verdict, now, may_accept=False))
        return words, no_omission

    def _verify_sound(self, description: Description, hindsight: Sequence[float]) -> Verdict:
        verdict = self._head.get_verifier(description.label).verify_sound(
            [*description.inputs, *hindsight], bool(description.label), description.has_rival
        )
        if not description.label:
            posteriors = description.sound.posteriors.items()
            spelled = sum(value for key, value in posteriors if key and key not in self._head.takes)
            verdict = credit_spelled_words(verdict, min(spelled, 1.0)) if spelled else verdict
        if description.includes_last_key:  # that key was wrong, so the entry must not be sent
            verdict = verdict._replace(unknown=verdict.unknown + verdict.key, key=0.0)
        return self._limit_verdict(description.sound.span, verdict)

    def _limit_verdict(self, span: slice, verdict: Verdict) -> Verdict:
        """Overrule the verifier where the level is evidence enough, since a mistake is costly."""
        loudness = self._loudness
        if loudness.is_far_off(span) and loudness.is_background(span):  # someone else's word
            return Verdict(blank=1.0, unknown=0.0, key=0.0, rival=0.0, omission=0.0)
        if verdict.blank > CONFIG.max_masking_blank_posterior and loudness.is_masking(span):
            excess = verdict.blank - CONFIG.max_masking_blank_posterior
            return verdict._replace(blank=verdict.blank - excess, unknown=verdict.unknown + excess)
        return verdict

    def _build_word(
        self, description: Description, verdict: Verdict, now: int, may_accept: bool = True
    ) -> DecodedWord:
        sound = description.sound
        posteriors = distribute_verdict(description, verdict, self._head.takes)
        label = max(filter(None, posteriors), key=posteriors.__getitem__, default=None)
        posterior = posteriors[label] if label else 0.0
        rival_posterior = sum(value for key, value in posteriors.items() if key and key != label)
        reason = Reason.IGNORED if label == IGNORE else None
        score = (
            posterior - CONFIG.rival_weight * rival_posterior - CONFIG.blank_weight * posteriors[""]
        )
        is_unchecked = label not in self._head.takes and posterior < CONFIG.min_spelled_posterior
        if not may_accept or score < self._min_score or is_unchecked:
            reason = self._explain_refusal(sound, rival_posterior > 1 - posterior - rival_posterior)
        return DecodedWord(sound.span, now, reason, label, posterior, posteriors)

    def _explain_refusal(self, sound: Sound, is_ambiguous: bool) -> Reason:
        frame_count = sound.span.stop - sound.span.start
        if frame_count > CONFIG.max_word_ratio * self._finder.max_word_frames:
            return Reason.TOO_LONG  # it may hold several keys, so one `delete` cannot remove it
        if sound.source == "noise":
            return Reason.TOO_NOISY
        if is_ambiguous:
            return Reason.AMBIGUOUS
        return Reason.TOO_SHORT if frame_count < count_frames(CONFIG.min_word_s) else Reason.UNKNOWN
