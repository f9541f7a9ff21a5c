"""A task is solved by meeting the criterion on a designed set, or else by held-out accuracy."""

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsRegressor

from cogsim import Task
from cogsim.cross_validation.folds import HeldOutOutputs, cross_validate_outputs
from cogsim.cross_validation.solved import (
    compute_held_out_accuracy,
    has_conflicting_targets,
    is_better_than_chance,
    is_designed_set,
    is_task_solved,
)


def cross_validate_nearest_neighbor(task):
    def predict_fold(fold):
        model = KNeighborsRegressor(1).fit(task.encoded[fold.train], task.targets[fold.train])
        return model.predict(task.encoded[fold.test])

    return cross_validate_outputs(task, predict_fold)


def test_memorizing_repeated_noise_is_not_solved():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(150, 2)), 10, axis=0)
    noise_task = Task.from_arrays(X, np.repeat(rng.integers(2, size=150), 10))
    held_out = cross_validate_nearest_neighbor(noise_task)
    assert compute_held_out_accuracy(noise_task, held_out) == pytest.approx(0.5, abs=0.1)
    assert not is_task_solved(noise_task, True, noise_task.targets, held_out)
    rule_task = Task.from_arrays(X, X[:, 0] > 0)
    assert is_task_solved(
        rule_task, False, rule_task.targets, cross_validate_nearest_neighbor(rule_task)
    )


@pytest.mark.parametrize("criterion_met", [True, False])
def test_designed_set_is_solved_when_criterion_is_met(criterion_met):
    task = Task.from_arrays([[0, 0], [0, 1], [1, 0], [1, 1]] * 30, [0, 1, 1, 0] * 30)
    assert is_task_solved(task, criterion_met, task.targets, None) is criterion_met


@pytest.mark.parametrize(("validity", "expected"), [(0.5, False), (0.8, True)])
def test_probabilistic_feedback_is_solved_only_above_chance(validity, expected):
    rng = np.random.default_rng(0)
    x = np.arange(400) % 8
    task = Task.from_arrays(x[:, None], (x % 2 == 0) == (rng.random(400) < validity))
    frequencies = np.array([task.targets[x == stimulus].mean(axis=0) for stimulus in x])
    assert is_task_solved(task, False, frequencies, None) is expected


def test_designed_set_counts_distinct_stimuli():
    assert is_designed_set(Task.from_arrays([[0], [1]] * 100, ["a", "b"] * 100))


def test_stimulus_in_two_categories_has_conflicting_targets():
    assert has_conflicting_targets(Task.from_arrays([[0], [1], [1]], ["a", "a", "b"]))


def test_large_table_is_solved_only_by_held_out_outputs():
    task = Task.from_arrays(np.arange(100.0)[:, None], np.arange(100) > 50)
    correlated = HeldOutOutputs(np.arange(100), task.encoded)
    constant = HeldOutOutputs(np.arange(100), np.zeros((100, 1)))
    assert is_better_than_chance(task, correlated)
    assert is_task_solved(task, False, task.encoded, correlated)
    assert not is_task_solved(task, True, task.targets, constant)


def test_held_out_accuracy_uses_only_held_out_rows():
    task = Task.from_arrays([[1], [2], [3], [4]], list("aabb"))
    held_out = HeldOutOutputs(np.array([0, 3]), np.array([[0.4], [0.4]]))
    assert compute_held_out_accuracy(task, held_out) == 0.5
