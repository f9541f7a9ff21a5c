"""Cascade-correlation, after Fahlman & Lebiere (1989), with model selection on tables."""

import numpy as np

from cogsim.core.seeds import derive_seed
from cogsim.core.task import Task
from cogsim.cross_validation.solved import is_task_solved
from cogsim.learner.cascade.settings import CascadeSettings
from cogsim.learner.cascade.state import CascadeTrainer, get_output_unit_kind
from cogsim.learner.cascade.stopping import train_cascade_until_stopped
from cogsim.learner.interface import SELECTION_STOPS
from cogsim.learner.model import LearntModel
from cogsim.learner.network import Network
from cogsim.learner.recoding import recode_targets_for_output_kind
from cogsim.learner.rehearsal import predict_cascade_evidence
from cogsim.learner.selection.growth import grow_with_model_selection
from cogsim.learner.selection.selector import get_configuration_selector
from cogsim.learner.subject import Subject
from cogsim.learner.trial_sequence import ApplyLesions, TrialSequence


class Learner(CascadeSettings):
    """Cascade-correlation: a network that recruits hidden units as it needs them.

    The fields are the keywords of `grow`, and the keys of a spec's `[learner]` table.

    Parameters
    ----------
    variant : {"standard", "sdcc", "kbcc"}
        With "sdcc", half of the pool may join the top layer. `sources` implies "kbcc".
    units : str or list of str, default "sigmoid"
        The candidates' activation functions: "sigmoid", "asymmetric-sigmoid", "gaussian" or
        "linear".
    output : str, optional
        The outputs' activation function: by default sigmoid for categories, and otherwise linear.
    sources : list of Network
        Networks that may be recruited.
    encoder : bool, default False
        Whether to omit the connections from inputs to outputs.
    pool : int, default 8
        The number of candidates.
    stop : {"victory", "cessation", "held-out", "auto", "never"}
        The stopping rule.
    score_threshold : float, optional
        The maximum distance of any output from its target for "victory". 0.4 for categories.
    error_index : float, default 0.2
        The maximum RMS error for "victory" on real-valued targets, as a fraction of their sd.
    max_recruits : int, default 25
        The maximum number of recruits.
    max_output_epochs : int, optional
        The maximum number of epochs in all output phases together.
    phase_epochs : int, default 100
        The maximum number of epochs in one phase.
    preset : {"fahlman", "shultz"}
        Defaults for the settings below.
    mu : float, default 2
        Quickprop's maximum growth factor for a step.
    output_epsilon : float, default 1
        The learning rate of the output phase.
    output_decay : float, default 0.0001
        The weight decay of the output phase.
    output_patience : int, default 12
        The stagnation timeout of the output phase, in epochs.
    output_change : float, default 0.01
        The relative change in the error that resets that timeout.
    candidate_epsilon : float, default 100
        The learning rate of the candidate phase.
    candidate_decay : float, default 0
        The weight decay of the candidate phase.
    candidate_patience : int, default 8
        The stagnation timeout of the candidate phase, in epochs.
    candidate_change : float, default 0.03
        The relative change in the best score that resets that timeout.

    Examples
    --------
    >>> Learner(variant="sdcc", units=["sigmoid", "gaussian"])
    Learner(variant='sdcc', units=('sigmoid', 'gaussian'))
    """

    def grow(
        self, task: Task, seed: int, start: LearntModel | None, exposure: np.ndarray | None
    ) -> Subject:
        assert start is None or isinstance(start, Network)
        selector = get_configuration_selector(task, self.stop)
        if start is None:
            task = recode_targets_for_output_kind(task, get_output_unit_kind(task, self, start))
        if selector is not None and exposure is None:
            return grow_with_model_selection(task, selector, self, seed, start)

        # The environment determines which patterns are shown, so none can be held out.
        settings = self.replace(stop="cessation") if self.stop in SELECTION_STOPS else self
        cascade = CascadeTrainer(task, settings, derive_seed(seed, "weights"), start, exposure)
        ending, last_stage = train_cascade_until_stopped(cascade), cascade.stages[-1]
        if selector is None:
            is_solved = last_stage.criterion_met or ending == "cessation"
        else:
            outputs = cascade.installed_units.build_network(last_stage).respond(task.encoded)
            is_solved = (
                is_task_solved(task, last_stage.criterion_met, outputs, None)
                or selector.select_configuration(self).better_than_chance
            )
        return Subject(settings, is_solved, ending, cascade.installed_units, cascade.stages)

    def predict_trial_evidence(
        self, sequence: TrialSequence, seed: int, apply_lesions: ApplyLesions | None = None
    ) -> np.ndarray:
        if not sequence.epoch_counts.any():
            return super().predict_trial_evidence(sequence, seed)
        return predict_cascade_evidence(self, sequence, seed, apply_lesions)
