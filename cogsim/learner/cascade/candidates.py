"""The candidate phase: train a pool of candidates to covary with the residual error.

A candidate's score is S = sum over outputs of |sum over patterns of v (e - mean e)| / sum of e^2,
where v is its activation and e is an output's error signal.

The pool is a set of *rows*, each a weighted sum of the existing units. A single unit is one row. A
source network has a row for each of its inputs, and its outputs are those rows' values.
"""

from typing import NamedTuple

import numpy as np

from cogsim.core.simd import LANE_COUNT, cache_dispatch, inlined, kernel
from cogsim.core.simd.lanes import build_zero_tile, fill, fma, load, store, sum_lanes, where
from cogsim.learner.outputs import PatternBuffers
from cogsim.learner.products import (
    CHUNK_BLOCK_COUNT,
    REGISTER_ROW_COUNT,
    accumulate_signal_products,
    compute_weighted_sums,
)
from cogsim.learner.propagation import propagate_backward, propagate_forward
from cogsim.learner.quickprop import (
    PhaseSettings,
    QuickpropConnections,
    apply_quickprop_update,
    update_stagnation_deadline,
)
from cogsim.learner.units import compute_activation_and_slope


class CandidateRows(NamedTuple):
    """Per-row arrays of the candidate pool. The rows of single units come first."""

    kinds: np.ndarray
    """The single units' kinds."""
    row_offsets: np.ndarray
    """Each candidate's first row, and then the end of the last."""
    score_weights: np.ndarray
    """The weight of each row in its candidate's score."""
    covariances: np.ndarray
    """(outputs, rows)"""
    signs: np.ndarray
    """(outputs, rows): minus the sign of each covariance in the last epoch."""
    sums: np.ndarray
    values: np.ndarray
    signals: np.ndarray
    """`sums`, `values` and `signals` have shape (CHUNK_BLOCK_COUNT, rows, 16)."""


class SourceNetworkStack(NamedTuple):
    """The source networks, a copy for each of their candidates, padded to one size."""

    first_unit_row: int
    weights: np.ndarray
    kinds: np.ndarray
    sizes: np.ndarray
    """(copies, 2): the sender count and unit count of each copy."""
    trainable_mask: np.ndarray
    activity: np.ndarray
    signals: np.ndarray


@cache_dispatch
@kernel
def train_candidates(
    patterns: PatternBuffers,
    completed_epochs: int,
    connections: QuickpropConnections,
    sender_count: int,
    candidate_rows: CandidateRows,
    sources: SourceNetworkStack | None,
    phase_settings: PhaseSettings,
    best_scores: np.ndarray,
) -> tuple[int, int]:
    """Run at most `len(best_scores)` epochs, and return the count and the best candidate's index.

    `best_scores` receives each epoch's highest score. Epoch 0 only computes the signs of the
    covariances, which the gradient of the next epoch needs.
    """
    total_exposure = _normalize_errors(
        patterns, min(completed_epochs, patterns.exposure.shape[1]) - 1
    )
    output_count, tile = patterns.errors.shape[1], build_zero_tile(REGISTER_ROW_COUNT)
    reference_score, deadline, best_candidate = 0.0, len(best_scores), 0
    for epoch in range(len(best_scores)):
        for offset in range(0, candidate_rows.signs.size, LANE_COUNT):
            sign = where(load(candidate_rows.covariances, (0, offset)) < 0.0, fill(1.0), -1.0)
            store(candidate_rows.signs, (0, offset), sign if epoch else fill(0.0))
            store(candidate_rows.covariances, (0, offset), fill(0.0))
        for start in range(0, len(patterns.activity), CHUNK_BLOCK_COUNT):
            activity = patterns.activity[start : start + CHUNK_BLOCK_COUNT]
            errors = patterns.errors[start : start + CHUNK_BLOCK_COUNT]
            compute_weighted_sums(
                tile, connections.weights, sender_count, activity, candidate_rows.sums
            )
            compute_weighted_sums(
                tile, candidate_rows.signs, output_count, errors, candidate_rows.signals
            )
            for row in range(len(candidate_rows.kinds)):
                kind = candidate_rows.kinds[row]
                for block in range(len(activity)):
                    index = (block, row)
                    value, slope = compute_activation_and_slope(
                        kind, load(candidate_rows.sums, index)
                    )
                    store(candidate_rows.values, index, value)
                    store(
                        candidate_rows.signals, index, load(candidate_rows.signals, index) * slope
                    )
            if sources is not None:
                _evaluate_source_networks(sources, candidate_rows, len(activity))
            accumulate_signal_products(
                tile, candidate_rows.values, output_count, errors, candidate_rows.covariances
            )
            accumulate_signal_products(
                tile, candidate_rows.signals, sender_count, activity, connections.slopes
            )
        best_candidate, best_scores[epoch] = _find_best_candidate(candidate_rows)
        if epoch:
            apply_quickprop_update(
                connections,
                sender_count,
                phase_settings.epsilon / (total_exposure * sender_count),
                phase_settings,
            )
            reference_score, deadline = update_stagnation_deadline(
                epoch, np.float64(best_scores[epoch]), reference_score, deadline, phase_settings
            )
            if epoch >= deadline:
                return epoch + 1, best_candidate
    return len(best_scores), best_candidate


@inlined
def _normalize_errors(patterns: PatternBuffers, exposure_row: int) -> float:
    """Replace each error e by (e - mean e) / sum of e^2 in place. Return the total exposure."""
    errors = patterns.errors
    exposure_sums = squared_errors = fill(0.0)
    for block in range(len(errors)):
        exposure = load(patterns.exposure, (block, exposure_row))
        exposure_sums += exposure
        for output in range(errors.shape[1]):
            error = load(errors, (block, output))
            squared_errors += where(exposure > 0.0, error * error / exposure, 0.0)
    total_exposure = sum_lanes(exposure_sums)
    total_squared_error = sum_lanes(squared_errors) + 1e-30
    for output in range(errors.shape[1]):
        errors_sum = fill(0.0)
        for block in range(len(errors)):
            errors_sum += load(errors, (block, output))
        mean = sum_lanes(errors_sum) / total_exposure
        for block in range(len(errors)):
            centered_error = fma(
                -mean, load(patterns.exposure, (block, exposure_row)), load(errors, (block, output))
            )
            store(errors, (block, output), centered_error / total_squared_error)
    return np.float64(total_exposure)


@inlined
def _find_best_candidate(candidate_rows: CandidateRows) -> tuple[int, float]:
    """Return the index and score of the candidate with the highest score."""
    best_candidate, best_score = 0, -1.0
    for candidate in range(len(candidate_rows.row_offsets) - 1):
        score = 0.0
        for row in range(
            candidate_rows.row_offsets[candidate], candidate_rows.row_offsets[candidate + 1]
        ):
            for output in range(len(candidate_rows.covariances)):
                score += candidate_rows.score_weights[row] * abs(
                    candidate_rows.covariances[output, row]
                )
        if score > best_score:
            best_candidate, best_score = candidate, score
    return best_candidate, best_score


@inlined
def _evaluate_source_networks(
    sources: SourceNetworkStack, candidate_rows: CandidateRows, block_count: int
) -> None:
    """Write each source's outputs to its rows, and backpropagate the rows' signals through it."""
    activity = sources.activity[:block_count]
    signals = sources.signals[:block_count]
    first_unit_row = sources.first_unit_row
    for copy_index in range(len(sources.sizes)):
        start_row = candidate_rows.row_offsets[len(candidate_rows.kinds) + copy_index]
        sender_count, unit_count = sources.sizes[copy_index, 0], sources.sizes[copy_index, 1]
        for block in range(block_count):
            for i in range(first_unit_row - 1):
                store(activity, (block, 1 + i), load(candidate_rows.sums, (block, start_row + i)))
        propagate_forward(
            sources.weights[copy_index],
            sources.kinds[copy_index],
            first_unit_row,
            range(unit_count),
            activity,
            signals,
        )
        for block in range(block_count):
            for i in range(first_unit_row + unit_count - sender_count):
                store(
                    candidate_rows.values,
                    (block, start_row + i),
                    load(activity, (block, sender_count + i)),
                )
                store(
                    activity,
                    (block, sender_count + i),
                    load(candidate_rows.signals, (block, start_row + i)),
                )
        propagate_backward(
            sources.weights[copy_index], first_unit_row, sender_count, unit_count, activity, signals
        )
        for block in range(block_count):
            for i in range(first_unit_row - 1):
                signal = (
                    load(signals, (block, 1 + i))
                    if sources.trainable_mask[copy_index]
                    else fill(0.0)
                )
                store(candidate_rows.signals, (block, start_row + i), signal)
