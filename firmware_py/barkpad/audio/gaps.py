"""Detects audio that is missing from a compressed stream, at the position where it is missing.

FFmpeg resynchronises after damage without an error, which would join the words on either side.
"""

import math
import re
import zlib
from typing import Any, BinaryIO

# Above timestamp jitter and above one undecodable frame; far below the duration of a word.
MIN_GAP_S = 0.075

_CLOCK_TOLERANCE = 0.01  # timestamps from a wall clock drift against the sample count
_MIN_BYTES_PER_S = 500  # 4 kbit/s, below any usable speech encoding
_ZERO_BASED_FORMATS = ("flac", "matroska,webm")
_UNKNOWN_GAP_S = 1.0  # reported when the duration cannot be measured; it could hold a word
_LENGTH_HEADER_BYTES = 576  # LAME's largest in a variable-rate MP3: 128 kbit/s at 32 kHz
_MP3_LENGTH_HEADER = re.compile(rb"Xing|Info|VBRI")
_XING_BYTE_COUNT = re.compile(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f]....(....)", re.DOTALL)
_OGG_HEADER_BYTES = 27
_REVERSED_BITS = bytes(int(f"{value:08b}"[::-1], 2) for value in range(256))


class GapDetector:
    """Compares each frame's timestamp with the end of the previous frame.

    Add each packet in turn, and call `measure_gap` for each frame that it decodes to.
    """

    def __init__(self, container: Any, source: BinaryIO) -> None:
        self._container = container
        self._source = source
        self._next_start_s: float | None = None
        self._missing_s = 0.0
        self._is_first_packet = True

    def add_packet(self, packet: Any) -> None:
        """Account for a packet that decoded without an error."""
        self._check_first_packet(packet)

    def add_undecodable_packet(self, packet: Any) -> None:
        """Account for a packet that the decoder rejected."""
        self._check_first_packet(packet)
        if self._next_start_s is None and packet.pts is not None:
            # An encoder's priming samples have negative timestamps.
            self._next_start_s = max(float(packet.pts * packet.time_base), 0.0)

    def measure_gap(self, start_s: float | None, duration_s: float) -> float:
        """Return the seconds missing before a frame, or 0.0 if fewer than MIN_GAP_S are."""
        if start_s is None:
            start_s = self._next_start_s or 0.0
        elif self._next_start_s is not None:
            self._add_timestamp_jump(start_s - self._next_start_s)
        self._next_start_s = start_s + duration_s
        if (missing_s := self._missing_s) > MIN_GAP_S:
            self._missing_s = 0.0
            return missing_s
        decayed_s = max(abs(missing_s) - _CLOCK_TOLERANCE * duration_s, 0.0)
        self._missing_s = math.copysign(decayed_s, missing_s)
        return 0.0

    def is_length_estimated(self) -> bool:
        """Whether FFmpeg has replaced the file's stated length with an estimate from its size."""
        return False

    def _check_first_packet(self, packet: Any) -> None:
        """Count the time before the first packet as missing, in a format that starts at 0."""
        if not self._is_first_packet or packet.pts is None:
            return
        self._is_first_packet = False
        container, start_s = self._container, float(packet.pts * packet.time_base)
        if container.format.name not in _ZERO_BASED_FORMATS:
            return
        if len(container.streams) > 1 and container.format.name != "flac":
            start_s = (container.start_time or 0) / 1e6  # audio may start after video
        # A capture of a live stream also starts late, but has no bytes for the time before.
        if 0 < start_s * _MIN_BYTES_PER_S < (packet.pos or 0) + packet.size:
            self._missing_s = start_s

    def _add_timestamp_jump(self, jump_s: float) -> None:
        # Jitter cancels out. A large negative jump is the start of an appended recording.
        if jump_s > -2 * MIN_GAP_S:
            self._missing_s = max(self._missing_s + jump_s, -MIN_GAP_S)

    def _read_at(self, offset: int, byte_count: int) -> bytes:
        """Read from the source without moving the demuxer's file position."""
        position = self._source.tell()
        self._source.seek(offset)
        data = self._source.read(byte_count)
        self._source.seek(position)
        return data


class RawStreamGapDetector(GapDetector):
    """MP3, ADTS and AC-3 store no timestamps, so any bytes that are not audio or a tag are a gap.

    Their count does not give its duration: the bit rate varies, and more may have been removed.
    """

    def __init__(self, container: Any, source: BinaryIO) -> None:
        super().__init__(container, source)
        self._next_offset = 0

    def add_packet(self, packet: Any) -> None:
        if packet.pos is None or not packet.size:
            return
        frame_bytes = len(bytes(packet).lstrip(b"\0"))  # the MP3 decoder skips leading zeros
        end_offset = packet.pos + packet.size
        if (frame_offset := end_offset - frame_bytes) > self._next_offset:
            audio_offset = self._skip_tags(self._next_offset)
            # FFmpeg drops the first frame of a file, or after a tag, if it is partial or a header.
            allowed_bytes = 0
            if audio_offset == 0 or audio_offset > self._next_offset:
                allowed_bytes = frame_bytes + 1  # frames of one bit rate differ by a padding byte
                if _MP3_LENGTH_HEADER.search(self._read_at(audio_offset, 64)):
                    allowed_bytes = max(allowed_bytes, _LENGTH_HEADER_BYTES)
            if frame_offset > audio_offset + allowed_bytes:
                self._missing_s = _UNKNOWN_GAP_S
            self._next_offset = audio_offset
        self._next_offset = max(self._next_offset, end_offset)

    def is_length_estimated(self) -> bool:
        """It does so for joined MP3s: those over 1/16 larger than the first length header says."""
        audio_offset = self._skip_tags(0)
        byte_count = _XING_BYTE_COUNT.search(self._read_at(audio_offset, 64))
        stated_bytes = int.from_bytes(byte_count[1]) if byte_count else math.inf
        return self._next_offset - audio_offset > stated_bytes * 17 / 16

    def _add_timestamp_jump(self, jump_s: float) -> None:
        """Ignore it: FFmpeg derives these timestamps by counting packets."""

    def _skip_tags(self, offset: int) -> int:
        """Return the offset after any ID3v1, ID3v2 and APEv2 tags that start at `offset`."""
        while True:
            header = self._read_at(offset, 16)
            if header.startswith(b"TAG"):
                offset += 128
            elif header.startswith(b"ID3"):  # its size is four 7-bit digits
                digits = reversed(header[6:10])
                offset += 10 + sum(digit << 7 * index for index, digit in enumerate(digits))
            elif header.startswith(b"APETAGEX"):
                offset += 32 + int.from_bytes(header[12:16], "little")
            else:
                return offset


class OggGapDetector(GapDetector):
    """Also verifies each page's checksum and sequence number.

    Timestamps alone miss damage at the start or between chained streams, and FFmpeg can apply
    a jump one page late.
    """

    def __init__(self, container: Any, source: BinaryIO) -> None:
        super().__init__(container, source)
        self._next_offset = 0
        self._next_sequence_numbers: dict[bytes, int] = {}  # by stream serial number
        self._is_jump_expected = False

    def add_packet(self, packet: Any) -> None:
        if packet.pos is not None and not self._verify_pages(packet.pos):
            self._missing_s = _UNKNOWN_GAP_S
            self._is_jump_expected = True

    def _add_timestamp_jump(self, jump_s: float) -> None:
        if self._is_jump_expected and jump_s > MIN_GAP_S:  # this gap is already counted
            self._is_jump_expected = False
        else:
            super()._add_timestamp_jump(jump_s)

    def _verify_pages(self, last_offset: int) -> bool:
        """Return whether all unverified pages, up to the one at `last_offset`, are intact."""
        is_intact = True
        while self._next_offset <= last_offset:
            if not (page := self._read_page(self._next_offset)):
                if self._next_offset == last_offset:
                    break
                # Bytes before the first page are a tag.
                is_intact &= self._next_offset == 0
                self._next_offset = last_offset
                continue
            serial_number, sequence_number = page[14:18], int.from_bytes(page[18:22], "little")
            expected_number = self._next_sequence_numbers.pop(serial_number, sequence_number)
            is_intact &= sequence_number <= expected_number
            if any(page[6:14]):  # not after a header page: a capture of a live stream starts late
                self._next_sequence_numbers[serial_number] = sequence_number + 1
            self._next_offset += len(page)
        return is_intact

    def _read_page(self, offset: int) -> bytes | None:
        """Return the page at `offset`, or None if it is absent or fails its checksum."""
        header = self._read_at(offset, _OGG_HEADER_BYTES + 255)
        if not header.startswith(b"OggS") or len(header) < _OGG_HEADER_BYTES:
            return None
        segment_sizes = header[_OGG_HEADER_BYTES:][: header[_OGG_HEADER_BYTES - 1]]
        page = self._read_at(offset, _OGG_HEADER_BYTES + len(segment_sizes) + sum(segment_sizes))
        # Ogg's CRC-32 is zlib's with the bit order reversed and without the inversions.
        message = (page[:22] + bytes(4) + page[26:]).translate(_REVERSED_BITS)
        checksum = zlib.crc32(message, 0xFFFFFFFF) ^ 0xFFFFFFFF
        return page if checksum.to_bytes(4).translate(_REVERSED_BITS) == page[22:26] else None


def create_gap_detector(container: Any, source: BinaryIO) -> GapDetector:
    """`container` is the PyAV container that reads the seekable `source`."""
    if container.format.name in ("aac", "ac3", "eac3", "mp3"):
        return RawStreamGapDetector(container, source)
    if container.format.name == "ogg":
        return OggGapDetector(container, source)
    return GapDetector(container, source)
