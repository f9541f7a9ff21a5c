"""The kernels against the numpy oracle, over a few epochs: growth is chaotic after that."""

from dataclasses import replace

import numpy as np
import pytest

import cogsim
from cogsim.core.coding import Coding
from cogsim.core.space import InputSpace
from cogsim.learner.cascade.state import CascadeTrainer
from cogsim.learner.quickprop import randomize_weights
from cogsim.learner.units import UNITS
from oracles import cascade as oracle

EPOCHS = 6


def build_random_task(category_count, pattern_count=300):
    """Build a task that by default exceeds one chunk, and ends in a partial SIMD vector."""
    rng = np.random.default_rng(category_count)
    X, coding = rng.uniform(-1, 1, (pattern_count, 3)), Coding.of(range(category_count))
    answers = np.sin(3 * X @ rng.normal(size=(3, category_count))).argmax(axis=1)
    return cogsim.Task("blobs", X, coding.vectors[answers], InputSpace.box(-1, 1, 3), coding)


def build_input_activity(task):
    return np.vstack([np.ones(len(task.inputs)), task.encoded.T])


@pytest.mark.parametrize("category_count", [2, 3, 10])
@pytest.mark.parametrize("kind", UNITS)
def test_output_phase_matches_oracle(category_count, kind):
    task = build_random_task(category_count)
    cascade = CascadeTrainer(task, cogsim.Learner(phase_epochs=EPOCHS, output=kind), seed=1)
    connections = oracle.ReferenceQuickprop(
        cascade.connections.weights[:4, : task.coding.output_count].T
    )
    stage = cascade.run_output_phase()
    errors = oracle.train_output_weights(
        connections, build_input_activity(task), task.targets.T, EPOCHS, kind
    )[0]
    np.testing.assert_allclose(stage.output_log[:, 0], errors, rtol=1e-4)
    np.testing.assert_allclose(
        cascade.installed_units.build_network(stage).weights, connections.weights, atol=2e-3
    )


@pytest.mark.parametrize("category_count", [2, 3])
@pytest.mark.parametrize("kind", UNITS[:3])
def test_candidate_phase_matches_oracle(category_count, kind):
    task = build_random_task(category_count)
    cascade = CascadeTrainer(task, cogsim.Learner(phase_epochs=EPOCHS, units=kind), seed=1)
    outputs = oracle.ReferenceQuickprop(
        cascade.connections.weights[:4, : task.coding.output_count].T
    )
    signals = oracle.train_output_weights(
        outputs, build_input_activity(task), task.targets.T, EPOCHS
    )[1]
    randomize_weights(cascade.pool.connections, 4, 1, 1)
    pool = oracle.ReferenceQuickprop(cascade.pool.connections.weights[:4].T)
    scores, best_candidate, covariances = oracle.train_candidates(
        pool, build_input_activity(task), signals, EPOCHS, kind
    )

    cascade.run_output_phase()
    cascade.recruit_best_candidate()
    np.testing.assert_allclose(
        cascade.installed_units.weights[0, :4], pool.weights[best_candidate], rtol=0.01, atol=0.01
    )
    np.testing.assert_allclose(
        cascade.connections.weights[4, : len(covariances)], -covariances, atol=2e-3
    )
    np.testing.assert_allclose(cascade.run_output_phase().candidate_scores, scores, rtol=2e-3)


def test_source_input_gradient_matches_finite_differences():
    task = build_random_task(3)
    source = cogsim.grow(task, seed=2, max_recruits=2, phase_epochs=5).network
    settings = cogsim.Learner(phase_epochs=1, sources=[source], candidate_epsilon=1)
    cascade = CascadeTrainer(task, settings, seed=1)
    outputs = oracle.ReferenceQuickprop(cascade.connections.weights[:4, :3].T)
    signals = oracle.train_output_weights(outputs, build_input_activity(task), task.targets.T, 1)[1]
    centered_errors = (signals - signals.mean(axis=1, keepdims=True)) / np.vdot(signals, signals)

    def compute_score(weights):
        return np.abs(
            centered_errors
            @ oracle.compute_network_outputs(source, build_input_activity(task).T @ weights)
        ).sum()

    cascade.run_output_phase()
    cascade.recruit_best_candidate()
    identity, weights = np.eye(4)[:, 1:], cascade.pool.connections.weights[:4]
    perturbations = 1e-6 * np.eye(12).reshape(12, 4, 3)
    slopes = np.reshape(
        [(compute_score(identity + h) - compute_score(identity - h)) / 2e-6 for h in perturbations],
        (4, 3),
    )
    assert (weights[:, 8:11] == identity).all()
    np.testing.assert_allclose(
        (weights[:, 11:14] - identity) * 300 * 4, slopes, atol=2e-4, rtol=1e-2
    )


def test_exposure_count_equals_row_duplication():
    task, counts = build_random_task(2, 40), np.arange(40) % 3
    repeated = replace(
        task, inputs=task.inputs.repeat(counts, 0), targets=task.targets.repeat(counts, 0)
    )
    settings = {"seed": 1, "phase_epochs": 4, "max_recruits": 1}
    np.testing.assert_allclose(
        cogsim.grow(task, environment=counts, **settings).network.weights,
        cogsim.grow(repeated, **settings).network.weights,
        atol=2e-3,
    )
