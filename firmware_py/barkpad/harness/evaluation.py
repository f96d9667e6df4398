"""Enrols each speaker, plays test words and numbers, and keeps the results."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from pathlib import Path

from barkpad.audio.files import open_stream
from barkpad.errors import InputError, WarningCallback
from barkpad.harness import dictation
from barkpad.harness.corpus import remove_duplicates
from barkpad.harness.dictation import Dictation
from barkpad.harness.methods import EnrolledMethod, Method, WordResult
from barkpad.harness.scene import Scene, SceneMixer, compute_speech_rms
from barkpad.harness.splits import ENROLLED_TAKES, Split, enumerate_by_label
from barkpad.recognition.takes import IGNORE, Take

DEFAULT_NUMBER_COUNT = 20  # for each speaker


@dataclass(frozen=True)
class EvaluationPlan:
    """What to test. With `keys`, only those labels are enrolled and the rest should be refused.

    `others` are more out-of-vocabulary words, `chatter` is recordings that should give no key, and
    `numbers` is how many numbers each speaker dictates.
    """

    method: Method
    split: Split
    keys: frozenset[str] | None = None
    scene: Scene = field(default_factory=Scene)
    others: Sequence[Take] = ()
    chatter: Sequence[Path] = ()
    numbers: int = DEFAULT_NUMBER_COUNT

    def list_conditions(self) -> list["EvaluationPlan"]:
        """Return a plan for each single acoustic condition that the method supports."""
        can_split = self.method.name == "default"
        scenes = (
            scene for scene in self.scene.list_conditions() if can_split or not scene.run_together
        )
        return [replace(self, scene=scene) for scene in scenes]


@dataclass(frozen=True, order=True)
class Reference:
    """Take `number` of a key, counted from 1; `number` is 0 for an averaged template."""

    label: str
    number: int

    def __str__(self) -> str:
        return f"{self.label}#{self.number}" if self.number else self.label


@dataclass(frozen=True)
class Outcome:
    """One tested word. `label` is None for an out-of-vocabulary word, which should give no key."""

    speaker: str
    name: str
    label: str | None
    recognition: WordResult
    references: Sequence[Reference]

    @property
    def result(self) -> str:
        if not self.recognition.keys:
            return "refused"
        if self.label is None:
            return "let in"
        return "right" if self.recognition.keys == (self.label,) else "wrong"


@dataclass
class Evaluation:
    plan: EvaluationPlan
    warn: WarningCallback
    outcomes: list[Outcome] = field(default_factory=list)
    dictations: list[Dictation] = field(default_factory=list)
    chatter_s: float = 0.0
    chatter_keys: int = 0
    unaligned_keys: int = 0  # those whose takes are all of one length
    first_take: Take | None = None
    _speaker_count: int = 0

    @property
    def key_outcomes(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.label is not None]

    @property
    def other_outcomes(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.label is None]

    def add_speaker(self, speaker: str, takes: Sequence[Take]) -> Iterator[float]:
        """Test `speaker` on `takes`, yielding the fraction of the work done so far."""

        def warn(message: str) -> None:
            self.warn(f"{speaker}: {message}")

        plan = self.plan
        key_takes = {take for take in takes if not plan.keys or take.label in plan.keys}
        unique = remove_duplicates([*takes, *plan.others], warn)
        vocabulary = [take for take in unique if take in key_takes]
        enrolment = plan.split.select_enrolment(vocabulary)
        try:
            full_method, warnings = _enrol_cached(plan.method, tuple(enrolment))
        except InputError as error:
            return warn(str(error))
        folds = number_folds = list(plan.split.make_folds(vocabulary))
        if plan.split.name == "leave-one-out":  # a fold of one take cannot form a number
            number_folds = list(Split("cross", fold_count=ENROLLED_TAKES).make_folds(vocabulary))
            folds = number_folds if plan.scene.run_together else folds
        tested = {take.label for fold in folds for take in fold.tested}
        if untested := sorted({take.label for take in vocabulary} - tested - {IGNORE}):
            warnings = [*warnings, f"There are too few takes to test {', '.join(untested)}."]
        for warning in warnings:
            warn(warning)

        self._speaker_count += 1
        self.unaligned_keys += _count_equal_length_keys(enrolment)
        ranks = {take: rank + 1 for take, rank in enumerate_by_label(vocabulary)}
        word_rms = compute_speech_rms([take.clip for take in vocabulary])
        get_mixer = cache(lambda rate: SceneMixer(plan.scene, rate, word_rms, self._speaker_count))
        rate = Counter(take.clip.rate for take in vocabulary).most_common()[0][0]

        def test_words(enrolled: EnrolledMethod, words: Sequence[Take], isolate: bool) -> None:
            references = [
                Reference(reference, 0)
                if isinstance(reference, str)
                else Reference(reference.label, ranks[reference])
                for reference in enrolled.references
            ]
            recognitions = enrolled.recognise_words(
                [take.clip for take in words], get_mixer(rate), isolate
            )
            for take, recognition in zip(words, recognitions, strict=True):
                label = take.label if take in key_takes and take.label != IGNORE else None
                self.outcomes.append(Outcome(speaker, take.name, label, recognition, references))
                self.first_take = self.first_take or take

        total = len(folds) + len(number_folds) + len(plan.chatter) + 1
        progress = (step / total for step in range(1, total + 1))
        for fold in folds:
            test_words(
                _enrol_cached(plan.method, tuple(fold.enrolled))[0], fold.tested, isolate=False
            )
            yield next(progress)
        test_words(full_method, [take for take in unique if take not in key_takes], isolate=True)
        yield next(progress)
        for index, fold in enumerate(number_folds):
            count = len(range(index, plan.numbers, len(number_folds)))
            if numbers := list(dictation.compose_numbers(fold.tested, count, f"{speaker}/{index}")):
                enrolled = _enrol_cached(plan.method, tuple(fold.enrolled))[0]
                mixer = get_mixer(rate)
                self.dictations += dictation.dictate_with_retries(
                    speaker,
                    numbers,
                    fold.tested,
                    partial(enrolled.dictate, mixer=mixer),
                    mixer if plan.method.name == "default" else None,
                )
            yield next(progress)
        for path in plan.chatter:
            try:
                with open_stream(path) as stream:
                    self.chatter_keys += full_method.count_keys(stream, get_mixer(stream.rate))
                    self.chatter_s += stream.read_s
            except InputError as error:
                self.warn(str(error))
            yield next(progress)


@lru_cache(maxsize=6)  # one speaker's folds serve for words and numbers, and in every scene
def _enrol_cached(method: Method, takes: tuple[Take, ...]) -> tuple[EnrolledMethod, list[str]]:
    warnings: list[str] = []
    return method.enrol(takes, warnings.append), warnings


def _count_equal_length_keys(takes: Sequence[Take]) -> int:
    lengths_s = defaultdict(list)
    for take in takes:
        lengths_s[take.label].append(take.clip.duration_s)
    return sum(
        len(values) > 1 and max(values) - min(values) < 0.005 for values in lengths_s.values()
    )
