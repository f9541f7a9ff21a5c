"""Lesions of a one-module subject's network, which can impair both recognition and generation."""

import numpy as np

from cogsim.core.seeds import build_rng
from cogsim.lesions.learner import perturb_weights, sample_lost_unit_mask
from cogsim.lesions.registry import register
from cogsim.made.joint import JointNetwork


def _copy_weights_with_views(network: JointNetwork) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return a weight copy, and its views by name: W1 (hidden), V (output) and any A (direct)."""
    weights = network.ensemble.weights.copy()
    matrices = network.ensemble.architecture.split_into_matrices(weights)
    return weights, {link.name: matrix for link, matrix in matrices.items()}


@register("unit-loss", "learner", JointNetwork)
def remove_hidden_units(network: JointNetwork, severity: float, seed: int) -> JointNetwork:
    """This share of the hidden units falls silent for good."""
    weights, matrices = _copy_weights_with_views(network)
    lost_indices = np.flatnonzero(
        sample_lost_unit_mask(network.n_hidden, severity, build_rng(seed))
    )
    matrices["W1"][lost_indices] = 0
    matrices["V"][:, 1 + lost_indices] = 0
    return network.with_weights(weights)


@register("weight-noise", "learner", JointNetwork)
def add_weight_noise(network: JointNetwork, severity: float, seed: int) -> JointNetwork:
    """Noise, with an sd of this share of each weight, takes the weight's place."""
    weights = perturb_weights(network.ensemble.weights, severity, build_rng(seed))
    return network.with_weights(weights.astype(np.float32))


@register("weak-label", "learner", JointNetwork)
def reduce_label_input(network: JointNetwork, severity: float, seed: int) -> JointNetwork:
    """The input that names the category fades, until it is the same for every category."""
    weights, matrices = _copy_weights_with_views(network)
    # Interpolate to the mean label. Interpolating to 0 would favour the category coded as 0.
    mean_label = network.bit_code.label_codes.mean(axis=0)
    for name in ("W1", "A"):
        if name in matrices:
            label_weights = matrices[name][:, 1 : 1 + len(mean_label)]
            matrices[name][:, 0] += severity * (label_weights * mean_label).sum(axis=1)
            label_weights *= 1 - severity
    return network.with_weights(weights)


@register("output-gain", "learner", JointNetwork)
def reduce_output_gain(network: JointNetwork, severity: float, seed: int) -> JointNetwork:
    """The weights into the outputs lose this share of their size."""
    weights, matrices = _copy_weights_with_views(network)
    for name in matrices.keys() - {"W1"}:
        matrices[name] *= 1 - severity
    return network.with_weights(weights)
