"""Plots of an alignment. Each is a matplotlib Figure; save it with `figure.savefig(path)`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from barkpad.dtw.pair import Alignment
from barkpad.errors import BarkpadError
from barkpad.install_advice import format_install_hint

try:
    from matplotlib.collections import LineCollection
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch
    from matplotlib.ticker import MaxNLocator
    from mpl_toolkits.mplot3d.art3d import Line3DCollection
except ImportError as error:
    raise BarkpadError(f"Plots need matplotlib. {format_install_hint('plots')}") from error

NAMES = "query", "reference"
COLOURS = "#0072b2", "#d55e00"
PATH_COLOUR = "#e8112d"
PRUNED_COLOUR = "#e4e4e4"
BRIDGE_COLOUR = "#777777"
# Beyond these, markers overlap and images have more cells than pixels.
MAX_MARKS = 150
MAX_PIXELS = 1000


def path_plot(alignment: Alignment, names: tuple[str, str] = NAMES) -> Figure:
    """Plot the cost table and the best path, with the sequences, titled `names`, on the axes."""
    m, n = alignment.table.shape
    figure = _create_figure(alignment, 7.5, 7)
    grid = figure.add_gridspec(2, 3, width_ratios=(1, 5, 0.18), height_ratios=(5, 1))
    table = figure.add_subplot(grid[0, 1], facecolor=PRUNED_COLOUR)
    below = figure.add_subplot(grid[1, 1], sharex=table)
    left = figure.add_subplot(grid[0, 0], sharey=table)

    sampled = alignment.table[:: 1 + m // MAX_PIXELS, :: 1 + n // MAX_PIXELS]
    image = _draw_image(table, sampled.T, m, n, "viridis")
    figure.colorbar(image, cax=figure.add_subplot(grid[0, 2]), label="summed cost")
    marker = "o" if len(alignment.path) <= MAX_MARKS / 2 else ""
    table.plot(*alignment.path.T, color="white", linewidth=3.5)
    table.plot(*alignment.path.T, color=PATH_COLOUR, linewidth=1.5, marker=marker, markersize=3)
    handles: list[Any] = [Line2D([], [], color=PATH_COLOUR, label="best path")]
    if np.isinf(sampled).any():
        handles.append(Patch(color=PRUNED_COLOUR, label="outside the region"))
    table.legend(handles=handles, loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    table.tick_params(labelbottom=False, labelleft=False)

    dimensions = alignment.query.shape[1]
    if dimensions == 1:
        below.plot(alignment.query[:, 0], color=COLOURS[0], marker=marker, markersize=3)
        left.plot(
            alignment.reference[:, 0], range(n), color=COLOURS[1], marker=marker, markersize=3
        )
        left.invert_xaxis()
    else:
        _draw_image(below, alignment.query.T, m, dimensions, "magma")
        _draw_image(left, alignment.reference, dimensions, n, "magma")
        below.set_ylabel("dimension")
        left.set_xlabel("dimension")
    below.set_xlabel(_escape_mathtext(f"{names[0]} (frame)"))
    left.set_ylabel(_escape_mathtext(f"{names[1]} (frame)"))
    table.set(xlim=(-0.5, m - 0.5), ylim=(-0.5, n - 0.5))
    _set_integer_ticks(table.xaxis, table.yaxis)
    return figure


def bridge_plot(alignment: Alignment, names: tuple[str, str] = NAMES) -> Figure:
    """Plot the query above the reference, labelled `names`, with lines between matched frames."""
    figure = _create_figure(alignment, 9, 4.5)
    axes = figure.add_subplot()
    (query, reference), value_name = _project_sequences(alignment)
    spread = np.ptp(np.r_[query, reference]) or 1.0
    query = query + (reference.max() - query.min() + spread / 4)
    rows, columns = _sample_path(alignment)
    ends = np.c_[rows, query[rows]], np.c_[columns, reference[columns]]
    axes.add_collection(LineCollection(list(np.stack(ends, 1)), color=BRIDGE_COLOUR, linewidth=0.6))
    lines = [
        axes.plot(curve, **_get_curve_style(curve, colour))[0]
        for curve, colour in zip((query, reference), COLOURS, strict=True)
    ]
    _add_legend(figure, lines, names)
    axes.set(xlabel="frame\n\n", ylabel=f"{value_name}, drawn apart", yticks=[])
    _set_integer_ticks(axes.xaxis)
    return figure


def bridge_plot_3d(alignment: Alignment, names: tuple[str, str] = NAMES) -> Figure:
    """Plot the sequences in parallel planes, with lines between matched frames."""
    figure = _create_figure(alignment, 9, 6)
    axes: Any = figure.add_subplot(projection="3d")
    (query, reference), value_name = _project_sequences(alignment)
    rows, columns = _sample_path(alignment)
    ends = (
        np.c_[rows, np.zeros(len(rows)), query[rows]],
        np.c_[columns, np.ones(len(rows)), reference[columns]],
    )
    axes.add_collection3d(Line3DCollection(np.stack(ends, 1), color=BRIDGE_COLOUR, linewidth=0.6))
    lines = [
        axes.plot(range(len(curve)), curve, plane, zdir="y", **_get_curve_style(curve, colour))[0]
        for plane, (curve, colour) in enumerate(zip((query, reference), COLOURS, strict=True))
    ]
    _add_legend(figure, lines, names)
    axes.set(ylim=(0, 1), yticks=[], zlabel=value_name)
    axes.set_xlabel("frame", labelpad=12)
    axes.set_box_aspect((2.2, 1, 0.9), zoom=0.92)
    axes.view_init(elev=28, azim=-70)
    _set_integer_ticks(axes.xaxis)
    return figure


def _create_figure(alignment: Alignment, width_in: float, height_in: float) -> Figure:
    figure = Figure(figsize=(width_in, height_in), layout="constrained")
    figure.suptitle(f"DTW distance {alignment.distance:.5g}")
    return figure


def _draw_image(axes: Any, values: NDArray[Any], width: int, height: int, colours: str) -> Any:
    extent = -0.5, width - 0.5, -0.5, height - 0.5
    return axes.imshow(
        values, colours, origin="lower", aspect="auto", extent=extent, interpolation="nearest"
    )


def _project_sequences(alignment: Alignment) -> tuple[list[NDArray[Any]], str]:
    """Return one scalar for each frame of each sequence, and the axis label for it."""
    sequences = alignment.query, alignment.reference
    if alignment.query.shape[1] == 1:
        return [frames[:, 0] for frames in sequences], "value"
    direction = np.linalg.eigh(np.cov(np.concatenate(sequences).T))[1][:, -1]
    direction *= np.copysign(1, direction.sum())  # so that more energy is drawn higher
    return [frames @ direction for frames in sequences], "first principal component"


def _sample_path(alignment: Alignment) -> NDArray[np.intp]:
    count = len(alignment.path)
    sampled: NDArray[np.intp] = np.linspace(0, count - 1, min(count, MAX_MARKS)).round().astype(int)
    return alignment.path[sampled].T


def _get_curve_style(curve: NDArray[Any], colour: str) -> dict[str, Any]:
    return {"color": colour, "marker": "o" if len(curve) <= MAX_MARKS else "", "markersize": 3}


def _set_integer_ticks(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def _add_legend(figure: Figure, lines: list[Line2D], names: tuple[str, str]) -> None:
    # Named afterwards, since matplotlib 3.6 drops a label that starts with an underscore.
    legend = figure.legend(lines, NAMES, loc="lower center", ncols=2, frameon=False)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(_escape_mathtext(name))


def _escape_mathtext(text: str) -> str:
    """Escape dollar signs, which matplotlib would parse as mathematics."""
    return text.replace("$", r"\$")
