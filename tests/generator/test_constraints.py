import numpy as np
import pytest

import cogsim
from cogsim import CogsimError, Mala, lesion
from cogsim.core.space import Column, InputSpace
from cogsim.generator import Metropolis
from cogsim.generator.examples import ImaginingWarning
from tests.generator import exact

NETWORK = exact.build_smooth_network()
GENERATORS = pytest.mark.parametrize(
    "generator", [Mala(beta=5), Metropolis(beta=5), Mala.paper(0.02, 5)], ids=repr
)


def compute_density(X):
    return exact.compute_likelihood(NETWORK, "positive", 5, X)


def compute_curve(x1):
    return 0.25 * np.sin(8 * np.pi * x1) + 0.5


def generate_examples(generator, example_count=8000, **constraints):
    return cogsim.generate(NETWORK, "positive", example_count, generator=generator, **constraints).x


@GENERATORS
def test_within_examples_match_quadrature(generator):
    x = generate_examples(generator, within={"x1": (0.3, 0.6), "x2": (-5, 0.8)})
    low = [0.3, 0]
    high = [0.6, 0.8]
    observed = exact.count_in_bins(x, low, high)
    assert observed.sum() == len(x)
    assert (
        exact.compute_chi_square_p_value(
            observed, exact.integrate_bin_probabilities(compute_density, low, high)
        )
        > 1e-4
    )


@GENERATORS
def test_clamped_examples_match_quadrature(generator):
    x = generate_examples(generator, clamp={"x1": 0.3})
    probabilities = exact.integrate_bin_probabilities(
        lambda X: compute_density(np.insert(X, 0, 0.3, axis=1)), [0], [1], 20
    )
    assert (x[:, 0] == 0.3).all()
    assert (
        exact.compute_chi_square_p_value(exact.count_in_bins(x[:, 1:], [0], [1], 20), probabilities)
        > 1e-4
    )


@pytest.mark.parametrize("formula", [compute_curve, "0.25 * sin(8 * pi * x1) + 0.5"])
def test_dependent_examples_match_quadrature(formula):
    x = generate_examples(Mala(beta=5), dependent={"x2": formula})
    probabilities = exact.integrate_bin_probabilities(
        lambda X: compute_density(np.hstack([X, compute_curve(X)])), [0], [1], 20
    )
    assert (x[:, 1] == compute_curve(x[:, 0])).all()
    assert (
        exact.compute_chi_square_p_value(exact.count_in_bins(x[:, :1], [0], [1], 20), probabilities)
        > 1e-4
    )


def test_drift_follows_chain_rule_through_dependent_column():
    space = InputSpace((Column("x1", 0, 1, shift=0.1, scale=2), Column("x2", 0, 1, scale=0.5)))
    network, start, tau = exact.build_smooth_network(space), np.array([[0.52]]), 2e-3
    ungated = lesion(Mala.paper(tau, 5, dependent={"x2": compute_curve}), "gate-lapses", 1)
    x = ungated.sample(network, "positive", 2, 20_000, start=[0.52, 0.5]).x
    slope = exact.estimate_gradient(
        lambda X: np.log(
            exact.compute_likelihood(network, "positive", 5, np.hstack([X, compute_curve(X)]))
        ),
        start,
    )
    assert abs(tau * slope) > 10 * np.sqrt(2 * tau / len(x))
    assert x[:, 1, 0].mean() == pytest.approx(
        0.52 + tau * slope[0, 0], abs=4 * np.sqrt(2 * tau / len(x))
    )


def test_partly_undefined_formula_gives_only_valid_examples():
    with pytest.warns(ImaginingWarning, match="constraints may not suit"):
        x = generate_examples(Mala(beta=1), 500, dependent={"x2": "2 * sqrt(x1 - 0.5)"})
    assert (x[:, 0] >= 0.5).all() and (x[:, 1] <= 1).all()


@pytest.mark.parametrize("condition", [lambda x1, x2: x1 + x2 < 1, "x1 + x2 < 1"])
def test_where_examples_match_quadrature(condition):
    x = generate_examples(Mala(beta=5), where=condition)
    probabilities = exact.integrate_bin_probabilities(
        lambda X: compute_density(X) * (X.sum(axis=1) < 1), [0, 0], [1, 1], points_per_bin=100
    )
    assert (x.sum(axis=1) < 1).all()
    assert (
        exact.compute_chi_square_p_value(exact.count_in_bins(x, [0, 0], [1, 1]), probabilities)
        > 1e-4
    )


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ({"within": {"x1": (2, 3)}}, "leaves the input space empty"),
        ({"within": {"x1": (0.6, 0.4)}}, "leaves the input space empty"),
        ({"clamp": {"x1": 1.5}}, "leaves the input space empty"),
        ({"clamp": {"x1": float("nan")}}, "leaves the input space empty"),
        ({"dependent": {"x2": "x1 + 5"}}, "leave the input space empty"),
        ({"where": "x1 - x2"}, "true or false"),
        ({"where": lambda x1: None}, "true or false"),
        ({"where": "0.2 < x1 < 0.4"}, "join conditions with &"),
        ({"where": "x1 > 0.2 and x2 > 0.2"}, "join conditions with &"),
        ({"dependent": {"x2": "np.sin(x1)"}}, "write plain sin"),
        ({"dependent": {"x2": np.sin}}, "must name its inputs"),
        ({"where": "x1 > 2"}, "leave the input space empty"),
        ({"clamp": {"x1": 0.5, "x2": 0.5}}, "nothing to imagine"),
        ({"clamp": {"x3": 0.5}}, "unknown column 'x3'"),
        ({"dependent": {"x2": "x2 + 1"}}, "unknown input 'x2'"),
        ({"dependent": {"x2": "sine(x1)"}}, "did you mean 'sin'"),
        ({"dependent": {"x2": "x1 ^ 2"}}, r"write a power as \*\*"),
        ({"dependent": {"x2": "x1 +"}}, "cannot read"),
        ({"dependent": {"x2": "x1.real"}}, "only arithmetic"),
        ({"dependent": {"x2": "open('file', 'w')"}}, "unknown function 'open'"),
        ({"dependent": {"x2": "'a' * 9"}}, "only arithmetic"),
        ({"dependent": {"x2": "9 ** 9 ** 9 ** 9"}}, "leave the input space empty"),
    ],
)
def test_invalid_constraint_raises_descriptive_error(constraints, message):
    with pytest.raises(CogsimError, match=message):
        generate_examples(Mala(), **constraints)


def test_error_in_user_function_propagates():
    with pytest.raises(ZeroDivisionError):
        generate_examples(Mala(), where=lambda x1: 1 // 0)
    with pytest.raises(ValueError, match="called with arrays"):
        generate_examples(Mala(), where=lambda x1: 0.2 < x1 < 0.4)
