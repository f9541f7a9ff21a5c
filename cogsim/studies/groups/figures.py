"""The figure of every subject's scores, by group."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from cogsim.analysis.groups.comparisons import Groups
from cogsim.analysis.parts import PAGE, Figure
from cogsim.analysis.plots.style import COLOURS, GREY, INK, wrap
from cogsim.analysis.stats.intervals import select, split
from cogsim.analysis.words import cell_name, join_nonempty, to_sentence_case
from cogsim.core.seeds import build_rng
from cogsim.store.names import GROUP_COLUMN


def build_individual_scores_figure(groups: Groups) -> Figure:
    """Build a figure with one row per task and swept setting, and one panel per main measure."""
    keys, measures = [*groups.cells, "subject"], groups.main_measures
    points = groups.scores.melt(keys, measures, "measure", "score").dropna(subset="score")
    points["deficit"] = False
    if not groups.cases.empty:
        flagged = select(groups.cases, deficit=True).set_index([*keys, "measure"]).index
        points["deficit"] = points.set_index([*keys, "measure"]).index.isin(flagged)
    limits = groups.effects.assign(
        limit=lambda rows: rows["baseline"] - rows["measure"].map(groups.sign) * rows["margin"]
    )
    settings = points[groups.within].drop_duplicates()
    cells = [cell for cell, _ in groups.by_cell(settings)]
    caption = join_nonempty(
        "Every subject is a circle, or a cross if it has a deficit as a single case. Beside "
        f"each group is its mean, with {groups.intervals}. The solid line is the mean of the group "
        f"{groups.controls}, and the dashed line is the margin from it. Each panel has its own "
        "scale.",
        groups.omitted(settings),
    )
    group_names = list(groups.results.spec["groups"])
    draw = partial(
        _draw_score_panels,
        cells=cells,
        measure_titles={name: to_sentence_case(groups.label(name)) for name in measures},
        group_names=sorted(group_names, key=lambda name: name != groups.controls),
        tables=(points, groups.means, limits),
    )
    height = len(cells) * (0.6 + 0.5 * min(len(group_names), 12))
    return Figure(
        "individuals", caption, draw, points, (min(PAGE, 1 + 2.4 * len(measures)), height)
    )


def _draw_score_panels(
    canvas: Canvas,
    cells: list[dict[str, object]],
    measure_titles: dict[str, str],
    group_names: list[str],
    tables: tuple[pd.DataFrame, ...],
) -> None:
    axes = canvas.subplots(len(cells), len(measure_titles), sharey=True, squeeze=False)
    for cell, row in zip(cells, axes, strict=True):
        row[0].set_title(wrap(cell_name(cell), 36, 2), loc="left")
        for ax, (measure, title) in zip(row, measure_titles.items(), strict=True):
            _plot_group_scores(
                ax, group_names, *(select(table, **cell, measure=measure) for table in tables)
            )
            ax.set_xlabel(wrap(title, 36, 2))
    axes[0, 0].set_yticks(range(len(group_names)), [wrap(name, 16, 2) for name in group_names])
    axes[0, 0].set_ylim(len(group_names) - 0.4, -0.5)


def _plot_group_scores(
    ax: Axes,
    group_names: list[str],
    points: pd.DataFrame,
    means: pd.DataFrame,
    limits: pd.DataFrame,
) -> None:
    for row in limits.head(1).to_dict("records"):
        ax.axvline(row["baseline"], color=GREY, linewidth=0.6)
        ax.axvline(row["limit"], color=GREY, linewidth=0.6, linestyle="--")
    for key, group_points in split(points, GROUP_COLUMN):
        index = group_names.index(key[GROUP_COLUMN])
        color = COLOURS[(index - 1) % len(COLOURS)] if index else GREY
        # Evenly spaced, shuffled offsets keep equal scores from overlapping.
        offsets = build_rng(0, "jitter").permutation(np.linspace(-0.3, 0.2, len(group_points)))
        for marker, marker_mask in {
            "o": ~group_points["deficit"],
            "x": group_points["deficit"],
        }.items():
            x, y = group_points["score"][marker_mask], index + offsets[marker_mask]
            ax.plot(x, y, marker, color=color, markersize=3, markeredgewidth=0.7, fillstyle="none")
    mean_positions = [group_names.index(name) + 0.36 for name in means[GROUP_COLUMN]]
    ax.hlines(mean_positions, means["low"], means["high"], color=INK)
    ax.plot(means["mean"], mean_positions, "D", color=INK, markersize=2.5)
    ax.locator_params(axis="x", nbins=5)
