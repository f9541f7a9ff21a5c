"""Folds hold out whole stimuli, and samples are random."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from cogsim import Task
from cogsim.cross_validation.folds import (
    build_stratified_folds,
    compute_holdout_group_ids,
    compute_stimulus_ids,
    cross_validate_outputs,
    sample_stratified_rows,
)


def get_stimulus_set(task, row_indices):
    return set(map(tuple, task.inputs[row_indices]))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 10_000), st.integers(4, 80), st.integers(2, 4))
def test_folds_keep_repeats_together_and_ignore_row_order(seed, row_count, category_count):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(6, size=(row_count, 2)), np.arange(row_count) % category_count
    order = rng.permutation(row_count)
    task = Task.from_arrays(X, y)
    shuffled = task.subset(order)
    folds = build_stratified_folds(task)
    for fold, shuffled_fold in zip(folds, build_stratified_folds(shuffled), strict=True):
        assert not get_stimulus_set(task, fold.train) & get_stimulus_set(task, fold.test)
        assert sorted([*fold.train, *fold.test]) == list(range(row_count))
        assert get_stimulus_set(task, fold.test) == get_stimulus_set(shuffled, shuffled_fold.test)
    test_rows = [row for fold in folds for row in fold.test]
    assert len(test_rows) == len(set(test_rows))


def test_folds_are_stratified_and_never_hold_out_singleton_category():
    y = np.repeat(["common", "rare", "single"], [50, 5, 2])
    task = Task.from_arrays(np.random.default_rng(0).normal(size=(57, 2)), y).subset(slice(56))
    counts = [
        np.bincount(task.answers[test], minlength=3) for _, test in build_stratified_folds(task)
    ]
    assert np.array_equal(counts, [[10, 1, 0]] * 5)
    assert build_stratified_folds(task.subset([0, 50, 55])) == []


def test_row_sample_is_not_periodic():
    X = np.random.default_rng(0).normal(size=(6000, 1))
    rows = sample_stratified_rows(Task.from_arrays(X, X[:, 0], real=True), 1000)
    assert len(set(rows)) == 1000
    assert np.bincount(rows % 6).min() > 130


def test_equal_rows_have_equal_ids():
    assert compute_stimulus_ids(np.array([[0.0, 1], [0, 0], [0, 1]])).tolist() == [1, 0, 1]
    task = Task.from_arrays([[1], [2], [1]], list("aba"))
    assert compute_holdout_group_ids(task).tolist() == [1, 0, 1]


def test_fold_count_is_limited_by_stimuli_per_category():
    task = Task.from_arrays([[1], [1], [2], [3], [4], [4]], list("aaabbb"))
    test_rows = sorted(fold.test.tolist() for fold in build_stratified_folds(task))
    assert test_rows == [[0, 1, 3], [2, 4, 5]]


def test_row_sample_keeps_all_rows_of_rare_category():
    task = Task.from_arrays(np.arange(1000.0)[:, None], np.arange(1000) < 10)
    assert np.bincount(task.answers[sample_stratified_rows(task, 100)]).tolist() == [99, 10]


def test_cross_validation_returns_output_for_every_row():
    task = Task.from_arrays([[1], [2], [3], [4]], list("aabb"))
    assert cross_validate_outputs(task, lambda fold: task.encoded[fold.test]).outputs.shape == (
        4,
        1,
    )
