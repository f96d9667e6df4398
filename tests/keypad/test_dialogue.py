import numpy as np
import pytest

from barkpad.audio.clip import Clip
from barkpad.events import GoodTake, NotEnrolled, PoorTake, Prompt, Skipped
from barkpad.keypad.dialogue import EnrolmentDialogue, SaveTakes, ValidateTakes
from barkpad.recognition.validation import QualityIssue, TakeIssue, ValidationResult

CLIP = Clip(np.zeros(8, np.float32), 8000)


def record_takes(dialogue, count, are_consistent=True):
    """The last step, once each key's own validation has been answered."""
    for _ in range(count):
        step = dialogue.handle_take(CLIP, 0.0, 0.0)[-1]
        if isinstance(step, ValidateTakes):
            step = validate_takes(dialogue, step, () if are_consistent else step.takes)[-1]
    return step


def validate_takes(dialogue, request, outliers=(), confusable=()):
    usable = tuple(take for take in request.takes if take not in outliers)
    notes = tuple(TakeIssue(take, QualityIssue.OUTLIER) for take in outliers)
    missing = tuple({take.label for take in outliers} - {take.label for take in usable})
    return dialogue.apply_validation(ValidationResult(usable, notes, confusable, missing), 0.0)


def join_labels(step):
    return "".join(take.label for take in step.takes)


def test_each_take_is_prompted_and_acknowledged():
    dialogue = EnrolmentDialogue("ab", 2, 20)
    assert dialogue.get_next_steps(0.0) == [Prompt("a", 1, 2, None)]
    assert dialogue.handle_take(CLIP, 0.0, 0.0) == [GoodTake("a"), Prompt("a", 2, 2, None)]
    assert dialogue.handle_take("clipped", 0.0, 0.0) == [
        PoorTake("a", "clipped"),
        Prompt("a", 2, 2, None),
    ]
    request = record_takes(dialogue, 3)
    assert join_labels(request) == "aabb"
    assert validate_takes(dialogue, request) == [SaveTakes(request.takes)]


def test_take_started_before_prompt_is_ignored():
    dialogue = EnrolmentDialogue("ab", 1, 20)
    dialogue.skip_key(5.0)
    assert dialogue.handle_take(CLIP, 4.9, 5.5) == []


def test_skip_drops_partially_recorded_key():
    dialogue = EnrolmentDialogue("ab", 2, 20)
    record_takes(dialogue, 3)
    assert join_labels(dialogue.skip_key(0.0)[-1]) == "aa"
    assert isinstance(EnrolmentDialogue("a", 2, 20).skip_key(0.0)[-1], NotEnrolled)


def test_timeout_or_repeated_poor_takes_abort():
    dialogue = EnrolmentDialogue("a", 2, 20)
    dialogue.handle_take(CLIP, 9.0, 10.0)
    assert dialogue.advance(29.0) == []
    assert isinstance(dialogue.advance(31.0)[0], NotEnrolled)
    noisy = EnrolmentDialogue("a", 2, 20)
    assert isinstance(
        [noisy.handle_take("noisy", 0.0, 0.0) for _ in range(10)][-1][-1], NotEnrolled
    )


def test_timeout_skips_optional_key():
    dialogue = EnrolmentDialogue(["a", "enter"], 2, 20)
    record_takes(dialogue, 2)
    steps = dialogue.advance(21.0)
    assert (steps[0], join_labels(steps[-1])) == (Skipped("enter"), "aa")


def test_inconsistent_takes_are_retried_then_skipped():
    dialogue = EnrolmentDialogue("abc", 2, 20)
    record_takes(dialogue, 4)
    assert record_takes(dialogue, 2, are_consistent=False) == Prompt("c", 1, 2, None)
    assert join_labels(record_takes(dialogue, 2, are_consistent=False)) == "aabb"
    assert isinstance(
        record_takes(EnrolmentDialogue("abc", 2, 20), 4, are_consistent=False), NotEnrolled
    )


def test_outlier_take_is_retried_once():
    dialogue = EnrolmentDialogue("ab", 3, 20)
    first = record_takes(dialogue, 6)
    assert validate_takes(dialogue, first, first.takes[:1]) == [
        PoorTake("a", "odd"),
        Prompt("a", 3, 3, None),
    ]
    second = record_takes(dialogue, 1)
    assert first.takes[0] not in second.takes
    assert join_labels(validate_takes(dialogue, second, second.takes[2:3])[-1]) == "aabbb"


@pytest.mark.parametrize("answer", ["redo", "tap", "silence"])
def test_confusable_key_is_offered_once(answer):
    dialogue = EnrolmentDialogue("ab", 2, 20)
    first = record_takes(dialogue, 4)
    pairs = (("a", "b"), ("old", "older"))
    assert validate_takes(dialogue, first, confusable=pairs) == [Prompt("b", 1, 2, rival="a")]
    if answer == "redo":
        second = record_takes(dialogue, 2)
    else:
        second = (dialogue.skip_key if answer == "tap" else dialogue.advance)(21.0)[-1]
    assert join_labels(second) == "aabb"
    assert (second.takes == first.takes) == (answer != "redo")
    assert validate_takes(dialogue, second, confusable=pairs) == [SaveTakes(second.takes)]
