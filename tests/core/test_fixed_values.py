"""Examples retain a count that is constant within one category."""

import numpy as np
import pandas as pd
import pytest

import cogsim
from cogsim.core.beta import estimate_default_beta
from cogsim.core.prior.fixed_values import split_clusters_on_majority
from cogsim.core.prior.sampling import sample_stimuli

FIXED_COUNT = 6


def build_task(other_counts, separation, seed):
    """Build three Gaussian categories. `petals` is constant in category 0 and random elsewhere."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(range(3), 40)
    table = pd.DataFrame(rng.normal(size=(120, 6)) + separation * np.eye(6)[labels])
    table = table.add_prefix("size_").round(2)
    table["petals"] = np.where(labels == 0, FIXED_COUNT, rng.choice(other_counts, 120))
    return cogsim.Task.from_arrays(table, labels)


def compute_retention(network):
    examples = cogsim.generate(network, 0, 1000, seed=1).to_frame()
    return np.mean(examples.petals == FIXED_COUNT)


@pytest.mark.parametrize("other_counts", [(0, 2, 4, 5, 8), range(10), range(30)], ids=str)
def test_examples_retain_count_constant_in_category(other_counts):
    subjects = [cogsim.grow(build_task(other_counts, 3.5, seed), seed) for seed in range(3)]
    assert np.mean([compute_retention(subject.network) for subject in subjects]) >= 0.9


def test_prior_retains_fixed_count_without_network():
    task = build_task(range(30), separation=8, seed=0)
    draws = sample_stimuli(task.space, task.prior, 4000, np.random.default_rng(0))
    assert np.mean(draws[draws[:, 0] > 5, -1] == FIXED_COUNT) > 0.95


def test_prior_keeps_marginal_distribution_of_count():
    task = build_task(range(10), separation=3.5, seed=0)
    draws = sample_stimuli(task.space, task.prior, 20_000, np.random.default_rng(0))
    expected = np.bincount(task.inputs[:, -1].astype(int)) / 120
    assert np.bincount(draws[:, -1].astype(int)) / 20_000 == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(("category", "petals"), [(0, FIXED_COUNT), (1, FIXED_COUNT), (1, 2)])
def test_clamped_count_gives_members_of_requested_category(category, petals):
    network = cogsim.grow(build_task(range(10), separation=5, seed=0)).network
    examples = cogsim.generate(network, category, 500, clamp={"petals": petals})
    assert np.mean(examples.x[:, :3].argmax(axis=1) == category) > 0.9


@pytest.mark.parametrize(("count_weight", "is_raised"), [(0.5, True), (0.0, False)])
def test_default_beta_rises_only_if_that_retains_fixed_count(count_weight, is_raised):
    # The count is the only cue. It stops being constant if one member of category 0 differs.
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], [60, 140])
    counts = np.where(labels == 0, FIXED_COUNT, rng.integers(10, size=200))
    inputs = np.column_stack([rng.normal(size=200), counts])
    task = cogsim.Task.from_arrays(inputs, labels)
    unfixed_labels = np.where(np.arange(200) == np.argmax(counts != FIXED_COUNT), 0, labels)

    def respond(encoded):
        has_other_count = task.space.decode(encoded)[:, 1:] != FIXED_COUNT
        return count_weight * has_other_count - 0.6 * np.tanh(encoded[:, :1]) ** 2 + 0.1

    unfixed_beta = estimate_default_beta(cogsim.Task.from_arrays(inputs, unfixed_labels), respond)
    assert unfixed_beta < 20
    assert (estimate_default_beta(task, respond) > unfixed_beta) == is_raised


def test_only_significant_majority_splits_cluster():
    # The 6s are a local majority and globally rare. The 0s are a majority everywhere.
    counts = np.array([6] * 7 + [4] + [0, 0, 0, 0, 0, 0, 2, 8] * 3, float)[:, None]
    components, fixed_values = split_clusters_on_majority(
        counts, counts, np.split(np.arange(32), 4)
    )
    assert [len(rows) for rows in components] == [7, 1, 8, 8, 8]
    assert fixed_values.component_indices.tolist() == [0]
