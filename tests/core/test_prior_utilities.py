"""Small known-answer cases for the functions that fit and condition a prior."""

import numpy as np

import cogsim
from cogsim.core.prior.dependencies import find_exclusive_flag_groups, find_linear_dependencies
from cogsim.core.prior.familiarity import fit_familiarity_prior
from cogsim.core.prior.fixed_values import find_multivalued_inputs
from cogsim.core.prior.images import RIDGE_VARIANCE, condition_on_fragment, fit_image_prior
from cogsim.core.prior.mixture import GaussianMixture
from cogsim.core.prior.quantiles import compute_interpolated_quantiles, compute_normal_scores
from cogsim.core.space import InputSpace


def test_familiarity_prior_has_one_component_per_eight_rows():
    rows = np.random.default_rng(0).normal(size=(80, 2))
    assert fit_familiarity_prior(InputSpace.box(-5, 5, 2), rows).mixture.means.shape == (10, 2)


def test_binary_and_constant_inputs_are_not_multivalued():
    assert find_multivalued_inputs(np.array([[0, 2, 7], [1, 4, 7], [1, 6, 7]])).tolist() == [1]


def test_image_prior_has_overlapping_components_of_rank_eight():
    task = cogsim.tasks.digits().subset(slice(100))
    prior = fit_image_prior(task.space, task.encoded, task.encoded)
    assert prior.mixture.loadings.shape == (25, 64, 8)


def test_fragment_leaves_weight_on_less_probable_component():
    means, variances = np.array([[-1.0, -1.0], [1.0, 1.0]]), np.full((2, 2), RIDGE_VARIANCE)
    mixture = GaussianMixture(np.ones(2), means, variances, np.zeros((2, 2, 1)))
    conditioned = condition_on_fragment(mixture, np.array([0]), np.array([0.2]))
    assert conditioned.normalized_weights.round(2).tolist() == [0.03, 0.97]


def test_normal_scores_depend_only_on_ranks():
    scores = compute_normal_scores(np.array([3.0, 999.0, 1.0]))
    assert scores.round(2).tolist() == [0.0, 0.97, -0.97]


def test_interpolated_quantiles_skip_gap_between_groups():
    values, probabilities = np.array([1.0, 2, 3, 901, 902, 903]), np.array([0.25, 0.49, 0.51])
    quantiles = compute_interpolated_quantiles(values, probabilities, 1, 903)
    assert quantiles.round().tolist() == [2, 4, 900]


def test_exclusive_flag_group_ends_before_overlapping_input():
    space, rows = InputSpace.box(0, 1, 3, whole=True), np.array([[1, 0, 1], [0, 1, 1], [0, 1, 0]])
    assert find_exclusive_flag_groups(space, rows).tolist() == [[0, 2, 1]]


def test_sum_column_is_detected_as_linear_dependency():
    equations = find_linear_dependencies(np.array([[1.0, 2, 3], [2, 0, 2], [0, 1, 1], [5, 3, 8]]))
    assert (equations / equations[0, 1]).round(6).tolist() == [[0, 1, 1, -1]]
