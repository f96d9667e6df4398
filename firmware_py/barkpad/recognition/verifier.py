"""The verifier: a small trained network that says what each sound is.

`training/verifier/` fits it on the decoder's own sounds.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from barkpad.speech.bark import FeatureMatrix
from barkpad.speech.weights import open_weights

WEIGHTS_PATH = Path(__file__).with_name("verifier.npy")


class Verdict(NamedTuple):
    """Probabilities, of which the first four sum to 1."""

    blank: float  # no word of the user's: a noise, a distant talker, or the rest of another sound
    unknown: float  # a word of the user's that is none of the head's candidates
    key: float  # the head's likeliest key
    rival: float  # one of its other candidates
    omission: float  # that a word just before this sound, or inside it, gave no sound of its own


class Verifier:
    """A perceptron, from `layers` of (inputs x outputs, bias)."""

    def __init__(self, layers: Sequence[tuple[FeatureMatrix, FeatureMatrix]]) -> None:
        self._layers = layers

    def verify_sound(self, inputs: Sequence[float], has_key: bool, has_rival: bool) -> Verdict:
        """`inputs` come from `verifier_inputs`. The flags say which candidates the head gave."""
        values = np.array(inputs, np.float32)
        for matrix, bias in self._layers[:-1]:
            values = np.maximum(values @ matrix + bias, 0)
        logits = values @ self._layers[-1][0] + self._layers[-1][1]
        blank, unknown, key, rival, omission = np.exp(logits.clip(-30, 30)).tolist()
        weights = blank, unknown, key * has_key, rival * has_rival
        total = sum(weights)
        return Verdict._make([*(weight / total for weight in weights), omission / (1 + omission)])


@cache
def load_verifier(name: str) -> Verifier:
    """Return the verifier for the head `name`, which is "keys" or "english"."""
    with open_weights(WEIGHTS_PATH) as weights:
        arrays = [array.copy() for key, array in weights.items() if key.startswith(f"{name}.")]
    return Verifier([*zip(arrays[::2], arrays[1::2], strict=True)])
