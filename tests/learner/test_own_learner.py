"""A learner that a user writes in plain numpy."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict

import cogsim
from cogsim import CogsimError
from cogsim.core.coding import Coding
from cogsim.core.registry import temporary_parts
from cogsim.core.space import InputSpace
from cogsim.learner import LEARNERS, NumpyLearner, check_learner, register

XOR = cogsim.tasks.xor()
HALVES = cogsim.Task.from_rule(
    "halves", XOR.inputs, XOR.space, Coding.of(["left", "right"]), lambda X: (X[..., 0] > 0.55) * 1
)


@pytest.fixture(autouse=True)
def _isolated_registries():
    with temporary_parts():
        yield


def add_bias_column(X):
    return np.column_stack([np.ones(len(X)), X])


class LinearRegressionLearner(NumpyLearner):
    gain: float = 1.0

    def fit(self, task, rng):
        return {"weights": np.linalg.lstsq(add_bias_column(task.encoded), task.targets)[0]}

    def outputs(self, X):
        return self.gain * add_bias_column(X) @ self.learnt["weights"]


class ExposureCountingLearner(NumpyLearner):
    """A learner that counts each pattern's presentations, mutating one array across epochs."""

    stop: int = 3

    def fit(self, task, rng, environment):
        yield from self.accumulate_counts(np.zeros(len(task.inputs)), environment)

    def fit_more(self, task, rng, environment):
        yield from self.accumulate_counts(self.learnt["counts"].copy(), environment)

    def accumulate_counts(self, counts, environment):
        for epoch in range(self.stop):
            counts += environment[min(epoch, len(environment) - 1)]
            yield {"counts": counts}

    def outputs(self, X):
        return np.full((len(X), self.coding.output_count), self.learnt["counts"][0])


@pytest.mark.parametrize("learner", [*LEARNERS, LinearRegressionLearner, ExposureCountingLearner])
def test_valid_learner_passes_contract_check(learner):
    assert check_learner(learner) is None


def test_solved_reflects_training_fit():
    assert cogsim.grow(HALVES, learner=LinearRegressionLearner).solved
    assert not cogsim.grow(XOR, learner=LinearRegressionLearner).solved


@pytest.mark.parametrize("generator", ["mala", "metropolis"])
def test_examples_follow_eq_1(generator):
    """With a linear f and a flat prior, Eq. 1 is a Gaussian whose mean and sd are known."""
    X, coding = np.linspace(-1, 1, 9)[:, None], Coding(shift=(0.0,), scale=(1.0,))
    task = cogsim.Task("line", X, 2 * X, InputSpace.box(-1, 1, 1), coding)
    model = cogsim.grow(task, learner=LinearRegressionLearner).network
    sampler = cogsim.generator.GENERATORS[generator]()
    x = cogsim.generate(model, 0.4, 2000, seed=1, generator=sampler).x
    assert x.mean() == pytest.approx(0.2, abs=0.01)
    assert x.std() == pytest.approx(1 / np.sqrt(2 * 20 * 4), rel=0.1)


def test_default_gradient_matches_linear_weights():
    model = cogsim.grow(
        cogsim.Task.from_arrays(*load_iris(return_X_y=True)), learner=LinearRegressionLearner
    ).network
    slopes = model.jacobian(np.ones((5, 4), np.float32))
    np.testing.assert_allclose(slopes, [model.learnt["weights"][1:].T] * 5, atol=1e-8)


def test_held_out_accuracy_matches_cross_validation():
    X, y = load_iris(return_X_y=True)
    subject = cogsim.grow(cogsim.Task.from_arrays(X, y), learner=LinearRegressionLearner)
    order = np.random.default_rng(0).permutation(len(X))
    outputs = cross_val_predict(Ridge(1e-6), X[order], np.eye(3)[y[order]])
    assert subject.solved and subject.network.prior is not None
    assert abs(subject.held_out_accuracy - np.mean(outputs.argmax(axis=1) == y[order])) < 0.05


def test_memorizing_noise_is_not_solved():
    rng = np.random.default_rng(0)
    task = cogsim.Task.from_arrays(rng.normal(size=(100, 120)), rng.integers(2, size=100))
    subject = cogsim.grow(task, learner=LinearRegressionLearner)
    assert (subject.network.classify(task.inputs) == task.labels).all()
    assert not subject.solved and subject.held_out_accuracy < 0.65


def test_epochs_environment_and_further_learning():
    # These are cascade settings, which other learners must ignore.
    task = replace(XOR, learner={"stop": "never", "preset": "shultz"})
    subject = cogsim.grow(task, learner=ExposureCountingLearner, environment=[[5] * 100, [1] * 100])
    assert cogsim.probe(subject, [[0, 0]], [1, 2, 3, 99]).ravel().tolist() == [5, 6, 7, 7]
    assert subject.history["epoch"].tolist() == subject.stage_epochs == [1, 2, 3]
    assert (
        cogsim.grow(task, learner=ExposureCountingLearner, start=subject.network).network([[0, 0]])
        == 10
    )
    assert (
        cogsim.grow(task, learner=ExposureCountingLearner, start=subject.network, stop=5).epochs
        == 5
    )
    # A setting that a lesion changed overrides the learner's setting.
    damaged = subject.network.replace(stop=1)
    assert cogsim.grow(task, learner=ExposureCountingLearner, start=damaged, stop=5).epochs == 1


def test_missing_capability_error_names_requirement():
    model = cogsim.grow(XOR, learner=LinearRegressionLearner).network
    with pytest.raises(CogsimError, match="LinearRegressionLearner has no fit_more"):
        cogsim.grow(XOR, learner=LinearRegressionLearner, start=model)
    with pytest.raises(CogsimError, match=r"needs fit\(self, task, rng, environment\)"):
        cogsim.grow(cogsim.tasks.balance_scale(), learner=LinearRegressionLearner)
    with pytest.raises(CogsimError, match="is not fitted"):
        cogsim.generate(LinearRegressionLearner(), "positive")


def test_replace_does_not_mutate_original():
    model = cogsim.grow(HALVES, learner=LinearRegressionLearner).network
    before = model(XOR.inputs)
    changed = model.replace(gain=3, weights=-model.learnt["weights"])
    np.testing.assert_allclose(changed(XOR.inputs), -3 * before)
    assert (model(XOR.inputs) == before).all()
    with pytest.raises(CogsimError, match="did you mean 'weights'"):
        model.replace(weight=0)


def test_save_and_load_require_registration(tmp_path):
    model = cogsim.grow(HALVES, learner=LinearRegressionLearner, gain=2).network
    path = tmp_path / "model.npz"
    with temporary_parts():
        register("linear")(LinearRegressionLearner)
        model.save(path)
        assert (cogsim.load(path)(XOR.inputs) == model(XOR.inputs)).all()
    with pytest.raises(CogsimError, match="'linear'; register that class first"):
        cogsim.load(path)


CONTRACT_VIOLATIONS = {
    r"must return \(rows, outputs\)": {"outputs": lambda self, X: X[:, 0]},
    "NaN or infinity": {"outputs": lambda self, X: np.full((len(X), 1), np.nan)},
    "must give a dict of arrays": {"fit": lambda self, task, rng: None},
    "NaN in 'weights'": {"fit": lambda self, task, rng: {"weights": [np.nan]}},
    "must yield from 1": {"fit": lambda self, task, rng: iter(())},
    "KeyError: 'weights'": {"fit": lambda self, task, rng: {}},
    "depend on the other rows": {"outputs": lambda self, X: X[:, :1] - X.mean()},
    "two answers": {"outputs": lambda self, X: np.random.default_rng().random((len(X), 1))},
    "only from rng": {
        "fit": lambda self, task, rng: {"weights": np.random.default_rng().random((3, 1))}
    },
    "gradient differs": {"gradient": lambda self, X: np.ones((len(X), 1, 2))},
    r"must return \(rows, outputs, inputs\)": {"gradient": lambda self, X: X},
}


@pytest.mark.parametrize("message", CONTRACT_VIOLATIONS)
def test_contract_violation_error_names_cause(message):
    faulty = type(
        "Faulty",
        (LinearRegressionLearner,),
        {"__module__": __name__, **CONTRACT_VIOLATIONS[message]},
    )
    with pytest.raises(CogsimError, match=f"learner Faulty: .*{message}"):
        check_learner(faulty)


def test_register_rejects_invalid_class():
    class LearnerWithoutOutputs(NumpyLearner):
        def fit(self, task, rng):
            return {}

    with pytest.warns(UserWarning, match="shadows"):

        class LearnerWithReservedSetting(LinearRegressionLearner):
            beta: float = 1.0

    for name, learner, message in [
        ("backprop", LinearRegressionLearner, "one of cogsim's own"),
        ("mine", LearnerWithoutOutputs, "must define outputs"),
        ("mine", LearnerWithReservedSetting, "'beta' is reserved"),
        ("mine", dict, "subclass of cogsim.learner.NumpyLearner"),
    ]:
        with pytest.raises(CogsimError, match=message):
            register(name)(learner)


def test_script_with_user_learner_runs_with_two_jobs(tmp_path):
    script = Path(__file__).with_name("own_learner.txt")
    command = [sys.executable, script, tmp_path / "out"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert "relearning_epochs, relearning_units" in process.stderr
    results = cogsim.read(tmp_path / "out")
    assert results.failures.empty and results.subjects["held_out_accuracy"].min() > 0.95
    assert "relearning_epochs" not in results.scores
    means = results.scores.groupby(["lesion", "generator"])[["accuracy", "validity"]].mean()
    assert (means.loc["none"] > 0.9).all(axis=None) and (means.loc["blending"] < 0.5).all(axis=None)
    weakened = means.loc["weaker-beta"]
    assert (weakened["accuracy"] > 0.9).all() and (weakened["validity"] < 0.5).all()
