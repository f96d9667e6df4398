"""Clips whose samples stay in a file until used. A large profile would fill a Pi Zero's RAM.

np.memmap is unsuitable: a file that is truncated or overwritten in place, as by `cp`, or an I/O
error, would kill the process with SIGBUS instead of raising an error.
"""

import zlib

import numpy as np

from barkpad.audio.clip import Clip, Samples
from barkpad.errors import BarkpadError
from barkpad.spill_buffer import SpillBuffer

SAMPLE_DTYPE = np.dtype("<f4")


class StoredClip(Clip):
    """The samples at byte `offset` in `file`. Each access to `samples` reads them again.

    `data` is their current content, which is used only for its length and checksum.
    """

    def __init__(self, file: SpillBuffer, offset: int, data: bytes, rate: int) -> None:
        self._file, self._offset, self._size_bytes = file, offset, len(data)
        self._checksum = zlib.crc32(data)
        object.__setattr__(self, "rate", rate)

    @property
    def samples(self) -> Samples:
        data = self._file.read(self._offset, self._size_bytes)
        if zlib.crc32(data) != self._checksum:
            raise BarkpadError("The profile was overwritten while it was being read. Try again.")
        return np.frombuffer(data, SAMPLE_DTYPE)

    @property
    def duration_s(self) -> float:
        return self._size_bytes // SAMPLE_DTYPE.itemsize / self.rate

    def __reduce__(self) -> tuple[type[Clip], tuple[Samples, int]]:
        """Pickle as a plain Clip, because the open file cannot be passed to another process."""
        return Clip, (self.samples, self.rate)


def spill_clip(clip: Clip, file: SpillBuffer) -> Clip:
    """Append the samples of `clip` to `file`, and return a clip that reads them from there."""
    offset = file.size_bytes
    file.append(data := clip.samples.astype(SAMPLE_DTYPE).tobytes())
    return StoredClip(file, offset, data, clip.rate)
