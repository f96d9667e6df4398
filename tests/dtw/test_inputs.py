import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from barkpad import dtw, kernel
from barkpad.errors import InputError
from barkpad.kernel.binding import select_isa

QUERY = np.array([[1.0, 5], [2, 4], [9, 0], [3, 3]])
REFERENCE = np.array([[0.0, 5], [2, 2], [8, 1], [7, 1], [3, 4]])


def misalign(frames):
    return np.frombuffer(bytearray(b"\0" + frames.tobytes()), offset=1).reshape(frames.shape)


FORMS = {
    "lists": np.ndarray.tolist,
    "tuples": lambda frames: tuple(map(tuple, frames)),
    "unsigned": lambda frames: frames.astype(np.uint8),
    "int64": lambda frames: frames.astype(np.int64),
    "float16": lambda frames: frames.astype(np.float16),
    "float32": lambda frames: frames.astype(np.float32),
    "big-endian": lambda frames: frames.astype(">f8"),
    "marked little-endian": lambda frames: frames.astype(frames.dtype.newbyteorder("<")),
    "column-major": np.asfortranarray,
    "strided": lambda frames: frames.repeat(2, axis=0)[::2],
    "reversed": lambda frames: frames[::-1].copy()[::-1],
    "read-only": lambda frames: np.frombuffer(frames.tobytes()).reshape(frames.shape),
    "misaligned": misalign,
    "unmasked": np.ma.masked_invalid,
}
CALLS = {
    "distance": dtw.distance,
    "align": lambda a, b, **options: dtw.align(a, b, **options).distance,
    "distances": lambda a, b, **options: dtw.Bank([b]).distances(a, **options)[0],
    "nearest": lambda a, b, **options: dtw.Bank(iter([b])).nearest(a, **options)[1],
}


@pytest.mark.parametrize("form", FORMS)
def test_distance_accepts_any_dtype_and_layout(form):
    expected = pytest.approx(dtw.distance(QUERY, REFERENCE), rel=1e-6)
    for call in CALLS.values():
        assert call(FORMS[form](QUERY), FORMS[form](REFERENCE)) == expected


def test_1d_sequence_has_one_dimension():
    assert dtw.distance([1, 2, 3], [[1], [1], [2], [4]]) == 1


@pytest.mark.filterwarnings("error")
def test_large_float32_values_do_not_overflow():
    assert dtw.distance(np.float32([2.0**100]), [0]) == 2.0**100


@pytest.mark.parametrize(
    ("invalid", "message"),
    [
        ([], "is empty"),
        (np.empty((3, 0)), "is empty"),
        ([[1, 2], [3, np.nan]], "NaN or infinity in frame 1"),
        (np.float32([[-np.inf, 2]]), "NaN or infinity in frame 0"),
        ([[1e200, 0]], "Scale it down"),
        ([[1, 2, 3]], "dimensions"),
        (np.ones((2, 3)), "dimensions"),
        (np.ones(2), "dimensions"),
        (np.array(5.0), r"must be \(frames,\)"),
        (np.ones((2, 2), "M8[s]"), "real numbers"),
        (np.ones((2, 2), complex), "real numbers"),
        (np.ma.masked_equal([[1.0, 2]], 2), "masked"),
        ([[1, 2], [3]], "same number of values"),
        (np.ones((2, 2, 2)), r"must be \(frames,\)"),
        (5, r"must be \(frames,\)"),
        ([["1", "2"]], "real numbers"),
        ([[1j, 2]], "real numbers"),
        (None, "real numbers"),
        (np.ma.masked_equal([[1, 2]], 2), "masked"),
    ],
)
def test_invalid_sequence_error_names_cause(invalid, message):
    for call in [*CALLS.values(), dtw.occurrences]:
        with pytest.raises(InputError, match=f"The query.*{message}"):
            call(invalid, REFERENCE)
        with pytest.raises(InputError, match=message):
            call(QUERY, invalid)
    with pytest.raises(InputError, match=f"Reference 1.*{message}"):
        dtw.Bank([REFERENCE, invalid])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": "type3"}, "steps must be 'type1' or"),
        ({"metric": ["cosine"]}, "metric must be"),
        ({"free_end": "no"}, "free_end must be"),
        ({"window": -1}, "window must be"),
        ({"window": 0.1}, "window must be"),
        ({"window": True}, "window must be"),
        ({"window": "itakura"}, "window must be"),
        ({"window": "parallelogram", "slack": -1}, "slack must be"),
        ({"slack": 2}, "needs window='parallelogram'"),
        ({"steps": "symmetric", "free_end": True}, "cannot be free"),
    ],
)
def test_invalid_option_error_names_option(options, message):
    for call in CALLS.values():
        with pytest.raises(InputError, match=message):
            call(QUERY, REFERENCE, **options)


def test_unknown_option_error_lists_options():
    with pytest.raises(TypeError, match="'step' is not a DTW option; they are steps, "):
        dtw.distance(QUERY, REFERENCE, step="type1")


@pytest.mark.parametrize("radius", [np.int64(0), 0.0])
def test_window_accepts_integral_types(radius):
    assert dtw.distance([0, 0, 1], [0, 1, 1], window=radius) == 1


def test_bank_rejects_no_references_and_nan_limit():
    with pytest.raises(InputError, match="at least one reference"):
        dtw.Bank([])
    with pytest.raises(InputError, match="limit"):
        dtw.Bank([QUERY]).distances(QUERY, limit=np.nan)


def test_a_table_past_the_limit_is_refused_before_it_is_made():
    frames = np.zeros(10_001)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="the limit is 100,000,000"):
            dtw.align(frames, frames)
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


def test_unsupported_isa_is_rejected(monkeypatch):
    unsupported = "sse2" if "neon" in kernel.list_instruction_sets() else "neon"
    monkeypatch.setenv("BARKPAD_ISA", unsupported)
    select_isa.cache_clear()
    with pytest.raises(InputError, match="use one of: scalar"):
        dtw.distance([1], [1])


MEMORY_LIMITED_SCRIPT = """
import resource, numpy as np
from barkpad import dtw
from barkpad.errors import InputError
long = np.ones(7_000_000)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (140 << 20),) * 2)
print(dtw.distance(long, [0]), dtw.distance([0], long), dtw.distance(long[None], long[None]))
huge = np.broadcast_to(np.uint8(0), 100_000_001)
for values in huge, range(10**9), [huge[:20_000]] * 20_000, huge[1:], np.zeros(11_000_000):
    try:
        dtw.distance(values, [0])
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif("libasan" in os.environ.get("LD_PRELOAD", ""), reason="ASan maps terabytes")
def test_distance_under_memory_limit():
    process = subprocess.run(
        [sys.executable, "-c", MEMORY_LIMITED_SCRIPT], capture_output=True, text=True
    )
    distances, *errors = process.stdout.splitlines()
    assert distances == "7000000.0 7000000.0 0.0", process.stderr
    assert ["the limit is 100,000,000" in error for error in errors] == [1, 1, 1, 0, 0]
    assert all("does not fit in memory" in error for error in errors[3:])
