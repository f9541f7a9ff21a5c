"""The intact circuit: its distribution, its firing statistics, and decoding from spikes alone."""

import numpy as np
import pandas as pd
import pytest

import cogsim
from cogsim import CogsimError
from cogsim.core.coding import Coding
from cogsim.core.prior import Prior
from cogsim.core.space import InputSpace
from cogsim.experiment.distances import (
    compute_bin_fractions,
    compute_target_bin_fractions,
    compute_total_variation,
)
from cogsim.generator.examples import ImaginingWarning
from cogsim.generator.spiking import drive, simulation
from cogsim.learner.network import Network
from cogsim.learner.units import LINEAR, SIGMOID
from oracles.targets import build_gaussian_network, build_linear_network


def test_examples_match_correlated_gaussian(circuit):
    network, covariance = build_gaussian_network(10, sd=0.15)
    x = cogsim.generate(network, [0, 0], 4800, 1, generator=circuit, beta=10, settling=0.5).x
    np.testing.assert_allclose(np.cov(x.T), covariance, rtol=0.2)
    assert np.abs(x.mean(axis=0)).max() < 0.03


def test_quadrature_agrees_with_gaussian_draws():
    network, covariance = build_gaussian_network(10, sd=0.2)
    draws = np.random.default_rng(0).multivariate_normal([0, 0], covariance, 200_000)
    exact = compute_target_bin_fractions(network, np.zeros(2), 10, 10)
    assert compute_total_variation(compute_bin_fractions(draws, network.space, 10), exact) < 0.01
    assert (
        compute_total_variation(compute_bin_fractions(draws * [1, -1], network.space, 10), exact)
        > 0.4
    )


def test_xor_examples_match_quadrature(circuit, xor):
    settings = {"beta": 10, "settling": 1.5, "jump": 0.035}
    x = cogsim.generate(xor, "positive", 3200, 1, generator=circuit, **settings).x
    exact = compute_target_bin_fractions(xor, xor.coding.encode_target("positive"), 10, 5)
    assert np.mean(xor.classify(x) == "positive") > 0.97
    assert compute_total_variation(compute_bin_fractions(x, xor.space, 5), exact) < 0.15


def test_annealing_escapes_local_maximum(circuit, monkeypatch):
    """A barrier of 7 nats separates a local maximum, at the left boundary, from the global one."""
    network = Network(
        InputSpace.box(-1, 1, 1),
        Coding(shift=(0.0,), scale=(1.0,)),
        None,
        [[12, 20, 0, 0], [0, 20, 0, 0], [0.4, 0, 0.2, -1]],
        [SIGMOID, SIGMOID, LINEAR],
        [0, 1],
        [1, 1],
        [True, True],
    )

    def compute_trapped_fraction():
        x = cogsim.generate(network, [0], 64, generator=circuit, jump=0.1, settling=0.8).x
        return np.mean(x < -0.3)

    assert compute_trapped_fraction() < 0.08
    monkeypatch.setattr(drive, "INITIAL_GAIN", 1.0)
    assert compute_trapped_fraction() > 0.15


def test_boundaries_preserve_uniform_prior(circuit):
    x = circuit.replace(jump=0.1).sample(build_linear_network([[0.0]]), [0], steps=60, chains=64).x
    np.testing.assert_allclose(np.histogram(x, 8, (-1, 1))[0] / x.size, 1 / 8, atol=0.025)


def test_examples_match_mixture_weights_and_sds(circuit):
    """Prior starts would already match the weights, so all start in the lower-weight component."""
    means, sds = np.array([[-0.5, 0], [0.5, 0]]), np.array([0.05, 0.1])
    prior = Prior.from_gaussians(np.array([0.25, 0.75]), means, sds[:, None, None] ** 2 * np.eye(2))
    x = circuit.sample(build_linear_network([[0.0, 0]], prior), [0], 60, 64, start=means[0]).x[
        :, 25:
    ]
    right_mask = x[..., 0] > 0
    assert right_mask.mean() == pytest.approx(0.75, abs=0.12)
    np.testing.assert_allclose(
        [x[~right_mask][:, 1].std(), x[right_mask][:, 1].std()], sds, rtol=0.2
    )


def test_iris_trials_reach_category_under_familiarity_prior(circuit, iris):
    trials = circuit.trials(iris, 21, 60, seed=1)
    valid = iris.classify(trials.reshape(-1, 4)).reshape(3, 21, 61) == np.arange(3)[:, None, None]
    assert valid[..., 0].mean() < 0.5, "starts are not weighted"
    assert valid[..., -10:].mean() > 0.9
    assert ((iris.space.low <= trials) & (trials <= iris.space.high)).all()


@pytest.mark.parametrize("input_count", [2, 16])
def test_firing_is_slow_and_irregular(circuit, input_count):
    recording = circuit.record(build_linear_network(np.eye(input_count)[:1]), [0], seconds=2.5)
    assert 10 < recording.rates.mean() < 30
    assert 0.8 < np.nanmean(recording.cv) < 1.25
    assert recording.intervals.min() > 0.005 - 1e-9
    assert len(np.unique(recording.spike_times)) == len(recording.spike_times)
    neuron_spike_times = recording.spike_times[
        (recording.spike_neurons == 7) & (recording.spike_times > 0)
    ]
    assert recording.rates[0, 7] == len(neuron_spike_times) / 2.5
    assert recording.cv[0, 7] == pytest.approx(
        np.diff(neuron_spike_times).std(ddof=1) / np.diff(neuron_spike_times).mean()
    )


def test_paths_are_reconstructed_from_spikes(circuit, xor, monkeypatch):
    monkeypatch.setattr(simulation, "CIRCUITS_PER_BATCH", 1)
    recording = circuit.record(xor, "positive", seconds=0.2, circuits=2, seed=3)
    angles = 2 * np.pi * recording.spike_neurons / 64
    jumps = 0.02 * np.column_stack([np.cos(angles), np.sin(angles)])
    ages = np.rint((recording.times[:, None] - recording.spike_times) / 0.0005)
    traces = np.where(ages >= 0, (1 - 0.0005 / 0.1) ** ages, 0)
    for circuit_index, path in enumerate(recording.x):
        readout = 0.5 + (traces * (recording.spike_circuits == circuit_index)) @ jumps
        np.testing.assert_allclose(path, 1 - np.abs(1 - np.abs(readout)), atol=1e-6)
    assert not np.allclose(*recording.x)


def test_seed_determines_trials_regardless_of_earlier_runs(circuit, xor):
    expected = circuit.trials(xor, 32, 2, seed=1)
    assert not np.array_equal(expected, circuit.trials(xor, 32, 2, seed=2))
    recording = circuit.record_trials(xor, 32, 2, seed=1)
    np.testing.assert_array_equal(recording.x.reshape(expected.shape), expected)


def test_chains_begin_at_requested_start(circuit, xor):
    chains = circuit.sample(xor, "positive", steps=3, chains=64, start=[0.2, 0.9])
    assert chains.x.shape == (64, 3, 2) and (chains.acceptance_rate == 1).all()
    assert np.abs(chains.x[:, 0] - [0.2, 0.9]).max() < 0.03


def test_constraints_hold_in_every_example(circuit, xor):
    def generate_columns(**settings):
        return cogsim.generate(xor, "positive", 64, generator=circuit, **settings).x.T

    x1, x2 = generate_columns(clamp={"x1": 0.2}, jump=0.08, settling=0.5)
    assert (x1 == 0.2).all() and (x2 > 0.5).mean() > 0.9
    with pytest.warns(ImaginingWarning, match="constraints may not suit"):
        x1, x2 = generate_columns(within={"x2": (0.1, 0.9)}, where="x1 + x2 < 0.7", jump=0.08)
    assert (x1 + x2 < 0.7).all() and (x2 >= 0.1).all()
    x1, x2 = generate_columns(dependent={"x2": "2 * x1"}, jump=0.08)
    assert (x2 == 2 * x1).all() and x2.max() <= 1 and np.ptp(x1) > 0.1


def test_examples_have_valid_values(circuit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"legs": rng.integers(0, 5, 30), "coat": rng.choice(list("abc"), 30)})
    task = cogsim.Task.from_table(table.assign(kind=table.legs > 1), "kind")
    network = cogsim.grow(task, seed=1, stop="victory").network
    frame = cogsim.generate(network, True, 64, generator=circuit).to_frame()
    assert set(frame.coat) == set("abc") and set(frame.legs) <= set(range(5))


def test_limits_raise_errors_before_simulation(circuit, xor):
    wide = build_linear_network(np.ones((1, 17)))
    for call, message in [
        (lambda: cogsim.generate(wide, [0], generator=circuit), "at most 16 free inputs"),
        (lambda: circuit.record(xor, "positive", 1000, circuits=100), "ask for less"),
        (lambda: circuit.sample(xor, "positive", 2**20, 2**10), "ask for less"),
        (lambda: circuit.record(xor, "positive", 0), "seconds must be"),
        (lambda: circuit.record(xor, "positive", circuits=0), "circuits must be"),
        (lambda: circuit.sample(xor, "positive", chains=3, start=np.eye(2)), "1 or 3 rows"),
        (lambda: circuit.sample(xor, "positive", start=[2, 0]), "outside the input space"),
        (lambda: circuit.replace(where="x1 > 2").record(xor, "positive"), "empty, or so nearly"),
        (lambda: circuit.replace(where="x1 > 0.5").record(xor, "positive", start=[0, 0]), "meet"),
        (lambda: circuit.replace(interval=0), "interval"),
    ]:
        with pytest.raises(CogsimError, match=message):
            call()
    assert len(circuit.replace(clamp={"x1": 0}).region(wide.space).free_columns) == 16
