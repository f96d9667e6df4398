"""Plots a recording's Bark energies, with the endpoints of its words."""

from collections.abc import Sequence

import numpy as np

from barkpad.audio.clip import Clip
from barkpad.harness.scene import LEAD_IN_S, Scene, SceneMixer, compute_speech_rms
from barkpad.install_advice import require_optional_dependency
from barkpad.recognition import classic
from barkpad.recognition.pipeline import RecognitionPipeline
from barkpad.speech.bark import (
    HOP_S,
    WINDOW_S,
    build_bark_filterbank,
    compute_bark_energies,
    get_analysis_rate,
)

with require_optional_dependency("plots", "Plots need matplotlib"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MARGIN_S = 0.1


def plot_energies(
    clips: Sequence[Clip], names: Sequence[str], classic_scale: classic.Scale | None = None
) -> Figure:
    """Return a figure of `clips` side by side, titled `names`. See `draw_energies`."""
    figure = Figure(figsize=(5 * len(clips), 3.5), layout="constrained")
    for index, (clip, name) in enumerate(zip(clips, names, strict=True), 1):
        draw_energies(figure.add_subplot(1, len(clips), index), clip, name, classic_scale)
    return figure


def draw_energies(axes: Axes, clip: Clip, name: str, classic_scale: classic.Scale | None) -> None:
    """Draw the classic method's frames of `clip` in `classic_scale`, or if None the encoder's."""
    if classic_scale:
        _draw_classic_frames(axes, clip, classic_scale)
    else:
        _draw_encoder_bands(axes, clip)
    axes.set_title(name, parse_math=False)


def _draw_classic_frames(axes: Axes, clip: Clip, scale: classic.Scale) -> None:
    frames, hop_s = classic.compute_classic_frames(clip, scale), classic.HOP_SAMPLES / classic.RATE
    extent = hop_s / 2, (max(len(frames), 1) + 0.5) * hop_s, 0.5, classic.BANDS + 0.5
    image = axes.imshow(
        frames.T, "magma", origin="lower", aspect="auto", extent=extent, interpolation="nearest"
    )
    axes.figure.colorbar(image, label="dB" if scale == "db" else "energy")
    axes.set(xlabel="seconds", ylabel="Bark band", yticks=range(1, classic.BANDS + 1, 4))


def _draw_encoder_bands(axes: Axes, clip: Clip) -> None:
    """Draw the Bark energies in dB, and the word boundaries that the pipeline finds."""
    rate = get_analysis_rate(clip.rate)
    mixer, pipeline = (
        SceneMixer(Scene(), rate, compute_speech_rms([clip])),
        RecognitionPipeline(None, rate),
    )
    samples = np.concatenate([mixer.mix_silence(LEAD_IN_S), mixer.mix_word(clip, LEAD_IN_S)[0]])
    events = pipeline.feed(samples) + pipeline.flush()
    plotted = samples[round((LEAD_IN_S - _MARGIN_S) * rate) :]
    energies = compute_bark_energies(
        plotted[: round((clip.duration_s + 2 * _MARGIN_S) * rate)], rate
    )
    filters = build_bark_filterbank(rate)
    bands = np.count_nonzero(filters.any(axis=0))
    levels_db = 10 * np.log10(energies[:, :bands].T + 1e-14)
    first_s = (WINDOW_S - HOP_S) / 2 - _MARGIN_S
    extent = first_s, first_s + len(energies) * HOP_S, -0.5, bands - 0.5
    image = axes.imshow(
        levels_db, "magma", origin="lower", aspect="auto", extent=extent, interpolation="nearest"
    )
    image.set_clim(levels_db.max() - 60, levels_db.max())
    axes.figure.colorbar(image, label="dB")
    for event in events:
        for time_s in (event.start_s, event.end_s):
            axes.axvline(time_s - LEAD_IN_S, color="#4fe3ff", linestyle="--")
    centres_hz = np.fft.rfftfreq(round(WINDOW_S * rate), 1 / rate) @ filters[:, :bands]
    centres_hz /= filters[:, :bands].sum(axis=0)
    axes.set_yticks(range(0, bands, 5), [f"{round(hz, -1):.0f}" for hz in centres_hz[::5]])
    axes.set(xlabel="seconds", ylabel="Hz, in Bark bands", xlim=extent[:2])
