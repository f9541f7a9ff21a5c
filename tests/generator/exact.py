"""Reference distributions for samplers, by quadrature and rejection on a float64 oracle."""

import numpy as np
from scipy import stats

import cogsim
from cogsim.core.space import InputSpace
from cogsim.tasks.classic import SIGN_CODING
from oracles.cascade import compute_network_outputs


def build_smooth_network(space=None, prior=None):
    """Build a network with two hidden units and no sharp transitions on the unit square."""
    weights = [[-2, 4, 0, 0, 0], [-2, 0, 4, 1, 0], [0, 0, 0, 5, -6]]
    space = space or InputSpace.box(0, 1, 2)
    return cogsim.Network(space, SIGN_CODING, prior, weights, [0] * 3, [0, 1], [1, 2], [True] * 2)


def compute_likelihood(network, category, beta, X):
    encoded = (X - network.space.shift) / network.space.scale
    residuals = compute_network_outputs(network, encoded) - network.coding.encode_target(category)
    return np.exp(-beta * (residuals**2).sum(axis=1))


def integrate_bin_probabilities(density, low, high, bin_count=6, points_per_bin=40):
    """Return the fraction of `density` in each cell of a box with `bin_count` bins per axis."""
    axes = [
        a + (b - a) * (np.arange(bin_count * points_per_bin) + 0.5) / (bin_count * points_per_bin)
        for a, b in zip(low, high, strict=True)
    ]
    mass = density(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes)))
    cells = mass.reshape((bin_count, points_per_bin) * len(axes)).sum(
        axis=tuple(range(1, 2 * len(axes), 2))
    )
    return cells.ravel() / cells.sum()


def count_in_bins(X, low, high, bin_count=6):
    return np.histogramdd(X, bin_count, list(zip(low, high, strict=True)))[0].ravel()


def sample_by_rejection(density, low, high, sample_count, seed=0):
    """Sample exactly from `density`, which is at most 1, on the box from `low` to `high`."""
    rng, accepted = np.random.default_rng(seed), np.empty((0, len(low)))
    while len(accepted) < sample_count:
        X = rng.uniform(low, high, (2 * sample_count, len(low)))
        accepted = np.concatenate([accepted, X[rng.random(len(X)) < density(X)]])
    return accepted[:sample_count]


def compute_chi_square_p_value(observed, probabilities):
    """Test `observed` counts of independent samples against `probabilities`. Pool sparse cells."""
    expected = probabilities * observed.sum()
    sparse_mask = expected < 10
    if sparse_mask.any():
        observed, expected = (
            np.append(a[~sparse_mask], a[sparse_mask].sum() + 5) for a in (observed, expected)
        )
    return stats.chisquare(observed, expected).pvalue


def compute_invariance_p_value(
    transition, network, category="positive", beta=10, sample_count=40_000, points_per_bin=40
):
    """Test whether exact samples still follow the target after `transition`."""
    low, high = network.space.low, network.space.high

    def compute_density(X):
        return compute_likelihood(network, category, beta, X)

    final_states = transition(sample_by_rejection(compute_density, low, high, sample_count))
    return compute_chi_square_p_value(
        count_in_bins(final_states, low, high),
        integrate_bin_probabilities(compute_density, low, high, points_per_bin=points_per_bin),
    )


def build_twenty_step_transition(generator, network, category="positive"):
    return lambda X: generator.sample(network, category, 21, len(X), seed=1, start=X).x[:, -1]


def estimate_gradient(log_density, X, step=1e-6):
    offsets = step * np.eye(X.shape[1])
    return np.column_stack(
        [(log_density(X + h) - log_density(X - h)) / (2 * step) for h in offsets]
    )
