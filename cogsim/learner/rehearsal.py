"""A cascade's evidence on each trial of a sequence, from a single training run."""

from collections import defaultdict

import numpy as np

from cogsim.core.seeds import derive_seed
from cogsim.cross_validation.folds import compute_stimulus_ids
from cogsim.learner.cascade.settings import MAX_RECRUITS, CascadeSettings
from cogsim.learner.cascade.state import CascadeTrainer, StageRecord, get_output_unit_kind
from cogsim.learner.recoding import recode_targets_for_output_kind
from cogsim.learner.subject import Subject
from cogsim.learner.trial_sequence import ApplyLesions, TrialSequence

_TRIAL_BATCH_SIZE = 256


def predict_cascade_evidence(
    learner: CascadeSettings, sequence: TrialSequence, seed: int, apply_lesions: ApplyLesions | None
) -> np.ndarray:
    """Return evidence of shape (trials, categories), for a sequence with at least one epoch."""
    subject, epoch_counts = _grow_with_rehearsal(learner, sequence, seed)
    if apply_lesions:
        return sequence.compute_evidence_by_epoch(epoch_counts, subject.after, apply_lesions)
    outputs, rows = [], np.flatnonzero(epoch_counts)
    for start in range(0, len(rows), _TRIAL_BATCH_SIZE):
        batch = rows[start : start + _TRIAL_BATCH_SIZE]
        epochs, epoch_indices = np.unique(epoch_counts[batch], return_inverse=True)
        inputs = sequence.inputs[batch]
        stimulus_ids = compute_stimulus_ids(inputs)
        distinct_inputs = inputs[np.unique(stimulus_ids, return_index=True)[1]]
        outputs.append(subject.respond_after(distinct_inputs, epochs)[epoch_indices, stimulus_ids])
    return sequence.build_evidence(epoch_counts, subject.task.coding, np.concatenate(outputs))


def _grow_with_rehearsal(
    learner: CascadeSettings, sequence: TrialSequence, seed: int
) -> tuple[Subject, np.ndarray]:
    """Train a cascade until the trials end. Return it, and each trial's index into its record.

    The record holds only the epochs that directly precede a trial, and the indices count those
    from 1. An index of 0 means that the cascade is untrained.
    """
    epoch_count = len(sequence.environment)
    learner = learner.replace(stop="never", max_output_epochs=epoch_count)
    if "max_recruits" not in learner.given:
        shortest_phase = min(learner.output_patience, learner.phase_epochs)
        learner = learner.replace(max_recruits=min(epoch_count // shortest_phase, MAX_RECRUITS))
    task = recode_targets_for_output_kind(
        sequence.task, get_output_unit_kind(sequence.task, learner, None)
    )
    cascade = CascadeTrainer(
        task, learner, derive_seed(seed, "weights"), None, sequence.environment
    )
    is_recorded = np.zeros(epoch_count, bool)
    is_recorded[sequence.epoch_counts[sequence.epoch_counts > 0] - 1] = True
    logs: dict[int, list[np.ndarray]] = defaultdict(list)
    while True:
        first_epoch = cascade.completed_epochs
        cascade.run_output_phase()
        unit_count, _, log, criterion_met = cascade.stages.pop()
        if len(recorded_log := log[is_recorded[first_epoch : cascade.completed_epochs]]):
            logs[unit_count].append(recorded_log)
        if cascade.completed_epochs == epoch_count:
            break
        # Continue after the error criterion is met: a later trial can raise the error again.
        if not criterion_met and unit_count < learner.max_recruits:
            cascade.recruit_best_candidate()
    stages = [
        StageRecord(stage_unit_count, np.zeros(0), np.concatenate(stage_logs), criterion_met)
        for stage_unit_count, stage_logs in logs.items()
    ]
    subject = Subject(learner, criterion_met, "epoch limit", cascade.installed_units, stages)
    return subject, np.append(0, np.cumsum(is_recorded))[sequence.epoch_counts]
