"""The `Sampler` base class, and subclasses that implement only `step`."""

import numpy as np
import pytest

import cogsim
from cogsim import CogsimError, Mala, lesion
from cogsim.core.prior import Prior
from cogsim.core.registry import temporary_parts
from cogsim.generator import Metropolis, Sampler, register
from cogsim.lesions import LESIONS
from tests.generator import exact

SMOOTH = exact.build_smooth_network()
POINTS = np.random.default_rng(0).uniform(0.05, 0.95, (50, 2))


def test_log_density_equals_equation_1_inside_unit_box():
    target = Metropolis(beta=7, where="x1 < 0.96").target(SMOOTH, "positive")
    expected = np.log(exact.compute_likelihood(SMOOTH, "positive", 7, POINTS))
    assert target.log_density(POINTS) == pytest.approx(expected, abs=1e-4)
    assert target.log_density(POINTS.reshape(5, 10, 2)).shape == (5, 10)
    assert (
        target.log_density([[-0.1, 0.5], [0.5, 1.1], [0.99, 0.5], [np.nan, 0]]) == -np.inf
    ).all()


@pytest.mark.parametrize("familiar", [False, True])
def test_gradient_matches_finite_differences(familiar):
    prior = Prior.from_gaussians(
        np.ones(1), np.full((1, 2), 0.5), np.array([[[4, 1], [1, 3]]]) / 200
    )
    target = Mala(beta=3).target(
        exact.build_smooth_network(prior=prior if familiar else None), "positive"
    )
    expected = exact.estimate_gradient(target.log_density, POINTS, step=1e-3)
    np.testing.assert_allclose(target.gradient(POINTS), expected, atol=0.01, rtol=0.01)


def test_pathway_lesions_affect_any_generator():
    def sample_gradients(*damage):
        sampler = lesion(Metropolis(), *damage) if damage else Metropolis()
        return sampler.target(SMOOTH, "positive").gradient(np.tile([0.45, 0.5], (20_000, 1)))

    intact, noisy = sample_gradients()[0], sample_gradients("gradient-noise", 0.6)
    assert sample_gradients("gradient-cut", 0.75)[0] == pytest.approx(intact / 4)
    length = np.linalg.norm(intact)
    assert noisy.mean(axis=0) == pytest.approx(0.8 * intact, abs=0.02 * length)
    assert np.sqrt(noisy.var(axis=0).sum()) == pytest.approx(0.6 * length, rel=0.02)


def test_metropolis_leaves_target_invariant():
    assert (
        exact.compute_invariance_p_value(
            exact.build_twenty_step_transition(Metropolis(beta=10), SMOOTH), SMOOTH
        )
        > 1e-4
    )
    weak = lesion(Metropolis(beta=10), "weaker-beta", 0.6)
    assert (
        exact.compute_invariance_p_value(
            exact.build_twenty_step_transition(weak, SMOOTH), SMOOTH, beta=4
        )
        > 1e-4
    )


def test_metropolis_is_near_quadrature_on_xor():
    network = cogsim.grow(cogsim.tasks.xor(), seed=1).network
    low, high = network.space.low, network.space.high
    x = cogsim.generate(network, "positive", 10_000, generator=Metropolis()).x
    probabilities = exact.integrate_bin_probabilities(
        lambda X: exact.compute_likelihood(network, "positive", 20, X), low, high, 10
    )
    assert np.abs(exact.count_in_bins(x, low, high, 10) / len(x) - probabilities).sum() / 2 < 0.07


def test_fewer_steps_truncates_trials_of_any_generator():
    sham = Metropolis().trials(SMOOTH, 20, 50, seed=1)
    short = lesion(Metropolis(), "fewer-steps", 0.8).trials(SMOOTH, 20, 50, seed=1)
    assert (short == sham[:, :, np.minimum(np.arange(51), 10)]).all()


def test_subclass_inherits_lesions():
    class MalaSubclass(Mala):
        pass

    assert LESIONS.select_for_types(MalaSubclass) == LESIONS.select_for_types(Mala)
    assert type(lesion(MalaSubclass(), "gate-lapses", 0.5)) is MalaSubclass


def test_damage_is_rejected_as_setting_and_survives_replace():
    with pytest.raises(CogsimError, match=r'gate_lapses is damage.*"gate-lapses"'):
        Mala(gate_lapses=0.3)
    with pytest.raises(CogsimError, match=r'\[generator\]: step_loss is damage.*"fewer-steps"'):
        cogsim.run({"generator": {"name": ["mala", "metropolis"], "step_loss": 0.3}})
    assert lesion(Mala(), "gate-lapses", 0.3).replace(beta=3).damage["gate-lapses"] == 0.3


@pytest.mark.parametrize(
    ("move", "message"),
    [
        (lambda x: x[:, 0], r"shape \(8, 2\), like x, not one of shape \(8,\)"),
        (lambda x: None, "like x, not None"),
        (lambda x: x * np.nan, "NaN"),
        (lambda x: x + 0.5, "out of the unit box"),
    ],
)
def test_invalid_step_result_names_generator(move, message):
    class Faulty(Sampler):
        def step(self, target, x, rng):
            return move(x)

    with pytest.raises(CogsimError, match=f"generator Faulty: .*{message}"):
        Faulty().trials(SMOOTH, 8, 3, seed=0)


@temporary_parts()
def test_builtin_name_cannot_be_replaced():
    class SamplerWithoutStep(Sampler):
        pass

    with pytest.raises(CogsimError, match="one of cogsim's own"):
        register("mala")(SamplerWithoutStep)
    with pytest.raises(CogsimError, match="must be a subclass"):
        register("mine")(dict)
    with pytest.raises(CogsimError, match="needs a method step"):
        cogsim.generate(SMOOTH, "positive", generator=SamplerWithoutStep())


def test_log_density_skips_gradient_of_python_model():
    calls = []

    class GradientCountingLearner(cogsim.learner.NumpyLearner):
        def fit(self, task, rng):
            return {}

        def outputs(self, X):
            return X[:, :1]

        def gradient(self, X):
            calls.append(len(X))
            return np.tile([[1.0, 0.0]], (len(X), 1, 1))

    network = cogsim.grow(cogsim.tasks.xor(), learner=GradientCountingLearner).network
    target, point = cogsim.Mala().target(network, "positive"), np.array([[0.2, 0.5]])
    before = target.log_density(point)
    assert not calls
    assert target.gradient(point)[0, 0] != 0 and calls
    assert target.log_density(point) == before
