"""The real daemon's delay and memory, through PyAudio on a fake 48 kHz microphone and speaker."""

import json
import os
import select
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import cycle
from pathlib import Path
from statistics import median
from unittest.mock import patch

from barkpad.audio.clip import Clip
from barkpad.harness.scene import find_word_span
from bench import commands, daemon, recordings
from bench.measure import Measurement, format_duration
from helpers import microphone
from helpers.speaker import FakeSpeaker

TITLE = "Delay and memory"

WORDS = 40
GAP_S = 0.9
VOICES = 4


def run_benchmarks() -> Iterator[Measurement]:
    with commands.create_workspace() as directory:
        system = microphone.SoundSystem(directory / "sound", microphone.build_plugin(directory))
        usb = system.add("usb")
        with patch.dict(os.environ, system.env):
            yield measure_key_latency(usb, directory)
            yield measure_memory_with_speaker(usb, directory)


def measure_key_latency(usb: microphone.FakeMicrophone, directory: Path) -> Measurement:
    """From the last sample of a word, cut by loudness, to the key's line on standard output."""
    tests = recordings.load_speakers()[0].tests
    command = [*commands.BARKPAD, "run", "--json", "--device", "usb"]
    delays_s = []
    with daemon.start_process([*command, "--profile", str(directory / "profile")]) as process:
        daemon.wait_until_listening(process)
        time.sleep(daemon.SETTLE_S)
        out = process.stdout
        for take in tests[:: max(1, len(tests) // WORDS)][:WORDS]:
            word = Clip(take.clip.samples[find_word_span(take.clip)], take.clip.rate)
            end_s = usb.play(word) + time.monotonic()
            while select.select([out], [], [], max(0, end_s + GAP_S - time.monotonic()))[0]:
                monotonic_s, lines = time.monotonic(), out.read1().splitlines()
                if any(json.loads(line).get("key") == take.label for line in lines):
                    delays_s.append(monotonic_s - end_s)
    shortest, longest = format_duration(min(delays_s)), format_duration(max(delays_s))
    note = f"{len(delays_s)} keys, from {shortest} to {longest}"
    label = f"A {recordings.SPEECH_TYPE} word's end to its key (median wall-clock time)"
    return Measurement(label, median(delays_s), "s", maximum=0.2, note=note)


def measure_memory_with_speaker(usb: microphone.FakeMicrophone, directory: Path) -> Measurement:
    """Taken after it has heard and read back some keys, so that all is loaded."""
    people = [f"person{number}" for number in range(VOICES)]
    for person, speaker in zip(people, cycle(recordings.load_speakers())):
        takes = commands.write_takes(directory / person, speaker.enrolled)
        commands.run_barkpad("enroll", "--person", person, "--from", takes)
    commands.run_barkpad("profile", "switch", *people)
    settings = directory / "speaking.toml"
    settings.write_text('[speaker]\ndevice = "USB speaker"\nread_back = "keys"\n')
    command = [*commands.BARKPAD, "run", "--json", "--device", "usb", "--config", str(settings)]
    with closing(FakeSpeaker(directory, usb)) as speaker:
        alsa = {"ALSA_CONFIG_PATH": f"{os.environ['ALSA_CONFIG_PATH']}:{speaker.config}"}
        with patch.dict(os.environ, alsa), daemon.start_process(command) as process:
            daemon.wait_until_listening(process)
            for count, take in enumerate(recordings.load_speakers()[0].enrolled[::8], 1):
                usb.play(take.clip)
                speaker.wait_for(count)
            pids = daemon.list_process_tree(process.pid)
            pss_mib = sum(commands.read_memory_mib(pid, "smaps_rollup", "Pss") for pid in pids)
    label = f"Memory (PSS) with speech output and {VOICES} {recordings.SPEECH_TYPE} voices"
    return Measurement(label, pss_mib, "MiB", maximum=50, note=f"all {len(pids)} processes")
