"""One word, from samples to decision, beside the usual ways of doing that in Python."""

import math
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean

import librosa
import numpy as np
from dtaidistance import dtw_cc

from barkpad.audio.clip import Clip
from barkpad.recognition.recogniser import Recogniser
from barkpad.recognition.takes import Take
from bench import recordings, sphinx
from bench.measure import BARKPAD_NAME, Comparison, Measurement, measure_min_cpu_time

TITLE = f"One word, from samples to decision ({recordings.SPEECH_TYPE} speech, 40 takes enrolled)"

MFCC = "librosa MFCC + dtaidistance"
TARGETS = {MFCC: 0, sphinx.NAME: sphinx.TARGET}
WORDS = 50

Decode = Callable[[], Sequence[str | None]]


def run_benchmarks() -> Iterator[Comparison | Measurement]:
    enrolled, tests = recordings.load_speakers()[0]
    tests = tests[:: max(1, len(tests) // WORDS)]
    clips = [take.clip for take in tests]
    decoders = {
        BARKPAD_NAME: create_barkpad_decoder(enrolled, clips),
        MFCC: create_mfcc_decoder(enrolled, clips),
        sphinx.NAME: sphinx.create_decoder(clips),
    }
    seconds = {
        name: total / len(clips) for name, total in measure_min_cpu_time(decoders, rounds=5).items()
    }
    for peer, target in TARGETS.items():
        yield Comparison("One word", seconds[BARKPAD_NAME], {peer: seconds[peer]}, target)

    right = {
        name: 100 * fmean(key == take.label for key, take in zip(decode(), tests, strict=True))
        for name, decode in decoders.items()
    }
    peers = ", ".join(f"{peer} {right[peer]:.0f}%" for peer in TARGETS)
    yield Measurement(
        f"Top choice right, on those {len(tests)} words", right[BARKPAD_NAME], "%", note=peers
    )


def create_barkpad_decoder(enrolled: Sequence[Take], clips: Sequence[Clip]) -> Decode:
    recogniser = Recogniser(enrolled)
    return lambda: [recogniser.recognise(clip).best for clip in clips]


def create_mfcc_decoder(enrolled: Sequence[Take], clips: Sequence[Clip]) -> Decode:
    """At barkpad's own window and hop, with a band and a best-so-far cut-off."""

    def compute_features(clip: Clip) -> np.ndarray:
        window, hop = round(0.032 * clip.rate), round(0.020 * clip.rate)
        cepstra = librosa.feature.mfcc(
            y=clip.samples, sr=clip.rate, n_mfcc=13, n_mels=26, n_fft=window, hop_length=hop
        )
        return np.ascontiguousarray(cepstra[1:].T, np.float64)

    templates = [(take.label, compute_features(take.clip)) for take in enrolled]

    def find_nearest(clip: Clip) -> str | None:
        query, best, minimum = compute_features(clip), None, math.inf
        for label, template in templates:
            cut_off = 0 if best is None else minimum  # 0 means none
            distance = dtw_cc.distance_ndim(query, template, window=10, max_dist=cut_off)
            if distance < minimum:
                best, minimum = label, distance
        return best

    return lambda: [find_nearest(clip) for clip in clips]
