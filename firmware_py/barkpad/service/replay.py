"""Runs the device on a recording, as fast as it can be read."""

from collections.abc import Generator, Iterator
from pathlib import Path

from barkpad.audio.clip import Samples
from barkpad.audio.files import open_stream
from barkpad.control.client import load_active_profiles
from barkpad.device import Device
from barkpad.device.vocabulary import Vocabulary
from barkpad.events import Emit
from barkpad.outputs import open_outputs
from barkpad.panel import open_panel
from barkpad.profiles.library import Library
from barkpad.settings import Settings

_DELIVERY_TIMEOUT_S = 10.0
_QUESTION_BLOCK_S = 0.1  # the resolution of a question's timeout


def replay(
    source: str | Path,
    profile: Path | None,
    settings: Settings,
    emit: Emit,
    terminal: bool = False,
    may_ask: bool = False,
) -> Generator[Device, None, None]:
    """Pass the events of the recording `source` to `emit`. Timeouts follow the audio clock.

    Yield the device once everything is open, and then between words and blocks. With `terminal`,
    draw the panel on stderr. With `may_ask`, nothing is decoded far ahead, since the caller's next
    question may have words of its own.
    """
    vocabulary = Vocabulary.build(
        load_active_profiles(profile), settings, Library(profile).get_cache_path()
    )
    with (
        open_stream(source, settings.audio.channel or None) as stream,
        open_panel(settings, terminal=terminal, keyboard=False) as panel,
        open_outputs(settings) as outputs,
    ):
        # A file can wait for each receipt, as a speaker does. A pipe's writer would overrun.
        outputs.is_synchronous = stream.is_seekable
        device = Device(settings, vocabulary, emit, panel=panel, outputs=outputs)
        device.open(stream.rate)
        yield device
        for block in stream.read_across_gaps():
            for _ in _feed_block(device, block.samples, block.lost_s or None, may_ask):
                yield device
        for _ in device.flush_in_steps():
            yield device
        outputs.close(_DELIVERY_TIMEOUT_S)
        device.dispatch_events()  # the receipts that the outputs gave as they closed
        stream.raise_if_damaged()


def _feed_block(
    device: Device, samples: Samples, lost_s: float | None, may_ask: bool
) -> Iterator[None]:
    """Feed `samples` whole or, if a question is open or `may_ask`, in short blocks."""
    while len(samples) or lost_s:
        question_block_size = round(_QUESTION_BLOCK_S * device.pipeline.rate)
        size = question_block_size if may_ask or device.interviewer.question else len(samples)
        yield from device.feed_in_steps(samples[:size], lost_s)
        yield
        samples, lost_s = samples[size:], None
