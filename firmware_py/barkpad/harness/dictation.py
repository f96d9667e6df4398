"""Simulates a user who dictates whole numbers to the keypad without looking at the panel."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from barkpad.device import Device
from barkpad.events import Entry, Event
from barkpad.gesture import Gesture
from barkpad.harness.scene import RUN_TOGETHER_GAP_S, SceneMixer
from barkpad.recognition.takes import ENTER, Take

MAX_ATTEMPTS = 4


@dataclass(frozen=True)
class DictationConfig:
    """How the simulated user dictates."""

    digit_count: int = 6
    gap_range_s: tuple[float, float] = 0.3, 1.1  # between words
    run_together_digits: int = 3
    tap_delay_s: float = 0.8
    rest_s: float = 3.0  # between attempts


_CONFIG = DictationConfig()


@dataclass(frozen=True)
class Dictation:
    """One number. It is dictated until something is submitted, up to MAX_ATTEMPTS times.

    `duration_s` covers every attempt and the rests between them. It is None without a keypad.
    """

    speaker: str
    said: str
    submitted: tuple[str, ...]
    attempt_count: int = 1
    duration_s: float | None = None

    @property
    def result(self) -> str:
        """The result of the first attempt."""
        return self.final_result if self.attempt_count == 1 else "none"

    @property
    def final_result(self) -> str:
        if not self.submitted:
            return "none"
        return "right" if self.submitted == (self.said,) else "wrong"


def compose_numbers(takes: Sequence[Take], count: int, seed: str) -> Iterator[list[Take]]:
    """Yield `count` random numbers as lists of digit `takes`, plus an `enter` take if any."""
    rng = random.Random(seed)
    takes = [take for take in takes if take.clip.samples.std() > 0]  # skip silent takes
    digits = [take for take in takes if len(take.label) == 1 and take.label.isdecimal()]
    enters = [take for take in takes if take.label == ENTER]
    for _ in range(count if digits else 0):
        yield rng.choices(digits, k=_CONFIG.digit_count) + rng.sample(enters, min(1, len(enters)))


def dictate_with_retries(
    speaker: str,
    numbers: Sequence[list[Take]],
    takes: Sequence[Take],
    play_attempts: Callable[[Sequence[list[Take]]], Iterable[tuple[str, ...]]],
    mixer: SceneMixer | None,
) -> Iterator[Dictation]:
    """Dictate `numbers`, and repeat each failed one with other `takes` of the same words.

    `play_attempts` must yield what an attempt submitted before it reads the next from its
    argument, which grows meanwhile. The attempts are timed by the clock of `mixer`, if given.
    """
    rng, attempts = random.Random(speaker), list[list[Take]]()
    results = iter(play_attempts(attempts))
    for number in numbers:
        start_s, first_index = mixer.time_s if mixer else 0.0, len(attempts)
        attempts.append(number)
        while not (submitted := next(results)) and len(attempts) - first_index < MAX_ATTEMPTS:
            attempts.append([_choose_other_take(take, takes, rng) for take in attempts[-1]])
        text = "".join(take.label for take in number if take.label != ENTER)
        duration_s = mixer.time_s - start_s - _CONFIG.rest_s if mixer else None
        yield Dictation(speaker, text, submitted, len(attempts) - first_index, duration_s)


def _choose_other_take(take: Take, takes: Sequence[Take], rng: random.Random) -> Take:
    """Return another take with the label of `take`, or `take` if there is none."""
    others = [other for other in takes if other.label == take.label and other is not take]
    return rng.choice([other for other in others if other.clip.samples.std() > 0] or [take])


def dictate(
    device: Device, events: list[Event], numbers: Sequence[list[Take]], mixer: SceneMixer
) -> Iterator[tuple[str, ...]]:
    """Play `numbers` to `device`, and yield the entries that it adds to `events` for each.

    A number without `enter` is ended by a tap on the button.
    """
    rng = random.Random(0)
    for number in numbers:
        for position, take in enumerate(number, 1):
            is_joined = (
                mixer.scene.run_together
                and position % _CONFIG.run_together_digits
                and position < len(number)
            )
            gap_s = rng.uniform(*(RUN_TOGETHER_GAP_S if is_joined else _CONFIG.gap_range_s))
            device.feed(mixer.mix_word(take.clip, gap_s, trim=True)[0])
        if number[-1].label != ENTER:
            device.feed(mixer.mix_silence(_CONFIG.tap_delay_s))
            for gesture in (Gesture.PRESS, Gesture.RELEASE, Gesture.TAP):
                device.button(gesture)
        for _ in range(round(_CONFIG.rest_s)):  # in one long block, the tap would time out
            device.feed(mixer.mix_silence(1))
        yield tuple(event.text for event in events if isinstance(event, Entry))
        events.clear()
