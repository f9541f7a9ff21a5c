"""Selection of one size for a set, and validation that size does not predict the category."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.seeds import build_rng
from cogsim.images.decoding import ImageSize
from cogsim.tables.keywords import format_keyword

_LOG_BIN_WIDTH = 0.03
"""Scale factors are compared in bins of 3%, which is two pixels in 64."""
_MIN_SEPARATION = 0.5
_PERMUTATION_COUNT = 200
_SIGNIFICANCE_LEVEL = 0.05


def scale_size(size: Sequence[float], factor: float) -> ImageSize:
    """Return `size` multiplied by `factor`, with at least one pixel a side."""
    return max(1, round(factor * size[0])), max(1, round(factor * size[1]))


def reduce_size(size: Sequence[float], max_side: int) -> ImageSize:
    """Return a size with the aspect ratio of `size`, and at most `max_side` pixels a side."""
    return scale_size(size, min(1, max_side / max(size)))


def fit_size_to_canvas(size: ImageSize, canvas_size: ImageSize) -> ImageSize:
    """Return the largest size with the aspect ratio of `size` that fits in `canvas_size`."""
    return scale_size(size, min(canvas_size[0] / size[0], canvas_size[1] / size[1]))


def apply_exif_orientation(header_size: ImageSize, decoded_size: ImageSize) -> ImageSize:
    """Return `header_size`, transposed if the EXIF orientation rotated the decoded image."""
    width, height = header_size
    is_rotated = (width - height) * (decoded_size[0] - decoded_size[1]) < 0
    return (height, width) if is_rotated else (width, height)


def compute_canvas_size(sizes: Sequence[ImageSize], is_padded: bool) -> ImageSize:
    """Return the maximum width and height of `sizes` if `is_padded`, and otherwise the median."""
    width, height = np.quantile(sizes, 1 if is_padded else 0.5, axis=0, method="higher")
    return int(width), int(height)


def compute_centered_slices(size: ImageSize, canvas_size: ImageSize) -> tuple[slice, slice]:
    """Return the rows and the columns that an image covers in the centre of a canvas."""
    left, top = (canvas_size[0] - size[0]) // 2, (canvas_size[1] - size[1]) // 2
    return slice(top, top + size[1]), slice(left, left + size[0])


def validate_rescaling(
    source_name: str,
    sizes: Sequence[ImageSize],
    canvas_size: ImageSize,
    category_indices: np.ndarray,
    category_names: Sequence[Any],
) -> None:
    """Raise `CogsimError` if the factor that fits an image to the canvas predicts its category.

    `sizes` are those of the original, upright images. `category_indices` indexes `category_names`.
    """
    size_array = np.array(sizes)
    factors = (np.array(canvas_size) / size_array).min(axis=1)
    log_factors = np.log(factors / factors.min())
    _, bins = np.unique(np.rint(log_factors / _LOG_BIN_WIDTH), return_inverse=True)
    category_index = (
        _find_category_predicted_by_size(bins, category_indices) if bins.any() else None
    )
    if category_index is None:
        return
    category_size, other_size = (
        "{} x {}".format(*compute_canvas_size(size_array[mask].tolist(), is_padded=False))
        for mask in (category_indices == category_index, category_indices != category_index)
    )
    raise CogsimError(
        f"{source_name}: image size predicts the category (median {category_size} pixels in "
        f"{category_names[category_index]!r}, {other_size} in the rest), and scaling to one size "
        f"would remove that. Give {format_keyword('mixed_sizes', 'pad')} to keep relative sizes, "
        f"or {format_keyword('mixed_sizes', 'rescale')} if size is irrelevant"
    )


def _find_category_predicted_by_size(
    size_bins: np.ndarray, category_indices: np.ndarray
) -> int | None:
    """Return the index of the category that `size_bins` predicts best, or None if there is none.

    A category's separation is Kuiper's statistic against the other images: the largest difference
    between their fractions in any interval of bins. It also detects a category of medium size.
    """
    image_count, bin_count = len(category_indices), size_bins.max() + 1
    category_counts = np.bincount(category_indices)
    other_counts = image_count - category_counts
    weights = np.sqrt(category_counts * other_counts)

    def compute_separations(indices: np.ndarray) -> np.ndarray:
        counts = np.bincount(indices * bin_count + size_bins, minlength=len(weights) * bin_count)
        cumulative = counts.reshape(-1, bin_count).cumsum(axis=1)
        other_fractions = (cumulative.sum(axis=0) - cumulative) / other_counts[:, None]
        separations = np.ptp(cumulative / category_counts[:, None] - other_fractions, axis=1)
        return np.where(separations >= _MIN_SEPARATION, separations, 0)

    separations = compute_separations(category_indices)
    scores = separations * weights
    if not scores.any():
        return None
    category_index = int(scores.argmax())
    # A small set cannot reach significance, so an exact relation is sufficient.
    pair_count = len(np.unique(category_indices * bin_count + size_bins))
    has_one_size_per_category = pair_count == len(category_counts)
    if has_one_size_per_category or np.allclose(separations, 1):
        return category_index
    rng, exceedance_count = build_rng(0, "image sizes"), 0
    for _ in range(_PERMUTATION_COUNT):
        permuted_scores = compute_separations(rng.permutation(category_indices)) * weights
        exceedance_count += permuted_scores.max() >= scores.max() - 1e-9
        if exceedance_count > _SIGNIFICANCE_LEVEL * _PERMUTATION_COUNT:
            return None
    return category_index
