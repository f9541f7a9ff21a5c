"""Early stopping for any learner that trains in epochs."""

from collections.abc import Callable

import numpy as np

from cogsim.core.seeds import derive_seed
from cogsim.core.task import Task
from cogsim.cross_validation.folds import build_stratified_folds
from cogsim.learner.model import LearntModel

VALIDATION_INTERVAL = 5
"""The number of epochs between two evaluations on the validation rows."""


def select_epoch_count(
    task: Task,
    seed: int,
    start_training: Callable[[Task], Callable[[int], LearntModel]],
    *,
    max_epochs: int,
    timeout_epochs: int,
    min_improvement_fraction: float,
) -> int:
    """Return the epoch count that minimises the error on a held-out fifth of `task`.

    `start_training(training_task)` returns a function from an epoch count to the model, which is
    called with ascending counts. The search stops once the error has not fallen by
    `min_improvement_fraction` for `timeout_epochs`.
    """
    folds = build_stratified_folds(task, seed=derive_seed(seed, "validation"))
    if not folds:  # Each category has a single stimulus, so none can be held out.
        return max_epochs
    validation = task.subset(folds[0].test)
    train_until = start_training(task.subset(folds[0].train))
    epoch, best_epoch, best_error = 0, 0, np.inf
    while epoch < min(max_epochs, best_epoch + timeout_epochs):
        epoch = min(epoch + VALIDATION_INTERVAL, max_epochs)
        outputs = train_until(epoch).respond(validation.encoded)
        error = np.square(outputs - validation.targets, dtype=float).sum()
        if error < (1 - min_improvement_fraction) * best_error:
            best_epoch, best_error = epoch, error
    return best_epoch
