"""Recognition of digits run together: fluent synthetic ones, and real ones with an unknown word."""

import random
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from barkpad.audio.clip import Clip
from barkpad.audio.files import read_clip
from barkpad.events import Key
from barkpad.harness.scene import Scene, SceneMixer
from barkpad.recognition.pipeline import RecognitionPipeline
from barkpad.recognition.recogniser import Recogniser
from barkpad.recognition.takes import Take
from bench import recordings
from bench.measure import Measurement
from bench.recordings import NAMES

TITLE = "Strings of four digits (behaviour, not time)"
VOICES = ("en-us", "en-gb", "en-us+f3", "en-gb-scotland+m3")
STRINGS = 50


def classify_result(recogniser: Recogniser, words: Sequence[Clip], spoken: Sequence[str]) -> str:
    rate, word_rms = words[0].rate, 0.04
    speech = np.concatenate([word.samples * (word_rms / word.samples.std()) for word in words])
    samples = SceneMixer(Scene(), rate, word_rms).mix(np.pad(speech, rate))
    pipeline = RecognitionPipeline(recogniser, rate)
    events = pipeline.feed(samples) + pipeline.flush()
    keys = [event.key for event in events if isinstance(event, Key)]
    if len(keys) < len(events) or not keys:
        return "refused"
    return "right" if keys == list(spoken) else "shortened" if len(keys) < len(spoken) else "wrong"


def synthesise(text: str, voice: str, pace: int) -> Clip:
    with tempfile.NamedTemporaryFile(suffix=".wav") as wav:
        options = ["-v", voice, "-s", str(pace), "-a", "60", "-z", "-w", wav.name]
        subprocess.run(["espeak-ng", *options, text], check=True)
        return read_clip(wav.name)


def decode_fluent_strings(rng: random.Random) -> Iterator[str]:
    """Enrolled one word at a time, then spoken as a phrase."""
    for voice in VOICES:
        takes = [
            Take(str(digit), synthesise(name, voice, pace), name)
            for digit, name in enumerate(NAMES)
            for pace in (140, 155, 170, 185)
        ]
        recogniser = Recogniser(takes)
        for _ in range(STRINGS):
            digits = rng.choices(range(10), k=4)
            phrase = synthesise(" ".join(NAMES[d] for d in digits), voice, rng.randint(140, 190))
            yield classify_result(recogniser, [phrase], [str(digit) for digit in digits])


def decode_strings_with_unknown_word(rng: random.Random) -> Iterator[str]:
    """Only 0-4 are enrolled, and one word in each string is from 5-9."""
    for enrolled, tests in recordings.load_speakers():
        recogniser = Recogniser([take for take in enrolled if take.label < "5"])
        known, others = ([t for t in tests if (t.label < "5") == side] for side in (True, False))
        for _ in range(STRINGS):
            takes = rng.sample([*rng.choices(known, k=3), rng.choice(others)], 4)
            yield classify_result(recogniser, [t.clip for t in takes], [t.label for t in takes])


def run_benchmarks() -> Iterator[Measurement]:
    for label, outcomes, expected in (
        ("Fluent synthetic speech", decode_fluent_strings, "right"),
        (
            f"Joined {recordings.SPEECH_TYPE} words, one unknown",
            decode_strings_with_unknown_word,
            "refused",
        ),
    ):
        counts = Counter(outcomes(random.Random(0)))
        note = ", ".join(f"{count} {name}" for name, count in counts.most_common())
        yield Measurement(
            f"{label}: {expected}", 100 * counts[expected] / counts.total(), "%", note=note
        )
