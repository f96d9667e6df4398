"""Encodes mono samples with PyAV."""

import io

import av


def encode_samples(samples, container_format, codec, rate=16_000, **codec_options):
    """Return the bytes of a `container_format` file that holds float32 `samples`."""
    file = io.BytesIO()
    with av.open(file, "w", container_format) as container:
        stream = container.add_stream(codec, rate, layout="mono", options=codec_options)
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()
