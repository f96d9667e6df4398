#!/bin/sh
# Install, upgrade and purge in a scratch Debian root, as an ordinary user with sudo.
set -eu
# shellcheck source=tests/system/scratch_root.sh
. "$(dirname "$0")/scratch_root.sh"

# check DESCRIPTION SHELL_COMMAND
check() {
    as_pi "$2" >"$scratch/check.log" 2>&1 || { cat "$scratch/check.log"; fail "$1"; }
    echo "ok: $1"
}

settings=/etc/barkpad/barkpad.toml
stored="$settings /var/lib/barkpad/default.profile /var/lib/barkpad/pin"
apt="sudo DEBIAN_FRONTEND=noninteractive apt-get -y -qq"
nothing_is_left="! sudo find /etc /opt /usr /var -name '*barkpad*' | grep . &&
    ! getent passwd barkpad && ! getent group barkpad"

new_root install
give_pi_the_checkout
give_pi_the_package
check "the package built on this computer installs" "$apt update && $apt install ../barkpad_*.deb"
check "it brought no compiler, pip, git, FFmpeg or plotting" \
    "! dpkg-query -W -f '\${db:Status-Status}\n' gcc git python3-av python3-pip python3-matplotlib | grep ^installed"
check "the demo runs" "cd / && barkpad demo && barkpad --version"
check "reading a recording asks for PyAV" \
    "barkpad recognize docs/dtw-path.png 2>&1 | grep 'sudo apt install python3-av'"
check "plots are asked for with apt" \
    "python3 -c 'import barkpad.dtw.plots' 2>&1 | grep 'sudo apt install python3-matplotlib'"
check "the shell completes commands" "bash -c '. /usr/share/bash-completion/completions/barkpad
    COMP_WORDS=(barkpad doc) COMP_CWORD=1; _barkpad_completion barkpad; echo \$COMPREPLY' | grep -x doctor"
check "the man page lists the commands" "zcat /usr/share/man/man1/barkpad.1.gz | grep -x '.B doctor'"
check "the units are valid" \
    "systemd-analyze verify --man=no --recursive-errors=no barkpad.service barkpad-usb-keyboard.service"
check "the service is enabled" "systemctl is-enabled barkpad"
check "the installing user joined the group" "id -nG | grep -w barkpad && cat $settings"
check "other users can't read the settings" "sudo -u nobody cat $settings 2>&1 | grep denied"
check "it purges" "$apt purge barkpad"
check "nothing is left" "$nothing_is_left"

install_first_release
as_pi "sudo sha256sum $stored >../sums"
check "without sudo, make says what to run" "make install 2>&1 | grep 'sudo make install'"
check "0.1.0's program is removed as the changelog says" "sudo sh -c '$remove_first_release'"
check "make installs, even under a strict umask" "umask 077; sudo make install </dev/null"
check "its settings, with their wiring, and its profile and PIN are kept" "sudo sha256sum -c ../sums"
check "the service is enabled" "systemctl is-enabled barkpad"
check "PyAV installs" "$apt install --no-install-recommends python3-av"
check "its profile is heard" \
    "sudo -u barkpad barkpad run --json --input ../voice/7.wav | grep '\"key\": \"7\"'"
check "root left nothing in the checkout" "! find . -user root | grep ."

as_pi "echo 'UPGRADED = True' >>firmware_py/barkpad/errors.py; echo '# new' >>config/barkpad.toml"
check "it upgrades" "sudo make install </dev/null"
check "the new code is in use" "python3 -c 'from barkpad.errors import UPGRADED'"
check "it uninstalls" "sudo make uninstall && ! command -v barkpad"
check "the settings, profile and PIN are still kept" "sudo sha256sum -c ../sums"
check "a second uninstall can purge" "sudo make uninstall PURGE=1"
check "nothing is left" "$nothing_is_left"
rm -rf "$root"
