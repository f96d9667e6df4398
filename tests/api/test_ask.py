"""`ask` and `say` through the Python API, on a recording and on a microphone."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from barkpad import RunningKeypad, VoiceKeypad
from barkpad.errors import BarkpadError, InputError
from barkpad.events import Asked, Unanswered
from helpers import voice
from helpers.waiting import TIMEOUT_S


def wait_for_event(keypad, event_type):
    return next(event for event in keypad if isinstance(event, event_type))


def test_recording_resumes_after_each_answer_and_times_out_in_audio_time(keypad_profile, tmp_path):
    recording = voice.write_speech(tmp_path / "in.wav", [*"472", "enter"], gap_s=0.5, margin_s=4)
    with VoiceKeypad(keypad_profile, {"keypad": {"length": 4}}, input=recording) as keypad:
        keypad.say("Hello")
        assert keypad.ask(timeout=3) is None
        assert keypad.ask(length=2, timeout=30) == "47"
        with pytest.raises(InputError, match="`barkpad enroll qzxv`"):
            keypad.ask(words=("1", "qzxv"))
        assert keypad.ask(maximum=5) == "2"
        assert keypad.ask() is keypad.ask() is None


def test_settings_mapping_is_validated_and_pin_mode_refuses_questions(keypad_profile, tmp_path):
    recording = voice.write_speech(tmp_path / "in.wav", "4")
    with pytest.raises(InputError, match=r"keypad\.length"):
        VoiceKeypad(keypad_profile, {"keypad": {"length": "4"}}, input=recording)
    keypad = VoiceKeypad(keypad_profile, {"pin": {"enabled": True}}, input=recording)
    with keypad, pytest.raises(InputError, match="PIN mode"):
        keypad.ask("PIN?", length=1)


def test_both_keypads_ask_on_microphone(keypad_profile, usb_microphone):
    with (
        ThreadPoolExecutor() as executor,
        VoiceKeypad(keypad_profile, {}, device="usb") as keypad,
        RunningKeypad() as client,
    ):
        for asker, digit in ((keypad, "4"), (client, "7")):
            asker.say("Hello")
            assert asker.ask(timeout=0.05) is None
            answer = executor.submit(asker.ask, "Digit?", length=1)
            while wait_for_event(keypad, Asked).prompt != "Digit?":
                pass
            usb_microphone.say(digit, margin_s=0.4)
            assert answer.result(TIMEOUT_S) == digit
        answer = executor.submit(client.ask)
        wait_for_event(keypad, Asked)
        with pytest.raises(BarkpadError, match="Another question"):
            keypad.ask()
        client.close()
        assert answer.result(TIMEOUT_S) is None
        assert wait_for_event(keypad, Unanswered).reason == "cancelled"
