"""Remake the synthetic voice in `barkpad.demo` with espeak-ng: `python make_demo_voice.py`.

Each word's takes lie end to end in one Ogg file, and index.json gives their lengths in samples.
"""

import json
import random
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from barkpad.audio.clip import Samples
from barkpad.audio.files import read_clip
from barkpad.audio.resample import resample

FOLDER = Path(__file__).resolve().parents[1] / "firmware_py/barkpad/demo/synthetic"
RATE = 16_000
TAKES = 10
DIGITS = "zero one two three four five six seven eight nine"
OTHERS = "enter delete clear oh point hello banana thanks window"
WORDS = {
    **{str(digit): word for digit, word in enumerate(DIGITS.split())},
    **{word: word for word in OTHERS.split()},
    "wake": "computer",
}


def speak(word: str, rng: random.Random) -> Samples:
    """One take, trimmed, with its own pace, pitch, tune and level."""
    with tempfile.NamedTemporaryFile(suffix=".wav") as wav:
        pace, pitch = rng.randint(135, 185), rng.randint(38, 62)
        options = ["-v", "en-us", "-s", str(pace), "-p", str(pitch), "-a", "70", "-w", wav.name]
        subprocess.run(["espeak-ng", *options, word + rng.choice("..,!")], check=True)
        samples = resample(read_clip(wav.name), RATE).samples
    peak = np.abs(samples).max()
    audible = np.flatnonzero(np.abs(samples) > peak / 300)
    return samples[audible[0] : audible[-1] + 1] * np.float32(rng.uniform(0.3, 0.6) / peak)


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    index = {}
    for label, word in WORDS.items():
        rng = random.Random(label)
        takes = [speak(word, rng) for _ in range(TAKES)]
        soundfile.write(FOLDER / f"{label}.ogg", np.concatenate(takes), RATE)
        index[label] = [len(take) for take in takes]
    lines = ",\n".join(f'  "{label}": {json.dumps(lengths)}' for label, lengths in index.items())
    (FOLDER / "index.json").write_text(f"{{\n{lines}\n}}\n")
    print(f"{sum(path.stat().st_size for path in FOLDER.iterdir()):,} bytes in {FOLDER}")


if __name__ == "__main__":
    main()
