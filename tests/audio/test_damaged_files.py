"""A gap in a recording is lost audio at its position, for every reader of recordings."""

import io
import json
import re
from functools import cache
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from barkpad import VoiceKeypad
from barkpad.audio.files import open_stream, read_clip
from barkpad.cli.main import barkpad as barkpad_group
from barkpad.errors import InputError
from barkpad.events import Entry, Reason, Refusal
from helpers import voice
from helpers.device import filter_events
from helpers.encoding import encode_samples

FIRST_ENTRY = voice.render_speech([*"4721", "enter"]).samples
# A gap can also hide `enter`, so the second entry starts with `clear`.
TWO_ENTRIES = np.concatenate(
    [FIRST_ENTRY, voice.render_speech(["clear", *"58", "enter"], margin_s=2.5).samples],
    dtype=np.float32,
)
ENCODINGS = {
    "opus": ("ogg", "libopus"),
    "mp3": ("mp3", "libmp3lame"),
    "aac": ("adts", "aac"),
    "m4a": ("ipod", "aac"),
    "flac": ("flac", "flac"),
    "webm": ("webm", "libopus"),
}
each_format = pytest.mark.parametrize("file_format", ["ogg", *ENCODINGS])


@cache
def encode_recording(file_format, sample_count=None):
    samples = TWO_ENTRIES[:sample_count]
    if file_format in ENCODINGS:
        return encode_samples(samples, *ENCODINGS[file_format], b="48000")
    file = io.BytesIO()
    soundfile.write(file, samples, voice.RATE, format="OGG")
    return file.getvalue()


def find_offset(data, time_s):
    """Return the byte offset of the packet, or Ogg page, that holds the audio at `time_s`."""
    with av.open(io.BytesIO(data)) as container:
        return next(p.pos for p in container.demux() if p.pts * p.time_base >= time_s)


def write_damaged(path, data, offset, replacement=bytes(4096)):
    path.write_bytes(data[:offset] + replacement + data[offset + len(replacement) :])
    return path


def write_damaged_at(directory, file_format, time_s=2.2):
    """The default `time_s` is within the 7 of 4721."""
    data = encode_recording(file_format)
    return write_damaged(directory / f"damaged.{file_format}", data, find_offset(data, time_s) + 40)


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    path = tmp_path_factory.mktemp("profile") / "keypad.profile"
    return voice.write_profile(path, voice.DIGITS + voice.CONTROLS)


@each_format
def test_entry_with_gap_is_dropped_and_next_is_delivered(tmp_path, profile, file_format):
    path, events = write_damaged_at(tmp_path, file_format), []
    with (
        pytest.raises(InputError, match=f"damaged.{file_format} .*damaged"),
        VoiceKeypad(profile, input=path) as keypad,
    ):
        events.extend(keypad)
    assert [event.text for event in events if isinstance(event, Entry)] == ["58"]
    assert Reason.AUDIO_LOST in [event.reason for event in events if isinstance(event, Refusal)]


@each_format
def test_only_correct_audio_precedes_the_first_gap(tmp_path, file_format):
    data = encode_recording(file_format, len(FIRST_ENTRY))
    (tmp_path / "intact").write_bytes(data)
    expected = read_clip(tmp_path / "intact").samples
    random = np.random.default_rng(0)
    first_offset = find_offset(data, 0.0) + 40
    for offset in np.linspace(first_offset, len(data) * 0.6, 6, dtype=int):
        for replacement in (bytes(4096), random.bytes(4096)):
            path, blocks = write_damaged(tmp_path / "damaged", data, offset, replacement), []
            with pytest.raises(InputError, match="damaged"), open_stream(path) as stream:
                blocks.extend(stream)
            # The frame in which the damage starts may still decode.
            samples = np.concatenate([expected[:0], *blocks])[: -voice.RATE // 10]
            np.testing.assert_allclose(samples, expected[: len(samples)], atol=1e-3)


def test_gap_at_end_of_chained_ogg_stream_is_detected(tmp_path):
    part = encode_recording("opus", len(FIRST_ENTRY))
    path = write_damaged(tmp_path / "chained", part * 2, len(part) - 4096)
    with pytest.raises(InputError, match="audio is missing"):
        read_clip(path)


@pytest.mark.parametrize("file_format", ["mp3", "aac"])
def test_tags_between_joined_recordings_are_not_a_gap(tmp_path, file_format):
    part = encode_recording(file_format, len(FIRST_ENTRY))
    padded_id3v2 = b"ID3\3\0\0\0\0\x20\0" + bytes(4096)
    (tmp_path / "joined").write_bytes((padded_id3v2 + part) * 2 + b"TAG".ljust(128))
    expected_s = 2 * len(FIRST_ENTRY) / voice.RATE
    assert read_clip(tmp_path / "joined").duration_s == pytest.approx(expected_s, abs=0.3)


def test_timestamp_jitter_and_drift_are_not_a_gap(tmp_path):
    random = np.random.default_rng(0)
    with (
        av.open(io.BytesIO(encode_recording("webm"))) as source,
        av.open(str(tmp_path / "browser.webm"), "w") as target,
    ):
        stream = target.add_stream("libopus", 48_000, layout="mono")
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.pts = packet.dts = round(packet.pts * 1.007) + int(random.integers(15))
            packet.stream = stream
            target.mux(packet)
    expected_s = len(TWO_ENTRIES) / voice.RATE
    assert read_clip(tmp_path / "browser.webm").duration_s == pytest.approx(expected_s, abs=0.1)


def test_run_sends_no_shortened_number_from_a_pipe_and_exits_2(run_barkpad, tmp_path, profile):
    (tmp_path / "settings.toml").write_text(
        f'[outputs.command]\nrun = ["tee", "-a", "{tmp_path}/sent"]'
    )
    arguments = ["--profile", profile, "--config", tmp_path / "settings.toml", "--input", "-"]
    data = write_damaged_at(tmp_path, "aac").read_bytes()
    result = run_barkpad("run", "--json", *arguments, input=data)
    assert filter_events(map(json.loads, result.stdout.splitlines()), "entry", "text") == ["58"]
    assert (tmp_path / "sent").read_text() == "58\n"
    assert result.returncode == 2
    assert float(re.search(r"missing at (\S+) s", result.stderr)[1]) == pytest.approx(2.2, abs=0.2)


@pytest.mark.parametrize(
    "command",
    [
        "recognize --profile {profile} {damaged}",
        "spot --profile {profile} 4 {damaged}",
        "spot {damaged} {intact}",
        "align {intact} {damaged}",
        "enroll --profile {directory}/new.profile --from {directory}/takes",
    ],
)
def test_every_command_names_a_damaged_recording(tmp_path, profile, command, caplog):
    (tmp_path / "takes").mkdir()
    data = encode_recording("aac", 3 * voice.RATE)
    paths = {
        "damaged": write_damaged(tmp_path / "takes/4_0.aac", data, len(data) // 2),
        "intact": voice.write_clip(tmp_path / "intact.wav", voice.load_word_clips("4")[0]),
    }
    arguments = command.format(profile=profile, directory=tmp_path, **paths).split()
    result = CliRunner().invoke(barkpad_group, arguments)
    assert result.exit_code != 0
    assert "4_0.aac is cut short or damaged" in f"{result.output}{result.exception}{caplog.text}"


def test_speex_is_decoded():
    """`speexenc` made the file from the synthetic voice's first take of 7."""
    clip, expected = read_clip(Path(__file__).with_name("seven.spx")), voice.load_word_clips("7")[0]
    assert clip.duration_s == pytest.approx(expected.duration_s, abs=0.06)
    assert clip.samples.std() == pytest.approx(expected.samples.std(), rel=0.25)
