import json
import tracemalloc

import numpy as np
import pytest

from barkpad import dtw
from barkpad.audio.clip import Clip
from barkpad.audio.files import read_clip
from barkpad.harness.spotting import spot
from barkpad.recognition.classic import compute_classic_frames
from helpers import voice

SPOKEN = "7" + "305771842796" + "7"
GAP_S = 0.3


def get_word_times(label, spoken=SPOKEN):
    """Return the start and end, in seconds, of each occurrence of `label` in the recording."""
    bounds = [
        voice.render_speech(spoken[:count], gap_s=GAP_S, margin_s=0).duration_s
        for count in range(1, 15)
    ]
    starts = [0, *(end + GAP_S for end in bounds)]
    return [(starts[index], bounds[index]) for index, word in enumerate(spoken) if word == label]


@pytest.fixture
def seven(voice_directory):
    return voice_directory / "7_0.wav"


@pytest.fixture
def recording(tmp_path):
    return voice.write_speech(tmp_path / "long.flac", SPOKEN, rate=44100, gap_s=GAP_S, margin_s=0)


def test_align_distance_is_smaller_for_same_word(run_barkpad, voice_directory, seven):
    same, other = (
        json.loads(run_barkpad("align", seven, voice_directory / name, "--json").stdout)
        for name in ("7_1.wav", "4_1.wav")
    )
    assert same["distance"] < other["distance"]
    assert (same["path"][0], same["path"][-1]) == ([0, 0], [n - 1 for n in same["frames"]])


def test_align_passes_dtw_options(run_barkpad, seven, recording):
    options = "--features classic --steps type1 --free-begin --free-end --metric sqeuclidean"
    result = json.loads(run_barkpad("align", seven, recording, "--json", *options.split()).stdout)
    frames = (compute_classic_frames(read_clip(path)) for path in (seven, recording))
    rules = {"steps": "type1", "free_begin": True, "free_end": True, "metric": "sqeuclidean"}
    assert result["distance"] == pytest.approx(dtw.distance(*frames, **rules))


def test_align_writes_plots(run_barkpad, voice_directory, seven, tmp_path):
    pytest.importorskip("matplotlib")
    path, bridge, bridge_3d = (tmp_path / name for name in ("a.png", "b.SVG", "c.pdf"))
    plot_options = "--plot", path, "--bridge", bridge, "--bridge-3d", bridge_3d
    process = run_barkpad(
        "align", seven, voice_directory / "7_1.wav", "--window", "parallelogram", *plot_options
    )
    assert "of the table was computed" in process.stdout
    assert [file.read_bytes()[1:4] for file in (path, bridge, bridge_3d)] == [
        b"PNG",
        b"?xm",
        b"PDF",
    ]


def test_classic_energies_plot_shows_compared_frames(seven):
    pytest.importorskip("matplotlib")
    from barkpad.harness.energies import plot_energies

    clip = read_clip(seven)
    image = plot_energies([clip], ["seven"], "linear").axes[0].images[0]
    np.testing.assert_array_equal(image.get_array().T, compute_classic_frames(clip, "linear"))


def test_align_explains_missing_path(run_barkpad, seven, recording):
    process = run_barkpad("align", seven, recording, "--whole", "--steps", "type1")
    assert process.returncode == 2
    assert "slope between 1/2 and 2" in process.stderr


@pytest.mark.parametrize("by_key", [False, True])
def test_spot_finds_every_occurrence_and_no_other(
    run_barkpad, seven, digits_profile, recording, by_key
):
    word = ("7", "--profile", digits_profile) if by_key else (seven,)
    process = run_barkpad("spot", *word, "-", "--json", input=recording.read_bytes())
    hits = [json.loads(line) for line in process.stdout.splitlines()]
    np.testing.assert_allclose(
        [(hit["start"], hit["end"]) for hit in hits], get_word_times("7"), atol=0.2
    )


def test_spot_has_no_false_hits(run_barkpad, seven, tmp_path):
    silence = voice.write_clip(tmp_path / "silence.wav", Clip(np.zeros(16000, np.float32), 16000))
    others = voice.write_speech(tmp_path / "others.wav", ["banana", "4", "2", "window"])
    for recording in (silence, others):
        process = run_barkpad("spot", seven, recording)
        assert (process.returncode, process.stdout) == (0, "")
    assert "holds no speech" in run_barkpad("spot", silence, others).stderr


def test_spot_memory_is_bounded():
    word, block = voice.build_enrolment_takes("7")[0].clip, voice.render_speech("172").samples
    tracemalloc.start()
    hits = sum(1 for _ in spot([word], (block for _ in range(100)), voice.RATE))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert hits == 100
    assert peak_bytes < 100 * block.nbytes / 4
