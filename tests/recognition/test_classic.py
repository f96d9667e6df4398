import math

import numpy as np
import pytest

from barkpad.audio.clip import Clip
from barkpad.errors import InputError
from barkpad.events import Reason
from barkpad.recognition.classic import (
    ClassicOptions,
    ClassicRecogniser,
    average_takes,
    compute_classic_frames,
)
from barkpad.recognition.takes import Take
from helpers import voice


def make_tone(hz, samples=2048, rate=8000):
    return Clip(np.sin(2 * np.pi * hz * np.arange(samples) / rate).astype(np.float32), rate)


def make_column(*values):
    return np.array(values, np.float32)[:, None]


def test_features_match_reference_implementation():
    samples = np.random.default_rng(1).uniform(-1, 1, 1500).astype(np.float32)
    expected = np.zeros((4, 17))
    for frame in range(4):
        spectrum = np.fft.fft(samples[256 * frame :][:512] * np.hamming(512), 1024)
        for k in range(513):
            f = k * 8000 / 1024
            z = 13 * math.atan(0.76 * f / 1000) + 3.5 * math.atan((f / 7500) ** 2)
            expected[frame, min(int(z), 16)] += abs(spectrum[k]) ** 2
    clip = Clip(samples, 8000)
    np.testing.assert_allclose(compute_classic_frames(clip, "linear"), expected, rtol=1e-4)
    np.testing.assert_allclose(compute_classic_frames(clip), 10 * np.log10(expected), atol=1e-3)


@pytest.mark.parametrize(
    ("hz", "rate", "band"), [(1000, 8000, 8), (1000, 44100, 8), (3980, 8000, 16)]
)
def test_tone_peaks_in_expected_band(hz, rate, band):
    assert set(compute_classic_frames(make_tone(hz, rate, rate)).argmax(1)) == {band}


@pytest.mark.parametrize(("samples", "frames"), [(511, 0), (512, 1), (767, 1), (768, 2)])
def test_frames_are_not_padded(samples, frames):
    assert len(compute_classic_frames(make_tone(500, samples))) == frames


def test_frames_aligned_to_one_index_merge_pairwise():
    # 8, 12 and 14 all meet the 10, and become ((8 + 12) / 2 + 14) / 2 = 12.
    template = average_takes([make_column(0, 8, 12, 14, 40), make_column(0, 10, 30)])
    assert template.ravel().tolist() == [0, 11, 35]


def test_merging_stops_when_the_lengths_are_equal():
    # The path offers two merges, (0, 2) and (20, 20), where one is needed.
    template = average_takes([make_column(0, 2, 10, 20, 20), make_column(0, 10, 10, 20)])
    assert template.ravel().tolist() == [0, 6, 10, 20]


@pytest.mark.parametrize(
    ("options", "references"),
    [
        (ClassicOptions(), 40),
        (ClassicOptions(steps="type1"), 40),
        (ClassicOptions(averaged=True), 10),
    ],
)
def test_synthetic_voice_is_recognised(options, references):
    recogniser = ClassicRecogniser(voice.build_enrolment_takes(), options)
    tests = voice.build_test_takes()
    assert len(recogniser.compute_distances(tests[0].clip)) == references
    assert sum(recogniser.recognise(take.clip).key == take.label for take in tests) >= 45


def test_threshold_needs_exactly_one_key_under_it():
    takes = [
        Take("low", make_tone(300), "a"),
        Take("low", make_tone(310), "b"),
        Take("high", make_tone(2000), "c"),
    ]
    word = make_tone(305)
    *low, high = ClassicRecogniser(takes, ClassicOptions()).compute_distances(word)

    def recognise_with(threshold):
        result = ClassicRecogniser(takes, ClassicOptions(threshold=threshold)).recognise(word)
        return result.key, result.best, result.reason

    assert recognise_with(min(low) * 0.99) == (None, "low", Reason.UNKNOWN)
    assert recognise_with(high * 0.99) == ("low", "low", None)
    assert recognise_with(high * 1.01) == (None, "low", Reason.AMBIGUOUS)


def test_unalignable_short_and_ignored_words_are_refused():
    takes = [Take("1", make_tone(300), "a"), Take("ignore", make_tone(2000), "b")]
    recogniser = ClassicRecogniser(takes, ClassicOptions(steps="type1"))
    assert recogniser.recognise(make_tone(300, 9000)).reason is Reason.UNKNOWN
    assert recogniser.recognise(make_tone(300, 100)).reason is Reason.TOO_SHORT
    assert recogniser.recognise(make_tone(2000)).reason is Reason.IGNORED


def test_take_shorter_than_one_frame_is_named():
    with pytest.raises(InputError, match=r"tiny\.wav is shorter"):
        ClassicRecogniser([Take("1", make_tone(300, 100), "tiny.wav")], ClassicOptions())
