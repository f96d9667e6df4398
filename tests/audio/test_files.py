"""Decoding of real-world recordings, intact and malformed."""

import os
import random
import struct
import threading
from pathlib import Path

import numpy as np
import pytest
import soundfile

from barkpad.audio import decode
from barkpad.audio.files import open_stream, read_clip
from barkpad.errors import InputError
from barkpad.events import Key
from barkpad.profiles import store
from barkpad.recognition.pipeline import RecognitionPipeline
from barkpad.recognition.recogniser import Recogniser
from helpers import voice
from helpers.encoding import encode_samples

DIGITS = "0472"
SPEECH = voice.render_speech(DIGITS)
FORMATS = ["wav", "flac", "ogg", "mp3", "aiff", "au"]


@pytest.fixture(scope="module")
def recognise_file():
    digits = Recogniser(voice.build_enrolment_takes())

    def recognise(path, recogniser=digits):
        with open_stream(path) as stream:
            pipeline = RecognitionPipeline(recogniser, stream.rate)
            events = [event for block in stream for event in pipeline.feed(block)]
        return "".join(event.key for event in events + pipeline.flush() if isinstance(event, Key))

    return recognise


@pytest.fixture
def pipe(tmp_path):
    """Make a named pipe, and write the chunks into it as they come."""

    def make(chunks):
        def write():
            with open(path, "wb", buffering=0) as end:
                try:
                    for chunk in chunks:
                        end.write(chunk)
                except BrokenPipeError:
                    pass

        path = tmp_path / "pipe"
        os.mkfifo(path)
        threading.Thread(target=write, daemon=True).start()
        return path

    return make


def build_wav_header(data_bytes, riff_bytes=None):
    riff_bytes = min(data_bytes + 36, 2**32 - 1) if riff_bytes is None else riff_bytes
    format_chunk = struct.pack("<IHHIIHH", 16, 1, 1, 16_000, 32_000, 2, 16)
    return struct.pack(
        "<4sI8s20s4sI", b"RIFF", riff_bytes, b"WAVEfmt ", format_chunk, b"data", data_bytes
    )


PCM = np.round(SPEECH.samples * 32768).astype("<i2").tobytes()


@pytest.mark.parametrize(
    ("name", "subtype", "rate"),
    [
        ("a.wav", "PCM_U8", 8000),
        ("a.wav", "ULAW", 8000),
        ("a.wav", "PCM_16", 11025),
        ("a.wav", "IMA_ADPCM", 16000),
        ("a.wav", "MS_ADPCM", 22050),
        ("a.wav", "DOUBLE", 16000),
        ("a.wav", "PCM_24", 96000),
        ("a.wav", "PCM_32", 48000),
        ("a.wav", "FLOAT", 32000),
        ("a.flac", "PCM_24", 88200),
        ("a.ogg", "VORBIS", 22050),
        ("a.ogg", "OPUS", 48000),
        ("a.mp3", None, 44100),
        ("a.aiff", "PCM_16", 44100),
    ],
)
def test_all_formats_give_same_keys(tmp_path, recognise_file, name, subtype, rate):
    path = voice.write_clip(tmp_path / name, voice.render_speech(DIGITS, rate), subtype)
    assert recognise_file(path) == DIGITS


@pytest.mark.parametrize(
    "change",
    [
        lambda x: np.outer(x, [1, -1]),
        lambda x: np.outer(x, [0, 0, 0, 1, 0, 0]),
        lambda x: np.outer(x, [0, 0.03]) + 0.1,
        lambda x: np.c_[np.random.default_rng(0).normal(0, 0.1, len(x)), x],
        lambda x: np.c_[0.5 * np.sin(np.arange(len(x)) / 20), x, x, x],
        lambda x: voice.render_speech(DIGITS, 48_000, noise_db=None).samples,
        lambda x: voice.render_speech(DIGITS, 48_000, margin_s=0).samples,
        lambda x: voice.render_speech(DIGITS, 48_000, margin_s=0).samples + 0.1,
    ],
    ids=[
        "inverted",
        "six channels",
        "I2S",
        "hiss",
        "playback",
        "digital silence",
        "no margins",
        "no margins, offset",
    ],
)
def test_unusual_channel_layouts_and_margins_give_same_keys(tmp_path, recognise_file, change):
    soundfile.write(
        tmp_path / "a.wav", change(voice.render_speech(DIGITS, 48_000).samples), 48_000, "PCM_32"
    )
    assert recognise_file(tmp_path / "a.wav") == DIGITS


def test_format_is_detected_from_content(tmp_path):
    path = voice.write_clip(tmp_path / "a.flac", SPEECH).rename(tmp_path / "a.raw")
    np.testing.assert_allclose(read_clip(path).samples, SPEECH.samples, atol=1e-4)


def test_mp3_matches_reference_decoder(tmp_path):
    path = voice.write_clip(tmp_path / "a.mp3", voice.render_speech(DIGITS, 44_100))
    original, _ = soundfile.read(path, dtype="float32")
    np.testing.assert_allclose(read_clip(path).samples, original, atol=1e-5)


def test_mp3_without_length_header_is_read_completely(tmp_path):
    for order in (1, -1):  # so that a guess from its first frames is too short, then too long
        loud = np.random.default_rng(0).uniform(-0.9, 0.9, 44_100)
        soundfile.write(tmp_path / "a.mp3", np.append(loud, np.zeros(441_000))[::order], 44_100)
        data = (tmp_path / "a.mp3").read_bytes()
        second_frame = data.index(b"\xff\xfb", 100)  # the first holds the length
        (tmp_path / "a.mp3").write_bytes(data[second_frame:])
        assert read_clip(tmp_path / "a.mp3").duration_s == pytest.approx(11, abs=0.1)


def encode_speech(file_format, codec, samples=SPEECH.samples):
    return encode_samples(samples, file_format, codec)


def build_opus_without_end_flag():
    data = encode_speech("ogg", "libopus", np.append(SPEECH.samples, np.zeros(16_000, np.float32)))
    return data[: data.rindex(b"OggS")]


def build_mp3_with_cover_art():
    png = (Path(__file__).parents[2] / "docs/dtw-path.png").read_bytes()
    picture = b"\0image/png\0\3\0" + png
    frame = b"APIC" + len(picture).to_bytes(4, "big") + b"\0\0" + picture
    size = bytes(len(frame) >> shift & 127 for shift in (21, 14, 7, 0))
    return (
        b"ID3\3\0\0" + size + frame + encode_speech("mp3", "libmp3lame") + b"TAG".ljust(128, b"\0")
    )


def build_aiff_with_latin_1_title():
    data = encode_speech("aiff", "pcm_s16be")
    return data[:12] + b"NAME\0\0\0\4caf\xe9" + data[12:]


def build_arecord_s24():
    low_bytes = (np.frombuffer(PCM, "<i2").astype("<i4") << 8 & 0xFFFFFF).tobytes()
    header = bytearray(build_wav_header(len(low_bytes)))
    struct.pack_into("<IHH", header, 28, 64_000, 4, 24)
    return header + low_bytes


HALF = len(SPEECH.samples) // 2
RECORDER_VARIANTS = {
    "voice memo": lambda: encode_speech("ipod", "aac"),
    "browser": lambda: encode_speech("webm", "libopus"),
    "no end flag": build_opus_without_end_flag,
    "paused and resumed": lambda: b"".join(
        encode_speech("ogg", "libopus", part) for part in np.split(SPEECH.samples, [HALF])
    ),
    "joined MP3s": lambda: b"".join(
        encode_speech("mp3", "libmp3lame", part) for part in np.split(SPEECH.samples, [HALF])
    ),
    "MP3 in a WAV": lambda: encode_speech("wav", "libmp3lame"),
    "a Latin-1 tag": build_aiff_with_latin_1_title,
    "cover art": build_mp3_with_cover_art,
    "length counts the header": lambda: build_wav_header(len(PCM) + 44) + PCM,
    "stale length": lambda: build_wav_header(2 * HALF) + PCM,
    "arecord S24_LE": build_arecord_s24,
}


@pytest.mark.parametrize("piped", [False, True], ids=["file", "pipe"])
@pytest.mark.parametrize("variant", RECORDER_VARIANTS)
def test_recorder_variants_give_same_keys(tmp_path, pipe, recognise_file, variant, piped):
    data = RECORDER_VARIANTS[variant]()
    (tmp_path / "a.wav").write_bytes(data)
    assert recognise_file(pipe([data]) if piped else tmp_path / "a.wav") == DIGITS


def test_shared_files_give_expected_number(tmp_path, run_barkpad, recognise_file):
    shared = Path(__file__).parents[3] / "shared"
    if not shared.is_dir():
        pytest.skip("needs ../shared")
    (tmp_path / "takes").mkdir()
    for take in (shared / "data/dev/words/english/jackson").glob("*_0[0-3].*"):
        (tmp_path / "takes" / take.name).symlink_to(take)
    profile = tmp_path / "profile"
    assert run_barkpad("enroll", "--from", tmp_path / "takes", "--profile", profile).returncode == 0
    recogniser = Recogniser(store.load(profile).takes)
    for path in (shared / "cases/files").iterdir():
        assert recognise_file(path, recogniser) == "4729", path.name


@pytest.mark.parametrize(
    ("data", "expected_message"),
    [
        (lambda: (build_wav_header(len(PCM)) + PCM) * 2, "several WAV files"),
        (lambda: encode_speech("ipod", "aac")[:20_000], "is damaged"),
        (lambda: encode_speech("webm", "libopus")[:9000], "cut short"),
        (lambda: b"ffconcat version 1.0\nfile other.wav\n", "not audio"),
    ],
    ids=["joined WAVs", "half a memo", "half a WebM", "playlist"],
)
def test_incomplete_or_unsupported_file_raises(tmp_path, monkeypatch, data, expected_message):
    monkeypatch.chdir(voice.write_clip(tmp_path / "other.wav", SPEECH).parent)
    (tmp_path / "odd").write_bytes(data())
    with pytest.raises(InputError, match=f"odd .*{expected_message}"):
        read_clip("odd")


@pytest.mark.parametrize("file_format", ["flac", "ogg"])
def test_missing_middle_raises(tmp_path, file_format):
    path = voice.write_clip(tmp_path / f"a.{file_format}", voice.render_speech(DIGITS * 2))
    data = path.read_bytes()
    path.write_bytes(data[: len(data) * 2 // 5] + data[len(data) * 3 // 5 :])
    with pytest.raises(InputError, match="cut short or damaged"):
        read_clip(path)


def test_explicit_channel_is_read(tmp_path, recognise_file):
    other = voice.render_speech("9999").samples[: len(SPEECH.samples)]
    both = np.stack([SPEECH.samples[: len(other)], other], axis=1)
    soundfile.write(tmp_path / "a.wav", both, SPEECH.rate, "FLOAT")
    for number in (1, 2):
        samples = read_clip(tmp_path / "a.wav", channel=number).samples
        np.testing.assert_array_equal(samples, both[:, number - 1])
    with pytest.raises(InputError, match="no channel 3, only 2"):
        read_clip(tmp_path / "a.wav", channel=3)


@pytest.mark.parametrize("piped", [False, True], ids=["file", "pipe"])
@pytest.mark.parametrize("declared_bytes", [0, 0x7FFFF000, 0x80000000, 0xFFFFFFFF])
def test_wav_with_placeholder_length_is_read_to_end(tmp_path, pipe, declared_bytes, piped):
    data = build_wav_header(declared_bytes) + PCM + b"\0"
    (tmp_path / "a.wav").write_bytes(data)
    clip = read_clip(pipe([data[:7], data[7:101], data[101:]]) if piped else tmp_path / "a.wav")
    np.testing.assert_allclose(clip.samples, SPEECH.samples, atol=1e-4)


def test_piped_wav_is_streamed(pipe):
    received = threading.Semaphore(0)

    def generate_chunks():
        yield build_wav_header(0x80000000)
        for start in range(0, 3200, 320):
            yield PCM[start : start + 320]
            assert received.acquire(timeout=10)

    with open_stream(pipe(generate_chunks())) as stream:
        sizes = [(len(block), received.release())[0] for block in stream]
    assert sizes == [160] * 10


@pytest.mark.parametrize(
    ("file_format", "subtype"),
    [("WAVEX", "PCM_24"), ("WAV", "FLOAT"), ("WAV", "ULAW"), ("WAV", "IMA_ADPCM")]
    + [(file_format, None) for file_format in FORMATS],
)
def test_pipe_and_file_give_same_samples(tmp_path, pipe, file_format, subtype):
    path = tmp_path / "a"
    soundfile.write(
        path, np.outer(SPEECH.samples, [0, 1]), SPEECH.rate, subtype, format=file_format
    )
    piped = read_clip(pipe([path.read_bytes()]))
    np.testing.assert_array_equal(piped.samples, read_clip(path).samples)


def test_trailing_tags_are_not_decoded_as_audio(pipe):
    clip = read_clip(pipe([build_wav_header(len(PCM)), PCM, b"LIST\4\0\0\0INFO"]))
    assert len(clip.samples) == len(SPEECH.samples)


@pytest.mark.parametrize(
    ("start", "expected_message"), [(b"", "not audio"), (b"ID3", "over 1 MiB")]
)
def test_endless_non_wav_pipe_is_rejected(pipe, monkeypatch, start, expected_message):
    monkeypatch.setattr(decode, "MAX_PIPED_BYTES", 1 << 20)
    with pytest.raises(InputError, match=expected_message):
        read_clip(pipe(iter(lambda: start + PCM, None)))


@pytest.mark.parametrize(
    "file_format", [file_format for file_format in FORMATS if file_format != "ogg"]
)
def test_truncated_file_raises(tmp_path, file_format):
    path = voice.write_clip(tmp_path / f"half.{file_format}", SPEECH)
    os.truncate(path, int(path.stat().st_size * 0.6))
    with pytest.raises(InputError, match=f"half.{file_format} is cut short"):
        read_clip(path)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"", "is empty"),
        (build_wav_header(0), "is empty"),
        (build_wav_header(1000), "is empty"),
        (build_wav_header(1000)[:30], "is not audio"),
        (b"Remember to record seven again.\n", "is not audio"),
    ],
)
def test_file_without_audio_raises(tmp_path, content, expected_message):
    (tmp_path / "odd.wav").write_bytes(content)
    with pytest.raises(InputError, match=f"odd.wav {expected_message}"):
        read_clip(tmp_path / "odd.wav")


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e30])
def test_non_finite_or_huge_samples_raise(tmp_path, value):
    soundfile.write(tmp_path / "odd.wav", [0.0, value, 0.0], 16_000, "FLOAT")
    with pytest.raises(InputError, match=r"odd\.wav holds NaN"):
        read_clip(tmp_path / "odd.wav")


def test_bad_path_rate_or_duration_raises(tmp_path):
    soundfile.write(tmp_path / "low.wav", np.zeros(100), 4000)
    voice.write_clip(tmp_path / "long.wav", SPEECH)
    for name, expected_message in [
        ("gone\x1b.wav", r"gone\?.wav: No such file"),
        (".", "Is a directory"),
        ("low.wav", "4000 Hz"),
        ("long.wav", "longer than 2 s"),
    ]:
        with pytest.raises(InputError, match=expected_message):
            read_clip(tmp_path / name, max_s=2)


@pytest.mark.parametrize("file_format", FORMATS)
def test_fuzzed_header_decodes_or_raises_without_descriptor_leak(tmp_path, file_format):
    path = voice.write_clip(tmp_path / f"a.{file_format}", voice.load_word_clips("7")[0])
    original, rng, error_count = path.read_bytes(), random.Random(0), 0
    descriptors = len(os.listdir("/proc/self/fd"))
    for _ in range(150):
        data = bytearray(original)
        for _ in range(3):
            data[rng.randrange(60)] = rng.choice([0, 1, 255, rng.randrange(256)])
        path.write_bytes(data)
        try:
            assert np.isfinite(read_clip(path, max_s=30).samples).all()
        except InputError:
            error_count += 1
    assert error_count
    assert len(os.listdir("/proc/self/fd")) == descriptors
