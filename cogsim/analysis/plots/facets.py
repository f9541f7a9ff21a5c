"""The faceted plot: curves of means in a grid of panels, with a y scale for each row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cogsim.analysis.parts import PAGE, Figure
from cogsim.analysis.plots.curves import plot_counts, plot_curve, plot_reference_line
from cogsim.analysis.plots.style import COLOURS, GREY, MARKERS, legend_below, wrap
from cogsim.analysis.stats.intervals import select, split
from cogsim.analysis.words import join_nonempty

MAX_BANDS = 8
_LAYOUT_COLUMNS = ["panel", "line", "x"]
# The number of title characters that fit the page width.
_PAGE_CHARACTERS = 99

LineStyles = Mapping[str, Mapping[str, Any]]
"""Each line's keywords for matplotlib's `plot`. Its label goes in the legend."""


class Band(NamedTuple):
    """Panels that share their y axis.

    Parameters
    ----------
    label : str
        The label of the y axis.
    rows : DataFrame
        Estimates, with the further columns `panel` (a title), `line` and `x`.
    levels : sequence of (float, str)
        The height and colour of each dotted line, such as chance.
    covers : sequence of float
        Values that the y axis must include.
    log : bool
        Whether the y axis is logarithmic.
    """

    label: str
    rows: pd.DataFrame
    levels: Sequence[tuple[float, str]] = ()
    covers: Sequence[float] = ()
    log: bool = False


class XAxis(NamedTuple):
    """The x axis of every panel.

    `ticks` maps positions to tick labels, which are numbers by default. With `counts`, each panel
    spans its own integers, with the number of subjects under each.
    """

    label: str
    ticks: Mapping[float, str] = {}
    log: bool = False
    counts: bool = False


SEVERITY_AXIS = XAxis("Severity", {0: "0", 0.5: "0.5", 1: "1"})
ZERO_REFERENCE_LEVELS = [(0.0, GREY)]


def assign_line_styles(labels_by_line: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """Assign a distinct colour and marker to each line, keeping its legend label."""
    styles = zip(labels_by_line.items(), cycle(COLOURS), cycle(MARKERS))
    return {
        line: {"label": label, "color": color, "marker": marker}
        for (line, label), color, marker in styles
    }


def assign_lesion_panels(estimates: pd.DataFrame) -> pd.DataFrame:
    """Add the columns `panel` (the lesion) and `x` (the severity) to one cell's `estimates`.

    The sham rows are repeated in each panel.
    """
    lesions = [name for name in estimates["lesion"].unique() if name != "none"]
    curves = [select(estimates, lesion=["none", name]).assign(panel=name) for name in lesions]
    panel_rows = pd.concat(curves, ignore_index=True) if curves else estimates[:0].assign(panel="")
    return panel_rows.assign(x=panel_rows["severity"])


def facet_figure(
    name: str,
    caption: str,
    bands: Sequence[Band],
    lines: LineStyles,
    x: XAxis,
    *,
    across: int = 6,
) -> Figure | None:
    """Build a figure of curves with their intervals, in a row of panels for each of `bands`.

    Panels with the same title are aligned in a column. A band that lacks one prints "not run".

    Parameters
    ----------
    name : str
        The stem of the figure's files.
    caption : str
        The figure's caption.
    bands : sequence of Band
        The rows of panels, from the top.
    lines : mapping
        Keywords of matplotlib's `plot` for each value of the column `line`.
    x : XAxis
        The x axis of every panel.
    across : int, default 6
        The maximum number of panels in a row. A longer band wraps.

    Returns
    -------
    Figure or None
        None if every band is empty.

    Examples
    --------
    >>> rows = pd.DataFrame({"panel": "cut", "line": "a", "x": [0, 1], "mean": 1, "low": 1})
    >>> band = Band("Score", rows.assign(high=1))
    >>> facet_figure("flat", "It is flat.", [band], {"a": {}}, SEVERITY_AXIS).name
    'flat'
    """
    if not (bands := [band for band in bands if len(band.rows)]):
        return None
    data = pd.concat([band.rows for band in bands], ignore_index=True)
    if len(bands) > MAX_BANDS:
        omission_note = (
            f"Only {MAX_BANDS} of {len(bands)} rows are drawn; the figure's data hold all."
        )
        caption, bands = join_nonempty(caption, omission_note), bands[:MAX_BANDS]
    plotted_rows = pd.concat([band.rows for band in bands])
    titles = list(plotted_rows["panel"].unique())
    across = ceil(len(titles) / ceil(len(titles) / across))
    grid = [
        (band, titles[start : start + across])
        for band in bands
        for start in range(0, len(titles), across)
        if band.rows["panel"].isin(titles[start : start + across]).any()
    ]
    plotted_lines = set(plotted_rows["line"])
    layout = _FacetLayout(
        grid, across, {key: lines[key] for key in lines if key in plotted_lines}, x
    )
    figure_data = data.drop(columns=_LAYOUT_COLUMNS).drop_duplicates()
    return Figure(name, caption, layout.draw, figure_data, (layout.width, layout.height))


@dataclass(frozen=True)
class _FacetLayout:
    grid: list[tuple[Band, list[str]]]
    """Each row of panels: its band, and the titles of its panels."""
    column_count: int
    line_styles: LineStyles
    x_axis: XAxis

    @property
    def legend_entries(self) -> dict[str, Mapping[str, Any]]:
        return {line["label"]: line for line in self.line_styles.values() if line.get("label")}

    @property
    def legend_column_count(self) -> int:
        # An entry is its label and a sample of its line, which is as wide as eight characters.
        entry_width = 8 + max(map(len, self.legend_entries), default=0)
        max_columns = max(1, int(18 * self.width) // min(entry_width, 42))
        return (
            ceil(len(self.legend_entries) / ceil(len(self.legend_entries) / max_columns))
            if self.legend_entries
            else 1
        )

    @property
    def width(self) -> float:
        return PAGE if self.column_count > 1 else 5.0

    @property
    def has_rotated_ticks(self) -> bool:
        max_label_length = min(12, max(map(len, self.x_axis.ticks.values()), default=0))
        return max_label_length * len(self.x_axis.ticks) * self.column_count > 100

    @property
    def height(self) -> float:
        row_height = float(
            np.clip(0.5 * PAGE / self.column_count, 1.2, 2.2 if len(self.grid) < 3 else 1.4)
        )
        if self.x_axis.counts or len({tuple(titles) for _, titles in self.grid}) > 1:
            row_height += 0.3
        margins = 1.1 if self.has_rotated_ticks else 0.8
        return (
            margins
            + row_height * len(self.grid)
            + 0.15 * ceil(len(self.legend_entries) / self.legend_column_count)
        )

    def draw(self, canvas: Canvas) -> None:
        grid_spec = canvas.add_gridspec(len(self.grid), self.column_count)
        for row, (band, titles) in enumerate(self.grid):
            axes = [canvas.add_subplot(grid_spec[row, column]) for column in range(len(titles))]
            shows_titles = row == 0 or self.grid[row - 1][1] != titles
            shows_x_labels = row == len(self.grid) - 1 or self.grid[row + 1][1] != titles
            for ax, title in zip(axes, titles, strict=True):
                rows = select(band.rows, panel=title)
                self._plot_panel_curves(ax, band, rows)
                self._configure_x_axis(ax, rows, show_tick_labels=shows_x_labels)
                if shows_titles:
                    ax.set_title(
                        _wrap_multiline_text(
                            title, _PAGE_CHARACTERS // max(2, self.column_count), 3
                        ),
                        fontsize=7,
                    )
            _configure_shared_y_axis(axes, band)
            if shows_x_labels and not self.x_axis.counts:
                is_crowded = self.column_count * len(self.x_axis.label) > 60
                for ax in [axes[(len(axes) - 1) // 2]] if is_crowded else axes:
                    ax.set_xlabel(self.x_axis.label)
        if not self.x_axis.counts:
            _align_x_limits(canvas.axes)
        canvas.align_ylabels()
        if self.legend_entries:
            handles = [Line2D([], [], **line) for line in self.legend_entries.values()]
            legend_below(canvas, handles, self.legend_column_count)

    def _plot_panel_curves(self, ax: Axes, band: Band, rows: pd.DataFrame) -> None:
        if rows.empty:
            ax.text(0.5, 0.5, "not run", transform=ax.transAxes, ha="center", color=GREY)
            return
        for height, color in band.levels:
            plot_reference_line(height, color, ax)
        for key, curve in split(rows, "line"):
            plot_curve(curve, "x", ax=ax, **self.line_styles[key["line"]])

    def _configure_x_axis(self, ax: Axes, rows: pd.DataFrame, *, show_tick_labels: bool) -> None:
        x_axis = self.x_axis
        if x_axis.counts:
            ax.set(xlabel=x_axis.label, xlim=(-0.5, rows["x"].max() + 0.5))
            ax.xaxis.set_major_locator(
                MaxNLocator(14 // self.column_count, integer=True, min_n_ticks=1)
            )
            plot_counts(rows[rows["n"] > 0], "x", ax=ax)
            return
        if x_axis.ticks:
            texts = [wrap(text, 12, 1) for text in x_axis.ticks.values()]
            ax.set_xticks(list(x_axis.ticks), texts, rotation=90 if self.has_rotated_ticks else 0)
        elif x_axis.log:
            ax.set_xscale("log")
        else:
            ax.locator_params("x", nbins=max(4, 12 // self.column_count), steps=[1, 2, 5])
        ax.tick_params(labelbottom=show_tick_labels)


def _align_x_limits(axes: Sequence[Axes]) -> None:
    """Give `axes` the same x limits. matplotlib's `sharex` is slow in a large grid."""
    points = [x for ax in axes for x in ax.dataLim.intervalx if np.isfinite(x)]
    for ax in axes:
        ax.update_datalim([(x, 1) for x in points], updatey=False)
        ax.set_xmargin(0.08)
        ax.autoscale_view(scaley=False)


def _configure_shared_y_axis(axes: Sequence[Axes], band: Band) -> None:
    """Give `axes` the same y limits and grid lines, with tick labels on the first only."""
    estimates = band.rows[["mean", "low", "high"]].to_numpy(float).ravel()
    values = np.concatenate([estimates, band.covers, [height for height, _ in band.levels]])
    values = values[np.isfinite(values) & ((values > 0) | (not band.log))]
    scale = "log" if band.log and len(values) else "linear"
    first_ax = axes[0]
    first_ax.set(yscale=scale, ylabel=_wrap_multiline_text(band.label, 22, 3))
    if scale == "linear":
        first_ax.locator_params("y", nbins=6, steps=[1, 2, 5])
    first_ax.update_datalim([(1, y) for y in values], updatex=False)
    first_ax.autoscale_view(scalex=False)
    low, high = first_ax.get_ylim()
    ticks = [tick for tick in first_ax.get_yticks() if low <= tick <= high]
    for ax in axes:
        transform = ax.get_yaxis_transform()
        grid_lines = LineCollection(
            [[(0, y), (1, y)] for y in ticks], transform=transform, zorder=0
        )
        grid_lines.set(color="#e6e6e6", linewidth=0.5)
        ax.add_collection(grid_lines, autolim=False)
        if ax is not first_ax:
            ax.set(yscale=scale, ylim=(low, high))
            ax.yaxis.set_visible(False)
            ax.spines["left"].set_visible(False)


def _wrap_multiline_text(text: str, width: int, max_lines: int) -> str:
    return "\n".join(wrap(part, width, max_lines) for part in str(text).split("\n"))
