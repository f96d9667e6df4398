"""How the pipeline's cost grows with the number of keys."""

from collections.abc import Iterator
from functools import partial

from barkpad.audio.clip import Clip
from barkpad.harness.speed import split_into_blocks
from barkpad.recognition.pipeline import RecognitionPipeline
from barkpad.recognition.recogniser import Recogniser
from barkpad.speech.bark import WIDEBAND_SAMPLE_RATE
from bench import enrolment, recordings
from bench.measure import Measurement, measure_min_cpu_time

TITLE = "A second of talk in 60 ms blocks, by the number of keys (four synthetic takes each)"
TALK_S = 20
KEY_COUNTS = 10, 50, enrolment.KEYS
MAX_GROWTH = 3  # from the fewest keys to the most


def run_benchmarks() -> Iterator[Measurement]:
    talk = recordings.make_backgrounds(TALK_S, WIDEBAND_SAMPLE_RATE)["talk"]
    takes = enrolment.make_two_word_takes()
    calls = {
        f"{count} keys": partial(decode_clip, Recogniser(takes[: count * enrolment.TAKES]), talk)
        for count in KEY_COUNTS
    }
    times_s = measure_min_cpu_time(calls, rounds=3)
    base_s = times_s[f"{KEY_COUNTS[0]} keys"]
    for label, time_s in times_s.items():
        maximum_s = MAX_GROWTH * base_s / TALK_S
        yield Measurement(label, time_s / TALK_S, "s", maximum_s, note=f"{time_s / base_s:.1f}×")


def decode_clip(recogniser: Recogniser, clip: Clip) -> None:
    pipeline = RecognitionPipeline(recogniser, clip.rate)
    for block in split_into_blocks(clip):
        pipeline.feed(block)
