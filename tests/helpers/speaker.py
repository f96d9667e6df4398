"""A fake ALSA speaker that real PyAudio opens, and whose sound reaches a fake microphone."""

import threading
import time

import numpy as np

from barkpad.audio.clip import Clip
from barkpad.audio.playback_child import RATE
from helpers.waiting import wait_until

_REFLECTIONS = {0.0: 0.6, 1 / 15: 0.25}  # the gain at each delay in seconds
_END_OF_SOUND_FRAMES = round(0.15 * RATE)


class FakeSpeaker:
    """The plugin of microphone.c consumes frames in real time, and appends them to a file.

    The microphone hears each sound `delay_s` after it was written, less its first `muted_s`.
    """

    def __init__(self, directory, microphone):
        self.directory = directory / "speaker"
        self.directory.mkdir()
        (self.directory / "played").touch()
        self.config = directory / "speaker.conf"
        self.config.write_text(f'pcm."USB speaker" {{ {self.format_pcm()} }}\n')
        self.sounds = []
        self.delay_s, self.muted_s = 0.3, 0.0
        self._microphone = microphone
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._forward_sounds)
        self._thread.start()

    def format_pcm(self, sample_format="S16_LE", channel_count=1):
        """Return the body of an ALSA definition of this device."""
        return (
            f'type fake playback yes present yes folder "{self.directory}" rate "{RATE}" '
            f'format "{sample_format}" channels "{channel_count}"'
        )

    def set_fault(self, fault):
        """`fault` is "frozen" or "unplugged"."""
        (self.directory / fault).touch()

    def read_buffer_sizes(self):
        """Return the buffer size in frames of each stream that has been started."""
        return [int(line) for line in (self.directory / "starts").read_text().split()]

    def wait_for(self, count):
        """Wait until `count` sounds have reached the microphone, and return the last."""
        wait_until(lambda: len(self.sounds) >= count, f"sound {count}")
        self._microphone.wait_until_quiet()
        return self.sounds[count - 1]

    def close(self):
        self._closed.set()
        self._thread.join()

    def _forward_sounds(self):
        sound, start_s = np.zeros(0, np.float32), 0.0
        with open(self.directory / "played", "rb") as played:
            while not self._closed.wait(0.01):
                samples = np.frombuffer(played.read(), np.int16) / np.float32(32768)
                if not len(sound):
                    samples, start_s = np.trim_zeros(samples, "f"), time.monotonic() + self.delay_s
                times_s = (len(sound) + np.arange(len(samples))) / RATE
                if samples.any():
                    for delay_s, gain in _REFLECTIONS.items():
                        audible = Clip(gain * samples * (times_s >= self.muted_s), RATE)
                        self._microphone.mix(audible, start_s + times_s[0] + delay_s)
                sound = np.concatenate([sound, samples])
                if len(sound) and not sound[-_END_OF_SOUND_FRAMES:].any():
                    self.sounds.append(Clip(np.trim_zeros(sound, "b"), RATE))
                    sound = sound[:0]
