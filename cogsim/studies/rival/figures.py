"""The rival study's figures."""

import re
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from cogsim.analysis.parts import PAGE, Figure
from cogsim.analysis.plots.facets import ZERO_REFERENCE_LEVELS, Band, XAxis, facet_figure
from cogsim.analysis.plots.grids import build_tile_legend_handles, plot_measure_by_lesion_tiles
from cogsim.analysis.plots.style import (
    BLUE,
    COLOURS,
    INK,
    MARKERS,
    ORANGE,
    PURPLE,
    VERMILION,
    legend_below,
    panels,
    wrap,
)
from cogsim.analysis.rivalry import GENERATOR_ACCOUNT, LEARNER_ACCOUNT, ONE_MODULE_ACCOUNT, Rivalry
from cogsim.analysis.stats.intervals import select, split
from cogsim.analysis.words import (
    cell_name,
    format_confidence_level,
    format_number,
    format_value_range,
    join_nonempty,
    to_sentence_case,
)

_ACCOUNT_STYLES = {
    GENERATOR_ACCOUNT: (ORANGE, "s"),
    LEARNER_ACCOUNT: (PURPLE, "D"),
    ONE_MODULE_ACCOUNT: (BLUE, "o"),
}
_GAP_TILE_COLORS = {
    "Reliably lower": BLUE,
    "Reliably higher": VERMILION,
    "Not told apart": "#e8e8e8",
}
# Yellow is too faint for a thin line.
_LINE_COLORS = (*COLOURS[:6], *COLOURS[8:])


def build_state_trace_figure(rivalry: Rivalry) -> Figure:
    """Plot imagining against learning, with one panel per kind and one line per lesion."""
    measures = list(rivalry.primary.values())
    means = select(rivalry.means, measure=measures)
    rows = pd.concat(cell_rows for _, cell_rows in rivalry.by_cell(means))
    groups = [
        (f"{cell_name({key: cell[key] for key in rivalry.groups})}: {cell['kind']}", cell_rows)
        for cell, cell_rows in split(rows, [*rivalry.groups, "kind"])
    ]
    labels = [wrap(to_sentence_case(rivalry.label(measure)), 34, 2) for measure in measures]
    caption = join_nonempty(
        "State traces. Each line follows one lesion from sham (the ring) through its severities. "
        f"Bars are {format_confidence_level(rivalry.alpha)} intervals over subjects (n = "
        f"{format_value_range(rows['n'], 0)}). Points on one rising curve would give no evidence "
        "for two modules.",
        rivalry.omitted(means),
    )
    draw = partial(_draw_state_traces, groups=groups, measures=measures, axis_labels=labels)
    return Figure("state-trace", caption, draw, rows, (PAGE, 0.6 + 2.2 * -(-len(groups) // 2)))


def _draw_state_traces(
    canvas: Canvas,
    groups: list[tuple[str, pd.DataFrame]],
    measures: list[str],
    axis_labels: list[str],
) -> None:
    styles: dict[str, dict[str, Any]] = {}
    axes = panels(canvas, len(groups), 2, sharex=True, sharey=True)
    for ax, (title, rows) in zip(axes, groups, strict=True):
        for lesion in rows["lesion"].unique():
            lesion_rows = select(rows, lesion=["none", lesion]).sort_values("severity")
            x, y = (select(lesion_rows, measure=measure) for measure in measures)
            if lesion == "none":
                ax.plot(x["mean"], y["mean"], "o", color=INK, fillstyle="none", markersize=9)
                continue
            color, marker = (
                options[len(styles) % len(options)] for options in (_LINE_COLORS, MARKERS)
            )
            style = styles.setdefault(lesion, {"color": color, "marker": marker, "label": lesion})
            ax.plot(x["mean"], y["mean"], linewidth=0.8, markersize=3.5, **style)
            ax.hlines(y["mean"], x["low"], x["high"], color=style["color"], linewidth=0.5)
            ax.vlines(x["mean"], y["low"], y["high"], color=style["color"], linewidth=0.5)
        ax.set(title=wrap(title, 50, 2), xlabel=axis_labels[0], ylabel=axis_labels[1])
        ax.label_outer()
    legend_below(canvas, [Line2D([], [], **style) for style in styles.values()], columns=4)


def build_matched_gap_figure(rivalry: Rivalry) -> Figure | None:
    """Plot the gap between each one-module match and generator damage, on each measure."""
    rows = rivalry.gaps
    if rows.empty:
        return None
    lower_color, higher_color, neutral_color = _GAP_TILE_COLORS.values()
    tiles = rows.assign(
        text=[re.sub(r"\b0\.", ".", format_number(gap, 2)) for gap in rows["mean"]],
        fill=np.select(
            [~rows["excluded"], rows["mean"] < 0], [neutral_color, lower_color], higher_color
        ),
    )
    groups = split(tiles, [*rivalry.groups, "depth"])
    labels = {name: to_sentence_case(rivalry.label(name)) for name in rows["measure"]}
    visible_groups = groups[: rivalry.max_cells]
    max_lesion_count = max(panel_rows["lesion"].nunique() for _, panel_rows in visible_groups)
    column_count = min(len(visible_groups), 4 if max_lesion_count <= 4 else 2)

    def draw_matched_gap_figure(canvas: Canvas) -> None:
        for ax, (key, panel_rows) in zip(
            panels(canvas, len(visible_groups), column_count, sharey=True),
            visible_groups,
            strict=True,
        ):
            cell = wrap(cell_name({k: v for k, v in key.items() if k != "depth"}), 22, 2)
            plot_measure_by_lesion_tiles(panel_rows, labels, ax).set_title(
                f"{cell}\ndepth {key['depth']:g}"
            )
        legend_below(canvas, build_tile_legend_handles(_GAP_TILE_COLORS))

    caption = (
        "One-module lesions against generator damage, at equal impairment of "
        f"{rivalry.label(rivalry.matched_on)}. A number is the one-module subject's change "
        "from sham, less that after the nearest generator lesion. A tile is coloured if it differs "
        f"from every generator lesion by reliably more than {rivalry.margin:g}."
        + " A measure that can leave 0 to 1 is given as a share of its level under sham."
        + (" The table has the other panels." if len(groups) > len(visible_groups) else "")
    )
    height = 0.3 + -(-len(visible_groups) // column_count) * (1.3 + 0.2 * len(labels))
    return Figure("matched-gaps", caption, draw_matched_gap_figure, rows, (PAGE, height))


def build_depth_trace_figure(rivalry: Rivalry) -> Figure | None:
    """Plot the primary learning measure and the deciding measures against impairment depth."""
    measures = dict.fromkeys([rivalry.primary["learning"], *rivalry.tests])
    rows = select(rivalry.traces, measure=list(measures))
    rows = rows.assign(
        panel=[to_sentence_case(rivalry.label(measure)) for measure in rows["measure"]],
        line=rows["account"] + rows["lesion"],
        x=rows["depth"],
        low=np.nan,
        high=np.nan,
    )
    lines = {}
    for key, line_rows in split(rows, ["line", "account"]):
        color, marker = _ACCOUNT_STYLES[key["account"]]
        style = {"color": color, "marker": marker, "linewidth": 0.7, "markersize": 2.2}
        lines[line_rows["line"].iloc[0]] = style | {"label": key["account"].capitalize()}
    caption = (
        "What else changes as imagining fails. Each line follows the means of one lesion. Depth is "
        f"the share of the way that {rivalry.label(rivalry.matched_on)} has fallen from sham to "
        "chance."
    )
    bands = [
        Band(f"{cell_name(cell)}\nchange from sham", cell_rows, ZERO_REFERENCE_LEVELS)
        for cell, cell_rows in split(rows, rivalry.groups)
    ]
    return facet_figure("traces", caption, bands, lines, XAxis("Depth"))
