import numpy as np
import pytest

from barkpad.audio.clip import Clip
from barkpad.harness import tables
from barkpad.harness.dictation import MAX_ATTEMPTS, Dictation, dictate_with_retries
from barkpad.harness.evaluation import Evaluation, EvaluationPlan, Outcome, Reference
from barkpad.harness.methods import DefaultMethod, WordResult
from barkpad.harness.metrics import (
    DeliveryMetrics,
    Metrics,
    NumberCounts,
    compute_rates,
    compute_wilson_interval,
)
from barkpad.harness.scene import Scene, SceneMixer, compute_speech_rms, find_word_span
from barkpad.harness.splits import Split
from helpers import voice

REFERENCES = [Reference(label, number) for label in "ab" for number in (1, 2, 3, 4)]


def make_outcome(label, keys, distances=(1, 2, 3, 9, 4, 5, 6, 7), speaker="ann"):
    recognition = WordResult(
        tuple(keys), "a", None if keys else "ambiguous", None, distances, 0.001
    )
    return Outcome(speaker, "take.wav", label, recognition, REFERENCES)


def compute_metrics(*outcomes, **chatter):
    return Metrics(
        Evaluation(
            EvaluationPlan(DefaultMethod(), Split("first")), print, list(outcomes), **chatter
        )
    )


def test_wilson_interval_matches_reference_values():
    assert compute_wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert compute_wilson_interval(10, 10) == pytest.approx((0.7225, 1), abs=1e-4)


def test_every_word_is_right_wrong_or_refused():
    metrics = compute_metrics(
        *(make_outcome("a", keys) for keys in ("a", "aa", "b", "")),
        make_outcome(None, "b"),
        make_outcome(None, ""),
    )
    assert (metrics.words, metrics.right, metrics.wrong, metrics.refused) == (4, 1, 2, 1)
    assert metrics.confusion == {"a": {"a": 1, "a+a": 1, "b": 1}}
    assert metrics.refusals == {"ambiguous": 1}
    assert (metrics.other_words.words, metrics.other_words.let_in) == (2, 1)
    assert (metrics.nearest_count, metrics.nearest_share) == (4, 0.75)


def test_every_number_is_right_wrong_or_not_submitted():
    submitted = ("123",), ("12",), ("123", "4"), ()
    dictations = [Dictation("ann", "123", entries) for entries in submitted]
    metrics = compute_metrics(make_outcome("a", "a"), dictations=dictations)
    assert (metrics.numbers, metrics.entries_right) == (NumberCounts(4, 1, 2, 1), 0.25)


def test_retries_use_other_takes_and_are_counted():
    takes = voice.build_test_takes("12")
    replies, played = iter([(), ("1",), *[()] * MAX_ATTEMPTS, ("2",)]), []

    def play_attempts(attempts):
        for attempt in attempts:
            played.append(attempt[0])
            yield next(replies)

    numbers = [[takes[0]]] * 3
    dictations = list(dictate_with_retries("ann", numbers, takes, play_attempts, None))
    assert played[1] is not played[0] and {take.label for take in played} == {"1"}
    metrics = compute_metrics(make_outcome("a", "a"), dictations=dictations)
    assert metrics.numbers == NumberCounts(3, 0, 1, 2)
    assert metrics.delivery == DeliveryMetrics(1, 1, 1, 2 + MAX_ATTEMPTS + 1, None)


def test_rates_are_macro_averaged():
    many = [make_outcome("a", "a", speaker=f"english/{n}") for n in range(9)]
    outcomes = [*many, make_outcome("a", "", speaker="welsh/1")]
    rates = compute_rates(
        Evaluation(EvaluationPlan(DefaultMethod(), Split("first")), print, outcomes)
    )
    assert (rates["keys_right"], rates["numbers_right"]) == (0.5, None)


def test_false_alarm_interval_is_wide_for_short_recording():
    chatter = compute_metrics(make_outcome("a", "a"), chatter_s=360, chatter_keys=0).chatter
    assert (chatter.per_hour, round(chatter.per_hour_interval[1])) == (0, 38)


def test_four_smallest_distances_are_marked():
    table = tables.build_distance_tables([make_outcome("a", "a"), make_outcome("a", "b")])["ann"]
    assert table.rows == [["a", 1, 2, 3, 9, 4, 5, 6, 7]]
    assert sorted(table.header[column] for _, column in table.marks) == ["a#1", "a#2", "a#3", "b#1"]


TONE = Clip(np.sin(np.arange(999, dtype=np.float32)) + 1, 8000)


@pytest.mark.parametrize(
    "scene",
    [Scene(20), Scene(20, (TONE,)), Scene(talk=(TONE, TONE)), Scene(music=(TONE,), music_db=20)],
)
def test_background_level_ignores_silence_in_take(scene):
    word = np.pad(0.1 * np.sqrt(2) * np.sin(np.arange(4800, dtype=np.float32)), 16000)
    mixer = SceneMixer(scene, 16000, compute_speech_rms([Clip(word, 16000)]))
    assert mixer.mix_silence(20).std() == pytest.approx(0.01, rel=0.03)


def test_reverb_has_given_level_across_blocks():
    response = np.zeros(900, np.float32)
    response[[100, 800]] = 0.5, 0.01
    mixer = SceneMixer(Scene(room=(Clip(response, 8000),), echo_db=6), 8000, 0)
    click = np.eye(1, 500, dtype=np.float32)[0]
    mixed = np.concatenate([mixer.mix(click), mixer.mix_silence(0.1)])
    assert np.flatnonzero(abs(mixed) > 1e-4).tolist() == [0, 700]
    assert mixed[[0, 700]] == pytest.approx([1, 2], rel=0.01)


def test_word_span_excludes_noise_and_click():
    samples = np.random.default_rng(0).normal(0, 0.01, 16_000).astype(np.float32)
    samples[8000:11_200] *= 15
    samples[800:820] = 0.5 * (-1) ** np.arange(20)
    assert find_word_span(Clip(samples, 8000)) == slice(7840, 11_360)
