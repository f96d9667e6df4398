import io

import numpy as np
import pytest

from barkpad import dtw

matplotlib = pytest.importorskip("matplotlib", reason="plots need matplotlib")
from barkpad.dtw.plots import bridge_plot, bridge_plot_3d, path_plot  # noqa: E402

RNG = np.random.default_rng(1)
SCALARS = dtw.align(RNG.normal(size=20), RNG.normal(size=26), steps="type1")
VECTORS = dtw.align(RNG.normal(size=(400, 5)), RNG.normal(size=(1100, 5)), metric="cosine")


def test_path_plot_draws_table_path_and_sequences():
    table, below, left, _ = path_plot(SCALARS).axes
    assert (table.images[0].get_array().mask == ~SCALARS.region.T).all()
    assert (table.lines[-1].get_xydata() == SCALARS.path).all()
    assert (below.lines[0].get_ydata() == SCALARS.query[:, 0]).all()
    assert (left.lines[0].get_xdata() == SCALARS.reference[:, 0]).all()


def test_bridge_plot_joins_matched_frames():
    [axes] = bridge_plot(SCALARS).axes
    bridges = np.array(axes.collections[0].get_segments())
    for side, line in enumerate(axes.lines):
        assert (bridges[:, side] == line.get_xydata()[SCALARS.path[:, side]]).all()


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("plot", [path_plot, bridge_plot, bridge_plot_3d])
@pytest.mark.parametrize("alignment", [VECTORS, dtw.align([1], [1])], ids=["long", "one frame"])
def test_plots_escape_names(plot, alignment):
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        plot(alignment, (r"_a $\oops$", "b")).savefig(svg, format="svg")
    assert r">_a $\oops$" in svg.getvalue()
