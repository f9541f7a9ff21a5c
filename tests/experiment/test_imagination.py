"""The sampler compared with exact enumeration, on tasks with a finite set of problems."""

import numpy as np
import pytest
from scipy.stats import chisquare

import cogsim
from cogsim import CogsimError, Mala, tasks
from cogsim.core.grid import compute_point_frequencies, points
from cogsim.core.space import InputSpace
from cogsim.generator.evaluation import TargetEvaluator
from cogsim.generator.grid import GridModel, compute_exact_point_probabilities
from cogsim.tasks.children import conservation

TRIAL_COUNT = 2000


def build_model_at_epoch(task_name, epoch):
    task = tasks.make(task_name)
    network = cogsim.grow(task, seed=1).after(epoch)
    outputs = network(task.inputs)
    if task_name == "conservation":
        return GridModel(conservation.FREE_SPACE, task.coding, outputs), outputs
    return network, outputs


def compute_p_values(model, outputs, generator, steps):
    """Yield a chi-square p-value per category for its examples against Eq. 1 (beta 20, 12 bins)."""
    examples = generator.trials(model, TRIAL_COUNT, steps, seed=1)[:, :, -1]
    for fractions, code in zip(
        compute_point_frequencies(model.space, examples), model.coding.codes, strict=True
    ):
        probabilities = np.exp(-20 * ((outputs.astype(float) - code) ** 2).sum(axis=1))
        probabilities /= probabilities.sum()
        order = np.argsort(probabilities)
        bins = np.unique(
            (12 * probabilities[order].cumsum() - 1e-6).astype(int), return_inverse=True
        )[1]
        yield chisquare(
            *(
                TRIAL_COUNT * np.bincount(bins, distribution[order])
                for distribution in (fractions, probabilities)
            )
        )[1]


@pytest.mark.parametrize(
    ("name", "epoch"), [("balance-scale", 20), ("balance-scale", 300), ("conservation", 300)]
)
def test_intact_generator_samples_equation_1_and_lesioned_does_not(name, epoch):
    model, outputs = build_model_at_epoch(name, epoch)
    assert min(compute_p_values(model, outputs, Mala(), 1500)) > 0.001
    assert (
        max(compute_p_values(model, outputs, cogsim.lesion(Mala(), "gate-lapses", 0.2), 100)) < 1e-6
    )


def test_enumeration_uses_target_code_of_category():
    outputs = np.array([[[0.5, -0.5], [0.0, 0.0], [-0.4, 0.4]]])
    probabilities = compute_exact_point_probabilities(
        outputs, tasks.balance_scale().coding.vectors, beta=2
    )[0]
    weights = np.exp([[0, -1, -3.24], [-1, 0, -0.64], [-4, -1, -0.04]])
    np.testing.assert_allclose(probabilities, weights / weights.sum(axis=1, keepdims=True))


def test_grid_model_of_linear_function_has_exact_gradient():
    space, coding = conservation.FREE_SPACE, conservation.CODING
    slopes = np.random.default_rng(1).normal(0, 0.1, (6, 3))
    model = GridModel(space, coding, points(space) @ slopes)
    coordinates = Mala().coordinates(model)
    target = TargetEvaluator(model, coordinates, 1.0, False, 1)
    target.state.position[:] = np.random.default_rng(2).random((1, 6, 16))
    target.evaluate()
    outputs = target.state.item[0, 1:7].T @ slopes
    np.testing.assert_allclose(target.state.log_likelihood[0, 0], -(outputs**2).sum(1), atol=1e-5)
    gradient = -2 * outputs @ slopes.T * coordinates.reparameterization.inputs.gain
    np.testing.assert_allclose(target.state.gradient[0].T, gradient, atol=1e-4)


def test_grid_rejects_non_enumerable_space_and_wrong_shape():
    with pytest.raises(CogsimError, match="continuous"):
        points(InputSpace.box(0, 1, 2))
    with pytest.raises(CogsimError, match="too many"):
        points(InputSpace.box(0, 9, 30, whole=True))
    with pytest.raises(CogsimError, match="expected"):
        GridModel(conservation.FREE_SPACE, conservation.CODING, np.zeros((599, 3)))
