import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cogsim
from cogsim import CogsimError, Mala, lesion
from tests.generator import exact

SMOOTH = exact.build_smooth_network()
XOR = cogsim.tasks.xor()


def compute_log_density(X):
    return np.log(exact.compute_likelihood(SMOOTH, "positive", 10, X))


@pytest.mark.parametrize(
    "generator",
    [
        Mala.paper(tau=0.02, beta=10),
        Mala(beta=10),
        Mala(beta=10, tau=0.1),
        Mala(beta=10, gradient="perturbation"),
        # An intact acceptance step corrects for a lesioned proposal.
        lesion(lesion(Mala(beta=10), "gradient-cut", 0.7), "proposal-noise", 0.3),
        lesion(Mala(beta=10), "gradient-noise", 0.8),
    ],
    ids=repr,
)
def test_target_is_invariant(generator):
    assert (
        exact.compute_invariance_p_value(
            exact.build_twenty_step_transition(generator, SMOOTH), SMOOTH
        )
        > 1e-6
    )


def run_reference_mala(X, fault=None, tau=0.02, step_count=20):
    """Run Algorithm 1 in numpy, with an optional `fault`. Return final states and acceptance."""
    rng, accepted = np.random.default_rng(1), []

    def compute_proposal_mean(X):
        return X + tau * exact.estimate_gradient(compute_log_density, X)

    for _ in range(step_count):
        Y = compute_proposal_mean(X) + np.sqrt(2 * tau) * rng.normal(size=X.shape)
        Y = {"clipped": np.clip(Y, 0, 1), "reflected": 1 - np.abs(1 - np.abs(Y))}.get(fault, Y)
        hastings = (
            ((Y - compute_proposal_mean(X)) ** 2).sum(1)
            - ((X - compute_proposal_mean(Y)) ** 2).sum(1)
        ) / (4 * tau)
        hastings *= {"no Hastings": 0, "reversed": -1, "half the variance": 2}.get(fault, 1)
        accept = (
            np.log(rng.random(len(X))) < compute_log_density(Y) - compute_log_density(X) + hastings
        )
        accept &= ((Y >= 0) & (Y <= 1)).all(axis=1)
        X = np.where(accept[:, None], Y, X)
        accepted.append(accept.mean())
    return X, np.mean(accepted)


@pytest.mark.parametrize(
    "fault", ["clipped", "reflected", "no Hastings", "reversed", "half the variance"]
)
def test_faulty_kernels_fail_invariance_test(fault):
    assert (
        exact.compute_invariance_p_value(
            lambda X: run_reference_mala(X, fault, step_count=5)[0], SMOOTH
        )
        < 1e-6
    )


@pytest.mark.parametrize(
    "faulty_generator", [lesion(Mala(beta=10), "gate-lapses", 0.05), Mala(beta=9)], ids=repr
)
def test_faulty_compiled_kernels_fail_invariance_test(faulty_generator):
    assert (
        exact.compute_invariance_p_value(
            exact.build_twenty_step_transition(faulty_generator, SMOOTH),
            SMOOTH,
            sample_count=100_000,
        )
        < 1e-6
    )


def test_paper_acceptance_rate_matches_algorithm_1():
    starts = exact.sample_by_rejection(
        lambda X: np.exp(compute_log_density(X)), [0, 0], [1, 1], 20_000
    )
    chains = Mala.paper(0.02, 10).sample(SMOOTH, "positive", 11, len(starts), start=starts)
    final_states, acceptance = run_reference_mala(starts, step_count=10)
    assert chains.acceptance_rate.mean() == pytest.approx(acceptance, abs=0.007)
    probabilities = exact.integrate_bin_probabilities(
        lambda X: np.exp(compute_log_density(X)), [0, 0], [1, 1]
    )
    assert (
        exact.compute_chi_square_p_value(
            exact.count_in_bins(final_states, [0, 0], [1, 1]), probabilities
        )
        > 1e-6
    )


def test_ungated_step_has_mean_and_variance_of_line_4():
    tau, start = 1e-3, np.array([[0.45, 0.5]])
    ungated = lesion(Mala.paper(tau, 10), "gate-lapses", 1)
    x = ungated.sample(SMOOTH, "positive", 2, 100_000, start=start).x.astype(float)
    np.testing.assert_allclose(x[:, 0], np.broadcast_to(start, (100_000, 2)), rtol=1e-6)
    drift = tau * exact.estimate_gradient(compute_log_density, start)[0]
    assert np.abs(drift).min() > 20 * np.sqrt(2 * tau / 1e5)
    np.testing.assert_allclose(
        x[:, 1].mean(axis=0), start[0] + drift, atol=4 * np.sqrt(2 * tau / 1e5)
    )
    np.testing.assert_allclose(np.cov(x[:, 1].T), 2 * tau * np.eye(2), atol=0.02 * 2 * tau)


@pytest.mark.parametrize("task", [XOR, cogsim.tasks.two_spirals()], ids=lambda task: task.name)
@pytest.mark.parametrize("seed", range(3))
def test_generate_is_close_to_quadrature_with_no_tuning(task, seed):
    network, low, high = cogsim.grow(task, seed).network, task.space.low, task.space.high
    for category in task.categories:
        x = cogsim.generate(network, category, n=2048, seed=seed).x
        probabilities = exact.integrate_bin_probabilities(
            lambda X, c=category: exact.compute_likelihood(network, c, Mala().beta, X), low, high
        )
        assert np.abs(exact.count_in_bins(x, low, high) / 2048 - probabilities).sum() / 2 < 0.07


def test_generate_finds_rare_category():
    # "positive" is the corner x1 + x2 > 1.92, a 300th of the square, with a step boundary.
    corner = cogsim.Network(
        SMOOTH.space, SMOOTH.coding, None, [[-1920, 1000, 1000]], [0], [], [], []
    )
    assert (cogsim.generate(corner, "positive", n=500).x.sum(axis=1) > 1.92).mean() > 0.95


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(1, 150), st.integers(2, 40), st.integers(0, 2**63 - 1))
def test_chain_is_independent_of_chain_count_and_length(chain_count, step_count, seed):
    reference_paths = Mala().sample(SMOOTH, "positive", 40, 150, seed).x
    assert (
        Mala().sample(SMOOTH, "positive", step_count, chain_count, seed).x
        == reference_paths[:chain_count, :step_count]
    ).all()


@pytest.mark.parametrize(
    "task", [cogsim.tasks.xor, cogsim.tasks.parity, cogsim.tasks.TASKS["wine"]]
)
def test_cached_randoms_do_not_change_trials(task, monkeypatch):
    network = cogsim.grow(task(), seed=1).network
    lesioned = [cogsim.lesion(Mala(), name, 0.5) for name in ("gate-lapses", "gradient-noise")]
    runs = [(generator, seed) for seed in (1, 2) for generator in (Mala(), *lesioned)]
    cached_trials = [generator.trials(network, 70, 6, seed) for generator, seed in runs]
    monkeypatch.setattr("cogsim.generator.mala.sampler.MAX_CACHED_RANDOM_COUNT", 0)
    for (generator, seed), paths in zip(runs, cached_trials, strict=True):
        np.testing.assert_array_equal(generator.trials(network, 70, 6, seed), paths)


def test_only_paper_sampler_sticks_at_steep_gradients():
    network = cogsim.grow(cogsim.tasks.two_spirals(), seed=1).network
    paper = Mala.paper(0.7, 20).sample(network, "positive", 2000, 128)
    default = Mala().sample(network, "positive", 2000, 128)
    assert paper.stuck.any() and not default.stuck.any()
    assert (paper.acceptance_rate[paper.stuck] < 0.5).all()


def test_stuck_chains_and_clamped_inputs_add_no_effective_samples():
    frozen = lesion(Mala(), "fewer-steps", 1).sample(SMOOTH, "positive", 200, 4)
    assert frozen.stuck.all() and (frozen.ess() == 0).all()
    chains = Mala(clamp={"x1": 0.7}).sample(SMOOTH, "positive", 2000, 4)
    assert list(chains.to_dict()) == list(chains.ess().index) == ["x2"]
    assert 100 < chains.ess()["x2"] < 8000 and chains.rhat()["x2"] < 1.05


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Mala.paper(tau=0), "tau: should be greater than 0"),
        (lambda: Mala(beta=float("nan")), "beta: should be a finite number"),
        (lambda: Mala(betta=1), "did you mean 'beta'"),
        (lambda: cogsim.generate(SMOOTH, "postive"), "did you mean 'positive'"),
        (lambda: cogsim.generate(SMOOTH, "positive", n=0), "n must be a whole number"),
        (lambda: cogsim.generate(SMOOTH, "positive", seed=-1), "seed must be a whole number"),
        (lambda: Mala().sample(XOR, "positive"), "expected a network"),
        (lambda: Mala().sample(SMOOTH, "positive", start=[2, 0]), "outside the input space"),
        (lambda: Mala().sample(SMOOTH, "positive", 10**6, 10**6), "ask for fewer"),
    ],
)
def test_invalid_input_raises_descriptive_error(attempt, message):
    with pytest.raises(CogsimError, match=message):
        attempt()
