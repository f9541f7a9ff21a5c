"""Plots of examples with many inputs: as images, or by pairs of features."""

from collections.abc import Sequence
from math import isqrt

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from cogsim.analysis.plots.examples import SubjectArrays, plot_samples
from cogsim.analysis.plots.style import COLOURS, use_or_create_axes, wrap
from cogsim.core.seeds import build_rng
from cogsim.images.pixels import infer_image_shape, rescale_to_uint8
from cogsim.images.writing import GUTTER_COLOR, tile_images


def detect_square_image_side(stimuli: ArrayLike) -> int | None:
    """Return the side length if the rows of `stimuli` appear to be square images, or else None.

    In an image, a pixel correlates more with the pixel below it than with one half a row away.
    """
    stimuli = np.asarray(stimuli, float)[:2000]
    side_length = isqrt(stimuli.shape[1])
    if side_length < 5 or side_length**2 != stimuli.shape[1]:
        return None
    stimuli = stimuli - stimuli.mean(axis=0)
    horizontal_correlation, vertical_correlation, distant_correlation = (
        (stimuli[:, lag:] * stimuli[:, :-lag]).mean() / (stimuli.var() or 1)
        for lag in (1, side_length, side_length // 2)
    )
    return (
        side_length
        if min(horizontal_correlation, vertical_correlation) > max(distant_correlation, 0) + 0.15
        else None
    )


def plot_square_image_grid(
    examples: ArrayLike,
    categories: ArrayLike,
    intensity_limits: tuple[float, float] | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot `examples`, (categories, examples, pixels), as square images with a row per category.

    `intensity_limits` are the values shown as white and as black.
    """
    examples = np.asarray(examples, float)
    row_count, column_count, side_length = *examples.shape[:2], isqrt(examples.shape[2])
    tiles = np.full((row_count, side_length + 1, column_count, side_length + 1), np.nan)
    tiles[:, :side_length, :, :side_length] = examples.reshape(
        row_count, column_count, side_length, side_length
    ).transpose(0, 2, 1, 3)
    mosaic = np.pad(
        tiles.reshape(row_count * (side_length + 1), -1), ((1, 0), (1, 0)), constant_values=np.nan
    )
    low, high = intensity_limits or (None, None)
    with use_or_create_axes(ax) as ax:
        ax.imshow(mosaic, cmap="Greys", vmin=low, vmax=high, interpolation="none")
        names = [wrap(name, 12, 1) for name in np.asarray(categories)]
        ax.set(xticks=[], facecolor="#dce6ef")
        ax.set_yticks((side_length + 1) * (np.arange(row_count) + 0.5), names)
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
    return ax


def plot_image_grid(images: np.ndarray, row_labels: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Plot `images`, uint8 (rows, columns, height, width) with optionally 3 channels last."""
    gap_pixels = max(1, max(images.shape[2:4]) // 16)
    with use_or_create_axes(ax) as ax:
        ax.imshow(tile_images(images, gap_pixels), interpolation="none")
        names = [wrap(name, 12, 1) for name in np.asarray(row_labels)]
        ax.set_yticks((images.shape[2] + gap_pixels) * (np.arange(len(names)) + 0.5), names)
        ax.set_xticks([])
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
    return ax


def has_image_stimuli(arrays: SubjectArrays) -> bool:
    """Return whether the stimuli in `arrays` are images, or table rows that appear to be images."""
    return bool(infer_image_shape(arrays["columns"]) or detect_square_image_side(arrays["inputs"]))


def plot_example_gallery(
    examples: np.ndarray, arrays: SubjectArrays, *, ax: Axes | None = None
) -> Axes:
    """Plot `examples` of the first categories as images, with a row for each category.

    `examples` is (categories, examples, columns) in the user's units, and a row of NaN leaves a
    gap. `arrays` must satisfy `has_image_stimuli`.
    """
    categories = arrays["categories"][: len(examples)]
    shape = infer_image_shape(arrays["columns"])
    if shape is None:
        limits = arrays["inputs"].min(), arrays["inputs"].max()
        return plot_square_image_grid(examples, categories, limits, ax=ax)
    images = rescale_to_uint8(np.nan_to_num(examples), arrays["low"][0], arrays["high"][0])
    images = images.reshape(*examples.shape[:2], *shape[:2], -1)
    missing_mask = np.isnan(examples).all(axis=2)[..., None, None, None]
    return plot_image_grid(
        np.where(missing_mask, np.array(GUTTER_COLOR, np.uint8), images), categories, ax=ax
    )


def select_discriminative_columns(
    stimuli: ArrayLike, category_indices: ArrayLike, column_count: int
) -> list[int]:
    """Select the columns with the largest between-category fraction of variance, in table order."""
    stimuli, category_indices = np.asarray(stimuli, float), np.asarray(category_indices)
    groups = (
        stimuli[category_indices == category_index]
        for category_index in np.unique(category_indices)
    )
    within_variance = sum(len(group) * group.var(axis=0) for group in groups) / len(stimuli)
    varying_indices = np.flatnonzero(np.ptp(stimuli, axis=0))
    within_fractions = (
        np.asarray(within_variance)[varying_indices] / stimuli.var(axis=0)[varying_indices]
    )
    return sorted(
        varying_indices[
            np.argsort(within_fractions.round(9), kind="stable")[:column_count]
        ].tolist()
    )


def plot_feature_pair(
    examples: ArrayLike,
    categories: ArrayLike,
    training_inputs: ArrayLike,
    category_indices: ArrayLike,
    feature_levels: Sequence[Sequence[str]] = ((), ()),
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot `examples`, (categories, examples, 2), over pale `training_inputs`, (patterns, 2).

    Points on a feature with few values are jittered, so that they do not overlap.
    """
    examples, training_inputs = np.asarray(examples, float), np.asarray(training_inputs, float)
    rng, jitter = build_rng(0, "spread"), np.zeros(2)
    with use_or_create_axes(ax) as ax:
        for index, axis in enumerate((ax.xaxis, ax.yaxis)):
            values = np.unique(
                np.concatenate([training_inputs[:, index], examples[..., index].ravel()])
            )
            if 1 < len(values) <= 20:
                jitter[index] = 0.25 * np.diff(values).min()
            if 0 < len(names := feature_levels[index]) <= 12:
                axis.set_ticks(range(len(names)), [wrap(name, 10, 1) for name in names])
            elif len(values) <= 4:
                axis.set_ticks(values)
            elif (values % 1 == 0).all():
                axis.set_major_locator(MaxNLocator(6, integer=True))
        stride = -(-len(training_inputs) // 500)
        training_inputs, category_indices = (
            training_inputs[::stride],
            np.asarray(category_indices)[::stride],
        )
        x, y = (training_inputs + jitter * rng.uniform(-1, 1, training_inputs.shape)).T
        colors = to_rgba_array(COLOURS)[category_indices % len(COLOURS)]
        ax.scatter(x, y, s=22, c=colors, alpha=0.15, linewidths=0)
        plot_samples(examples + jitter * rng.uniform(-1, 1, examples.shape), categories, ax=ax)
    return ax
