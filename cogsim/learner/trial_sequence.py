"""A sequence of trials, for a learner that predicts each trial from the earlier ones.

An epoch of cascade-correlation needs several patterns, since a candidate is scored by a covariance
over them. So a learner that learns in epochs rehearses between trials: each epoch shows every
earlier trial that had feedback.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.errors import CogsimError
from cogsim.core.space import InputSpace
from cogsim.core.task import Task
from cogsim.cross_validation.folds import compute_stimulus_ids
from cogsim.learner.model import LearntModel

type ApplyLesions = Callable[[LearntModel], LearntModel]

MAX_ENVIRONMENT_ELEMENTS = 2**27
"""The limit on epochs times distinct patterns."""


@dataclass(frozen=True, eq=False)
class TrialSequence:
    """One participant's trials, which any number of subjects can be shown. It hashes by identity.

    Parameters
    ----------
    space : InputSpace
        The features and their ranges.
    stimuli : ndarray of shape (trials, space.width)
        With each range scaled to run from 0 to 1.
    labels : ndarray of shape (trials,)
        The index of the category that each trial teaches, or -1.
    category_count : int
        The number of categories.
    epochs_per_trial : float, default 1
        Epochs of rehearsal for each trial with feedback. At 0.25 one follows every fourth.
    forgetting : float, default 0
        The fraction of its weight in rehearsal that a trial loses with each later one.

    Examples
    --------
    >>> line, stimuli = InputSpace.box(0, 1, 1), np.array([[0.0], [1], [0]])
    >>> sequence = TrialSequence(line, stimuli, np.array([0, 1, -1]), 2)
    >>> sequence.epoch_counts.tolist(), sequence.environment.tolist()
    ([0, 1, 2], [[1.0, 0.0], [0.5, 0.5]])
    """

    space: InputSpace
    stimuli: np.ndarray
    labels: np.ndarray
    category_count: int
    epochs_per_trial: float = 1.0
    forgetting: float = 0.0

    @cached_property
    def inputs(self) -> np.ndarray:
        """The stimuli as a learner sees them, from -1 to 1."""
        return (2 * self.stimuli - 1).astype(np.float32)

    @cached_property
    def feedback_counts(self) -> np.ndarray:
        """The number of trials with feedback before each trial."""
        feedback_mask = self.labels >= 0
        return np.cumsum(feedback_mask) - feedback_mask

    @cached_property
    def epoch_counts(self) -> np.ndarray:
        """The number of epochs of rehearsal before each trial."""
        return self._count_epochs(self.feedback_counts)

    @cached_property
    def feedback_task(self) -> Task:
        """A task with a pattern for each trial with feedback, in order."""
        feedback_mask, coding = self.labels >= 0, Coding.of(range(self.category_count))
        space = InputSpace.box(-1, 1, self.inputs.shape[1])
        targets = coding.vectors[self.labels[feedback_mask]]
        return Task("trials", self.inputs[feedback_mask], targets, space, coding)

    @cached_property
    def task(self) -> Task:
        """A task with the distinct patterns of `feedback_task`, which `environment` weights."""
        return self.feedback_task.subset(self._pattern_index_arrays[0])

    @cached_property
    def environment(self) -> np.ndarray:
        """Each pattern's fraction of each epoch, of shape (epochs, patterns)."""
        first_rows, pattern_indices = self._pattern_index_arrays
        shape = int(self.epoch_counts.max()), len(first_rows)
        if shape[0] * shape[1] > MAX_ENVIRONMENT_ELEMENTS:
            raise CogsimError(
                f"epochs_per_trial={self.epochs_per_trial:g} needs {shape[0]:,} epochs x "
                f"{shape[1]:,} patterns, above the limit of {MAX_ENVIRONMENT_ELEMENTS:,} "
                "elements. Reduce epochs_per_trial"
            )
        environment, counts = np.empty(shape, np.float32), np.zeros(shape[1])
        bounds = self._count_epochs(np.arange(len(pattern_indices) + 1)).tolist()
        for pattern, start, stop in zip(pattern_indices.tolist(), bounds, bounds[1:], strict=False):
            counts *= 1 - self.forgetting
            counts[pattern] += 1
            environment[start:stop] = counts
        # A phase ends when its summed error stagnates, which a growing total would prevent.
        environment /= environment.sum(axis=1, keepdims=True)
        return environment

    def build_evidence(
        self, epoch_counts: np.ndarray, coding: Coding, outputs: np.ndarray
    ) -> np.ndarray:
        """Return the evidence in `outputs` where `epoch_counts` is above 0, and 0.5 elsewhere."""
        evidence = np.full((len(epoch_counts), self.category_count), 0.5)
        evidence[epoch_counts > 0] = coding.evidence(outputs)
        return evidence

    def compute_evidence_by_epoch(
        self,
        epoch_counts: np.ndarray,
        get_model: Callable[[int], LearntModel],
        apply_lesions: ApplyLesions | None,
    ) -> np.ndarray:
        """Return each trial's evidence from `get_model(epoch_count)`, for ascending counts."""
        evidence = np.full((len(epoch_counts), self.category_count), 0.5)
        distinct_counts, starts = np.unique(epoch_counts, return_index=True)
        for epoch_count, start, stop in zip(
            distinct_counts, starts, [*starts[1:], len(epoch_counts)], strict=True
        ):
            if epoch_count:
                model = get_model(int(epoch_count))
                model = apply_lesions(model) if apply_lesions else model
                evidence[start:stop] = model.coding.evidence(model.respond(self.inputs[start:stop]))
        return evidence

    def _count_epochs(self, feedback_counts: np.ndarray) -> np.ndarray:
        return np.floor(self.epochs_per_trial * feedback_counts + 1e-9).astype(int)

    @cached_property
    def _pattern_index_arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Each distinct pattern's first row in `feedback_task`, and each row's pattern index."""
        feedback_mask = self.labels >= 0
        pattern_ids = compute_stimulus_ids(
            np.column_stack([self.inputs[feedback_mask], self.labels[feedback_mask]])
        )
        first_rows = np.unique(pattern_ids, return_index=True)[1]
        # Sort by first presentation, so that later trials cannot change the order of summation.
        sorted_rows = np.sort(first_rows)
        return sorted_rows, np.searchsorted(sorted_rows, first_rows[pattern_ids])
