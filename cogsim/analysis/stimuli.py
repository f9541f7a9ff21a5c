"""Figures of a subject's examples in the original input space, for tasks with many inputs."""

from functools import partial
from itertools import combinations

import numpy as np
from matplotlib.figure import Figure as Canvas

from cogsim.analysis.parts import PAGE, Figure
from cogsim.analysis.plots.examples import (
    MAX_CATEGORIES,
    SubjectArrays,
    build_examples_frame,
    find_condition_index,
    format_condition_titles,
    parse_column_levels,
)
from cogsim.analysis.plots.stimuli import (
    has_image_stimuli,
    plot_example_gallery,
    plot_feature_pair,
    select_discriminative_columns,
)
from cogsim.analysis.plots.style import legend_below, panels, wrap

_MAX_PLOTTED_FEATURES = 4
_IMAGES_PER_CATEGORY = 5
_MAX_PANELS_PER_ROW = 6


def build_stimulus_figures(
    arrays: SubjectArrays, subject_number: int, cell_label: str
) -> list[Figure]:
    """Build an image grid for images, or else plots of feature pairs; [] for up to two inputs."""
    if len(arrays["columns"]) <= 2:
        return []
    truncation_note = ""
    if len(arrays["categories"]) > MAX_CATEGORIES:
        truncation_note = f" The first {MAX_CATEGORIES} categories are shown."
    if has_image_stimuli(arrays):
        plotted_arrays = _truncate_arrays_for_plotting(arrays, slice(None), _IMAGES_PER_CATEGORY)
        caption = (
            f"The first examples that subject {subject_number} imagines on {cell_label}, as "
            "images, beside the first training items. A row is the category asked for, and "
            f"severity is in brackets.{truncation_note}"
        )
        row_count = -(-(len(plotted_arrays["conditions"]) + 1) // _MAX_PANELS_PER_ROW)
        size = (PAGE, row_count * (0.35 + 0.21 * len(plotted_arrays["categories"])))
        draw = partial(_draw_image_panels, arrays=plotted_arrays)
        return [
            Figure(
                f"images-{cell_label}", caption, draw, build_examples_frame(plotted_arrays), size
            )
        ]

    columns = select_discriminative_columns(
        arrays["inputs"], arrays["answers"], _MAX_PLOTTED_FEATURES
    )
    if len(columns) < 2 or "none" not in list(arrays["conditions"]):
        return []
    plotted_arrays = _truncate_arrays_for_plotting(arrays, [find_condition_index(arrays)], 100)
    feature_phrase = f"the {len(columns)} features that best part the categories"
    if len(columns) == np.count_nonzero(np.ptp(arrays["inputs"], axis=0)):
        feature_phrase = "features"
    caption = (
        f"What subject {subject_number} imagines on {cell_label} under sham, for each pair of "
        f"{feature_phrase}. Pale discs are training items. Points on a feature with few values are "
        f"spread a little.{truncation_note}"
    )
    size = (PAGE, 4.4 if len(columns) > 3 else 2.4)
    draw = partial(_draw_feature_pair_panels, arrays=plotted_arrays, column_indices=columns)
    return [
        Figure(f"features-{cell_label}", caption, draw, build_examples_frame(plotted_arrays), size)
    ]


def _truncate_arrays_for_plotting(
    arrays: SubjectArrays, condition_indices: slice | list[int], example_count: int
) -> SubjectArrays:
    category_mask = arrays["answers"] < MAX_CATEGORIES
    return {
        **arrays,
        **{key: arrays[key][condition_indices] for key in ("conditions", "severities")},
        **{key: arrays[key][category_mask] for key in ("inputs", "answers")},
        "categories": arrays["categories"][:MAX_CATEGORIES],
        "examples": arrays["examples"][condition_indices][:, :MAX_CATEGORIES, :example_count],
    }


def _draw_image_panels(canvas: Canvas, arrays: SubjectArrays) -> None:
    training_inputs, examples = arrays["inputs"], arrays["examples"]
    training_images = np.full(examples.shape[1:], np.nan)
    for index, row in enumerate(training_images):
        members = training_inputs[arrays["answers"] == index][: len(row)]
        row[: len(members)] = members
    titles = format_condition_titles(arrays)
    axes = panels(canvas, 1 + len(examples), _MAX_PANELS_PER_ROW)
    for index, (images, title) in enumerate(
        zip([training_images, *examples], ["training items", *titles], strict=True)
    ):
        plot_example_gallery(images, arrays, ax=axes[index])
        axes[index].set_title(title, fontsize=6.5)
        axes[index].tick_params(labelleft=index % _MAX_PANELS_PER_ROW == 0)


def _draw_feature_pair_panels(
    canvas: Canvas, arrays: SubjectArrays, column_indices: list[int]
) -> None:
    pairs = list(map(list, combinations(column_indices, 2)))
    levels = parse_column_levels(arrays)
    axes = panels(canvas, len(pairs), 3)
    for pair, ax in zip(pairs, axes, strict=True):
        examples, training_inputs = arrays["examples"][0][..., pair], arrays["inputs"][:, pair]
        pair_levels = [levels[column] for column in pair]
        plot_feature_pair(
            examples, arrays["categories"], training_inputs, arrays["answers"], pair_levels, ax=ax
        )
        x_label, y_label = (wrap(arrays["columns"][column], 28, 2) for column in pair)
        ax.set(xlabel=x_label, ylabel=y_label)
    legend_below(canvas, list(axes[0].lines))
