"""Remake what the device says aloud, with espeak-ng: `python make_spoken_clips.py`."""

import subprocess
import tempfile
from typing import Any

import numpy as np

from barkpad.audio.clip import Clip, Samples
from barkpad.audio.files import read_clip
from barkpad.device.phrases import CLIPS_PATH, RATE, Phrase, encode_mu_law, trim_and_normalise
from barkpad.keypad.number_words import FILLER_WORDS, NUMBER_WORDS

DIGITS = "zero one two three four five six seven eight nine"
OTHERS = "enter delete clear repeat wake sleep"
KEYS = {
    **{str(digit): word for digit, word in enumerate(DIGITS.split())},
    **{word: word for word in OTHERS.split()},
    **{word: word for word in sorted(NUMBER_WORDS | FILLER_WORDS)},
    ".": "point",
    "-": "minus",
}
# The outcomes begin with a tune of their own, for those who know no English.
TUNES_HZ = {
    Phrase.SENT: (660, 990),
    Phrase.LOST: (660, 440),
    Phrase.NOT_SENT: (440, 440, 440),
    Phrase.OUT_OF_TOLERANCE: (990, 660, 990, 660),
    Phrase.MISSED: (330,),
}


def speak(text: str) -> Samples:
    with tempfile.NamedTemporaryFile(suffix=".wav") as wav:
        subprocess.run(["espeak-ng", "-v", "en-gb", "-s", "165", "-w", wav.name, text], check=True)
        return trim_and_normalise(read_clip(wav.name))


def note(pitch_hz: float) -> Samples:
    """It is rich in overtones, which small loudspeakers need."""
    phases = 2 * np.pi * pitch_hz * np.arange(RATE // 10) / RATE
    wave = sum(np.sin(n * phases) / n for n in range(1, int(2000 / pitch_hz)))
    return np.asarray(0.25 * wave * np.hanning(len(phases)) ** 0.5, np.float32)


def main() -> None:
    clips = {f"key {label}": speak(word) for label, word in KEYS.items()}
    for phrase in Phrase:
        tune = map(note, TUNES_HZ.get(phrase, ()))
        clips[phrase.name] = np.concatenate([*tune, speak(phrase.value)])
    arrays: dict[str, Any] = {name: encode_mu_law(Clip(x, RATE)) for name, x in clips.items()}
    np.savez_compressed(CLIPS_PATH, **arrays)
    print(f"{CLIPS_PATH.stat().st_size:,} bytes in {CLIPS_PATH}")


if __name__ == "__main__":
    main()
