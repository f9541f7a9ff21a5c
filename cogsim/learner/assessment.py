"""Tests of training fit and generalisation, for learners with no built-in assessment."""

from collections.abc import Callable

import numpy as np

from cogsim.core.seeds import derive_seed
from cogsim.core.task import Task
from cogsim.cross_validation import solved
from cogsim.cross_validation.folds import Fold, build_stratified_folds, cross_validate_outputs
from cogsim.learner.outputs import ERROR_INDEX

ResponseFunction = Callable[[np.ndarray], np.ndarray]
"""A model's f, from encoded rows to outputs."""

MIN_HELD_OUT_ROW_COUNT = 300
"""Folds are evaluated until they cover this many rows, or none is left."""


def is_training_set_fitted(
    task: Task, respond: ResponseFunction, exposure: np.ndarray | None
) -> bool:
    """Return whether `respond` fits every pattern with a non-zero `exposure`.

    Categories must all be correct. Real-valued targets must be within `ERROR_INDEX`.
    """
    presented_rows = slice(None) if exposure is None else exposure.any(axis=0)
    outputs, targets = respond(task.encoded[presented_rows]), task.targets[presented_rows]
    if task.categories:
        return bool(
            (task.coding.evidence(outputs).argmax(axis=1) == task.answers[presented_rows]).all()
        )
    error = np.square(outputs - targets, dtype=float).mean(axis=0).sum()
    return bool(error <= ERROR_INDEX**2 * targets.var(axis=0, dtype=float).sum())


def assess_generalization(
    task: Task,
    seed: int,
    criterion_met: bool,
    respond: ResponseFunction,
    train_on_subset: Callable[[Task], ResponseFunction],
) -> tuple[bool, float | None]:
    """Return whether `task` is solved, and the held-out accuracy (None for a designed set).

    `criterion_met` and `respond` describe the model that was trained on all rows. `train_on_subset`
    repeats its training, including any model selection, on a subset of the rows.
    """
    held_out = None
    if not solved.is_designed_set(task):
        folds = build_stratified_folds(task, seed=derive_seed(seed, "held out"))
        cumulative_row_counts = np.cumsum([len(fold.test) for fold in folds])
        fold_count = 1 + np.searchsorted(cumulative_row_counts, MIN_HELD_OUT_ROW_COUNT)

        def predict_fold(fold: Fold) -> np.ndarray:
            return train_on_subset(task.subset(fold.train))(task.encoded[fold.test])

        held_out = cross_validate_outputs(task, predict_fold, folds[:fold_count])
    is_solved = solved.is_task_solved(task, criterion_met, respond(task.encoded), held_out)
    return is_solved, solved.compute_held_out_accuracy(task, held_out)
