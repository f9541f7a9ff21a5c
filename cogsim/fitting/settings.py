"""Settings that can be fitted, and the lapse rate and choice rule that all models share."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from cogsim.core.errors import CogsimError
from cogsim.core.registry import get_docstring_summary
from cogsim.core.settings import Bounds, Settings
from cogsim.core.space import InputSpace
from cogsim.fitting.probabilities import apply_choice_rule, compute_relative_evidence
from cogsim.lesions.registry import LESIONS

GENERATOR_PREFIX = "generator."
"""A generator's setting is always accepted under its name with this prefix."""


class Fittable(Settings):
    """Settings, some of which are fitted. A subclass declares each as a field with a default.

    A field of type int is fitted as an integer. Bounds above zero that span a factor of 20 or
    more are searched on a log scale. A subclass that can be lesioned has the field
    `lesions: dict[str, float] = {}`, of severities by name, and overrides `modules`.
    """

    free: ClassVar[Mapping[str, Bounds]] = {}
    """The settings that are fitted by default, with their bounds."""
    smooth: ClassVar[bool] = True
    """Whether predictions change smoothly with the settings. Those that are simulated do not."""
    evaluations: ClassVar[int] = 32
    """If they do not, the number of evaluations that the search allows for each free setting."""

    def is_smooth(self, space: InputSpace, names: set[str]) -> bool:
        """Return `smooth`. Override it if that depends on `space` or on the free `names`."""
        return self.smooth

    def default_free(self) -> dict[str, Bounds]:
        """Return `free`. Override it if the default bounds depend on other settings."""
        return dict(self.free)

    def modules(self) -> tuple[type, ...]:
        """Return the module classes, such as `cogsim.Network`, whose lesions this model accepts."""
        return ()

    def describe(self) -> str:
        """Return the sentence that describes the model in a report."""
        return get_docstring_summary(type(self))

    def list_components(self) -> list[Any]:
        """Return the objects whose code makes the predictions, such as a learner."""
        return [self]

    def list_aliases(self) -> dict[str, str]:
        """Return the name in `values` for each other name that is accepted."""
        return {}

    def values(self) -> dict[str, Any]:
        """Return every setting and lesion severity, by name."""
        values = dict(self)
        severities = values.pop("lesions", {})
        return values | dict.fromkeys(LESIONS.select_for_types(*self.modules()), 0.0) | severities

    def with_values(self, values: Mapping[str, Any]) -> Self:
        """Return a copy with `values` applied. For nested settings, override `values()` too."""
        severities = {name: value for name, value in values.items() if name in LESIONS}
        changes = {name: value for name, value in values.items() if name not in severities}
        for name, severity in severities.items():
            if not isinstance(severity, Real) or not 0 <= float(severity) <= 1:
                raise CogsimError(
                    f"{name}: severity must be a number from 0 to 1, not {severity!r}"
                )
        if severities:
            changes["lesions"] = {**getattr(self, "lesions", {}), **severities}
        return self.replace(**changes)

    def __hash__(self) -> int:
        # Caches are keyed by a model. Equality covers the values that cannot be hashed.
        return hash_scalars(
            value for part in self.list_components() for value in vars(part).values()
        )


class ResponseRule(Fittable):
    """The mapping from any model's evidence to a response. A lapse is a uniform guess."""

    free: ClassVar[Mapping[str, Bounds]] = {"determinism": (0.05, 50.0), "lapse": (0.001, 0.5)}

    determinism: float = Field(1.0, ge=0)
    """The multiplier of the evidence in the softmax over categories. Examples do not use it."""
    lapse: float = Field(0.001, gt=0, le=1)
    """The fraction of responses that are guesses. It is above 0, so no response is impossible."""
    example_lapse: float | None = Field(None, gt=0, le=1)
    """The fraction of examples that are guesses. By default it equals `lapse`."""

    def compute_choice_probabilities(self, evidence: np.ndarray) -> np.ndarray:
        """Convert `evidence` of shape (trials, categories) to probabilities of the same shape."""
        return apply_choice_rule(
            compute_relative_evidence(evidence), self.determinism, self.lapse
        ).T


def hash_scalars(values: Iterable[Any]) -> int:
    """Return a hash of the numbers and strings among `values`, some of which may be unhashable."""
    return hash(tuple(value for value in values if isinstance(value, int | float | str)))
