"""Neural lesions: severity 0 has no effect, losses are nested, and only spikes move a read-out."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cogsim
from cogsim.generator.spiking.wiring import build_wiring

LESION_NAMES = ["neuron-loss", "sector-loss", "synaptic-noise", "membrane-noise", "weaker-input"]
SEVERITIES = st.floats(0, 1)


def record_trials_and_validity(circuit, xor, *lesion):
    """Record trials of half a second, and return them with the validity of their last states."""
    circuit = cogsim.lesion(circuit, *lesion, seed=1) if lesion else circuit
    recording = circuit.replace(jump=0.05).record_trials(xor, 32, 25, seed=1)
    answers = xor.evidence(recording.x[:, 15:].reshape(-1, 2)).argmax(axis=1).reshape(2, -1)
    return recording, np.mean(answers == [[0], [1]])


@pytest.fixture(scope="module")
def sham(circuit, xor):
    return record_trials_and_validity(circuit, xor)


@pytest.mark.parametrize("name", LESION_NAMES)
def test_severity_spans_sham_to_chance_validity(circuit, xor, sham, name):
    assert cogsim.lesion(circuit, name, 0, seed=5) == circuit
    assert sham[1] > 0.9
    assert record_trials_and_validity(circuit, xor, name, 1)[1] < 0.7


def test_total_neuron_loss_freezes_readout(circuit, xor, iris):
    silent = cogsim.lesion(circuit, "neuron-loss", 1)
    recording = silent.record_trials(xor, 32, 3, seed=1)
    assert not len(recording.spike_times) and not recording.readout.any()
    assert (recording.x == 0.5).all()
    # The prior's component does not depend on the category either.
    first_examples, second_examples = (
        cogsim.generate(iris, category, 63, generator=silent).x for category in (0, 2)
    )
    np.testing.assert_array_equal(first_examples, second_examples)


def test_surviving_neurons_compensate_with_higher_rates(circuit, xor, sham):
    recording, validity = record_trials_and_validity(circuit, xor, "neuron-loss", 0.5)
    assert not recording.rates[:, ~recording.alive].any()
    ratio = recording.rates[:, recording.alive].mean() / sham[0].rates.mean()
    assert ratio == pytest.approx(2, rel=0.1) and validity > 0.9


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.sampled_from(LESION_NAMES[:2]),
    SEVERITIES,
    SEVERITIES,
    st.integers(0, 99),
    st.sampled_from([2, 6]),
)
def test_neuron_losses_are_nested_and_match_severity(
    circuit, name, first_severity, second_severity, seed, dimension_count
):
    severities = sorted([first_severity, second_severity])
    mild, severe = (
        build_wiring(dimension_count, cogsim.lesion(circuit, name, s, seed=seed).damage)
        for s in severities
    )
    assert not (severe.alive & ~mild.alive).any()
    assert np.mean(~severe.alive) == pytest.approx(severities[1], abs=0.5 / 64 + 1e-9)


def test_sector_loss_removes_one_seeded_arc(circuit):
    first_alive, second_alive = (
        build_wiring(2, cogsim.lesion(circuit, "sector-loss", 0.25, seed=s).damage).alive
        for s in (1, 2)
    )
    assert (
        np.sum(first_alive != np.roll(first_alive, 1)) == 2 and (first_alive != second_alive).any()
    )


def test_synaptic_noise_matches_severity_and_preserves_reset(circuit):
    intact, noisy = (
        build_wiring(6, cogsim.lesion(circuit, "synaptic-noise", s).damage) for s in (0, 0.6)
    )
    factors = (noisy.weights / intact.weights)[~np.eye(64, dtype=bool)]
    np.testing.assert_allclose([factors.mean(), factors.std()], [0.8, 0.6], atol=0.03)
    np.testing.assert_allclose(np.diag(noisy.weights), 1)


def test_second_lesion_removes_fraction_of_survivors(circuit):
    once = cogsim.lesion(circuit, "neuron-loss", 0.5, seed=1)
    twice = cogsim.lesion(once, "neuron-loss", 0.5, seed=2)
    assert build_wiring(2, twice.damage).alive.sum() == 16
    assert not (build_wiring(2, twice.damage).alive & ~build_wiring(2, once.damage).alive).any()
