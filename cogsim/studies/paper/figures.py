"""The paper's six figures, in its colours: warm for +0.5, red dots for the positive category."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.patches import Rectangle

from cogsim.analysis.parts import COLUMN, PAGE, Figure
from cogsim.analysis.plots.style import BLUE, GREY, INK, VERMILION, legend_below
from cogsim.analysis.words import cell_name, count, format_number
from cogsim.store.results import Picture

Arrays = Mapping[str, np.ndarray]

TAU, BETA = "\N{GREEK SMALL LETTER TAU}", "\N{GREEK SMALL LETTER BETA}"
CONSTRAINT_CURVE_LABEL = "x2 = 0.25 sin(8\N{GREEK SMALL LETTER PI} x1) + 0.5"
_OUTPUT_COLOR_SCALE: dict[str, Any] = {"cmap": "coolwarm", "vmin": -0.5, "vmax": 0.5}
_COLORBAR_TICKS = [-0.5, 0, 0.5]
_NEGATIVE_PANELS = ("3", "5b")
_SAMPLE_FIGURES = {
    "xor": {
        2: (["2a", "2b", "2c"], f"Positive examples under three choices of {TAU} and {BETA}."),
        3: (["3"], "Negative examples."),
        6: (["6"], f"Positive examples on the curve {CONSTRAINT_CURVE_LABEL} (dash-dotted)."),
    },
    "two-spirals": {5: (["5a", "5b"], "Positive (a) and negative (b) examples.")},
}


def build_numbered_figures(picture: Picture) -> dict[int, Figure]:
    """Build the figures of one task, keyed by their numbers in the paper."""
    arrays = dict(picture.arrays)
    problem = str(arrays["problem"])
    subject_label = f"Subject {picture.subject} on {cell_name(picture.cell)}"
    mapping_number = 1 if problem == "xor" else 4
    caption = (
        f"The paper's Fig. {mapping_number}. {subject_label}, with "
        f"{count(int(arrays['depth']), 'hidden layer')}: (a) the {len(arrays['inputs'])} training "
        "patterns, positive ones hollow; (b) the learned mapping f; (c) the same from above."
    )
    x1, x2 = _build_input_meshgrid(arrays)
    data = pd.DataFrame({"x1": x1.ravel(), "x2": x2.ravel(), "f": arrays["output"].ravel()})
    draw = partial(_draw_learned_mapping, arrays=arrays)
    figures = {
        mapping_number: Figure(f"figure-{mapping_number}", caption, draw, data, (PAGE, 2.35))
    }
    for figure_number, (panels, description) in _SAMPLE_FIGURES[problem].items():
        caption = (
            f"The paper's Fig. {figure_number}. {description} {subject_label}: every state of one "
            "chain, with no burn-in, over the learned mapping. AR is that chain's acceptance rate."
        )
        data = pd.concat(
            pd.DataFrame(arrays[f"{panel}.x"], columns=["x1", "x2"]).assign(panel=panel)
            for panel in panels
        )
        draw = partial(_draw_chain_samples, arrays=arrays, panel_names=panels)
        figure_size = {1: (COLUMN, 3.1), 2: (PAGE, 3.5), 3: (PAGE, 2.6)}[len(panels)]
        figures[figure_number] = Figure(f"figure-{figure_number}", caption, draw, data, figure_size)
    return figures


def _build_input_meshgrid(arrays: Arrays) -> tuple[np.ndarray, ...]:
    return np.meshgrid(*np.linspace(arrays["low"], arrays["high"], len(arrays["output"])).T)


def _configure_input_axes(ax: Axes, arrays: Arrays, title: str) -> None:
    (left, bottom), (right, top) = arrays["low"], arrays["high"]
    ax.set(xlim=(left, right), ylim=(bottom, top), xlabel="x1", ylabel="x2", title=title, aspect=1)
    ax.locator_params(nbins=5)
    ax.spines[:].set_visible(True)


def _plot_output_heatmap(ax: Axes, arrays: Arrays, opacity: float = 1) -> Any:
    (left, bottom), (right, top) = arrays["low"], arrays["high"]
    extent = (left, right, bottom, top)
    return ax.imshow(
        arrays["output"],
        origin="lower",
        extent=extent,
        alpha=opacity,
        interpolation="none",
        **_OUTPUT_COLOR_SCALE,
    )


def _add_colorbar(ax: Axes, image: Any) -> None:
    ax.figure.colorbar(
        image, ax.inset_axes((1.05, 0, 0.05, 1)), ticks=_COLORBAR_TICKS, label="f(x1, x2)"
    )


def _draw_learned_mapping(canvas: Canvas, arrays: Arrays) -> None:
    grid = canvas.add_gridspec(1, 3, width_ratios=[1, 1.25, 1])
    patterns_ax, top_view_ax = canvas.add_subplot(grid[0]), canvas.add_subplot(grid[2])
    _plot_training_patterns(patterns_ax, arrays)
    _add_colorbar(top_view_ax, _plot_output_heatmap(top_view_ax, arrays))
    _configure_input_axes(top_view_ax, arrays, "(c)")

    surface_ax: Any = canvas.add_subplot(grid[1], projection="3d")
    surface_ax.plot_surface(
        *_build_input_meshgrid(arrays),
        arrays["output"],
        rcount=67,
        ccount=67,
        antialiased=False,
        linewidth=0,
        rasterized=True,
        **_OUTPUT_COLOR_SCALE,
    )
    surface_ax.view_init(62, -70)
    surface_ax.set_box_aspect((1, 1, 0.3), zoom=0.9)
    ticks = [0, 0.5, 1] if str(arrays["problem"]) == "xor" else [-5, 0, 5]
    surface_ax.set(title="(b)", xticks=ticks, yticks=ticks, zticks=[-0.5, 0.5], zlim=(-0.5, 0.5))
    surface_ax.set_xlabel("x1", labelpad=-6)
    surface_ax.set_ylabel("x2", labelpad=-3)
    surface_ax.tick_params(pad=-2)


def _plot_training_patterns(ax: Axes, arrays: Arrays) -> None:
    is_xor = str(arrays["problem"]) == "xor"
    if is_xor:
        for corner, side in ((0, 0.55), (0.55, 0.45)):
            ax.add_patch(Rectangle((corner, corner), side, side, color="#d9d9d9", linewidth=0))
        for line in (ax.axhline, ax.axvline):
            line(0.55, color=VERMILION, linestyle=":")
    for index, (fill, dashes) in enumerate((("white", "--"), (INK, ":"))):
        ax.plot(
            *arrays["inputs"][arrays["answers"] == index].T,
            marker="o",
            linestyle="none" if is_xor else dashes,
            linewidth=0.5,
            color=INK,
            markerfacecolor=fill,
            markeredgewidth=0.5,
            clip_on=False,
            zorder=3,
        )
    _configure_input_axes(ax, arrays, "(a)")


def _draw_chain_samples(canvas: Canvas, arrays: Arrays, panel_names: list[str]) -> None:
    axes = canvas.subplots(1, len(panel_names), squeeze=False)[0]
    for ax, panel in zip(axes, panel_names, strict=True):
        image = _plot_output_heatmap(ax, arrays, opacity=0.45)
        x, (tau, beta, acceptance_rate) = arrays[f"{panel}.x"], arrays[f"{panel}.facts"]
        if panel == "6":
            x1 = np.linspace(0, 1, 400)
            ax.plot(x1, 0.25 * np.sin(8 * np.pi * x1) + 0.5, "-.", color=INK, linewidth=0.6)
        color = "#0b2f8a" if panel in _NEGATIVE_PANELS else "#a50f15"
        ax.plot(*x.T, "o", color=color, markersize=1.3, markeredgewidth=0, rasterized=True)
        letter = f"({panel[1:]}) " if panel[1:] else ""
        statistics_text = f"N = {len(x):,}, AR = {format_number(100 * acceptance_rate, 2)}%"
        _configure_input_axes(
            ax, arrays, f"{letter}{TAU} = {tau:g}, {BETA} = {beta:g}\n{statistics_text}"
        )
    _add_colorbar(axes[-1], image)


def build_acceptance_figure(chains: pd.DataFrame, published_rates: Mapping[str, float]) -> Figure:
    """Plot histograms of the acceptance rates of `chains`, and mark `published_rates`."""
    edges, counts = np.linspace(0, 100, 51), []
    for (panel, stuck), rows in chains.groupby(["panel", "stuck"]):
        heights = np.histogram(100 * rows["acceptance"], edges)[0]
        bins = {"low": edges[:-1], "high": edges[1:], "chains": heights}
        counts.append(pd.DataFrame({"panel": panel, "stuck": stuck, **bins}))
    data = pd.concat(counts, ignore_index=True)

    def draw_acceptance_figure(canvas: Canvas) -> None:
        panels = data.groupby("panel")
        axes = canvas.subplots(1, len(panels), squeeze=False, sharey=True)[0]
        for ax, (panel, rows) in zip(axes, panels, strict=True):
            baseline = np.zeros(len(edges) - 1)
            for stuck, part in rows.groupby("stuck"):
                top = baseline + part["chains"].to_numpy()
                style = {
                    "color": GREY if stuck else BLUE,
                    "label": "Stuck" if stuck else "Not stuck",
                }
                ax.stairs(top, edges, baseline=baseline, fill=True, **style)
                baseline = top
            ax.axvline(published_rates[str(panel)], color=VERMILION, label="Published")
            ax.set(title=f"Fig. {panel}", xlabel="Acceptance rate (%)", xlim=(-2, 100))
        axes[0].set_ylabel("Chains")
        legend_below(canvas)

    caption = "The acceptance rates of all chains of Algorithm 1, beside the paper's one chain."
    size = (min(PAGE, 1.5 + 1.7 * data["panel"].nunique()), 2.0)
    return Figure("acceptance", caption, draw_acceptance_figure, data, size)
