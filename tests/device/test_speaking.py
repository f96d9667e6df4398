"""Spoken feedback, with the loudspeaker audible at the microphone."""

import shutil

import numpy as np
import pytest

from barkpad.device import announcer
from barkpad.device.enrolment import EnrolmentPlan
from barkpad.device.phrases import CLIPS_PATH, Phrase, SpokenText
from barkpad.keypad.number_words import FILLER_WORDS, NUMBER_WORDS
from barkpad.profiles.pin_files import PinFiles
from barkpad.settings import QuestionSettings
from helpers import voice
from helpers.device import PIN_MODE, RoomSpeaker
from helpers.waiting import wait_until

SPEAKER = '[speaker]\ndevice = "any"\n'
EACH_KEY = SPEAKER + 'read_back = "keys"\n'


@pytest.fixture
def prompts(monkeypatch):
    """The tokens of each prompt that is played."""
    words, build_audio = [], announcer.build_prompt_audio
    monkeypatch.setattr(
        announcer, "build_prompt_audio", lambda *a: words.append(a[0]) or build_audio(*a)
    )
    return words


@pytest.mark.parametrize("gain", [0, 0.05, 0.5, 1.3])
@pytest.mark.parametrize("delay_s", [0.02, 0.25, 0.6])
def test_key_read_back_is_not_recognised_as_input(make_device, prompts, gain, delay_s):
    pad = make_device(EACH_KEY, speaker=RoomSpeaker(gain, delay_s), buzzer=True)
    pad.say([*"4407", "enter"], gap_s=1.7 + delay_s, wait_after_s=4)
    assert prompts == [["4"], ["4"], ["0"], ["7"], [Phrase.SENT]]
    assert pad.get_events("key", "key") == [*"4407", "enter"]
    assert (pad.get_events("entry", "text"), pad.get_events("rejected")) == (["4407"], [])


def test_words_are_recognised_during_headphone_playback(make_device):
    pad = make_device(EACH_KEY, speaker=RoomSpeaker(gain=0))
    pad.say("4407", wait_after_s=0.2)
    pad.tap()
    pad.wait(3)
    assert pad.get_events("entry", "text") == ["4407"]


def test_delivered_discarded_and_undelivered_are_spoken(make_device, prompts):
    pad = make_device(SPEAKER, speaker=RoomSpeaker())
    pad.say(["1", "2", "enter"], wait_after_s=5)
    pad.say(["1", "banana", "enter"], wait_after_s=4)
    pad.say("5", wait_after_s=14)
    assert prompts == [["1", "2", Phrase.SENT], [Phrase.LOST], [Phrase.LOST, Phrase.SAY_CLEAR]]
    assert pad.get_events("key", "key") == ["1", "2", "enter", "1", "enter", "5"]
    pad = make_device(SPEAKER + '[outputs.command]\nrun = ["false"]\n', speaker=RoomSpeaker())
    pad.say(["1", "enter"])
    wait_until(lambda: pad.wait(0.1) or prompts[-1] == [Phrase.NOT_SENT])


def test_confirmation_timeout_excludes_playback(make_device, prompts):
    pad = make_device(SPEAKER + "[keypad]\nconfirm = true\npause_s = 3\n", speaker=RoomSpeaker())
    pad.say([*"0123456789", "enter"], wait_after_s=9)
    assert pad.get_events("entry") == []
    pad.say(["enter"], wait_after_s=3)
    assert prompts == [[*"0123456789", Phrase.CONFIRM], [Phrase.SENT]]
    assert pad.get_events("entry", "text") == ["0123456789"]


def test_miss_is_signalled_at_once_and_its_digit_is_requested(make_device, prompts):
    pad = make_device(SPEAKER, speaker=RoomSpeaker())
    pad.say(["1", "2", "hello"], wait_after_s=2.5)
    assert prompts == [[Phrase.MISSED]]
    pad.say(["4", "enter"], wait_after_s=6)
    assert prompts[1:] == [["1", "2", Phrase.MISSED, "4", Phrase.WHICH_DIGIT]]
    pad.say("3", wait_after_s=7)
    assert prompts[2:] == [[*"1234", Phrase.SENT]]
    assert pad.get_events("entry", "text") == ["1234"]


def test_offer_is_read_once_and_the_entry_can_be_withdrawn(make_device, prompts):
    pad = make_device(SPEAKER, speaker=RoomSpeaker())
    pad.say("1", wait_after_s=3.5)
    pad.say(["2", "enter"], wait_after_s=4)
    for word in ("enter", "delete", "enter"):
        pad.say([word], wait_after_s=4)
    offers = ["1", "2", Phrase.CONFIRM], ["1", "2", Phrase.WITHDRAW]
    assert prompts == [offers[0], [Phrase.SENT], offers[1], [Phrase.WITHDRAWN]]


def test_every_built_in_label_and_phrase_has_a_clip():
    with np.load(CLIPS_PATH) as clips:
        labels = {*voice.DIGITS, *NUMBER_WORDS, *FILLER_WORDS, ".", "-"}
        assert {f"key {label}" for label in labels} | set(Phrase.__members__) <= set(clips)


def test_enrolment_prompts_are_spoken(make_device, prompts, tmp_path):
    settings = SPEAKER + '[enrolment]\nkeys = ["4"]\ntakes = 2\n'
    pad = make_device(settings, tmp_path / "new.profile", speaker=RoomSpeaker(), buzzer=True)
    pad.hold()
    for word, take in (("4", 0), ("4", 1), ("window", 0), ("window", 1)):
        pad.wait(3)
        pad.answer(word, [take])
    pad.wait(2)
    first, second = [Phrase.SAY, "4"], [Phrase.SAY, "repeat"]
    assert prompts == [
        [Phrase.LET_GO],
        first,
        [Phrase.AGAIN],
        second,
        [Phrase.AGAIN],
        [Phrase.SAVED],
    ]
    pad.say(["4", "window"], wait_after_s=3)
    pad.say(["4"])
    pad.tap()
    assert prompts[6] == ["4"]
    assert pad.get_events("entry", "text") == ["44"]


@pytest.mark.parametrize("wait_s", [0.3, 0.5])
def test_take_directly_after_prompt_is_accepted(make_device, tmp_path, wait_s):
    speaker = RoomSpeaker(gain=0.2, delay_s=0.1)
    pad = make_device(SPEAKER, tmp_path / "new.profile", speaker=speaker, buzzer=True)
    pad.device.start_enrolment(EnrolmentPlan(["4"]))
    for take in voice.load_word_clips("4")[:4]:
        wait_until(lambda: pad.wait(0.04) or not speaker.is_idle)
        wait_until(lambda: pad.wait(0.04) or speaker.is_idle)
        pad.wait(wait_s)
        pad.play(take.samples)
    pad.wait(2)
    assert (pad.get_events("enrolled", "keys"), pad.get_events("poor-take")) == ([["4"]], [])


def test_automatically_skipped_key_is_announced(make_device, prompts):
    pad = make_device(SPEAKER, speaker=RoomSpeaker(gain=0))
    pad.device.start_enrolment(EnrolmentPlan(["1", "2", "3"], takes=2))
    # From take 1, since take 0 is the very recording that the prompt plays.
    for take, word in enumerate(["1", "1", "2", "2", *["banana", "6"] * 2], 1):
        pad.wait(2)
        pad.answer(word, [take])
    pad.wait(5)
    assert prompts[-1] == [Phrase.POOR_TAKE, "3", Phrase.NOT_SAVED, Phrase.SAVED]
    assert pad.get_events("enrolled", "keys") == [["1", "2"]]


def test_unanswered_enrolment_prompt_repeats_until_timeout(make_device, prompts):
    pad = make_device(SPEAKER, speaker=RoomSpeaker())
    pad.device.start_enrolment(EnrolmentPlan(["4"]))
    pad.wait(45)
    assert prompts == [[Phrase.SAY, "4"]] * 4 + [[Phrase.NOT_SAVED]]


def test_pin_mode_speaks_no_key(make_device, prompts, state_directory, keypad_profile):
    PinFiles(state_directory).set("0472")
    pad = make_device(EACH_KEY + PIN_MODE + "[keypad]\nconfirm = true\n", speaker=RoomSpeaker())
    pad.say([*"0472", "enter"], wait_after_s=3)
    pad.hold()
    pad.wait(3)
    assert prompts == [[Phrase.GRANTED], [Phrase.LET_GO], [Phrase.SAY, Phrase.NEXT_KEY]]


def test_sleep_and_wake_are_announced(make_device, prompts, tmp_path):
    takes = voice.build_enrolment_takes(["1", "wake"]) + voice.build_relabelled_takes(
        "sleep", "window"
    )
    pad = make_device(SPEAKER, voice.write_takes(tmp_path / "p", takes), speaker=RoomSpeaker())
    pad.say(["window", "1", "wake", "1"], gap_s=2.5)
    assert prompts == [[Phrase.ASLEEP], [Phrase.AWAKE]]
    assert pad.get_events("key", "key") == ["sleep", "wake", "1"]


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng")
def test_form_is_spoken_and_its_prompts_are_not_recognised(make_device, prompts):
    form = (
        '[[form.fields]]\nname = "width"\nprompt = "Seven, enter?"\n'
        "maximum = 8\ntolerance = [1, 2]\n"
    )
    pad = make_device(SPEAKER + form, speaker=RoomSpeaker())
    pad.wait(2)
    for digit in "93":
        pad.say([digit, "enter"], wait_after_s=6)
    prompt = SpokenText("Seven, enter?")
    assert prompts == [
        [prompt],
        [Phrase.OUT_OF_RANGE, prompt],
        ["3", Phrase.OUT_OF_TOLERANCE, Phrase.SENT, prompt],
    ]
    assert pad.get_events("key", "key") == ["9", "enter", "3", "enter"]


def test_speech_buffered_before_question_is_no_answer(make_device, monkeypatch):
    monkeypatch.setenv("PATH", "")  # so the synthesiser is missing too
    pad = make_device(SPEAKER, speaker=RoomSpeaker(gain=0.2))
    pad.device.announcer.worker.is_paused = True
    pad.say(["1", "enter"], wait_after_s=4)
    pad.say(["2", "enter"], wait_after_s=3)
    answer, playback = pad.device.ask(QuestionSettings(prompt="Count?")), pad.device.say("Hello")
    pad.device.announcer.worker.is_paused = False
    pad.device.announcer.worker.finish()
    assert not playback.done()
    pad.wait(4)
    pad.say(["3", "enter"])
    assert (pad.get_events("entry", "text"), answer.result(0)) == (["1", "2"], "3")
    assert playback.done()
    assert "apt install espeak-ng" in pad.device.get_status()["synthesiser_problem"]
