"""Discretisation of an input space, and the short chain's exact distribution over its cells."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import ceil, exp, prod
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from cogsim.core.simd import inlined, kernel
from cogsim.core.space import InputSpace
from cogsim.core.unit_box import count_valid_values, from_unit_box, to_unit_box

MAX_CELLS = 2500
MIN_BIN_COUNT, MAX_BIN_COUNT = 7, 16
"""The range of bin counts for a continuous feature. It gets as many as `MAX_CELLS` allows."""


@dataclass(frozen=True, eq=False)
class Lattice:
    """A grid of every value of each discrete feature and equal bins of each continuous one.

    `shape` is the number of cells along each feature. In a flat cell index, the last feature
    changes fastest.
    """

    space: InputSpace
    shape: tuple[int, ...]

    @cached_property
    def points(self) -> np.ndarray:
        """The centre of each cell in user units, of shape (cells, features)."""
        cell_coordinates = np.indices(self.shape).reshape(len(self.shape), -1).T
        return from_unit_box(self.space, (cell_coordinates + 0.5) / self.shape)

    @cached_property
    def log_cell_volume(self) -> float:
        """The difference between a cell's log probability and its log density."""
        widths = (self.space.high - self.space.low) / self.shape
        return float(np.log(widths[~self.space.discrete_mask]).sum())

    def find_cell_indices(self, stimuli: np.ndarray) -> np.ndarray:
        """Map `stimuli` of shape (rows, features) to flat cell indices of shape (rows,)."""
        cell_coordinates = (to_unit_box(self.space, stimuli) * self.shape).astype(int)
        return np.ravel_multi_index(tuple(cell_coordinates.T), self.shape, mode="clip")

    def count_stimuli_per_cell(self, stimuli: np.ndarray) -> np.ndarray:
        return np.bincount(self.find_cell_indices(stimuli), minlength=len(self.points))

    def sample_stimulus(self, cell_index: int, rng: np.random.Generator) -> np.ndarray:
        """Sample a stimulus of shape (features,) uniformly within cell `cell_index`."""
        cell_coordinates = np.array(np.unravel_index(cell_index, self.shape))
        return from_unit_box(
            self.space, (cell_coordinates + rng.random(len(cell_coordinates))) / self.shape
        )


@lru_cache(maxsize=8)
def build_lattice(space: InputSpace) -> Lattice | None:
    """Return the lattice of `space`, or None if it would need more than `MAX_CELLS` cells."""
    for bin_count in range(MAX_BIN_COUNT, MIN_BIN_COUNT - 1, -1):
        shape = tuple(int(value_count) or bin_count for value_count in count_valid_values(space))
        if prod(shape) <= MAX_CELLS:
            return Lattice(space, shape)
    return None


@lru_cache(maxsize=8)
def compute_jump_probabilities(
    lattice_shape: tuple[int, ...], jump_sd: float, circular_axes: tuple[bool, ...]
) -> np.ndarray:
    """Return the probability that a normal jump from a cell's centre ends in each cell of an axis.

    The result has shape (axes, origins, destinations), padded to the longest axis. `jump_sd` is a
    fraction of an axis. A jump wraps on an axis that is true in `circular_axes`, and is clipped on
    any other.
    """
    probabilities = np.zeros((len(lattice_shape), max(lattice_shape), max(lattice_shape)))
    for axis, cell_count in enumerate(lattice_shape):
        edge_offsets = (
            np.arange(cell_count + 1) - np.arange(cell_count)[:, None] - 0.5
        ) / cell_count
        if circular_axes[axis]:
            period_offsets = np.arange(-ceil(8 * jump_sd), ceil(8 * jump_sd) + 1)
            cumulative = np.sum(
                [ndtr((edge_offsets + offset) / jump_sd) for offset in period_offsets], axis=0
            )
        else:
            cumulative = ndtr(edge_offsets / jump_sd)
            cumulative[:, 0], cumulative[:, -1] = 0, 1
        probabilities[axis, :cell_count, :cell_count] = np.diff(cumulative, axis=1)
    return probabilities


def compute_chain_distribution(
    start_probabilities: np.ndarray,
    log_target: np.ndarray,
    lattice_shape: tuple[int, ...],
    jump_probabilities: np.ndarray,
    step_counts: np.ndarray,
    gate_lapse_rate: float = 0.0,
) -> np.ndarray:
    """Return the exact distribution of `cogsim.generator.ShortChain` after `step_counts` steps.

    `start_probabilities`, `log_target` and the result have shape (chains, cells). `log_target` is a
    finite log density up to a constant. `step_counts` has shape (chains,), and a fractional part is
    the probability of one more step, so that the count can be fitted. `gate_lapse_rate` is the
    fraction of proposals that are accepted without the Metropolis test.
    """
    probabilities = np.array(start_probabilities, float)
    log_target = np.ascontiguousarray(log_target, float)
    cell_coordinates = np.indices(lattice_shape).reshape(len(lattice_shape), -1)
    strides = prod(lattice_shape) // np.cumprod(lattice_shape)
    transitions = _LatticeTransitions(
        np.array(lattice_shape),
        strides,
        cell_coordinates,
        jump_probabilities,
        float(gate_lapse_rate),
    )
    _propagate_distributions(
        probabilities,
        log_target,
        np.asarray(step_counts, float),
        transitions,
        np.empty((2, prod(lattice_shape))),
    )
    return probabilities


class _LatticeTransitions(NamedTuple):
    shape: np.ndarray
    strides: np.ndarray
    cell_coordinates: np.ndarray
    """Each cell's index along each axis, of shape (axes, cells)."""
    jump_probabilities: np.ndarray
    gate_lapse_rate: float


@kernel
def _propagate_distributions(
    probabilities: np.ndarray,
    log_target: np.ndarray,
    step_counts: np.ndarray,
    transitions: _LatticeTransitions,
    scratch: np.ndarray,
) -> None:
    for chain in range(len(probabilities)):
        _propagate_distribution(
            probabilities[chain], log_target[chain], step_counts[chain], transitions, scratch
        )


@inlined
def _propagate_distribution(
    probabilities: np.ndarray,
    log_target: np.ndarray,
    step_count: float,
    transitions: _LatticeTransitions,
    scratch: np.ndarray,
) -> None:
    """Advance one chain's cell `probabilities` in place by `step_count` Metropolis steps.

    `scratch` has shape (2, cells).
    """
    shape, strides, cell_coordinates, jump_probabilities, gate_lapse_rate = transitions
    weights, previous = scratch[0], scratch[1]
    max_log_target = log_target[0]
    for cell in range(len(probabilities)):
        max_log_target = max(max_log_target, log_target[cell])
    for cell in range(len(probabilities)):
        weights[cell] = exp(log_target[cell] - max_log_target)
    for step in range(ceil(step_count)):
        axis_probability = min(step_count - step, 1.0) / len(shape)
        for cell in range(len(probabilities)):
            previous[cell] = probabilities[cell]
        for cell in range(len(probabilities)):
            if previous[cell] == 0:
                continue
            outflow, has_underflowed = 0.0, weights[cell] < 1e-290
            inverse_weight = 1 / weights[cell]
            for axis in range(len(shape)):
                origin = cell_coordinates[axis, cell]
                proposal_mass = previous[cell] * axis_probability
                # Unsigned indices remove numba's negative-index check from this innermost loop.
                for destination in range(np.uintp(shape[axis])):
                    destination_cell = np.uintp(
                        cell + (np.intp(destination) - origin) * strides[axis]
                    )
                    if has_underflowed:
                        metropolis_ratio = exp(
                            min(log_target[destination_cell] - log_target[cell], 0.0)
                        )
                    else:
                        metropolis_ratio = min(weights[destination_cell] * inverse_weight, 1.0)
                    acceptance = gate_lapse_rate + (1 - gate_lapse_rate) * metropolis_ratio
                    flow = (
                        proposal_mass * jump_probabilities[axis, origin, destination] * acceptance
                    )
                    probabilities[destination_cell] += flow
                    outflow += flow
            probabilities[cell] = max(probabilities[cell] - outflow, 0.0)
