"""The tuning and synaptic weights of one circuit. Lengths are in jumps of the read-out."""

from functools import cache
from typing import NamedTuple

import numpy as np

from cogsim.core.seeds import build_rng
from cogsim.generator.damage import Damage

NEURON_COUNT = 64
"""A power of two, since the search for the highest voltage stores the index in the lowest bits."""
TIME_STEP_SECONDS = 0.5e-3
TAU_SECONDS = 0.1
"""The time constant of membranes, slow synapses and the read-out."""
REFRACTORY_SECONDS = 5e-3


class CircuitWiring(NamedTuple):
    """A spike-coding network, after Boerlin, Machens and Deneve (2013)."""

    directions: np.ndarray
    """(neurons, dimensions): the unit vector e_i to which each neuron is tuned."""
    weights: np.ndarray
    """(presynaptic, postsynaptic): e_i . e_j in an intact circuit."""
    decoders: np.ndarray
    """(neurons, dimensions): the change in the read-out per spike, e_i in an intact circuit."""
    alive: np.ndarray


def build_wiring(dimension_count: int, damage: Damage) -> CircuitWiring:
    """Build the circuit for a read-out of `dimension_count` axes. All copies have the same
    `damage`.
    """
    directions = _compute_preferred_directions(dimension_count).copy()
    noise = damage["synaptic-noise"]
    normals = build_rng(damage.get_seed("synaptic-noise")).standard_normal(
        (NEURON_COUNT, NEURON_COUNT + dimension_count)
    )
    recurrent, outgoing = np.hsplit(np.sqrt(1 - noise**2) + noise * normals, [NEURON_COUNT])
    np.fill_diagonal(recurrent, 1)  # A neuron's reset synapse gets no noise.

    sector_direction = build_rng(damage.get_seed("sector-loss")).standard_normal(dimension_count)
    alive = np.ones(NEURON_COUNT, bool)
    for removal_order, lost_fraction in (
        (
            build_rng(damage.get_seed("neuron-loss")).permutation(NEURON_COUNT),
            damage["neuron-loss"],
        ),
        (np.argsort(-directions @ sector_direction), damage["sector-loss"]),
    ):
        alive[removal_order[: round(lost_fraction * NEURON_COUNT)]] = False
    return CircuitWiring(
        directions, recurrent * (directions @ directions.T), outgoing * directions, alive
    )


def sample_orthonormal_bases(basis_count: int, dimension_count: int) -> np.ndarray:
    """Return random bases of shape (basis_count, axes, dimensions), from a fixed seed."""
    normals = build_rng(0, "frames").standard_normal(
        (basis_count, dimension_count, dimension_count)
    )
    return np.linalg.qr(normals)[0]


@cache
def _compute_preferred_directions(dimension_count: int) -> np.ndarray:
    """Return evenly spaced antipodal unit vectors: on a circle, or by repulsion on a sphere."""
    if dimension_count == 2:
        angles = 2 * np.pi * np.arange(NEURON_COUNT) / NEURON_COUNT
        return np.column_stack([np.cos(angles), np.sin(angles)])
    half = build_rng(0, "directions").standard_normal((NEURON_COUNT // 2, dimension_count))
    for _ in range(200):
        half /= np.linalg.norm(half, axis=1, keepdims=True)
        overlap = half @ half.T - np.eye(len(half))
        half -= 0.1 * (overlap**3 + overlap**7) @ half
    half /= np.linalg.norm(half, axis=1, keepdims=True)
    return np.concatenate([half, -half])
