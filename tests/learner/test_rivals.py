"""The exemplar, prototype and ALCOVE learners, against their equations in plain numpy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cogsim
from cogsim.core.errors import CogsimError
from cogsim.core.space import InputSpace
from cogsim.learner import LEARNERS, NumpyLearner
from oracles import rivals as oracle

RIVALS = ["exemplar", "prototype", "alcove"]
SIMILARITY_SETTINGS = {
    (1, 1): {},
    (2, 1): {"distance": "euclidean"},
    (1, 2): {"similarity": "gaussian"},
    (2, 2): {"distance": "euclidean", "similarity": "gaussian"},
}
LEARNER_SETTINGS = {
    "exemplar": {"background": 0.1},
    "prototype": {},
    "alcove": {"learning_rate": 0.2, "attention_rate": 0.05},
}


def build_cluster_task(row_count=90, cluster_sd=1.0):
    labels = np.arange(row_count) % 3
    X = np.random.default_rng(0).normal(np.array([[0, 0], [6, 0], [0, 6]])[labels], cluster_sd)
    return cogsim.Task.from_arrays(X * [1, 1000], np.array(list("abc"))[labels])


CLUSTER_TASK = build_cluster_task()


@pytest.mark.parametrize("name", RIVALS)
@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 999), form=st.sampled_from(list(SIMILARITY_SETTINGS)), c=st.floats(0.5, 8)
)
def test_trial_evidence_matches_oracle(name, seed, form, c):
    rng = np.random.default_rng(seed)
    stimuli, labels = rng.integers(0, 3, (20, 2)), rng.integers(-1, 3, 20)
    learner = LEARNERS[name](
        sensitivity=c, column_weights=(3, 1), **SIMILARITY_SETTINGS[form], **LEARNER_SETTINGS[name]
    )
    actual = learner.evidence_by_trial(
        learner.sequence(InputSpace.box(0, 2, 2), stimuli / 2, labels, 3)
    )
    attention, (r, q) = np.array([0.75, 0.25]), form
    expected = getattr(oracle, f"compute_{name}_evidence")(
        stimuli / 2, labels, 3, attention, c=c, r=r, q=q, **LEARNER_SETTINGS[name]
    )
    np.testing.assert_allclose(actual, expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("name", RIVALS)
def test_grown_model_evidence_matches_oracle(name):
    task = CLUSTER_TASK.subset(slice(20))
    learner_settings = {"sensitivity": 4, "response_scaling": 2, **LEARNER_SETTINGS[name]}
    model = cogsim.grow(task, learner=name, environment=np.eye(20), **learner_settings).network
    X = CLUSTER_TASK.inputs[:30]
    unit_box = (X - task.space.low) / (task.space.high - task.space.low)
    labels = np.concatenate([task.answers, np.full(10, -1)])
    evidence = getattr(oracle, f"compute_{name}_evidence")(
        unit_box, labels, 3, np.full(2, 0.5), c=4, **LEARNER_SETTINGS[name]
    )[20:]
    odds = np.exp(2 * evidence)
    np.testing.assert_allclose(model.evidence(X[20:]), odds / odds.sum(1)[:, None], atol=1e-5)


@pytest.mark.parametrize("name", RIVALS)
@pytest.mark.parametrize("form", SIMILARITY_SETTINGS)
def test_gradient_matches_finite_differences(name, form):
    learner_settings = {"sensitivity": 5, **SIMILARITY_SETTINGS[form], **LEARNER_SETTINGS[name]}
    model = cogsim.grow(CLUSTER_TASK.subset(slice(12)), learner=name, **learner_settings).network
    X = np.random.default_rng(1).normal(size=(5, 2))
    np.testing.assert_allclose(model.gradient(X), NumpyLearner.gradient(model, X), atol=1e-6)


@pytest.mark.parametrize("name", RIVALS)
def test_learner_solves_table_saves_and_generates(name, tmp_path):
    subject = cogsim.grow(CLUSTER_TASK, seed=1, learner=name)
    assert subject.solved and subject.held_out_accuracy > 0.95
    subject.network.save(tmp_path / "model.npz")
    model = cogsim.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(model(CLUSTER_TASK.inputs), subject.network(CLUSTER_TASK.inputs))
    assert np.mean(cogsim.generate(model, "b", n=40, seed=1, steps=20).x[:, 0] > 3) > 0.85


def test_level_change_has_same_distance_as_full_numeric_range():
    frame = pd.DataFrame({"size": [0, 10, 0, 0], "colour": ["red", "red", "blue", "green"]})
    task = cogsim.Task.from_arrays(frame, list("abcd"))
    model = cogsim.grow(task, learner="exemplar", sensitivity=2).network
    odds = np.exp([0, -1, -1, -1])
    np.testing.assert_allclose(model.evidence(frame[:1])[0], odds / odds.sum(), atol=1e-6)


def test_selected_sensitivity_does_not_memorize_overlapping_categories():
    task = build_cluster_task(300, cluster_sd=4)
    model = cogsim.grow(task, learner="exemplar").network
    assert 0.55 < np.mean(model.classify(task.inputs) == task.labels) < 0.8


@pytest.mark.parametrize("name", ["exemplar", "alcove"])
def test_max_items_sample_keeps_rare_category(name):
    task = CLUSTER_TASK.subset(np.flatnonzero((CLUSTER_TASK.answers < 2) | (np.arange(90) == 2)))
    model = cogsim.grow(task, learner=name, max_items=10).network
    assert len(model.learnt["items"]) == 10
    assert model.classify(CLUSTER_TASK.inputs[2]).item() == "c"


@pytest.mark.parametrize("name", RIVALS)
def test_total_item_loss_gives_uniform_evidence_and_allows_retraining(name):
    empty = cogsim.lesion(cogsim.grow(CLUSTER_TASK, learner=name).network, "unit-loss", 1)
    np.testing.assert_allclose(empty.evidence(CLUSTER_TASK.inputs), 1 / 3, atol=1e-6)
    assert not empty.gradient(CLUSTER_TASK.encoded.astype(float)).any()
    retrained = cogsim.grow(CLUSTER_TASK, learner=name, start=empty).network
    assert np.mean(retrained.classify(CLUSTER_TASK.inputs) == CLUSTER_TASK.labels) > 0.95


def test_alcove_stays_finite_when_it_diverges():
    learner = LEARNERS["alcove"](sensitivity=0.1, learning_rate=10, attention_rate=100)
    labels = np.tile(CLUSTER_TASK.answers, 10)
    sequence = learner.sequence(
        CLUSTER_TASK.space, np.tile(CLUSTER_TASK.encoded / 4.0, (10, 1)), labels, 3
    )
    actual = learner.evidence_by_trial(sequence)
    assert np.isfinite(actual).all()


def test_invalid_input_is_rejected():
    real_valued_task = cogsim.Task.from_arrays([[0], [1], [2]], [0.1, 0.5, 0.7], real=True)
    with pytest.raises(CogsimError, match="has real-valued targets"):
        cogsim.grow(real_valued_task, learner="exemplar")
    with pytest.raises(CogsimError, match="a weight for each of the 2 columns"):
        cogsim.grow(CLUSTER_TASK, learner="alcove", column_weights=[1])
    model = cogsim.grow(CLUSTER_TASK, learner="prototype").network
    with pytest.raises(CogsimError, match="do not fit one another"):
        model.replace(counts=np.ones(9)).classify([[0, 0]])


def test_repeated_stimulus_maps_to_same_item():
    stimuli, labels = np.array([[0.0], [1], [0]]), np.array([0, 1, 0])
    prepared = LEARNERS["exemplar"]().sequence(InputSpace.box(0, 1, 1), stimuli, labels, 2)
    assert prepared.trials.item_indices.tolist() == [0, 1, 0]
