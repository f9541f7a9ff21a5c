"""A reference MADE that follows the paper: dense matrices times masks, in float64."""

from itertools import islice

import numpy as np
from scipy.special import expit

from cogsim import Made
from cogsim.made.ensemble import MaskEnsemble
from cogsim.made.training import build_architecture, count_masks, generate_masks

ACTIVATION_FUNCTIONS = {
    "relu": lambda z: np.maximum(z, 0),
    "softplus": lambda z: np.logaddexp(0, z),
    "sigmoid": expit,
    "tanh": np.tanh,
}


def enumerate_binary_rows(bit_count):
    return np.indices((2,) * bit_count).reshape(bit_count, -1).T


def build_random_ensemble(bit_count=8, seed=0, scale=0.4, **settings):
    """Return an untrained ensemble whose weights are large enough to expose every dependency."""
    made = Made(**{"hidden": 40, "activation": "softplus"} | settings)
    rng = np.random.default_rng(seed)
    architecture = build_architecture(made, bit_count)
    mask_count = count_masks(made)
    masks = tuple(islice(generate_masks(made, bit_count, rng), mask_count))
    weights = rng.normal(0, scale, architecture.weight_count)
    for link, matrix in architecture.split_into_matrices(weights).items():
        matrix *= 2 if link.sender == 0 and not link.conditioning else 0.5
    return MaskEnsemble(architecture, weights, masks)


def compute_logits(architecture, weights, mask, x):
    matrices_by_name = {
        link.name: matrix for link, matrix in architecture.split_into_matrices(weights).items()
    }

    def apply_affine_map(name, connection_mask, inputs):
        if name not in matrices_by_name:
            return 0
        return (
            matrices_by_name[name][:, 0]
            + inputs @ (matrices_by_name[name][:, 1:] * connection_mask).T
        )

    h, m = x, mask.degrees
    for layer in range(1, len(m) - 1):
        connection_mask = m[layer][:, None] >= m[layer - 1]
        z = apply_affine_map(f"W{layer}", connection_mask, h) + apply_affine_map(
            f"U{layer}", connection_mask, np.ones(h.shape)
        )
        h = ACTIVATION_FUNCTIONS[architecture.activation](z)
    connection_mask = m[-1][:, None] > m[-2]
    z = apply_affine_map("V", connection_mask, h) + apply_affine_map(
        f"U{len(m) - 1}", connection_mask, np.ones(h.shape)
    )
    return z + apply_affine_map("A", m[-1][:, None] > m[0], x)


def compute_log_probabilities(architecture, weights, mask, x):
    z = compute_logits(architecture, weights, mask, x)
    return (x * z - np.logaddexp(0, z)).sum(axis=1)


def sample_with_full_passes(ensemble, mask, noise, order):
    x = np.zeros(noise.shape)
    for bit in order:
        p = expit(compute_logits(ensemble.architecture, ensemble.weights, mask, x))
        x[:, bit] = p[:, bit] > noise[:, bit]
    return x
