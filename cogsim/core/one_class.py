"""The task of `learn_category`: observed members, plus synthetic rows that train the learner."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from cogsim.core.prior import Prior
from cogsim.core.prior.familiarity import fit_familiarity_prior
from cogsim.core.task import Task

ONE_CLASS_BETA = 0.1
"""The default beta when all observed rows are of one category. The prior then already has that
category's distribution, so the maximum-likelihood beta is 0. Generators need a positive value."""


@dataclass(frozen=True, eq=False, repr=False)
class OneClassTask(Task):
    """A task whose familiarity prior and default beta ignore its synthetic rows."""

    is_taught: np.ndarray = field(kw_only=True)
    """(patterns,): True for a row that the user supplied, and False for a synthetic one."""

    @cached_property
    def prior(self) -> Prior | None:
        """The familiarity prior of the observed rows, or None if the prior is flat."""
        if not self.familiar:
            return None
        return fit_familiarity_prior(
            self.space, self.encoded[self.is_taught], preserve_variance=True
        )

    def subset(self, rows: Any) -> Self:
        """Return the same task with only the patterns that `rows` selects."""
        inputs, targets, is_taught = self.inputs[rows], self.targets[rows], self.is_taught[rows]
        return replace(self, inputs=inputs, targets=targets, is_taught=is_taught)
