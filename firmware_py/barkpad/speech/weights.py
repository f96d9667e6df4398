"""The trained weights of the encoder and its heads. docs/training.md says how they are made.

The file is one numpy record, with a field for each array. A Pi Zero takes most of a second longer
to read the same arrays from an .npz archive.
"""

import mmap
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

WEIGHTS_PATH = Path(__file__).with_name("weights.npy")


@cache
def _map_record(path: Path) -> Any:
    return np.load(path, mmap_mode="r")


@contextmanager
def open_weights(path: Path | None = None) -> Iterator[dict[str, NDArray[Any]]]:
    """Yield the read-only arrays of `path`, by default the shipped file.

    The one named "checksum" is of all the others. Their memory is released after the `with` block.
    """
    mapped = _map_record(path or WEIGHTS_PATH)
    record = np.asarray(mapped)
    yield {name: record[name] for name in mapped.dtype.names}
    mapped.base.madvise(mmap.MADV_DONTNEED)


def save_weights(path: Path, weights: Mapping[str, ArrayLike]) -> None:
    """Write `weights` to `path`, with a new checksum."""
    arrays = {name: np.asarray(values) for name, values in weights.items() if name != "checksum"}
    arrays["checksum"] = np.array(zlib.crc32(b"".join(map(np.ndarray.tobytes, arrays.values()))))
    fields = [(name, array.dtype, array.shape) for name, array in arrays.items()]
    with path.open("wb") as file:
        np.save(file, np.array(tuple(arrays.values()), np.dtype(fields, align=True)))
