"""A second of digits with no pauses, beside PocketSphinx."""

import random
from collections.abc import Iterator
from functools import partial

import numpy as np

from barkpad.audio.clip import Clip
from barkpad.events import Key
from barkpad.harness.scene import Scene, SceneMixer, compute_speech_rms
from barkpad.recognition.pipeline import RecognitionPipeline
from barkpad.recognition.recogniser import Recogniser
from bench import recordings, sphinx
from bench.measure import Comparison, measure_min_cpu_time

TITLE = f"A second of {recordings.SPEECH_TYPE} digits joined with no pauses, from a file"
DIGIT_COUNT = 40
UTTERANCE_DIGITS = 4  # PocketSphinx is given the same audio already segmented
MARGIN_S = 0.3


def run_benchmarks() -> Iterator[Comparison]:
    enrolled, tests = recordings.load_speakers()[0]
    clips = [take.clip for take in random.Random(0).choices(tests, k=DIGIT_COUNT)]
    mixer = SceneMixer(Scene(), clips[0].rate, compute_speech_rms(clips))
    margin = mixer.mix(np.zeros(round(MARGIN_S * mixer.rate), np.float32))
    words = [mixer.mix_word(clip, 0, trim=True)[0] for clip in clips]
    clip = Clip(np.concatenate([margin, *words, margin]), mixer.rate)

    calls = {
        "40 takes enrolled": partial(decode_keys, Recogniser(enrolled), clip),
        "The built-in voice": partial(decode_keys, Recogniser(None), clip),
    }
    utterances = [
        Clip(np.concatenate(words[start : start + UTTERANCE_DIGITS]), mixer.rate)
        for start in range(0, DIGIT_COUNT, UTTERANCE_DIGITS)
    ]
    peer = {sphinx.NAME: sphinx.create_decoder(utterances, is_connected=True)}
    for name, decode in (calls | peer).items():
        if len("".join(filter(None, decode()))) < 0.7 * DIGIT_COUNT:
            raise RuntimeError(f"{name} gave only {decode()} for {DIGIT_COUNT} digits.")
    times_s = measure_min_cpu_time(calls | peer, rounds=3)
    peer_s = {sphinx.NAME: times_s[sphinx.NAME] / clip.duration_s}
    for name in calls:
        yield Comparison(name, times_s[name] / clip.duration_s, peer_s, sphinx.FLUENT_TARGET)


def decode_keys(recogniser: Recogniser, clip: Clip) -> list[str]:
    pipeline = RecognitionPipeline(recogniser, clip.rate)
    events = pipeline.feed(clip.samples) + pipeline.flush()
    return [event.key for event in events if isinstance(event, Key)]
