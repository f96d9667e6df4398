"""Joins the verifier's verdict on a sound with the head's posteriors for its labels."""

import math
from collections.abc import Container

from barkpad.events import Posteriors
from barkpad.recognition.verifier import Verdict
from barkpad.recognition.verifier_inputs import Description


def distribute_verdict(
    description: Description, verdict: Verdict, takes: Container[str]
) -> Posteriors:
    """Share `verdict` among the labels. One not in `takes` is spelled, and keeps its share."""
    label = description.label
    scores = {key: value for key, value in description.sound.posteriors.items() if key}
    spelled = {
        key: value * (1 - verdict.blank) for key, value in scores.items() if key not in takes
    }
    rivals = {key: value for key, value in scores.items() if key in takes and key != label}
    scale = verdict.rival / (sum(rivals.values()) or 1)
    posteriors = {key: scale * value for key, value in rivals.items()}
    if label:
        # The head gives homophones equal posteriors, since any margin between them is chance.
        ties = [
            key for key, value in rivals.items() if math.isclose(value, scores[label], rel_tol=0.01)
        ]
        total = verdict.key + sum(posteriors[key] for key in ties)
        posteriors |= dict.fromkeys([label, *ties], total / (1 + len(ties)))
    remainder = 1 - sum(value for key, value in scores.items() if key not in takes)
    return (
        {key: remainder * value for key, value in posteriors.items()}
        | spelled
        | {"": verdict.blank}
    )


def credit_spelled_words(verdict: Verdict, spelled: float) -> Verdict:
    """Correct the `verdict` on a sound whose only candidates are words with posterior `spelled`.

    The verifier takes spelled words for unknown ones, which are often not the user's. The surer it
    is of that, as in talk, the less it is corrected.
    """
    scale = 1 - spelled * (1 - verdict.blank**2)
    blank = scale * verdict.blank / (scale * verdict.blank + verdict.unknown)
    word = 1 - blank
    return Verdict(blank, word * (1 - spelled), word * spelled, 0.0, scale * verdict.omission)
