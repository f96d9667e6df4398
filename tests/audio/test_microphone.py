"""Real PyAudio, in the real child, on fake ALSA devices."""

import json
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from barkpad.audio import microphone as microphone_module
from barkpad.audio.devices import InputDevice, MicrophoneError, select_device, split_address
from barkpad.audio.microphone import Microphone
from barkpad.audio.resample import resample
from helpers import voice
from helpers.daemon import LiveDaemon
from helpers.waiting import wait_until


def read_next_blocks(microphone):
    while select.select([microphone], [], [], 20)[0]:
        if blocks := microphone.read():
            return blocks
    raise TimeoutError


def record_blocks(microphone, duration_s):
    blocks = []
    while sum(len(block.samples) / block.rate for block in blocks) < duration_s:
        blocks += read_next_blocks(microphone)
    return blocks


def wait_for_child_writes(microphone, blocks):
    """Wait until the child has attempted `blocks` more writes. Failed writes count too."""

    def count_writes():
        return int(Path(f"/proc/{microphone.pid}/io").read_text().split("syscw:")[1].split()[0])

    expected_count = count_writes() + blocks
    wait_until(lambda: count_writes() >= expected_count)


def capture_error(name, **options):
    with Microphone(name, **options) as microphone, pytest.raises(MicrophoneError) as raised:
        read_next_blocks(microphone)
    return raised.value


def is_alive(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize(
    ("rate", "bits", "gains", "offset"),
    [
        (48_000, 16, (1,), 0),
        (44_100, 16, (1, -1), 0),
        (8000, 16, (1,), 0),
        (96_000, 32, (0, 0, 0, 0, 0, 0, 1, 0), 0),
        (48_000, 32, (0, 0.001), 0.1),
    ],
)
def test_capture_supports_rate_format_and_channels(sound_system, rate, bits, gains, offset):
    fake = sound_system.add(rate=rate, bits=bits, gains=gains, offset=offset, card=1)
    word = resample(voice.load_word_clips("2")[2], rate)
    with Microphone("usb") as microphone:
        read_next_blocks(microphone)
        blocks = record_blocks(microphone, 0.05)
        fake.play(word)
        while not any(np.ptp(block.samples) > 0.1 * max(gains) for block in blocks):
            blocks += read_next_blocks(microphone)
        blocks += record_blocks(microphone, word.duration_s)
    assert {(block.rate, block.overrun) for block in blocks} == {(rate, False)}
    captured = (np.concatenate([block.samples for block in blocks]) - offset) / max(gains)
    size = len(captured) + len(word.samples)
    start = np.fft.irfft(np.fft.rfft(captured, size) * np.fft.rfft(word.samples, size).conj(), size)
    captured = captured[start.argmax() :][: len(word.samples)]
    np.testing.assert_allclose(captured, word.samples, atol=0.004)


def test_explicit_channel_is_captured_and_levels_are_reported(sound_system):
    sound_system.add(gains=(1, 0.1), noise_db=-50)
    with Microphone(channel=2) as microphone:
        captured = np.concatenate([block.samples for block in record_blocks(microphone, 0.2)])
        first, second = microphone.get_channel_levels()
    assert captured.std() == pytest.approx(10 ** (-70 / 20), rel=0.2)
    assert second.is_followed and first.floor_db - second.floor_db == pytest.approx(20, abs=1)
    assert "no channel 3, only 2" in str(capture_error(None, channel=3))


def test_daemon_selects_speech_over_loopback_and_noise_channels(sound_system, tmp_path):
    frames = np.arange(4 * 48_000)
    tone, hiss = (
        0.3 * np.sin(frames * np.pi / 60),
        np.random.default_rng(0).normal(0, 0.05, len(frames)),
    )
    array = sound_system.add(gains=(0, 0, 1), offset=np.c_[tone, hiss, 0 * hiss])
    daemon = LiveDaemon(tmp_path, "--profile", voice.write_profile(tmp_path / "profile"))
    try:
        daemon.wait_for_event("state", state="listening")
        assert [daemon.say_and_wait(array, digit)["key"] for digit in "64"] == ["6", "4"]
    finally:
        daemon.stop()


def test_device_is_found_after_card_renumbering(sound_system):
    camera, requested = sound_system.add("Camera", card=1), sound_system.add("USB PnP Mic", card=2)
    camera.replug(card=2)
    requested.replug(card=1)
    with Microphone("USB PnP Mic (hw:2,0)") as microphone:
        read_next_blocks(microphone)
        assert microphone.device[:2] == ("USB PnP Mic", "hw:1,0")


def test_absent_busy_and_ambiguous_errors_differ(sound_system):
    assert "No microphone" in str(capture_error(None))
    sound_system.add("Desk Mic", card=1).occupy()
    sound_system.add("Door Mic", card=2)
    sound_system.add("Headset", card=3).unplug()
    assert "is busy" in str(capture_error("desk"))
    assert "is busy" in str(capture_error("Desk Mic: Audio", exact=True))
    assert "No microphone" in str(capture_error("Headset"))
    assert "No microphone" in str(capture_error("Door", exact=True))
    for name in ("mic", None):  # there is no fallback to the free device
        assert "'Door Mic', 'Desk Mic'" in str(capture_error(name))


CARD = InputDevice("USB Audio: - ", "hw:1,0")


@pytest.mark.parametrize(
    ("names", "requested", "expected_name"),
    [
        (["sysdefault", "default"], "DEFAULT", "default"),
        (["sysdefault", "default", CARD], None, CARD.name),
        ([CARD, "pulse", "default"], None, "default"),
        (["dsnoop", "default"], None, "default"),
        (["usb"], None, "usb"),
    ],
)
def test_select_device_by_name_or_default(names, requested, expected_name):
    devices = [name if isinstance(name, InputDevice) else InputDevice(name) for name in names]
    assert select_device(devices, requested).name == expected_name


def test_same_named_devices_of_one_card_are_distinguished():
    first, second = (InputDevice(*split_address(f"Loopback: PCM (hw:2,{n})")) for n in (0, 1))
    busy_first = InputDevice("Loopback", "hw:2,0", problem="busy")
    assert select_device([first, second], "Loopback: PCM") == first
    assert select_device([busy_first, second], "Loopback: PCM (hw:0,1)") == second
    with pytest.raises(MicrophoneError, match="busy"):
        select_device([busy_first, second], "Loopback: PCM")


@pytest.mark.parametrize("number", ["2", "hw:1,0", "plughw:1"])
def test_card_number_is_rejected_as_name(number):
    with pytest.raises(MicrophoneError, match="change at each boot"):
        select_device([InputDevice("Webcam C920", "hw:1,0")], number)


def test_overrun_is_reported_and_capture_continues(usb_microphone):
    with Microphone() as microphone:
        read_next_blocks(microphone)
        usb_microphone.overrun()
        while not any(block.overrun for block in read_next_blocks(microphone)):
            pass
        assert not any(block.overrun for block in record_blocks(microphone, 0.1))


def test_stale_audio_is_dropped_and_reported(usb_microphone, monkeypatch):
    with Microphone() as microphone:
        read_next_blocks(microphone)
        monkeypatch.setattr(microphone_module, "STALE_S", 0.2)
        wait_for_child_writes(microphone, blocks=10)
        blocks = read_next_blocks(microphone)
    assert blocks[0].overrun
    assert max(block.age_s for block in blocks) <= 0.2


def test_queue_overflow_is_reported(usb_microphone, monkeypatch):
    monkeypatch.setattr(microphone_module, "_QUEUE_BYTES", 8000)
    monkeypatch.setattr(microphone_module, "STALE_S", 100)
    with Microphone() as microphone:
        read_next_blocks(microphone)
        wait_for_child_writes(microphone, blocks=10)
        blocks = record_blocks(microphone, 0.4)
    assert any(block.overrun for block in blocks)


@pytest.mark.parametrize("fault", ["freeze", "unplug"])
def test_hung_child_is_killed_and_capture_reopens(usb_microphone, fault):
    with Microphone("usb") as microphone:
        read_next_blocks(microphone)
        getattr(usb_microphone, fault)()
        while select.select([microphone], [], [], 0.2)[0]:
            microphone.read()
    wait_until(lambda: not is_alive(microphone.pid))
    usb_microphone.replug()
    with Microphone("usb") as microphone:
        assert read_next_blocks(microphone)


def test_child_exit_raises(usb_microphone):
    with Microphone() as microphone, pytest.raises(MicrophoneError, match="Capture stopped"):
        read_next_blocks(microphone)
        os.kill(microphone.pid, signal.SIGKILL)
        record_blocks(microphone, 10)


def test_child_avoids_numpy_and_exits_with_parent(usb_microphone):
    script = (
        "import select, sys; from barkpad.audio.microphone import Microphone; m = Microphone()\n"
        "select.select([m], [], []); print(m.pid, 'numpy' in sys.modules, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as parent:
        pid, has_numpy = parent.stdout.readline().decode().split()
        with open(f"/proc/{pid}/maps") as maps:
            assert "numpy" not in maps.read()
        assert has_numpy == "False"
        usb_microphone.freeze()
        parent.kill()
    wait_until(lambda: not is_alive(pid))


def test_devices_command_lists_names_and_hides_alsa_messages(sound_system, run_barkpad):
    empty_result = run_barkpad("devices")
    assert (empty_result.returncode, empty_result.stderr.count("\n")) == (1, 1)
    assert "Plug one in" in empty_result.stderr
    sound_system.add("I2S", gains=(0, 1), card=2)
    assert run_barkpad("devices").stdout == "* I2S  48000 Hz, 2 channels, hw:2,0\n"
    sound_system.add("Desk", card=3).occupy()
    listed = run_barkpad("devices", "--json")
    assert listed.stderr == ""
    rows = map(json.loads, listed.stdout.splitlines())
    assert [(row["name"], row["problem"]) for row in rows] == [("I2S", None), ("Desk", "busy")]
    with open(sound_system.env["ALSA_CONFIG_PATH"], "a") as config:
        config.write("pcm.broken { type nonesuch }\n")
    assert "ALSA lib" not in run_barkpad("devices").stderr
    assert "ALSA lib" in run_barkpad("devices", "--verbose").stderr


def test_missing_pyaudio_error_gives_install_command(tmp_path, monkeypatch):
    (tmp_path / "pyaudio.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert "pip install PyAudio" in str(capture_error(None))
