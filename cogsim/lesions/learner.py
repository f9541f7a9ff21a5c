"""Lesions of a `Network`, from cascade-correlation or backpropagation."""

from dataclasses import replace

import numpy as np

from cogsim.core.seeds import build_rng
from cogsim.learner.network import Network
from cogsim.lesions.registry import register


def perturb_weights(weights: np.ndarray, severity: float, rng: np.random.Generator) -> np.ndarray:
    """Mix `weights` with noise, preserving their mean square. Severity 1 leaves only noise."""
    return weights * (np.sqrt(1 - severity**2) + severity * rng.standard_normal(weights.shape))


def sample_lost_unit_mask(unit_count: int, severity: float, rng: np.random.Generator) -> np.ndarray:
    """Return a random mask whose count is `severity * unit_count` on average, and within 1."""
    return rng.permutation(unit_count) + rng.random() < severity * unit_count


@register("weight-noise", "learner", Network)
def add_weight_noise(network: Network, severity: float, seed: int) -> Network:
    """Noise, with an sd of this share of each weight, takes the weight's place."""
    return replace(network, weights=perturb_weights(network.weights, severity, build_rng(seed)))


@register("unit-loss", "learner", Network)
def remove_hidden_units(network: Network, severity: float, seed: int) -> Network:
    """This share of the hidden units falls silent for good."""
    lost_mask = sample_lost_unit_mask(network.n_hidden, severity, build_rng(seed))[network.recruits]
    weights = network.weights.copy()
    weights[:, network.first :][:, lost_mask] = 0
    return replace(network, weights=weights, sends=network.sends & ~lost_mask)


@register("output-gain", "learner", Network)
def reduce_output_gain(network: Network, severity: float, seed: int) -> Network:
    """The weights into the outputs lose this share of their size."""
    weights = network.weights.copy()
    weights[-network.coding.output_count :] *= 1 - severity
    return replace(network, weights=weights)
