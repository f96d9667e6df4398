"""Debian Trixie's ARM Python under qemu-user, with barkpad built for it. It needs no root."""

import contextlib
import io
import runpy
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import barkpad

ROOT = Path(__file__).parents[1]
CACHE = Path.home() / ".cache/barkpad-bench"
ARCHIVE = "deb http://deb.debian.org/debian trixie main\n"
PACKAGES = "python3-numpy python3-cffi-backend libpython3.13-dev libblas3 liblapack3"
PYTHON = "python3.13"


class System(NamedTuple):
    architecture: str
    triplet: str
    emulator: str


ARM64 = System("arm64", "aarch64-linux-gnu", "qemu-aarch64")
ARMHF = System("armhf", "arm-linux-gnueabihf", "qemu-arm")


def fetch_sysroot(system: System) -> Path:
    """The packages' files, downloaded once with an apt state of their own."""
    root, state = CACHE / system.architecture, CACHE / f"{system.architecture}.apt"
    if root.exists():
        return root
    for directory in ("lists/partial", "archives/partial", "none", "root"):
        (state / directory).mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    (state / "sources.list").write_text(ARCHIVE)
    settings = {
        "APT::Architecture": system.architecture,
        "APT::Architectures": system.architecture,
        "Dir::State": state,
        "Dir::State::status": state / "status",
        "Dir::Cache": state,
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": state / "none",
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run(
        [*apt, "install", "-d", "--no-install-recommends", *PACKAGES.split()], check=True
    )
    for package in state.glob("archives/*.deb"):
        subprocess.run(["dpkg", "-x", package, state / "root"], check=True)
    (state / "root/lib").symlink_to("usr/lib")
    (state / "root").rename(root)
    shutil.rmtree(state)
    return root


def build_package(system: System, directory: Path) -> None:
    """Put the package in `directory`, with its kernel compiled as an install would compile it."""
    package = shutil.copytree(Path(barkpad.__file__).parent, directory / "barkpad")
    with contextlib.chdir(ROOT), contextlib.redirect_stdout(io.StringIO()):
        runpy.run_path("native/binding.py")["ffi"].emit_c_code(str(directory / "binding.c"))
    headers, native = fetch_sysroot(system) / "usr/include", ROOT / "native"
    command = [
        f"{system.triplet}-gcc",
        "-shared",
        "-fPIC",
        *(native / "cflags").read_text().split(),
    ]
    command += [f"-I{native}", f"-I{headers / PYTHON}", f"-idirafter{headers}"]
    sources = [directory / "binding.c", *native.rglob("*.c")]
    subprocess.run(
        [*command, *sources, "-lm", "-o", package / "kernel/_native.abi3.so"], check=True
    )


def get_python_command(system: System, cpu: str, directory: Path, plugin: str) -> list[str]:
    """The command that starts Python. Its BLAS is the reference one, which is the slowest."""
    root = fetch_sysroot(system)
    libraries = root / "usr/lib" / system.triplet
    settings = {
        "LD_LIBRARY_PATH": f"{libraries / 'blas'}:{libraries / 'lapack'}:{libraries}",
        "PYTHONHOME": root / "usr",
        "PYTHONPATH": f"{directory}:{root / 'usr/lib/python3/dist-packages'}",
        "PYTHONHASHSEED": 0,
    }
    command = [system.emulator, "-cpu", cpu, "-L", str(root), "-plugin", plugin]
    command += ["-U", "PYTHONDONTWRITEBYTECODE"]  # an installed system has its bytecode
    command += [part for name, value in settings.items() for part in ("-E", f"{name}={value}")]
    return [*command, str(root / "usr/bin" / PYTHON), "-S", "-P"]
