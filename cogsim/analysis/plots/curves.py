"""Plots of means with intervals: dose-response and growth curves, forest plots and state traces."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from cogsim.analysis.plots.style import (
    BLUE,
    COLOURS,
    GREY,
    MARKERS,
    SITE_COLOURS,
    use_or_create_axes,
    wrap,
)
from cogsim.analysis.stats.intervals import ColumnNames, select, split, summarise, to_column_list
from cogsim.core.errors import CogsimError, build_unknown_name_error

_MAX_MARKED_POINTS = 25


def plot_curve(
    summary: pd.DataFrame, x: str, *, chance: float = np.nan, ax: Axes | None = None, **line: Any
) -> Axes:
    """Plot one measure's means from `summary` against the column `x`, with a band for the
    intervals.

    Parameters
    ----------
    summary : DataFrame
        One measure's rows of `summarise`.
    x : str
        The column that is drawn along the x axis.
    chance : float, optional
        The height of a dotted line.
    ax : Axes, optional
        Where to draw. By default a new figure, one column wide.
    **line
        Keywords for matplotlib's `plot`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> scores = pd.DataFrame({"subject": [1, 2, 1, 2], "age": [1, 1, 2, 2], "y": [1, 2, 3, 5]})
    >>> plot_curve(summarise(scores, "y", "age"), "age").lines[0].get_ydata().tolist()
    [1.5, 4.0]
    """
    rows = summary.sort_values(x)
    x_values, mean, low, high = (
        rows[column].to_numpy(float) for column in (x, "mean", "low", "high")
    )
    line.setdefault("marker", "o")
    # Many markers would hide the curve.
    line.setdefault("markevery", None if len(x_values) <= _MAX_MARKED_POINTS else [])
    with use_or_create_axes(ax) as ax:
        (curve,) = ax.plot(x_values, mean, **line)
        color = curve.get_color()
        ax.fill_between(x_values, low, high, color=color, alpha=0.25, linewidth=0)
        if not np.isnan(chance):
            plot_reference_line(chance, color, ax)
    return ax


def plot_reference_line(y_value: float, color: Any, ax: Axes) -> None:
    """Plot a dotted horizontal line. The dots are offset, so that coincident lines stay visible."""
    dash_pattern = (1.5 * sum(line.is_dashed() for line in ax.lines), (1, 3))
    ax.axhline(y_value, color=color, linestyle=dash_pattern, linewidth=1, zorder=1)


def plot_counts(summary: pd.DataFrame, x: str, *, ax: Axes | None = None) -> Axes:
    """Write n under each tick of a curve, or once if it never changes. Label the axis first.

    Parameters
    ----------
    summary : DataFrame
        Rows of `summarise`.
    x : str
        The column that is drawn along the x axis.
    ax : Axes, optional
        Where to draw. By default a new figure, one column wide.

    Returns
    -------
    Axes

    Examples
    --------
    >>> plot_counts(pd.DataFrame({"stage": [0, 1], "n": [9, 9]}), "stage").get_xlabel()
    'stage (n = 9)'
    """
    counts = summary.groupby(x)["n"].min()

    def format_tick_with_count(position: float, _: object) -> str:
        if not counts.index[0] <= position <= counts.index[-1]:
            return f"{position:g}"
        return f"{position:g}\n({counts.iloc[np.abs(counts.index - position).argmin()]})"

    with use_or_create_axes(ax) as ax:
        if counts.nunique() == 1:
            ax.set_xlabel(f"{ax.get_xlabel() or x} (n = {counts.iloc[0]:,})")
        elif len(counts):
            ax.xaxis.set_major_formatter(format_tick_with_count)
            ax.set_xlabel(f"{ax.get_xlabel() or x} (n)")
    return ax


def plot_dose_response(
    scores: pd.DataFrame,
    lesion: str,
    measures: ColumnNames = ("accuracy", "validity"),
    *,
    chance: pd.DataFrame | None = None,
    alpha: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """Plot one task's `scores` against the severity of `lesion`, with sham at severity 0.

    Parameters
    ----------
    scores : DataFrame
        One task's scores, with a `subject` column.
    lesion : str
        The name of a lesion. Sham is "none".
    measures : str or sequence of str, optional
        The columns that hold the scores.
    chance : DataFrame, optional
        The task's rows of the table "chance", whose means are drawn as dotted lines.
    alpha : float, default 0.05
        The level of tests. Intervals cover 1 - alpha.
    ax : Axes, optional
        Where to draw. By default a new figure, one column wide.

    Returns
    -------
    Axes

    Examples
    --------
    >>> scores = pd.DataFrame({"subject": [1, 2, 1, 2], "lesion": ["none", "none", "cut", "cut"]})
    >>> scores["severity"], scores["validity"] = [0, 0, 1, 1], [0.9, 1.0, 0.5, 0.6]
    >>> plot_dose_response(scores, "cut", "validity").get_title()
    'cut'
    """
    rows = select(scores, lesion=["none", lesion])
    if lesion not in (lesion_names := list(scores["lesion"].unique())):
        raise build_unknown_name_error("lesion", lesion, lesion_names)
    with use_or_create_axes(ax) as ax:
        _plot_measure_curves(ax, rows, to_column_list(measures), "severity", chance, alpha)
        ax.set_title(lesion)
    return ax


def plot_development(
    scores: pd.DataFrame,
    measures: ColumnNames = ("accuracy", "validity"),
    over: str = "stage",
    *,
    chance: pd.DataFrame | None = None,
    alpha: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """Plot one task's `scores` against stage or epoch, with the number of subjects at each.

    Parameters
    ----------
    scores : DataFrame
        One task's scores, with a `subject` column.
    measures : str or sequence of str, optional
        The columns that hold the scores.
    over : str, default "stage"
        The column that holds the stage or the age.
    chance : DataFrame, optional
        The task's rows of the table "chance", whose means are drawn as dotted lines.
    alpha : float, default 0.05
        The level of tests. Intervals cover 1 - alpha.
    ax : Axes, optional
        Where to draw. By default a new figure, one column wide.

    Returns
    -------
    Axes

    Examples
    --------
    >>> scores = pd.DataFrame({"subject": [1, 2, 1], "stage": [0, 0, 1], "accuracy": [0.5, 0.6, 1]})
    >>> plot_development(scores, "accuracy").get_xlabel()
    'Stage (n)'
    """
    with use_or_create_axes(ax) as ax:
        _plot_measure_curves(ax, scores, to_column_list(measures), over, chance, alpha)
        if (scores[over] % 1 == 0).all():
            ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    return ax


def _plot_measure_curves(
    ax: Axes,
    scores: pd.DataFrame,
    measures: list[str],
    x_column: str,
    chance: pd.DataFrame | None,
    alpha: float,
) -> None:
    for table in (scores, chance):
        if table is not None and "task" in table and table["task"].nunique() > 1:
            first_task = table["task"].iloc[0]
            raise CogsimError(
                f"a curve is of one task, but the table has {table['task'].nunique()}; "
                f"pick one with select(..., task={first_task!r})"
            )
    summary = summarise(scores, measures, x_column, alpha=alpha)
    for index, measure in enumerate(measures):
        rows = select(summary, measure=measure)
        chance_level = (
            chance[measure].mean() if chance is not None and measure in chance else np.nan
        )
        marker = MARKERS[index % len(MARKERS)]
        color = COLOURS[index % len(COLOURS)]
        plot_curve(
            rows, x_column, chance=chance_level, ax=ax, label=measure, color=color, marker=marker
        )
    ax.set_xlabel(x_column.capitalize())
    plot_counts(summary[summary["n"] > 0], x_column, ax=ax)
    ax.set_ylabel(measures[0] if len(measures) == 1 else "Score")
    if len(measures) > 1:
        curves = [line for line in ax.lines if line.get_label() in measures][-len(measures) :]
        ax.legend(curves, measures, frameon=True, edgecolor="none")


def plot_intervals(
    summary: pd.DataFrame,
    labels: Sequence[object],
    *,
    reference: float | None = 0,
    color: str = BLUE,
    ax: Axes | None = None,
) -> Axes:
    """Draw a forest plot of the rows of `summarise` or `paired_effects`, from top to bottom.

    Parameters
    ----------
    summary : DataFrame
        Rows with the columns `mean`, `low` and `high`.
    labels : sequence
        A label for each row.
    reference : float or None, default 0
        The x position of a vertical reference line.
    color : str, optional
        A matplotlib colour.
    ax : Axes, optional
        Where to draw. By default a new figure, one column wide.

    Returns
    -------
    Axes

    Examples
    --------
    >>> effects = pd.DataFrame({"mean": [0.2, 0], "low": [0.1, -0.1], "high": [0.3, 0.1]})
    >>> plot_intervals(effects, ["effect", "control"]).get_ylim()[1].item()
    -0.5
    """
    y_positions = np.arange(len(summary))
    with use_or_create_axes(ax) as ax:
        if reference is not None:
            ax.axvline(reference, color=GREY, linewidth=0.6)
        ax.hlines(y_positions, summary["low"], summary["high"], color=color)
        ax.plot(summary["mean"], y_positions, "o", color=color)
        ax.set_yticks(y_positions, [wrap(label, 32, 2) for label in labels], parse_math=False)
        ax.set_ylim(len(y_positions) - 0.5, -0.5)
    return ax


def plot_state_trace(
    summary: pd.DataFrame,
    x: str = "accuracy",
    y: str = "validity",
    *,
    hue: str = "site",
    ax: Axes | None = None,
) -> Axes:
    """Plot measure `y` against measure `x`, with a point for each group, coloured by `hue`.

    Parameters
    ----------
    summary : DataFrame
        Rows of `summarise`.
    x : str, default "accuracy"
        The measure along the x axis.
    y : str, default "validity"
        The measure along the y axis.
    hue : str, default "site"
        The column whose values get a colour and a marker each.
    ax : Axes, optional
        Where to draw. By default a new figure, one column wide.

    Returns
    -------
    Axes

    Examples
    --------
    >>> scores = pd.DataFrame({"subject": [1, 2], "site": "none", "accuracy": 1, "validity": 0.9})
    >>> plot_state_trace(summarise(scores, ["accuracy", "validity"], "site")).get_ylabel()
    'validity'
    """
    with use_or_create_axes(ax) as ax:
        for index, (group, rows) in enumerate(split(summary, hue)):
            x_rows, y_rows = select(rows, measure=x), select(rows, measure=y)
            is_sham = group[hue] == "none"
            marker_index = (
                list(SITE_COLOURS).index(group[hue]) if group[hue] in SITE_COLOURS else index
            )
            color = SITE_COLOURS.get(group[hue], COLOURS[index % len(COLOURS)])
            ax.hlines(y_rows["mean"], x_rows["low"], x_rows["high"], color=color, linewidth=0.6)
            ax.vlines(x_rows["mean"], y_rows["low"], y_rows["high"], color=color, linewidth=0.6)
            ax.plot(
                x_rows["mean"].to_numpy(),
                y_rows["mean"].to_numpy(),
                MARKERS[marker_index % len(MARKERS)],
                label="sham" if is_sham else str(group[hue]),
                markerfacecolor="none",
                markeredgecolor=color,
                markeredgewidth=0.9,
                markersize=9 if is_sham else 4.5,
                zorder=4 if is_sham else 3,
            )
        ax.set(xlabel=x, ylabel=y)
    return ax
