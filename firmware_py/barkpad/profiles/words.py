"""Combines the three kinds of word in a profile: enrolled, spelled and built in."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from barkpad.errors import InputError, WarningCallback
from barkpad.profiles.profile import Profile, parse_label
from barkpad.recognition.dictionary import find_pronunciations, spell_words, split_words
from barkpad.recognition.english_head import get_label
from barkpad.recognition.phones import (
    BUILT_IN_PRONUNCIATIONS,
    Pronunciation,
    SpelledWord,
    compute_phone_distance,
)
from barkpad.recognition.recogniser import Recogniser, Strictness
from barkpad.recognition.takes import IGNORE, KEYPAD_WORDS, NO, SLEEP, WAKE, YES

_COMMANDS = {*KEYPAD_WORDS, YES, NO}
_NUMBER_WORDS = set(BUILT_IN_PRONUNCIATIONS) - _COMMANDS
_MAX_CONFUSABLE_DISTANCE = 1  # in phones


def create_recogniser(
    profiles: Sequence[Profile], strictness: Strictness, cache: Path | None
) -> Recogniser:
    """Return the recogniser for every word of `profiles`, or with none the built-in one."""
    voices = [profile for profile in profiles if profile.takes]
    # One person's enrolment must not remove a built-in word that another still uses.
    replaced = [set(profile.labels) for profile in voices if profile.uses_built_in_words]
    words = {word.label: word for profile in profiles for word in profile.spelled_words}
    return Recogniser(
        voices[0].takes if voices else None,
        strictness,
        others=[profile.takes for profile in voices[1:]],
        cache=cache,
        replaced_labels=set.intersection(*replaced) if replaced else None,
        spelled_words=list(words.values()),
    )


def list_key_labels(profile: Profile) -> list[str]:
    """Return the label of every word that `profile` makes a key."""
    built_in = {*map(get_label, BUILT_IN_PRONUNCIATIONS)} - {WAKE, SLEEP}
    labels = {*profile.labels, *(word.label for word in profile.spelled_words)}
    return sorted(labels | built_in if profile.uses_built_in_words else labels)


def add_spelled_words(profile: Profile, texts: Sequence[str], warn: WarningCallback) -> Profile:
    """Return `profile` with a key for each of `texts` that is new. Raise InputError for any."""
    key_labels = list_key_labels(profile)
    labels_by_form = {label.casefold(): label for label in key_labels}
    new_labels = []
    for label in map(parse_label, texts):
        form = label.casefold()
        if existing := labels_by_form.get(get_label(form)):
            warn(f"{label!r} was not added: it is already the key {existing!r}.")
        elif form == IGNORE or _NUMBER_WORDS.issuperset(split_words(label) or [""]):
            raise InputError(
                f"{label!r} cannot be a spelled word, since it could change a number. "
                "Use `barkpad enroll`, or `barkpad words built-in on`."
            )
        else:
            labels_by_form[form] = form if form in _COMMANDS else label
            new_labels.append(labels_by_form[form])
    new_words = spell_words(new_labels)
    rivals = _find_key_pronunciations(profile, key_labels)
    for word in new_words:
        _warn_of_confusable_keys(word, rivals, warn)
        rivals[word.label] = word.pronunciations
    return replace(profile, spelled_words=(*profile.spelled_words, *new_words))


def remove_spelled_words(profile: Profile, texts: Sequence[str]) -> Profile:
    """Return `profile` without the spelled words `texts`, in any letter case."""
    words = {word.label.casefold(): word for word in profile.spelled_words}
    labels = {label.casefold(): label for label in map(parse_label, texts)}
    if unknown := [label for form, label in labels.items() if form not in words]:
        raise InputError(
            f"There is no spelled word {', '.join(map(repr, unknown))}. See `barkpad words list`."
        )
    kept_words = tuple(word for form, word in words.items() if form not in labels)
    return replace(profile, spelled_words=kept_words)


def _find_key_pronunciations(
    profile: Profile, key_labels: Sequence[str]
) -> dict[str, tuple[Pronunciation, ...]]:
    """Return the pronunciations of each key by name, assuming that enrolled ones are English."""
    names = [name for name in BUILT_IN_PRONUNCIATIONS if get_label(name) in key_labels]
    names += [label for label in profile.labels if label not in (IGNORE, *map(get_label, names))]
    spelled = {word.label: word.pronunciations for word in profile.spelled_words}
    return find_pronunciations(names) | spelled


def _warn_of_confusable_keys(
    word: SpelledWord, rivals: dict[str, tuple[Pronunciation, ...]], warn: WarningCallback
) -> None:
    distances = {
        name: compute_phone_distance(word.pronunciations, pronunciations)
        for name, pronunciations in rivals.items()
    }
    if homophones := [name for name, distance in distances.items() if not distance]:
        warn(
            f"{word.label!r} sounds the same as {', '.join(map(repr, homophones))}, so they cannot "
            "be told apart. Remove it, and choose another word."
        )
    elif close := [name for name in distances if distances[name] <= _MAX_CONFUSABLE_DISTANCE]:
        warn(
            f"{word.label!r} sounds too close to {', '.join(map(repr, close))}, and may be "
            "refused or mistaken. A longer word is safer."
        )
