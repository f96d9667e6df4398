"""Each job, small and large. Cost must grow no faster than the work."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from barkpad.audio.clip import Clip
from barkpad.demo import voice
from barkpad.recognition.recogniser import Recogniser
from barkpad.recognition.takes import Take
from bench import commands, recordings
from bench.measure import Measurement, format_duration, measure_min_cpu_time
from bench.pruning import decode_clip

TITLE = "Small and large (CPU time; commands include their start-up)"

TOLERANCE = 1.3  # for caches, and for the noise of timing


def run_benchmarks() -> Iterator[Measurement]:
    with commands.create_workspace() as directory:
        yield from measure_commands(directory)
    yield from measure_pipeline()


def measure_growth(
    label: str,
    unit: str,
    sizes: Sequence[int],
    cost_s: Callable[[int], float],
    max_s: float = math.inf,
) -> Measurement:
    """Return the cost at the last of `sizes`, with linear growth as its target."""
    costs_s = [cost_s(size) for size in sizes]
    smaller = zip(sizes[:-1], costs_s, strict=False)
    note = "; ".join(f"{size:,}: {format_duration(seconds)}" for size, seconds in smaller)
    linear_s = TOLERANCE * costs_s[-2] * sizes[-1] / sizes[-2]
    return Measurement(
        f"{label}: {sizes[-1]:,} {unit}", costs_s[-1], "s", min(linear_s, max_s), note=note
    )


def measure_commands(directory: Path) -> Iterator[Measurement]:
    profile = directory / "profile"
    takes = {
        count: commands.write_takes(directory / str(count), commands.make_many_takes(count))
        for count in (40, 200, 2000)
    }
    files = sorted(takes[2000].iterdir())

    def enroll(count: int) -> float:
        new = directory / f"{count}.profile"
        return commands.run_barkpad("enroll", "--profile", new, "--from", takes[count]).cpu_s

    def recognize(count: int) -> float:
        return commands.run_barkpad("recognize", "--profile", profile, *files[:count]).cpu_s

    def evaluate(count: int, *options: str) -> float:
        return commands.run_barkpad("eval", takes[count], *options).cpu_s

    def spot(minutes: int) -> float:
        recording = commands.write_digits(directory / "digits.wav", 60 * minutes)
        return commands.run_barkpad("spot", files[0], recording).cpu_s

    yield measure_growth("`enroll --from`", "takes", (40, 200, 2000), enroll)
    yield measure_growth("`recognize`", "files", (1, 200, 2000), recognize)
    yield measure_growth("`eval`", "clips", (200, 2000), evaluate, max_s=10)
    yield Measurement(
        "`eval --method classic`: 2,000 clips", evaluate(2000, "--method=classic"), "s", 10
    )
    yield Measurement(
        "`eval` of a 40-take profile", commands.run_barkpad("eval", "--profile", profile).cpu_s, "s"
    )
    yield measure_growth("`spot`", "min", (1, 6, 60), spot)


def measure_pipeline() -> Iterator[Measurement]:
    """Streams arrive in the microphone's small blocks."""
    words = [take.clip for take in recordings.load_speakers()[0].tests[::23]]
    synthetic = Recogniser(voice.build_enrolment_takes())

    def measure_s(call: Callable[[], object]) -> float:
        return measure_min_cpu_time({"": call}, rounds=3)[""]

    def make_one_take_keys(count: int) -> list[Take]:
        """A key keeps only a few of its takes, so each template needs a key of its own."""
        return [Take(take.name, take.clip, take.name) for take in commands.make_many_takes(count)]

    def build(make: Callable[[int], list[Take]], count: int) -> float:
        return measure_s(partial(Recogniser, make(count)))

    def measure_word(count: int) -> float:
        recogniser = Recogniser(make_one_take_keys(count))
        return measure_s(lambda: [recogniser.recognise(clip) for clip in words]) / len(words)

    def measure_chatter(seconds: int) -> float:
        talk = voice.render_speech(voice.OTHERS * 6, gap_s=0.05, margin_s=0.3)
        return measure_s(
            partial(
                decode_clip,
                synthetic,
                Clip(np.resize(talk.samples, seconds * talk.rate), talk.rate),
            )
        )

    def measure_run_together(digits: int) -> float:
        return measure_s(
            partial(
                decode_clip,
                synthetic,
                voice.render_speech("04729158"[:digits], gap_s=0.02, margin_s=0.5),
            )
        )

    sizes = 10, 100, 1000
    yield measure_growth(
        "Building ten keys' templates", "takes", sizes, partial(build, commands.make_many_takes)
    )
    yield measure_growth(
        "Building one-take keys", "templates", sizes, partial(build, make_one_take_keys)
    )
    yield measure_growth("One word", "templates", sizes, measure_word)
    yield measure_growth("Constant synthetic chatter", "s", (30, 300), measure_chatter)
    yield measure_growth("Synthetic digits run together", "digits", (2, 4, 8), measure_run_together)
