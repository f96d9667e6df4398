"""`barkpad align`: compare two recordings by DTW, and draw the result."""

import json
import warnings
from pathlib import Path
from typing import Any, Literal, get_args

import click

from barkpad import dtw
from barkpad.audio.clip import Clip
from barkpad.audio.files import read_clip
from barkpad.audio.resample import resample
from barkpad.cli.options import PATH_TYPE, make_choice_option, make_json_option
from barkpad.dtw.inputs import Metric, StepRule
from barkpad.errors import InputError, escape_control_characters, translate_os_error
from barkpad.harness.terminal import format_labelled_lines
from barkpad.recognition import classic
from barkpad.speech.bark import FeatureMatrix
from barkpad.speech.encoder import FRAME_S
from barkpad.speech.features import compute_embeddings, compute_word_embeddings

Features = Literal["default", "classic", "classic-linear"]

_CLASSIC_SCALES: dict[Features, classic.Scale] = {"classic": "db", "classic-linear": "linear"}
_MAX_S = 600.0
_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def _check_plot_path(
    context: click.Context, option: click.Parameter, path: Path | None
) -> Path | None:
    if path and path.suffix.lower() not in _PLOT_SUFFIXES:
        raise click.BadParameter(f"End its name with one of {', '.join(_PLOT_SUFFIXES)}.")
    return path


def _parse_window(context: click.Context, option: click.Parameter, text: str | None) -> object:
    if text is None or text == "parallelogram":
        return text
    if not text.isdecimal():
        raise click.BadParameter("Give `parallelogram`, or a band's radius in frames.")
    return int(text)


_PLOT_PATH: dict[str, Any] = {"type": PATH_TYPE, "callback": _check_plot_path}


@click.command()
@click.argument("a")
@click.argument("b")
@make_choice_option("--features", Features, "default", "What is compared.")
@click.option("--whole", is_flag=True, help="Keep all of each recording, not only its word.")
@click.option("--steps", type=click.Choice(get_args(StepRule)), help="[default: the method's own]")
@click.option("--metric", type=click.Choice(get_args(Metric)), help="[default: the method's own]")
@click.option("--free-begin", is_flag=True, help="A may start anywhere in B.")
@click.option("--free-end", is_flag=True, help="A may end anywhere in B.")
@click.option(
    "--window", callback=_parse_window, metavar="RADIUS|parallelogram", help="Prune to this."
)
@click.option("--backward", is_flag=True, help="Recurse from the last cell to the first.")
@click.option("--plot", **_PLOT_PATH, help="Draw the table and the path here.")
@click.option("--bridge", **_PLOT_PATH, help="Draw the matched frames here.")
@click.option("--bridge-3d", **_PLOT_PATH, help="The same, in three dimensions.")
@click.option("--energies", **_PLOT_PATH, help="Draw their Bark energies here.")
@make_json_option("the distance and the path")
def command(
    a: str,
    b: str,
    features: Features,
    whole: bool,
    plot: Path | None,
    bridge: Path | None,
    bridge_3d: Path | None,
    energies: Path | None,
    as_json: bool,
    **warping: Any,
) -> None:
    """Compare the recordings A and B by dynamic time warping."""
    is_free, is_default = warping["free_begin"] or warping["free_end"], features == "default"
    steps: StepRule = warping.pop("steps") or (
        "symmetric" if is_default and not is_free else "type2"
    )
    metric: Metric = warping.pop("metric") or ("cosine" if is_default else "euclidean")
    clips = read_clip(a, _MAX_S), read_clip(b, _MAX_S)
    # Only the band that both recordings have is compared.
    rate = min(clip.rate for clip in clips) if is_default else classic.RATE
    query = _compute_features(a, resample(clips[0], rate), features, whole)
    reference = _compute_features(b, resample(clips[1], rate), features, whole or is_free)
    alignment = dtw.align(query, reference, steps=steps, metric=metric, **warping)
    names = _format_name(a), _format_name(b)
    if plot or bridge or bridge_3d:
        from barkpad.dtw.plots import bridge_plot, bridge_plot_3d, path_plot

        for draw, file in (path_plot, plot), (bridge_plot, bridge), (bridge_plot_3d, bridge_3d):
            if file:
                _save_figure(draw(alignment, names), file)
    if energies:
        from barkpad.harness.energies import plot_energies

        _save_figure(plot_energies(clips, names, _CLASSIC_SCALES.get(features)), energies)

    hop_s = FRAME_S if is_default else classic.HOP_SAMPLES / classic.RATE
    path = alignment.path.tolist()
    if as_json:
        frames = [len(query), len(reference)]
        fields = {"distance": alignment.distance, "steps": steps, "metric": metric}
        return click.echo(json.dumps({**fields, "frames": frames, "hop_s": hop_s, "path": path}))
    lines = [
        ("Distance", f"{alignment.distance:.5g} ({features} features, {steps} steps, {metric})"),
        ("A", f"{_format_name(a)}: {len(query)} frames, {len(query) * hop_s:.2f} s"),
        ("B", f"{_format_name(b)}: {len(reference)} frames, {len(reference) * hop_s:.2f} s"),
        ("Path", f"{len(path)} cells; {alignment.region.mean():.0%} of the table was computed"),
    ]
    if is_free:
        lines.append(
            ("Match", f"{path[0][1] * hop_s:.2f} to {(path[-1][1] + 1) * hop_s:.2f} s of B")
        )
    click.echo("\n".join(format_labelled_lines(lines)))


def _format_name(file: str) -> str:
    return escape_control_characters(Path(file).name)


def _compute_features(file: str, clip: Clip, features: Features, whole: bool) -> FeatureMatrix:
    if not classic.fills_a_frame(clip):
        raise InputError(
            f"{escape_control_characters(file)} is too short to compare. Record a whole word."
        )
    if features != "default":
        return classic.compute_classic_frames(clip, "db" if features == "classic" else "linear")
    frames = compute_embeddings(clip) if whole else compute_word_embeddings(clip)
    if not len(frames):
        raise InputError(
            f"There is no word in {escape_control_characters(file)}. Add --whole to compare it "
            "anyway."
        )
    return frames


def _save_figure(figure: Any, path: Path) -> None:
    with translate_os_error(f"write {path}", "Choose another path"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in another script
        figure.savefig(path)
