"""The internal components of fitting, on inputs small enough to verify manually."""

import numpy as np
import pytest

from cogsim import CogsimError
from cogsim.core.space import InputSpace
from cogsim.fitting import ChoiceModel, Model, ParticipantTrials, make_model
from cogsim.fitting.candidates import CandidateModel, FreeParameter
from cogsim.fitting.checks import validate_no_lookahead
from cogsim.fitting.examples import lattice, requests
from cogsim.fitting.examples.density import estimate_kernel_log_density
from cogsim.fitting.search import LikelihoodFunction
from cogsim.fitting.settings import ResponseRule
from cogsim.fitting.trials import scale_stimuli

UNIT_INTERVAL = InputSpace.box(0, 1, 1)


def test_model_that_reads_current_feedback_is_rejected():
    class CurrentFeedbackModel(ChoiceModel):
        def evidence(self, trials):
            return np.eye(2)[trials.feedback]

    trials = ParticipantTrials(1, UNIT_INTERVAL, ("a", "b"), [[0]], [0], [0], [-1])
    model = Model("lookahead", CurrentFeedbackModel(), None, ResponseRule())
    with pytest.raises(CogsimError, match="'lookahead': its prediction of trial 1 changes"):
        validate_no_lookahead(model, [trials])


def test_fitted_lapse_rate_is_twice_error_rate_with_two_categories():
    class FirstCategoryModel(ChoiceModel):
        def evidence(self, trials):
            return np.tile([0, -np.inf], (len(trials), 1))

    blanks, responses = [-1] * 10, [0] * 9 + [1]
    trials = ParticipantTrials(1, UNIT_INTERVAL, ("a", "b"), [[0]] * 10, blanks, responses, blanks)
    model = Model("first", FirstCategoryModel(), None, ResponseRule())
    candidate = CandidateModel(model, (FreeParameter("lapse", 0.01, 1),))
    estimate = LikelihoodFunction(candidate, [trials]).maximize()
    assert estimate.values["lapse"] == pytest.approx(0.2, abs=0.005)


def test_free_parameter_supports_logarithmic_and_integer_scales():
    assert FreeParameter("rate", 0.01, 1.0).convert_to_value(0.5) == pytest.approx(0.1)
    assert FreeParameter("units", 1, 4, is_integer=True).convert_to_value(1) == 4


def test_builtin_example_model_defaults():
    assert make_model("copy-and-tweak").examples.contrast == 0
    assert make_model("chain").examples.default_free() == {"jump": (0.05, 3.0)}
    free_names = list(make_model("packer-chain").examples.default_free())
    assert free_names == ["c", "contrast", "target", "jump"]


def test_stimuli_are_scaled_to_unit_range():
    assert scale_stimuli(InputSpace.box(0, 8, 2), np.array([[2.0, 8.0]])).tolist() == [[0.25, 1]]


def test_kernel_density_sums_to_one_on_grid():
    space, samples = InputSpace.box(0, 2, 1, whole=True), np.array([[0], [0], [1]])
    log_densities = estimate_kernel_log_density(space, samples, np.array([[0], [1], [2]]))
    assert np.exp(log_densities).sum() == pytest.approx(1, abs=1e-9)


def test_lattice_has_centered_points_and_includes_upper_bound():
    two_cells = lattice.Lattice(InputSpace.box(0, 8, 1), (2,))
    assert two_cells.points.tolist() == [[2], [6]]
    assert two_cells.find_cell_indices(np.array([[8.0]])).tolist() == [1]


def test_lattice_respects_cell_limit():
    assert lattice.build_lattice(InputSpace.box(0, 1, 3)).shape == (13, 13, 13)
    assert lattice.build_lattice(InputSpace.box(0, 1, 5)) is None


def test_jumps_are_clipped_to_end_cells():
    probabilities = lattice.compute_jump_probabilities((3,), 0.7, (False,))
    assert probabilities[0, 1].round(2).tolist() == [0.41, 0.19, 0.41]


def test_single_chain_step_applies_metropolis_ratio():
    jumps = lattice.compute_jump_probabilities((2,), 100, (False,))
    distribution = lattice.compute_chain_distribution([[1, 0]], np.log([[2, 1]]), (2,), jumps, [1])
    assert distribution.round(2).tolist() == [[0.75, 0.25]]


@pytest.fixture
def invention_trials():
    """One studied item of category a at 0, and then one example of category b at 4."""
    space = InputSpace.box(0, 4, 1, whole=True)
    return ParticipantTrials("1", space, "ab", [[0], [4]], [0, -1], [-1, -1], [-1, 1])


def test_request_separates_previous_examples_from_other_categories(invention_trials):
    request = requests.ExampleRequest.from_trials(invention_trials, 1)
    assert request.is_invention
    assert request.previous_examples.tolist() == [[4]]
    assert request.other_category_items.tolist() == [[0]]
    request_set = requests.RequestSet((request,))
    assert request_set.distinct_items.tolist() == [[0], [4]]
    assert request_set.item_counts.in_other_categories.tolist() == [[1, 0]]


def test_batch_deduplicates_equal_requests(invention_trials):
    [batch] = requests.build_example_batches((invention_trials, invention_trials))
    assert len(batch.requests) == 1
    assert batch.request_indices.tolist() == [0, 0]
    assert batch.examples.tolist() == [[4], [4]]


def test_distance_wraps_only_on_circular_feature():
    space = InputSpace.box(0, 8, 2, whole=True)
    assert requests.compute_feature_periods(space, ("x2",)).tolist() == [np.inf, 9]
    origin, items = np.zeros((1, 2)), np.array([[8, 0], [0, 8]])
    distances = requests.compute_mean_absolute_distances(space, ("x2",), origin, items)
    assert distances.tolist() == [[1, 0.125]]
