"""Quickprop, after Fahlman (1988), and the stagnation timeout that ends a phase."""

from typing import NamedTuple

import numpy as np

from cogsim.core.simd import LANE_COUNT, cache_dispatch, inlined, kernel
from cogsim.core.simd.elementary import clip
from cogsim.core.simd.lanes import fill, fma, get_lane_indices, load, store, where
from cogsim.core.simd.philox import compute_philox_block, to_uniform

MAX_WEIGHT = 1e9
"""The limit of an unconstrained weight: above any useful value, and far below overflow."""


class QuickpropConnections(NamedTuple):
    """Weights and Quickprop state, from `allocate_buffers`, each (senders, rows)."""

    weights: np.ndarray
    slopes: np.ndarray
    last_slopes: np.ndarray
    last_steps: np.ndarray
    limits: np.ndarray
    """The maximum magnitude of each weight. 0 means that there is no connection."""


class PhaseSettings(NamedTuple):
    """The hyperparameters of the output phase or the candidate phase.

    `epsilon` is the learning rate, `decay` the weight decay, and `mu` the maximum growth factor of
    a step.
    """

    epsilon: float
    decay: float
    mu: float
    timeout_epochs: int
    min_change_fraction: float


@cache_dispatch
@kernel
def randomize_weights(
    connections: QuickpropConnections, sender_count: int, seed: int, stage: int
) -> None:
    """Draw the weights uniformly from -1 to 1, within their limits, and reset Quickprop's state."""
    for offset in range(0, sender_count * connections.weights.shape[1], LANE_COUNT):
        random_bits = compute_philox_block(
            seed, get_lane_indices() + offset, fill(stage), fill(0), fill(0)
        )[0]
        limit = load(connections.limits, (0, offset))
        store(
            connections.weights,
            (0, offset),
            fma(to_uniform(random_bits), 2.0, -1.0) * clip(limit, 0.0, 1.0),
        )
        store(connections.last_slopes, (0, offset), fill(0.0))
        store(connections.last_steps, (0, offset), fill(0.0))


@inlined
def apply_quickprop_update(
    connections: QuickpropConnections,
    sender_count: int,
    epsilon: float,
    phase_settings: PhaseSettings,
) -> None:
    """Step each weight towards the minimum of the parabola through its last two slopes.

    `epsilon` is the learning rate of the gradient descent term.
    """
    mu = phase_settings.mu
    for offset in range(0, sender_count * connections.weights.shape[1], LANE_COUNT):
        index = (0, offset)
        weight = load(connections.weights, index)
        last_step = load(connections.last_steps, index)
        last_slope = load(connections.last_slopes, index)
        slope = fma(phase_settings.decay, weight, load(connections.slopes, index))
        direction = where(last_step < 0.0, fill(-1.0), 1.0)

        # The test is not strict, so two zero slopes never reach the division.
        exceeds_growth_limit = slope * direction <= mu / (1 + mu) * last_slope * direction
        quadratic_step = where(
            exceeds_growth_limit, mu * last_step, last_step * slope / (last_slope - slope)
        )
        gradient_step = -epsilon * slope
        step = where(slope * direction < 0.0, quadratic_step + gradient_step, quadratic_step)
        step = where(last_step == 0.0, gradient_step, step)

        limit = load(connections.limits, index)
        store(connections.weights, index, clip(weight + step, -limit, limit))
        # Flush a vanishing step to zero, since some processors are very slow on subnormal numbers.
        is_active = (abs(weight + step) < limit) & (abs(step) > 1e-20)
        store(connections.last_steps, index, where(is_active, step, 0.0))
        store(connections.last_slopes, index, slope)
        store(connections.slopes, index, fill(0.0))


@inlined
def update_stagnation_deadline(
    epoch: int,
    metric: float,
    reference_metric: float,
    deadline_epoch: int,
    phase_settings: PhaseSettings,
) -> tuple[float, int]:
    """Return the new (reference_metric, deadline_epoch) after `epoch`.

    A relative change of `metric` above `min_change_fraction`, in either direction, resets the
    timeout.
    """
    if epoch == 1:
        return metric, deadline_epoch
    if abs(metric - reference_metric) > reference_metric * phase_settings.min_change_fraction:
        return metric, epoch + phase_settings.timeout_epochs
    return reference_metric, deadline_epoch
