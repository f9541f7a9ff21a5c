"""The criteria by which any learner has solved a table task."""

import numpy as np

from cogsim.core.seeds import build_rng
from cogsim.core.task import Task
from cogsim.cross_validation.folds import (
    HeldOutOutputs,
    compute_holdout_group_ids,
    compute_stimulus_ids,
)

MAX_DESIGNED_STIMULI = 64
"""The stimulus count of six binary features. Few experiments require memorising more."""
PERMUTATION_COUNT = 999
"""The number of target permutations in a test against chance, which gives p = 0.001."""


def is_designed_set(task: Task) -> bool:
    """Return whether `task` has at most `MAX_DESIGNED_STIMULI` distinct stimuli to memorise."""
    return bool(compute_stimulus_ids(task.inputs).max() < MAX_DESIGNED_STIMULI)


def has_conflicting_targets(task: Task) -> bool:
    """Return whether some stimulus has different targets, so that no model can fit every row."""
    stimulus_ids = compute_stimulus_ids(task.inputs)
    first_rows = np.unique(stimulus_ids, return_index=True)[1]
    return bool((task.targets != task.targets[first_rows[stimulus_ids]]).any())


def is_task_solved(
    task: Task, criterion_met: bool, outputs: np.ndarray, held_out: HeldOutOutputs | None
) -> bool:
    """Return whether `held_out` is better than chance, or else a designed set was fitted.

    A designed set is fitted if `criterion_met`, which means that every output was within its
    threshold. Probabilistic feedback makes that impossible, so there `outputs` must have less error
    than the best possible fit to permuted targets.

    `outputs` has shape (rows, outputs), on the scale of `task.targets`. `held_out` is None if the
    learner was trained on every stimulus, as is usual for a designed set.
    """
    if held_out is not None and is_better_than_chance(task, held_out):
        return True
    if not is_designed_set(task):
        return False
    if criterion_met or not has_conflicting_targets(task):
        return criterion_met
    return _is_fit_better_than_permutations(task, outputs)


def compute_held_out_accuracy(task: Task, held_out: HeldOutOutputs | None) -> float | None:
    """Return the accuracy of `held_out`, or None if it is empty or the targets are real values."""
    if held_out is None or not len(held_out.row_indices) or not task.categories:
        return None
    predicted_categories = task.coding.evidence(held_out.outputs).argmax(axis=1)
    return float(np.mean(predicted_categories == task.answers[held_out.row_indices]))


def is_better_than_chance(task: Task, held_out: HeldOutOutputs) -> bool:
    """Test by permutation whether the outputs in `held_out` covary with their targets.

    Holdout groups are permuted, since repeats are not independent. A constant prediction, such as
    the majority category, has zero covariance.
    """
    if not len(held_out.row_indices):
        return False
    group_ids = np.unique(
        compute_holdout_group_ids(task)[held_out.row_indices], return_inverse=True
    )[1]
    outputs = _compute_group_means(group_ids, held_out.outputs)
    targets = _compute_group_means(group_ids, task.targets[held_out.row_indices])
    outputs -= outputs.mean(axis=0)
    observed, rng = np.vdot(outputs, targets), build_rng(0, "permutations")
    permutations = (targets[rng.permutation(len(targets))] for _ in range(PERMUTATION_COUNT))
    return all(np.vdot(outputs, permuted_targets) < observed for permuted_targets in permutations)


def _is_fit_better_than_permutations(task: Task, outputs: np.ndarray) -> bool:
    """Test `outputs` against the optimal fit to each permutation: each stimulus's mean target."""
    stimulus_ids, rng = compute_stimulus_ids(task.inputs), build_rng(0, "permutations")
    error = np.square(outputs - task.targets, dtype=float).sum()
    permutations = (
        task.targets[rng.permutation(len(stimulus_ids))] for _ in range(PERMUTATION_COUNT)
    )
    return all(
        error
        < np.square(
            _compute_group_means(stimulus_ids, permuted_targets)[stimulus_ids] - permuted_targets
        ).sum()
        for permuted_targets in permutations
    )


def _compute_group_means(group_ids: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the mean of the rows of `values` in each group, of shape (groups, columns)."""
    sums = np.column_stack([np.bincount(group_ids, column) for column in values.T])
    return sums / np.bincount(group_ids)[:, None]
