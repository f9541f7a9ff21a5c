"""Mappings between a column's values and its latent scores."""

import numpy as np
from scipy.special import ndtri

from cogsim.core.prior import Prior

_SUPPORT_POINT_COUNT = 4096
"""The number of weighted points that approximate a smoothed distribution."""


def compute_normal_scores(values: np.ndarray) -> np.ndarray:
    """Map the rank of each of `values` to a standard normal quantile. Ties get their mid-rank."""
    _, inverse_indices, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ndtri((counts.cumsum() - counts / 2) / len(values))[inverse_indices]


def compute_discrete_quantiles(values: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return quantiles of a column that can take only the observed `values`."""
    return np.quantile(values, probabilities.clip(0, 1), method="inverted_cdf")


def compute_interpolated_quantiles(
    values: np.ndarray,
    probabilities: np.ndarray,
    low: float,
    high: float,
    step: float = 0.0,
    preserve_variance: bool = False,
) -> np.ndarray:
    """Return quantiles of a continuous column that ranges from `low` to `high`.

    Each distinct value's mass is uniform on an interval that extends, on both sides, half way to
    its second-nearest neighbour. So a wide gap between two groups of values stays empty. Counts
    above twice the median count, such as an excess of zeros, remain a point mass. `step` is the
    column's precision.

    By default the part of an interval outside [`low`, `high`] is dropped, which lowers the variance
    of a small sample, and unused range gets a uniform tail, which raises it. `preserve_variance`
    adds no tail, and shrinks each interval symmetrically until it fits and is at most one sd wide.
    The intervals then raise the sd by at most 4%.
    """
    distinct, counts = np.unique(values.astype(float), return_counts=True)
    padded = np.pad(distinct, 2, constant_values=(-np.inf, np.inf))
    neighbor_distances = np.abs([padded[i : i + len(distinct)] - distinct for i in (0, 1, 3, 4)])
    half_widths = np.minimum(np.sort(neighbor_distances, axis=0)[1], high - low) / 2

    # A frequent value with a neighbour one step away is a point of a scale, and is not smoothed.
    scale_point_mask = (counts > 2) & (neighbor_distances.min(axis=0) < 1.5 * step)
    smoothed_counts = np.where(scale_point_mask, 0, np.minimum(counts, 2 * np.median(counts)))
    # Where values are sparse, rounding to the column's `step` would concentrate mass on an extreme.
    low_margin, high_margin = np.where(half_widths[[0, -1]] > 1.001 * step, step / 2, 0)
    tails = [(low, distinct[0]), (distinct[-1], high)]
    if preserve_variance:
        margins = np.minimum(distinct - low, high - distinct).clip(0, values.std() / 2)
        half_widths = np.minimum(half_widths, margins)
        low_margin, high_margin, tails = -np.inf, -np.inf, []

    points_per_value = max(_SUPPORT_POINT_COUNT // len(distinct), 2)
    fractions = (np.arange(points_per_value) + 0.5) / points_per_value
    points = distinct[:, None] + half_widths[:, None] * (2 * fractions - 1)
    weights = (smoothed_counts / points_per_value)[:, None] * (
        (low + low_margin <= points) & (points <= high - high_margin)
    )
    # Where the declared range exceeds the data, each tail gets the mass of one row.
    for start, stop in tails:
        if start < stop:
            tail = np.linspace(start, stop, _SUPPORT_POINT_COUNT // 8)
            points = np.append(points, tail)
            weights = np.append(weights, np.full(len(tail), 1 / len(tail)))
    return np.quantile(
        np.append(points, distinct),
        probabilities.clip(0, 1),
        weights=np.append(weights, counts - smoothed_counts),
        method="inverted_cdf",
    )


def invert_quantile_tables(
    prior: Prior, input_indices: np.ndarray, encoded_values: np.ndarray
) -> np.ndarray:
    """Return the latent scores that map to `encoded_values`, which is (rows, len(input_indices)).

    Where an interval of scores maps to the same value, the result is the median of that interval.
    """
    scores = np.empty(encoded_values.shape)
    for column_index, input_index in enumerate(input_indices):
        table = prior.quantiles[input_index]
        values = encoded_values[:, column_index].astype(prior.quantiles.dtype)
        min_score, max_score = prior.score_ranges[input_index]
        nodes = np.linspace(min_score, max_score, len(table))
        probabilities = prior.mixture.compute_marginal_cdf(input_index, nodes)
        left_indices = np.searchsorted(table, values)
        right_indices = np.searchsorted(table, values, "right")
        mid_probabilities = (
            probabilities.take(left_indices, mode="clip")
            + probabilities.take(right_indices - 1, mode="clip")
        ) / 2
        median_scores = np.interp(mid_probabilities, probabilities, nodes)
        interpolated_scores = np.interp(values, table, nodes)
        scores[:, column_index] = np.where(
            right_indices > left_indices + 1, median_scores, interpolated_scores
        )
    return scores
