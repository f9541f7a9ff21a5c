"""The exemplar, prototype and ALCOVE models in plain numpy, a trial at a time.

Stimuli lie in the unit box. A label of -1 is a trial with no feedback. Each function returns the
evidence for each category on each trial, before that trial's feedback.
"""

import numpy as np


def compute_similarities(x, items, attention, c, r=1, q=1):
    distances = (np.abs(items - x) ** r @ attention) ** (1 / r)
    return np.exp(-c * distances**q)


def _compute_summed_similarity_evidence(
    stimuli, labels, category_count, select_items, attention, background, **similarity_parameters
):
    sums = np.zeros((len(stimuli), category_count))
    for t, x in enumerate(stimuli):
        for k in range(category_count):
            members = stimuli[:t][labels[:t] == k]
            if len(members):
                sums[t, k] = compute_similarities(
                    x, select_items(members), attention, **similarity_parameters
                ).sum()
    with np.errstate(divide="ignore"):
        return np.log(background + sums)


def compute_exemplar_evidence(
    stimuli, labels, category_count, attention, background=0.0, **similarity_parameters
):
    return _compute_summed_similarity_evidence(
        stimuli, labels, category_count, np.copy, attention, background, **similarity_parameters
    )


def compute_prototype_evidence(
    stimuli, labels, category_count, attention, background=0.0, **similarity_parameters
):
    def average_members(members):
        return members.mean(axis=0, keepdims=True)

    return _compute_summed_similarity_evidence(
        stimuli,
        labels,
        category_count,
        average_members,
        attention,
        background,
        **similarity_parameters,
    )


def compute_alcove_evidence(
    stimuli,
    labels,
    category_count,
    attention,
    learning_rate,
    attention_rate,
    **similarity_parameters,
):
    """Train attention by gradient descent, with complex-step derivatives for full precision."""
    items, weights = np.empty((0, stimuli.shape[1])), np.empty((0, category_count))
    evidence = []
    for x, label in zip(stimuli, labels, strict=True):
        if label >= 0 and not (items == x).all(axis=1).any():
            items, weights = np.vstack([items, x]), np.vstack([weights, np.zeros(category_count)])
        activations = compute_similarities(x, items, attention, **similarity_parameters)
        outputs = activations @ weights
        evidence.append(outputs)
        if label < 0:
            continue
        is_correct = np.arange(category_count) == label
        errors = np.where(is_correct, np.maximum(1, outputs), np.minimum(-1, outputs)) - outputs
        # An item at a distance of 0 stays there as attention changes, or is at a cusp.
        differentiable_mask = (
            np.abs(items - x) @ attention > 0
            if similarity_parameters.get("r", 1) > similarity_parameters.get("q", 1)
            else ...
        )
        slopes = [
            compute_similarities(
                x, items[differentiable_mask], attention + 1e-30j * step, **similarity_parameters
            ).imag
            / 1e-30
            for step in np.eye(len(x))
        ]
        change = np.array(slopes) @ weights[differentiable_mask] @ errors
        attention = np.maximum(attention + attention_rate * change, 0)
        weights = weights + learning_rate * np.outer(activations, errors)
    return np.array(evidence)
