"""Robust handling of outliers, such as a typing error or a missing-value code of 9999."""

from math import ceil, floor

import numpy as np

FENCE_WIDTH_FACTOR = 4
"""An outlier lies beyond its column's central 90% by this multiple of that interval's width."""


def clip_outliers(values: np.ndarray) -> np.ndarray:
    """Clip each column of `values`, (rows,) or (rows, columns), to its outlier fences."""
    # numpy's vectorised sort is much faster than `quantile` for two order statistics.
    sorted_values, last_index = np.sort(values, axis=0), len(values) - 1
    low, high = sorted_values[ceil(0.05 * last_index)], sorted_values[floor(0.95 * last_index)]
    fence_distance = np.where(high > low, FENCE_WIDTH_FACTOR * (high - low), np.inf)
    return np.clip(values, low - fence_distance, high + fence_distance)


def compute_shift_and_scale(values: np.ndarray) -> tuple[float, float]:
    """Return the outlier-resistant shift and scale that standardise the column `values`.

    The encoded value is (value - shift) / scale. `values` must not all be equal.
    """
    clipped_values = clip_outliers(values)
    # The lower bound on the scale keeps an outlier from absorbing other terms of a float32 sum.
    scale = max(float(clipped_values.std()), float(np.ptp(values)) / 1e4)
    return float(clipped_values.mean()), scale
