"""Small known-answer cases for the utility functions of `cogsim.generator`."""

import numpy as np

import cogsim
from cogsim.core.coding import Coding
from cogsim.core.space import InputSpace
from cogsim.generator.adapters.domains import build_input_domain
from cogsim.generator.damage import Damage
from cogsim.generator.grid import GridModel, compute_exact_point_probabilities
from cogsim.generator.short_chain import propose_single_axis_jumps, sample_acceptance_mask


def test_named_bounds_give_column_names():
    assert build_input_domain(None, None, {"size": (0, 1)}).space.names == ("size",)


def test_repeated_lesion_removes_fraction_of_remainder():
    damage = Damage().with_lesion("weaker-beta", 0.5).with_lesion("weaker-beta", 0.5)
    assert damage["weaker-beta"] == 0.75


def test_exact_distribution_is_normalized_likelihood():
    probabilities = compute_exact_point_probabilities(
        np.array([[0.5], [0.0]]), np.array([[0.5]]), beta=4
    )
    assert probabilities.round(2).tolist() == [[0.73, 0.27]]


def test_grid_model_generates_only_matching_point():
    space, coding = InputSpace.box(1, 3, 1, whole=True), Coding.of(["low", "high"])
    model = GridModel(space, coding, np.array([[-0.5], [-0.5], [0.5]]))
    assert cogsim.generate(model, "high", n=3).x.tolist() == [[3.0], [3.0], [3.0]]


def test_single_axis_jump_changes_one_input():
    x = np.full((1, 3), 0.5)
    assert (propose_single_axis_jumps(x, 0.1, np.random.default_rng(1)) != x).sum() == 1


def test_lapse_accepts_any_proposal_that_satisfies_constraints():
    accept_mask = sample_acceptance_mask(np.array([0, -50, -np.inf]), 1, np.random.default_rng(1))
    assert accept_mask.tolist() == [True, True, False]
