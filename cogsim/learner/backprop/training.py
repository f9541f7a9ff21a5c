"""Stopping rules and the training record of a backpropagation subject."""

from collections.abc import Callable

import numpy as np

from cogsim.core.task import Task
from cogsim.learner.backprop.settings import BackpropSettings
from cogsim.learner.backprop.trainer import BackpropTrainer, initialize_layered_network
from cogsim.learner.network import Network
from cogsim.learner.recoding import recode_targets_for_output_kind
from cogsim.learner.trained import TrainedSubject
from cogsim.learner.units import get_default_output_kind

STAGNATION_TIMEOUT_EPOCHS = 300
MIN_IMPROVEMENT_FRACTION = 0.01
"""Training ends in "cessation" if the error falls by less than this within the timeout."""


def initialize_task_and_network(
    settings: BackpropSettings, task: Task, seed: int
) -> tuple[Task, Network]:
    """Return `task` recoded for the output units, and an untrained network for it."""
    output_kind = settings.output or get_default_output_kind(task)
    task = recode_targets_for_output_kind(task, output_kind)
    return task, initialize_layered_network(task, settings, output_kind, seed)


def train_until_stopped(
    task: Task, settings: BackpropSettings, initial_network: Network, exposure: np.ndarray | None
) -> tuple[BackpropTrainer, str]:
    """Train under a fixed stopping rule, and return the trainer and the reason for stopping."""
    trainer = BackpropTrainer(task, settings, initial_network, exposure)
    max_epochs = settings.max_output_epochs
    interval = STAGNATION_TIMEOUT_EPOCHS if settings.stop == "cessation" else max_epochs
    min_error = np.inf
    while trainer.completed_epochs < max_epochs:
        trainer.run_epochs(min(interval, max_epochs - trainer.completed_epochs))
        if trainer.has_converged:
            return trainer, "victory"
        error = trainer.epoch_errors[-interval:].mean(dtype=float)
        if (
            error > (1 - MIN_IMPROVEMENT_FRACTION) * min_error
            and trainer.completed_epochs % interval == 0
        ):
            return trainer, "cessation"
        min_error = min(min_error, error)
    return trainer, "epoch limit"


class BackpropSubject(TrainedSubject):
    """The result of `grow` for backpropagation. See `BaseSubject`."""

    def respond_after(self, encoded: np.ndarray, epochs: np.ndarray) -> np.ndarray:
        # Building a network for each epoch would take several times as long as training does.
        assert isinstance(self._get_model_at_epoch, ReplayedTraining)
        return self._get_model_at_epoch.restart().respond_after_epochs(encoded, epochs)


class ReplayedTraining:
    """A function from an epoch to the network, which repeats the deterministic training.

    Storing every epoch's weights would take hundreds of megabytes on a wide table.
    """

    def __init__(
        self, trainer: BackpropTrainer, build_trainer: Callable[[], BackpropTrainer]
    ) -> None:
        self._trainer: BackpropTrainer | None = trainer
        self.restart = build_trainer

    def __call__(self, epoch: int) -> Network:
        # Detach the trainer during use, so that an interrupt cannot leave a partial update cached.
        trainer, self._trainer = self._trainer, None
        if trainer is None or trainer.completed_epochs > epoch:
            trainer = self.restart()
        network = trainer.train_until_epoch(epoch)
        self._trainer = trainer
        return network

    def __getstate__(self) -> dict[str, object]:
        # A trainer's arrays are views of one buffer, and pickling would make them independent.
        return {"_trainer": None, "restart": self.restart}
