"""Validates and converts DTW sequences and options before they reach C."""

import functools
import math
import operator
from collections.abc import Iterable
from contextlib import suppress
from numbers import Integral, Real
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from barkpad.errors import InputError
from barkpad.kernel.warping import MAX_FRAMES, METRICS, STEPS, Frames, Rules, find_invalid_frame

StepRule = Literal["type1", "type2", "symmetric"]
Metric = Literal["euclidean", "sqeuclidean", "cosine", "manhattan"]

_KERNEL_TYPES = np.dtype(np.float64), np.dtype(np.float32)


class Options(TypedDict, total=False):
    """The keywords that the functions and `Bank`'s searches share."""

    steps: StepRule  # default "type2"
    free_begin: bool  # the path may start at any frame of the reference
    free_end: bool  # and end at any
    window: Literal["parallelogram"] | int | None  # a number is a band's radius in frames
    slack: int  # reference frames added to each side of the parallelogram
    metric: Metric  # the cost of one cell; default "euclidean"
    backward: bool  # recurse from the last cell to the first


def convert_sequence(values: ArrayLike, name: str, dimensions: int | None = None) -> Frames:
    """Return `values` as contiguous (frames, dimensions) floats, copying only if necessary.

    Raise InputError, which calls the sequence `name`, if the type or shape is invalid or the frames
    do not have `dimensions` values. NaN and infinity are left to `check_values`.
    """
    frames = values if type(values) is np.ndarray else _convert_to_array(values, name)
    if frames.ndim == 1 and frames.size:
        frames = frames[:, None]
    if not (
        frames.ndim == 2
        and frames.dtype in _KERNEL_TYPES
        and frames.flags.carray
        and 0 < frames.size <= MAX_FRAMES
    ):
        frames = _convert_layout(frames, name)
    if dimensions is not None and frames.shape[1] != dimensions:
        raise InputError(
            f"{name} has {frames.shape[1]} dimensions, but is compared with frames of "
            f"{dimensions}. Each sequence must be (frames, dimensions)."
        )
    return frames


def convert_sequences(sequences: Iterable[ArrayLike], noun: str) -> list[Frames]:
    """Convert and validate one or more `sequences` of equal dimensions. Errors call each `noun`."""
    if type(sequences) is np.ndarray and sequences.ndim in (2, 3) and sequences.size:
        with suppress(InputError):  # a fast path; the loop below reports any error
            flattened = convert_sequence(sequences.reshape(len(sequences), -1), noun)
            check_values(flattened, noun)
            return list(flattened.reshape(*sequences.shape[:2], -1))
    converted: list[Frames] = []
    for index, values in enumerate(sequences):
        name = f"{noun.capitalize()} {index}"
        converted.append(
            convert_sequence(values, name, converted[0].shape[1] if converted else None)
        )
        check_values(converted[-1], name)
    if not converted:
        raise InputError(f"There are no {noun}s; give at least one {noun}.")
    return converted


def check_values(frames: Frames, name: str) -> None:
    """Raise InputError, naming `name` and the frame, if a value is NaN or beyond ±1e100."""
    if (frame := find_invalid_frame(frames)) < 0:
        return
    if np.isfinite(frames[frame]).all():
        raise InputError(f"{name} exceeds 1e+100 in frame {frame}. Scale it down.")
    raise InputError(f"{name} has NaN or infinity in frame {frame}. Fill or drop it first.")


def _convert_to_array(values: ArrayLike, name: str) -> np.ndarray[Any, Any]:
    if hasattr(values, "mask") and np.ma.is_masked(values):
        raise InputError(f"{name} has masked values. Fill or drop them first.")
    if isinstance(values, list | tuple | range) and values:  # counted before numpy copies them
        _check_value_count(len(values) * operator.length_hint(values[0], 1), name)
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must have the same number of values in each frame.") from error
    except MemoryError as error:
        raise InputError(f"{name} does not fit in memory. Cut it shorter.") from error


def _convert_layout(array: np.ndarray[Any, Any], name: str) -> Frames:
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype.name}.")
    if array.size and array.ndim != 2:
        raise InputError(f"{name} must be (frames,) or (frames, dimensions), not {array.shape}.")
    if not array.size:
        raise InputError(f"{name} is empty; it needs at least one frame of one value.")
    _check_value_count(array.size, name)
    if array.dtype not in _KERNEL_TYPES or not (array.flags.c_contiguous and array.flags.aligned):
        try:
            array = array.astype(np.float32 if array.dtype == np.float32 else float, order="C")
        except MemoryError as error:
            raise InputError(f"{name} does not fit in memory. Cut it shorter.") from error
    return array


def _check_value_count(values: int, name: str) -> None:
    if values > MAX_FRAMES:
        raise InputError(f"{name} has {values:,} values; the limit is {MAX_FRAMES:,}.")


def build_rules(options: Options) -> Rules:
    """Validate `options`. Raise InputError for a bad value, and TypeError for an unknown name."""
    try:
        return _parse_rules(**options)
    except TypeError:  # an unhashable value; the uncached call reports it by name
        return _parse_rules.__wrapped__(**options)


@functools.lru_cache(maxsize=256, typed=True)
def _parse_rules(
    steps: Any = "type2",
    free_begin: Any = False,
    free_end: Any = False,
    window: Any = None,
    slack: Any = 0,
    metric: Any = "euclidean",
    backward: Any = False,
    **unknown: Any,
) -> Rules:
    if unknown:
        known = ", ".join(Options.__annotations__)
        raise TypeError(f"{next(iter(unknown))!r} is not a DTW option; they are {known}.")
    for name, value, choices in (
        ("steps", steps, tuple(STEPS)),
        ("metric", metric, tuple(METRICS)),
        ("free_begin", free_begin, (False, True)),
        ("free_end", free_end, (False, True)),
        ("backward", backward, (False, True)),
    ):
        if value not in choices:
            raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
    if _is_frame_count(window):
        window = int(window)
    elif window not in (None, "parallelogram"):
        raise InputError(
            "window must be None, 'parallelogram' or a band's radius in whole frames, "
            f"not {window!r}."
        )
    if not _is_frame_count(slack):
        raise InputError(f"slack must be a whole number of frames, 0 or more, not {slack!r}.")
    if slack and window != "parallelogram":
        raise InputError("slack widens the parallelogram, so it needs window='parallelogram'.")
    if steps == "symmetric" and (free_begin or free_end):
        raise InputError(
            "Symmetric steps divide by both whole lengths, so their ends cannot be free. "
            "Use 'type1' or 'type2'."
        )
    return Rules(
        steps, bool(free_begin), bool(free_end), window, int(slack), metric, bool(backward)
    )


def _is_frame_count(value: Any) -> bool:
    is_integer = isinstance(value, Integral) or (
        isinstance(value, Real) and float(value).is_integer()
    )
    return is_integer and not isinstance(value, bool) and bool(value >= 0)


def parse_limit(limit: float | None) -> float:
    """Return the maximum distance `limit` as a float, with inf for None."""
    if limit is None:
        return math.inf
    if not limit >= 0:
        raise InputError(f"limit must be a distance, 0 or more, not {limit!r}.")
    return float(limit)
