"""The default beta of Eq. 1 for a trained model.

A high beta gives examples that are more typical than any training stimulus. On a table, the default
is the lowest beta at which examples are as typical as the training stimuli: their outputs are as
near to their category's code on average (which gives the maximum-likelihood beta), and the model
misclassifies them no more often. A value that is constant within a category must also be retained.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.likelihood import compute_log_likelihood
from cogsim.core.model import DEFAULT_BETA
from cogsim.core.one_class import ONE_CLASS_BETA, OneClassTask
from cogsim.core.prior import Prior
from cogsim.core.prior.fixed_values import find_multivalued_inputs
from cogsim.core.prior.sampling import sample_stimuli
from cogsim.core.seeds import build_rng
from cogsim.core.space import InputSpace
from cogsim.core.task import Task

CANDIDATE_BETAS = np.geomspace(1, DEFAULT_BETA, 14).round(1)
PRIOR_SAMPLE_COUNT = 4096
MAX_ROW_COUNT = 4096
MAX_CODE_COUNT = 128
"""The maximum number of categories, or real-valued targets, that the estimate averages over."""
MIN_RETENTION = 0.9
"""The fraction of a category's examples that must have a value that is constant within it."""
RETENTION_MARGIN = 0.03
"""Added to `MIN_RETENTION`, for the sampling error of `PRIOR_SAMPLE_COUNT` weighted samples."""
MAX_CHANCE_PROBABILITY = 1e-3
"""A constant value is ignored if as many random stimuli would match with a higher probability."""


def estimate_default_beta(
    task: Task, respond: Callable[[np.ndarray], np.ndarray], coding: Coding | None = None
) -> float:
    """Estimate the beta for generators that have no explicit one, from a model trained on `task`.

    The result is `DEFAULT_BETA` unless `task` is a table of features. `respond` maps encoded rows
    to outputs, and `coding` holds the model's codes if they differ from the task's.
    """
    if task.prior is None or not task.familiar or task.space.picture_shape:
        return DEFAULT_BETA
    if isinstance(task, OneClassTask) and np.ptp(task.answers[task.is_taught]) == 0:
        return ONE_CLASS_BETA
    coding, rng = coding or task.coding, build_rng(0, "beta")
    prior_samples = _sample_encoded_prior(task.space, task.prior)
    if isinstance(task, OneClassTask):
        task = task.subset(task.is_taught)
    if task.categories:  # Categories have equal weight, as in the validity measure.
        selected_indices = rng.permutation(np.unique(task.answers))[:MAX_CODE_COUNT]
        member_indices = [
            np.flatnonzero(task.answers == category_index) for category_index in selected_indices
        ]
        rows_by_code = [
            rng.permutation(indices)[: MAX_ROW_COUNT // len(member_indices)]
            for indices in member_indices
        ]
        codes = coding.vectors[selected_indices]
        code_indices, match_mask = _match_category_constants(
            task.encoded, rows_by_code, prior_samples
        )
    else:
        selected_indices = rng.permutation(len(task.inputs))[:MAX_CODE_COUNT]
        rows_by_code, codes = list(selected_indices[:, None]), task.targets[selected_indices]
        code_indices, match_mask = _match_category_constants(task.encoded, [], prior_samples)
    observed_typicality = [
        _compute_typicality(coding, code[None], respond(task.encoded[row_indices])).mean(axis=-1)
        for code, row_indices in zip(codes, rows_by_code, strict=True)
    ]
    sample_typicality = _compute_typicality(coding, codes, respond(prior_samples))
    log_likelihoods = sample_typicality[0] - sample_typicality[0].max(axis=1, keepdims=True)
    # A value that even the highest beta does not retain was not learnt, and sets no requirement.
    max_retention = np.average(
        match_mask, axis=1, weights=np.exp(DEFAULT_BETA * log_likelihoods[code_indices])
    )
    required_retention = np.where(
        max_retention >= MIN_RETENTION, MIN_RETENTION + RETENTION_MARGIN, 0
    )
    for beta in CANDIDATE_BETAS.tolist():
        weights = np.exp(beta * log_likelihoods)
        generated_typicality = (sample_typicality * weights).sum(axis=-1) / weights.sum(axis=-1)
        retention = np.average(match_mask, axis=1, weights=weights[code_indices])
        is_typical = (
            generated_typicality.mean(axis=1) >= np.mean(observed_typicality, axis=(0, 2))
        ).all()
        if is_typical and (retention >= required_retention).all():
            break
    return beta


def _match_category_constants(
    encoded: np.ndarray, rows_by_category: list[np.ndarray], prior_samples: np.ndarray
) -> tuple[list[int], np.ndarray]:
    """Find each value that is constant within a category, and the `prior_samples` that have it.

    Returns each value's index into `rows_by_category`, and a (values, samples) mask.
    """
    category_indices, match_masks = [], []
    for category_index, row_indices in enumerate(rows_by_category):
        members = encoded[row_indices]
        constant_inputs = np.flatnonzero(np.ptp(members, axis=0) == 0)
        for input_index in constant_inputs[find_multivalued_inputs(encoded[:, constant_inputs])]:
            value = members[0, input_index]
            base_rate = np.mean(encoded[:, input_index] == value)
            if base_rate ** (len(np.unique(members, axis=0)) - 1) < MAX_CHANCE_PROBABILITY:
                category_indices.append(category_index)
                match_masks.append(np.isclose(prior_samples[:, input_index], value, atol=1e-5))
    return category_indices, np.reshape(match_masks, (-1, len(prior_samples)))


def _compute_typicality(coding: Coding, codes: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Return the log likelihood at beta 1, and a penalty of -1 for a misclassified row (else 0).

    The two are stacked as (2, codes, rows of `outputs`).
    """
    transposed_outputs = np.ascontiguousarray(outputs.T, float)
    log_likelihoods = compute_log_likelihood(1.0, codes.T[..., None], transposed_outputs[:, None])
    confusion_penalty = np.zeros(log_likelihoods.shape)
    if coding.categories:
        requested_indices, predicted_indices = (
            coding.evidence(vectors).argmax(axis=1) for vectors in (codes, outputs)
        )
        confusion_penalty[requested_indices[:, None] != predicted_indices] = -1
    return np.array([log_likelihoods, confusion_penalty])


@lru_cache(maxsize=4)
def _sample_encoded_prior(space: InputSpace, prior: Prior) -> np.ndarray:
    return space.encode(sample_stimuli(space, prior, PRIOR_SAMPLE_COUNT, build_rng(0, "draws")))
