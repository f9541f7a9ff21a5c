"""The training set for a `TrainingConfiguration`: row weights, winsorising and input noise."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cogsim.core.outliers import clip_outliers
from cogsim.core.seeds import build_rng, derive_seed
from cogsim.core.task import Task
from cogsim.learner.cascade.state import CascadeTrainer
from cogsim.learner.network import Network
from cogsim.learner.selection_record import TrainingConfiguration

PATTERNS_PER_INPUT = 60
"""A table with fewer rows per input unit than this is augmented with noisy copies."""
MAX_PATTERNS = 6_000
"""The approximate maximum pattern count after augmentation."""
CLASS_BALANCE_EXPONENT = 0.3
"""A row's weight is its category's size to minus this power. More would overpredict rare ones."""


def build_cascade_trainer(
    configuration: TrainingConfiguration,
    task: Task,
    row_indices: np.ndarray,
    seed: int,
    initial_network: Network | None = None,
) -> CascadeTrainer:
    """Build a trainer for the rows `row_indices` of `task`, preprocessed for `configuration`."""
    patterns = replace(
        task, inputs=task.inputs[row_indices], targets=task.targets[row_indices], familiar=False
    )
    weights = np.ones(len(row_indices))
    if configuration.regime == "careful":
        patterns = _winsorize_by_category(patterns)
        weights = compute_class_balance_weights(task)[row_indices]
    copy_count = _count_noisy_copies(task)
    if configuration.input_noise and copy_count > 1:
        patterns = _augment_with_input_noise(
            patterns, copy_count, configuration.input_noise, build_rng(seed, "noise")
        )
        weights = np.tile(weights, copy_count) / copy_count
    return CascadeTrainer(
        patterns,
        configuration.learner,
        derive_seed(seed, "weights"),
        initial_network,
        weights[None],
    )


def compute_class_balance_weights(task: Task) -> np.ndarray:
    """Return row weights with a mean of 1, which are moderately higher for rare categories."""
    if not task.categories:
        return np.ones(len(task.inputs))
    weights = np.bincount(task.answers)[task.answers] ** -CLASS_BALANCE_EXPONENT
    return weights / weights.mean()


def estimate_input_noise_scale(task: Task) -> float:
    """Return the noise sd whose expected norm is about the median nearest-neighbour distance.

    It is in encoded units, and 0 if `task` has enough rows to need no augmentation.
    """
    if _count_noisy_copies(task) == 1:
        return 0.0
    from scipy.spatial.distance import cdist

    stimuli = np.unique(task.encoded, axis=0)
    if len(stimuli) == 1:
        return 0.0
    distances = cdist(build_rng(0, "neighbours").permutation(stimuli)[:100], stimuli)
    nearest_distances = np.where(distances > 0, distances, np.inf).min(axis=1)
    return float(np.median(nearest_distances) / np.sqrt(stimuli.shape[1]))


def _winsorize_by_category(task: Task) -> Task:
    """Clip the inputs that are outliers within their own category.

    One extreme value would dominate the gradient. A rare, distant category is not clipped.
    """
    if not task.categories:
        return replace(task, inputs=clip_outliers(task.inputs))
    inputs = task.inputs.copy()
    for category in np.unique(task.answers):
        category_mask = task.answers == category
        inputs[category_mask] = clip_outliers(inputs[category_mask])
    return replace(task, inputs=inputs)


def _augment_with_input_noise(
    task: Task, copy_count: int, noise_sd: float, rng: np.random.Generator
) -> Task:
    """Copy the rows in pairs with antithetic noise, which preserves their mean.

    With many inputs and few rows the categories are linearly separable, so growth would stop before
    learning their shape. Noisy copies leave a residual error for recruits to reduce.
    """
    noise = noise_sd * rng.standard_normal(
        (copy_count // 2 * len(task.inputs), task.space.width), np.float32
    )
    inputs, targets = np.tile(task.inputs, (copy_count, 1)), np.tile(task.targets, (copy_count, 1))
    noisy_encoded = np.concatenate([noise, -noise])
    noisy_encoded += np.tile(task.encoded, (copy_count, 1))
    return _NoisyTask(
        task.name, inputs, targets, task.space, task.coding, noisy_encoded=noisy_encoded
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _NoisyTask(Task):
    """A task with noise on its encoded inputs, which values in the user's units cannot express."""

    noisy_encoded: np.ndarray

    @cached_property
    def encoded(self) -> np.ndarray:
        return self.noisy_encoded


def _count_noisy_copies(task: Task) -> int:
    """Return the number of copies of each row under augmentation: 1 or an even number."""
    target_pattern_count = min(PATTERNS_PER_INPUT * task.space.width, MAX_PATTERNS)
    return max(1, 2 * round(target_pattern_count / len(task.inputs) / 2))
