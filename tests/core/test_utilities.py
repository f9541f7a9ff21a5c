"""Small known-answer cases for the utility functions of `cogsim.core`."""

import numpy as np
import pytest

import cogsim
from cogsim.core.batches import iter_row_slices
from cogsim.core.beta import estimate_default_beta
from cogsim.core.components import (
    PrincipalComponents,
    fit_principal_components,
    needs_principal_components,
)
from cogsim.core.grid import compute_point_frequencies
from cogsim.core.likelihood import compute_log_likelihood
from cogsim.core.outliers import clip_outliers, compute_shift_and_scale
from cogsim.core.registry import Registry
from cogsim.core.space import InputSpace
from cogsim.core.unit_box import count_valid_values, from_unit_box, to_unit_box
from cogsim.core.user_warnings import warn_at_caller


def test_row_slices_respect_element_limit():
    slices = iter_row_slices(5, row_length=4, max_element_count=8)
    assert [list(range(5))[rows] for rows in slices] == [[0, 1], [2, 3], [4]]


def test_default_beta_is_20_for_flat_prior():
    task = cogsim.tasks.xor()
    assert estimate_default_beta(task, cogsim.grow(task).network.respond) == 20


def test_component_scores_are_scaled_projections():
    components = PrincipalComponents(np.array([[0.6, 0.8]]), 5.0)
    assert components.compute_scores(np.array([[3.0, 4.0]])).tolist() == [[1.0]]


def test_wide_table_needs_no_principal_components():
    assert not needs_principal_components(InputSpace.box(0, 1, 100))


def test_collinear_images_have_one_principal_component():
    components = fit_principal_components(np.array([[3.0, 4.0], [-3.0, -4.0]]))
    assert components.axes.round(2).tolist() == [[0.6, 0.8]]


def test_point_frequencies_are_fractions_of_examples():
    space, examples = InputSpace.box(1, 2, 1, whole=True), np.array([[1], [2], [2], [2]])
    assert compute_point_frequencies(space, examples).tolist() == [0.25, 0.75]


def test_log_likelihood_is_minus_beta_times_squared_distance():
    log_likelihoods = compute_log_likelihood(4, np.array([0.5]), np.array([[0.25, -0.5]]))
    assert log_likelihoods.tolist() == [-0.25, -4.0]


def test_warning_is_attributed_to_caller():
    with pytest.warns(UserWarning, match="^left out 'id'$") as caught:
        warn_at_caller("left out 'id'")
    assert caught[0].filename == __file__


def test_outlier_is_clipped_to_fence():
    assert clip_outliers(np.array([*range(11), 9999.0])).max() == 46


def test_shift_and_scale_are_mean_and_sd_without_outliers():
    assert compute_shift_and_scale(np.array([1.0, 3.0])) == (2.0, 1.0)


def test_registered_part_applies_to_subclass_of_target_type(monkeypatch):
    monkeypatch.setattr(Registry, "_instances", [])
    registry = Registry("fraction")
    registry.add("half", 0.5, source=float, target_type=int)
    assert registry.find("half", bool) == 0.5


def test_valid_value_count_includes_both_bounds():
    assert count_valid_values(InputSpace.box(0, 8, 1, whole=True)).tolist() == [9]


def test_unit_box_maps_to_valid_values():
    space = InputSpace.box(0, 8, 2, whole=True)
    assert from_unit_box(space, np.array([0.1, 1.0])).tolist() == [0, 8]


def test_discrete_values_map_to_interval_centers():
    space = InputSpace.box(0, 1, 2, whole=True)
    assert to_unit_box(space, np.array([0, 1])).tolist() == [0.25, 0.75]
