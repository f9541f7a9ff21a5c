"""The base class of a learner's choice model and example model."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field

from cogsim.core.registry import get_docstring_summary
from cogsim.fitting.settings import Fittable
from cogsim.learner.interface import BaseLearner


class LearnerSettings(Fittable):
    """A model whose settings include those of a learner, which keep their own names."""

    subject_learner: BaseLearner
    ensemble: int | None = Field(None, ge=1, le=1000)
    """The number of subjects, each from its own seed. By default the learner chooses it."""
    lesions: dict[str, float] = Field(default_factory=dict)
    """The severity of each lesion, by name."""

    @property
    def ensemble_size(self) -> int:
        return self.ensemble or self.subject_learner.default_ensemble_size

    def describe(self) -> str:
        return get_docstring_summary(type(self.subject_learner))

    def list_components(self) -> list[Any]:
        return [self, self.subject_learner]

    def values(self) -> dict[str, Any]:
        model_values = super().values() | {"ensemble": self.ensemble_size}
        del model_values["subject_learner"]
        return model_values | dict(self.subject_learner)

    def with_values(self, values: Mapping[str, Any]) -> Self:
        fields = type(self.subject_learner).model_fields
        changes = {name: value for name, value in values.items() if name not in fields}
        if learner_changes := {name: value for name, value in values.items() if name in fields}:
            changes["subject_learner"] = self.subject_learner.replace(**learner_changes)
        return super().with_values(changes)
