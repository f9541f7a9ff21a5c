"""Figures of scores by stage, and of one subject's growth."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from cogsim.analysis.parts import PAGE, Animation, Figure
from cogsim.analysis.plots.examples import (
    MAX_CATEGORIES,
    SubjectArrays,
    build_examples_frame,
    describe_example_plot,
    limit_tick_count,
    plot_condition_examples,
)
from cogsim.analysis.plots.facets import Band, LineStyles, XAxis, facet_figure
from cogsim.analysis.plots.histories import plot_error_by_epoch
from cogsim.analysis.plots.stimuli import has_image_stimuli, plot_example_gallery
from cogsim.analysis.plots.style import legend_below, panels, wrap
from cogsim.analysis.plots.wiring import plot_wiring_arrays
from cogsim.analysis.stats.intervals import select, split
from cogsim.analysis.words import cell_name, count, listing
from cogsim.store.results import Picture

MAX_STRIP_PANELS = 6
_IMAGES_PER_CATEGORY = 5
_CURVE_LABELS = {
    "nll": ("negative log-likelihood", "Nats a pattern"),
    "error": ("summed squared error", "Summed squared error"),
}
"""The name and axis label of each learning curve that `Picture.arrays` may contain."""
STAGE_AXIS = XAxis("Stage", counts=True)


def build_lesion_figure(
    cell_label: str, means: pd.DataFrame, line_styles: LineStyles, interval_text: str
) -> Figure | None:
    """Plot one cell's primary measures by stage, under sham and each lesion's highest severity."""
    sham, curves = select(means, lesion="none"), []
    for key, rows in split(means[means["lesion"] != "none"], "lesion"):
        highest_severity = select(rows, severity=rows["severity"].max())
        title = f"{key['lesion']} ({rows['severity'].max():g})"
        curves.append(sham.assign(panel=title, line="sham " + sham["measure"]))
        curves.append(highest_severity.assign(panel=title, line=highest_severity["measure"]))
    sham_line_styles = {
        f"sham {measure}": {
            **line,
            "label": f"{line['label']}, sham",
            "linestyle": ":",
            "marker": "",
        }
        for measure, line in line_styles.items()
    }
    caption = (
        f"Scores on {cell_label} when a lesion is made at each stage, at its greatest severity (in "
        f"brackets), with {interval_text}. The tables hold every lesion and severity."
    )
    rows = pd.concat(curves, ignore_index=True)
    bands = [Band("Score", rows.assign(x=rows["stage"]), covers=(0, 1))]
    return facet_figure(
        f"lesions-{cell_label}",
        caption,
        bands,
        {**line_styles, **sham_line_styles},
        STAGE_AXIS,
        across=3,
    )


def build_subject_figures(
    picture: Picture, sham_scores: pd.DataFrame, line_styles: LineStyles
) -> list[Any]:
    """Build one subject's stage strip, animation and growth figure."""
    arrays, cell_label = dict(picture.arrays), cell_name(picture.cell)
    stages, subject_label = arrays["stages"], f"subject {picture.subject} on {cell_label}"
    data = build_examples_frame(arrays, {"stage": stages})
    strip_stages = np.unique(
        stages[np.linspace(0, len(stages) - 1, MAX_STRIP_PANELS).round().astype(int)]
    ).tolist()
    background_note = describe_example_plot(arrays, "at that stage")
    figures: list[Any] = [
        Figure(
            f"stages-{cell_label}",
            f"What {subject_label} imagines as it grows. {background_note}",
            partial(_draw_stage_strip, arrays=arrays, stages=strip_stages),
            select(data, stage=strip_stages),
            (
                min(PAGE, 2.2 + 1.2 * len(strip_stages)),
                2.05 if len(arrays["categories"]) > 5 else 1.9,
            ),
        )
    ]
    if len(arrays["columns"]) > 2 and has_image_stimuli(arrays):
        figures.append(
            Figure(
                f"images-{cell_label}",
                "The first of the same examples as images. A row is the category asked for.",
                partial(_draw_stage_images, arrays=arrays, stages=strip_stages),
                figures[0].data,
                (PAGE, 0.4 + 0.21 * min(len(arrays["categories"]), MAX_CATEGORIES)),
            )
        )
    if len(stages) > 1:
        figures.append(
            Animation(
                f"animation-{cell_label}",
                f"The same subject through {count(len(stages), 'stage')}, beside its scores.",
                partial(
                    _draw_animation_frame,
                    arrays=arrays,
                    axis_limits=_compute_shared_axis_limits(arrays),
                    scores=sham_scores,
                    line_styles=line_styles,
                ),
                data,
                (6, 2.6),
                frames=stages.tolist(),
                seconds_per_frame=0.7,
            )
        )
    return [*figures, _build_growth_figure(arrays, cell_label, subject_label)]


def _plot_stage_examples(arrays: SubjectArrays, stage: int, ax: Axes) -> Axes:
    return plot_condition_examples(arrays, list(arrays["stages"]).index(stage), ax=ax)


def _compute_shared_axis_limits(arrays: SubjectArrays) -> dict[str, Any]:
    """Return axis limits that cover all stages, so that the animation's scale is constant."""
    if "map" in arrays:
        return {}
    ax = Canvas().subplots()
    for stage in arrays["stages"]:
        _plot_stage_examples(arrays, stage, ax)
    return {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}


def _draw_stage_strip(canvas: Canvas, arrays: SubjectArrays, stages: list[int]) -> None:
    axes = panels(canvas, len(stages), MAX_STRIP_PANELS, sharex=True, sharey=True)
    for ax, stage in zip(axes, stages, strict=True):
        _plot_stage_examples(arrays, stage, ax).set_title(f"Stage {stage}")
        ax.spines[:].set_visible(True)
        limit_tick_count(ax, arrays, 2)
        ax.label_outer()
    legend_below(canvas, list(axes[0].lines)[:MAX_CATEGORIES])


def _draw_stage_images(canvas: Canvas, arrays: SubjectArrays, stages: list[int]) -> None:
    examples = arrays["examples"][
        np.isin(arrays["stages"], stages), :MAX_CATEGORIES, :_IMAGES_PER_CATEGORY
    ]
    for ax, stage, images in zip(
        panels(canvas, len(stages), MAX_STRIP_PANELS), stages, examples, strict=True
    ):
        plot_example_gallery(images, arrays, ax=ax)
        ax.set_title(f"Stage {stage}")
        ax.label_outer()


def _draw_animation_frame(
    canvas: Canvas,
    stage: int,
    arrays: SubjectArrays,
    axis_limits: dict[str, Any],
    scores: pd.DataFrame,
    line_styles: LineStyles,
) -> None:
    # Fixed axes positions: a layout engine shifts between frames, and is slower than the drawing.
    canvas.set_layout_engine("none")
    examples_ax = canvas.add_axes((0.1, 0.17, 0.32, 0.73))
    scores_ax = canvas.add_axes((0.5, 0.17, 0.24, 0.73))
    _plot_stage_examples(arrays, stage, examples_ax).set(title=f"Stage {stage}", **axis_limits)
    examples_ax.spines[:].set_visible(True)
    limit_tick_count(examples_ax, arrays, 4)
    scores_to_stage = scores[scores["stage"] <= stage]
    for name, line in line_styles.items():
        scores_ax.plot(
            scores_to_stage["stage"],
            scores_to_stage[name],
            **{**line, "label": wrap(line["label"], 22, 2)},
        )
    scores_ax.set(
        xlim=(-0.5, arrays["stages"][-1] + 0.5), ylim=(0, 1.03), xlabel="Stage", title="Score"
    )
    scores_ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    if line_styles:
        scores_ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def _build_growth_figure(
    arrays: SubjectArrays, cell_label: str, subject_label: str
) -> Figure | None:
    if "weights" not in arrays:
        curve_keys = [
            key for key in _CURVE_LABELS if key in arrays and np.isfinite(arrays[key]).any()
        ]
        if not curve_keys:
            return None
        curve, (curve_name, axis_label) = arrays[curve_keys[0]], _CURVE_LABELS[curve_keys[0]]
        return Figure(
            f"growth-{cell_label}",
            f"The {curve_name} of its patterns, by epoch, for {subject_label}.",
            lambda canvas: plot_error_by_epoch(curve, axis_label, ax=canvas.subplots()),
            pd.DataFrame({"epoch": np.arange(1, len(curve) + 1), curve_keys[0]: curve}),
            (3.5, 2.4),
        )

    def draw_growth_figure(canvas: Canvas) -> None:
        left, right = canvas.subplots(1, 2)
        plot_error_by_epoch(arrays["error"], ax=left).set_title("(a)")
        plot_wiring_arrays(arrays, ax=right).set_title("(b)")

    unit_kinds = listing(dict.fromkeys(arrays["kinds"].tolist()))
    caption = (
        f"How {subject_label} grew: (a) error by epoch; (b) the grown network, of {unit_kinds} "
        "units. A unit sums the marks on its upright line and sends its value along its level one. "
        "A mark's area is the size of a weight, up to the 90th centile; grey is the root mean "
        "square of several."
    )
    data = pd.DataFrame({"epoch": np.arange(1, len(arrays["error"]) + 1), "error": arrays["error"]})
    return Figure(f"growth-{cell_label}", caption, draw_growth_figure, data, (PAGE, 3.2))
