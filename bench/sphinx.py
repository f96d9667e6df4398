"""PocketSphinx, which sets the budget for a word."""

from collections.abc import Callable, Sequence

import numpy as np
import pocketsphinx

from barkpad.audio.clip import Clip
from barkpad.audio.resample import resample
from bench.recordings import NAMES

NAME = "PocketSphinx with a digit grammar"
TARGET = 5
FLUENT_TARGET = 15
RATE = 16_000


def create_decoder(
    clips: Sequence[Clip], is_connected: bool = False
) -> Callable[[], Sequence[str | None]]:
    """Return a call that decodes each of `clips` as one digit or, if `is_connected`, as several.

    The model is for 16 kHz and 16 bits. Converting to those is not timed.
    """
    # Its lattice pass is off, since it only slows a grammar down.
    decoder = pocketsphinx.Decoder(lm=None, bestpath=False, loglevel="FATAL")
    rule = f"({' | '.join(NAMES)})" + "+" * is_connected
    grammar = f"#JSGF V1.0; grammar digits; public <digits> = {rule};"
    decoder.add_jsgf_string("digits", grammar)
    decoder.activate_search("digits")
    sounds = [resample(clip, RATE).samples.clip(-1, 1) for clip in clips]
    words = [(samples * 32767).astype(np.int16).tobytes() for samples in sounds]
    keys = {name: str(digit) for digit, name in enumerate(NAMES)}

    def decode(word: bytes) -> str | None:
        decoder.start_utt()
        decoder.process_raw(word, full_utt=True)
        decoder.end_utt()
        hypothesis = decoder.hyp()
        return "".join(keys[name] for name in hypothesis.hypstr.split()) if hypothesis else None

    return lambda: [decode(word) for word in words]
