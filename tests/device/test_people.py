"""Several people at once."""

from barkpad.device.enrolment import EnrolmentPlan
from barkpad.profiles import store
from barkpad.profiles.people import ProfileDirectory
from helpers import voice

ONE_KEY = '[enrolment]\nkeys = ["7"]\n'


def test_profiles_are_activated_together_and_deleted_separately(make_device, run_barkpad, tmp_path):
    for name, keys in (("ann", "12"), ("bo b", "34")):
        directory = voice.write_take_directory(tmp_path / name, voice.build_enrolment_takes(keys))
        result = run_barkpad("enroll", "--person", name, "--from", directory)
        assert "built-in English words are still heard" in result.stdout
    assert result.stdout.endswith("barkpad profile switch ann 'bo b'\n")
    assert run_barkpad("profile", "switch", "ann", "bo b").stdout == "Now using ann, bo b.\n"
    pad = make_device(profile=None)
    pad.say("13")
    assert pad.get_events("key", "key") == ["1", "3"]
    recording = voice.write_speech(tmp_path / "in.wav", "24")
    assert run_barkpad("run", "--input", recording).stdout.count(" key ") == 2
    assert "--person" in run_barkpad("profile", "remove", "1").stderr
    assert "ann (in use), bo b (in use)" in run_barkpad("profile", "list").stdout
    run_barkpad("profile", "delete", "--yes", "ann")
    pad.device.refresh()
    assert pad.device.vocabulary.enrolled_labels == ("3", "4")


def test_longer_hold_adds_voice_and_undo_removes_it(make_device, state_directory):
    first = voice.write_profile(state_directory / "default.profile", "12")
    before = first.read_bytes()
    pad = make_device(ONE_KEY, profile=None)
    pad.press(5.5)
    pad.answer("7")
    assert ProfileDirectory(state_directory).get_active_names() == ["default", "voice-2"]
    pad.say("17", wait_after_s=10)
    assert pad.get_events("key", "key") == ["1", "7"]
    pad.press(10)
    pad.tap()
    assert pad.device.get_status()["keys"] == ("1", "2")
    assert first.read_bytes() == before
    assert ProfileDirectory(state_directory).get_active_names() == ["default"]


def test_damaged_profile_does_not_disable_others(make_device, state_directory):
    voice.write_profile(state_directory / "ann.profile", "12")
    ruined = voice.write_profile(state_directory / "bob.profile", "34")
    for file in (ruined, store.get_backup_path(ruined)):
        file.write_bytes(b"barkpad profile 1\n")
    ProfileDirectory(state_directory).activate("ann", "bob")
    status = make_device(profile=None).device.get_status()
    assert status["keys"] == ("1", "2")
    assert "bob.profile is damaged" in status["profile_problem"]


def test_built_in_voice_is_used_until_enrolment_except_in_pin_mode(make_device):
    assert make_device("[pin]\nenabled = true\n", profile=None).state == "wants-enrolling"
    pad = make_device(ONE_KEY, profile=None)
    assert pad.state == "listening"
    assert {*voice.DIGITS, ".", "enter", "delete", "clear"} <= set(pad.device.get_status()["keys"])
    pad.hold()
    pad.answer("7")
    assert pad.device.vocabulary.enrolled_labels == ("7",)
    assert set(voice.DIGITS) <= set(pad.device.get_status()["keys"])
    pad.press(10)
    pad.tap()
    assert pad.device.get_status()["built_in"]


def test_first_enrolment_of_extra_keys_includes_default_keys_in_pin_mode(make_device):
    pad = make_device(ONE_KEY + "[pin]\nenabled = true\n", profile=None)
    for _ in range(2):
        pad.device.start_enrolment(EnrolmentPlan(["."]))
        pad.wait(1)
        while pad.state == "enrolling":
            pad.answer(pad.get_events("prompt", "key")[-1].replace(".", "point"))
    assert pad.get_events("enrolled", "keys") == [["7", "."], ["."]]
