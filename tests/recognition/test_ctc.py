import itertools
from collections import Counter

import numpy as np
import pytest

from barkpad.recognition.ctc import BLANK, CONFIG, CtcDecoder


def decode_frames(rows):
    decoder = CtcDecoder()
    segments = [decoder.add_frame(*item) for item in enumerate(np.array(rows, np.float32))]
    return [segment for segment in [*segments, decoder.flush()] if segment]


def sum_alignments(rows):
    """Return the posterior of each reading, by listing every path."""
    posteriors = Counter()
    for path in itertools.product(range(len(rows[0])), repeat=len(rows)):
        spikes = [(frame, token) for frame, token in enumerate(path) if token != BLANK]
        tokens = tuple(
            token
            for (last_frame, last), (frame, token) in itertools.pairwise([(0, BLANK), *spikes])
            if token != last or frame - last_frame > CONFIG.min_repeat_gap_frames
        )
        posteriors[tokens] += np.prod([row[token] for row, token in zip(rows, path, strict=True)])
    return posteriors


def make_spike(token, posterior=1.0):
    row = [1 - posterior, 0, 0, 0]
    row[token] += posterior
    return row


SILENCE = make_spike(BLANK)


@pytest.mark.parametrize("seed", range(10))
def test_hypotheses_sum_over_all_alignments(seed):
    rows = np.random.default_rng(seed).dirichlet([4, 4, 4], 3)
    [segment] = decode_frames(rows)
    expected = sum_alignments(rows)
    assert {tokens: value for value, tokens in segment.hypotheses} == pytest.approx(
        expected, abs=1e-5
    )
    assert segment.hypotheses[0].tokens == expected.most_common(1)[0][0]


def test_sure_token_is_returned_at_its_first_frame():
    assert CtcDecoder().add_frame(7, np.float32(make_spike(2))).hypotheses[0] == (1, (2,))


@pytest.mark.parametrize(
    "gap, expected", [([], [2]), ([SILENCE] * 2, [2]), ([SILENCE] * 3, [2, 2])]
)
def test_repeated_token_needs_several_blanks_between(gap, expected):
    segments = decode_frames([make_spike(2), make_spike(2), *gap, make_spike(2), SILENCE])
    assert [token for segment in segments for token in segment.hypotheses[0].tokens] == expected


def test_weak_spike_is_a_segment_whose_best_reading_is_empty():
    [segment] = decode_frames([SILENCE, make_spike(3, 0.25), *[SILENCE] * 5])
    assert segment.hypotheses[:2] == [(0.75, ()), (0.25, (3,))]
    assert segment.peak_frame == 1


def test_endless_doubt_is_cut_into_segments():
    assert len(decode_frames([make_spike(2, 0.2)] * 100)) >= 10


def test_diffuse_spike_is_one_sure_word():
    [segment] = decode_frames([make_spike(2, 0.8), make_spike(2, 0.2), make_spike(2, 0.8), SILENCE])
    assert segment.hypotheses[0] == (pytest.approx(0.968), (2,))
