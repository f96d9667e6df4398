#!/bin/sh
# build.sh ARCH DIRECTORY: build the package and leave it in DIRECTORY.
# It builds a copy, which uses nothing stale and leaves nothing of root's in the checkout.
set -eu

architecture=$1
destination=$(realpath -m "$2")
checkout=$(dirname "$(dirname "$(realpath "$0")")")
PATH=/usr/sbin:/usr/bin:/sbin:/bin # Debian's Python, not a venv's
umask 022
unset MAKEFLAGS PYTHONPATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir "$work/barkpad"
tar -C "$checkout" -c --exclude='*.so' --exclude='*.egg-info' --exclude=__pycache__ \
    config debian docs examples firmware_py native systemd \
    CHANGELOG.md LICENSE README.md pyproject.toml setup.py |
    tar -C "$work/barkpad" -x --no-same-owner --no-same-permissions

set --
if [ "$architecture" != "$(dpkg --print-architecture)" ]; then
    # Of the other architecture's packages only pyconfig.h is needed, so it is not installed.
    cd "$work"
    "$checkout/debian/foreign_apt.sh" "$architecture" apt update
    "$checkout/debian/foreign_apt.sh" "$architecture" apt download "lib$(py3versions -d)-dev"
    dpkg -x libpython*.deb foreign
    export DEB_CPPFLAGS_APPEND="-idirafter $work/foreign/usr/include"
    set -- --host-arch "$architecture" --no-check-builddeps
fi

cd "$work/barkpad"
if ! DEB_BUILD_OPTIONS="nocheck noautodbgsym" \
    dpkg-buildpackage --build=binary --no-sign "$@" >"$work/log" 2>&1; then
    cat "$work/log" >&2
    exit 1
fi
mkdir -p "$destination"
rm -f "$destination"/barkpad_*_"$architecture".deb
mv "$work"/barkpad_*.deb "$destination"
ls "$destination"/barkpad_*_"$architecture".deb
