"""The figures of the invention study."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import PercentFormatter

from cogsim.analysis.parts import PAGE, Figure
from cogsim.analysis.plots.style import BLUE, GREY, VERMILION, wrap
from cogsim.analysis.stats.intervals import group_in_order, select, split
from cogsim.analysis.words import format_confidence_level, to_sentence_case
from cogsim.studies.invention import data
from cogsim.studies.invention.variants import get_model_variant


def format_source_label(source: str) -> str:
    """Return the display label of `source`: a model's title, or "People"."""
    return to_sentence_case(get_model_variant(source).title)


def build_example_map_figure(examples: pd.DataFrame) -> Figure:
    """Build heat maps of `examples`, with one row per source and one column per condition."""
    counts = (
        group_in_order(examples, ["source", "condition", "x", "y"])
        .size()
        .rename("count")
        .reset_index()
    )
    totals = group_in_order(counts, ["source", "condition"])["count"].transform("sum")
    cell_fractions = counts.assign(share=counts["count"] / totals)
    caption = (
        "The share of Betas in each cell of the grid, for people and for each model in their "
        "place. Rings are the Alphas. A model made its four Betas in turn, from its own earlier "
        "ones. No model was fitted to the two corner conditions, which are experiment 3."
    )
    figure_size = (PAGE, 0.9 + 0.86 * cell_fractions["source"].nunique())
    return Figure(
        "examples",
        caption,
        partial(_draw_example_maps, cell_fractions=cell_fractions),
        cell_fractions,
        figure_size,
    )


def _draw_example_maps(canvas: Canvas, cell_fractions: pd.DataFrame) -> None:
    sources, alphas = cell_fractions["source"].unique(), data.get_alphas_by_condition()
    grid = canvas.subplots(len(sources), len(alphas), squeeze=False)
    # A square-root scale keeps the high counts in the corners from dominating the colour range.
    color_norm = PowerNorm(0.5, 0, cell_fractions["share"].max())
    for row, source in zip(grid, sources, strict=True):
        for ax, (condition, items) in zip(row, alphas.items(), strict=True):
            cells = select(cell_fractions, source=source, condition=condition)
            image = np.zeros((data.GRID_SIZE,) * 2)
            image[cells["y"].to_numpy(int), cells["x"].to_numpy(int)] = cells["share"]
            heatmap = ax.imshow(image, origin="lower", cmap="Blues", norm=color_norm)
            ax.plot(*items.T, "o", color=VERMILION, fillstyle="none", markersize=4)
            ax.set(xticks=[], yticks=[])
            ax.spines[:].set_visible(True)
        row[0].set_ylabel(
            wrap(format_source_label(source), 18), rotation=0, ha="right", va="center"
        )
    for ax, condition in zip(grid[0], alphas, strict=True):
        ax.set_title(condition)
    canvas.colorbar(
        heatmap,
        ax=grid,
        location="bottom",
        shrink=0.5,
        aspect=40,
        pad=0.01,
        format=PercentFormatter(1, decimals=0),
        label="Share of Betas",
    )


def build_likelihood_gain_figure(estimates: pd.DataFrame, alpha: float) -> Figure:
    """Plot each model's gain over a uniform guess, in one panel per value of column `trials`."""

    def draw_likelihood_gain_figure(canvas: Canvas) -> None:
        models = list(estimates["model"].unique())
        axes = canvas.subplots(1, estimates["trials"].nunique(), sharey=True)
        for ax, (key, rows) in zip(axes, split(estimates, "trials"), strict=True):
            y = [models.index(model) for model in rows["model"]]
            ax.axvline(0, color=GREY, linestyle=":", linewidth=0.7)
            ax.hlines(y, rows["low"], rows["high"], color=BLUE)
            ax.plot(rows["mean"], y, "o", color=BLUE)
            ax.set(title=key["trials"], xlabel="Gain over a uniform guess (nats)")
        axes[0].set_yticks(range(len(models)), map(format_source_label, models))
        axes[0].invert_yaxis()

    caption = (
        "Each model's total log likelihood, less that of a uniform guess, with "
        f"{format_confidence_level(alpha)} intervals over people. Further right is better. The "
        "intervals of two models can overlap although they differ reliably, since the same people "
        "are hard to predict for both."
    )
    return Figure(
        "gains",
        caption,
        draw_likelihood_gain_figure,
        estimates,
        (PAGE, 0.9 + 0.2 * estimates["model"].nunique()),
    )
