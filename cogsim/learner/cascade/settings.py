"""The settings of cascade-correlation."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, InstanceOf, field_validator, model_validator

from cogsim.core.space import InputSpace
from cogsim.core.subject import Capability
from cogsim.core.task import Task
from cogsim.learner.interface import BaseLearner, StopRule
from cogsim.learner.model import LearntModel
from cogsim.learner.network import Network
from cogsim.learner.outputs import ERROR_INDEX
from cogsim.learner.units import UnitKind

MAX_RECRUITS = 1000
_SHULTZ_PRESET = {"output_epsilon": 0.35, "output_patience": 8, "candidate_epsilon": 1.0}


class CascadeSettings(BaseLearner):
    """The fields of `cogsim.Learner`, which adds model selection in its `grow`."""

    has_smooth_predictions = False
    growth_only_settings = ("stop", "error_index", "max_output_epochs", "sources")
    invention_defaults: ClassVar[Mapping[str, Any]] = {"max_output_epochs": 5}

    variant: Literal["standard", "sdcc", "kbcc"] = "standard"
    """With "sdcc", half of the pool may join the top layer. Sources alone imply "kbcc"."""
    units: tuple[UnitKind, ...] = Field(("sigmoid",), min_length=1)
    """The candidates' kinds. Several kinds are assigned cyclically across the pool."""
    output: UnitKind | None = None
    """The outputs' kind: by default sigmoid for categories, and linear for real values."""
    sources: tuple[InstanceOf[Network], ...] = Field((), max_length=32)
    """Networks that compete with the candidates for recruitment."""
    encoder: bool = False
    """Whether to leave out the connections from inputs to outputs."""
    pool: int = Field(8, ge=1, le=256)
    """The number of single-unit candidates."""

    stop: StopRule = "victory"
    """The stopping rule. "cessation" also stops when the error stagnates, and "held-out" when the
    held-out error does. "auto", the default for tables, selects a rule from the data."""
    score_threshold: float | None = Field(None, gt=0)
    """The maximum error of any output for "victory": by default 0.4, or see `error_index`."""
    error_index: float = Field(ERROR_INDEX, gt=0)
    """The maximum RMS error over the targets' sd, for real values with no `score_threshold`."""
    max_recruits: int = Field(25, ge=0, le=MAX_RECRUITS)
    max_output_epochs: int | None = Field(None, ge=1)
    """A limit on the epochs of all output phases together."""
    phase_epochs: int = Field(100, ge=1, le=100_000)
    """The longest that one phase lasts."""

    preset: Literal["fahlman", "shultz"] = "fahlman"
    """Defaults for the rest: Fahlman's for the spirals, or those of Shultz's laboratory."""
    mu: float = Field(2.0, gt=0, le=10)
    """Quickprop's limit on the growth of a step."""
    output_epsilon: float = Field(1.0, gt=0)
    output_decay: float = Field(1e-4, ge=0)
    output_patience: int = Field(12, ge=1)
    output_change: float = Field(0.01, ge=0)
    candidate_epsilon: float = Field(100.0, gt=0)
    candidate_decay: float = Field(0.0, ge=0)
    candidate_patience: int = Field(8, ge=1)
    candidate_change: float = Field(0.03, ge=0)

    @property
    def model_type(self) -> type[LearntModel]:
        return Network

    @property
    def capabilities(self) -> frozenset[Capability]:
        return frozenset({"recruiting", "epochs", "further learning"})

    @classmethod
    def task_defaults(cls, task: Task) -> Mapping[str, Any]:
        return task.learner

    def candidate_attention(
        self, space: InputSpace, seed: int, stage: int
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the candidates' input masks for one stage, or None to connect every input.

        Parameters
        ----------
        space : InputSpace
            The task's features.
        seed : int
            The subject's seed.
        stage : int
            The number of the unit to recruit, from 1.

        Returns
        -------
        attention_mask : bool array of shape (encoded inputs, pool)
            Whether each input connects to each candidate.
        score_weights : array of shape (pool,)
            The factor on each candidate's score.
        """
        return None

    @model_validator(mode="before")
    @classmethod
    def _apply_implied_defaults(cls, values: Any) -> Any:
        if isinstance(values, dict):
            if values.get("preset") == "shultz":
                values = _SHULTZ_PRESET | values
            if values.get("sources"):
                values = {"variant": "kbcc"} | values
        return values

    @model_validator(mode="after")
    def _validate_variant_allows_sources(self) -> Self:
        if self.variant == "standard" and self.sources:
            raise ValueError(
                'variant "standard" recruits no sources; to compare it with KBCC, leave out '
                'variant and sweep sources = [[], ["source.npz"]]'
            )
        return self

    @field_validator("units", "sources", mode="before")
    @classmethod
    def _wrap_scalar_in_tuple(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str | Network) else value
