"""Figures of the examples that a run stores in `Results.pictures`."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure as Canvas

from cogsim.analysis.parts import PAGE, Figure
from cogsim.analysis.plots.examples import (
    MAX_CATEGORIES,
    SubjectArrays,
    build_examples_frame,
    describe_example_plot,
    find_condition_index,
    format_condition_titles,
    limit_tick_count,
    plot_condition_examples,
)
from cogsim.analysis.plots.style import legend_below, panels
from cogsim.analysis.stimuli import build_stimulus_figures
from cogsim.analysis.words import cell_name
from cogsim.images.pixels import infer_image_shape
from cogsim.store.results import Picture, Results

MAX_PICTURES = 8
_MAX_PANELS_PER_ROW = 5


def build_example_figures(results: Results) -> list[Figure]:
    """Build figures of one subject's examples in each cell, under sham and after each lesion."""
    pictures = [picture for picture in results.pictures if "examples" in picture.arrays]
    figures = []
    for picture in pictures[:MAX_PICTURES]:
        if not infer_image_shape(picture.arrays["columns"]):  # Images get only a gallery.
            figures.append(_build_example_figure(picture, results.picture_rule))
        figures += build_stimulus_figures(
            _select_representative_conditions(picture.arrays),
            picture.subject,
            cell_name(picture.cell),
        )
    return figures


def _select_representative_conditions(arrays: SubjectArrays) -> SubjectArrays:
    """Keep every condition if there are few, or else sham and one severity of each lesion.

    The severity is the default of `find_condition_index`.
    """
    lesions = list(arrays["conditions"])
    condition_indices = list(range(len(lesions)))
    if len(lesions) > 2 * _MAX_PANELS_PER_ROW:
        condition_indices = [
            find_condition_index(arrays, lesion) for lesion in dict.fromkeys(lesions)
        ]
    per_condition_keys = ("conditions", "severities", "examples", "map")
    return {
        key: array[condition_indices] if key in per_condition_keys else array
        for key, array in arrays.items()
    }


def _build_example_figure(picture: Picture, selection_note: str) -> Figure:
    arrays, name = _select_representative_conditions(picture.arrays), cell_name(picture.cell)
    caption = (
        f"What subject {picture.subject} imagines on {name}, under sham and after each lesion "
        f"(severity in brackets). {describe_example_plot(arrays)} {selection_note}"
    )
    condition_count = len(arrays["conditions"])
    row_count = -(-condition_count // _MAX_PANELS_PER_ROW)
    column_count = -(-condition_count // row_count)
    legend_height = 0.15 * -(-min(len(arrays["categories"]), MAX_CATEGORIES) // 5)
    size = (min(PAGE, 2.2 + 1.3 * column_count), 0.45 + legend_height + 1.5 * row_count)
    draw = partial(_draw_example_panels, arrays=arrays, column_count=column_count)
    return Figure(f"examples-{name}", caption.strip(), draw, build_examples_frame(arrays), size)


def _draw_example_panels(canvas: Canvas, arrays: SubjectArrays, column_count: int) -> None:
    axes = panels(canvas, len(arrays["conditions"]), column_count)
    for index, (ax, title) in enumerate(zip(axes, format_condition_titles(arrays), strict=True)):
        plot_condition_examples(arrays, index, ax=ax).set_title(title, fontsize=7)
        ax.spines[:].set_visible(True)
    panel_limits = np.array([(ax.get_xlim(), ax.get_ylim()) for ax in axes])
    limits = np.column_stack([panel_limits.min(axis=(0, 2)), panel_limits.max(axis=(0, 2))])
    for index, ax in enumerate(axes):
        ax.set(xlim=limits[0], ylim=limits[1])
        # The panels have the same limits, so only the bottom left one has ticks and labels.
        if index == (len(axes) - 1) // column_count * column_count:
            limit_tick_count(ax, arrays, 2)
        else:
            ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
    legend_below(canvas, list(axes[0].lines)[:MAX_CATEGORIES])
