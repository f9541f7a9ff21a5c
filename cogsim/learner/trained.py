"""The training record of a learner that does not recruit, with a model for each epoch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cogsim.core.beta import estimate_default_beta
from cogsim.core.errors import validate_integer
from cogsim.core.task import Task
from cogsim.learner.interface import BaseLearner, BaseSubject
from cogsim.learner.model import LearntModel

if TYPE_CHECKING:
    import pandas as pd

STAGE_COUNT = 9
"""Stages lie at the first epoch, and after each eighth of training."""


@dataclass(frozen=True, eq=False, repr=False)
class TrainedSubject(BaseSubject):
    """The result of `grow` for backpropagation or a `NumpyLearner`. See `BaseSubject`."""

    settings: BaseLearner
    task: Task
    solved: bool
    ending: str
    _epoch_count: int
    _get_model_at_epoch: Callable[[int], LearntModel]
    """Maps an epoch count to the model, whose beta is not yet set."""
    _get_epoch_errors: Callable[[], np.ndarray]
    """Returns the summed squared error of each epoch."""
    held_out_accuracy: float | None = None
    regime: str | None = None
    selection: Any = None

    @cached_property
    def network(self) -> LearntModel:
        model = self._get_model_at_epoch(self._epoch_count)
        return model.with_beta(estimate_default_beta(self.task, model.respond))

    def get_network_with_beta(self, beta: float) -> LearntModel:
        return self._get_model_at_epoch(self._epoch_count).with_beta(beta)

    @cached_property
    def stages(self) -> tuple[LearntModel, ...]:
        return tuple(map(self.after, self.stage_epochs))

    @cached_property
    def stage_epochs(self) -> list[int]:
        intervals = STAGE_COUNT - 1
        return sorted(
            {max(1, self._epoch_count * stage // intervals) for stage in range(STAGE_COUNT)}
        )

    def after(self, output_epoch: int) -> LearntModel:
        epoch = validate_integer("output_epoch", output_epoch, 1, self._epoch_count)
        final_network = self.network
        return (
            final_network
            if epoch == self._epoch_count
            else self._get_model_at_epoch(epoch).with_beta(final_network.beta)
        )

    @cached_property
    def history(self) -> "pd.DataFrame":
        """A row for each epoch, with its summed squared `error`."""
        import pandas as pd

        epochs = np.arange(1, self._epoch_count + 1)
        return pd.DataFrame(
            {
                "epoch": epochs,
                "output_epoch": epochs,
                "stage": np.searchsorted(self.stage_epochs, epochs),
                "n_hidden": self.network.n_hidden,
                "error": self._get_epoch_errors(),
            }
        )

    def __repr__(self) -> str:
        epochs = "1 epoch" if self._epoch_count == 1 else f"{self._epoch_count} epochs"
        return (
            f"<Subject on {self.task.name!r}: {type(self.settings).__name__}, {epochs}, "
            f"ended by {self.ending}>"
        )
