"""The real command, from a file to its keys."""

import json
import zlib

import pytest

from helpers import voice
from helpers.sounds import build_clip, get_word_samples

WORD_PAIRS = (0, 0), (0, 0.6), (0, 3), (-15, 1)  # the first word's level in dB, and the pause


def parse_json_lines(process):
    assert process.returncode == 0, process.stderr
    return [json.loads(line) for line in process.stdout.splitlines()]


def test_recognize_refuses_several_words(run_barkpad, digits_profile, tmp_path):
    clips = [
        build_clip(0.3, get_word_samples("2", db=db), gap_s, get_word_samples("7"), 0.3)
        for db, gap_s in WORD_PAIRS
    ]
    files = [voice.write_clip(tmp_path / f"{n}.wav", clip) for n, clip in enumerate(clips)]
    files.append(voice.write_speech(tmp_path / "alone.wav", "7"))
    *pair_results, single_result = parse_json_lines(
        run_barkpad("recognize", "--profile", digits_profile, "--json", *files)
    )
    assert len(pair_results) == len(WORD_PAIRS)
    assert {(result["key"], result["confidence"]) for result in pair_results} == {(None, 0)}
    assert single_result["key"] == "7"


def test_recognize_and_run_agree(run_barkpad, digits_profile, tmp_path):
    file = voice.write_speech(tmp_path / "a.wav", "5", noise_db=-35)
    (result,) = parse_json_lines(
        run_barkpad("recognize", "--profile", digits_profile, "--json", file)
    )
    events = parse_json_lines(
        run_barkpad("run", "--profile", digits_profile, "--json", "--input", file)
    )
    (key,) = (event for event in events if event["event"] == "key")
    assert key["key"] == result["key"] == "5"
    assert key["confidence"] == pytest.approx(result["confidence"], abs=0.02)


def test_recognize_uses_built_in_voice_without_profile(run_barkpad, tmp_path):
    (result,) = parse_json_lines(
        run_barkpad("recognize", "--json", voice.write_speech(tmp_path / "a.wav", "7"))
    )
    assert result["best"] == "7"


def encode_format_1_profile(takes):
    """This duplicates the format, so that a change to the package's writer cannot hide a break."""
    entries = [
        {"label": t.label, "name": t.name, "rate": t.clip.rate, "samples": len(t.clip.samples)}
        for t in takes
    ]
    head = b"barkpad profile 1\n" + json.dumps({"microphone": None, "takes": entries}).encode()
    body = head + b" " * (-(len(head) + 1) % 4) + b"\n"
    body += b"".join(take.clip.samples.astype("<f4").tobytes() for take in takes)
    return body + zlib.crc32(body).to_bytes(4, "little")


def test_format_1_profile_works_without_enrolling_again(run_barkpad, state_directory, tmp_path):
    # Keys that the built-in voice lacks, so that it cannot stand in for the profile.
    takes = [
        *voice.build_relabelled_takes("1", "banana"),
        *voice.build_relabelled_takes("2", "window"),
    ]
    saved = encode_format_1_profile([*takes, *voice.build_relabelled_takes("enter", "thanks")])
    (state_directory / "default.profile").write_bytes(saved)
    file = voice.write_speech(tmp_path / "a.wav", ["window", "banana", "window", "thanks"])
    events = parse_json_lines(run_barkpad("run", "--json", "--input", file))
    assert [event["text"] for event in events if event["event"] == "entry"] == ["212"]
    assert (state_directory / "default.profile").read_bytes() == saved
