"""An append-only byte buffer that moves to a temporary file before it can fill a Pi Zero's RAM."""

import errno
import io
import os
import tempfile
import threading
import weakref
from contextlib import ExitStack
from typing import IO

from barkpad.errors import BarkpadError

_MAX_MEMORY_BYTES = 4 << 20
_SPILL_DIRECTORY = "/var/tmp"  # /tmp may be a tmpfs


class SpillBuffer:
    """Thread-safe access to `file`, which is closed when this object is garbage-collected.

    With no `file`, the data is in memory up to 4 MiB, and then in an anonymous temporary file.
    """

    def __init__(self, file: IO[bytes] | None = None) -> None:
        self._lock = threading.Lock()
        self._set_file(file or io.BytesIO())
        self.size_bytes = self._file.seek(0, os.SEEK_END)

    def read(self, offset: int, size_bytes: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size_bytes)

    def append(self, data: bytes) -> None:
        """Append `data`, or raise BarkpadError. After a failure, earlier data is still readable."""
        with self._lock:
            try:
                if self.size_bytes + len(data) > _MAX_MEMORY_BYTES:
                    self._spill_to_disk()
                _write_at(self._file, self.size_bytes, data)
            except OSError as error:
                raise BarkpadError(
                    f"Cannot write in {_SPILL_DIRECTORY}: {error.strerror}. Check that it has room."
                ) from error
            self.size_bytes += len(data)

    def _spill_to_disk(self) -> None:
        """SpooledTemporaryFile would lose its contents if the disk filled meanwhile."""
        if isinstance(memory := self._file, io.BytesIO):
            with ExitStack() as cleanup:
                file = cleanup.enter_context(
                    tempfile.TemporaryFile(buffering=0, dir=_SPILL_DIRECTORY)
                )
                _write_at(file, 0, memory.getvalue())
                cleanup.pop_all()
            self._set_file(file)
            memory.close()

    def _set_file(self, file: IO[bytes]) -> None:
        self._file = file
        weakref.finalize(self, file.close)


def _write_at(file: IO[bytes], offset: int, data: bytes) -> None:
    file.seek(offset)
    if file.write(data) < len(data):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
