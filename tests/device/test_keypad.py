"""Speech and the button, through the whole device, to its events and pins."""

import numpy as np
import pytest

from barkpad.events import Reason
from barkpad.panel import Notification
from helpers import voice
from helpers.device import SHAPES
from helpers.waiting import wait_until


def test_digits_are_displayed_and_tap_submits_entry(make_device):
    pad = make_device()
    pad.say("047")
    pad.tap()
    assert pad.get_events("entry", "text") == ["047"]
    assert [shape for shape in pad.shown if shape in SHAPES.values()][:3] == [
        SHAPES[digit] for digit in "047"
    ]
    assert pad.get_events("rejected") == []  # the clicks


@pytest.mark.parametrize("down_s", [0.08, 0.12, 0.16, 0.24, 0.4])
def test_tap_clicks_are_not_refused_words(make_device, down_s):
    pad = make_device(buzzer=True)
    for wait_s in (0.3, 0.45, 1):
        pad.say("96", wait_after_s=wait_s)
        pad.press(down_s)
    assert (pad.get_events("entry", "text"), pad.get_events("rejected")) == (["96"] * 3, [])


def test_tap_immediately_after_word_waits_for_decoding(make_device):
    pad = make_device()
    pad.say("34", wait_after_s=0)
    pad.set_button(True, click=False)
    pad.wait(0.08)
    pad.set_button(False, click=False)
    pad.wait(1)
    assert pad.get_events("entry", "text") == ["34"]


def test_tap_delayed_by_speech_discards_entry(make_device):
    pad = make_device()
    pad.say("12")
    talk = voice.render_speech(voice.OTHERS * 2, gap_s=0, margin_s=0, noise_db=None).samples
    pad.play(talk[: voice.RATE])
    pad.mix_in(talk[voice.RATE :])
    pad.tap()
    pad.wait(9)
    assert pad.get_events("entry") == []
    assert len(pad.get_events("discarded")) == 1


def test_refusal_is_displayed_and_has_reason(make_device):
    pad = make_device()
    pad.say(["1", "banana", "delete", "2", "enter"], gap_s=1.2)
    (reason,) = pad.get_events("rejected", "reason")
    assert reason in list(Reason)
    assert SHAPES["refused"] in pad.shown
    assert pad.get_events("entry", "text") == ["12"]


@pytest.mark.parametrize("gap_s", [0.05, 0.3, 0.5])
def test_entry_with_unknown_word_is_not_submitted(make_device, gap_s):
    pad = make_device()
    pad.say(["1", "banana", "3", "4"], gap_s=gap_s)
    pad.say(["enter"])
    assert pad.get_events("rejected")
    assert pad.get_events("entry") == []


def test_buzzer_yields_no_key_or_refusal(make_device):
    pad = make_device(buzzer=True)
    pad.say(["5", "enter"], wait_after_s=1.5)
    pad.say(["6"], wait_after_s=10)
    assert pad.get_events("key", "key") == ["5", "enter", "6"]
    assert pad.get_events("rejected") == []
    assert pad.get_events("discarded", "reason") == ["pause"]


def test_words_are_refused_until_wake_word(make_device):
    pad = make_device("[keypad]\nwake = true\nwake_s = 3\n")
    pad.say(["1", "enter", "wake", "2", "enter", "3", "enter", "wake"], wait_after_s=4)
    assert pad.get_events("key", "key") == ["wake", "2", "enter", "wake"]
    assert pad.get_events("rejected", "reason") == ["not armed"] * 4
    assert pad.get_events("entry", "text") == ["2"]
    assert pad.get_events("state", "state") == [
        "asleep",
        "listening",
        "asleep",
        "listening",
        "asleep",
    ]


def test_push_to_talk_distinguishes_speech_tap_and_hold(make_device):
    pad = make_device("[keypad]\npush_to_talk = true\n")
    pad.say("9")
    for digits in ("12", "3"):
        pad.set_button(True)
        pad.wait(0.3)
        pad.say(digits, wait_after_s=0.3)
        pad.set_button(False)
        pad.wait(1)
    pad.hold()
    assert (pad.state, pad.get_events("entry")) == ("asleep", [])
    pad.tap()
    assert pad.get_events("entry", "text") == ["123"]
    pad.hold()
    assert pad.state == "enrolling"


def test_zero_input_sets_muted_state_until_speech(make_device):
    pad = make_device()
    pad.wait(58, noise_db=None)
    assert pad.state == "listening"
    pad.wait(3, noise_db=None)
    assert (pad.state, pad.shown[-1]) == ("muted", SHAPES["muted"])
    pad.play(voice.render_speech("7", noise_db=None).samples, noise_db=None)
    assert (pad.state, pad.get_events("key", "key")) == ("listening", ["7"])


@pytest.mark.parametrize("fraction", [0.5, 1.2])
def test_audio_loss_refuses_word_in_progress(make_device, fraction):
    pad = make_device()
    word = voice.build_test_takes("7")[0].clip.samples[4000:]
    before, after = np.split(word, [round(fraction * (len(word) - 4000))])
    pad.play(before)
    pad.device.feed(after[:0], lost_s=0.01)
    pad.play(after)
    pad.wait(1)
    assert (pad.get_events("key"), pad.get_events("rejected", "reason")) == ([], ["audio lost"])


def test_microphone_loss_discards_entry_and_keeps_clock_monotonic(make_device):
    pad = make_device()
    pad.say("1")
    pad.device.close("unplugged")
    pad.device.open(voice.RATE)
    pad.wait(5)
    pad.say(["2", "enter", "3", "enter"])
    assert pad.get_events("entry", "text") == ["3"]
    assert pad.get_events("key", "at") == sorted(pad.get_events("key", "at"))


def test_out_of_vocabulary_speech_yields_no_key(make_device):
    pad = make_device("[keypad]\nlength = 1\n")
    for gap_s in (0.0, 0.1, 0.3):
        pad.say(["hello", "banana", "thanks", "window"] * 3, gap_s=gap_s)
    assert pad.get_events("rejected")
    assert pad.get_events("key") == pad.get_events("entry") == []


@pytest.mark.parametrize(
    "response",
    [[0.1], [0.5, 0.5], [1, -0.6], [1, *[0] * 400, 0.2]],
    ids=["quieter", "duller", "thinner", "with an echo"],
)
def test_keys_are_recognised_through_other_impulse_response(make_device, response):
    pad = make_device()
    pad.wait(3, noise_db=None)
    pad.play(np.convolve(voice.render_speech("047", margin_s=2).samples, response), noise_db=None)
    assert pad.get_events("key", "key") == list("047")


def test_reconnected_microphone_has_holdoff(make_device):
    pad = make_device()
    pad.device.close("unplugged")
    pad.device.open(voice.RATE, "usb")
    pad.wait(0.5)
    assert pad.state == "no-microphone"
    pad.say(["2", "enter", "3", "enter"])
    assert (pad.state, pad.get_events("entry", "text")) == ("listening", ["3"])


def test_profile_reload_mid_entry_submits_no_continuation(make_device, keypad_profile):
    pad = make_device()
    pad.say("12")
    keypad_profile.touch()
    pad.device.refresh()
    pad.wait(3)
    pad.say(["3", "enter"], wait_after_s=9)  # the offer times out
    assert pad.get_events("entry") == []
    assert pad.get_events("discarded", "reason") == ["interrupted", "missed word"]


def test_failed_load_keeps_vocabulary_and_is_retried(make_device, keypad_profile, monkeypatch):
    def fail(*_, **__):
        raise MemoryError

    pad = make_device()
    voice.write_profile(keypad_profile, "12")
    with monkeypatch.context() as patch:
        patch.setattr("barkpad.device.vocabulary.create_recogniser", fail)
        pad.device.refresh()
    pad.say(["7", "enter"])
    assert pad.get_events("entry", "text") == ["7"]
    assert "memory" in pad.device.get_status()["profile_problem"]
    pad.device.refresh()
    assert pad.device.get_status()["keys"] == ("1", "2")


def test_events_notifications_and_counts_agree(make_device):
    pad = make_device()
    pad.say(["hello", "banana"], gap_s=0.1, wait_after_s=0.6)
    pad.say("12345", wait_after_s=10)
    assert pad.notifications.count(Notification.KEY) == len(pad.get_events("key")) == 5
    assert pad.get_events("discarded", "reason") == ["missed word"]
    assert pad.notifications[-1] == Notification.DISCARDED
    refused = len(pad.get_events("rejected"))
    counts = {"keys": 5, "refused": refused, "entries": 0, "discarded": 1, "undelivered": 0}
    assert pad.device.get_status()["heard"] == counts


@pytest.mark.parametrize(
    ("program", "event", "notification"),
    [
        ("true", "delivered", Notification.SUBMITTED),
        ("false", "undelivered", Notification.UNDELIVERED),
    ],
)
def test_success_is_signalled_after_delivery_receipt(make_device, program, event, notification):
    pad = make_device(f'[outputs.command]\nrun = ["{program}"]\n')
    pad.say(["7", "enter"])
    wait_until(lambda: pad.device.poll() or pad.get_events(event))
    assert pad.notifications == [Notification.KEY, Notification.KEY, notification]


def test_beeps_differ_for_refused_discarded_and_delivered(make_device):
    pad = make_device(buzzer=True)
    pad.say(["1", "banana", "3", "enter", "4", "enter", "5"])
    assert len(set(pad.beeps)) == len(pad.beeps) == 3
    assert pad.get_events("key", "key") == ["1", "3", "enter", "4", "enter", "5"]


def test_hold_mid_entry_counts_as_tap(make_device):
    pad = make_device()
    pad.say("12")
    pad.hold()
    assert (pad.state, pad.get_events("entry", "text")) == ("listening", ["12"])


def test_digit_masked_by_noise_burst_discards_entry(make_device):
    word = voice.build_test_takes("3")[0].clip.samples
    bang = np.random.default_rng(0).standard_normal(len(word)) * np.hanning(len(word)) * 0.4
    pad = make_device()
    pad.say("12", wait_after_s=0.5)
    pad.play(0.1 * word + bang)
    pad.wait(0.5)
    pad.say(["4", "enter"])
    assert (pad.get_events("entry"), pad.get_events("discarded", "reason")) == ([], ["missed word"])


def test_digit_20db_quieter_is_recognised(make_device):
    pad = make_device()
    pad.say("12", wait_after_s=0.5)
    pad.play(voice.build_test_takes("3")[0].clip.samples * 10 ** (-20 / 20))
    pad.wait(0.5)
    pad.say(["4", "enter"])
    assert pad.get_events("entry", "text") == ["1234"]


@pytest.mark.parametrize("gap_s", [0.0, 0.05, 0.15])
def test_digit_directly_after_ignored_word_is_recognised(make_device, tmp_path, gap_s):
    takes = voice.build_enrolment_takes([*voice.DIGITS, "enter"]) + voice.build_relabelled_takes(
        "ignore", "hello"
    )
    pad = make_device(profile=voice.write_takes(tmp_path / "p", takes))
    pad.say("1")
    pad.say(["hello", "2"], gap_s=gap_s)
    pad.say(["3", "enter"])
    assert (pad.get_events("entry", "text"), pad.get_events("rejected", "reason")) == (
        ["123"],
        ["ignored"],
    )


def test_constant_input_sets_muted_state(make_device):
    pad = make_device()
    pad.play(np.full(62 * voice.RATE, 0.25), noise_db=None)
    assert pad.state == "muted"
