#!/bin/sh
# The tests on Bookworm's own arm64 packages, with Python under qemu. Arguments go to pytest.
set -eu
# shellcheck source=tests/system/scratch_root.sh
. "$(dirname "$0")/scratch_root.sh"

grep -q '^VERSION_CODENAME=bookworm' /etc/os-release || fail "this needs Debian Bookworm's apt"
work=$checkout/build/bookworm-arm64
root=$work/root
venv=$work/venv
libraries=$root/usr/lib/aarch64-linux-gnu

apt_for_arm64() {
    "$checkout/debian/foreign_apt.sh" arm64 "$work/apt" "$@"
}

if [ ! -e "$work/.complete" ]; then
    rm -rf "$work"
    mkdir -p "$venv/bin"
    apt_for_arm64 update
    apt_for_arm64 install --download-only --no-install-recommends libasound2-dev libpython3-dev \
        libblas3 liblapack3 python3-cffi python3-click python3-evdev python3-hypothesis \
        python3-jinja2 python3-matplotlib python3-numpy python3-pip python3-pyaudio \
        python3-pytest python3-pytest-timeout python3-rich python3-soundfile python3-av \
        python3-num2words python3-paho-mqtt python3-voluptuous
    for package in "$work"/apt/archives/*.deb; do dpkg -x "$package" "$root"; done
    # qemu looks in the root first, so these would hide this computer's own.
    rm -rf "${root:?}/tmp" "${root:?}/dev" "${root:?}/proc" "${root:?}/run" "${root:?}/root"
    # What only Raspberry Pi's archive has.
    python3 -m pip install --quiet --no-deps --target "$venv/lib/python3.11/site-packages" \
        --python-version 3.11 --only-binary :all: --platform manylinux_2_28_aarch64 \
        --platform manylinux2014_aarch64 colorzero gpiozero
    # As apt would. Compiling each import under emulation exceeds the tests' timeouts.
    /usr/bin/python3 -m compileall -q -x '/tests?/' "$root/usr/lib/python3.11" \
        "$root/usr/lib/python3/dist-packages" "$venv/lib/python3.11" >/dev/null

    # This script is the venv's interpreter, so the tests' child processes are emulated too.
    printf 'home = %s\ninclude-system-site-packages = true\n' "$root/usr/bin" >"$venv/pyvenv.cfg"
    cat >"$venv/bin/python" <<END
#!/bin/sh
exec qemu-aarch64 -cpu cortex-a53 -L "$root" -0 "$venv/bin/python" \\
    -E "LD_LIBRARY_PATH=$libraries:$libraries/blas:$libraries/lapack:$libraries/pulseaudio" \\
    "$root/usr/bin/python3.11" "\$@"
END
    ln -s "$libraries/libasound.so" "$venv/lib"  # For the fake microphone.
    cat >"$venv/bin/cc" <<END
#!/bin/sh
exec aarch64-linux-gnu-gcc -idirafter "$root/usr/include" -L"$venv/lib" "\$@"
END
    chmod +x "$venv/bin/python" "$venv/bin/cc"
    touch "$work/.complete"
fi

copy_checkout "$work/barkpad"
cd "$work/barkpad"
export PATH="$venv/bin:$PATH"
unset PYTHONDONTWRITEBYTECODE
CC=cc python -m pip install --quiet --no-deps --no-build-isolation --no-index --editable .
python -m pytest --timeout 1200 "$@"
