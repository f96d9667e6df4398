"""Labels a stream's sounds from the words that were laid out in it.

Times are the encoder's frame numbers.
"""

from collections.abc import Sequence
from typing import NamedTuple

from barkpad.recognition.decoder import CONFIG
from barkpad.recognition.verifier_inputs import Description
from barkpad.speech.encoder import count_frames

BLANK, UNKNOWN, KEY, RIVAL = range(4)  # in the order of a verdict's fields
MIN_FIRST_CLAIM_POSTERIOR = 0.3  # so that a word's weak fragment does not count as its key
MIN_OVERLAP_FRAMES = 2


class Reference(NamedTuple):
    """A word that was said. `label` is empty unless it is a key."""

    span: slice
    label: str
    is_talk: bool  # ordinary talk, rather than dictation
    is_unclear: bool  # it may or may not be a key, so its sounds are left out


class Target(NamedTuple):
    category: int
    has_omission: bool = False
    is_idle_talk: bool = False  # talk outside an entry needs no answer, unless a key follows it


def count_overlap(first: slice, second: slice) -> int:
    overlap: int = min(first.stop, second.stop) - max(first.start, second.start)
    return overlap


def match_keys(sounds: Sequence[Description], references: Sequence[Reference]) -> dict[int, int]:
    """Return the index of the reference that each sound found. A key is found only once."""
    matches: dict[int, int] = {}
    for min_posterior in (MIN_FIRST_CLAIM_POSTERIOR, 0):
        for index, (sound, label, *_) in enumerate(sounds):
            if label and index not in matches and sound.posteriors[label] >= min_posterior:
                candidates = [
                    (abs(reference.span.stop - sound.span.stop), candidate)
                    for candidate, reference in enumerate(references)
                    if reference.label == label
                    and count_overlap(reference.span, sound.span) > 0
                    and candidate not in matches.values()
                ]
                if candidates:
                    matches[index] = min(candidates)[1]
    return matches


def label_sounds(
    sounds: Sequence[Description], references: Sequence[Reference]
) -> list[Target | None]:
    """Return a target for each of `sounds`, which are in time order; None if it is unclear."""
    look_back_frames = count_frames(CONFIG.look_back_s)
    matches = match_keys(sounds, references)
    found = set(matches.values())
    answered, targets = set(found), list[Target | None]()
    for index, (sound, label, *_) in enumerate(sounds):
        words = {
            candidate: reference
            for candidate, reference in enumerate(references)
            if count_overlap(reference.span, sound.span)
            >= min(MIN_OVERLAP_FRAMES, sound.span.stop - sound.span.start)
            and candidate not in found
        }
        if index not in matches:
            answered |= words.keys()
        if any(word.is_unclear for word in words.values()):
            targets.append(None)
        elif index in matches or not words:
            targets.append(Target(KEY if index in matches else BLANK))
        else:
            word = max(words.values(), key=lambda word: count_overlap(word.span, sound.span))
            is_rival = word.label and word.label != label and word.label in sound.posteriors
            is_in_entry = any(
                other.label and 0 <= word.span.start - other.span.stop < look_back_frames
                for other in references
            )
            targets.append(
                Target(RIVAL if is_rival else UNKNOWN, False, word.is_talk and not is_in_entry)
            )
    for missed in sorted(set(range(len(references))) - answered):
        following = [
            (found_index, index) for index, found_index in matches.items() if found_index > missed
        ]
        if following and not references[missed].is_unclear:
            found_index, index = min(following)
            gap_frames = references[found_index].span.start - references[missed].span.stop
            if gap_frames < look_back_frames and (target := targets[index]):
                targets[index] = target._replace(has_omission=True)
    return targets
