# shellcheck shell=sh
# Throw-away Debian systems, so that barkpad is never installed on this computer's own.

checkout=$(realpath "$(dirname "$0")/../..")
first_release=b14eefc
# The changelog's step for upgrading from 0.1.0, to run as root.
remove_first_release="systemctl disable barkpad && rm -r /opt/barkpad /usr/local/bin/barkpad \
    /etc/systemd/system/barkpad.service /etc/udev/rules.d/70-barkpad.rules"
suite=${SUITE:-bookworm}
scratch=${SCRATCH:-/var/cache/barkpad-tests}/$suite

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# need PACKAGE...
need() {
    [ "$(id -u)" = 0 ] || fail "this builds a Debian root, so run it with sudo"
    dpkg -s "$@" >/dev/null 2>&1 || apt-get -qq install --no-install-recommends "$@"
}

# inside COMMAND...: run in $root. Its mounts and processes end with the command.
inside() {
    unshare --pid --fork --kill-child --mount-proc="$root/proc" chroot "$root" \
        env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root \
        DEBIAN_FRONTEND=noninteractive "$@"
}

# new_root NAME: set $root to a small Debian whose user "pi" has sudo.
new_root() {
    need debootstrap
    root=$scratch/base
    if [ ! -e "$root/.complete" ]; then
        rm -rf "$root"
        mkdir -p "$root"
        debootstrap --variant=minbase --include=make,sudo,systemd,systemd-sysv,udev,kmod \
            "$suite" "$root" >"$scratch/debootstrap.log" || fail "see $scratch/debootstrap.log"
        printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
        chmod +x "$root/usr/sbin/policy-rc.d"
        echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/scratch"
        inside useradd --create-home pi
        chmod 755 "$root/home/pi"
        echo 'pi ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/pi"
        # The root reaches package servers as this computer does.
        cp /etc/hosts /etc/resolv.conf "$root/etc"
        cp /etc/ssl/certs/ca-certificates.crt "$root/etc/host-certificates.crt"
        printf '[global]\ncert = /etc/host-certificates.crt\n' >"$root/etc/pip.conf"
        touch "$root/.complete"
    fi
    root=$scratch/$1
    rm -rf "$root"
    cp -a "$scratch/base" "$root"
}

# copy_checkout DIRECTORY: the files that a clone would have, with uncommitted changes.
copy_checkout() {
    rm -rf "$1"
    mkdir -p "$1"
    git -c safe.directory="$checkout" -C "$checkout" ls-files -z --cached --others --exclude-standard |
        tar -C "$checkout" -c --null --ignore-failed-read -T - | tar -C "$1" -x
}

# as_pi SHELL_COMMAND: in pi's copy of the checkout.
as_pi() {
    inside runuser -u pi -- sh -c "cd /home/pi/barkpad && $1"
}

give_pi_the_checkout() {
    copy_checkout "$root/home/pi/barkpad"
    inside chown -R pi: /home/pi/barkpad
}

# give_pi_the_package: leave $PACKAGE in pi's home, or else one built now on this computer.
give_pi_the_package() {
    rm -f "$root"/home/pi/barkpad_*.deb
    if [ -n "${PACKAGE:-}" ]; then
        cp "$PACKAGE" "$root/home/pi"
    else
        "$checkout/debian/build.sh" "$(dpkg --print-architecture)" "$root/home/pi" >/dev/null
    fi
}

# install_first_release: 0.1.0, by its own installer, with a profile and the PIN 7777.
# It leaves that voice's takes/, and others in 7.wav and 7777.wav, in /home/pi/voice.
install_first_release() {
    mkdir -p "$root/home/pi/first"
    git -c safe.directory="$checkout" -C "$checkout" archive $first_release |
        tar -C "$root/home/pi/first" -x
    inside sh -ec "cd /home/pi && SUDO_USER=pi make -C first install
        PYTHONPATH=first/tests /opt/barkpad/venv/bin/python -B -c \"
from rigs import voice
voice.write_folder('voice/takes')
voice.write_speech('voice/7.wav', '7', margin_s=1)
voice.write_speech('voice/7777.wav', '7777', gap_s=0.5, margin_s=3)\"
        runuser -u barkpad -- barkpad enroll --from voice/takes
        echo 7777 | runuser -u barkpad -- barkpad pin set
        rm -r first" >"$scratch/first.log" 2>&1 || fail "see $scratch/first.log"
}
