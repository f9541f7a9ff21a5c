"""The exemplar and prototype models, whose evidence is the log of a summed similarity."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from cogsim.core.settings import Bounds
from cogsim.core.task import Task
from cogsim.cross_validation.solved import is_designed_set
from cogsim.learner.rivals.base import (
    MAX_SAMPLED_PATTERNS,
    SENSITIVITY_GRID,
    SimilarityLearner,
    compute_input_ranges,
    sample_stratified_stimuli,
    split_rows_into_batches,
)
from cogsim.learner.rivals.equations import EXEMPLAR, PROTOTYPE, ItemMemory, LearningRule

ERROR_TOLERANCE = 0.002
"""Selection takes the lowest sensitivity whose mean squared error is within this of the minimum."""


class SummedSimilarity(SimilarityLearner):
    """A model that chooses in proportion to each category's summed similarity (Luce's rule)."""

    default_fit_bounds: ClassVar[Mapping[str, Bounds]] = {
        "sensitivity": (0.1, 100.0),
        "background": (0.001, 100.0),
    }
    trial_defaults: ClassVar[Mapping[str, Any]] = {
        "sensitivity": SimilarityLearner.default_sensitivity,
        "background": 0.1,
    }
    response_settings = ("sensitivity", "background")

    background: float = Field(0.0, ge=0)
    """A constant that is added to every category's sum, so that weak evidence gives guesses."""

    def replace(self, **changes: Any) -> Self:
        """Return a copy with settings or learnt arrays changed. `sensitivity` also sets `c`."""
        if self._fitted_state is not None and changes.get("sensitivity"):
            changes = {"c": changes["sensitivity"]} | changes
        return super().replace(**changes)

    def _compute_evidence(
        self, category_sums: np.ndarray, log_scale: np.ndarray | float
    ) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.logaddexp(np.log(category_sums) + log_scale, np.log(self.background))

    def _compute_evidence_derivative(
        self, category_sums: np.ndarray, log_scale: np.ndarray
    ) -> np.ndarray:
        # Clip to avoid overflow. A category that reaches the clip has probability 0.
        return np.exp(np.minimum(log_scale - self._compute_evidence(category_sums, log_scale), 700))

    def _iterate_epoch_presentations(
        self, environment: np.ndarray, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for counts in environment:
            pattern_indices = np.flatnonzero(counts)
            yield pattern_indices, counts[pattern_indices].astype(float)

    def _select_sensitivity(self, task: Task, rng: np.random.Generator) -> float:
        """Return the sensitivity with the lowest leave-one-out error, within `ERROR_TOLERANCE`.

        A designed set must be memorised, so no exemplar is left out of one.
        """
        ranges, uniform_exposure = compute_input_ranges(task.space), np.ones((1, len(task.inputs)))
        empty_memory = self._build_empty_memory(task.space, len(task.categories))
        (arrays,) = self._train_memory_by_epoch(
            empty_memory, 1.0, ranges, task, rng, uniform_exposure
        )
        memory = ItemMemory(
            arrays["items"].T, arrays["weights"], arrays["counts"], arrays["attention"]
        )
        rows = rng.permutation(len(task.inputs))[:MAX_SAMPLED_PATTERNS]
        one_hot_targets = np.eye(len(task.categories))[task.answers[rows]]
        is_designed, errors = is_designed_set(task), np.zeros(len(SENSITIVITY_GRID))
        for batch in split_rows_into_batches(len(rows), len(memory.counts)):
            log_similarities = self._compute_log_similarities(
                task.encoded[rows[batch]] / ranges, memory, 1.0
            )
            if not is_designed:
                log_similarities[log_similarities == 0] = -np.inf
            probabilities = [
                self._compute_choice_probabilities(c * log_similarities, memory.weights)
                for c in SENSITIVITY_GRID
            ]
            errors += np.square(probabilities - one_hot_targets[batch]).sum(axis=(1, 2)) / len(rows)
        return float(SENSITIVITY_GRID[np.argmax(errors <= errors.min() + ERROR_TOLERANCE)])


class Exemplar(SummedSimilarity):
    """The generalized context model (GCM): every remembered item is evidence for its category.

    After Nosofsky (1986).

    Parameters
    ----------
    sensitivity : float, optional
        c, in the similarity exp(-c * distance). By default it is the value that best predicts each
        training stimulus from the others.
    distance : {"city-block", "euclidean"}
        Each column is scaled to its range, so a distance runs from 0 to 1.
    similarity : {"exponential", "gaussian"}
        "gaussian" squares the distance.
    column_weights : list of float, optional
        The relative weight of each column.
    response_scaling : float, default 1
        The power to which each category's summed similarity is raised.
    background : float, default 0
        A constant that is added to each category's summed similarity.
    max_items : int, default 2000
        The maximum number of stimuli stored from one task.

    Examples
    --------
    >>> import cogsim
    >>> subject = cogsim.grow(cogsim.tasks.xor(), learner=Exemplar(sensitivity=30))
    >>> subject.network.classify([[0.2, 0.9], [0.9, 0.9]]).tolist()
    ['positive', 'negative']
    """

    max_items: int = Field(2000, ge=1)
    """The maximum number of stimuli stored from one task. A larger task is sampled at random."""

    def _build_learning_rule(self, sensitivity: float) -> LearningRule:
        return LearningRule(EXEMPLAR)

    def _select_stored_patterns(
        self, stimuli: np.ndarray, labels: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return sample_stratified_stimuli(stimuli, labels, self.max_items, rng)


class Prototype(SummedSimilarity):
    """The prototype model: each category is remembered only as the mean of its members.

    Parameters
    ----------
    sensitivity : float, optional
        c, in the similarity exp(-c * distance). By default it is selected from the task.
    distance : {"city-block", "euclidean"}
        As for `Exemplar`.
    similarity : {"exponential", "gaussian"}
        As for `Exemplar`.
    column_weights : list of float, optional
        The relative weight of each column.
    response_scaling : float, default 1
        The power to which each category's similarity is raised.
    background : float, default 0
        A constant that is added to each category's similarity.

    Examples
    --------
    >>> import cogsim
    >>> cogsim.grow(cogsim.tasks.xor(), learner=Prototype()).solved
    False
    """

    def _build_learning_rule(self, sensitivity: float) -> LearningRule:
        return LearningRule(PROTOTYPE)

    def _allocate_items(
        self, memory: ItemMemory, stimuli: np.ndarray, labels: np.ndarray
    ) -> tuple[ItemMemory, np.ndarray]:
        if len(memory.counts):
            return memory, labels
        category_count = memory.weights.shape[1]
        items = np.zeros((stimuli.shape[1], category_count))
        return ItemMemory(
            items,
            np.zeros((category_count, category_count)),
            np.zeros(category_count),
            memory.attention,
        ), labels
