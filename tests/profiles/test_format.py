"""The profile format: round trips, limits and malformed input."""

import io
import json
import pickle
import random
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from barkpad.audio.clip import Clip
from barkpad.errors import InputError
from barkpad.profiles import profile as limits
from barkpad.profiles import profile_format, store
from barkpad.profiles.profile import Profile, parse_label
from barkpad.recognition.recogniser import Recogniser
from barkpad.recognition.takes import Take
from barkpad.recognition.validation import check_quality
from barkpad.spill_buffer import SpillBuffer
from helpers import voice

# Never regenerate this file: it stands for every profile that format 1 ever saved.
FORMAT_1 = Path(__file__).with_name("format-1.profile")
SHORT_CLIP = Clip(np.ones(10, np.float32), 8000)
ENTRY = {"label": "1", "name": "a", "rate": 8000, "samples": 2}


def encode(profile):
    return b"".join(profile_format.Encoding(profile))


def decode(data, source):
    return profile_format.decode(SpillBuffer(io.BytesIO(data)), source)


def round_trip(clip):
    return decode(encode(Profile((Take("1", clip, "a"),))), "it").takes[0].clip


def append_checksum(body):
    return bytes(body) + zlib.crc32(body).to_bytes(4, "little")


def build_file(manifest, audio=bytes(8)):
    return append_checksum(b"barkpad profile 1\n" + json.dumps(manifest).encode() + b"\n" + audio)


def can_decode(data):
    """A file that decodes must encode again. Any other must raise InputError."""
    try:
        profile = decode(data, "it")
    except InputError:
        return False
    assert decode(encode(profile), "it").labels == profile.labels
    return True


def test_format_1_profile_loads():
    profile = store.load(FORMAT_1)
    assert profile.microphone == "Synthetic voice"
    assert [(take.label, take.name, take.clip.rate) for take in profile.takes] == [
        ("2", "2_0.wav", 8000),
        ("2", "2_1.wav", 8000),
        ("tör", "4_0.wav", 16000),
    ]
    recogniser = Recogniser(profile.takes)
    assert [recogniser.recognise(t.clip).best for t in voice.build_test_takes("24")[::6]] == [
        "2",
        "tör",
    ]


def test_quiet_take_with_dc_offset_round_trips_exactly():
    quiet = voice.load_word_clips("6")[0].samples * np.float32(1e-3) + np.float32(0.1)
    np.testing.assert_array_equal(round_trip(Clip(quiet, 16_000)).samples, quiet)


@pytest.mark.parametrize(("rate", "kept_rate"), [(8000, 8000), (11025, 11025), (48000, 16000)])
def test_storage_rate_is_capped_and_clipping_stays_detectable(rate, kept_rate):
    clean = voice.render_speech("5", rate, margin_s=0.3)
    clipped = round_trip(Clip(np.clip(clean.samples * 20, -1, 1), rate))
    assert clipped.rate == kept_rate
    assert (check_quality(round_trip(clean)), check_quality(clipped)) == (None, "clipped")


def test_loading_needs_no_audio_file_library():
    script = (
        "import sys, pathlib; from barkpad.profiles import store\n"
        "store.load(pathlib.Path(sys.argv[1])); sys.exit('soundfile' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, FORMAT_1], check=True)


@pytest.mark.parametrize(
    "label", ['"', "<b>[red]", "../a/b", "=1+1", "٧", "नौ", "می\u200cرو", "a b"]
)
def test_special_characters_in_labels_round_trip(label):
    assert decode(encode(Profile((Take(label, SHORT_CLIP, "a"),))), "it").labels == [label]


def test_parse_label_normalises_case_space_and_unicode():
    assert [parse_label(text) for text in ("Enter", " 7 ", "fu\u0308nf")] == ["enter", "7", "fünf"]


def test_profile_at_limits_loads():
    takes = (Take(str(n % limits.MAX_KEYS), SHORT_CLIP, "é" * 999) for n in range(limits.MAX_TAKES))
    assert len(decode(encode(Profile(tuple(takes))), "it").takes) == limits.MAX_TAKES


@pytest.mark.parametrize(
    ("takes", "expected_message"),
    [
        ([Take("1", SHORT_CLIP, "a")] * 5001, "at most 5000 takes"),
        ([Take(str(n), SHORT_CLIP, "a") for n in range(501)], "at most 500 keys"),
        ([Take("1", Clip(np.zeros(480_000, np.float32), 16_000), "a")] * 140, "256 MiB"),
        ([Take("1", Clip(np.zeros(240_001, np.float32), 8000), "a")], "over 30 s"),
        ([Take("1", Clip(np.float32([0, np.nan]), 8000), "a")], "must be finite"),
        *[([Take(bad, SHORT_CLIP, "a")], "cannot name a key") for bad in ("", "x" * 65, "\x1b[2J")],
    ],
)
def test_profile_over_limit_is_not_saved(tmp_path, takes, expected_message):
    with pytest.raises(InputError, match=expected_message):
        store.save(tmp_path / "a", Profile(tuple(takes)))
    assert not list(tmp_path.iterdir())


def test_invalid_manifest_is_rejected():
    def build_one_take_file(audio=bytes(8), **changes):
        return build_file({"microphone": None, "takes": [ENTRY | changes]}, audio)

    assert can_decode(build_one_take_file())
    for data in [
        build_one_take_file(samples=2**60),
        build_one_take_file(samples=-2),
        build_one_take_file(rate=0),
        build_file({"microphone": None, "takes": [{"label": "1", "samples": 2}]}),
        build_one_take_file(label="\x1b[2J"),
        build_one_take_file(np.float32([0, np.nan]).tobytes()),
        build_one_take_file(bytes(4 * 240_001), samples=240_001),
        build_file({"microphone": None, "takes": [ENTRY] * 5001}, bytes(8 * 5001)),
        append_checksum(b"barkpad profile 1\n" + b"[" * 100_000 + b"\n"),
    ]:
        assert not can_decode(data)


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


@given(st.sampled_from([*ENTRY, "microphone", "takes"]), json_values)
def test_arbitrary_manifest_value_decodes_or_raises(field, value):
    manifest = {"microphone": None, "takes": [dict(ENTRY)]}
    (manifest if field in manifest else manifest["takes"][0])[field] = value
    can_decode(build_file(manifest))


@pytest.mark.parametrize("rounds", [3000, pytest.param(100_000, marks=pytest.mark.soak)])
def test_fuzzed_bytes_decode_or_raise(rounds):
    original = encode(Profile((Take("1", SHORT_CLIP, "a"), Take("ü", SHORT_CLIP, "b")), "usb"))
    rng, decoded_count = random.Random(0), 0
    for _ in range(rounds):
        body = bytearray(original[:-4])
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(body))
            replacement = rng.choice(
                [rng.randbytes(1), b"9", b"-", b"\n", b"\\ud800", b"1e999", b""]
            )
            body[at : at + rng.choice([0, 1, 1, 4])] = replacement
        assert body == original[:-4] or not can_decode(bytes(body) + original[-4:])
        decoded_count += can_decode(
            append_checksum(body)
        )  # a valid checksum, so that the later checks run
    assert 0 < decoded_count < rounds


def test_stored_clip_can_be_pickled():
    copy = pickle.loads(pickle.dumps(round_trip(SHORT_CLIP)))
    assert (copy.rate, copy.samples.tolist()) == (SHORT_CLIP.rate, SHORT_CLIP.samples.tolist())
