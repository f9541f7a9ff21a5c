"""Figures and tables of developmental curves, and of effects with their controls."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from cogsim.analysis.longitudinal.cohorts import Cohorts, Effect
from cogsim.analysis.parts import PAGE, Figure, Table
from cogsim.analysis.plots.curves import plot_intervals
from cogsim.analysis.plots.facets import Band, XAxis, assign_line_styles, facet_figure
from cogsim.analysis.plots.style import GREY, INK, panels, wrap
from cogsim.analysis.stats.intervals import select
from cogsim.analysis.tables import estimate_table
from cogsim.analysis.words import format_confidence_level, join_nonempty, to_sentence_case
from cogsim.core.errors import CogsimError


class Curve(NamedTuple):
    """Columns of a table with an `epoch`, each with its name in the legend, on one axis.

    Parameters
    ----------
    table : DataFrame
        A row for each subject and epoch.
    label : str
        The label of the y axis.
    lines : mapping
        The name in the legend of each column that is drawn. "" leaves it out of the legend.
    reference : float, optional
        The height of a dotted line, such as chance.
    log : bool, default False
        Whether the y axis is logarithmic.

    Examples
    --------
    >>> scores = pd.DataFrame({"task": "xor", "subject": 1, "epoch": [1, 2], "new": [0.5, 0.6]})
    >>> Curve(scores, "Accuracy", {"new": "New items"}, reference=0.5).log
    False
    """

    table: pd.DataFrame
    label: str
    lines: Mapping[str, str]
    reference: float | None = None
    log: bool = False


def curve_figure(
    cohorts: Cohorts, curves: Sequence[Curve], caption: str = "", *, log_age: bool = True
) -> Figure:
    """Build a figure with a row of panels for each of `curves`, and a panel for each cell.

    Up to eight cells are drawn, and the caption names any others.

    Parameters
    ----------
    cohorts : Cohorts
        The run's cells.
    curves : sequence of Curve
        The rows of panels, from the top.
    caption : str, optional
        The opening of the caption.
    log_age : bool, default True
        Whether the axis of epochs is logarithmic.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from cogsim.store.results import Results
    >>> scores = pd.DataFrame({"task": "xor", "subject": 1, "epoch": [1, 2], "new": [0.5, 0.6]})
    >>> cohorts = Cohorts(Results({"subjects": scores[:1]}))
    >>> len(curve_figure(cohorts, [Curve(scores, "Accuracy", {"new": "New items"})]).data)
    2
    """
    bands = []
    labels: dict[str, str] = {}
    for index, curve in enumerate(curves):
        summary = cohorts.summary(curve.table, list(curve.lines), "epoch")
        rows = pd.concat(
            select(summary, **cell).assign(panel=cohorts.title(cell)) for cell in cohorts.shown
        )
        rows = rows.assign(
            line=[f"{index} {measure}" for measure in rows["measure"]], x=rows["epoch"]
        )
        reference_levels = [] if curve.reference is None else [(curve.reference, GREY)]
        bands.append(Band(curve.label, rows, reference_levels, log=curve.log))
        labels |= {f"{index} {column}": label for column, label in curve.lines.items()}
    # Only the lines in the legend get distinct colours.
    line_styles = {line: {"color": INK} for line in labels}
    line_styles |= assign_line_styles({line: label for line, label in labels.items() if label})
    caption = join_nonempty(
        caption,
        f"Means over subjects, in bands of {cohorts.intervals}.",
        cohorts.omitted(cohorts.results.subjects),
    )
    figure = facet_figure(
        "development", caption, bands, line_styles, build_age_axis(log_age), across=4
    )
    if figure is None:
        raise CogsimError("curves: there is nothing to draw, since every Curve's table is empty")
    return figure


def build_age_axis(log_scale: bool) -> XAxis:
    return XAxis("Output epoch", log=log_scale)


def build_effect_figure(
    cohorts: Cohorts, subjects: pd.DataFrame, effects: Sequence[Effect]
) -> Figure:
    """Build a forest plot with a panel for each of `effects` and a row for each cell."""
    cells, titles = cohorts.shown, [cohorts.title(cell) for cell in cohorts.shown]
    summary = cohorts.summary(subjects, [effect.column for effect in effects])
    summary = pd.concat(select(summary, **cell) for cell in cells)
    subjects_by_cell = [select(subjects, **cell) for cell in cells]
    column_count = 2 if len(effects) == 4 else 3

    def draw_effect_panels(canvas: Canvas) -> None:
        axes = panels(canvas, len(effects), column_count, sharey=True)
        for ax, effect in zip(axes, effects, strict=True):
            for index, rows in enumerate(subjects_by_cell):
                y = index + np.linspace(0.15, 0.45, len(rows))
                values = rows[effect.column].astype(float)
                ax.plot(values, y, ".", color=GREY, markersize=1.5, rasterized=len(rows) > 500)
            plot_intervals(
                select(summary, measure=effect.column), titles, reference=effect.null, ax=ax
            )
            ax.set(
                title=wrap(to_sentence_case(effect.name), 28, 2), ylim=(len(cells) - 0.35, -0.35)
            )
            ax.xaxis.set_major_locator(MaxNLocator(4))
            if np.ptp(ax.get_xlim()) < 1e-9:  # Every subject's value equals the null value.
                ax.set_xlim(ax.get_xlim()[0] - 1, ax.get_xlim()[1] + 1)

    caption = join_nonempty(
        f"Means with {format_confidence_level(cohorts.alpha)} intervals, over a grey dot for each "
        "subject. An effect is predicted to lie to the right of its line.",
        cohorts.omitted(cohorts.results.subjects),
    )
    size = (PAGE, 0.1 + (0.6 + 0.3 * len(cells)) * -(-len(effects) // column_count))
    return Figure("effects", caption, draw_effect_panels, summary, size)


def build_effect_table(
    cohorts: Cohorts, subjects: pd.DataFrame, effects: Sequence[Effect]
) -> Table | None:
    """Tabulate the mean and interval of each of `effects` in every cell."""
    summary = cohorts.summary(subjects, [effect.column for effect in effects])
    rows = pd.concat(
        select(summary, measure=effect.column).assign(
            effect=to_sentence_case(effect.measure).removesuffix(",")
        )
        for effect in effects
    )
    caption = f"The effects, with {cohorts.intervals}."
    columns = {"effect": "Measure", "n": "n", "mean": "Mean"}
    return estimate_table(cohorts, "effects", caption, rows, columns, decimals=3, data=summary)
