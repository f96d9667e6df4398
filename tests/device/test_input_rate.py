"""A recogniser is prepared for the microphone's sample rate on the worker, never on the loop."""

import threading

import pytest

from barkpad.device import Device
from barkpad.errors import BarkpadError
from barkpad.events import Key, Mode
from barkpad.profiles.library import Library
from barkpad.recognition.recogniser import Recogniser
from barkpad.settings import Settings
from barkpad.worker import Worker
from helpers import voice
from helpers.waiting import wait_until

NARROWBAND_RATE = 8_000


@pytest.mark.parametrize("is_loaded_before_open", [True, False])
def test_recogniser_is_prepared_on_worker(digits_profile, monkeypatch, is_loaded_before_open):
    first_thread_by_rate, prepare = {}, Recogniser.prepare

    def record_thread(recogniser, rate):
        first_thread_by_rate.setdefault(rate, threading.current_thread())
        return prepare(recogniser, rate)

    monkeypatch.setattr(Recogniser, "prepare", record_thread)
    events = []
    device = Device(Settings(), Library(digits_profile), events.append, new_worker=Worker)
    if is_loaded_before_open:
        wait_until(lambda: device.poll() or device.vocabulary.recogniser)
    device.open(NARROWBAND_RATE, "headset")
    wait_until(lambda: device.poll() or device.state.state is Mode.LISTENING)
    device.feed(voice.render_speech("47", NARROWBAND_RATE).samples)
    device.worker.close()
    assert first_thread_by_rate[NARROWBAND_RATE] is not threading.main_thread()
    assert [event.key for event in events if isinstance(event, Key)] == ["4", "7"]


def test_failed_preparation_is_reported_and_retried(digits_profile, monkeypatch):
    def raise_read_error(*_):
        raise BarkpadError("Cannot read the profile.")

    device = Device(Settings(), Library(digits_profile), lambda _: None)
    with monkeypatch.context() as patch:
        patch.setattr(Recogniser, "prepare", raise_read_error)
        device.open(NARROWBAND_RATE, "headset")
    assert device.get_status()["profile_problem"] == "Cannot read the profile."
    device.refresh()
    device.poll()
    assert device.state.state is Mode.LISTENING
