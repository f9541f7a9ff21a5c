"""ALCOVE: an exemplar model that learns its associations and its attention from errors."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from cogsim.core.settings import Bounds
from cogsim.core.task import Task
from cogsim.learner.rivals.base import (
    MAX_SAMPLED_PATTERNS,
    SENSITIVITY_GRID,
    SimilarityLearner,
    compute_input_ranges,
    sample_stratified_stimuli,
)
from cogsim.learner.rivals.equations import ALCOVE, LearningRule

MAX_TOTAL_ACTIVATION = 2.0
"""The default sensitivity limits the mean total activation of all other items to this."""
ATTENTION_STEP = 0.3
"""The default attention rate is this over c squared, since a step's effect grows with c squared."""


class Alcove(SimilarityLearner):
    """ALCOVE: stored items learn their categories, and inputs their attention, from errors.

    After Kruschke (1992). An item is stored when it is first shown.

    Parameters
    ----------
    sensitivity : float, optional
        c, in the similarity exp(-c * distance). By default it is selected from stimulus spacing.
    distance : {"city-block", "euclidean"}
        As for `Exemplar`.
    similarity : {"exponential", "gaussian"}
        As for `Exemplar`.
    column_weights : list of float, optional
        The initial attention to each column.
    response_scaling : float, default 3
        phi, which multiplies the outputs in the softmax.
    learning_rate : float, default 0.2
        The rate for the weights from items to categories.
    attention_rate : float, optional
        The learning rate for attention. By default it is 0.3 / max(c, 1) ** 2.
    training_epochs : int, default 20
        Passes through the patterns, each in a new random order.
    max_items : int, default 500
        The maximum number of stimuli stored from one task. The others still train the weights.

    Examples
    --------
    The second input is irrelevant here, and loses its attention:

    >>> import cogsim
    >>> task = cogsim.Task.from_arrays([[0, 0], [0, 1], [1, 0], [1, 1]], list("aabb"))
    >>> first, second = cogsim.grow(task, learner=Alcove()).network.learnt["attention"]
    >>> bool(first > 0.5 > second)
    True
    """

    default_fit_bounds: ClassVar[Mapping[str, Bounds]] = {
        "sensitivity": (0.5, 50.0),
        "learning_rate": (0.003, 1.0),
        "attention_rate": (0.0001, 1.0),
    }
    trial_defaults: ClassVar[Mapping[str, Any]] = {
        "sensitivity": SimilarityLearner.default_sensitivity,
        "attention_rate": 0.01,
    }

    response_scaling: float = Field(3.0, gt=0, le=1000)
    """What multiplies the outputs in the softmax that gives the probabilities."""
    learning_rate: float = Field(0.2, gt=0, le=10)
    """The rate for the weights from items to categories."""
    attention_rate: float | None = Field(None, ge=0, le=100)
    """The learning rate for attention. By default it is derived from the sensitivity."""
    training_epochs: int = Field(20, ge=1, le=100_000)
    """Passes through the patterns. An environment with more rows than this is shown in full."""
    max_items: int = Field(500, ge=1)
    """The maximum number of stimuli stored from one task. A larger task is sampled at random."""

    def _build_learning_rule(self, sensitivity: float) -> LearningRule:
        if self.attention_rate is not None:
            return LearningRule(ALCOVE, self.learning_rate, self.attention_rate)
        # A lesion can reduce the sensitivity to 0.
        return LearningRule(ALCOVE, self.learning_rate, ATTENTION_STEP / max(sensitivity, 1.0) ** 2)

    def _compute_evidence(
        self, category_sums: np.ndarray, log_scale: np.ndarray | float
    ) -> np.ndarray:
        return category_sums * np.exp(log_scale)

    def _compute_evidence_derivative(
        self, category_sums: np.ndarray, log_scale: np.ndarray
    ) -> np.ndarray:
        return np.exp(log_scale)

    def _iterate_epoch_presentations(
        self, environment: np.ndarray, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for epoch in range(max(self.training_epochs, len(environment))):
            counts = environment[min(epoch, len(environment) - 1)].astype(float)
            presentation_counts = np.ceil(counts).astype(int)
            pattern_indices = rng.permutation(
                np.repeat(np.arange(len(counts)), presentation_counts)
            )
            yield pattern_indices, counts[pattern_indices] / presentation_counts[pattern_indices]

    def _select_stored_patterns(
        self, stimuli: np.ndarray, labels: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return sample_stratified_stimuli(stimuli, labels, self.max_items, rng)

    def _select_sensitivity(self, task: Task, rng: np.random.Generator) -> float:
        """Return the lowest sensitivity within `MAX_TOTAL_ACTIVATION`, for stable learning."""
        stimuli = task.encoded / compute_input_ranges(task.space)
        stored_indices = self._select_stored_patterns(stimuli, task.answers, rng)
        empty_memory = self._build_empty_memory(task.space, len(task.categories))
        memory, _ = self._allocate_items(
            empty_memory, stimuli[stored_indices], task.answers[stored_indices]
        )
        memory.counts[:] = 1
        log_similarities = self._compute_log_similarities(
            rng.permutation(stimuli)[:MAX_SAMPLED_PATTERNS], memory, 1.0
        )
        log_similarities[log_similarities == 0] = -np.inf
        stable_sensitivities = [
            c
            for c in SENSITIVITY_GRID
            if np.exp(c * log_similarities).sum(axis=1).mean() <= MAX_TOTAL_ACTIVATION
        ]
        return float(min(stable_sensitivities, default=SENSITIVITY_GRID[-1]))
