"""Kernels of the rival models, for learning a task and for predicting a participant's trials.

Each model stores items. An input x activates item j by its similarity,

    a[j] = exp(-c * (sum over inputs i of attention[i] * |x[i] - item[i, j]| ** r) ** (q / r)),

where c is the sensitivity, r the distance exponent and q the similarity exponent. Category k
receives the sum over j of weights[j, k] * a[j], and t indexes trials. The models differ in what
they store, and in how a trial updates it.
"""

from typing import NamedTuple

import numpy as np

from cogsim.core.simd import inlined, kernel
from cogsim.learner.rivals.exponential import exp

EXEMPLAR, PROTOTYPE, ALCOVE = range(3)
NO_INDEX = -1
"""The label of a trial with no feedback, and the item index of a stimulus that is not stored."""
MAX_ALCOVE_WEIGHT = 1e6
"""ALCOVE diverges at high learning rates. Clipping to this keeps its outputs finite."""


class ItemMemory(NamedTuple):
    """A model's learnt arrays, which `run_training_kernel` updates in place."""

    items: np.ndarray
    """(inputs, items), in units of each input's range."""
    weights: np.ndarray
    """(items, categories)"""
    counts: np.ndarray
    """(items,): presentation counts. An item with a count of 0 is never active."""
    attention: np.ndarray
    """(inputs,)"""


class SimilarityParameters(NamedTuple):
    """The constants of the similarity function."""

    c: float
    r: int
    """1 for city-block distance, and 2 for Euclidean."""
    q: int
    """1 for exponential similarity, and 2 for Gaussian."""


class LearningRule(NamedTuple):
    """The update rule for the item memory. Only ALCOVE uses the rates."""

    model_kind: int
    learning_rate: float = 0.0
    attention_rate: float = 0.0


class Presentations(NamedTuple):
    """A sequence of trials. Each array but the first has shape (trials,)."""

    stimuli: np.ndarray
    """(patterns, inputs), in units of each input's range."""
    pattern_indices: np.ndarray
    """The row of `stimuli` that each trial shows."""
    labels: np.ndarray
    item_indices: np.ndarray
    """The index of the stored item that represents each trial's stimulus."""
    trial_weights: np.ndarray
    """The weight of each trial, which is usually 1."""


@kernel
def compute_log_similarities(
    stimuli: np.ndarray, memory: ItemMemory, similarity: SimilarityParameters, out: np.ndarray
) -> None:
    """Fill `out`, of shape (rows, items), with the log of each item's activation."""
    for row in range(len(stimuli)):
        _sum_weighted_distances(stimuli[row], memory, similarity, out[row])
        for j in range(out.shape[1]):
            out[row, j] = _compute_log_similarity(out[row, j], memory.counts[j], similarity)


@kernel
def compute_input_gradients(
    stimuli: np.ndarray,
    memory: ItemMemory,
    similarity: SimilarityParameters,
    signals: np.ndarray,
    item_buffer: np.ndarray,
    out: np.ndarray,
) -> None:
    """Backpropagate `signals` (rows, items), derivatives by log similarity, into `out`.

    `out` has shape (rows, inputs). `item_buffer` is scratch space of shape (items,).
    """
    for row in range(len(stimuli)):
        x = stimuli[row]
        _sum_weighted_distances(x, memory, similarity, item_buffer)
        for j in range(len(item_buffer)):
            item_buffer[j] = signals[row, j] * _compute_log_similarity_derivative(
                item_buffer[j], similarity
            )
        for i in range(len(x)):
            total = 0.0
            for j in range(len(item_buffer)):
                difference = x[i] - memory.items[i, j]
                total += item_buffer[j] * (
                    np.sign(difference) if similarity.r == 1 else 2 * difference
                )
            out[row, i] = memory.attention[i] * total


def train_on_trials(
    trials: Presentations,
    memory: ItemMemory,
    similarity: SimilarityParameters,
    rule: LearningRule,
    return_sums: bool = False,
) -> np.ndarray:
    """Update `memory` in place, and return the category sums (empty unless `return_sums`)."""
    item_count, category_count = memory.weights.shape
    category_sums = np.empty((len(trials.pattern_indices) if return_sums else 0, category_count))
    run_training_kernel(trials, memory, similarity, rule, np.empty((3, item_count)), category_sums)
    return category_sums


@kernel
def run_training_kernel(
    trials: Presentations,
    memory: ItemMemory,
    similarity: SimilarityParameters,
    rule: LearningRule,
    item_buffers: np.ndarray,
    category_sums: np.ndarray,
) -> None:
    """Update `memory` for each of `trials`. `item_buffers` is scratch of shape (3, items).

    Row t of `category_sums` receives each category's input on trial t, before its feedback. If it
    has no rows, only ALCOVE computes similarities.
    """
    # Items are in order of first presentation, so trailing unseen items can be skipped.
    stored_count = len(memory.counts)
    while stored_count and memory.counts[stored_count - 1] == 0:
        stored_count -= 1
    for t in range(len(trials.pattern_indices)):
        x = trials.stimuli[trials.pattern_indices[t]]
        label = trials.labels[t]
        item_index = trials.item_indices[t]
        trial_weight = trials.trial_weights[t]
        if label != NO_INDEX and item_index != NO_INDEX:
            # A new item has zero weights, so storing it now does not change this trial's sums.
            memory.counts[item_index] += trial_weight
            stored_count = max(stored_count, item_index + 1)
        differences = item_buffers[0, :stored_count]
        activations = item_buffers[1, :stored_count]
        signals = item_buffers[2, :stored_count]
        if len(category_sums) or rule.model_kind == ALCOVE:
            _sum_weighted_distances(x, memory, similarity, differences)
            for j in range(len(activations)):
                activations[j] = exp(
                    _compute_log_similarity(differences[j], memory.counts[j], similarity)
                )
        if len(category_sums):
            for k in range(category_sums.shape[1]):
                category_sums[t, k] = _sum_category_input(memory, activations, k)
        if label == NO_INDEX:
            continue
        if rule.model_kind == ALCOVE:
            _update_association_weights(
                memory, activations, label, trial_weight * rule.learning_rate, signals
            )
            for j in range(len(signals)):
                signals[j] *= activations[j] * _compute_log_similarity_derivative(
                    differences[j], similarity
                )
            _update_attention(x, memory, similarity, signals, trial_weight * rule.attention_rate)
        elif rule.model_kind == PROTOTYPE:
            memory.weights[item_index, label] = 1.0
            for i in range(len(x)):
                memory.items[i, item_index] += (
                    trial_weight / memory.counts[item_index] * (x[i] - memory.items[i, item_index])
                )
        elif item_index != NO_INDEX:
            memory.weights[item_index, label] += trial_weight


@inlined
def _update_association_weights(
    memory: ItemMemory,
    activations: np.ndarray,
    label: int,
    learning_rate: float,
    signals: np.ndarray,
) -> None:
    """Apply the delta rule, and backpropagate the error through the old weights into `signals`."""
    for j in range(len(signals)):
        signals[j] = 0.0
    for k in range(memory.weights.shape[1]):
        output = _sum_category_input(memory, activations, k)
        # The "humble teacher": an output that is beyond its target of 1 or -1 has no error.
        error = max(1.0 - output, 0.0) if k == label else min(-1.0 - output, 0.0)
        for j in range(len(signals)):
            weight = memory.weights[j, k]
            signals[j] += error * weight
            memory.weights[j, k] = min(
                max(weight + learning_rate * error * activations[j], -MAX_ALCOVE_WEIGHT),
                MAX_ALCOVE_WEIGHT,
            )


@inlined
def _update_attention(
    stimulus: np.ndarray,
    memory: ItemMemory,
    similarity: SimilarityParameters,
    signals: np.ndarray,
    attention_rate: float,
) -> None:
    """Take a gradient descent step on `memory.attention`, clipped at zero."""
    for i in range(len(stimulus)):
        total = 0.0
        for j in range(len(signals)):
            total += signals[j] * _compute_feature_distance(
                stimulus[i], memory.items[i, j], similarity
            )
        memory.attention[i] = min(
            max(memory.attention[i] + attention_rate * total, 0.0), MAX_ALCOVE_WEIGHT
        )


@inlined
def _sum_category_input(memory: ItemMemory, activations: np.ndarray, category: int) -> float:
    total = 0.0
    for j in range(len(activations)):
        total += memory.weights[j, category] * activations[j]
    return total


@inlined
def _compute_feature_distance(
    stimulus_value: float, item_value: float, similarity: SimilarityParameters
) -> float:
    difference = abs(stimulus_value - item_value)
    return difference if similarity.r == 1 else difference * difference


@inlined
def _sum_weighted_distances(
    stimulus: np.ndarray, memory: ItemMemory, similarity: SimilarityParameters, out: np.ndarray
) -> None:
    for j in range(len(out)):
        out[j] = 0.0
    for i in range(len(stimulus)):
        attention, value, items = memory.attention[i], stimulus[i], memory.items[i]
        for j in range(len(out)):
            out[j] += attention * _compute_feature_distance(value, items[j], similarity)


@inlined
def _compute_log_similarity(
    summed_distance: float, presentation_count: float, similarity: SimilarityParameters
) -> float:
    if presentation_count == 0:
        return -np.inf
    if similarity.q == similarity.r:
        return -similarity.c * summed_distance
    return -similarity.c * (
        summed_distance * summed_distance
        if similarity.q > similarity.r
        else np.sqrt(summed_distance)
    )


@inlined
def _compute_log_similarity_derivative(
    summed_distance: float, similarity: SimilarityParameters
) -> float:
    """Return the log similarity's derivative with respect to `summed_distance`, or 0 at a cusp."""
    if similarity.q == similarity.r:
        return -similarity.c
    if similarity.q > similarity.r:
        return -2 * similarity.c * summed_distance
    return -0.5 * similarity.c / np.sqrt(summed_distance) if summed_distance > 0 else 0.0
