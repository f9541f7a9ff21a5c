"""Four checks that MADE is a distribution, and injected faults that each check must detect."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

from cogsim.made import staircase
from cogsim.made.activations import ACTIVATIONS, apply_activation
from cogsim.made.descent import apply_adadelta_update
from cogsim.made.masks import Mask
from cogsim.made.network import MaskedNetwork, _build_staircase
from cogsim.made.sampling import IncrementalSampler
from tests.made import oracle
from tests.made.oracle import build_random_ensemble, enumerate_binary_rows

BIT_COUNT = 8
ROWS = enumerate_binary_rows(BIT_COUNT)
VARIANTS = {
    "default": {},
    "no direct": {"direct": False},
    "conditioning": {"conditioning": True},
    "given ordering": {"ordering": [3, 7, 0, 5, 1, 6, 2, 4]},
    "deep": {"hidden": [30, 25]},
    "deep, everything": {"hidden": [20, 3, 20], "conditioning": True, "masks": 3},
    "order-agnostic": {"masks": 3, "agnostic": "order"},
    "connectivity-agnostic": {"masks": 3, "agnostic": "connectivity"},
    "fresh": {"masks": "fresh", "ensemble": 4},
    "narrow": {"hidden": 2},
    **{name: {"activation": name} for name in ("relu", "sigmoid", "tanh")},
}
parametrize_variants = pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)


def compute_total_probability(ensemble):
    return np.exp(ensemble.compute_log_probabilities(ROWS)).sum()


def compute_dependency_matrix(network):
    """Return a mask of which logits depend on which inputs, both sorted by degree."""
    x, order = np.random.default_rng(0).random((20, BIT_COUNT)), network.unit_orders[0]
    differences = [
        network.compute_activations(x + perturbation, -1) - network.compute_activations(x, -1)
        for perturbation in np.eye(BIT_COUNT)
    ]
    return (np.abs(differences).max(axis=1).T > 0)[np.ix_(order, order)]


def compute_chi_square_p_value(samples, probabilities):
    counts = np.bincount(
        samples.astype(int) @ 2 ** np.arange(BIT_COUNT)[::-1], minlength=2**BIT_COUNT
    )
    expected = len(samples) * probabilities / probabilities.sum()
    rare_mask = expected < 5
    rare_mask[expected.argmin()] = True
    pooled = [
        np.append(frequencies[~rare_mask], frequencies[rare_mask].sum())
        for frequencies in (counts, expected)
    ]
    return chisquare(*(frequencies[pooled[1] > 0] for frequencies in pooled)).pvalue


def build_network_with_all_degrees(hidden_widths):
    ensemble = build_random_ensemble(hidden=hidden_widths, direct=False)
    degrees = [np.arange(width) % (BIT_COUNT - 1) + 1 for width in hidden_widths]
    return MaskedNetwork(
        ensemble.architecture,
        ensemble.weights,
        Mask.from_ordering(ensemble.masks[0].ordering, degrees),
    )


@parametrize_variants
def test_probabilities_sum_to_one(variant):
    assert compute_total_probability(build_random_ensemble(**variant)) == pytest.approx(
        1, abs=1e-10
    )


@parametrize_variants
def test_jacobian_is_strictly_triangular(variant):
    ensemble = build_random_ensemble(**variant)
    for k in range(len(ensemble.masks)):
        dependencies = compute_dependency_matrix(ensemble.get_network(k))
        assert dependencies.any() and not np.triu(dependencies).any()


@pytest.mark.parametrize("hidden", [[7], [14, 7, 9]])
def test_jacobian_is_dense_below_diagonal(hidden):
    assert (
        compute_dependency_matrix(build_network_with_all_degrees(hidden)) == np.tri(BIT_COUNT, k=-1)
    ).all()


@parametrize_variants
def test_samples_follow_log_prob(variant):
    ensemble = build_random_ensemble(**variant)
    samples = ensemble.sample_rows(100_000, np.random.default_rng(1))
    assert (
        compute_chi_square_p_value(samples, np.exp(ensemble.compute_log_probabilities(ROWS))) > 1e-6
    )


@parametrize_variants
def test_incremental_samples_equal_full_passes(variant):
    ensemble = build_random_ensemble(**variant)
    noise = np.random.default_rng(2).random((300, BIT_COUNT))
    for k, mask in enumerate(ensemble.masks):
        expected = oracle.sample_with_full_passes(ensemble, mask, noise, mask.ordering)
        assert (IncrementalSampler(ensemble.get_network(k)).sample_rows(noise) == expected).all()


@pytest.mark.parametrize("variant", [*VARIANTS.values(), {"masks": 0}], ids=[*VARIANTS, "plain"])
def test_gradients_match_central_differences(variant):
    ensemble, rows = build_random_ensemble(**variant), ROWS[5::37]
    architecture, weights, mask = ensemble.architecture, ensemble.weights, ensemble.masks[-1]
    network, gradient = MaskedNetwork(architecture, weights, mask), np.full_like(weights, np.nan)
    nll = network.compute_gradient(rows, architecture.split_into_matrices(gradient))

    def compute_loss(w):
        return -oracle.compute_log_probabilities(architecture, w, mask, rows).mean()

    perturbations = 1e-6 * np.eye(len(weights))
    finite_differences = [
        (compute_loss(weights + perturbation) - compute_loss(weights - perturbation)) / 2e-6
        for perturbation in perturbations
    ]
    assert nll == pytest.approx(compute_loss(weights), abs=1e-12)
    np.testing.assert_allclose(
        network.restore_unit_order(gradient), finite_differences, rtol=0, atol=1e-7
    )


def test_output_connected_to_equal_degree_breaks_normalization(monkeypatch):
    monkeypatch.setattr(Mask, "get_max_sender_degrees", lambda mask, layer: mask.degrees[layer])
    ensemble = build_random_ensemble(direct=False)
    assert abs(compute_total_probability(ensemble) - 1) > 1e-3
    assert np.triu(compute_dependency_matrix(ensemble.get_network())).any()


def test_direct_self_connection_breaks_normalization(monkeypatch):
    def build_faulty_staircase(mask, link):
        correct = _build_staircase(mask, link)
        return staircase.StaircaseMask(correct.fan_in + (link.name == "A"), correct.sender_count)

    monkeypatch.setattr("cogsim.made.network._build_staircase", build_faulty_staircase)
    assert abs(compute_total_probability(build_random_ensemble()) - 1) > 1e-3


def test_averaging_log_probabilities_breaks_normalization():
    ensemble = build_random_ensemble(masks=3)
    logs = [ensemble.get_network(k).compute_log_probabilities(ROWS) for k in range(3)]
    assert np.exp(np.mean(logs, axis=0)).sum() < 0.99


def test_strict_hidden_mask_is_normalized_but_fails_jacobian_check(monkeypatch):
    monkeypatch.setattr(Mask, "get_max_sender_degrees", lambda mask, layer: mask.degrees[layer] - 1)
    assert compute_total_probability(build_random_ensemble()) == pytest.approx(1, abs=1e-10)
    assert (
        compute_dependency_matrix(build_network_with_all_degrees([7])) != np.tri(BIT_COUNT, k=-1)
    ).any()


def test_sampling_in_column_order_fails_chi_square():
    ensemble, noise = build_random_ensemble(), np.random.default_rng(1).random((5000, BIT_COUNT))
    samples = oracle.sample_with_full_passes(ensemble, ensemble.masks[0], noise, range(BIT_COUNT))
    assert (
        compute_chi_square_p_value(samples, np.exp(ensemble.compute_log_probabilities(ROWS))) < 1e-6
    )


@pytest.mark.parametrize("name", ["default", "deep", "connectivity-agnostic"])
def test_completions_follow_conditional_distribution(name):
    ensemble = build_random_ensemble(**VARIANTS[name])
    prefix, known_bits = ensemble.masks[0].ordering[:4], np.full((50_000, BIT_COUNT), np.nan)
    known_bits[:, prefix] = [1, 0, 0, 1]
    samples = ensemble.sample_rows(len(known_bits), np.random.default_rng(3), known_bits)
    p = np.exp(ensemble.compute_log_probabilities(ROWS)) * (ROWS[:, prefix] == [1, 0, 0, 1]).all(
        axis=1
    )
    assert (samples[:, prefix] == [1, 0, 0, 1]).all()
    assert compute_chi_square_p_value(samples, p) > 1e-6


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.integers(1, 7),
    st.lists(st.integers(1, 12), min_size=1, max_size=3),
    st.booleans(),
    st.booleans(),
    st.integers(0, 1000),
)
def test_arbitrary_architecture_matches_oracle(bit_count, hidden, direct, conditioning, seed):
    ensemble = build_random_ensemble(
        bit_count, seed, hidden=hidden, direct=direct, conditioning=conditioning
    )
    rows = enumerate_binary_rows(bit_count)
    expected = oracle.compute_log_probabilities(
        ensemble.architecture, ensemble.weights, ensemble.masks[0], rows
    )
    np.testing.assert_allclose(ensemble.compute_log_probabilities(rows), expected, atol=1e-11)
    assert np.exp(expected).sum() == pytest.approx(1, abs=1e-10)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.integers(1, 40),
    st.lists(st.integers(1, 50), min_size=1, max_size=3),
    st.booleans(),
    st.integers(10, 50),
    st.integers(0, 1000),
)
def test_float32_products_skip_only_masked_weights(
    bit_count, hidden, conditioning, row_count, seed
):
    """Float32 goes through the staircase's own kernels, and float64 through whole matrices."""
    ensemble = build_random_ensemble(bit_count, seed, 0.2, hidden=hidden, conditioning=conditioning)
    architecture, mask = ensemble.architecture, ensemble.masks[0]
    rows = np.random.default_rng(seed).integers(2, size=(row_count, bit_count), dtype=np.uint8)

    def compute_flat_gradient(network):
        flat = np.full_like(network.weights, np.nan)
        network.compute_gradient(rows, architecture.split_into_matrices(flat))
        return network.restore_unit_order(flat)

    float32_network = MaskedNetwork(architecture, ensemble.weights.astype(np.float32), mask)
    expected = oracle.compute_log_probabilities(architecture, ensemble.weights, mask, rows)
    np.testing.assert_allclose(float32_network.compute_log_probabilities(rows), expected, rtol=1e-5)
    np.testing.assert_allclose(
        compute_flat_gradient(float32_network),
        compute_flat_gradient(ensemble.get_network()),
        atol=1e-5,
    )


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_float32_series_match_exact_functions(name):
    z = np.append(np.linspace(-100, 100, 20_000), [-1e6, 1e6]).astype(np.float32)
    h = z.copy()
    slope = np.empty_like(z)
    g = oracle.ACTIVATION_FUNCTIONS[name]
    exact = z.astype(float)
    apply_activation(ACTIVATIONS.index(name), h, slope)
    np.testing.assert_allclose(h, g(exact), rtol=1e-6, atol=3e-7 if name == "tanh" else 1e-12)
    np.testing.assert_allclose(slope, (g(exact + 1e-4) - g(exact - 1e-4)) / 2e-4, atol=2e-6)


def test_adadelta_matches_zeiler_equations_within_spans():
    weights, averages = np.zeros(100, np.float32), np.zeros((2, 100), np.float32)
    expected, squares, steps = np.zeros((3, 100))
    for g in np.random.default_rng(0).standard_normal((30, 100), np.float32):
        apply_adadelta_update(weights, g, averages, np.array([[0, 3], [10, 100]]), np.float32(1e-4))
        squares = 0.95 * squares + 0.05 * g**2
        step = -np.sqrt(steps + 1e-4) / np.sqrt(squares + 1e-4) * g
        steps, expected = 0.95 * steps + 0.05 * step**2, expected + step
    expected[3:10] = 0
    np.testing.assert_allclose(weights, expected, atol=1e-6)


def test_connection_matrix_follows_ordering_and_degrees():
    mask = Mask.from_ordering([2, 0, 1], [np.array([1, 2])])
    assert mask.build_connection_matrix(0, 1).astype(int).tolist() == [[0, 0, 1], [1, 0, 1]]
