from barkpad.recognition.sounds import Sound
from barkpad.recognition.verifier_inputs import Description
from training.verifier.labels import BLANK, KEY, RIVAL, UNKNOWN, Reference, Target, label_sounds


def build_sound(start, stop, **posteriors):
    label = max(posteriors, key=posteriors.get, default="")
    return Description(
        Sound(slice(start, stop), "token", posteriors), label, False, 0, 0, False, (), []
    )


def build_reference(start, stop, label="", is_talk=False):
    return Reference(slice(start, stop), label, is_talk, False)


def test_key_is_found_once_and_its_second_token_is_blank():
    sounds = [build_sound(0, 10, a=0.9), build_sound(10, 15, a=0.9)]
    assert label_sounds(sounds, [build_reference(0, 15, "a")]) == [Target(KEY), Target(BLANK)]


def test_wrong_key_is_rival_only_if_the_right_one_is_a_candidate():
    sounds = [build_sound(0, 10, a=0.8, b=0.2), build_sound(20, 30, a=0.8)]
    references = [build_reference(0, 10, "b"), build_reference(20, 30, "b")]
    assert label_sounds(sounds, references) == [Target(RIVAL), Target(UNKNOWN)]


def test_word_with_no_sound_is_an_omission_of_the_next_key():
    references = [build_reference(0, 10, "a"), build_reference(20, 30, "b")]
    assert label_sounds([build_sound(20, 30, b=1)], references) == [Target(KEY, has_omission=True)]


def test_talk_is_idle_unless_it_follows_a_key():
    references = [
        build_reference(0, 10, "a"),
        *(build_reference(t, t + 9, "", True) for t in (20, 200)),
    ]
    sounds = [build_sound(0, 10, a=1), build_sound(20, 29), build_sound(200, 209)]
    assert [target.is_idle_talk for target in label_sounds(sounds, references)] == [
        False,
        False,
        True,
    ]
