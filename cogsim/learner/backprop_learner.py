"""Backpropagation, with early stopping and assessment on tables."""

from dataclasses import replace
from functools import partial

import numpy as np

from cogsim.core.task import Task
from cogsim.cross_validation.solved import is_designed_set
from cogsim.learner.assessment import ResponseFunction, assess_generalization
from cogsim.learner.backprop.settings import BackpropSettings
from cogsim.learner.backprop.trainer import BackpropTrainer
from cogsim.learner.backprop.training import (
    MIN_IMPROVEMENT_FRACTION,
    STAGNATION_TIMEOUT_EPOCHS,
    BackpropSubject,
    ReplayedTraining,
    initialize_task_and_network,
    train_until_stopped,
)
from cogsim.learner.interface import SELECTION_STOPS, BaseLearner
from cogsim.learner.model import LearntModel
from cogsim.learner.network import Network
from cogsim.learner.selection.epochs import select_epoch_count
from cogsim.learner.trained import TrainedSubject
from cogsim.learner.trial_sequence import ApplyLesions, TrialSequence


class Backprop(BackpropSettings):
    """A layered network of fixed size, trained by backpropagation.

    As in cascade-correlation, an epoch is one pass through the patterns and one change of the
    weights. By default the network has the hidden units and the epochs that a cascade may use.

    Parameters
    ----------
    hidden : int, default 25
        The number of sigmoid units in each hidden layer.
    layers : int, default 1
        The number of hidden layers.
    output : str, optional
        The activation function of the output units.
    optimiser : {"adam", "momentum"}
        The weight update rule.
    learning_rate : float, default 0.03
        The step size.
    momentum : float, default 0.9
        The fraction of the previous update direction that is retained.
    weight_decay : float, default 0
        The multiple of each weight that is added to its mean gradient.
    stop : {"victory", "cessation", "held-out", "auto", "never"}
        The stopping rule.
    score_threshold : float, optional
        The maximum distance of any output from its target for "victory". 0.4 for categories.
    error_index : float, default 0.2
        The maximum RMS error for "victory" on real-valued targets, as a fraction of their sd.
    max_output_epochs : int, default 5000
        The limit on epochs.

    Examples
    --------
    >>> import cogsim
    >>> cogsim.grow(cogsim.tasks.xor(), learner=Backprop(hidden=6, layers=2)).network
    <Network: 2 inputs, 12 hidden units in 2 layers, 1 output>
    """

    def grow(
        self, task: Task, seed: int, start: LearntModel | None, exposure: np.ndarray | None
    ) -> TrainedSubject:
        assert start is None or isinstance(start, Network)
        task, initial_network = (
            initialize_task_and_network(self, task, seed) if start is None else (task, start)
        )
        initial_network = replace(initial_network, space=task.space, prior=task.prior)

        settings = self
        # No row is held out from an environment, nor by default from a designed set.
        if self.stop in SELECTION_STOPS and (
            exposure is not None or (self.stop == "auto" and is_designed_set(task))
        ):
            settings = self.replace(stop="cessation")

        def train_on_fold(training_task: Task) -> ResponseFunction:
            fold_trainer, _ = _train_with_epoch_selection(
                training_task, settings, seed, initial_network, None
            )
            return fold_trainer.build_network().respond

        trainer, ending = _train_with_epoch_selection(
            task, settings, seed, initial_network, exposure
        )
        is_solved, accuracy = trainer.criterion_met or ending == "cessation", None
        if self.stop in SELECTION_STOPS and exposure is None:
            respond = trainer.build_network().respond
            is_solved, accuracy = assess_generalization(
                task, seed, trainer.criterion_met, respond, train_on_fold
            )
        return BackpropSubject(
            self,
            task,
            is_solved,
            ending,
            trainer.completed_epochs,
            ReplayedTraining(
                trainer, partial(BackpropTrainer, task, settings, initial_network, exposure)
            ),
            trainer.epoch_errors.copy,
            # `start` may have been trained on the held-out rows.
            accuracy if start is None else None,
        )

    def predict_trial_evidence(
        self, sequence: TrialSequence, seed: int, apply_lesions: ApplyLesions | None = None
    ) -> np.ndarray:
        epoch_counts = sequence.epoch_counts
        learner = self.replace(stop="never", max_output_epochs=max(int(epoch_counts.max()), 1))
        if apply_lesions or not epoch_counts.any():
            return BaseLearner.predict_trial_evidence(learner, sequence, seed, apply_lesions)
        task, initial_network = initialize_task_and_network(learner, sequence.task, seed)
        trainer = BackpropTrainer(task, learner, initial_network, sequence.environment)
        outputs = trainer.respond_at_row_epochs(
            sequence.inputs[epoch_counts > 0], epoch_counts[epoch_counts > 0]
        )
        return sequence.build_evidence(epoch_counts, task.coding, outputs)


def _train_with_epoch_selection(
    task: Task, settings: Backprop, seed: int, initial_network: Network, exposure: np.ndarray | None
) -> tuple[BackpropTrainer, str]:
    """Call `train_until_stopped`, unless `settings.stop` selects epochs on held-out rows."""
    if settings.stop not in SELECTION_STOPS:
        return train_until_stopped(task, settings, initial_network, exposure)
    trainer = BackpropTrainer(task, settings, initial_network, None)
    epoch_count = select_epoch_count(
        task,
        seed,
        lambda training_task: (
            BackpropTrainer(training_task, settings, initial_network, None).train_until_epoch
        ),
        max_epochs=settings.max_output_epochs,
        timeout_epochs=STAGNATION_TIMEOUT_EPOCHS,
        min_improvement_fraction=MIN_IMPROVEMENT_FRACTION,
    )
    trainer.run_epochs(epoch_count)
    return trainer, "held-out error"
