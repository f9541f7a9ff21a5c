"""The backpropagation kernel, which reuses the cascade's propagation and matrix products."""

from typing import NamedTuple

import numpy as np

from cogsim.core.simd import LANE_COUNT, inlined, kernel
from cogsim.core.simd.elementary import Vector, clip
from cogsim.core.simd.lanes import build_zero_tile, fill, fma, load, sqrt, store, sum_lanes, where
from cogsim.learner.outputs import StoppingCriterion
from cogsim.learner.products import (
    CHUNK_BLOCK_COUNT,
    REGISTER_ROW_COUNT,
    accumulate_signal_products,
)
from cogsim.learner.propagation import propagate_backward, propagate_forward
from cogsim.learner.units import ASYMMETRIC

SECOND_MOMENT_DECAY = 0.999
ADAM_EPSILON = 1e-8
"""Adam's second-moment decay rate and denominator offset, at their standard values."""
FLUSH_THRESHOLD = 1e-30
"""A smaller running mean becomes 0, since some processors are very slow on subnormal numbers."""


class BackpropBuffers(NamedTuple):
    """Training data and scratch buffers, each of shape (blocks, rows, 16)."""

    inputs: np.ndarray
    """The bias and the inputs."""
    targets: np.ndarray
    exposure: np.ndarray
    """Each pattern's weight, with one row per epoch. The last row applies to all later epochs."""
    activity: np.ndarray
    signals: np.ndarray
    deltas: np.ndarray
    """Scratch for one chunk: the activations, all error signals, and the units' error signals."""


class BackpropParameters(NamedTuple):
    """Weights and optimiser moments, each of shape (senders, units padded to a tile)."""

    weights: np.ndarray
    gradient: np.ndarray
    first_moment: np.ndarray
    second_moment: np.ndarray
    limits: np.ndarray
    """The maximum magnitude of each weight. 0 means that there is no connection."""


class OptimizerState(NamedTuple):
    """The optimiser's hyperparameters and bias-correction state."""

    is_adam: bool
    learning_rate: float
    momentum: float
    weight_decay: float
    decay_powers: np.ndarray
    """Adam's two decay rates, each to the power of the updates so far."""


@kernel
def run_backprop_epochs(
    buffers: BackpropBuffers,
    parameters: BackpropParameters,
    weights_by_unit: np.ndarray,
    unit_kinds: np.ndarray,
    criterion: StoppingCriterion,
    optimizer: OptimizerState,
    completed_epochs: int,
    epoch_errors: np.ndarray,
) -> tuple[int, bool]:
    """Run at most `len(epoch_errors)` epochs, and return the count and whether `criterion` is met.

    `weights_by_unit` is a view of the weights, of shape (units, senders). `epoch_errors` receives
    each epoch's summed squared error, measured before its update.
    """
    criterion_met = False
    for epoch in range(len(epoch_errors)):
        exposure_row = min(completed_epochs + epoch, buffers.exposure.shape[1] - 1)
        error, wrong_count, total_exposure = _accumulate_gradient(
            buffers,
            exposure_row,
            parameters.gradient,
            weights_by_unit,
            unit_kinds,
            criterion.score_threshold,
        )
        epoch_errors[epoch] = error
        criterion_met = (
            wrong_count == 0 or error <= criterion.max_mean_squared_error * total_exposure
        )
        if criterion_met and criterion.stops_training:
            return epoch + 1, criterion_met
        _update_weights(parameters, total_exposure, optimizer)
    return len(epoch_errors), criterion_met


@inlined
def _accumulate_gradient(
    buffers: BackpropBuffers,
    exposure_row: int,
    gradient: np.ndarray,
    weights: np.ndarray,
    unit_kinds: np.ndarray,
    score_threshold: float,
) -> tuple[float, float, float]:
    """Add the loss gradient to `gradient`. Return (squared error, wrong outputs, exposure).

    The loss is the cross-entropy for sigmoid outputs, and half the squared error for others.
    """
    first_unit_row, (unit_count, sender_count) = buffers.inputs.shape[1], weights.shape
    error = wrong_count = total_exposure = 0.0
    # Skip trailing blocks with zero exposure, which occur when patterns are added incrementally.
    end_block = len(buffers.inputs)
    while end_block and sum_lanes(load(buffers.exposure, (end_block - 1, exposure_row))) == 0:
        end_block -= 1
    for start in range(0, end_block, CHUNK_BLOCK_COUNT):
        block_count = min(CHUNK_BLOCK_COUNT, end_block - start)
        activity, signals = buffers.activity[:block_count], buffers.signals[:block_count]
        for block in range(block_count):
            for row in range(first_unit_row):
                store(activity, (block, row), load(buffers.inputs, (start + block, row)))
        propagate_forward(weights, unit_kinds, first_unit_row, range(unit_count), activity, signals)

        squared_errors = wrong_counts = exposure_sums = fill(0.0)
        for block in range(block_count):
            exposure = load(buffers.exposure, (start + block, exposure_row))
            exposure_sums += exposure
            for output in range(buffers.targets.shape[1]):
                index = (block, sender_count + output)
                residual = load(activity, index) - load(buffers.targets, (start + block, output))
                squared_errors = fma(exposure * residual, residual, squared_errors)
                wrong_counts += where(abs(residual) <= score_threshold, 0.0, exposure)
                store(activity, index, exposure * residual)
                if unit_kinds[unit_count - 1] <= ASYMMETRIC:
                    # The derivative of the cross-entropy cancels the sigmoid's slope.
                    store(signals, index, fill(1.0))
        error += sum_lanes(squared_errors)
        wrong_count += sum_lanes(wrong_counts)
        total_exposure += sum_lanes(exposure_sums)

        propagate_backward(weights, first_unit_row, sender_count, unit_count, activity, signals)
        for block in range(block_count):
            for unit in range(unit_count):
                store(buffers.deltas, (block, unit), load(signals, (block, first_unit_row + unit)))
        accumulate_signal_products(
            build_zero_tile(REGISTER_ROW_COUNT), buffers.deltas, sender_count, activity, gradient
        )
    return error, wrong_count, total_exposure


@inlined
def _update_weights(
    parameters: BackpropParameters, total_exposure: float, optimizer: OptimizerState
) -> None:
    """Apply one optimiser step to `parameters.weights`, and zero the gradient."""
    momentum, decay_powers = optimizer.momentum, optimizer.decay_powers
    decay_powers[0] *= momentum
    decay_powers[1] *= SECOND_MOMENT_DECAY
    for offset in range(0, parameters.weights.size, LANE_COUNT):
        index = (0, offset)
        weight, limit = load(parameters.weights, index), load(parameters.limits, index)
        gradient = fma(
            optimizer.weight_decay, weight, load(parameters.gradient, index) / total_exposure
        )
        gradient = clip(gradient, -limit, limit)
        direction = _flush_to_zero(fma(momentum, load(parameters.first_moment, index), gradient))
        store(parameters.first_moment, index, direction)
        if optimizer.is_adam:
            second_moment = _flush_to_zero(
                fma(SECOND_MOMENT_DECAY, load(parameters.second_moment, index), gradient * gradient)
            )
            store(parameters.second_moment, index, second_moment)
            # Both are decaying sums, which these factors turn into unbiased means.
            denominator = (
                sqrt(second_moment * ((1 - SECOND_MOMENT_DECAY) / (1 - decay_powers[1])))
                + ADAM_EPSILON
            )
            direction = direction * ((1 - momentum) / (1 - decay_powers[0])) / denominator
        new_weight = fma(-optimizer.learning_rate, direction, weight)
        store(parameters.weights, index, clip(new_weight, -limit, limit))
        store(parameters.gradient, index, fill(0.0))


@inlined
def _flush_to_zero(values: Vector) -> Vector:
    return where(abs(values) > FLUSH_THRESHOLD, values, 0.0)
