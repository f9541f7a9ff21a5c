"""The settings of backpropagation."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from cogsim.core.subject import Capability
from cogsim.core.task import Task
from cogsim.learner.interface import BaseLearner, StopRule
from cogsim.learner.model import LearntModel
from cogsim.learner.network import Network
from cogsim.learner.outputs import ERROR_INDEX
from cogsim.learner.units import UnitKind

_TASK_SETTING_NAMES = ("output", "stop", "score_threshold", "error_index", "max_output_epochs")
"""The keys of `task.learner` that also apply to backpropagation: outputs and stopping criteria."""


class BackpropSettings(BaseLearner):
    """The fields of `Backprop`, which adds early stopping and assessment in its `grow`."""

    has_smooth_predictions = False
    growth_only_settings = ("stop", "error_index", "max_output_epochs")

    hidden: int = Field(25, ge=1, le=1000)
    """Sigmoid units in each hidden layer."""
    layers: int = Field(1, ge=1, le=5)
    """Hidden layers. Each layer, and the outputs, receive input only from the previous layer."""
    output: UnitKind | None = None
    """The outputs' kind: by default sigmoid for categories, and linear for real values."""

    optimiser: Literal["adam", "momentum"] = "adam"
    """Adam, after Kingma & Ba (2015), or plain gradient descent with momentum."""
    learning_rate: float = Field(0.03, gt=0, le=100)
    """The step size. With "momentum" it multiplies the mean gradient, and should be near 1."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """The fraction of the previous direction that is retained: Adam's first decay rate."""
    weight_decay: float = Field(0.0, ge=0, le=1)
    """This multiple of each weight is added to its mean gradient."""

    stop: StopRule = "victory"
    """The stopping rule. "cessation" also stops when the error stagnates, and "held-out" when the
    held-out error does. "auto", the default for tables, selects a rule from the data."""
    score_threshold: float | None = Field(None, gt=0)
    """The maximum error of any output for "victory": by default 0.4, or see `error_index`."""
    error_index: float = Field(ERROR_INDEX, gt=0)
    """The maximum RMS error over the targets' sd, for real values with no `score_threshold`."""
    max_output_epochs: int = Field(5000, ge=1, le=10**7)
    """The limit on epochs. Every epoch of backpropagation trains the outputs."""

    @property
    def model_type(self) -> type[LearntModel]:
        return Network

    @property
    def capabilities(self) -> frozenset[Capability]:
        return frozenset({"epochs", "further learning"})

    @classmethod
    def task_defaults(cls, task: Task) -> Mapping[str, Any]:
        return {
            key: task.learner[key]
            for key in _TASK_SETTING_NAMES
            if task.learner.get(key) is not None
        }
