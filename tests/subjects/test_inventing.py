"""One-class learning, added categories and invented categories."""

import numpy as np
import pandas as pd
import pytest

import cogsim
from cogsim.core.errors import CogsimError
from cogsim.core.space import InputSpace
from cogsim.generator import ShortChain
from cogsim.subjects.inventing import build_invention_task, center_input_space

CLUSTER_CENTERS = {"low": (1, 1), "right": (5, 1), "top": (1, 5), "far": (8, 8)}


def sample_cluster(cluster_name):
    noise = np.random.default_rng(len(cluster_name)).normal(0, 0.3, (30, 2))
    return pd.DataFrame((CLUSTER_CENTERS[cluster_name] + noise).round(2), columns=["x", "y"])


def build_cluster_task(*cluster_names, **options):
    rows = pd.concat([sample_cluster(name) for name in cluster_names])
    return cogsim.Task.from_arrays(rows, np.repeat(cluster_names, 30), **options)


def test_single_category_examples_lie_near_members():
    subject = cogsim.learn_category(sample_cluster("top"), "top", ranges={"x": (0, 9), "y": (0, 9)})
    x = cogsim.generate(subject.network, "top", 200).x
    assert np.mean(np.hypot(*(x - CLUSTER_CENTERS["top"]).T) < 1.5) > 0.9


@pytest.mark.parametrize("known", [("low", "right"), ("low", "right", "top")])
@pytest.mark.parametrize("learner", ["cascade", "exemplar"])
def test_added_category_is_generated_and_existing_categories_are_retained(known, learner):
    subject = cogsim.grow(build_cluster_task(*known), seed=1, learner=learner)
    network = cogsim.add_category(subject, sample_cluster("far"), "far").network
    for name in (*known, "far"):
        assert network.classify([CLUSTER_CENTERS[name]]).tolist() == [name]
    x = cogsim.generate(network, "far", 100).x
    assert np.hypot(*(np.median(x, axis=0) - CLUSTER_CENTERS["far"])) < 1
    assert "far" not in subject.network.categories


def test_add_category_preserves_hidden_units():
    subject = cogsim.grow(cogsim.tasks.xor(), seed=1)
    old, new = subject.network, cogsim.add_category(subject, [[2, 2]], "far").network
    retained_weights = new.weights[: old.n_hidden, : old.weights.shape[1]]
    assert np.array_equal(retained_weights, old.weights[: old.n_hidden])


def test_invented_examples_are_distinct_and_avoid_known_stimuli():
    task = build_cluster_task("low", "right", "top", ranges={"x": (0, 6), "y": (0, 6)})
    x = cogsim.invent(task, n=6, seed=1).x
    assert len(np.unique(x, axis=0)) == 6
    assert np.linalg.norm(x[:, None] - task.inputs, axis=2).min(axis=1).mean() > 1.5
    assert np.array_equal(x, cogsim.invent(task, n=6, seed=1).x)


def test_invent_uses_learner_of_subject():
    task = build_cluster_task("low", "right")
    subject = cogsim.grow(task, learner="prototype")
    assert np.array_equal(cogsim.invent(subject).x, cogsim.invent(task, learner="prototype").x)


def test_short_chain_passes_sampler_contract_but_is_not_exact():
    cogsim.testing.check_sampler(ShortChain, tolerance=None)
    with pytest.raises(CogsimError, match="total variation"):
        cogsim.testing.check_sampler(ShortChain)


def test_invalid_input_error_names_cause():
    task = cogsim.Task.from_arrays([[0], [1]], ["a", "b"])
    with pytest.raises(CogsimError, match="exists already"):
        cogsim.add_category(cogsim.grow(task), [[1]], "a")
    with pytest.raises(CogsimError, match="expected a subject"):
        cogsim.add_category(cogsim.grow(task).network, [[1]], "c")
    with pytest.raises(CogsimError, match="no new example"):
        cogsim.invent(task, n=3)
    with pytest.raises(CogsimError, match="expected a DataFrame or rows"):
        cogsim.learn_category("birds.csv", "owl")


def test_invention_task_has_known_generated_and_background_rows():
    task = build_invention_task(InputSpace.box(0, 8, 2), np.ones((4, 2)), np.zeros((1, 2)))
    assert task.inputs.shape == (4 + 1 + 25, 2) and task.categories == ("known", "new")


def test_centered_space_encodes_range_from_minus_1_to_1():
    space = center_input_space(InputSpace.box(0, 8, 1))
    assert space.encode(np.array([[0.0], [6.0]])).tolist() == [[-1.0], [0.5]]
