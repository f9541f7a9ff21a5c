"""The fitted state of a `NumpyLearner`."""

from dataclasses import dataclass

from cogsim.core.coding import Coding
from cogsim.core.model import DEFAULT_BETA
from cogsim.core.prior import Prior
from cogsim.core.space import InputSpace
from cogsim.runtime.archive import Arrays


@dataclass(frozen=True, eq=False)
class FittedState:
    """All attributes of a fitted learner other than its settings."""

    space: InputSpace
    coding: Coding
    prior: Prior | None
    arrays: Arrays
    beta: float = DEFAULT_BETA
    modified_settings: frozenset[str] = frozenset()
    """The names of settings that were changed after training, for example by a lesion."""
