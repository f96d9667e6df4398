"""WordMatcher on constructed embeddings."""

import numpy as np
import pytest

from barkpad.recognition.adaptation import l2_normalise
from barkpad.recognition.templates import Template
from barkpad.recognition.word_matching import WordMatcher
from barkpad.speech.encoder import EMBEDDING_SIZE
from barkpad.speech.features import TEMPLATE_MARGIN_FRAMES

FRAME_COUNT = 12
WORD, OTHER_WORD = (
    l2_normalise(np.random.default_rng(seed).standard_normal((FRAME_COUNT, EMBEDDING_SIZE), "f"))
    for seed in range(2)
)


def build_template(word, variant):
    margins = (TEMPLATE_MARGIN_FRAMES, TEMPLATE_MARGIN_FRAMES), (0, 0)
    embeddings = np.pad(word, margins, "edge")
    weights = np.ones(len(embeddings), np.float32)
    return Template("4", embeddings, weights, variant=variant)


@pytest.fixture
def matcher():
    return WordMatcher({"4": [build_template(WORD, 0)] * 2})


def test_changed_ending_raises_only_the_last_thirds_cost(matcher):
    exact = matcher.match_word("4", WORD, FRAME_COUNT).costs
    changed_word = np.concatenate([WORD[:-3], OTHER_WORD[-3:]])
    changed = matcher.match_word("4", changed_word, FRAME_COUNT).costs
    assert changed.first_third == pytest.approx(exact.first_third, abs=0.01)
    assert changed.last_third > changed.nearest_take > exact.nearest_take + 1
    assert (
        min(
            changed.worst_missing - exact.worst_missing, changed.worst_foreign - exact.worst_foreign
        )
        > 2
    )


def test_word_is_compared_with_the_mean_of_its_own_variant(matcher):
    takes = [build_template(WORD, 0)] * 2 + [build_template(OTHER_WORD, 1)] * 3
    match = WordMatcher({"4": takes}).match_word("4", WORD, FRAME_COUNT)
    assert (match.take_count, match.frame_count) == (2, FRAME_COUNT)
    assert match.costs == pytest.approx(matcher.match_word("4", WORD, FRAME_COUNT).costs, abs=0.01)


def test_other_speech_before_the_word_is_excess(matcher):
    assert matcher.count_excess_frames("4", np.concatenate([OTHER_WORD[:8], WORD])) == 8


def test_slow_word_has_no_excess(matcher):
    assert matcher.count_excess_frames("4", WORD.repeat(2, 0)) == 0
