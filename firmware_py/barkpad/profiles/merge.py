"""Validates new takes against an existing profile, and merges them into it."""

from collections.abc import Sequence
from dataclasses import replace

from barkpad.errors import InputError, WarningCallback
from barkpad.profiles.profile import Profile
from barkpad.recognition.takes import Take
from barkpad.recognition.validation import ValidationResult, validate_enrolment


def validate_new_takes(existing: Profile, takes: Sequence[Take], add: bool) -> ValidationResult:
    """Validate the profile that merging would give, and return the part that concerns `takes`.

    With `add`, `takes` are added to the `existing` takes of their labels instead of replacing them.
    """
    result = validate_enrolment(
        _combine_takes(existing, takes, None, add).takes, set(existing.takes)
    )
    new_takes, keys = set(takes), {take.label for take in takes}
    usable = tuple(take for take in result.usable if take in new_takes)
    return replace(
        result,
        usable=usable,
        issues=tuple(issue for issue in result.issues if issue.take in new_takes),
        confusable=tuple(pair for pair in result.confusable if keys.intersection(pair)),
        missing=tuple(sorted(keys - {take.label for take in usable})),
    )


def merge_profiles(
    existing: Profile, incoming: Profile, add: bool, warn: WarningCallback
) -> Profile:
    """Return `existing` with the usable takes of `incoming` replacing or, with `add`, added.

    A key with inconsistent takes is dropped and reported to `warn`. InputError is raised if over
    half of the keys are dropped, or a key has no usable take for another reason.
    """
    result = validate_new_takes(existing, incoming.takes, add)
    if set(result.missing) - set(result.inconsistent_labels) or 2 * len(result.missing) > len(
        incoming.labels
    ):
        raise InputError(
            f"There is no usable take of {', '.join(result.missing)}, so nothing was saved. "
            "Record at least two takes of each word, somewhere quiet. "
            + " ".join(replace(result, confusable=()).format_warnings()[:8])
        )
    for warning in result.format_warnings():
        warn(warning)
    _warn_of_dropped_keys(result.missing, warn)
    merged = _combine_takes(existing, result.usable, incoming.microphone, add)
    return merged.replace_other_words(existing)


def drop_unusable_keys(profile: Profile, warn: WarningCallback) -> Profile:
    """Return the imported `profile` without the keys that have no usable take."""
    missing = validate_enrolment(profile.takes).missing if profile.takes else ()
    if missing and len(missing) == len(profile.labels):
        raise InputError("No key in it has takes that agree, so nothing was saved.")
    _warn_of_dropped_keys(missing, warn)
    return profile.remove_keys(missing)


def _warn_of_dropped_keys(keys: Sequence[str], warn: WarningCallback) -> None:
    if keys:
        warn(f"The takes of {', '.join(keys)} do not agree, and are left out. Enrol again.")


def _combine_takes(
    existing: Profile, takes: Sequence[Take], microphone: str | None, add: bool
) -> Profile:
    return (
        replace(existing, takes=(*existing.takes, *takes))
        if add
        else existing.replace_keys(takes, microphone)
    )
