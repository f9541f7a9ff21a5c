"""Total variation distance between distributions of examples, on a grid of bins."""

from itertools import combinations

import numpy as np

from cogsim.core.model import DifferentiableModel
from cogsim.core.space import InputSpace
from cogsim.generator.grid import compute_exact_point_probabilities

QUADRATURE_POINTS = 400
"""The minimum number of integration points along each feature."""


def compute_bin_fractions(X: np.ndarray, space: InputSpace, bins_per_feature: int) -> np.ndarray:
    """Compute the fraction of the rows of `X` in each bin of each feature pair's histogram.

    `X` has shape (..., features), and the result (feature pairs, `bins_per_feature` ** 2).
    """
    feature_ranges = np.where(space.high > space.low, space.high - space.low, 1)
    unit_coordinates = (X.reshape(-1, len(space)) - space.low) / feature_ranges
    bin_indices = (unit_coordinates * bins_per_feature).astype(int).clip(0, bins_per_feature - 1)
    feature_pairs = list(combinations(bin_indices.T, 2)) or [(bin_indices[:, 0], 0)]
    bin_counts = [
        np.bincount(row_bins * bins_per_feature + column_bins, minlength=bins_per_feature**2)
        for row_bins, column_bins in feature_pairs
    ]
    return np.array(bin_counts) / len(bin_indices)


def compute_target_bin_fractions(
    model: DifferentiableModel, code: np.ndarray, beta: float, bins_per_feature: int
) -> np.ndarray:
    """Integrate Eq. 1 for `code` over each bin by the midpoint rule, under a flat prior.

    `model` must have two continuous features. The result has shape (1, `bins_per_feature` ** 2).
    """
    space, points_per_bin = model.space, -(-QUADRATURE_POINTS // bins_per_feature)
    grid_size = points_per_bin * bins_per_feature
    midpoints = (np.indices((grid_size, grid_size)).reshape(2, -1).T + 0.5) / grid_size
    outputs = model.respond(space.encode(space.low + midpoints * (space.high - space.low)))
    mass = (
        compute_exact_point_probabilities(outputs, code[None], beta)
        .reshape(bins_per_feature, points_per_bin, bins_per_feature, points_per_bin)
        .sum(axis=(1, 3))
    )
    return mass.reshape(1, -1) / mass.sum()


def compute_total_variation(first_fractions: np.ndarray, second_fractions: np.ndarray) -> float:
    """Compute the mean over feature pairs of the distance, from 0 (equal) to 1 (disjoint)."""
    return float(np.abs(first_fractions - second_fractions).sum(axis=1).mean() / 2)
