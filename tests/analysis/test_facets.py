"""The layout of the faceted plot."""

import numpy as np
import pandas as pd

from cogsim.analysis import draw
from cogsim.analysis.plots.facets import MAX_BANDS, Band, XAxis, assign_line_styles, facet_figure
from tests.analysis.checks import find_label_faults

LINE_STYLES = assign_line_styles({"only": "$x_$"})


def build_band(label, heights):
    rows = pd.DataFrame(
        {"panel": panel, "line": "only", "x": x, "mean": height + x}
        for panel, height in heights.items()
        for x in (0, 1)
    )
    return Band(label, rows.assign(low=rows["mean"] - 0.5, high=rows["mean"] + 0.5))


def test_panels_align_and_use_common_row_scale():
    bands = [build_band("top", {"a": 1, "b": 20}), build_band("bottom", {"b": 300})]
    canvas = draw(facet_figure("grid", "", bands, LINE_STYLES, XAxis("x")))
    top_a, top_b, bottom_a, bottom_b = canvas.axes
    assert [ax.get_title() for ax in canvas.axes] == ["a", "b", "", ""]
    assert [ax.lines[0].get_ydata()[0] for ax in (top_a, top_b, bottom_b)] == [1, 20, 300]
    assert [text.get_text() for text in bottom_a.texts] == ["not run"]
    assert top_a.get_ylim() == top_b.get_ylim() and bottom_a.get_xlim() == top_b.get_xlim()
    assert np.searchsorted(top_a.get_ylim(), [0.5, 21.5, 300]).tolist() == [1, 1, 2]
    assert find_label_faults(canvas) == []


def test_panels_wrap_and_excess_bands_are_truncated():
    wide = facet_figure(
        "wide", "", [build_band("y", dict.fromkeys("abcdefg", 1))], LINE_STYLES, XAxis("x")
    )
    assert "".join(ax.get_title() for ax in draw(wide).axes) == "abcdefg"
    bands = [build_band("y", {"a": index}) for index in range(MAX_BANDS + 1)]
    tall = facet_figure("tall", "", bands, LINE_STYLES, XAxis("x"))
    assert f"{MAX_BANDS} of {MAX_BANDS + 1} rows" in tall.caption
    assert len(draw(tall).axes) == MAX_BANDS and tall.data["mean"].max() == MAX_BANDS + 1
