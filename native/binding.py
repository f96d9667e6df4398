"""Tells cffi how to build `barkpad.kernel._native` from the C files and public headers here."""

from pathlib import Path

from cffi import FFI

NATIVE = Path("native")  # setuptools wants paths relative to setup.py
PUBLIC_HEADERS = "barkpad.h", "speech.h", "key_head.h"

header = "".join((NATIVE / name).read_text(encoding="utf-8") for name in PUBLIC_HEADERS)
ffi = FFI()
ffi.cdef("\n".join(line for line in header.splitlines() if not line.startswith("#")))
ffi.set_source(
    "barkpad.kernel._native",
    '#include "barkpad.h"',
    sources=sorted(map(str, NATIVE.rglob("*.c"))),
    depends=sorted(map(str, NATIVE.rglob("*.h"))),
    include_dirs=[str(NATIVE)],
    libraries=["m"],
    extra_compile_args=(NATIVE / "cflags").read_text(encoding="utf-8").split(),
)
