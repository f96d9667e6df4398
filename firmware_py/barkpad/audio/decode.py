"""Decodes a file or pipe with PyAV. It is imported only when there is one to read."""

import io
import logging
import re
from collections.abc import Generator, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from barkpad.audio import wav_data
from barkpad.audio.clip import Samples
from barkpad.audio.gaps import create_gap_detector
from barkpad.errors import InputError
from barkpad.install_advice import require_optional_dependency

with require_optional_dependency("files", "Reading recordings needs PyAV"):
    import av

# PyAV 10 logs all of FFmpeg's diagnostics, which do not help a user.
logging.getLogger("libav").setLevel(logging.CRITICAL + 1)

MAX_PIPED_BYTES = 128 << 20  # for formats other than WAV, which are decoded once the pipe ends

_WAV_SIGNATURE = re.compile(rb"(?:RIFF|RF64)....WAVE", re.DOTALL)
# Formats that may begin with cover art or end with their index, so a prefix cannot be probed.
_DEFERRED_AUDIO_SIGNATURE = re.compile(rb"ID3|fLaC|OggS|....ftyp", re.DOTALL)
_SAMPLE_DTYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
_MAX_MP3_FRAME_BYTES = 1441
_MAX_MISSING_END_S = 0.15  # encoder padding or a tag read as a packet; shorter than a word
# Before 19, PyAV refuses a file whose tags are not UTF-8 unless it is given this; 19 refuses this.
_METADATA_OPTIONS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)


class DecodedPacket(NamedTuple):
    """`frames` is shaped (frames, channels), at `rate` Hz. `lost_s` is missing just before it."""

    rate: int
    frames: Samples
    lost_s: float = 0.0


def decode(source: io.BufferedReader, name: str) -> Generator[DecodedPacket, None, None]:
    """Yield the audio of `source`, one packet at a time. `name` identifies it in errors.

    If the file is truncated, InputError is raised after the audio that it does have.
    """
    if not (prefix := source.read(12)):
        raise InputError(f"{name} is empty. Record it again.")
    is_audio = False
    try:
        if _WAV_SIGNATURE.match(prefix):
            header, declared_bytes = wav_data.read_header(source)
            with _open_container(io.BytesIO(header)) as container:
                is_audio = True
                chunks = wav_data.read_data_chunk(source, declared_bytes, name)
                block_bytes = max(1, int.from_bytes(header[32:34], "little"))
                yield from _decode_wav(
                    container.streams.audio[0].codec_context, chunks, block_bytes
                )
        else:
            file = _make_seekable(prefix, source, name)
            with _open_with_packet_offsets(file) as container:
                is_audio = True
                yield from _decode_container(container, file)
    except InputError:
        raise
    except (av.FFmpegError, EOFError, OSError, ValueError) as error:
        raise InputError(
            f"{name} is cut short or damaged. Copy or record it again."
            if is_audio
            else f"{name} is not audio that barkpad can read, or is damaged. Use WAV, MP3 or M4A."
        ) from error


def _open_container(file: BinaryIO, **extra_options: str) -> Any:
    # With no protocols, a playlist can't open other files or the network.
    options = {"protocol_whitelist": "none", **extra_options}
    container = av.open(file, "r", container_options=options, **_METADATA_OPTIONS)
    if not (container.streams.audio and container.streams.audio[0].codec_context):
        container.close()
        raise ValueError
    return container


def _open_with_packet_offsets(file: BinaryIO) -> Any:
    """FFmpeg's ADTS parser renumbers `packet.pos`, which hides the bytes that were skipped."""
    container = _open_container(file)
    if container.format.name != "aac":
        return container
    container.close()
    file.seek(0)
    return _open_container(file, fflags="+noparse+nofillin")


def _make_seekable(prefix: bytes, source: io.BufferedReader, name: str) -> BinaryIO:
    """Return `source` from its start, buffering it if it is a pipe. `prefix` was already read."""
    if source.seekable():
        source.seek(0)
        return source
    prefix += source.read(1 << 18)
    if not _DEFERRED_AUDIO_SIGNATURE.match(prefix):
        _open_container(io.BytesIO(prefix)).close()  # reject an endless pipe of raw samples early
    buffer = io.BytesIO()
    buffer.write(prefix)
    while chunk := source.read1():
        buffer.write(chunk)
        if buffer.tell() > MAX_PIPED_BYTES:
            raise InputError(f"{name} is over {MAX_PIPED_BYTES >> 20} MiB. Pipe WAV, or name it.")
    buffer.seek(0)
    return buffer


def _decode_wav(codec: Any, chunks: Iterator[bytes], block_bytes: int) -> Iterator[DecodedPacket]:
    """Decode the data `chunks` with `codec`, in multiples of the WAV's `block_bytes`."""
    buffered = b""
    for chunk in chunks:
        aligned_bytes = len(buffered := buffered + chunk) // block_bytes * block_bytes
        data, buffered = buffered[:aligned_bytes], buffered[aligned_bytes:]
        if not data:
            continue
        if codec.name == "pcm_f24le":  # FFmpeg's wrong guess at `arecord -f S24_LE`
            values = np.frombuffer(data, "<i4").reshape(aligned_bytes // block_bytes, -1) << 8
            yield DecodedPacket(codec.sample_rate, _to_float32(values))
        else:
            for packet in codec.parse(data) if "mp3" in codec.name else [av.Packet(data)]:
                if "mp3" in codec.name and packet.size > _MAX_MP3_FRAME_BYTES:
                    raise ValueError  # it spans damaged frames, which the decoder may skip
                yield from (_convert_frame(frame, codec) for frame in codec.decode(packet))


def _decode_container(container: Any, file: BinaryIO) -> Iterator[DecodedPacket]:
    stream = container.streams.audio[0]
    codec, time_base_s = stream.codec_context, float(stream.time_base)
    if codec.name == "flac":  # by default a frame that fails its checksum is decoded as noise
        codec.options = {"err_detect": "crccheck+explode"}
    detector = create_gap_detector(container, file)
    end_s = max(0.0, (stream.start_time or 0) * time_base_s)
    undecodable_s = 0.0  # since the last frame
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.FFmpegError:
            detector.add_undecodable_packet(packet)
            undecodable_s += (packet.duration or 0) * time_base_s or _MAX_MISSING_END_S / 3
            continue
        detector.add_packet(packet)
        for frame in filter(lambda frame: frame.samples, frames):
            decoded = _convert_frame(frame, codec)
            duration_s = frame.samples / decoded.rate
            start_s = None if frame.pts is None else frame.pts * time_base_s
            lost_s = detector.measure_gap(start_s, duration_s)
            end_s, undecodable_s = end_s + lost_s + duration_s, 0.0
            yield decoded._replace(lost_s=lost_s)
    declared_s = (
        0.0 if detector.is_length_estimated() else _get_declared_duration_s(container, stream)
    )
    if max(undecodable_s, declared_s - end_s) > _MAX_MISSING_END_S:
        raise EOFError


def _get_declared_duration_s(container: Any, stream: Any) -> float:
    """Return the duration in the file's header, or 0 if FFmpeg only estimates one."""
    format_name = container.format.name
    if format_name == "matroska,webm" and len(container.streams) == 1:
        return float((container.duration or 0) / av.time_base)
    is_declared = format_name.startswith(("aiff", "au", "caf", "flac", "mov", "ogg"))
    if is_declared or (format_name == "mp3" and stream.start_time):  # set by a length header
        return float((stream.duration or 0) * stream.time_base)
    return 0.0


def _convert_frame(frame: Any, codec: Any) -> DecodedPacket:
    # PyAV 10 gives an empty layout when a decoder, such as Speex's, sets only a channel count.
    channels, sample_count = len(frame.layout.channels) or codec.channels, frame.samples
    if not (channels and frame.sample_rate):
        raise ValueError
    dtype = _SAMPLE_DTYPES[frame.format.name.removesuffix("p")]
    # Not `to_ndarray`: with eight channels or more, PyAV 10's reads planes that are not there.
    if frame.format.is_planar and channels > 1:
        planes = frame.planes[:channels]
        columns = np.stack([np.frombuffer(plane, dtype, sample_count) for plane in planes], axis=1)
    else:
        columns = np.frombuffer(frame.planes[0], dtype, sample_count * channels).reshape(
            sample_count, channels
        )
    return DecodedPacket(frame.sample_rate, _to_float32(columns))


def _to_float32(values: Any) -> Samples:
    """Convert PCM `values` of any dtype to float32 with full scale at 1.0."""
    if values.dtype.kind == "f":
        return np.asarray(values if values.itemsize == 4 else values.clip(-1e9, 1e9), np.float32)
    scaled: Samples = np.multiply(values, 2.0 ** (1 - 8 * values.itemsize), dtype=np.float32)
    return scaled - 1 if values.dtype.kind == "u" else scaled
