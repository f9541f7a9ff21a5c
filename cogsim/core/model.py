"""The interface through which a generator evaluates a trained model.

A generator evaluates a model on groups of 16 points at once, in two float32 buffers of shape
(groups, model.activity_row_count, 16). In `activity`, row 0 holds 1, the encoded inputs follow, and
the last rows are the outputs. The rows between are private to the model.

Forward:  the model reads the inputs and writes the outputs.
Backward: the generator has overwritten the outputs with a vector v. The model writes the gradient
          of v . f(x) to the inputs' rows of `signals`.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.errors import CogsimError
from cogsim.core.prior import Prior
from cogsim.core.space import InputSpace

FORWARD, BACKWARD = 0, 1
DEFAULT_BETA = 20.0
"""The beta of Eq. 1 on a task with a flat prior, and the highest default on any other."""


class CompiledRoutine(NamedTuple):
    """A C function and its data, so that one compiled sampler can evaluate any model.

    It is called as f(weights, layout, activity, signals, group_count, direction), and returns 0, or
    1 to stop the sampler.
    """

    address: int
    weights: np.ndarray = np.zeros(0, np.float32)
    layout: np.ndarray = np.zeros(0, np.int32)


class DifferentiableModel(Protocol):
    """A differentiable function f from an input space to coded outputs."""

    @property
    def space(self) -> InputSpace: ...

    @property
    def coding(self) -> Coding: ...

    @property
    def prior(self) -> Prior | None: ...

    @property
    def beta(self) -> float:
        """The beta of Eq. 1 for a generator that has no explicit one."""

    @property
    def activity_row_count(self) -> int: ...

    @property
    def is_compiled(self) -> bool:
        """Whether `bind` returns a `CompiledRoutine`."""

    def respond(self, encoded: np.ndarray) -> np.ndarray:
        """Evaluate f on `encoded`, (rows, inputs), and return (rows, outputs)."""

    def bind(self, activity: np.ndarray, signals: np.ndarray) -> CompiledRoutine | Any:
        """Return the forward and backward passes over the buffers `activity` and `signals`.

        The result is a `CompiledRoutine`, or a Python function of (group_count, direction).
        """


def has_model_interface(model: object) -> bool:
    return hasattr(model, "bind") and hasattr(model, "coding")


def validate_model(model: Any) -> DifferentiableModel:
    """Return `model`, or raise `CogsimError` if it does not implement `DifferentiableModel`."""
    if not has_model_interface(model):
        raise CogsimError(f"expected a network, such as subject.network, not {model!r:.80}")
    return model
