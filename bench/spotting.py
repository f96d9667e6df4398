"""The recall and false hits of `barkpad spot` at its default threshold."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from barkpad.audio.clip import Clip
from barkpad.harness.scene import Scene, SceneMixer, compute_speech_rms
from barkpad.harness.splits import enumerate_by_label
from barkpad.harness.spotting import spot
from barkpad.recognition.takes import Take
from bench import recordings
from bench.measure import Measurement

TITLE = f"Finding a digit in a recording ({recordings.SPEECH_TYPE} speech; behaviour, not time)"

SCENES = {"apart": (Scene(), 0.5), "no pauses, noise 20 dB down": (Scene(20), 0.0)}
TALK_S = 45


class SearchResult(NamedTuple):
    target_count: int
    true_scores: list[float]  # the scores of the hits on the digit
    false_scores: list[float]


def run_benchmarks() -> Iterator[Measurement]:
    talk = recordings.make_backgrounds(TALK_S, 16_000)["talk"]
    for count, takes in ((1, "One take"), (4, "Four takes")):
        for name, (scene, gap_s) in SCENES.items():
            target_count, true_scores, false_scores = search_among_words(count, scene, gap_s)
            false_rate = len(false_scores) / max(len(true_scores + false_scores), 1)
            note = f"{false_rate:.1%} of hits were another word"
            yield Measurement(
                f"{takes}, {name}: found", 100 * len(true_scores) / target_count, "%", note=note
            )
        hits = [
            len(list(spot(clips, [talk.samples], talk.rate)))
            for speaker in recordings.load_speakers()
            for _, clips in list_digit_clips(speaker.enrolled, count)
        ]
        note = f"in {len(hits) * TALK_S / 60:.0f} min of searches"
        yield Measurement(f"{takes}, in other people's talk", sum(hits), "hits", note=note)


def list_digit_clips(enrolled: Sequence[Take], count: int) -> Iterator[tuple[str, list[Clip]]]:
    for label in "0123456789":
        yield label, [take.clip for take in enrolled if take.label == label][:count]


def search_among_words(
    count: int, scene: Scene, gap_s: float, threshold: float | None = None
) -> SearchResult:
    """Each speaker's recording has six new takes of every digit, and two of every other word."""
    target_count, true_scores, false_scores = 0, [], []
    for enrolled, tests in recordings.load_speakers():
        spoken = [
            t for t, rank in enumerate_by_label(tests) if rank < (6 if t.label.isdecimal() else 2)
        ]
        random.Random(0).shuffle(spoken)
        mixer = SceneMixer(
            scene, spoken[0].clip.rate, compute_speech_rms([take.clip for take in spoken])
        )
        sounds = [mixer.mix_word(take.clip, gap_s, trim=True)[0] for take in spoken]
        ends_s = np.cumsum([len(sound) for sound in sounds]) / mixer.rate
        for label, clips in list_digit_clips(enrolled, count):
            missed = {index for index, take in enumerate(spoken) if take.label == label}
            target_count += len(missed)
            for hit in spot(clips, sounds, mixer.rate, threshold):
                index = int(ends_s.searchsorted((hit.start_s + hit.end_s) / 2))
                (true_scores if index in missed else false_scores).append(hit.score)
                missed.discard(index)
    return SearchResult(target_count, true_scores, false_scores)
