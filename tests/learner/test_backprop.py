"""Backpropagation, against numpy, finite differences and scikit-learn."""

import os
import pickle
import platform
import subprocess
import sys
from dataclasses import replace
from hashlib import sha256

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import cogsim
from cogsim.core.coding import Coding
from cogsim.core.space import InputSpace
from cogsim.learner import Backprop
from cogsim.learner.backprop.trainer import (
    BackpropTrainer,
    compute_connection_mask,
    initialize_layered_network,
)
from oracles import backprop as plain
from oracles import cascade as oracle

XOR = cogsim.tasks.xor()


def grow_backprop(task=XOR, seed=1, **keywords):
    return cogsim.grow(task, seed, learner="backprop", **keywords)


def compute_mean_loss(network, weights, task, counts):
    """Return the float64 loss of `network` with `weights`, with patterns weighted by `counts`."""

    class Float64Network:
        activity_row_count = network.activity_row_count
        first, kinds, coding = network.first, network.kinds, network.coding

    Float64Network.weights = weights
    outputs = oracle.compute_network_outputs(Float64Network, task.encoded)
    targets = task.targets.astype(float)
    if task.categories:
        losses = -(0.5 + targets) * np.log(0.5 + outputs) - (0.5 - targets) * np.log(0.5 - outputs)
    else:
        losses = (outputs - targets) ** 2 / 2
    return counts @ losses.sum(axis=1) / counts.sum()


def compute_numerical_gradient(network, weights, task, counts):
    gradient = np.zeros(weights.shape)
    for index in zip(*compute_connection_mask(network).nonzero(), strict=True):
        step = np.zeros(weights.shape)
        step[index] = 1e-6
        above, below = (
            compute_mean_loss(network, weights + offset, task, counts) for offset in (step, -step)
        )
        gradient[index] = (above - below) / 2e-6
    return gradient


def build_random_task(rng, pattern_count, category_count):
    X, space = rng.uniform(-1, 1, (pattern_count, 3)), InputSpace.box(-1, 1, 3)
    if not category_count:
        coding = Coding(shift=(0, 0), scale=(1, 1))
        return cogsim.Task("real", X, rng.normal(size=(pattern_count, 2)), space, coding)
    coding = Coding.of(range(category_count))
    targets = coding.vectors[rng.integers(category_count, size=pattern_count)]
    return cogsim.Task("random", X, targets, space, coding)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    patterns=st.sampled_from([1, 15, 70, 300]),
    categories=st.sampled_from([0, 2, 3]),
    hidden=st.integers(1, 7),
    layers=st.integers(1, 2),
)
def test_gradient_matches_finite_differences(patterns, categories, hidden, layers):
    rng = np.random.default_rng(patterns + hidden)
    task, counts = build_random_task(rng, patterns, categories), rng.integers(1, 4, patterns)
    learner = Backprop(
        hidden=hidden, layers=layers, optimiser="momentum", learning_rate=1, stop="never"
    )
    start = initialize_layered_network(task, learner, "sigmoid" if categories else "linear", seed=1)
    trainer = BackpropTrainer(task, learner, start, counts[None])
    trainer.run_epochs(1)
    expected = compute_numerical_gradient(start, start.weights.astype(float), task, counts)
    assert np.abs(expected).max() > 1e-3
    np.testing.assert_allclose(start.weights - trainer.build_network().weights, expected, atol=1e-5)


@pytest.mark.parametrize("optimiser", ["adam", "momentum"])
def test_ten_epochs_match_reference_update_rule(optimiser):
    rng = np.random.default_rng(0)
    task, counts = build_random_task(rng, 40, 3), rng.integers(0, 3, (4, 40))
    learner = Backprop(hidden=3, optimiser=optimiser, weight_decay=0.01, stop="never")
    start = initialize_layered_network(task, learner, "sigmoid", seed=1)
    weights, mean, square = start.weights.astype(float), 0, 0
    for t in range(1, 11):
        slope = (
            compute_numerical_gradient(start, weights, task, counts[min(t, 4) - 1]) + 0.01 * weights
        )
        if optimiser == "adam":
            mean, square = 0.9 * mean + 0.1 * slope, 0.999 * square + 0.001 * slope**2
            weights -= 0.03 * mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 1e-8)
        else:
            mean = 0.9 * mean + slope
            weights -= 0.03 * mean
    subject = cogsim.grow(
        task, learner=learner, start=start, environment=counts, max_output_epochs=10
    )
    np.testing.assert_allclose(subject.network.weights, weights, atol=1e-4)


def test_incrementally_added_patterns_match_numpy_oracle():
    task = build_random_task(np.random.default_rng(0), 40, 3)
    learner = Backprop(hidden=4, stop="never")
    start, environment = initialize_layered_network(task, learner, "sigmoid", seed=1), np.tri(40)
    expected = plain.train_and_predict(start, task, environment)
    trainer = BackpropTrainer(task, learner, start, environment)
    actual = trainer.respond_at_row_epochs(task.encoded[:3], np.full(3, 40))
    np.testing.assert_allclose(actual, expected[:3], atol=1e-4)


def test_layer_connects_only_to_previous_layer():
    network = grow_backprop(hidden=3, layers=2).network
    sender_indices = [np.flatnonzero(row).tolist() for row in network.weights]
    assert sender_indices == [[0, 1, 2]] * 3 + [[0, 3, 4, 5]] * 3 + [[0, 6, 7, 8]]


def test_network_at_epoch_equals_network_stopped_at_that_epoch():
    subject = grow_backprop()
    assert subject.solved and subject.ending == "victory" and subject.recruited is None
    epochs = [40, 3, subject.epochs, 41, 1]
    stopped = [grow_backprop(max_output_epochs=epoch).network for epoch in epochs]
    for subject_copy in subject, pickle.loads(pickle.dumps(subject)):
        for epoch, network in zip(epochs, stopped, strict=True):
            assert (subject_copy.after(epoch).weights == network.weights).all()
    assert (cogsim.probe(subject, XOR.inputs, epochs) == [f(XOR.inputs) for f in stopped]).all()
    error = np.square(stopped[0](XOR.inputs) - XOR.targets).sum()
    assert subject.history["error"][40] == pytest.approx(error, rel=1e-4)
    assert len(subject.stages) == 9 and subject.stages[-1] is subject.network


def test_saved_network_loads_and_generates(tmp_path):
    grow_backprop().network.save(tmp_path / "net.npz")
    examples = cogsim.generate(cogsim.load(tmp_path / "net.npz"), "positive", 500).x
    assert (XOR.rule(examples) == XOR.coding.find_category_index("positive")).mean() > 0.85


@pytest.mark.parametrize("name", ["weight-noise", "unit-loss", "output-gain"])
def test_retraining_recovers_from_lesion_without_reconnecting_lost_units(name):
    damaged = cogsim.lesion(
        grow_backprop().network, name, 1 if name == "output-gain" else 0.6, seed=1
    )
    assert (damaged.classify(XOR.inputs) == XOR.labels).mean() < 0.9
    recovered = grow_backprop(start=damaged)
    assert recovered.solved and recovered.network.n_hidden == 25
    assert not recovered.network.weights[:, damaged.first :][:, ~damaged.sends].any()


def test_task_criteria_apply_but_cascade_settings_do_not():
    subject = grow_backprop(cogsim.tasks.balance_scale())
    assert subject.settings == Backprop(stop="never", max_output_epochs=300)
    assert (subject.epochs, subject.ending) == (300, "epoch limit")


def test_cessation_stops_training_on_unlearnable_task():
    unlearnable_task = replace(XOR, inputs=np.zeros((100, 2)), rule=None)
    subject = grow_backprop(unlearnable_task, stop="cessation")
    assert subject.ending == "cessation" and subject.epochs < 1000
    assert abs(subject.network([[0, 0]]).item()) < 0.01


def test_held_out_accuracy_is_unbiased():
    X, y = load_iris(return_X_y=True)
    subject = grow_backprop(cogsim.Task.from_arrays(X, y))
    reference = cross_val_score(LogisticRegression(max_iter=1000), X, y).mean()
    assert subject.solved and abs(subject.held_out_accuracy - reference) < 0.05

    # Each stimulus occurs twice, so a split by rows would leak into the test set.
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(150, 8)), (2, 1)), np.tile(rng.integers(2, size=150), 2)
    noise = grow_backprop(cogsim.Task.from_arrays(X, y))
    assert not noise.solved and noise.held_out_accuracy < 0.62


def test_small_designed_set_is_trained_without_holdout():
    subject = grow_backprop(cogsim.Task.from_arrays([[0, 0], [0, 1], [1, 0], [1, 1]], list("abba")))
    assert (subject.solved, subject.ending, subject.held_out_accuracy) == (True, "victory", None)


def test_divergence_error_names_learning_rate():
    task = build_random_task(np.random.default_rng(0), 30, 0)
    with pytest.raises(cogsim.CogsimError, match="learning_rate"):
        grow_backprop(task, optimiser="momentum", learning_rate=100)


SCRIPT = """
import hashlib, cogsim
from cogsim.learner.backprop.descent import run_backprop_epochs

cogsim.grow(cogsim.tasks.xor())
assert not run_backprop_epochs.signatures, "a cascade must not compile backpropagation"
subject = cogsim.grow(cogsim.tasks.two_spirals(), 1, learner="backprop", max_output_epochs=500)
print(hashlib.sha256(subject.network.weights.tobytes()).hexdigest())
"""


def test_narrow_simd_is_bit_identical_and_kernel_compiles_lazily():
    avx2_variables = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    cpu_variables = (
        avx2_variables
        if platform.machine() in ("x86_64", "AMD64")
        else {"NUMBA_CPU_NAME": "generic"}
    )
    process = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        env=os.environ | cpu_variables,
        capture_output=True,
        text=True,
    )
    weights = grow_backprop(cogsim.tasks.two_spirals(), max_output_epochs=500).network.weights
    assert process.stdout.strip() == sha256(weights.tobytes()).hexdigest(), process.stderr


def test_stages_are_first_epoch_and_eighths_of_training():
    subject = grow_backprop(seed=0, max_output_epochs=16)
    assert subject.stage_epochs == [1, 2, 4, 6, 8, 10, 12, 14, 16]
