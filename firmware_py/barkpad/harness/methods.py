"""The recognisers under test, behind one interface."""

import random
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from barkpad.audio.clip import Clip, Samples
from barkpad.device import Device
from barkpad.errors import InputError, WarningCallback
from barkpad.events import Event, Key, Refusal
from barkpad.harness import dictation
from barkpad.harness.scene import LEAD_IN_S, RUN_TOGETHER_GAP_S, Scene, SceneMixer
from barkpad.recognition.classic import ClassicOptions, ClassicRecogniser, fills_a_frame
from barkpad.recognition.events import Utterance
from barkpad.recognition.pipeline import RecognitionPipeline
from barkpad.recognition.recogniser import Recogniser, Strictness
from barkpad.recognition.takes import ENTER, Take
from barkpad.recognition.validation import validate_enrolment
from barkpad.settings import RecognitionSettings, Settings

NOT_HEARD = "not heard"

_WORD_GAP_S = 0.7
_RUN_TOGETHER_WORDS = 4


@dataclass(frozen=True)
class WordResult:
    """The output for one test word. `best` is the top hypothesis, even if it was refused."""

    keys: tuple[str, ...]
    best: str | None
    reason: str | None
    confidence: float | None
    distances: Sequence[float]  # to each of the references
    cpu_s: float
    delay_s: float | None = None


@dataclass(frozen=True)
class DefaultMethod:
    """The daemon's recogniser. With `is_built_in`, it ignores the takes and uses the built-in
    voice.

    Without `with_distances` it is faster, but reports no distances and no top hypothesis for a
    refused word.
    """

    strictness: Strictness = "normal"
    with_distances: bool = True
    is_built_in: bool = False

    name = "default"

    @property
    def description(self) -> str:
        voice = ", built-in voice" * self.is_built_in
        return f"default ({self.strictness}{voice}), through the daemon's pipeline"

    def enrol(self, takes: Sequence[Take], warn: WarningCallback) -> "EnrolledMethod":
        if self.is_built_in:
            return _EnrolledDefault(None, self)
        result = validate_enrolment(_require_takes(takes))
        for warning in result.format_warnings():
            warn(warning)
        return _EnrolledDefault(_require_takes(result.usable), self)


@dataclass(frozen=True)
class ClassicMethod:
    options: ClassicOptions

    @property
    def name(self) -> str:
        return "classic-averaged" if self.options.averaged else "classic"

    @property
    def description(self) -> str:
        threshold = self.options.threshold
        refusal = "no refusal" if threshold is None else f"threshold {threshold:g}"
        scale = "dB" if self.options.scale == "db" else "linear"
        return f"{self.name} ({scale} energies, {self.options.steps} steps, {refusal})"

    def enrol(self, takes: Sequence[Take], warn: WarningCallback) -> "EnrolledMethod":
        for take in takes:
            if not fills_a_frame(take.clip):
                warn(f"{take.name} is too short to enrol.")
        usable = [take for take in takes if fills_a_frame(take.clip)]
        return _EnrolledClassic(_require_takes(usable), self.options)


class _PlayedWord(NamedTuple):
    start_s: float
    end_s: float
    cpu_s: float
    audio: Clip
    events: list[Key | Refusal]


class _EnrolledDefault:
    """Runs mixed audio through the same `Device` as the daemon."""

    def __init__(self, takes: Sequence[Take] | None, method: DefaultMethod) -> None:
        self.references: Sequence[Take | str] = takes if takes and method.with_distances else ()
        self._needs_top_choice = method.with_distances
        self._recogniser = Recogniser(takes, method.strictness)
        self._settings = Settings(recognition=RecognitionSettings(method.strictness))

    def recognise_words(
        self, clips: Sequence[Clip], mixer: SceneMixer, isolate: bool = False
    ) -> list[WordResult]:
        """Play `clips` in random order, and return their results in the order of `clips`.

        With `isolate`, words are LEAD_IN_S apart even if the scene runs them together.
        """
        (device, events), rng, played = self._start_device(mixer), random.Random(0), {}
        is_run_together = mixer.scene.run_together and not isolate
        for count, index in enumerate(rng.sample(range(len(clips)), len(clips)), 1):
            gap_s = LEAD_IN_S if isolate else _WORD_GAP_S
            if is_run_together and count % _RUN_TOGETHER_WORDS:
                gap_s = rng.uniform(*RUN_TOGETHER_GAP_S)
            audio, start_s, end_s = mixer.mix_word(clips[index], gap_s, trim=is_run_together)
            at_s, started_s = device.pipeline.time_s, time.process_time()
            device.feed(audio)
            cpu_s, clip = time.process_time() - started_s, Clip(audio, mixer.rate)
            played[index] = _PlayedWord(at_s + start_s, at_s + end_s, cpu_s, clip, [])
        device.feed(mixer.mix_silence(LEAD_IN_S))
        device.flush()

        # Assign a key to the word that it overlaps most or is nearest to, and a refusal to every
        # word that it overlaps.
        starts_s, ends_s = np.array([word[:2] for word in played.values()]).reshape(-1, 2).T
        in_order = list(played.values())
        for event in (event for event in events if played and isinstance(event, Key | Refusal)):
            overlaps_s = np.minimum(ends_s, event.end_s) - np.maximum(starts_s, event.start_s)
            is_key = isinstance(event, Key)
            for order in [overlaps_s.argmax()] if is_key else np.flatnonzero(overlaps_s > 0):
                in_order[order].events.append(event)
        return [self._build_result(played[index]) for index in range(len(clips))]

    def _build_result(self, word: _PlayedWord) -> WordResult:
        distances = self._recogniser.compute_take_distances(word.audio) if self.references else []
        if keys := [event for event in word.events if isinstance(event, Key)]:
            key, labels = keys[0], tuple(event.key for event in keys)
            delay_s = key.at_s - word.end_s
            return WordResult(labels, key.key, None, key.confidence, distances, word.cpu_s, delay_s)
        refusals = [event for event in word.events if isinstance(event, Refusal)]
        longest = max(refusals, key=lambda event: event.end_s - event.start_s, default=None)
        best = self._recogniser.recognise(word.audio).best if self._needs_top_choice else None
        reason = str(longest.reason) if longest else NOT_HEARD
        return WordResult((), best, reason, None, distances, word.cpu_s)

    def dictate(
        self, numbers: Sequence[list[Take]], mixer: SceneMixer
    ) -> Iterable[tuple[str, ...]]:
        """Yield the entries submitted for each of `numbers`."""
        return dictation.dictate(*self._start_device(mixer), numbers, mixer)

    def count_keys(self, blocks: Iterable[Samples], mixer: SceneMixer) -> int:
        """Return how many keys the recording in `blocks` produces."""
        device, events = self._start_device(mixer)
        for block in mixer.mix_stream(blocks):
            device.feed(block)
        device.flush()
        return sum(isinstance(event, Key) for event in events)

    def _start_device(self, mixer: SceneMixer) -> tuple[Device, list[Event]]:
        """Return a device that has been fed LEAD_IN_S of background, and its event list."""
        events: list[Event] = []
        device = Device(self._settings, self._recogniser, events.append)
        device.open(mixer.rate)
        device.feed(mixer.mix_silence(LEAD_IN_S))
        return device, events


class _EnrolledClassic:
    """Runs the classic method on each whole recording, without endpointing."""

    def __init__(self, takes: Sequence[Take], options: ClassicOptions) -> None:
        self._recogniser = ClassicRecogniser(takes, options)
        self.references: Sequence[Take | str] = (
            self._recogniser.labels if options.averaged else takes
        )

    def recognise_words(
        self, clips: Sequence[Clip], mixer: SceneMixer, isolate: bool = False
    ) -> list[WordResult]:
        return [self._build_result(clip, mixer) for clip in clips]

    def dictate(
        self, numbers: Sequence[list[Take]], mixer: SceneMixer
    ) -> Iterable[tuple[str, ...]]:
        """Yield each number's digits joined, or () if any was refused. No keypad is involved."""
        for number in numbers:
            keys = [
                self._build_result(take.clip, mixer).keys for take in number if take.label != ENTER
            ]
            yield ("".join(key for (key,) in keys),) if all(keys) else ()

    def _build_result(self, clip: Clip, mixer: SceneMixer) -> WordResult:
        if mixer.scene != Scene():
            clip = Clip(mixer.mix_word(clip, 0)[0], mixer.rate)
        started_s = time.process_time()
        distances = self._recogniser.compute_distances(clip)
        result = self._recogniser.decide(distances, clip)
        cpu_s = time.process_time() - started_s
        keys = () if result.key is None else (result.key,)
        return WordResult(keys, result.best, result.reason, None, distances, cpu_s)

    def count_keys(self, blocks: Iterable[Samples], mixer: SceneMixer) -> int:
        """Return how many keys `blocks` produces, segmented by the daemon's endpointer."""
        pipeline = RecognitionPipeline(None, mixer.rate)
        pipeline.feed(mixer.mix_silence(LEAD_IN_S))
        events = chain.from_iterable(map(pipeline.feed, mixer.mix_stream(blocks)))
        clips = (event.clip for event in events if isinstance(event, Utterance))
        return sum(self._recogniser.recognise(clip).key is not None for clip in clips)


Method = DefaultMethod | ClassicMethod
EnrolledMethod = _EnrolledDefault | _EnrolledClassic  # `references` are takes, or averaged labels


def _require_takes(takes: Sequence[Take]) -> Sequence[Take]:
    if not takes:
        raise InputError("There is no usable take to enrol. Record them again.")
    return takes
