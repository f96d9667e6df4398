"""Playback never yields a key, and a word said over it is recognised or refused."""

import numpy as np
import pytest

from barkpad.device.enrolment import EnrolmentPlan
from barkpad.device.phrases import Phrase
from helpers import voice
from helpers.device import RoomSpeaker
from helpers.waiting import wait_until

READ_ENTRY = '[speaker]\ndevice = "any"\n'
READ_KEYS = READ_ENTRY + 'read_back = "keys"\n'
LENGTH_4 = "[keypad]\nlength = 4\n"


def wait_for_playback(pad, speaker):
    wait_until(lambda: pad.wait(0.02) or not speaker.is_idle)


def say_over_read_back(pad, speaker, digits, offset_s, gain=1.0):
    """Say `digits[0]`, then `digits[1]` from `offset_s` after the echo of its read-back begins."""
    pad.play(voice.load_word_clips(digits[0])[4].samples)
    wait_for_playback(pad, speaker)
    pad.wait(speaker.delay_s + offset_s)
    pad.play(gain * voice.load_word_clips(digits[1])[5].samples)
    pad.wait(4)
    pad.say(["enter"], wait_after_s=4)


@pytest.mark.parametrize("seed", range(3))
def test_random_delay_muted_onset_and_gain_never_yield_a_key(make_device, seed):
    random, speaker = np.random.default_rng(seed), RoomSpeaker()
    pad = make_device(READ_ENTRY, speaker=speaker)
    for _ in range(8):  # the speaker changes between prompts, so no earlier estimate holds
        speaker.delay_s = random.uniform(0, 2)
        speaker.muted_s = random.choice([0, random.uniform(0, 1.5)], p=[0.25, 0.75])
        speaker.gain = 10 ** (random.uniform(-30, 3) / 20)
        digits = random.choice(voice.DIGITS, random.integers(1, 6)).tolist()
        pad.device.announcer.say(*digits, Phrase.SENT)
        wait_for_playback(pad, speaker)
        wait_until(lambda: pad.wait(0.5) or not pad.device.announcer.is_busy)
        pad.wait(2.5)
    assert pad.get_events("key") == []
    pad.say([*"308", "enter"])
    assert pad.get_events("entry", "text") == ["308"]


@pytest.mark.parametrize(("delay_s", "muted_s"), [(0.2, 0.1), (0.2, 0.5), (1, 0), (2, 0.3)])
def test_number_is_sent_once_through_late_or_muted_speaker(make_device, delay_s, muted_s):
    pad = make_device(READ_ENTRY + LENGTH_4, speaker=RoomSpeaker(0.5, delay_s, muted_s))
    pad.say("4444", wait_after_s=15)
    assert (pad.get_events("entry", "text"), pad.get_events("rejected")) == (["4444"], [])


def test_playback_later_than_max_delay_is_refused(make_device):
    pad = make_device(READ_KEYS, speaker=RoomSpeaker(delay_s=4))
    pad.say("7", wait_after_s=9)
    assert pad.get_events("key", "key") == ["7"]
    assert set(pad.get_events("rejected", "reason")) == {"audio lost"}


def test_late_playback_is_refused_when_a_voice_supplies_the_low_band(make_device):
    speaker = RoomSpeaker(gain=0.7, delay_s=3.5)
    pad = make_device(READ_KEYS, speaker=speaker)
    pad.play(voice.load_word_clips("7")[4].samples)
    wait_for_playback(pad, speaker)
    pad.wait(speaker.delay_s)
    pad.play(0.3 * voice.load_word_clips("1")[4].samples)
    pad.wait(2)
    assert pad.get_events("key", "key") == ["7"]
    assert "audio lost" in pad.get_events("rejected", "reason")


@pytest.mark.parametrize("gap_s", [0.4, 0.7, 1.0])
def test_number_said_without_waiting_for_read_back_is_delivered(make_device, gap_s):
    pad = make_device(READ_KEYS + LENGTH_4, speaker=RoomSpeaker(gain=0.2, delay_s=0.3))
    pad.say("4379", gap_s=gap_s, wait_after_s=4)
    assert (pad.get_events("entry", "text"), pad.get_events("rejected")) == (["4379"], [])


@pytest.mark.parametrize(("digits", "offset_s"), [("44", -0.1), ("44", 0), ("66", 0), ("66", 0.1)])
def test_digit_repeated_over_its_own_read_back_is_recognised(make_device, digits, offset_s):
    speaker = RoomSpeaker(gain=0.2)
    pad = make_device(READ_KEYS, speaker=speaker)
    say_over_read_back(pad, speaker, digits, offset_s)
    assert pad.get_events("entry", "text") == [digits]


@pytest.mark.parametrize("offset_s", [-0.1, 0, 0.1])
@pytest.mark.parametrize("digits", ["44", "96"])
def test_quiet_digit_under_loud_read_back_is_never_dropped(make_device, digits, offset_s):
    speaker = RoomSpeaker(gain=0.8)
    pad = make_device(READ_KEYS, speaker=speaker)
    say_over_read_back(pad, speaker, digits, offset_s, gain=0.3)
    is_reported = pad.get_events("discarded") or pad.get_events("read-back", "keys") == [
        tuple(digits)
    ]
    assert pad.get_events("entry", "text") == [digits] or (
        is_reported and not pad.get_events("entry")
    )


def test_capture_gap_during_playback_blocks_entry(make_device):
    speaker = RoomSpeaker(delay_s=1)
    pad = make_device(READ_KEYS, speaker=speaker)
    pad.play(voice.load_word_clips("7")[4].samples)
    wait_for_playback(pad, speaker)
    pad.wait(0.3)
    pad.device.feed(np.zeros(160, np.float32), lost_s=0.5)
    pad.wait(6)
    pad.say(["enter"], wait_after_s=3)
    assert (pad.get_events("key", "key"), pad.get_events("entry")) == (["7", "enter"], [])


def test_input_is_kept_in_order_while_echo_removal_is_slow(make_device):
    pad = make_device(READ_KEYS, speaker=RoomSpeaker(gain=0.2))
    pad.device.announcer.worker.is_paused = True
    pad.say("40", gap_s=2)
    pad.tap()
    assert pad.get_events("key", "key") == ["4"]
    pad.device.announcer.worker.is_paused = False
    pad.device.announcer.worker.finish()
    pad.wait(1)
    assert pad.get_events("entry", "text") == ["40"]


def test_take_said_over_prompt_is_not_enrolled(make_device, tmp_path):
    speaker = RoomSpeaker()
    pad = make_device(READ_ENTRY, tmp_path / "new.profile", speaker=speaker)
    pad.device.start_enrolment(EnrolmentPlan(["4"]))
    wait_for_playback(pad, speaker)
    pad.wait(speaker.delay_s + 0.2)
    pad.answer("4", [0])
    pad.wait(1)
    assert (len(pad.get_events("poor-take")), pad.get_events("take")) == (1, [])
