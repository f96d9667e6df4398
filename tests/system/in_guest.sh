#!/bin/sh
# Runs inside the qemu guest, which boots with 0.1.0's settings, profile and PIN, and no microphone.
set -u
cd /home/pi || exit 1
export DEBIAN_FRONTEND=noninteractive
settings=/etc/barkpad/barkpad.toml
entries=/var/lib/barkpad/entries
failures=0

# check DESCRIPTION COMMAND...: it runs once. A boot takes minutes, so a failure does not end the run.
check() {
    description=$1
    shift
    if "$@" >/tmp/check.log 2>&1; then
        echo "ok: $description"
        return
    fi
    tail -n 30 /tmp/check.log
    journalctl --unit='barkpad*' --lines=12 --no-pager --output=short-monotonic
    echo "FAILED: $description"
    failures=$((failures + 1))
    [ $failures -lt 6 ] || exit 1
}

# wait_until COMMAND...: wait up to 30 s for a state that the command only looks at.
wait_until() {
    deadline=$(($(date +%s) + 30))
    until "$@"; do
        [ "$(date +%s)" -lt $deadline ] || return 1
        sleep 2
    done
}

as_pi() { runuser -u pi -- "$@"; }
property() { systemctl show --value --property="$1" barkpad; }
property_is() { [ "$(property "$1")" = "$2" ]; }
journal_has() { journalctl --unit='barkpad*' --output=cat | grep -e "$1"; }
state_is() { property StatusText | grep "^$1"; }
status_has() { as_pi barkpad status --json | grep -e "$1"; }
outsider_is_refused() { ! runuser -u nobody -- test -w /run/barkpad/control.sock; }
has_heard_only_seven() { [ "$(sort -u $entries)" = 7 ]; }
topic_has() { mosquitto_sub -h 127.0.0.1 -t "barkpad/pad/$1" -C 1 -W 10 | grep -e "$2"; }
switch() { mosquitto_pub -h 127.0.0.1 -t barkpad/pad/switch -m "$1"; }
relay_is() { [ "$(cat /run/gpio/0-23.level)" = "$1" ]; }
nothing_is_left() { ! find /etc /opt /usr/bin /usr/lib/python3 /var/lib /var/log /dev /run/systemd/system \
    /sys/kernel/config -name '*barkpad*' | grep . && ! getent passwd barkpad; }

is_sandboxed() {
    pid=$(property MainPID)
    [ "$(stat -c %U "/proc/$pid")" = barkpad ] &&
        grep -E '^Seccomp:\s+2' "/proc/$pid/status" &&
        grep -E '^CapBnd:\s+0+$' "/proc/$pid/status" &&
        [ ! -e "/proc/$pid/root/home/pi" ]
}

# types KEYBOARD KEY...: the next keys that the kernel gets from a keyboard of that name.
types() {
    timeout 15 python3 - "$@" <<'END'
import itertools, sys, evdev
name, *expected = sys.argv[1:]
keyboard, = (d for d in map(evdev.InputDevice, evdev.list_devices()) if d.name.endswith(name))
keys = ((e.code, e.value) for e in keyboard.read_loop() if e.type == evdev.ecodes.EV_KEY)
typed = list(itertools.islice(keys, 2 * len(expected)))
assert typed == [(evdev.ecodes.ecodes[key], down) for key in expected for down in (1, 0)], typed
END
}

# speech.wav, every few seconds, in a room that is never quite silent.
keep_speaking() {
    while tail -c +45 speech.wav; do :; done |
        aplay -q -D plughw:Loopback,0 -f S16_LE -r 16000
}

echo "== The installation"
sha256sum $settings /var/lib/barkpad/default.profile /var/lib/barkpad/pin >sums
check "apt installs the package" apt-get install -y -o Dpkg::Options::=--force-confold ./barkpad_*.deb
check "the package's service is running" sh -c \
    'grep /usr/bin/barkpad /proc/$(systemctl show --value -p MainPID barkpad)/cmdline'
check "the settings, profile and PIN are kept" sha256sum -c sums

echo "== The service"
check "it is ready with no microphone" wait_until state_is no-microphone
check "it runs unprivileged in its sandbox" is_sandboxed
check "the kernel knows the GPIO class that the unit allows" grep -w gpiochip /proc/devices
check "a member of its group can ask its state" status_has '"state": "no-microphone"'
check "anyone else can't" outsider_is_refused
modprobe snd-aloop
check "it finds a sound card plugged in later" wait_until state_is listening
ln -s voice/7.wav speech.wav
keep_speaking 2>/dev/null &
check "it hears a digit by 0.1.0's profile, and hands it to a command" wait_until has_heard_only_seven
check "it types the digit through uinput" wait_until types barkpad KEY_7 KEY_ENTER
check "doctor finds no fault" as_pi barkpad doctor
check "it has not needed a restart" property_is NRestarts 0
kill -STOP "$(property MainPID)"
check "the watchdog notices a hang" wait_until journal_has "Watchdog timeout"
check "it is restarted" wait_until property_is NRestarts 1
check "it listens again" wait_until state_is listening

echo "== The outputs"
cat >$settings <<'END'
microphone.name = "Loopback: PCM, device 1"
keypad.length = 1
outputs.usb_keyboard = { digits = "keypad", after = "tab" }
outputs.mqtt = { host = "127.0.0.1", name = "pad" }
[outputs.csv]
END
systemctl restart barkpad
check "with no USB device port, the gadget's unit gives the fix" wait_until journal_has dr_mode=peripheral
check "the owner reads the CSV log without sudo" wait_until as_pi grep ',7,entry,' /var/log/barkpad/entries.csv
# This joins a device port to a host port, so the guest is also the computer that is typed into.
modprobe dummy_hcd
systemctl restart barkpad
check "it types into the computer over USB" wait_until types "voice keypad" KEY_KP7 KEY_TAB
echo 1-1:1.0 >/sys/bus/usb/drivers/usbhid/unbind
check "when the computer takes no keys, the entry is undelivered" wait_until status_has "no computer is taking"
echo 1-1:1.0 >/sys/bus/usb/drivers/usbhid/bind
check "it recovers" wait_until status_has '"usb_keyboard": "ok"'
echo 0 >/sys/bus/usb/devices/1-1/authorized
check "when the computer drops the device, the entry is undelivered" wait_until status_has "no computer is taking"
echo 1 >/sys/bus/usb/devices/1-1/authorized
check "it types again once the computer is back" wait_until types "voice keypad" KEY_KP7 KEY_TAB
check "Home Assistant gets entries" wait_until topic_has event '"text": "7"'
check "and the state" wait_until topic_has status '"state": "listening"'
switch OFF
check "its switch stops the listening" wait_until state_is switched-off
switch ON
check "and starts it again" wait_until state_is listening

echo "== The relay, on real lgpio"
python3 -B -c "import sys; sys.path[0] = 'barkpad/tests'
from helpers import gpio; gpio.Header('/run/gpio', '/opt/gpio.so')"
chown -R barkpad /run/gpio
mkdir /etc/systemd/system/barkpad.service.d
cat >/etc/systemd/system/barkpad.service.d/gpio.conf <<'END'
[Service]
Environment=LD_PRELOAD=/opt/gpio.so GPIO_RIG=/run/gpio
ReadWritePaths=/run/gpio
END
cat >$settings <<'END'
microphone.name = "Loopback: PCM, device 1"
keypad.length = 4
panel.button_gpio = 17
pin = { enabled = true, relay_gpio = 23, pulse_s = 60 }
END
ln -sf voice/7777.wav speech.wav
systemctl daemon-reload
systemctl restart barkpad
check "0.1.0's PIN switches the relay on" wait_until relay_is 1
echo "not settings" >$settings
killed_at=$(cut -d ' ' -f 1 /proc/uptime)
echo 1 >/sys/fs/cgroup/system.slice/barkpad.service/cgroup.kill
check "it goes off when every process is killed, though the next start fails" wait_until relay_is 0
delay_s=$(awk -v at="$killed_at" '!$1 && $2 > at { print $2 - at; exit }' /run/gpio/0-23.history)
check "that took $delay_s s of the guest's clock, under 1" awk "BEGIN { exit !($delay_s < 1) }"

echo "== The purge"
echo "keypad.length = 1" >$settings
systemctl restart barkpad
systemctl stop barkpad
check "it stops cleanly" property_is Result success
systemctl start barkpad
check "it is purged while running" apt-get purge -y barkpad
check "systemd has forgotten it" property_is LoadState not-found
check "nothing is left" nothing_is_left
[ $failures = 0 ] && echo "All checks passed"
