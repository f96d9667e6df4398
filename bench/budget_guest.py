"""The program that `budget` runs under qemu. Each getppid call prints the plugin's counters."""

import json
import os
import pickle
import sys
from collections.abc import Sequence
from pathlib import Path

from barkpad.audio.capture import BLOCK_S
from barkpad.audio.clip import Clip
from barkpad.events import Key
from barkpad.kernel import get_instruction_set
from barkpad.recognition.pipeline import RecognitionPipeline
from barkpad.recognition.recogniser import Recogniser
from barkpad.recognition.takes import Take
from barkpad.speech import encoder

People = Sequence[Sequence[Take] | None]  # [None] is the built-in voice
TimedKey = tuple[str, float, int]  # the key, its word's end in seconds, and its block's index


def recognise_keys(people: People, cache: Path, clip: Clip) -> list[TimedKey]:
    """Feed `clip` to a new pipeline in blocks. The start-up and each block are counted apart."""
    first, *others = people
    os.getppid()
    pipeline = RecognitionPipeline(Recogniser(first, others=others, cache=cache), clip.rate)
    encoder.load_layers()  # count loading the weights as start-up, not as the first sound
    keys = []
    block_size = round(BLOCK_S * clip.rate)  # the harness's splitter imports more than numpy
    for index, start in enumerate(range(0, len(clip.samples), block_size)):
        os.getppid()
        events = pipeline.feed(clip.samples[start : start + block_size])
        keys += [(event.key, event.end_s, index) for event in events if isinstance(event, Key)]
    os.getppid()
    return keys


if __name__ == "__main__":
    arguments = pickle.loads(Path(sys.argv[1]).read_bytes())
    print(json.dumps([get_instruction_set(), recognise_keys(*arguments)]))
