"""Measures of a subject's classification and relearning."""

import numpy as np

from cogsim.core.seeds import build_rng
from cogsim.measures.performance import Performance
from cogsim.measures.registry import register

RESPONSE_NOISE_SD = 0.1
"""The sd of the noise on each category's evidence, which runs from 0 to 1."""
NOISY_RESPONSE_COUNT = 512


def compute_balanced_accuracy(evidence: np.ndarray, true_indices: np.ndarray) -> np.ndarray:
    """Return the mean recall over categories, from `evidence` of shape (..., items, categories).

    Tied categories share the credit. A subject that always gives the modal answer scores at chance.
    """
    by_category = np.ascontiguousarray(np.moveaxis(evidence, -1, 0))
    max_mask = by_category == by_category.max(axis=0)
    item_indices = np.arange(len(true_indices))
    credit = np.moveaxis(max_mask, 0, -1)[..., item_indices, true_indices] / max_mask.sum(axis=0)
    return np.mean(
        [credit[..., true_indices == index].mean(axis=-1) for index in np.unique(true_indices)],
        axis=0,
    )


@register("accuracy", "learning", "Accuracy")
def compute_trained_item_accuracy(performance: Performance) -> np.ndarray:
    """The share of trained items classified correctly, averaged over categories."""
    return compute_balanced_accuracy(performance.evidence, performance.exam.old.answers)


@register("accuracy_new", "learning", "Accuracy on new items")
def compute_new_item_accuracy(performance: Performance) -> np.ndarray:
    """Accuracy on random new items, by the task's true rule or an independent judge."""
    items, answers = performance.exam.new
    return compute_balanced_accuracy(
        performance.by_learner(lambda state: state.recognise(items)), answers
    )


@register("confidence", "learning", "Confidence")
def compute_confidence(performance: Performance) -> np.ndarray:
    """The lead of the chosen category's evidence over the next, on trained items."""
    highest, second_highest = np.full((2, *performance.evidence.shape[:-1]), -np.inf)
    for evidence in np.moveaxis(performance.evidence, -1, 0):
        highest, second_highest = (
            np.maximum(highest, evidence),
            np.maximum(second_highest, np.minimum(highest, evidence)),
        )
    return np.minimum(highest - second_highest, 1).mean(axis=-1)


@register("accuracy_noisy", "learning", "Accuracy under noise")
def compute_noisy_accuracy(performance: Performance) -> np.ndarray:
    """Accuracy on trained items when noise of sd 0.1 is added to each category's evidence."""
    evidence, exam = performance.evidence, performance.exam
    repeat_count = -(-NOISY_RESPONSE_COUNT // evidence.shape[1])
    noise = build_rng(exam.seed, "response").normal(
        0, RESPONSE_NOISE_SD, (repeat_count, *evidence.shape[1:])
    )
    return compute_balanced_accuracy(evidence[:, None] + noise, exam.old.answers).mean(axis=1)


@register(
    "relearning_epochs",
    "learning",
    "Epochs to learn anew",
    higher_is_better=False,
    needs=["epochs", "further learning"],
)
def count_relearning_epochs(performance: Performance) -> np.ndarray:
    """Epochs spent learning a few exceptions beside the old items, up to the learner's limit."""
    return performance.relearning[:, 0]


@register(
    "relearning_units",
    "learning",
    "Units to learn anew",
    higher_is_better=False,
    needs=["recruiting", "further learning"],
)
def count_relearning_units(performance: Performance) -> np.ndarray:
    """Units recruited while learning those exceptions."""
    return performance.relearning[:, 1]
