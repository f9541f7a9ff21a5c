"""Early stopping for cascades: recruit until the held-out error stagnates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cogsim.core.task import Task
from cogsim.cross_validation.folds import FOLD_COUNT, HeldOutOutputs, compute_holdout_group_ids
from cogsim.learner.cascade.state import CascadeTrainer
from cogsim.learner.cascade.stopping import get_stop_reason, train_cascade_until_stopped
from cogsim.learner.selection.training import compute_class_balance_weights

STAGNATION_TIMEOUT_RECRUITS = 5
"""Growth ends after this many consecutive recruits that do not improve the held-out error."""
MIN_IMPROVEMENT_FRACTION = 0.01
"""The relative decrease in held-out error that counts as an improvement."""


class ValidationCurve(NamedTuple):
    """Held-out outputs and errors at each network size, measured in recruits."""

    row_indices: np.ndarray
    """(rows,) indices into the task"""
    recruit_counts: list[int]
    outputs: np.ndarray
    """(sizes, rows, outputs)"""
    errors: np.ndarray
    """(sizes, rows): squared errors, times the rows' weights"""

    def find_best_size(self, row_mask: np.ndarray | slice = slice(None)) -> tuple[float, int]:
        """Return the best size's mean error on `row_mask`, and its index in `recruit_counts`."""
        mean_errors = self.errors[:, row_mask].mean(axis=1)
        index = _find_last_improvement_index(mean_errors.tolist())
        return float(mean_errors[index]), index

    def get_best_outputs(self) -> HeldOutOutputs:
        """Return the held-out outputs at the best size."""
        return HeldOutOutputs(self.row_indices, self.outputs[self.find_best_size()[1]])


def grow_with_early_stopping(
    task: Task,
    cascades: Sequence[CascadeTrainer],
    test_rows_by_fold: Sequence[np.ndarray],
    min_recruits: int = 0,
) -> ValidationCurve:
    """Grow `cascades` in lockstep until their pooled held-out error stagnates.

    `cascades` are untrained, one for each fold. Sizes below `min_recruits` are not evaluated,
    unless growth ends earlier.
    """
    rows = np.concatenate(test_rows_by_fold)
    weights = compute_class_balance_weights(task)[rows]
    recruit_counts, outputs, errors, mean_errors = [], [], [], []
    for cascade in cascades:
        cascade.run_output_phase()
    while True:
        active_cascades = [cascade for cascade in cascades if get_stop_reason(cascade) is None]
        recruit_count = _get_max_recruit_count(cascades)
        if recruit_count >= min_recruits or not active_cascades:
            recruit_counts.append(recruit_count)
            outputs.append(_predict_held_out_rows(task, cascades, test_rows_by_fold))
            errors.append(weights * _compute_squared_errors(task, rows, outputs[-1]))
            mean_errors.append(errors[-1].mean())
            best_count = recruit_counts[_find_last_improvement_index(mean_errors)]
            if not active_cascades or recruit_count - best_count >= STAGNATION_TIMEOUT_RECRUITS:
                return ValidationCurve(rows, recruit_counts, np.array(outputs), np.array(errors))
        for cascade in active_cascades:
            cascade.recruit_best_candidate()
            cascade.run_output_phase()


def grow_without_early_stopping(
    task: Task, cascades: Sequence[CascadeTrainer], test_rows_by_fold: Sequence[np.ndarray]
) -> ValidationCurve:
    """Train `cascades` until they stop, and then evaluate them on their held-out rows.

    The curve has one size, that of the largest network.
    """
    for cascade in cascades:
        train_cascade_until_stopped(cascade)
    rows = np.concatenate(test_rows_by_fold)
    outputs = _predict_held_out_rows(task, cascades, test_rows_by_fold)
    errors = compute_class_balance_weights(task)[rows] * _compute_squared_errors(
        task, rows, outputs
    )
    return ValidationCurve(rows, [_get_max_recruit_count(cascades)], outputs[None], errors[None])


def select_nested_held_out_outputs(task: Task, curves: Sequence[ValidationCurve]) -> HeldOutOutputs:
    """Return held-out outputs without selection bias, by nested cross-validation.

    The best of many scores is optimistic. So each fifth of the stimuli takes its outputs from the
    curve and size with the lowest error on the other four fifths. All `curves` must have the same
    rows.
    """
    rows = curves[0].row_indices
    fold_ids = np.unique(compute_holdout_group_ids(task)[rows], return_inverse=True)[1] % FOLD_COUNT
    outputs = np.empty_like(curves[0].outputs[0])
    for fold_id in np.unique(fold_ids):
        fold_mask = fold_ids == fold_id
        best_sizes = [curve.find_best_size(~fold_mask) for curve in curves]
        best_curve_index = best_sizes.index(min(best_sizes))
        _, size_index = best_sizes[best_curve_index]
        outputs[fold_mask] = curves[best_curve_index].outputs[size_index, fold_mask]
    return HeldOutOutputs(rows, outputs)


def _find_last_improvement_index(errors: Sequence[float]) -> int:
    best_index = 0
    for index, error in enumerate(errors):
        if error < (1 - MIN_IMPROVEMENT_FRACTION) * errors[best_index]:
            best_index = index
    return best_index


def _get_max_recruit_count(cascades: Sequence[CascadeTrainer]) -> int:
    return max(len(cascade.stages) for cascade in cascades) - 1


def _predict_held_out_rows(
    task: Task, cascades: Sequence[CascadeTrainer], test_rows_by_fold: Sequence[np.ndarray]
) -> np.ndarray:
    networks = (cascade.installed_units.build_network(cascade.stages[-1]) for cascade in cascades)
    outputs = np.concatenate(
        [
            network.respond(task.encoded[rows])
            for network, rows in zip(networks, test_rows_by_fold, strict=True)
        ]
    )
    # A linear output's response to one outlier would otherwise outweigh all the other rows.
    return np.clip(outputs, task.targets.min(axis=0), task.targets.max(axis=0))


def _compute_squared_errors(task: Task, row_indices: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return np.square(outputs - task.targets[row_indices], dtype=float).sum(axis=1)
