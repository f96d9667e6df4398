#!/bin/sh
# deb_under_qemu.sh arm64|armhf: unpack that package from dist/ with its dependencies, and run its demo.
set -eu
# shellcheck source=tests/system/scratch_root.sh
. "$(dirname "$0")/scratch_root.sh"

# Debian's armhf libraries need ARMv7. Without NEON, such a core runs the same loops as a Pi Zero.
# `make check-arm` runs the kernel alone on an ARMv6 core, and with NEON.
case $1 in
arm64) emulator="qemu-aarch64 -cpu cortex-a53" triplet=aarch64-linux-gnu ;;
armhf) emulator="qemu-arm -cpu cortex-a7,neon=off" triplet=arm-linux-gnueabihf ;;
esac
work=$checkout/build/deb-$1
root=$work/root
package=$(echo "$checkout"/dist/barkpad_*_"$1".deb)

"$checkout/debian/foreign_apt.sh" "$1" "$work/apt" update
"$checkout/debian/foreign_apt.sh" "$1" "$work/apt" install --download-only \
    --no-install-recommends "$package" >/dev/null
rm -rf "$root"
for file in "$work"/apt/archives/*.deb "$package"; do dpkg -x "$file" "$root"; done
# qemu looks in the root first, so these would hide this computer's own.
rm -rf "${root:?}/tmp" "${root:?}/dev" "${root:?}/proc" "${root:?}/run" "${root:?}/root"

libraries=$root/usr/lib/$triplet
$emulator -L "$root" -E PYTHONHOME="$root/usr" \
    -E "LD_LIBRARY_PATH=$libraries:$libraries/blas:$libraries/lapack:$libraries/pulseaudio" \
    "$root/usr/bin/python3" -s "$root/usr/bin/barkpad" demo </dev/null
