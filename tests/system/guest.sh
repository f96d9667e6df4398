#!/bin/sh
# Boot a scratch Debian that has 0.1.0's data, in qemu. in_guest.sh installs the package and tests it.
set -eu
# shellcheck source=tests/system/scratch_root.sh
. "$(dirname "$0")/scratch_root.sh"

[ "$(dpkg --print-architecture)" = amd64 ] || fail "the guest is x86-64, so this computer must be"
need qemu-system-x86 e2fsprogs

# The root is kept for the next run. Only its copy on the guest's disk is upgraded.
root=$scratch/guest
if [ ! -e "$root/.has-first-release-data" ]; then
    new_root guest
    mkdir -p "$root/etc/initramfs-tools/conf.d"
    echo MODULES=list >"$root/etc/initramfs-tools/conf.d/small"
    printf '%s\n' virtio_pci virtio_blk crc32c_generic ext4 >"$root/etc/initramfs-tools/modules"
    inside sh -c 'apt-get -qq update && apt-get -qq install --no-install-recommends \
        -o Dpkg::Options::=--force-confold linux-image-amd64 alsa-utils dbus mosquitto \
        mosquitto-clients' >"$scratch/kernel.log" 2>&1 || fail "see $scratch/kernel.log"
    install_first_release
    # Pi OS has these two; Debian does not.
    inside sh -c '/opt/barkpad/venv/bin/pip -q install --no-deps gpiozero lgpio \
        --target "$(python3 -c "import site; print(site.getsitepackages()[0])")"'
    inside sh -c "$remove_first_release"
    rm "$root/usr/sbin/policy-rc.d"
    touch "$root/.has-first-release-data"
fi
give_pi_the_checkout
give_pi_the_package
# The guest has no network, and apt would take minutes over its lists there.
inside sh -c 'apt-get -qq update && apt-get -qq satisfy --no-install-recommends \
    "$(dpkg-deb --field /home/pi/barkpad_*.deb Depends)" && apt-get clean &&
    rm -rf /var/lib/apt/lists/*' >"$scratch/depends.log" 2>&1 || fail "see $scratch/depends.log"
inside python3 -B -c "import sys; sys.path[0] = '/home/pi/barkpad/tests'
from helpers import gpio; gpio.build_library('/opt')"

# The unit stays as shipped. The guest has no GPIO, and its microphone is ALSA's loopback card.
cat >"$root/etc/barkpad/barkpad.toml" <<'END'
microphone.name = "Loopback: PCM, device 1"
keypad.length = 1
outputs.command.run = ["tee", "-a", "/var/lib/barkpad/entries"]
outputs.keyboard.digits = "top-row"
outputs.keyboard.enter = true
END
cat >"$root/etc/systemd/system/checks.service" <<'END'
[Unit]
Wants=multi-user.target
After=multi-user.target
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
Type=oneshot
StandardOutput=tty
ExecStart=/home/pi/barkpad/tests/system/in_guest.sh
END
inside systemctl --quiet mask getty.target apt-daily.timer apt-daily-upgrade.timer
rm -f "$scratch/disk"
mkfs.ext4 -q -d "$root" "$scratch/disk" 4G

# With -icount the guest's clock follows its instructions, so a busy host can't starve its audio.
# PyPI's lgpio needs SSE4, which qemu's default CPU lacks.
timeout 3600 qemu-system-x86_64 -accel tcg -cpu Nehalem -icount shift=0,sleep=off -m 1024 -nic none \
    -display none -serial stdio -no-reboot -drive "file=$scratch/disk,format=raw,if=virtio" \
    -kernel "$root/vmlinuz" -initrd "$root/initrd.img" \
    -append 'root=/dev/vda rw console=ttyS0 quiet panic=-1 systemd.unit=checks.service' \
    </dev/null | tee "$scratch/guest.log"
rm "$scratch/disk"
grep -q 'All checks passed' "$scratch/guest.log" || fail "see $scratch/guest.log"
