"""Folds and row samples of a task, for cross-validating any learner or judge.

A stimulus is a distinct input row. A fold holds out all repeats of a stimulus together, since a
repeat in the training set would leak into the test set. `solved.py` tests the held-out outputs.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cogsim.core.seeds import build_rng
from cogsim.core.task import Task

FOLD_COUNT = 5
SAMPLE_ROW_COUNT = 2_000
"""Cross-validation of a larger table uses a random sample of about this many rows."""


class Fold(NamedTuple):
    """Training and test row indices, in the format of scikit-learn's `cv` parameter."""

    train: np.ndarray
    test: np.ndarray


class HeldOutOutputs(NamedTuple):
    """Outputs for rows of a task, each from a model that was not trained on that stimulus."""

    row_indices: np.ndarray
    """(rows,) indices into the task"""
    outputs: np.ndarray
    """(rows, outputs), on the scale of `task.targets`"""


def compute_stimulus_ids(inputs: np.ndarray) -> np.ndarray:
    """Return an ID from 0 for each row of `inputs`, equal for equal rows.

    The IDs do not depend on the row order.
    """
    # Adding zero turns -0.0 into 0.0, whose bytes differ.
    values = np.add(inputs, 0.0, order="C")
    row_bytes = values.view(f"V{values.itemsize * values.shape[1]}").ravel()
    # Equal rows have the same rank. `unique` on the rows themselves would copy them three times.
    ranks = np.searchsorted(row_bytes, row_bytes, sorter=row_bytes.argsort())
    return np.unique(ranks, return_inverse=True)[1]


def compute_holdout_group_ids(task: Task) -> np.ndarray:
    """Return each row's holdout group ID: its stimulus, or its `held_out_by` columns if any."""
    group_column_names = task.reading.held_out_by if task.reading else []
    column_indices = [
        index for index, name in enumerate(task.space.names) if name in group_column_names
    ]
    return compute_stimulus_ids(task.inputs[:, column_indices] if column_indices else task.inputs)


def build_stratified_folds(task: Task, fold_count: int = FOLD_COUNT, seed: int = 0) -> list[Fold]:
    """Split the holdout groups of `task` into folds, stratified by category.

    There are fewer than `fold_count` folds if no category has that many groups. A category's only
    group is never held out, so the list is empty if no category has two.
    """
    from sklearn.model_selection import StratifiedKFold

    group_ids, strata = compute_holdout_group_ids(task), _get_strata(task)
    # A stimulus that occurs in several categories counts towards the one with the fewest stimuli.
    pair_groups, pair_strata = np.divmod(
        np.unique(group_ids * (strata.max() + 1) + strata), strata.max() + 1
    )
    stratum_sizes = np.bincount(pair_strata)[pair_strata]
    order = np.lexsort((stratum_sizes, pair_groups))
    rarest_pairs = order[np.unique(pair_groups[order], return_index=True)[1]]
    eligible_pairs = rarest_pairs[stratum_sizes[rarest_pairs] > 1]
    fold_count = min(fold_count, int(np.bincount(pair_strata[eligible_pairs], minlength=1).max()))
    if fold_count < 2:
        return []

    # StratifiedGroupKFold does this job too, but takes seconds for each 10,000 groups.
    random_state = int(build_rng(seed, "folds").integers(2**32))
    splitter = StratifiedKFold(fold_count, shuffle=True, random_state=random_state)
    with warnings.catch_warnings():
        # It warns about a category that is too small to appear in every fold, which is harmless.
        warnings.simplefilter("ignore", UserWarning)
        splits = list(splitter.split(eligible_pairs, pair_strata[eligible_pairs]))
    test_masks = [np.isin(group_ids, pair_groups[eligible_pairs[test]]) for _, test in splits]
    return [Fold(np.flatnonzero(~test_mask), np.flatnonzero(test_mask)) for test_mask in test_masks]


def sample_stratified_rows(
    task: Task, row_count: int = SAMPLE_ROW_COUNT, seed: int = 0
) -> np.ndarray:
    """Sample about `row_count` row indices of `task`, stratified by category, in ascending order.

    Each category keeps its fraction of the rows, with a minimum of 50 rows if it has that many.
    """
    strata, rng = _get_strata(task), build_rng(seed, "sample")
    sampled_rows = []
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        stratum_row_count = round(row_count * len(rows) / len(strata))
        sampled_rows.append(rng.permutation(rows)[: max(stratum_row_count, 50)])
    return np.sort(np.concatenate(sampled_rows))


def cross_validate_outputs(
    task: Task, predict_fold: Callable[[Fold], np.ndarray], folds: Sequence[Fold] | None = None
) -> HeldOutOutputs:
    """Collect `predict_fold(fold)` for every fold, by default those of `build_stratified_folds`.

    `predict_fold` trains on the rows `fold.train`, and returns outputs for the rows `fold.test`.
    """
    if folds is None:
        folds = build_stratified_folds(task)
    if not folds:
        return HeldOutOutputs(np.zeros(0, int), task.targets[:0])
    rows = np.concatenate([fold.test for fold in folds])
    return HeldOutOutputs(rows, np.concatenate([predict_fold(fold) for fold in folds]))


def _get_strata(task: Task) -> np.ndarray:
    return task.answers if task.categories else np.zeros(len(task.inputs), int)
