"""Reads recordings from files and pipes as mono blocks."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from barkpad.audio.channel_selector import ChannelSelector
from barkpad.audio.clip import MAX_RATE, MAX_SAMPLE, MIN_RATE, Clip, Samples
from barkpad.errors import InputError, escape_control_characters, translate_os_error

MAX_CLIP_S = 3600.0

_FILE_BLOCK_S = 5.0


class Block(NamedTuple):
    """`lost_s` of audio is missing just before `samples`; it is 0.0 if none is."""

    samples: Samples
    lost_s: float


@dataclass
class Recording:
    """An open recording at `rate` Hz. `read_s` is the duration that has been read so far.

    Iterating yields mono blocks, once. A decoding error or a gap raises InputError at its position.
    """

    name: str
    rate: int
    is_seekable: bool
    _selector: ChannelSelector
    _blocks: Iterator[Block]
    read_s: float = 0.0
    _first_gap_s: float | None = None

    def __iter__(self) -> Iterator[Samples]:
        for block in self.read_across_gaps():
            self.raise_if_damaged()
            yield block.samples

    def read_across_gaps(self) -> Iterator[Block]:
        """Yield mono blocks. The caller must handle `lost_s`, and then call `raise_if_damaged`."""
        for frames, lost_s in self._blocks:
            if lost_s:
                yield from self._flush_selector()
                if self._first_gap_s is None:
                    self._first_gap_s = self.read_s
            self.read_s += len(frames) / self.rate
            if len(samples := self._selector.feed(frames)) or lost_s:
                yield Block(samples, lost_s)
        yield from self._flush_selector()

    def raise_if_damaged(self) -> None:
        """Raise InputError if the audio that has been read has a gap."""
        if self._first_gap_s is not None:
            raise InputError(
                f"{self.name} is cut short or damaged: audio is missing at "
                f"{self._first_gap_s:.1f} s. Copy or record it again."
            )

    def read_prefix(self, min_duration_s: float) -> Clip:
        """Read to the end, or to the first block that passes `min_duration_s`."""
        blocks = []
        for block in self:
            blocks.append(block)
            if self.read_s > min_duration_s:
                break
        return Clip(np.concatenate(blocks), self.rate)

    def _flush_selector(self) -> Iterator[Block]:
        if len(samples := self._selector.flush()):
            yield Block(samples, 0.0)


@contextmanager
def open_stream(path: str | os.PathLike[str], channel: int | None = None) -> Iterator[Recording]:
    """Open a recording of any length, or standard input for "-". `channel` counts from 1."""
    from barkpad.audio.decode import decode

    is_stdin = os.fspath(path) == "-"
    name = "standard input" if is_stdin else escape_control_characters(os.fspath(path))
    with ExitStack() as stack:
        with translate_os_error(f"read {name}", "Check the path"):
            source = stack.enter_context(
                open(sys.stdin.fileno() if is_stdin else path, "rb", closefd=not is_stdin)
            )
        if source.isatty():
            raise InputError(f"{name} is a terminal. Pipe audio in, or name a file.")
        packets = stack.enter_context(closing(decode(source, name)))
        if (first_packet := next(packets, None)) is None:
            raise InputError(f"{name} is empty. Record it again.")
        rate, channels = first_packet.rate, first_packet.frames.shape[1]
        if not MIN_RATE <= rate <= MAX_RATE:
            raise InputError(
                f"{name} is sampled at {rate} Hz. Record at {MIN_RATE} to {MAX_RATE} Hz."
            )
        if channel and channel > channels:
            raise InputError(
                f"{name} has no channel {channel}, only {channels}. Fix audio.channel."
            )
        selector = ChannelSelector(rate, channels, channel)
        block_frames = rate * _FILE_BLOCK_S if source.seekable() else 0
        blocks = _group_packets(
            _validate_packets(chain([first_packet], packets), rate, channels, name), block_frames
        )
        first_block = next(blocks)
        selector.prime(first_block.samples)
        yield Recording(name, rate, source.seekable(), selector, chain([first_block], blocks))


def read_clip(
    path: str | os.PathLike[str], max_s: float = MAX_CLIP_S, channel: int | None = None
) -> Clip:
    """Read the file at `path` as mono at its own rate. Raise InputError if it exceeds `max_s`."""
    with open_stream(path, channel) as stream:
        if (clip := stream.read_prefix(max_s + 1)).duration_s > max_s:
            raise InputError(f"{stream.name} is longer than {max_s:g} s. Cut it shorter.")
        return clip


def _validate_packets(
    packets: Iterator[tuple[int, Samples, float]], rate: int, channels: int, name: str
) -> Iterator[Block]:
    for packet_rate, frames, lost_s in packets:
        if (packet_rate, frames.shape[1]) != (rate, channels):
            raise InputError(f"{name} changes its rate or channels partway. Give each part alone.")
        if not np.abs(frames).max(initial=0) <= MAX_SAMPLE:
            raise InputError(f"{name} holds NaN or impossibly large samples. Export it again.")
        yield Block(frames, lost_s)


def _group_packets(packets: Iterator[Block], min_frame_count: float) -> Iterator[Block]:
    """Join `packets` into blocks of at least `min_frame_count` frames, split at each gap.

    Buffered audio is yielded before an InputError is re-raised.
    """
    buffered: list[Block] = []
    frame_count, deferred_error = 0, None
    try:
        for packet in packets:
            if buffered and packet.lost_s:
                yield _concatenate_blocks(buffered)
                buffered, frame_count = [], 0
            buffered.append(packet)
            if (frame_count := frame_count + len(packet.samples)) >= min_frame_count:
                yield _concatenate_blocks(buffered)
                buffered, frame_count = [], 0
    except InputError as error:
        deferred_error = error
    if buffered:
        yield _concatenate_blocks(buffered)
    if deferred_error:
        raise deferred_error


def _concatenate_blocks(blocks: list[Block]) -> Block:
    return Block(np.concatenate([block.samples for block in blocks]), blocks[0].lost_s)
