"""Fixtures for every area. No test may see the machine's own profile, daemon or microphone."""

import importlib.util
import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import settings

from helpers import microphone, voice
from helpers.daemon import LiveDaemon
from helpers.device import WiredDevice
from helpers.speaker import FakeSpeaker

settings.register_profile("barkpad", derandomize=True, deadline=None, database=None)
settings.load_profile("barkpad")


@pytest.fixture(autouse=True)
def state_directory(tmp_path_factory, monkeypatch):
    """Where the default profile and the control socket go, for this process and its children."""
    directory = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("STATE_DIRECTORY", str(directory))
    return directory


@pytest.fixture(scope="session")
def run_barkpad():
    """Run the real command. Its `input` is bytes, and the result's stdout and stderr are text."""

    def run(*arguments, input=b"", env=None, **options):
        result = subprocess.run(
            [sys.executable, "-m", "barkpad", *map(str, arguments)],
            input=input,
            capture_output=True,
            env={**os.environ, **(env or {})},
            **options,
        )
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def voice_directory(tmp_path_factory):
    """Four takes of each digit, as LABEL_N.wav. Shared, so do not change it."""
    return voice.write_take_directory(tmp_path_factory.mktemp("takes"))


@pytest.fixture
def digits_profile(tmp_path):
    return voice.write_profile(tmp_path / "digits.profile")


@pytest.fixture
def keypad_profile(tmp_path):
    """The digits, with enter, delete, clear and wake."""
    return voice.write_profile(tmp_path / "keypad.profile", voice.DIGITS + voice.CONTROLS)


@pytest.fixture
def answer_profile(state_directory):
    """Activate digits, ".", enter and delete, with "hello" as yes and "thanks" as no."""
    takes = voice.build_enrolment_takes([*voice.DIGITS, "enter", "delete"])
    for label, word in {".": "point", "yes": "hello", "no": "thanks"}.items():
        takes += voice.build_relabelled_takes(label, word)
    return voice.write_takes(state_directory / "default.profile", takes)


@pytest.fixture(scope="session")
def alsa_plugin(tmp_path_factory):
    if not importlib.util.find_spec("pyaudio"):
        pytest.skip("PyAudio is not installed")
    if not (shutil.which("cc") and os.path.exists("/usr/include/alsa/pcm_external.h")):
        pytest.skip("the fake microphone needs a C compiler and libasound2-dev")
    return microphone.build_plugin(tmp_path_factory.mktemp("alsa"))


@pytest.fixture
def sound_system(alsa_plugin, tmp_path_factory, monkeypatch):
    """No microphones, until `sound_system.add(name, ...)`."""
    system = microphone.SoundSystem(tmp_path_factory.mktemp("sound"), alsa_plugin)
    for variable, value in system.env.items():
        monkeypatch.setenv(variable, value)
    return system


@pytest.fixture
def usb_microphone(sound_system):
    """The only microphone: "usb", mono, 16-bit, and 48 kHz only."""
    return sound_system.add("usb")


@pytest.fixture
def make_device(keypad_profile):
    """Make a `WiredDevice`; by default it knows the digits and the keypad's words."""
    devices = []

    def make(settings="", profile=keypad_profile, **options):
        while devices:
            devices.pop().close()
        devices.append(WiredDevice(profile, settings, **options))
        return devices[0]

    yield make
    for wired_device in devices:
        wired_device.close()


@pytest.fixture
def start_daemon(tmp_path, sound_system):
    """Start a `LiveDaemon`, which can see only fake microphones."""
    daemons = []

    def make(*arguments, **options):
        daemons.append(LiveDaemon(tmp_path, *arguments, **options))
        return daemons[-1]

    yield make
    for daemon in daemons:
        daemon.stop()
        assert "Traceback" not in daemon.log


@pytest.fixture
def usb_speaker(sound_system, usb_microphone, monkeypatch):
    """The only speaker: "USB speaker". The microphone hears it late, and with an echo."""
    speaker = FakeSpeaker(sound_system.directory, usb_microphone)
    monkeypatch.setenv("ALSA_CONFIG_PATH", f"{os.environ['ALSA_CONFIG_PATH']}:{speaker.config}")
    yield speaker
    speaker.close()
