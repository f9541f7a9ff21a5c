"""A participant's trials, preprocessed once for repeated evaluation by a rival model."""

from functools import lru_cache

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.space import InputSpace
from cogsim.learner.rivals.equations import (
    ItemMemory,
    LearningRule,
    Presentations,
    SimilarityParameters,
    train_on_trials,
)
from cogsim.runtime.caching import cache_per_instance

ColumnWeights = tuple[float, ...] | None


class PreparedTrials:
    """The result of `SimilarityLearner.sequence`.

    `memory` has a slot for each item that the trials will store, and is never mutated.
    """

    def __init__(self, space: InputSpace, trials: Presentations, memory: ItemMemory) -> None:
        self.space, self.trials, self._memory = space, trials, memory

    def copy_initial_memory(self, column_weights: ColumnWeights) -> ItemMemory:
        """Return a mutable copy of the memory before the first trial."""
        items, weights, counts, _ = self._memory
        attention = compute_initial_attention(self.space, column_weights)
        return ItemMemory(items.copy(), weights.copy(), counts.copy(), attention)

    # Cached, since an optimiser varies one setting at a time and some do not affect these sums.
    @cache_per_instance(2)
    def compute_category_sums(
        self, column_weights: ColumnWeights, similarity: SimilarityParameters, rule: LearningRule
    ) -> np.ndarray:
        """Return each category's input before each trial's feedback: (trials, categories)."""
        return train_on_trials(
            self.trials,
            self.copy_initial_memory(column_weights),
            similarity,
            rule,
            return_sums=True,
        )


def compute_initial_attention(space: InputSpace, column_weights: ColumnWeights) -> np.ndarray:
    """Return the attention to each encoded input, normalised so that no distance exceeds 1."""
    return _compute_normalized_input_weights(space, column_weights).copy()


@lru_cache(maxsize=8)
def _compute_normalized_input_weights(
    space: InputSpace, column_weights: ColumnWeights
) -> np.ndarray:
    weights = np.ones(len(space)) if column_weights is None else np.array(column_weights)
    if len(weights) != len(space) or not weights.any():
        raise CogsimError(
            f"column_weights: needs a weight for each of the {len(space)} columns, not all of "
            f"them 0, and not {weights.tolist()!r:.60}"
        )
    # Two levels of a one-hot column differ in two inputs, so each input has half the weight.
    normalized_weights = (
        np.where(np.diff(space.encoded_offsets) > 1, 0.5, 1.0) * weights / weights.sum()
    )
    return normalized_weights[space.source_column_indices]
