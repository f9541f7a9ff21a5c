"""The output phase: train the weights into the outputs, with the rest frozen."""

from typing import NamedTuple

import numpy as np

from cogsim.core.simd import LANE_COUNT, cache_dispatch, inlined, kernel
from cogsim.core.simd.lanes import build_zero_tile, fill, fma, load, store, sum_lanes, where
from cogsim.core.task import Task
from cogsim.learner.products import (
    CHUNK_BLOCK_COUNT,
    REGISTER_ROW_COUNT,
    TILE_ROW_COUNT,
    accumulate_signal_products,
    compute_weighted_sums,
)
from cogsim.learner.quickprop import (
    PhaseSettings,
    QuickpropConnections,
    apply_quickprop_update,
    update_stagnation_deadline,
)
from cogsim.learner.units import ASYMMETRIC, compute_activation_and_slope

SCORE_THRESHOLD = 0.4
ERROR_INDEX = 0.2
"""The default error criteria, for categories and for real-valued targets respectively."""
FLAT_SPOT_OFFSET = 0.1
"""Added to a sigmoid's slope, so that an output that is saturated and wrong still learns."""


class PatternBuffers(NamedTuple):
    """Training data and error signals, each of shape (blocks, rows, 16)."""

    activity: np.ndarray
    """The bias, the inputs and the frozen units."""
    targets: np.ndarray
    errors: np.ndarray
    """The error signals of the latest output epoch."""
    exposure: np.ndarray
    """Each pattern's weight, one row per output epoch. The last row applies to all later ones."""


class StoppingCriterion(NamedTuple):
    """The error criterion, which is met if either of its two bounds holds.

    `score_threshold` bounds every output's distance from its target. `stops_training` is whether
    meeting the criterion ends training.
    """

    score_threshold: float
    max_mean_squared_error: float
    stops_training: bool


def build_stopping_criterion(
    task: Task, score_threshold: float | None, error_index: float, stop_rule: str
) -> StoppingCriterion:
    stops_training = stop_rule != "never"
    if task.categories or score_threshold:
        return StoppingCriterion(score_threshold or SCORE_THRESHOLD, -1.0, stops_training)
    variance = float(task.targets.var(axis=0, dtype=float).sum())
    return StoppingCriterion(0.0, error_index**2 * variance, stops_training)


@cache_dispatch
@kernel
def train_output_weights(
    patterns: PatternBuffers,
    connections: QuickpropConnections,
    sender_count: int,
    output_kind: int,
    criterion: StoppingCriterion,
    phase_settings: PhaseSettings,
    completed_epochs: int,
    sums: np.ndarray,
    output_log: np.ndarray,
) -> tuple[int, bool]:
    """Run at most `len(output_log)` epochs, and return the count and whether `criterion` is met.

    Each row of `output_log` receives an epoch's squared error, its count of wrong outputs, and the
    updated weights. `sums` is a scratch buffer.
    """
    reference_error, deadline, criterion_met = 0.0, phase_settings.timeout_epochs, False
    for epoch in range(1, len(output_log) + 1):
        exposure_row = min(completed_epochs + epoch, patterns.exposure.shape[1]) - 1
        error, wrong_count, total_exposure = _accumulate_output_gradient(
            patterns,
            exposure_row,
            connections,
            sender_count,
            output_kind,
            criterion.score_threshold,
            sums,
        )
        criterion_met = (
            wrong_count == 0 or error <= criterion.max_mean_squared_error * total_exposure
        )
        if not (criterion_met and criterion.stops_training):
            apply_quickprop_update(
                connections, sender_count, phase_settings.epsilon / total_exposure, phase_settings
            )
        output_log[epoch - 1, 0], output_log[epoch - 1, 1] = error, wrong_count
        for offset in range(0, sender_count * connections.weights.shape[1], LANE_COUNT):
            store(output_log, (epoch - 1, 2 + offset), load(connections.weights, (0, offset)))
        reference_error, deadline = update_stagnation_deadline(
            epoch, error, reference_error, deadline, phase_settings
        )
        if (criterion_met and criterion.stops_training) or epoch >= deadline:
            return epoch, criterion_met
    return len(output_log), criterion_met


@inlined
def _accumulate_output_gradient(
    patterns: PatternBuffers,
    exposure_row: int,
    connections: QuickpropConnections,
    sender_count: int,
    output_kind: int,
    score_threshold: float,
    sums: np.ndarray,
) -> tuple[float, float, float]:
    """Add the gradient to `connections.slopes`. Return (squared error, wrong outputs, exposure)."""
    error = wrong_count = total_exposure = 0.0
    is_tiled = connections.weights.shape[1] % TILE_ROW_COUNT == 0
    for start in range(0, len(patterns.activity), CHUNK_BLOCK_COUNT):
        activity = patterns.activity[start : start + CHUNK_BLOCK_COUNT]
        if is_tiled:
            compute_weighted_sums(
                build_zero_tile(REGISTER_ROW_COUNT),
                connections.weights,
                sender_count,
                activity,
                sums,
            )
        else:
            compute_weighted_sums(
                build_zero_tile(1), connections.weights, sender_count, activity, sums
            )
        squared_errors = wrong_counts = exposure_sums = fill(0.0)
        for block in range(len(activity)):
            exposure = load(patterns.exposure, (start + block, exposure_row))
            exposure_sums += exposure
            for output in range(patterns.targets.shape[1]):
                value, slope = compute_activation_and_slope(
                    output_kind, load(sums, (block, output))
                )
                if output_kind <= ASYMMETRIC:
                    slope += FLAT_SPOT_OFFSET
                residual = value - load(patterns.targets, (start + block, output))
                squared_errors = fma(exposure * residual, residual, squared_errors)
                wrong_counts += where(abs(residual) <= score_threshold, 0.0, exposure)
                signal = exposure * residual * slope
                store(sums, (block, output), signal)
                store(patterns.errors, (start + block, output), signal)
        if is_tiled:
            accumulate_signal_products(
                build_zero_tile(REGISTER_ROW_COUNT),
                sums,
                sender_count,
                activity,
                connections.slopes,
            )
        else:
            accumulate_signal_products(
                build_zero_tile(1), sums, sender_count, activity, connections.slopes
            )
        error += sum_lanes(squared_errors)
        wrong_count += sum_lanes(wrong_counts)
        total_exposure += sum_lanes(exposure_sums)
    return error, wrong_count, total_exposure
