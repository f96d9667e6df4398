import numpy as np
import pytest

from barkpad.device.enrolment import EnrolmentPlan
from barkpad.panel import Notification
from barkpad.profiles import store
from helpers import voice
from helpers.device import SHAPES

TWO_KEYS = '[enrolment]\nkeys = ["4", "7"]\ntimeout_s = 5\n'


@pytest.fixture
def enrolled(tmp_path):
    return voice.write_profile(tmp_path / "two.profile", "47")


def test_first_enrolment_applies_at_once_and_after_restart(make_device, tmp_path):
    path = tmp_path / "new.profile"
    pad = make_device(TWO_KEYS, path, buzzer=True)
    assert (pad.state, pad.shown[-1]) == ("wants-enrolling", SHAPES["hold"])
    pad.hold()
    pad.answer("4")
    pad.answer("7")
    assert pad.get_events("take", "key") == list("44447777")
    assert {SHAPES["4"], SHAPES["7"]} <= set(pad.shown)
    assert pad.get_events("enrolled", "keys") == [["4", "7"]]
    pad.say("74")
    assert pad.get_events("key", "key") == ["7", "4"]
    assert store.load(path).microphone == "usb"
    restarted = make_device(TWO_KEYS, path)
    restarted.say("47")
    assert restarted.get_events("key", "key") == ["4", "7"]


def test_takes_contain_no_click_or_beep(make_device, tmp_path):
    pad = make_device('[enrolment]\nkeys = ["4"]\n', tmp_path / "new.profile", buzzer=True)
    pad.hold()
    for number, wait_s in enumerate([0.45, 0.55, 0.65, 0.75, 0.85, 1.3, 1.3, 1.3, 1.3]):
        pad.play(voice.load_word_clips("4")[number].samples)
        pad.wait(wait_s)
    takes = store.load(tmp_path / "new.profile").takes
    assert len(takes) == 4
    for take in takes:
        samples = take.clip.samples
        tone = np.exp(2j * np.pi * 2300 * np.arange(len(samples)) / take.clip.rate)
        assert np.abs(np.convolve(samples * tone, np.ones(320) / 320)).max() < 0.03


def test_words_enrolled_as_ignore_yield_no_key(make_device, enrolled):
    pad = make_device(TWO_KEYS, enrolled)
    for word in ("hello", "window"):
        pad.device.start_enrolment(EnrolmentPlan(["ignore"], 2, add=True))
        pad.wait(1)
        pad.answer(word, range(2))
    pad.say(["hello", "window", "4"])
    assert (pad.get_events("rejected", "reason"), pad.get_events("key", "key")) == (
        ["ignored"] * 2,
        ["4"],
    )


def test_poor_take_is_prompted_again(make_device, enrolled):
    pad = make_device(TWO_KEYS, enrolled)
    pad.hold()
    pad.answer("4", [0], gain=100)
    assert pad.get_events("poor-take", "reason") == ["clipped"]
    assert pad.get_events("prompt", "take") == [1, 1]


def test_skipped_key_keeps_existing_takes(make_device, enrolled):
    def load_takes(label):
        return [t.clip.samples.tobytes() for t in store.load(enrolled).takes if t.label == label]

    four, seven = load_takes("4"), load_takes("7")
    pad = make_device(TWO_KEYS, enrolled)
    pad.hold()
    pad.tap()
    pad.answer("7", range(4, 8))
    assert pad.get_events("enrolled", "keys") == [["7"]]
    assert load_takes("4") == four
    assert len(load_takes("7")) == 4
    assert not set(load_takes("7")) & set(seven)


def test_confusable_key_is_prompted_again(make_device, enrolled):
    pad = make_device(TWO_KEYS, enrolled)
    pad.hold()
    pad.tap()
    pad.answer("4", range(4, 8))
    assert (pad.get_events("prompt", "key")[-1], pad.get_events("prompt", "rival")[-1]) == (
        "7",
        "4",
    )
    pad.wait(1)
    pad.answer("7")
    assert pad.get_events("enrolled", "confusable") == [()]


@pytest.mark.parametrize("ending", ["time-out", "hold", "unplug"])
def test_aborted_enrolment_leaves_profile_unchanged(make_device, enrolled, ending):
    before = enrolled.read_bytes()
    pad = make_device(TWO_KEYS, enrolled)
    pad.hold()
    pad.answer("9")
    if ending == "unplug":
        pad.device.close("unplugged")
        pad.device.open(voice.RATE)
    pad.hold() if ending == "hold" else pad.wait(6)
    pad.say("4")
    assert len(pad.get_events("not-enrolled")) == 1
    assert pad.get_events("key", "key") == ["4"]
    assert enrolled.read_bytes() == before


def test_failed_save_is_reported(make_device, enrolled):
    enrolled.with_name(f".{enrolled.name}.new").mkdir()  # blocks the temporary file
    pad = make_device(TWO_KEYS, enrolled)
    pad.hold()
    pad.answer("9")
    pad.tap()
    assert pad.get_events("enrolled") == []
    assert "Cannot save" in pad.get_events("not-enrolled", "reason")[0]
    pad.wait(1)
    pad.say("4")
    assert pad.get_events("key", "key") == ["4"]


def test_stuck_button_triggers_no_action(make_device, enrolled, caplog):
    pad = make_device(TWO_KEYS, enrolled)
    pad.set_button(True)
    pad.wait(31)
    pad.say("4")
    pad.set_button(False)
    pad.wait(1)
    assert pad.get_events("state", "state") == ["listening"]
    assert (pad.get_events("key", "key"), pad.get_events("entry")) == (["4"], [])
    assert "stuck" in caplog.text


def test_by_button_false_disables_enrolment(make_device):
    pad = make_device("[enrolment]\nby_button = false\n")
    pad.hold()
    assert pad.get_events("state", "state") == ["listening"]


def test_newer_profile_format_is_rejected_before_first_take(make_device, tmp_path):
    (tmp_path / "newer").write_bytes(b"barkpad profile 3\n")
    pad = make_device(TWO_KEYS, tmp_path / "newer")
    pad.hold()
    assert pad.get_events("prompt") == []
    assert "newer barkpad" in pad.get_events("not-enrolled", "reason")[0]


def test_confusable_prompt_timeout_saves_enrolment(make_device, enrolled):
    pad = make_device(TWO_KEYS, enrolled)
    pad.hold()
    pad.tap()
    pad.answer("4", range(4, 8))
    assert pad.get_events("prompt", "rival")[-1] == "4"
    pad.wait(7)
    assert pad.get_events("enrolled", "keys") == [["7"]]


def test_saved_enrolment_is_reported_when_reload_fails(make_device, enrolled, monkeypatch):
    def fail(*_, **__):
        raise MemoryError

    pad = make_device(TWO_KEYS, enrolled)
    monkeypatch.setattr("barkpad.device.vocabulary.create_recogniser", fail)
    pad.hold()
    pad.answer("9")
    pad.tap()
    assert (pad.get_events("enrolled", "keys"), pad.get_events("not-enrolled")) == ([["4"]], [])


def test_long_hold_and_tap_undo_latest_change(make_device, enrolled):
    before = enrolled.read_bytes()
    pad = make_device(TWO_KEYS, enrolled)
    pad.hold()
    pad.answer("9")
    pad.tap()
    pad.press(10, wait_after_s=9)
    pad.tap()
    assert Notification.HELD_TO_UNDO in pad.notifications
    assert enrolled.read_bytes() != before
    pad.press(10)
    pad.tap()
    assert pad.get_events("undone")
    assert enrolled.read_bytes() == before
    pad.say("4")
    assert pad.get_events("key", "key") == ["4"]


def test_background_speech_is_not_enrolled(make_device, enrolled):
    before = enrolled.read_bytes()
    pad = make_device("", enrolled)
    pad.hold()
    for word in voice.OTHERS * 3:
        pad.answer(word, [0])
    assert "television" in pad.get_events("not-enrolled", "reason")[0]
    assert enrolled.read_bytes() == before
