"""Fake ALSA microphones that real PyAudio opens, and that hear in real time what a test says."""

import os
import subprocess
import threading
import time
from pathlib import Path

import numpy as np

from barkpad.audio.clip import Clip
from barkpad.audio.resample import resample
from barkpad.demo import voice

_LEAD_S = 0.15  # a busy machine must still write the sound before it is due


def build_plugin(directory):
    plugin = Path(directory) / "microphone.so"
    flags = ["-shared", "-fPIC", "-DPIC", "-O1", "-Wall", "-Wextra", "-Werror"]
    source = Path(__file__).with_name("microphone.c")
    subprocess.run(["cc", *flags, source, "-lasound", "-lm", "-o", plugin], check=True)
    return plugin


class SoundSystem:
    """All that ALSA shows to processes with `env` in their environment."""

    def __init__(self, directory, plugin):
        self.directory = Path(directory)
        self.plugin = plugin
        self.microphones = []
        self.env = {
            "ALSA_CONFIG_PATH": str(self.directory / "alsa.conf"),
            "BARKPAD_PROC_ASOUND": str(self.directory / "proc"),
        }
        self.publish()

    def add(self, name="usb", **options):
        """Plug in a microphone; the options are those of FakeMicrophone."""
        directory = self.directory / str(len(self.microphones))
        self.microphones.append(FakeMicrophone(self, directory, name, **options))
        self.publish()
        return self.microphones[-1]

    def publish(self):
        # PortAudio aborts on an assertion unless some device fails to open.
        config = f'pcm_type.fake.lib "{self.plugin}"\npcm.absent {{ type fake }}\n'
        config += "".join(microphone.format_alsa_config() for microphone in self.microphones)
        _write_atomically(self.directory / "alsa.conf", config)
        cards = [m for m in self.microphones if m.card is not None and not m.has_fault("unplugged")]
        proc = self.directory / "proc"
        _write_atomically(
            proc / "cards", "".join(f"{m.card:2} [Mic ]: USB-Audio - {m.name}\n" for m in cards)
        )
        _write_atomically(
            proc / "pcm", "".join(f"{m.card:02}-00: A : A : capture 1\n" for m in cards)
        )
        for m in cards:
            free = int(not m.has_fault("busy"))
            _write_atomically(proc / f"card{m.card}/pcm0c/info", f"subdevices_avail: {free}\n")


class FakeMicrophone:
    """With `card`, it is listed as "NAME (hw:CARD,0)". `gains` has one factor for each channel."""

    def __init__(
        self,
        system,
        directory,
        name,
        rate=48_000,
        bits=16,
        gains=(1.0,),
        offset=0.0,
        noise_db=voice.NOISE_DB,
        card=None,
    ):
        self.name, self.rate, self.bits, self.card = name, rate, bits, card
        self._system, self._directory = system, directory
        self._gains = np.array(gains, np.float32)
        self._epoch_ms = int(time.monotonic() * 1000)
        self._playback_end_s = 0.0
        self._room_lock = threading.Lock()
        directory.mkdir(parents=True)
        for file in ("room", "background"):
            (directory / file).touch()
        self.set_background(noise_db, offset)

    def say(self, labels, **options):
        """Speak words in the synthetic voice; the options are those of `voice.render_speech`."""
        return self.play(
            voice.render_speech(labels, **{"margin_s": 0.2, "noise_db": None, **options})
        )

    def play(self, clip: Clip):
        """Start the sound now, or after the one still playing. Gives the seconds until it ends."""
        clip = resample(clip, self.rate)
        self.mix(clip, max(time.monotonic() + _LEAD_S, self._playback_end_s))
        return self._playback_end_s - time.monotonic()

    def mix(self, clip: Clip, start_s):
        """Add `clip` to the room's sound, from `start_s` on the monotonic clock."""
        frames = np.outer(resample(clip, self.rate).samples, self._gains)
        first_frame = round((start_s - self._epoch_ms / 1000) * self.rate)
        with self._room_lock, open(self._directory / "room", "rb") as room:
            room.seek(first_frame * len(self._gains) * 4)
            existing_samples = np.frombuffer(room.read(frames.size * 4), np.float32)
            frames.reshape(-1)[: len(existing_samples)] += existing_samples
            self._write("room", frames, first_frame)
            self._playback_end_s = max(self._playback_end_s, start_s + clip.duration_s)

    def wait_until_quiet(self):
        time.sleep(max(0.0, self._playback_end_s - time.monotonic()))

    def set_background(self, noise_db=voice.NOISE_DB, offset=0.0):
        """White noise, and an offset or 4 s of frames to add. With `noise_db` None, it is muted."""
        level = 0.0 if noise_db is None else 10 ** (noise_db / 20)
        noise = np.random.default_rng(0).standard_normal(2 * self.rate) * level
        self._write("background", np.outer(np.tile(noise, 2), self._gains) + offset, 0)

    def unplug(self):
        self._set_fault("unplugged", True)

    def freeze(self):
        """Reading and closing block until `replug`, with no error."""
        self._set_fault("frozen", True)

    def occupy(self):
        """Another program holds the device, until `replug`."""
        self._set_fault("busy", True)

    def overrun(self):
        """Lose some audio, once."""
        self._set_fault("overrun", True)

    def replug(self, card=None, name=None):
        """End every fault, perhaps under another card number or name."""
        self.card = self.card if card is None else card
        self.name = name or self.name
        self._system.publish()
        for fault in ("unplugged", "frozen", "busy"):
            self._set_fault(fault, False)

    def has_fault(self, fault):
        return (self._directory / fault).exists()

    def format_alsa_config(self):
        settings = (
            f'type fake folder "{self._directory}" epoch_ms "{self._epoch_ms}" rate "{self.rate}" '
            f'format "S{self.bits}_LE" channels "{len(self._gains)}"'
        )
        if self.card is None:
            return f'pcm."{self.name}" {{ {settings} present yes }}\n'
        # ALSA reads what follows a colon as arguments, so the listed name opens the second entry.
        return (
            f'pcm."{self.name} (hw:{self.card},0)" {{ type fake }}\n'
            f'pcm."{self.name} (hw" {{ @args [ A B ] @args.A {{ type string default "" }} '
            f"@args.B.type string {settings} present $A }}\n"
        )

    def _set_fault(self, fault, is_on):
        if is_on:
            (self._directory / fault).touch()
        else:
            (self._directory / fault).unlink(missing_ok=True)
        self._system.publish()

    def _write(self, file, frames, first_frame):
        with open(self._directory / file, "r+b") as timeline:
            timeline.seek(first_frame * len(self._gains) * 4)
            timeline.write(frames.astype(np.float32).tobytes())


def _write_atomically(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_suffix(".new")
    temporary_path.write_text(text)
    os.replace(temporary_path, path)
