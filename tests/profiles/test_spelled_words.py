"""The `words` command, the dictionary, and which built-in words an enrolment replaces."""

import json

import pytest

from barkpad.errors import BarkpadError, InputError
from barkpad.profiles import store
from barkpad.profiles.library import Library
from barkpad.profiles.profile import Profile
from barkpad.profiles.words import create_recogniser, list_key_labels
from barkpad.recognition import dictionary
from helpers import voice


def load_profile():
    return Library().export()["profile"]


def enrol_labels(labels):
    Library().merge(Profile(tuple(voice.build_enrolment_takes(labels))))
    return load_profile()


@pytest.fixture
def _without_dictionary(monkeypatch, tmp_path):
    monkeypatch.setattr(dictionary, "get_dictionary_path", lambda: tmp_path / "missing")


def test_command_adds_lists_and_removes_words(run_barkpad):
    result = run_barkpad("words", "add", "NORTH", "bay two", "tree")
    assert result.stdout.endswith("Spelled words: NORTH, bay two, tree.\n")
    assert "'tree' sounds too close to 'three'" in result.stderr
    assert run_barkpad("words", "remove", "north", "Tree").returncode == 0
    assert json.loads(run_barkpad("words", "list", "--json").stdout) == {
        "words": {"bay two": ["B EY T UW"]},
        "built_in": True,
    }


def test_running_daemon_hears_added_word(start_daemon, usb_microphone, run_barkpad):
    daemon = start_daemon()
    daemon.wait_for_event("state", state="listening")
    assert run_barkpad("words", "add", "WINDOW").returncode == 0
    usb_microphone.say(["window"])
    daemon.wait_for_event("key", key="WINDOW")


def test_words_survive_enrolment_undo_and_import():
    library = Library()
    library.add_words(["NORTH"])
    profile = enrol_labels(["hello"])
    library.remove_words(["NORTH"])
    assert library.undo()["words"] == ["NORTH"]
    assert library.import_profile(profile, "ann")["words"] == ["NORTH"]
    assert library.export("ann")["profile"].extends_built_in
    assert library.undo()["keys"] == []
    assert library.import_profile(load_profile(), "bob")["words"] == ["NORTH"]
    with pytest.raises(InputError, match="--replace"):
        library.import_profile(profile)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["for"], "'for' sounds the same as 'four'"),
        (["center"], "'center' sounds too close to 'enter'"),
        (["left", "lift"], "'lift' sounds too close to 'left'"),
        (["Seven"], "already the key '7'"),
        (["pallet", "Pallet"], "already the key 'pallet'"),
    ],
)
def test_confusable_word_gives_warning(words, expected):
    (warning,) = Library().add_words(words)["warnings"]
    assert expected in warning


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        *((word, "cannot pronounce") for word in ("qzxv", "bay 12", "1.5", "c++", "北", "?", ".*")),
        *((word, "could change a number") for word in ("twenty one", "4 2", "ignore")),
        ("international " * 3, "over 24 phones"),
        (" ", "cannot name a key"),
    ],
)
def test_invalid_word_saves_nothing(word, expected):
    with pytest.raises(InputError, match=expected):
        Library().add_words(["north", word])
    assert not store.exists(Library().get_profile_path())


def test_dictionary_accepts_text_as_typed():
    found = dictionary.find_pronunciations(["Bay-2", "bay two", "Café", "don’t", "route", "'bout"])
    assert found["Bay-2"] == found["bay two"] == (("B", "EY", "T", "UW"),)
    assert len(found["route"]) == 2
    assert all(found.values())


def test_stored_words_need_no_dictionary(request):
    Library().add_words(["window"])
    request.getfixturevalue("_without_dictionary")
    recogniser = create_recogniser([load_profile()], "normal", None)
    assert recogniser.recognise(voice.load_word_clips("window")[5]).key == "window"
    assert len(dictionary.spell_words(["yes", "no"])) == 2
    with pytest.raises(BarkpadError, match="install"):
        Library().add_words(["north"])


def test_built_in_words_stay_until_enrolment_is_full():
    assert {"hello", "9", "twenty"} <= set(list_key_labels(enrol_labels(["hello", "0", "1"])))
    assert list_key_labels(enrol_labels("234")) == [*"01234", "hello"]
    assert Library().get_profile_path().read_bytes().startswith(b"barkpad profile 1\n")
    Library().remove(["0", "1"])
    assert not enrol_labels(["thanks"]).uses_built_in_words
    Library().set_built_in_words(True)
    assert "9" in list_key_labels(load_profile())


def test_format_1_profile_gains_no_built_in_words():
    voice.write_profile(Library().get_profile_path(), ["hello", "thanks"])
    Library().add_words(["banana", "window"])
    recogniser = create_recogniser([enrol_labels(["window"])], "normal", None)
    assert recogniser.labels == ["hello", "thanks", "window", "banana"]


def test_listed_built_in_labels_are_the_recognisers():
    assert list_key_labels(Profile()) == create_recogniser([], "normal", None).labels


def test_unknown_phone_in_a_file_is_damage(tmp_path):
    (word,) = dictionary.spell_words(["north"])
    with pytest.raises(InputError, match="damaged"):
        store.save(tmp_path / "p", Profile((), None, (word._replace(pronunciations=(("Q",),)),)))
