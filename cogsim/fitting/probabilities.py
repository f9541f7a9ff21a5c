"""Normalisation of model weights over categories or stimuli, and chance-level probabilities."""

from functools import lru_cache

import numpy as np

from cogsim.core.space import InputSpace
from cogsim.core.unit_box import from_unit_box
from cogsim.fitting.trials import ParticipantTrials

QUADRATURE_POINT_COUNT = 1024
"""The number of points over which a continuous density is normalised."""


def compute_relative_evidence(evidence: np.ndarray) -> np.ndarray:
    """Transpose `evidence` to (categories, trials), and subtract each trial's maximum.

    The result is finite, so that a trial whose evidence is all -inf is a tie. Categories come
    first because numpy is many times slower at reducing a short last axis.
    """
    clipped = np.ascontiguousarray(evidence.T).clip(-1e100, 1e100)
    return clipped - clipped.max(axis=0)


def apply_choice_rule(
    relative_evidence: np.ndarray,
    determinism: np.ndarray | float,
    lapse_rate: np.ndarray | float,
    option_mask: np.ndarray | None = None,
) -> np.ndarray:
    """Return choice probabilities from `relative_evidence` of shape (..., categories, trials).

    If trials differ in their number of categories, `option_mask` of shape (categories, trials) is
    false at the padding, where the result is undefined.
    """
    weights = np.exp(determinism * relative_evidence)
    option_count = np.array(relative_evidence.shape[-2])
    if option_mask is not None:
        weights, option_count = weights * option_mask, option_mask.sum(axis=0)
    softmax_probabilities = weights / weights.sum(axis=-2, keepdims=True)
    return (1 - lapse_rate) * softmax_probabilities + lapse_rate / option_count


def apply_lapse_mixture(
    log_probabilities: np.ndarray,
    chance_log_probabilities: np.ndarray,
    lapse_rate: np.ndarray | float,
) -> np.ndarray:
    """Mix `log_probabilities` with `chance_log_probabilities`, weighted by `lapse_rate`."""
    with np.errstate(divide="ignore"):
        non_lapse_log_probabilities = np.log1p(-lapse_rate) + log_probabilities
    return np.logaddexp(non_lapse_log_probabilities, np.log(lapse_rate) + chance_log_probabilities)


def compute_log_softmax(
    log_weights: np.ndarray, allowed_mask: np.ndarray | bool = True
) -> np.ndarray:
    """Normalise `log_weights` along the last axis within `allowed_mask`. All -inf is uniform."""
    shifted = np.where(allowed_mask, np.clip(log_weights, -1e100, 1e100), -np.inf)
    shifted -= shifted.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def compute_log_volume(space: InputSpace) -> float:
    """Return the log product of the continuous ranges and the discrete value counts of `space`."""
    span = space.high - space.low
    counts = np.rint(span / np.where(space.discrete_mask, space.value_spacing, 1)) + 1
    return float(np.log(np.where(space.discrete_mask, counts, span)).sum())


def estimate_quadrature_log_density(space: InputSpace, log_weights: np.ndarray) -> np.ndarray:
    """Estimate an example's log density from `log_weights` of shape (..., points + 1).

    The last axis holds the weights at `build_quadrature_points`, and then at the example.
    """
    # Including the example among the points bounds the error at a narrow peak.
    return (
        compute_log_softmax(log_weights)[..., -1]
        + np.log(log_weights.shape[-1])
        - compute_log_volume(space)
    )


def compute_chance_log_probabilities(trials: ParticipantTrials) -> np.ndarray:
    """Return each trial's log probability under a uniform guess, or 0 if it is not scored."""
    log_probabilities = np.zeros(len(trials))
    log_probabilities[trials.choices] = -np.log(len(trials.categories))
    if not trials.repeats:
        log_probabilities[trials.examples] = [
            -np.log(trials.allowed(i).sum()) for i in trials.examples
        ]
    elif len(trials.examples):  # Without examples, a feature may have no range.
        log_probabilities[trials.examples] = -compute_log_volume(trials.space)
    return log_probabilities


def build_candidate_examples(
    trials: ParticipantTrials, trial_index: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the points from which an example is sampled, and a mask of the allowed ones."""
    if trials.grid is not None:
        return trials.grid, trials.allowed(trial_index)
    unit_points = rng.random((QUADRATURE_POINT_COUNT, len(trials.space)))
    return from_unit_box(trials.space, unit_points), np.ones(QUADRATURE_POINT_COUNT, bool)


@lru_cache(maxsize=8)
def build_quadrature_points(space: InputSpace) -> np.ndarray:
    """Return fixed Sobol points in `space`, of shape (QUADRATURE_POINT_COUNT, features)."""
    from scipy.stats import qmc

    return from_unit_box(space, qmc.Sobol(len(space), seed=0).random(QUADRATURE_POINT_COUNT))
