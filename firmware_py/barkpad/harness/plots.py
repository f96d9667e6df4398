"""The plots in the HTML report."""

import base64
import io
import math
import warnings
from collections.abc import Callable, Collection

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from barkpad.harness.energies import draw_energies
from barkpad.harness.evaluation import Evaluation
from barkpad.harness.methods import ClassicMethod
from barkpad.harness.metrics import Metrics, get_own_and_rival_distances
from barkpad.harness.tables import Table

_CORRECT_COLOUR, _ERROR_COLOUR, _REFUSED_COLOUR = "#2a78b5", "#d1495b", "#b9bec4"
_MAX_LABELLED_KEYS = 40
_MAX_LABEL_CHARS = 12


def render_plots(metrics: Metrics, evaluation: Evaluation) -> dict[str, str]:
    """Return each plot as a data URL, keyed by the name that report.html uses."""
    key_distances = np.array(
        [get_own_and_rival_distances(outcome) for outcome in evaluation.key_outcomes]
    )
    other_distances = np.array(
        [get_own_and_rival_distances(outcome)[1] for outcome in evaluation.other_outcomes]
    )
    word = evaluation.first_take
    assert word
    method = evaluation.plan.method
    scale = method.options.scale if isinstance(method, ClassicMethod) else None
    return {
        "keys": _render_data_url(lambda axes: _draw_key_results(axes, metrics)),
        "confusion": _render_data_url(lambda axes: _draw_confusion(axes, metrics)),
        "spread": _render_data_url(
            lambda axes: _draw_distance_histogram(axes, key_distances, other_distances)
        ),
        "thresholds": _render_data_url(
            lambda axes: _draw_threshold_curves(axes, key_distances, other_distances)
        ),
        "energies": _render_data_url(lambda axes: draw_energies(axes, word.clip, word.name, scale)),
    }


def render_heat_map(distances: Table) -> str:
    """Return `distances` as a data URL of a heat map, with a dot on each marked cell."""

    def draw(axes: Axes) -> None:
        values = np.ma.masked_invalid(np.array([row[1:] for row in distances.rows], float))
        image = axes.imshow(values, cmap="Blues_r", aspect="auto", interpolation="nearest")
        axes.figure.colorbar(image, label="distance", pad=0.01)
        rows, columns = np.array(sorted(distances.marks), int).reshape(-1, 2).T
        axes.plot(columns - 1, rows, ".", color="#ffb000")
        axes.set_xticks(*_select_ticks(distances.header[1:]), rotation=90)
        axes.set_yticks(*_select_ticks([str(row[0]) for row in distances.rows]))
        axes.set(xlabel="enrolled", ylabel="said")

    return _render_data_url(draw, width=11)


def _render_data_url(draw: Callable[[Axes], None], width: float = 5.5) -> str:
    # Labels stay text: no $maths$, and the browser's fonts draw scripts that matplotlib's lack.
    style = matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none"})
    svg = io.BytesIO()
    with style, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(width, 4), layout="constrained")
        axes = figure.add_subplot()
        draw(axes)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _select_ticks(names: Collection[str]) -> tuple[range, list[str]]:
    step = math.ceil(len(names) / _MAX_LABELLED_KEYS)
    return range(0, len(names), step), [name[:_MAX_LABEL_CHARS] for name in names][::step]


def _label_key_axis(axes: Axes, metrics: Metrics) -> None:
    indices, labels = _select_ticks(metrics.keys)
    axes.set_xticks(indices, labels, rotation=90 * (max(map(len, labels)) > 2))


def _draw_key_results(axes: Axes, metrics: Metrics) -> None:
    bottom = np.zeros(len(metrics.keys))
    for result, colour in (
        ("right", _CORRECT_COLOUR),
        ("refused", _REFUSED_COLOUR),
        ("wrong", _ERROR_COLOUR),
    ):
        rates = [getattr(counts, result) / counts.words for counts in metrics.keys.values()]
        axes.bar(range(len(rates)), rates, bottom=bottom, color=colour, label=result)
        bottom += rates
    _label_key_axis(axes, metrics)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="said", ylim=(0, 1))


def _draw_confusion(axes: Axes, metrics: Metrics) -> None:
    rates = [
        [metrics.confusion[label].get(output, 0) / counts.words for output in metrics.keys]
        for label, counts in metrics.keys.items()
    ]
    # A square-root scale, or the rare confusions that matter would not show.
    norm = matplotlib.colors.PowerNorm(0.5, 0, 1)
    image = axes.imshow(rates, cmap="Blues", norm=norm, interpolation="nearest")
    axes.figure.colorbar(image, format=PercentFormatter(1))
    _label_key_axis(axes, metrics)
    axes.set_yticks(*_select_ticks(metrics.keys))
    axes.set(xlabel="given", ylabel="said")


def _make_distance_grid(
    key_distances: np.ndarray, other_distances: np.ndarray, points: int
) -> np.ndarray:
    distances = np.concatenate([key_distances.ravel(), other_distances])
    finite = distances[np.isfinite(distances)]
    return np.linspace(0, (np.quantile(finite, 0.99) if len(finite) else 0) * 1.1 or 1, points)


def _draw_distance_histogram(
    axes: Axes, key_distances: np.ndarray, other_distances: np.ndarray
) -> None:
    bins = _make_distance_grid(key_distances, other_distances, 41).tolist()
    for distances, colour, label in (
        (key_distances[:, 0], _CORRECT_COLOUR, "own key"),
        (key_distances[:, 1], _ERROR_COLOUR, "nearest rival"),
        (other_distances, "#555555", "other words"),
    ):
        if len(finite := distances[np.isfinite(distances)]):
            axes.hist(finite, bins, color=colour, alpha=0.55, label=label)
    axes.set(xlabel="distance to the nearest reference", ylabel="words")


def _draw_threshold_curves(
    axes: Axes, key_distances: np.ndarray, other_distances: np.ndarray
) -> None:
    thresholds = _make_distance_grid(key_distances, other_distances, 200)
    own, rival = key_distances.T[:, :, None] < thresholds
    axes.plot(thresholds, (own & ~rival).mean(0), color=_CORRECT_COLOUR, label="own key alone")
    axes.plot(thresholds, (rival & ~own).mean(0), color=_ERROR_COLOUR, label="rivals alone")
    if len(other_distances):
        false_accept_rates = (other_distances[:, None] < thresholds).mean(0)
        axes.plot(thresholds, false_accept_rates, color="#555555", label="other words")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="threshold", ylim=(0, 1.02))
