"""Model selection regularises noisy tables, and still fits hard noiseless ones exactly."""

import pickle
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.datasets import load_iris, make_classification

import cogsim
from cogsim import Task, grow
from cogsim.analysis import methods
from cogsim.analysis.regimes import describe_training_regimes
from cogsim.core.components import PrincipalComponents
from cogsim.learner.selection import selector
from cogsim.learner.selection.image_components import (
    project_network_onto_components,
    project_task_onto_components,
)
from cogsim.learner.selection.training import (
    compute_class_balance_weights,
    estimate_input_noise_scale,
)
from oracles.shepard import SHEPARD_CATEGORIES, build_shepard_table


def sample_overlapping_gaussians(row_count, positive_fraction=0.5, separation=2.0, seed=0):
    """Sample two Gaussians `separation` sds apart, for which the optimal accuracy is known."""
    rng = np.random.default_rng(seed)
    y = rng.random(row_count) < positive_fraction
    return rng.normal(size=(row_count, 4)) + y[:, None] * separation / 2, y


def compute_accuracy(subject, X, y):
    return np.mean(subject.network.classify(X) == y)


def test_overlapping_categories_reach_near_optimal_accuracy():
    task = Task.from_arrays(*sample_overlapping_gaussians(400))
    test_data = sample_overlapping_gaussians(5000, seed=1)
    subjects = [grow(task, seed) for seed in range(10)]
    assert {(s.solved, s.ending) for s in subjects} == {(True, "held-out error")}
    assert np.mean([compute_accuracy(s, *test_data) for s in subjects]) > norm.cdf(1) - 0.02
    assert np.mean([s.held_out_accuracy for s in subjects]) == pytest.approx(norm.cdf(1), abs=0.04)
    assert compute_accuracy(grow(task, stop="victory"), *test_data) < norm.cdf(1) - 0.03


def test_large_table_uses_single_training_run():
    subject = grow(Task.from_arrays(*sample_overlapping_gaussians(12_000)))
    assert subject.solved
    assert subject.held_out_accuracy == pytest.approx(norm.cdf(1), abs=0.03)
    assert len(subject.stages) == subject.network.n_hidden + 1


def test_large_table_recruits_more_units_than_its_sample():
    X = np.random.default_rng(0).normal(size=(16_000, 12))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3] * X[:, 4] > 0
    subject = grow(Task.from_arrays(X[:12_000], y[:12_000]))
    assert subject.network.n_hidden > subject.selection.recruit_count
    test_accuracy = compute_accuracy(subject, X[12_000:], y[12_000:])
    assert test_accuracy > subject.selection.held_out_accuracy + 0.02
    assert subject.held_out_accuracy == pytest.approx(test_accuracy, abs=0.03)


def test_accuracy_is_independent_of_row_order():
    rng = np.random.default_rng(0)
    y = np.arange(10_000) % 2
    X, order = rng.normal(size=(10_000, 4)) + y[:, None], rng.permutation(10_000)
    for rows in slice(None), order:
        subject = grow(Task.from_arrays(X[rows], y[rows]))
        assert subject.solved
        assert subject.held_out_accuracy == pytest.approx(norm.cdf(1), abs=0.03)


@pytest.mark.parametrize("stop", ["auto", "held-out", "victory", "cessation"])
def test_repeated_noise_is_not_solved(stop):
    X, y = sample_overlapping_gaussians(150, separation=0)
    subject = grow(Task.from_arrays(np.tile(X, (3, 1)), np.tile(y, 3)), stop=stop)
    assert not subject.solved
    assert subject.held_out_accuracy == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("stop", ["auto", "cessation"])
def test_cessation_at_chance_is_not_solved(stop):
    stimuli = list(product([0, 1], repeat=3))
    subject = grow(Task.from_arrays(stimuli * 2, ["a"] * 8 + ["b"] * 8), stop=stop)
    assert (subject.solved, subject.ending) == (False, "cessation")


def test_distant_rare_categories_remain_separable():
    rng = np.random.default_rng(0)
    sizes = {"bicycle": 200, "moped": 200, "car": 9, "lorry": 9}
    kg = np.repeat([12, 30, 1200, 15_000], list(sizes.values())) * rng.lognormal(0, 0.2, 418)
    X, y = np.column_stack([kg, rng.normal(size=418)]), np.repeat(list(sizes), list(sizes.values()))
    task = Task.from_arrays(X, y)
    for seed in range(3):
        subject = grow(task, seed)
        assert min(compute_accuracy(subject, X[y == kind], y[y == kind]) for kind in sizes) > 0.85


def test_skewed_feature_does_not_reduce_accuracy():
    rng = np.random.default_rng(0)
    y = rng.random(3300) < 0.5
    X = np.column_stack([np.exp(rng.normal(size=3300) + 2 * y), rng.normal(size=3300)])
    subject = grow(Task.from_arrays(X[:300], y[:300]))
    assert compute_accuracy(subject, X[300:], y[300:]) > norm.cdf(1) - 0.04


@pytest.mark.parametrize("kind", SHEPARD_CATEGORIES)
def test_shepard_types_are_memorized(kind):
    table = build_shepard_table(kind)
    subject = grow(Task.from_table(table, table.columns[-1]))
    assert (subject.solved, subject.regime, subject.ending) == (True, "whole", "victory")


def test_small_continuous_sample_is_regularized():
    assert (
        grow(Task.from_arrays(*sample_overlapping_gaussians(60, separation=3))).regime == "careful"
    )


def test_small_factorial_design_exceptions_are_learned():
    X = np.array(list(product(range(4), repeat=3)))
    y = (X[:, 0] > 1) ^ np.isin(np.arange(64), [5, 26, 41, 58])
    assert compute_accuracy(grow(Task.from_arrays(X, y)), X, y) == 1


def test_explicit_setting_applies_to_every_configuration():
    task = Task.from_arrays(*sample_overlapping_gaussians(150))
    subject = grow(task, output_decay=0.5, pool=4)
    evaluated_settings = [score.configuration.learner for score in subject.selection.scores]
    assert {(settings.output_decay, settings.pool) for settings in evaluated_settings} == {(0.5, 4)}
    assert len({settings.candidate_decay for settings in evaluated_settings}) == 4
    assert (subject.regime, subject.settings.output_decay) == ("careful", 0.5)
    (selected_row,) = (row for row in subject.selection.summary() if row["chosen"])
    assert selected_row["error"] == min(row["error"] for row in subject.selection.summary())
    assert selected_row["recruits"] == subject.network.n_hidden


def test_pickled_task_retains_selection(monkeypatch):
    task = Task.from_arrays(*sample_overlapping_gaussians(150))
    subject = grow(task, pool=4)
    monkeypatch.delattr(selector, "_select_best_configuration")
    regrown = grow(pickle.loads(pickle.dumps(task)), pool=4)
    assert (regrown.network.weights == subject.network.weights).all()


def test_regularization_improves_accuracy_on_wide_table():
    X, y = make_classification(3200, 40, n_informative=12, n_redundant=15, random_state=1)
    task = Task.from_arrays(X[:200], y[:200])
    default, plain = (
        np.mean(
            [compute_accuracy(grow(task, seed, stop=stop), X[200:], y[200:]) for seed in range(4)]
        )
        for stop in ("auto", "victory")
    )
    assert default > plain + 0.03


def test_rare_category_has_sufficient_recall():
    subject = grow(Task.from_arrays(*sample_overlapping_gaussians(2000, positive_fraction=0.03)))
    X, y = sample_overlapping_gaussians(20_000, positive_fraction=0.03, seed=1)
    assert subject.solved
    # The rule with the fewest errors would find only 23% of them.
    assert compute_accuracy(subject, X[y], y[y]) > 0.28
    assert compute_accuracy(subject, X, y) > 0.95


@pytest.mark.parametrize("rare", [0.5, 0.1])
def test_unlearnable_table_is_not_solved(rare):
    """The check is a significance test, so about 2% of the tables are false positives."""
    tasks = (
        Task.from_arrays(*sample_overlapping_gaussians(200, rare, 0, seed)) for seed in range(20)
    )
    assert sum(grow(task).solved for task in tasks) <= 1


@pytest.mark.parametrize("name", ["two-spirals", "parity"])
def test_hard_noiseless_tasks_are_fitted_exactly(name):
    builtin_task = cogsim.tasks.make(name, **({"n": 6} if name == "parity" else {}))
    subject = grow(Task.from_arrays(builtin_task.inputs, builtin_task.labels), seed=1)
    assert (subject.solved, subject.ending) == (True, "victory")
    assert compute_accuracy(subject, builtin_task.inputs, builtin_task.labels) == 1


def test_continuous_xor_is_solved():
    builtin_task = cogsim.tasks.xor()
    subject = grow(Task.from_arrays(builtin_task.inputs, builtin_task.labels))
    assert subject.solved
    assert compute_accuracy(subject, builtin_task.inputs, builtin_task.labels) > 0.95


def test_subject_stopped_by_recruit_limit_is_not_solved():
    X = np.random.default_rng(0).normal(size=(400, 2))
    task = Task.from_arrays(X, (X.prod(axis=1) > 0) ^ (np.arange(400) % 10 == 0))
    assert grow(task).solved
    subject = grow(task, max_recruits=0)
    assert (subject.solved, subject.ending) == (False, "recruit limit")


@pytest.mark.parametrize("rows", [16, 60])
def test_arbitrary_categories_of_small_table_are_memorized(rows):
    X, y = np.random.default_rng(0).normal(size=(rows, 3)), np.arange(rows) % 4
    subject = grow(Task.from_arrays(X, y))
    assert (subject.solved, compute_accuracy(subject, X, y)) == (True, 1)
    assert (subject.held_out_accuracy is None) == (rows == 16)


def test_conflicting_targets_end_in_cessation():
    stimuli = np.array(list(product([0, 1], repeat=3)))
    parity = stimuli.sum(axis=1) % 2
    y = np.concatenate([np.tile(parity, 16), np.tile(1 - parity, 4)])
    subject = grow(Task.from_arrays(np.tile(stimuli, (20, 1)), y))
    assert (subject.solved, subject.ending) == (True, "cessation")
    assert subject.network.evidence(stimuli)[range(8), parity] == pytest.approx(0.8, abs=0.05)


@pytest.mark.filterwarnings("ignore:.*has 9999 in row")
def test_single_outlier_does_not_reduce_accuracy():
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = X.prod(axis=1) > 0
    X[0, 0] = 9999
    assert compute_accuracy(grow(Task.from_arrays(X, y)), X, y) > 0.93


def test_noisy_real_values_are_not_overfitted():
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, size=(300, 1))
    subject = grow(Task.from_arrays(x, np.sin(x) + rng.normal(0, 0.4, x.shape), real=True))
    assert subject.solved
    assert np.std(subject.network(x) - np.sin(x)) < 0.15


def test_seed_determines_subject_and_explicit_settings_are_preserved():
    first, second = (grow(Task.from_arrays(*load_iris(return_X_y=True)), 3) for _ in range(2))
    assert (first.network.weights == second.network.weights).all()
    assert grow(first.task, candidate_decay=0.5).settings.candidate_decay == 0.5
    assert grow(first.task, output="asymmetric-sigmoid").solved
    resumed = grow(first.task, start=first.stages[0])
    assert (resumed.solved, resumed.held_out_accuracy) == (True, None)


def test_run_records_effective_subject_settings(tmp_path):
    tables = {
        "iris": load_iris(as_frame=True).frame,
        "six": build_shepard_table("VI", ("no", "yes")),
    }
    tasks = [cogsim.Task.from_table(t, t.columns[-1], name=name) for name, t in tables.items()]
    tasks[1] = replace(tasks[1], learner={"stop": "auto", "max_recruits": 40})
    spec = {"tasks": tasks, "subjects": 1, "lesions": {}, "measures": ["accuracy"]}
    results = cogsim.run(spec, tmp_path, jobs=1, report=False)
    for name, regime in ("iris", "careful"), ("six", "whole"):
        subject, (recorded,) = results.subject(name, 1), results.spec["regimes"][name]
        assert subject.regime == recorded["name"] == regime
        for key in set(recorded) - {"name", "input_noise", "selection"}:
            assert getattr(subject.settings, key) == recorded[key]
    text = methods.describe_subjects(results)
    assert "On iris it was trained with weight decay" in text and "5-fold cross-validation" in text
    for configuration in results.subject("iris", 1).selection.summary():
        assert f"{configuration['error']:g} with" in text
    assert "On six it was trained on every row" in text and "up to 25" not in text
    assert "max_recruits = 40" in text and "max_recruits = 25" not in text


def test_methods_text_omits_unrecorded_cross_validation():
    configuration = {
        "name": "careful",
        "max_recruits": 50,
        "candidate_decay": 0.05,
        "output_decay": 0.1,
    }
    text = describe_training_regimes(
        {"learner": {"max_recruits": 25}, "regimes": {"birds": [configuration]}}
    )
    assert "candidate_decay = 0.05" in text
    assert "cross-validation" not in text


def test_builtin_task_with_fixed_stop_rule_has_no_selector():
    assert selector.get_configuration_selector(cogsim.tasks.xor(), "victory") is None


def test_class_balance_weights_favor_rare_category():
    task = Task.from_arrays(np.arange(66)[:, None], [0] * 64 + [1] * 2)
    assert compute_class_balance_weights(task)[[0, -1]].round(2).tolist() == [0.95, 2.68]


def test_input_noise_scale_is_nearest_neighbor_distance():
    task = Task.from_arrays([[0], [1], [2], [3]], list("aabb"))
    assert round(estimate_input_noise_scale(task), 2) == 0.89


def test_projected_task_has_one_input_per_component():
    task = project_task_onto_components(
        cogsim.tasks.digits(), PrincipalComponents(np.eye(64)[:5], 1.0)
    )
    assert task.inputs.shape == (1797, 5)


def test_network_projection_appends_missing_directions():
    network = grow(cogsim.tasks.xor()).network
    _, components = project_network_onto_components(
        network, PrincipalComponents(np.eye(2)[:1], 1.0)
    )
    assert components.axes.shape == (2, 2)
