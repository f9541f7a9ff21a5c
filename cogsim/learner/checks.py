"""The contract that every learner must meet."""

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.errors import CogsimError, add_error_context
from cogsim.core.grid import points
from cogsim.core.seeds import build_rng
from cogsim.core.space import InputSpace
from cogsim.core.task import Task
from cogsim.learner.growth import grow
from cogsim.learner.interface import BaseLearner, BaseSubject
from cogsim.learner.model import LearntModel
from cogsim.learner.numpy_learner import NumpyLearner
from cogsim.learner.registry import AnyLearner, build_learner

TEST_ROW_COUNT = 37
"""An odd number, so that a model that confuses the row axis with another axis fails."""


def check_learner(learner: AnyLearner, task: Task | None = None) -> None:
    """Grow a few subjects with `learner`, and raise an error at the first contract violation.

    A learner must return finite outputs of the correct shape, evaluate each row independently, and
    be deterministic for a seed. A custom gradient must match its outputs, and further learning must
    not mutate the initial model. Accuracy is not checked.

    Parameters
    ----------
    learner : str, class or instance
        As `cogsim.grow` takes it.
    task : Task, optional
        The task to train on. By default, one small task with two categories and one with three.

    Raises
    ------
    CogsimError
        The message names the learner and the violation.

    Examples
    --------
    >>> check_learner("cascade")
    """
    learner_instance = build_learner(learner=learner)
    for test_task in _build_default_tasks() if task is None else [task]:
        with add_error_context(f"learner {type(learner_instance).__name__}"):
            _check_learner_on_task(learner_instance, test_task)


def _build_default_tasks() -> list[Task]:
    grid = points(InputSpace.box(0, 4, 2, whole=True)) / 4
    space = InputSpace.box(0, 1, 2)
    return [
        Task.from_rule("halves", grid, space, Coding.of("ab"), lambda X: (X[..., 0] > 0.6) * 1),
        Task.from_rule("thirds", grid, space, Coding.of("abc"), lambda X: (X > 0.6).sum(axis=-1)),
    ]


def _check_learner_on_task(learner: BaseLearner, task: Task) -> None:
    subject = grow(task, 1, learner=learner)
    if not isinstance(subject, BaseSubject) or not isinstance(subject.network, learner.model_type):
        raise CogsimError(
            f"grow must return a subject with a {learner.model_type.__name__}, not {subject!r:.60}"
        )
    model, rng = subject.network, build_rng(0, "check")
    # Offset from the patterns, where a distance-based model may not be differentiable.
    X = task.encoded[rng.integers(len(task.inputs), size=TEST_ROW_COUNT)]
    X = (X + 0.05 * rng.standard_normal(X.shape)).astype(np.float32)

    outputs = model.respond(X)
    expected_shape = (TEST_ROW_COUNT, task.coding.output_count)
    if outputs.shape != expected_shape or not np.isfinite(outputs).all():
        raise CogsimError(
            f"outputs must be finite and of shape {expected_shape}; got "
            f"shape {outputs.shape} with {np.sum(~np.isfinite(outputs))} non-finite values"
        )
    if not _are_outputs_close(model.respond(X), outputs):
        raise CogsimError(
            "outputs returned two answers for one input; make it deterministic, as Eq. 1 requires"
        )
    if not _are_outputs_close(
        np.concatenate([model.respond(X[:1]), model.respond(X[1:])]), outputs
    ):
        raise CogsimError("a row's outputs depend on the other rows; check each axis= in outputs")
    if not _are_outputs_close(grow(task, 1, learner=learner).network.respond(X), outputs):
        raise CogsimError("seed=1 gave two different models; draw random numbers only from rng")
    _check_gradient(model, X)
    if "further learning" in learner.capabilities:
        grow(task, 2, learner=learner, start=model).network.respond(X)
        if not _are_outputs_close(model.respond(X), outputs):
            raise CogsimError("further learning mutated the start model; copy its arrays first")


def _are_outputs_close(actual: np.ndarray, expected: np.ndarray) -> bool:
    return np.allclose(actual, expected, rtol=1e-4, atol=1e-5)


def _check_gradient(model: LearntModel, X: np.ndarray) -> None:
    if not isinstance(model, NumpyLearner):
        return
    analytic, numerical = model.jacobian(X), NumpyLearner.gradient(model, X.astype(float))
    max_differences = np.abs(analytic - numerical).max(axis=(1, 2))
    # Tolerate a few rows at non-differentiable points, where finite differences are unreliable.
    if np.mean(max_differences > 1e-3 + 0.02 * np.abs(numerical).max(axis=(1, 2))) > 0.1:
        raise CogsimError(
            "gradient differs from finite differences of outputs by up to "
            f"{max_differences.max():.3g}; correct it, or remove it to use the numerical gradient"
        )
