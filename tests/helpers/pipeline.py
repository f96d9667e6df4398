"""Feeds recordings to a RecognitionPipeline, and formats its events."""

from barkpad.events import Key
from barkpad.recognition.pipeline import RecognitionPipeline


def run_pipeline(recogniser, clip, block=4000, at=None):
    """Return the events for `clip`, fed in blocks of `block` samples.

    `at` maps times in seconds to functions, each of which is then called with the pipeline.
    """
    pipeline, events, samples = RecognitionPipeline(recogniser, clip.rate), [], clip.samples
    actions = {round(time_s * clip.rate): action for time_s, action in (at or {}).items()}
    starts = sorted({*range(0, len(samples), block), *actions})
    for start, stop in zip(starts, [*starts[1:], None], strict=True):
        if start in actions:
            events += pipeline.feed(samples[:0], force_decode=True)
            events += actions[start](pipeline) or []
        events += pipeline.feed(samples[start:stop])
    return events + pipeline.flush()


def transcribe_clip(recogniser, clip, **options):
    """Return `format_events` of `run_pipeline`, whose `options` it takes."""
    return format_events(run_pipeline(recogniser, clip, **options))


def format_events(events):
    """Return each key's label, and "?" for each refusal, as one string."""
    return "".join(event.key if isinstance(event, Key) else "?" for event in events)


def join_keys(events):
    return "".join(event.key for event in events if isinstance(event, Key))


def get_reasons(events):
    return [event.reason for event in events]
