import pytest

from barkpad.errors import InputError
from barkpad.harness.corpus import find_speakers


def find_labels(directory, names, layout="auto"):
    for name in names.split():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
    speakers = find_speakers(directory, layout, pytest.fail)
    return {speaker.name: [label for label, _ in speaker.files] for speaker in speakers}


@pytest.mark.parametrize(
    "names",
    [
        "0_a.wav 1_b.WAV notes.txt .hidden.wav",
        "0/a.wav 1/b.flac",
        "0/take_1.wav 1/take_1.wav",
        "0_zero_1.wav 1_one_1.wav",
        "0_20240101_0930.wav 1_20240101_0931.wav",
    ],
)
def test_layouts_for_one_speaker(tmp_path, names):
    assert find_labels(tmp_path / "me", names) == {"me": ["0", "1"]}


@pytest.mark.parametrize(
    "names",
    [
        "0_ann_0.wav 1_ann_0.wav 0_bob_0.wav 1_bob_0.wav",
        "recordings/0_ann_0.wav recordings/1_ann_0.wav recordings/0_bob_0.wav "
        "recordings/1_bob_0.wav README.md",
        "ann/0_1.wav ann/1_1.wav bob/0_1.wav bob/1_1.wav",
        "ann/0/x.wav ann/1/x.wav bob/0/x.wav bob/1/x.wav",
    ],
)
def test_layouts_for_many_speakers(tmp_path, names):
    assert find_labels(tmp_path, names) == {"ann": ["0", "1"], "bob": ["0", "1"]}


def test_speakers_may_be_numbered_and_grouped(tmp_path):
    names = "ar/01/0_1.wav ar/01/1_1.wav en/01/0_1.wav en/01/1_1.wav"
    assert list(find_labels(tmp_path, names)) == ["ar/01", "en/01"]


def test_ambiguous_layout_requires_speakers_option(tmp_path):
    names = "ann/yes_1.wav ann/no_1.wav bob/yes_1.wav bob/no_1.wav"
    with pytest.raises(InputError, match="--speakers"):
        find_labels(tmp_path, names)
    assert find_labels(tmp_path, names, "many") == {"ann": ["no", "yes"], "bob": ["no", "yes"]}
    assert find_labels(tmp_path, names, "one") == {tmp_path.name: ["ann", "ann", "bob", "bob"]}


def test_takes_are_in_number_order(tmp_path):
    find_labels(tmp_path, "7_10.wav 7_2.wav")
    (speaker,) = find_speakers(tmp_path, "auto", pytest.fail)
    assert [path.name for _, path in speaker.files] == ["7_2.wav", "7_10.wav"]


def test_symlink_loop_terminates(tmp_path):
    (tmp_path / "again").symlink_to(tmp_path)
    with pytest.raises(InputError, match="no recordings"):
        find_speakers(tmp_path, "auto", pytest.fail)
