"""The defaults of `generate` on tables, and its warnings."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import cogsim
from cogsim import Mala, Task
from cogsim.core.registry import temporary_parts
from cogsim.generator import ImaginingWarning

STORED_DIRECTORY = Path(__file__).parents[1] / "store" / "stored"


@pytest.fixture(scope="module")
def two_modes():
    """Half of category "a" is far from category "b", and half is close to it."""
    rng = np.random.default_rng(1)
    centres = np.repeat([[-4, 0], [2, 0], [3.5, 0]], [150, 150, 300], axis=0)
    task = Task.from_arrays(centres + rng.normal(size=(600, 2)), np.repeat(["a", "b"], 300))
    return task, cogsim.grow(task, seed=1).network


def test_default_beta_matches_typicality_of_members(two_modes):
    task, network = two_modes
    distant_fractions = [
        np.mean(cogsim.generate(network, "a", 2000, **settings).x[:, 0] < -1)
        for settings in ({}, {"beta": 20})
    ]
    assert distant_fractions[0] < 0.65 < distant_fractions[1]
    generated_correct = [network.classify(cogsim.generate(network, c).x) == c for c in "ab"]
    training_correct = network.classify(task.inputs) == task.labels
    assert training_correct.mean() - 0.03 < np.mean(generated_correct) < 0.95


def test_default_beta_is_saved_with_network(two_modes, tmp_path):
    network = two_modes[1]
    network.save(tmp_path / "net.npz")
    loaded = cogsim.generate(cogsim.load(tmp_path / "net.npz"), "a", 50)
    assert network.beta < 20
    assert (loaded.x == cogsim.generate(network, "a", 50, beta=network.beta).x).all()


@temporary_parts()
def test_beta_lesion_scales_network_default(two_modes):
    network = two_modes[1]

    @cogsim.lesions.register("obsession", "generator", Mala)
    def scale_beta(mala, severity, seed):
        return mala.replace(beta=mala.beta * (1 + severity))

    once = cogsim.lesion(Mala(), "obsession", 1)
    assert cogsim.lesion(Mala(), "obsession", 0).for_model(network).beta == network.beta
    assert once.replace(tau=0.1).for_model(network).beta == 2 * network.beta
    assert cogsim.lesion(once, "obsession", 1).for_model(network).beta == 4 * network.beta
    assert cogsim.lesion(Mala(beta=3), "obsession", 1).for_model(network).beta == 6
    assert once.replace(beta=3).for_model(network).beta == 3


def test_outlier_affects_few_examples():
    rng = np.random.default_rng(2)
    X = rng.integers(1, 8, (300, 3))
    high = X.sum(axis=1) > 12
    X[high.argmax(), 1] = 999
    with warnings.catch_warnings(action="ignore"):
        network = cogsim.grow(Task.from_arrays(X, high)).network
    assert (cogsim.generate(network, True, 3000).x > 7).any(axis=1).mean() < 0.02


@pytest.mark.parametrize(
    "constraint", [{"clamp": {"x1": 5.5}}, {"within": {"x1": (5, 6)}}, {"where": "x1 > 5"}]
)
def test_constraints_excluding_all_members_warn(two_modes, constraint):
    with pytest.warns(ImaginingWarning, match="only 0% of these 'a'.*constraints") as caught:
        cogsim.generate(two_modes[1], "a", 50, **constraint)
    assert caught[0].filename == __file__


def test_unlearned_category_warns():
    X = np.random.default_rng(0).normal(size=(300, 2))
    labels = np.where(np.arange(300) < 6, "rare", np.where(X[:, 0] > 0, "a", "b"))
    network = cogsim.grow(Task.from_arrays(X, labels), max_recruits=0).network
    with pytest.warns(ImaginingWarning, match="of these 'rare'; it has not learnt"):
        cogsim.generate(network, "rare", 50)


def test_unreachable_value_warns():
    X = np.random.default_rng(0).normal(size=(200, 2))
    network = cogsim.grow(Task.from_arrays(X, 500 + 50 * X[:, 0], real=True)).network
    with pytest.warns(ImaginingWarning, match="3000 is out of reach.* rates these examples 6"):
        cogsim.generate(network, 3000, 50)
    with warnings.catch_warnings(action="error"):
        cogsim.generate(network, 560, 50)


def test_successful_and_lesioned_generation_do_not_warn(two_modes):
    with warnings.catch_warnings(action="error"):
        cogsim.generate(two_modes[1], "a", 50)
        lapsing = cogsim.lesion(Mala(where="x1 > 5"), "gate-lapses", 1)
        cogsim.generate(two_modes[1], "a", 50, generator=lapsing)


def test_pipeline_receives_only_training_values():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=150), "room": rng.choice([10, 11, 40], 150)})
    encoder = make_column_transformer((OneHotEncoder(), ["room"]), remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression()).fit(X, (X.room == 11) | (X["size"] > 1))
    examples = cogsim.generate(model, True, 40, inputs=X).to_frame()
    assert set(examples.room) <= {10, 11, 40} and model.predict(examples).mean() > 0.9


def test_format_1_prior_is_migrated_exactly():
    path = STORED_DIRECTORY / "network-format-1-table.npz"
    network, stored = cogsim.load(path), np.load(path)
    parts = [stored[f"prior_{name}"] for name in ("means", "covariances")]
    rng = np.random.default_rng(0)
    counts = rng.multinomial(100_000, stored["prior_weights"])
    samples = np.vstack(
        [rng.multivariate_normal(*arguments) for arguments in zip(*parts, counts, strict=True)]
    )
    stimuli = network.space.decode(samples)
    weights = np.exp(-20 * (network(stimuli)[:, 0] - network.coding.encode_target("jay")) ** 2)
    x = cogsim.generate(network, "jay", 4000).x
    sds = np.sqrt(np.cov(stimuli.T, aweights=weights).diagonal())
    assert (np.abs(x.mean(axis=0) - np.average(stimuli, 0, weights)) < 0.07 * sds).all()
    assert x.std(axis=0) == pytest.approx(sds, rel=0.06)


@pytest.mark.parametrize(("name", "severity"), [("fewer-steps", 0.9), ("gate-lapses", 0.5)])
def test_lesioned_examples_equal_final_trial_states(name, severity):
    network = cogsim.grow(cogsim.tasks.two_spirals(), seed=1).network
    lesioned = cogsim.lesion(Mala(), name, severity)
    examples = cogsim.generate(network, network.categories[0], 64, 3, generator=lesioned, steps=20)
    assert (examples.x == lesioned.trials(network, 64, 20, seed=3)[0, :, -1]).all()


def test_blend_evidence_matches_weights(two_modes):
    network = two_modes[1]
    x = cogsim.generate(network, {"a": 1, "b": 3}, beta=200).x
    assert network.evidence(x).mean(axis=0) == pytest.approx([0.25, 0.75], abs=0.03)
    with pytest.raises(cogsim.CogsimError, match="weight of 'a'"):
        cogsim.generate(network, {"a": -1})
