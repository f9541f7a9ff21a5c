"""Galleries of one subject's generated images."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from cogsim.analysis.parts import PAGE, Figure
from cogsim.analysis.plots.examples import SubjectArrays
from cogsim.analysis.plots.stimuli import plot_image_grid
from cogsim.analysis.plots.style import panels, wrap
from cogsim.analysis.words import cell_name
from cogsim.images.writing import GUTTER_COLOR
from cogsim.store.results import Picture

SOURCE_LABELS = {
    "both": "both",
    "memory": "memory alone",
    "learner": "the learner alone",
    "neither": "neither",
}
"""The display label of each source, in the order of the protocol's array `sources`."""


def build_gallery_figure(
    name_prefix: str,
    picture: Picture,
    lesions: Sequence[str],
    panels_per_row: int,
    caption_suffix: str,
) -> Figure | None:
    """Build a gallery with a panel per lesion, a row per severity and a column per category."""
    arrays, cell_label = picture.arrays, cell_name(picture.cell)
    if not lesions:
        return None
    caption = (
        f"What subject {picture.subject} imagines on {cell_label}, as each lesion deepens. A "
        "column is the category asked for, and a row is a severity. Every row has the same seed. "
        f"{caption_suffix}"
    )
    condition_mask = np.isin(arrays["conditions"], ["none", *lesions])
    keys = {
        "lesion": arrays["conditions"][condition_mask],
        "severity": arrays["severities"][condition_mask],
    }
    row_count = 1 + max(list(arrays["conditions"]).count(lesion) for lesion in lesions)
    height = (
        _compute_gallery_height(arrays["gallery"], row_count, PAGE / panels_per_row - 0.45) + 0.5
    )
    figure_size = (
        PAGE * min(1, len(lesions) / panels_per_row),
        height * -(-len(lesions) // panels_per_row),
    )
    draw = partial(
        _draw_lesion_galleries, arrays=arrays, lesions=lesions, panels_per_row=panels_per_row
    )
    data = _build_pixel_dataframe(arrays["gallery"][condition_mask], keys, arrays["asked"])
    return Figure(f"{name_prefix}-{cell_label}", caption.strip(), draw, data, figure_size)


def build_source_figure(picture: Picture) -> Figure:
    """Show images generated from the learner and memory together, from each alone, and neither."""
    arrays, cell_label = picture.arrays, cell_name(picture.cell)
    caption = (
        f"What subject {picture.subject} imagines on {cell_label} from the learner and memory "
        "together, from each alone, and from neither. A column is the category asked for."
    )
    images, requested_categories = arrays["sources"], arrays["asked"]
    return Figure(
        f"sources-{cell_label}",
        caption,
        lambda canvas: _plot_image_grid(
            images, list(SOURCE_LABELS.values()), requested_categories, canvas.subplots()
        ),
        _build_pixel_dataframe(
            images, {"source": np.array(list(SOURCE_LABELS))}, requested_categories
        ),
        (4.0, 0.35 + _compute_gallery_height(images, len(SOURCE_LABELS), 3.0)),
    )


def build_completion_figure(picture: Picture) -> Figure:
    """Show real images, their top halves, and one completion of each per condition."""
    arrays, cell_label = picture.arrays, cell_name(picture.cell)
    caption = (
        f"How subject {picture.subject} completes the top halves of pictures on {cell_label}, each "
        "as its own category. Severity is in brackets."
    )
    lesions, severities = arrays["completing"], arrays["completing_severities"]
    images = np.concatenate([[arrays["originals"]] * 2, arrays["completions"]])
    images = np.broadcast_to(images.reshape(*images.shape[:4], -1), (*images.shape[:4], 3))
    images = images.copy()
    images[1, :, images.shape[2] // 2 :] = GUTTER_COLOR
    row_labels = ["real picture", "fragment", "sham"]
    row_labels += [
        f"{lesion} ({severity:g})"
        for lesion, severity in zip(lesions[1:], severities[1:], strict=True)
    ]
    requested_categories, width = arrays["fragment_categories"], 0.28 * images.shape[1]
    return Figure(
        f"completions-{cell_label}",
        caption,
        lambda canvas: _plot_image_grid(
            images, row_labels, requested_categories, canvas.subplots()
        ),
        _build_pixel_dataframe(
            arrays["completions"], {"lesion": lesions, "severity": severities}, requested_categories
        ),
        (1.6 + width, 0.4 + _compute_gallery_height(images, len(row_labels), width)),
    )


def _compute_gallery_height(images: np.ndarray, row_count: int, width_inches: float) -> float:
    """Return a gallery's height in inches. The aspect ratio of tall images is capped at 2."""
    return row_count * width_inches / images.shape[1] * min(2, images.shape[2] / images.shape[3])


def _draw_lesion_galleries(
    canvas: Canvas, arrays: SubjectArrays, lesions: Sequence[str], panels_per_row: int
) -> None:
    for lesion, ax in zip(lesions, panels(canvas, len(lesions), panels_per_row), strict=True):
        row_indices = np.flatnonzero(np.isin(arrays["conditions"], ["none", lesion]))
        row_indices = row_indices[np.argsort(arrays["severities"][row_indices], kind="stable")]
        row_labels = [
            "sham",
            *(f"{severity:g}" for severity in arrays["severities"][row_indices[1:]]),
        ]
        _plot_image_grid(arrays["gallery"][row_indices], row_labels, arrays["asked"], ax)
        ax.set_title(f"{str(arrays['sites'][row_indices[-1]]).capitalize()}: {wrap(lesion, 24, 1)}")


def _plot_image_grid(
    images: np.ndarray, row_labels: Sequence[str], requested_categories: np.ndarray, ax: Axes
) -> None:
    plot_image_grid(images, row_labels, ax=ax)
    ax.set_yticklabels([wrap(name, 26, 1) for name in row_labels])
    categories = list(dict.fromkeys(requested_categories))
    tick_positions = (np.arange(len(categories)) + 0.5) / len(categories) * ax.get_xlim()[1]
    rotate_labels = max(map(len, categories)) * len(categories) > 32
    ax.set_xticks(
        tick_positions, [wrap(name, 12, 1) for name in categories], rotation=45 * int(rotate_labels)
    )


def _build_pixel_dataframe(
    images: np.ndarray, condition_columns: dict[str, np.ndarray], requested_categories: np.ndarray
) -> pd.DataFrame:
    """Return one row per image, with its pixels (0 to 255, row-major) in a single text cell."""
    condition_indices, column_indices = np.indices(images.shape[:2]).reshape(2, -1)
    pixels = [
        " ".join(map(str, image)) for image in images.reshape(len(column_indices), -1).tolist()
    ]
    key_columns = {name: values[condition_indices] for name, values in condition_columns.items()}
    return pd.DataFrame(
        key_columns | {"category": requested_categories[column_indices], "pixels": pixels}
    )
