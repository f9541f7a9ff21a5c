"""The base class of the rival models, which classify by similarity to stored items."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Annotated, Any, ClassVar, Literal, Self, cast

import numpy as np
from pydantic import Field

from cogsim.core.batches import iter_row_slices
from cogsim.core.coding import Coding
from cogsim.core.errors import CogsimError
from cogsim.core.space import InputSpace
from cogsim.core.task import Task
from cogsim.cross_validation.folds import compute_stimulus_ids
from cogsim.learner.fitted_state import FittedState
from cogsim.learner.numpy_learner import NumpyLearner
from cogsim.learner.rivals import equations
from cogsim.learner.rivals.equations import (
    NO_INDEX,
    ItemMemory,
    LearningRule,
    Presentations,
    SimilarityParameters,
)
from cogsim.learner.rivals.sequence import PreparedTrials, compute_initial_attention
from cogsim.learner.trial_sequence import ApplyLesions, TrialSequence
from cogsim.runtime.archive import Arrays
from cogsim.runtime.caching import cache_per_instance

SENSITIVITY_GRID = 2.0 ** np.arange(0, 12.5, 0.5)
"""The candidate values for an unset sensitivity."""
MAX_SAMPLED_PATTERNS = 300
"""The maximum number of patterns that are used to select a sensitivity."""
_MAX_BATCH_COMPARISONS = 2**16


class SimilarityLearner(NumpyLearner):
    """A learner that stores items, and classifies by similarity to them.

    It learns the arrays `items` (items, inputs), `weights` (items, categories), `counts` (items,),
    `attention` (inputs,) and `c`, the sensitivity in use. Items are in units of `ranges` (inputs,).
    """

    sensitivity: float | None = Field(None, gt=0, le=10_000)
    """How steeply similarity falls with distance. By default it is selected from the task."""
    distance: Literal["city-block", "euclidean"] = "city-block"
    """The distance metric. Each difference is a fraction of its column's range."""
    similarity: Literal["exponential", "gaussian"] = "exponential"
    """How similarity falls with distance."""
    column_weights: tuple[Annotated[float, Field(ge=0)], ...] | None = None
    """The relative weight of each column in the distance. By default they are equal."""
    response_scaling: float = Field(1.0, gt=0, le=1000)
    """What multiplies the evidence in the softmax that gives the outputs."""

    default_sensitivity: ClassVar[float] = 6.0
    """The sensitivity when there is no task to select it from, as in a sequence of trials."""
    default_ensemble_size = 1  # Nothing is random but the order of patterns within an epoch.
    growth_only_settings = ("response_scaling", "max_items", "training_epochs")

    @abstractmethod
    def _build_learning_rule(self, sensitivity: float) -> LearningRule:
        """Return the rule by which a trial updates the item memory."""

    @abstractmethod
    def _compute_evidence(
        self, category_sums: np.ndarray, log_scale: np.ndarray | float
    ) -> np.ndarray:
        """Return the evidence for categories whose input is `category_sums * exp(log_scale)`."""

    @abstractmethod
    def _compute_evidence_derivative(
        self, category_sums: np.ndarray, log_scale: np.ndarray
    ) -> np.ndarray:
        """Return the derivative of `_compute_evidence` with respect to `category_sums`."""

    @abstractmethod
    def _select_sensitivity(self, task: Task, rng: np.random.Generator) -> float:
        """Return the sensitivity to use for `task` when the setting is None."""

    @abstractmethod
    def _iterate_epoch_presentations(
        self, environment: np.ndarray, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each epoch's pattern indices in presentation order, and their trial weights."""

    def _allocate_items(
        self, memory: ItemMemory, stimuli: np.ndarray, labels: np.ndarray
    ) -> tuple[ItemMemory, np.ndarray]:
        """Return `memory` extended with a slot for each new item, and each row's item index."""
        return _allocate_stimulus_items(memory, stimuli)

    # Learning.

    def check(self, task: Task) -> None:
        if not task.categories:
            raise CogsimError(
                f"{self._error_prefix} learns categories, and task {task.name!r} has real-valued "
                'targets; use "cascade" or "backprop"'
            )
        compute_initial_attention(task.space, self.column_weights)

    def fit(  # type: ignore[override]
        self, task: Task, rng: np.random.Generator, environment: np.ndarray
    ) -> Iterator[Arrays]:
        self.check(task)
        sensitivity = self.sensitivity or self._select_sensitivity(task, rng)
        empty_memory = self._build_empty_memory(task.space, len(task.categories))
        yield from self._train_memory_by_epoch(
            empty_memory, sensitivity, compute_input_ranges(task.space), task, rng, environment
        )

    def fit_more(  # type: ignore[override]
        self, task: Task, rng: np.random.Generator, environment: np.ndarray
    ) -> Iterator[Arrays]:
        sensitivity, ranges = float(self.learnt["c"]), self.learnt["ranges"]
        yield from self._train_memory_by_epoch(
            self._copy_item_memory(), sensitivity, ranges, task, rng, environment
        )

    def _train_memory_by_epoch(
        self,
        memory: ItemMemory,
        sensitivity: float,
        input_ranges: np.ndarray,
        task: Task,
        rng: np.random.Generator,
        environment: np.ndarray,
    ) -> Iterator[Arrays]:
        stimuli, labels = task.encoded / input_ranges, task.answers
        presented_indices = np.flatnonzero(environment.any(axis=0))
        stored_indices = presented_indices[
            self._select_stored_patterns(stimuli[presented_indices], labels[presented_indices], rng)
        ]
        item_indices = np.full(len(labels), NO_INDEX)
        memory, item_indices[stored_indices] = self._allocate_items(
            memory, stimuli[stored_indices], labels[stored_indices]
        )
        for pattern_indices, trial_weights in self._iterate_epoch_presentations(environment, rng):
            trials = Presentations(
                stimuli,
                pattern_indices,
                labels[pattern_indices],
                item_indices[pattern_indices],
                trial_weights,
            )
            equations.train_on_trials(
                trials,
                memory,
                self._build_similarity_parameters(sensitivity),
                self._build_learning_rule(sensitivity),
            )
            yield _convert_memory_to_arrays(memory, sensitivity, input_ranges)

    def _select_stored_patterns(
        self, stimuli: np.ndarray, labels: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return the indices of the patterns to store as items."""
        return np.arange(len(labels))

    @property
    def rehearses_trials(self) -> bool:
        return False

    def predict_trial_evidence(
        self, sequence: TrialSequence, seed: int, apply_lesions: ApplyLesions | None = None
    ) -> np.ndarray:
        prepared = _prepare_trials(sequence, type(self))
        return self.evidence_by_trial(prepared, cast("Any", apply_lesions))

    def sequence(
        self, space: InputSpace, stimuli: np.ndarray, labels: np.ndarray, categories: int
    ) -> PreparedTrials:
        """Prepare trials for `evidence_by_trial`, for any learner of this class.

        Parameters
        ----------
        space : InputSpace
            The input features.
        stimuli : array of shape (trials, encoded inputs)
            With each input's range scaled to 1.
        labels : array of shape (trials,)
            The index of the category that each trial teaches, or -1.
        categories : int
            The number of categories.

        Returns
        -------
        PreparedTrials
        """
        feedback_mask, item_indices = labels != NO_INDEX, np.full(len(labels), NO_INDEX)
        memory, item_indices[feedback_mask] = self._allocate_items(
            self._build_empty_memory(space, categories),
            stimuli[feedback_mask],
            labels[feedback_mask],
        )
        order, trial_weights = np.arange(len(labels)), np.ones(len(labels))
        trials = Presentations(
            np.ascontiguousarray(stimuli), order, labels, item_indices, trial_weights
        )
        return PreparedTrials(space, trials, memory)

    def evidence_by_trial(
        self, sequence: PreparedTrials, damage: Callable[[Self], Self] | None = None
    ) -> np.ndarray:
        """Train on `sequence` from an empty memory, and predict each trial before its feedback.

        Parameters
        ----------
        sequence : PreparedTrials
            From `sequence`.
        damage : function, optional
            A lesion of the model that answers each trial. Learning itself is left intact.

        Returns
        -------
        array of shape (trials, categories)
            The evidence, before `response_scaling`. It may hold -inf.
        """
        sensitivity = self.sensitivity or self.default_sensitivity
        if damage is None:
            sums = sequence.compute_category_sums(
                self.column_weights,
                self._build_similarity_parameters(sensitivity),
                self._build_learning_rule(sensitivity),
            )
            return self._compute_evidence(sums, 0.0)

        space, trials = sequence.space, sequence.trials
        memory = sequence.copy_initial_memory(self.column_weights)
        stimuli, categories = trials.stimuli, memory.weights.shape[1]
        evidence, coding = np.empty((len(stimuli), categories)), Coding.of(range(categories))
        for trial_index in trials.pattern_indices:
            # Include only the items stored so far, since a lesion depends on the item count.
            stored_mask = memory.counts > 0
            stored_memory = ItemMemory(
                memory.items[:, stored_mask],
                memory.weights[stored_mask],
                memory.counts[stored_mask],
                memory.attention,
            )
            arrays = _convert_memory_to_arrays(stored_memory, sensitivity, np.ones(space.width))
            model = damage(self._with_fitted_state(FittedState(space, coding, None, arrays)))
            lesioned_memory = model._copy_item_memory()
            log_similarities = model._compute_log_similarities(
                stimuli[trial_index : trial_index + 1], lesioned_memory, float(model.learnt["c"])
            )
            evidence[trial_index] = model._compute_evidence(
                np.exp(log_similarities) @ lesioned_memory.weights, 0.0
            )
            current_trial = Presentations(
                trials.stimuli, *(array[trial_index : trial_index + 1] for array in trials[1:])
            )
            equations.train_on_trials(
                current_trial,
                memory,
                self._build_similarity_parameters(sensitivity),
                self._build_learning_rule(sensitivity),
            )
        return evidence

    def _build_empty_memory(self, space: InputSpace, category_count: int) -> ItemMemory:
        items, weights = np.empty((space.width, 0)), np.empty((0, category_count))
        return ItemMemory(
            items, weights, np.empty(0), compute_initial_attention(space, self.column_weights)
        )

    def _build_similarity_parameters(self, sensitivity: float) -> SimilarityParameters:
        r = 1 if self.distance == "city-block" else 2
        return SimilarityParameters(
            float(sensitivity), r, 1 if self.similarity == "exponential" else 2
        )

    # Prediction.

    def outputs(self, X: np.ndarray) -> np.ndarray:
        memory, sensitivity = self._copy_item_memory(), float(self.learnt["c"])
        outputs = np.empty((len(X), self.coding.output_count))
        for rows in split_rows_into_batches(len(X), len(memory.counts)):
            log_similarities = self._compute_log_similarities(
                X[rows] / self.learnt["ranges"], memory, sensitivity
            )
            outputs[rows] = (
                self._compute_choice_probabilities(log_similarities, memory.weights)
                @ self.coding.vectors
            )
        return outputs

    def gradient(self, X: np.ndarray) -> np.ndarray:
        basis_vectors = np.eye(self.coding.output_count)
        return np.stack(
            [
                self._compute_vector_jacobian_product(X, np.tile(basis_vector, (len(X), 1)))
                for basis_vector in basis_vectors
            ],
            axis=1,
        )

    def _compute_vector_jacobian_product(
        self, X: np.ndarray, output_vectors: np.ndarray
    ) -> np.ndarray:
        memory = self._copy_item_memory()
        sensitivity = float(self.learnt["c"])
        ranges = self.learnt["ranges"]
        gradients, item_buffer = np.empty(X.shape), np.empty(len(memory.counts))
        for rows in split_rows_into_batches(len(X), len(item_buffer)):
            stimuli = X[rows] / ranges
            activations, log_scale = _compute_scaled_exponentials(
                self._compute_log_similarities(stimuli, memory, sensitivity)
            )
            sums = activations @ memory.weights
            probabilities = self._compute_softmax(self._compute_evidence(sums, log_scale))
            # The chain rule, from the outputs back through the softmax, the evidence and the sums.
            signals = output_vectors[rows] @ self.coding.vectors.T
            signals = signals - (signals * probabilities).sum(axis=1, keepdims=True)
            signals *= self.response_scaling * probabilities
            signals *= self._compute_evidence_derivative(sums, log_scale)
            signals = activations * (signals @ memory.weights.T)
            equations.compute_input_gradients(
                stimuli,
                memory,
                self._build_similarity_parameters(sensitivity),
                signals,
                item_buffer,
                gradients[rows],
            )
        return gradients / ranges

    def _copy_item_memory(self) -> ItemMemory:
        """Return a validated copy of the learnt arrays, in the kernels' memory layout."""
        arrays = dict(self.learnt, items=self.learnt["items"].T)
        memory = ItemMemory(
            *(np.array(arrays[name], float, order="C") for name in ItemMemory._fields)
        )
        # Kernels do not check bounds, and these arrays may come from a file or a user's lesion.
        input_count, item_count = self.space.width, memory.counts.size
        shapes = [
            (input_count, item_count),
            (item_count, len(self.categories)),
            (item_count,),
            (input_count,),
        ]
        if [array.shape for array in memory] != shapes or arrays["ranges"].shape != (input_count,):
            raise CogsimError(
                f"{self._error_prefix}: the learnt arrays do not fit one another; {item_count} "
                f"counts need items {(item_count, input_count)}, weights {shapes[1]}, and "
                f"attention and ranges {shapes[3]}"
            )
        return memory

    def _compute_log_similarities(
        self, stimuli: np.ndarray, memory: ItemMemory, sensitivity: float
    ) -> np.ndarray:
        log_similarities = np.empty((len(stimuli), len(memory.counts)))
        stimuli = np.ascontiguousarray(stimuli)
        equations.compute_log_similarities(
            stimuli, memory, self._build_similarity_parameters(sensitivity), log_similarities
        )
        return log_similarities

    def _compute_choice_probabilities(
        self, log_similarities: np.ndarray, category_weights: np.ndarray
    ) -> np.ndarray:
        activations, log_scale = _compute_scaled_exponentials(log_similarities)
        return self._compute_softmax(
            self._compute_evidence(activations @ category_weights, log_scale)
        )

    def _compute_softmax(self, evidence: np.ndarray) -> np.ndarray:
        odds, _ = _compute_scaled_exponentials(self.response_scaling * evidence)
        odds[~odds.any(axis=1)] = 1  # An empty memory gives uniform probabilities.
        return odds / odds.sum(axis=1, keepdims=True)


@cache_per_instance(1)
def _prepare_trials(
    sequence: TrialSequence, learner_class: type[SimilarityLearner]
) -> PreparedTrials:
    return learner_class().sequence(
        sequence.space, sequence.stimuli, sequence.labels, sequence.category_count
    )


def compute_input_ranges(space: InputSpace) -> np.ndarray:
    """Return the range of each encoded input, or 1 for a constant input."""
    ranges = space.encoded_high - space.encoded_low
    return np.where(ranges > 0, ranges, 1.0)


def _convert_memory_to_arrays(
    memory: ItemMemory, sensitivity: float, input_ranges: np.ndarray
) -> Arrays:
    return memory._asdict() | {
        "items": memory.items.T,
        "c": np.array(sensitivity),
        "ranges": input_ranges,
    }


def _allocate_stimulus_items(
    memory: ItemMemory, stimuli: np.ndarray
) -> tuple[ItemMemory, np.ndarray]:
    """Return `memory` with an item for each new row of `stimuli`, and each row's item index."""
    existing_count = len(memory.counts)
    rows = np.concatenate([memory.items.T, stimuli])
    _, first_rows, stimulus_ids = np.unique(
        compute_stimulus_ids(rows), return_index=True, return_inverse=True
    )
    # Append items in order of first presentation, which later trials cannot change.
    item_rows = np.concatenate(
        [np.arange(existing_count), np.sort(first_rows[first_rows >= existing_count])]
    )
    weights, counts = np.zeros((len(item_rows), memory.weights.shape[1])), np.zeros(len(item_rows))
    weights[:existing_count], counts[:existing_count] = memory.weights, memory.counts
    extended_memory = ItemMemory(
        np.ascontiguousarray(rows[item_rows].T), weights, counts, memory.attention
    )
    return extended_memory, np.searchsorted(item_rows, first_rows[stimulus_ids[existing_count:]])


def sample_stratified_stimuli(
    stimuli: np.ndarray, labels: np.ndarray, max_stimulus_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the row indices of at most `max_stimulus_count` random stimuli.

    The sample has one stimulus of each category first, and further ones in proportion.
    """
    stimulus_ids = compute_stimulus_ids(stimuli)
    first_labels = labels[np.unique(stimulus_ids, return_index=True)[1]]
    priorities = np.empty(len(first_labels))
    for category in np.unique(first_labels):
        members = np.flatnonzero(first_labels == category)
        priorities[members] = rng.permutation(len(members)) / len(members)
    return np.flatnonzero(
        np.isin(stimulus_ids, np.argsort(priorities, kind="stable")[:max_stimulus_count])
    )


def _compute_scaled_exponentials(log_values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `exp(log_values)` scaled to a row maximum of 1, and the log of each row's scale."""
    log_scale = log_values.max(axis=1, keepdims=True, initial=-np.inf)
    log_scale[np.isinf(log_scale)] = 0
    return np.exp(log_values - log_scale), log_scale


def split_rows_into_batches(row_count: int, item_count: int) -> Iterator[slice]:
    """Return row slices that each need at most `_MAX_BATCH_COMPARISONS` item comparisons."""
    return iter_row_slices(row_count, item_count, _MAX_BATCH_COMPARISONS)
