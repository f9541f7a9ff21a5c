"""Reference models of participants' examples on a grid, transcribed from their equations.

Points and items are rows of features that have been scaled to run from -1 to 1.
"""

import numpy as np
from scipy.stats import multivariate_normal, norm


def compute_packer_log_weights(points, alphas, betas, c, contrast, target):
    def sum_similarities(point, items):
        return sum(np.exp(-c * np.mean(np.abs(point - item))) for item in items)

    return np.array(
        [
            target * sum_similarities(point, betas) - contrast * sum_similarities(point, alphas)
            for point in points
        ]
    )


def compute_representativeness(points, alphas, betas, kappa, nu, domain_variance, theta):
    feature_count = points.shape[1]

    def compute_covariance(items):
        return (
            np.cov(items, rowvar=False)
            if len(items) > 1
            else np.zeros((feature_count, feature_count))
        )

    domain = (
        domain_variance * np.eye(feature_count)
        + compute_covariance(alphas)
        + compute_covariance(betas)
    )

    def fit_gaussian(items):
        n = len(items)
        average = items.mean(axis=0) if n else np.zeros(feature_count)
        mean = n * average / (kappa + n)
        spread = kappa * n / (kappa + n) * np.outer(average - mean, average - mean)
        return multivariate_normal(
            mean, (nu * domain + compute_covariance(items) + spread) / (nu + n)
        )

    return theta * (fit_gaussian(betas).logpdf(points) - fit_gaussian(alphas).logpdf(points))


def compute_transition_matrix(shape, log_target, jump, gate_lapses=0.0, circular=()):
    """Return the short chain's transition matrix. `circular` lists the periodic axes."""
    cells = list(np.ndindex(*shape))
    matrix = np.zeros((len(cells), len(cells)))
    for source_index, cell in enumerate(cells):
        for axis, size in enumerate(shape):
            moves = np.arange(-200, 201)
            move_probabilities = np.diff(norm.cdf(np.append(moves - 0.5, 200.5), scale=jump * size))
            for move, move_probability in zip(moves, move_probabilities / len(shape), strict=True):
                target_cell = list(cell)
                position = cell[axis] + move
                target_cell[axis] = (
                    position % size if axis in circular else min(max(position, 0), size - 1)
                )
                target_index = cells.index(tuple(target_cell))
                metropolis_probability = np.exp(
                    min(0, log_target[target_index] - log_target[source_index])
                )
                acceptance_probability = gate_lapses + (1 - gate_lapses) * metropolis_probability
                matrix[source_index, target_index] += move_probability * acceptance_probability
                matrix[source_index, source_index] += move_probability * (
                    1 - acceptance_probability
                )
    return matrix


def compute_example_probability(weights, cell, excluded_cells, lapse):
    """Return the probability of `cell`, when `excluded_cells` cannot be chosen."""
    allowed_mask = np.ones(len(weights))
    allowed_mask[list(excluded_cells)] = 0
    return (1 - lapse) * weights[cell] / (weights @ allowed_mask) + lapse / allowed_mask.sum()
