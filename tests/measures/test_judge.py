import gc
import weakref
from itertools import product

import cloudpickle
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine, make_blobs, make_circles
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import cross_val_predict

import cogsim
from cogsim import CogsimError, Task
from cogsim.cross_validation.folds import build_stratified_folds
from cogsim.measures import judge as judge_module
from cogsim.measures.judge import get_table_judge, judge


def sample_power_of_ten_categories(rng, row_count):
    """Sample rows whose category is the order of magnitude of a skewed column."""
    power = rng.uniform(-1, 4, row_count)
    return np.column_stack([10**power, rng.normal(size=row_count)]), np.floor(power).astype(int) + 1


def sample_concentric_rings(rng, row_count):
    return make_circles(row_count, noise=0.1, factor=0.5, random_state=rng.integers(1000))


def sample_with_rare_category(rng, row_count):
    rare_mask = np.arange(row_count) % 40 == 0
    return rng.normal(size=(row_count, 3)) + 3 * rare_mask[:, None], rare_mask.astype(int)


def sample_thirty_categories(rng, row_count):
    centers = np.random.default_rng(0).normal(0, 3, (30, 8))
    return make_blobs(row_count, centers=centers, random_state=rng.integers(1000))


def sample_with_outlier(rng, row_count):
    X = rng.normal(size=(row_count, 3))
    y = (X[:, 0] + X[:, 1] > 0).astype(int)
    X[y.argmax(), 0] = 999
    return X, y


@pytest.mark.filterwarnings("ignore:.*has 999")
@pytest.mark.parametrize(
    "sample_table",
    [
        sample_power_of_ten_categories,
        sample_concentric_rings,
        sample_with_rare_category,
        sample_thirty_categories,
        sample_with_outlier,
    ],
)
def test_reported_accuracy_matches_accuracy_on_new_rows(sample_table):
    rng = np.random.default_rng(1)
    fitted_judge = get_table_judge(Task.from_arrays(*sample_table(rng, 400)))
    (X, y) = sample_table(rng, 4000)
    recall = balanced_accuracy_score(y, fitted_judge(X))
    assert recall > 0.93
    assert fitted_judge.accuracy.value == pytest.approx(recall, abs=0.05)


def test_accuracy_matches_sklearn_balanced_accuracy():
    X, y = load_iris(return_X_y=True)
    task = Task.from_arrays(X[30:], y[30:])
    fitted_judge = get_table_judge(task)
    answers = cross_val_predict(
        clone(fitted_judge.classifier),
        task.encoded.astype(float),
        task.answers,
        cv=build_stratified_folds(task),
    )
    assert fitted_judge.accuracy.value == pytest.approx(
        balanced_accuracy_score(task.answers, answers)
    )


def test_duplicate_noise_rows_do_not_inflate_accuracy():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 3)), np.arange(100) % 2
    fitted_judge = get_table_judge(Task.from_arrays(np.tile(X, (3, 1)), np.tile(y, 3)))
    assert fitted_judge.accuracy.value < 0.65
    assert fitted_judge.accuracy.n == pytest.approx(100)


def test_true_rule_takes_precedence():
    task = cogsim.tasks.xor()
    assert judge(task) is task.rule


@pytest.mark.parametrize(("bit_count", "row_count"), [(4, 16), (4, 9), (7, 128)])
def test_parity_table_is_judged_by_lookup(bit_count, row_count):
    X = np.array(list(product([0, 1], repeat=bit_count)))[:row_count]
    task = Task.from_arrays(X, X.sum(axis=1) % 2)
    assert (judge(task)(task.inputs) == task.answers).all()


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 2)), max_size=30))
def test_designed_stimulus_gets_modal_category_despite_rounding(trials):
    trials = [(0, 0), (5, 1), *trials]
    task = Task.from_arrays([[0.1 * x + 0.7] for x, _ in trials], [y for _, y in trials])
    answers = task.coding.get_category_names(judge(task)(task.inputs.astype(np.float32)))
    for (x, _), answer in zip(trials, answers, strict=True):
        assert trials.count((x, answer)) == max(trials.count((x, y)) for y in range(3))


def test_single_stimulus_categories_use_nearest_neighbor():
    fitted_judge = get_table_judge(Task.from_arrays([[0.1], [1.3], [2.9], [7.2]], list("abcd")))
    assert fitted_judge.accuracy is None
    assert fitted_judge(np.array([[0.3], [1.5], [4.0], [6.0]])).tolist() == [0, 1, 2, 3]


def test_rare_category_survives_subsampling():
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    X[:8] += 8
    task = Task.from_arrays(X, np.arange(len(X)) < 8)
    assert judge(task)(np.array([[8, 8], [0, 0]])).tolist() == [1, 0]


def test_judge_is_deterministic_for_any_input_shape():
    X, y = sample_concentric_rings(np.random.default_rng(0), 200)
    first, second = (judge(Task.from_arrays(X, y)) for _ in range(2))
    new = np.random.default_rng(0).uniform(-1, 1, (3, 2000, 2))
    assert np.array_equal(first(new), [second(rows) for rows in new])
    assert first(np.empty((0, 2))).shape == (0,)


def test_judge_is_cached_and_pickled_with_task(monkeypatch):
    task = Task.from_arrays(*load_iris(return_X_y=True))
    judge_reference, answers = weakref.ref(judge(task)), judge(task)(task.inputs)
    monkeypatch.delattr(judge_module, "_fit_table_judge")
    unpickled_task = cloudpickle.loads(cloudpickle.dumps(task))
    assert np.array_equal(judge(unpickled_task)(task.inputs), answers)
    del task
    gc.collect()
    assert judge_reference() is None


def test_real_valued_targets_have_no_judge():
    with pytest.raises(CogsimError, match="no categories to judge"):
        judge(Task.from_arrays([[0.1], [0.5], [0.7]], [1.5, 2.5, 4.0], real=True))


def test_linearly_separable_table_selects_logistic_regression():
    fitted_judge = get_table_judge(Task.from_arrays(*load_wine(return_X_y=True)))
    assert fitted_judge.name == "logistic regression" and fitted_judge.accuracy.value > 0.95
