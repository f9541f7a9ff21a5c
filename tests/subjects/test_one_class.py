"""Examples from `learn_category` have the distribution of the training members."""

import numpy as np
import pytest

import cogsim

DISTRIBUTIONS = {
    "normal": lambda rng, shape: rng.normal(170, 12, shape).round(1),
    "skewed": lambda rng, shape: 100 + rng.gamma(2, 10, shape),
    "bimodal": lambda rng, shape: rng.normal(120, 4, shape) + 60 * (rng.random(shape) < 0.4),
    "counts": lambda rng, shape: rng.poisson(5, shape),
}


def build_ranges(column_count):
    return {f"x{index + 1}": (0, 300) for index in range(column_count)}


@pytest.mark.parametrize("has_ranges", [False, True])
@pytest.mark.parametrize("shape", [(5, 1), (12, 3), (300, 1), (60, 5)], ids=str)
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_examples_match_member_mean_and_sd(distribution, shape, has_ranges):
    members = DISTRIBUTIONS[distribution](np.random.default_rng(1), shape)
    ranges = build_ranges(shape[1]) if has_ranges else None
    network = cogsim.learn_category(members, "a", seed=1, ranges=ranges).network
    examples = cogsim.generate(network, "a", 2000, seed=1).x
    assert examples.std(axis=0) == pytest.approx(members.std(axis=0), rel=0.1)
    assert (np.abs(examples.mean(axis=0) - members.mean(axis=0)) < 0.15 * members.std(axis=0)).all()


@pytest.mark.parametrize("learner", ["cascade", "prototype"])
def test_examples_match_member_covariance_after_save_and_load(learner, tmp_path):
    members = np.random.default_rng(2).multivariate_normal([170, 70], [[144, 96], [96, 100]], 80)
    subject = cogsim.learn_category(members, "a", ranges=build_ranges(2), learner=learner)
    subject.network.save(tmp_path / "network.npz")
    examples = cogsim.generate(cogsim.load(tmp_path / "network.npz"), "a", 2000).x
    assert np.cov(examples.T) == pytest.approx(np.cov(members.T), rel=0.2)


def test_two_distinct_values_do_not_spread_over_declared_range():
    members = np.array([[150.5], [150.5], [160.5]])
    network = cogsim.learn_category(members, "a", ranges=build_ranges(1)).network
    assert cogsim.generate(network, "a").x.std() == pytest.approx(members.std(), rel=0.1)


def test_few_measurements_are_not_read_as_discrete_values():
    members = np.random.default_rng(3).normal(170, 12, (10, 1))
    examples = cogsim.generate(cogsim.learn_category(members, "a").network, "a", 200).x
    assert len(np.unique(examples)) > 100


def test_subject_accepts_new_members_after_small_training_set():
    rng = np.random.default_rng(4)
    subject = cogsim.learn_category(rng.normal(170, 12, (10, 1)), "a", ranges=build_ranges(1))
    assert np.mean(subject.network.classify(rng.normal(170, 8, (500, 1))) == "a") > 0.8


def test_flat_prior_gives_background_items():
    members = np.random.default_rng(5).normal(170, 5, (40, 1))
    network = cogsim.learn_category(members, "a", ranges=build_ranges(1)).network
    examples = cogsim.generate(network, "background", prior="flat", beta=20).x
    assert np.mean(np.abs(examples - 170) > 5) > 0.95


def test_added_category_extends_prior():
    rng = np.random.default_rng(6)
    members = {"a": rng.normal(170, 12, (40, 2)), "b": rng.normal(60, 6, (40, 2))}
    subject = cogsim.learn_category(members["a"], "a", ranges=build_ranges(2))
    network = cogsim.add_category(subject, members["b"], "b").network
    for category, rows in members.items():
        examples = cogsim.generate(network, category).x
        assert examples.mean(axis=0) == pytest.approx(rows.mean(axis=0), abs=5)
        assert examples.std(axis=0) == pytest.approx(rows.std(axis=0), rel=0.25)
