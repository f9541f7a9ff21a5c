"""Named groups of subjects, which may differ in their lesions and settings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np


class UniformRange(NamedTuple):
    """A range from which a value is sampled uniformly for each subject.

    If `low` and `high` are both of type int, the samples are integers and both bounds are included.
    """

    low: float
    high: float

    def sample(self, rng: np.random.Generator) -> float:
        if isinstance(self.low, int) and isinstance(self.high, int):
            return int(rng.integers(self.low, self.high, endpoint=True))
        return float(rng.uniform(self.low, self.high))


@dataclass(frozen=True)
class Group:
    """The lesions and settings of a group, or of one of its subjects.

    In a group, any number may be a `UniformRange`. `lesions` maps names to severities, and all of
    them apply to a subject together. `learner` and `generator` override the spec's settings.
    `all_lesions` names the lesions of every group in the design, each of which has a stored column.
    """

    name: str
    lesions: Mapping[str, Any] = field(default_factory=dict)
    learner: Mapping[str, Any] = field(default_factory=dict)
    generator: Mapping[str, Any] = field(default_factory=dict)
    all_lesions: Sequence[str] = ()

    @property
    def recorded_keys(self) -> list[tuple[str, str]]:
        """The spec table and key of each parameter that is stored with a subject's scores."""
        sampled_keys = [
            (table, key)
            for table in ("learner", "generator")
            for key, value in self.spec_tables[table].items()
            if isinstance(value, UniformRange)
        ]
        return [*(("lesions", name) for name in self.all_lesions), *sampled_keys]

    @property
    def spec_tables(self) -> dict[str, Mapping[str, Any]]:
        """The group's lesions and settings, by the name of their table in a spec."""
        return {"lesions": self.lesions, "learner": self.learner, "generator": self.generator}

    def replace_ranges(self, select_value: Callable[[str, str, UniformRange], float]) -> Group:
        """Return a copy in which each range is replaced by `select_value(table, key, range)`."""
        tables: dict[str, Any] = {
            table: {
                key: select_value(table, key, value) if isinstance(value, UniformRange) else value
                for key, value in values.items()
            }
            for table, values in self.spec_tables.items()
        }
        return replace(self, **tables)
