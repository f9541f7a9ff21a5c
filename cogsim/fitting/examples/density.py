"""Kernel density estimation from simulated examples, for a space too large for a lattice."""

import numpy as np
from scipy.special import logsumexp, ndtr

from cogsim.core.space import InputSpace
from cogsim.core.unit_box import count_valid_values, to_unit_box

_MIN_BANDWIDTH = 0.01
"""The minimum sd of a kernel, as a fraction of a feature's range."""


def estimate_kernel_log_density(
    space: InputSpace, samples: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """Estimate the log density at `points` from `samples`, both (rows, features) in user units.

    Each kernel is normal, truncated to each feature's range, with a bandwidth by Scott's rule. The
    result, of shape (points,), is a probability along discrete features and a density in user
    units along the others. It sums or integrates to exactly 1 over `space` for any `samples`.
    """
    centers, grid_sizes = to_unit_box(space, samples), count_valid_values(space)
    bandwidths = np.maximum(
        centers.std(axis=0) * len(centers) ** (-1 / (len(space) + 4)), _MIN_BANDWIDTH
    )
    log_truncated_masses = np.log(
        ndtr((1 - centers) / bandwidths) - ndtr(-centers / bandwidths)
    ).sum(axis=1)
    discrete_mask, ranges = space.discrete_mask, space.high - space.low
    half_cell_widths = 0.5 / (grid_sizes * bandwidths)[discrete_mask]
    log_scale = np.log(np.sqrt(2 * np.pi) * (bandwidths * ranges)[~discrete_mask]).sum()
    log_densities = np.empty(len(points))
    for index, point in enumerate(to_unit_box(space, points)):
        z_scores = np.abs(point - centers) / bandwidths
        discrete_z = z_scores[:, discrete_mask]
        masses = ndtr(half_cell_widths - discrete_z) - ndtr(-half_cell_widths - discrete_z)
        with np.errstate(divide="ignore"):
            log_kernels = (
                np.log(masses).sum(axis=1) - np.square(z_scores[:, ~discrete_mask]).sum(axis=1) / 2
            )
        log_densities[index] = logsumexp(log_kernels - log_truncated_masses)
    return log_densities - log_scale - np.log(len(centers))
