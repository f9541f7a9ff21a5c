"""The familiarity prior and discrete inputs, against importance sampling and enumeration."""

from itertools import product

import numpy as np
import pytest

import cogsim
from cogsim.core.prior import Prior
from cogsim.core.prior.mixture import GaussianMixture
from cogsim.core.space import Column, InputSpace
from cogsim.generator import Metropolis
from cogsim.tasks.classic import SIGN_CODING
from oracles.cascade import compute_network_outputs
from tests.generator import exact

MIXTURE_PARAMETERS = (
    np.array([0.7, 0.3]),
    np.array([[0.3, 0.4], [0.75, 0.6]]),
    np.array([[[0.02, 0.012], [0.012, 0.03]], [[0.01, -0.005], [-0.005, 0.02]]]),
)
NETWORK = exact.build_smooth_network(prior=Prior.from_gaussians(*MIXTURE_PARAMETERS))


def sample_mixture(sample_count):
    rng = np.random.default_rng(0)
    components = zip(*MIXTURE_PARAMETERS, strict=True)
    return np.concatenate(
        [rng.multivariate_normal(m, c, round(w * sample_count)) for w, m, c in components]
    )


@pytest.mark.parametrize(
    ("constraint", "is_satisfied"),
    [
        ({}, lambda X: np.ones(len(X), bool)),
        ({"within": {"x1": (0.4, 0.7)}}, lambda X: (X[:, 0] > 0.4) & (X[:, 0] < 0.7)),
        ({"clamp": {"x1": 0.55}}, lambda X: np.abs(X[:, 0] - 0.55) < 0.01),
    ],
)
@pytest.mark.parametrize("generator", [cogsim.Mala(), Metropolis()], ids=repr)
def test_examples_follow_mixture_times_equation_1(generator, constraint, is_satisfied):
    X = sample_mixture(2_000_000)
    X = np.clip(X[is_satisfied(X)], 0, 1)
    weights = exact.compute_likelihood(NETWORK, "positive", 5, X)
    probabilities = np.histogramdd(X, 6, [(0, 1)] * 2, weights=weights)[0].ravel() / weights.sum()
    generator = generator.replace(beta=5, **constraint)
    if isinstance(generator, Metropolis):  # It is slow to move between components.
        x = generator.sample(NETWORK, "positive", steps=600, chains=2500).x[:, -1]
    else:
        x = cogsim.generate(NETWORK, "positive", n=5000, generator=generator).x
    assert (
        exact.compute_chi_square_p_value(exact.count_in_bins(x, [0, 0], [1, 1]), probabilities)
        > 1e-4
    )


def test_flat_prior_setting_overrides_model_prior():
    flat = cogsim.generate(exact.build_smooth_network(), "positive", n=100).x
    assert (cogsim.generate(NETWORK, "positive", n=100, prior="flat").x == flat).all()


@pytest.mark.parametrize("generator", [cogsim.Mala(), Metropolis()], ids=repr)
def test_chains_begin_at_requested_start(generator):
    x = generator.sample(NETWORK, "positive", 2, 20, start=[0.5, 0.25]).x
    np.testing.assert_allclose(x[:, 0], [[0.5, 0.25]] * 20, atol=1e-6)


@pytest.mark.parametrize("input_count", [17, 40])
def test_examples_match_moments_of_high_dimensional_prior(input_count):
    rng = np.random.default_rng(input_count)
    root = rng.normal(size=(input_count, input_count)) / np.sqrt(input_count)
    mean, covariance = rng.normal(size=input_count), root @ root.T + 0.1 * np.eye(input_count)
    prior = Prior.from_gaussians(np.ones(1), mean[None], covariance[None])
    constant_network = cogsim.Network(
        InputSpace.box(-50, 50, input_count),
        SIGN_CODING,
        prior,
        np.zeros((1, input_count + 1)),
        [0],
        [],
        [],
        [],
    )
    x = cogsim.generate(constant_network, "positive", n=4000).x
    np.testing.assert_allclose(x.mean(axis=0), mean, atol=0.1)
    np.testing.assert_allclose(np.cov(x.T), covariance, atol=0.15)


@pytest.mark.parametrize(("input_count", "rank"), [(1, 1), (9, 3), (16, 16), (17, 1), (50, 20)])
def test_gradient_matches_finite_differences_in_every_component(input_count, rank):
    rng = np.random.default_rng(input_count)
    means, variances = rng.uniform(0.1, 1, (2, 3, input_count))
    mixture = GaussianMixture(np.ones(3), means, variances, rng.normal(size=(3, input_count, rank)))
    prior = Prior(mixture, np.tile([0.0, 1.0], (input_count, 1)), np.zeros((input_count, 0)))
    weights = rng.normal(size=(1, input_count + 1)) / input_count
    network = cogsim.Network(
        InputSpace.box(-99, 99, input_count), SIGN_CODING, prior, weights, [0], [], [], []
    )
    target = cogsim.Mala(beta=3).target(network, "positive")
    # The last axis selects the component, so its values avoid the boundaries at 1/3 and 2/3.
    points = np.column_stack(
        [rng.uniform(0.3, 0.7, (18, input_count)), np.tile([0.1, 0.5, 0.9], 6)]
    )
    expected = exact.estimate_gradient(target.log_density, points, step=1e-3)
    np.testing.assert_allclose(target.gradient(points), expected, atol=0.002, rtol=0.01)


@pytest.mark.parametrize("generator", [cogsim.Mala(beta=3), cogsim.Mala.paper(0.03, 3)], ids=repr)
def test_discrete_examples_follow_enumeration(generator):
    space = InputSpace(
        (
            Column("count", 1, 4, whole=True, shift=2.5, scale=1.3),
            Column("colour", 0, 2, levels=("red", "green", "blue")),
            Column("size", 0.1, 0.3, step=0.2, shift=0.2, scale=0.1),
            Column("constant", 7, 7, shift=7),
        )
    )
    weights = np.random.default_rng(1).normal(size=(1, 7))
    network = cogsim.Network(space, SIGN_CODING, None, weights, [0], [], [], [])
    stimuli = np.array(list(product([1, 2, 3, 4], [0, 1, 2], [0.1, 0.3], [7])))
    mass = np.exp(-3 * (0.5 - compute_network_outputs(network, space.encode(stimuli))[:, 0]) ** 2)
    x = generator.sample(network, "positive", steps=600, chains=2000).x[:, -1]
    observed = (x[:, None] == stimuli).all(axis=2).sum(axis=0)
    assert observed.sum() == len(x)
    assert exact.compute_chi_square_p_value(observed, mass / mass.sum()) > 1e-4
    assert set(
        cogsim.generate(network, "positive", clamp={"Colour": "BLUE"}).to_frame().colour
    ) == {"blue"}
