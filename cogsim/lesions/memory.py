"""Lesions of memory: the familiarity prior, which determines the appearance of examples.

These lesions do not change classification.
"""

from dataclasses import replace
from math import sqrt

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.prior import Prior
from cogsim.core.prior.dependencies import eliminate_inputs
from cogsim.core.prior.mixture import GaussianMixture
from cogsim.core.seeds import build_rng
from cogsim.core.space import InputSpace
from cogsim.learner.model import LearntModel
from cogsim.lesions.learner import sample_lost_unit_mask
from cogsim.lesions.registry import register

MIN_RECOMBINED_COMPONENTS = 128
"""The number of mixture components that approximate all combinations of unbound features."""


@register("memory-loss", "memory", LearntModel)
def remove_prior_components(model: LearntModel, severity: float, seed: int) -> LearntModel:
    """This share of the remembered neighbourhoods of stimuli is lost."""
    prior = _require_prior(model)
    lost_mask = sample_lost_unit_mask(len(prior.mixture.weights), severity, build_rng(seed))
    weights = np.where(lost_mask, 0, prior.mixture.weights)
    if not weights.any():
        return model.with_prior(_build_uniform_prior(model.space, prior))
    return model.with_prior(replace(prior, mixture=replace(prior.mixture, weights=weights)))


@register("memory-blur", "memory", LearntModel)
def blur_prior(model: LearntModel, severity: float, seed: int) -> LearntModel:
    """Remembered stimuli run together, until at severity 1 only their overall spread is left."""
    prior = _require_prior(model)
    if not severity:
        return model
    mixture, pooled, retention = prior.mixture, prior.mixture.single_gaussian, sqrt(1 - severity**2)
    pooled_loadings = np.broadcast_to(
        pooled.loadings, (len(mixture.weights), *pooled.loadings.shape[1:])
    )
    blurred = GaussianMixture(
        mixture.weights,
        pooled.means + retention * (mixture.means - pooled.means),
        retention**2 * mixture.variances + severity**2 * pooled.variances,
        np.concatenate([retention * mixture.loadings, severity * pooled_loadings], axis=2),
    )
    return model.with_prior(replace(prior, mixture=blurred))


@register("unbinding", "memory", LearntModel)
def shuffle_prior_features(model: LearntModel, severity: float, seed: int) -> LearntModel:
    """This share of the features comes loose, and each is recalled from any stimulus at all."""
    prior, rng = _require_prior(model), build_rng(seed)
    # A column's levels, or a group of exclusive flags, make one feature.
    feature_indices = model.space.source_column_indices.copy()
    for start, stop, _ in prior.flags:
        feature_indices[start:stop] = feature_indices[start]
    features, feature_indices = np.unique(feature_indices, return_inverse=True)
    unbound_mask = sample_lost_unit_mask(len(features), severity, rng)[feature_indices]
    if not unbound_mask.any():
        return model

    mixture = prior.mixture
    copy_count = -(-MIN_RECOMBINED_COMPONENTS // len(mixture.weights))
    base_components = np.tile(np.arange(len(mixture.weights)), copy_count)
    donor_components = rng.choice(
        len(mixture.weights), (len(base_components), len(features)), p=mixture.normalized_weights
    )[:, feature_indices]
    source_components = np.where(unbound_mask, donor_components, base_components[:, None])
    input_indices = np.arange(prior.input_count)
    recombined = GaussianMixture(
        mixture.weights[base_components],
        mixture.means[source_components, input_indices],
        np.where(
            unbound_mask,
            mixture.total_variances[source_components, input_indices],
            mixture.variances[base_components],
        ),
        np.where(unbound_mask[:, None], 0, mixture.loadings[base_components]),
    )
    ties = eliminate_inputs(prior.ties, np.flatnonzero(unbound_mask))
    return model.with_prior(replace(prior, mixture=recombined, ties=ties))


def _require_prior(model: LearntModel) -> Prior:
    if model.prior is None:
        raise CogsimError(
            "a lesion of memory needs a familiarity prior, which a subject has only if it has "
            "learnt a table or images"
        )
    return model.prior


def _build_uniform_prior(space: InputSpace, prior: Prior) -> Prior:
    """Return a prior that is uniform over each column's range, with the flags of `prior`."""
    from scipy.special import ndtr

    scores, width = np.linspace(-4, 4, 65), space.width
    step = (space.value_spacing / space.scale)[space.source_column_indices]
    low, high = space.encoded_low - step / 2, space.encoded_high + step / 2
    quantiles = low[:, None] + (high - low)[:, None] * ndtr(scores)
    # A level is chosen by the largest score, which needs no quantiles.
    mixture = GaussianMixture(
        np.ones(1), np.zeros((1, width)), np.ones((1, width)), np.zeros((1, width, 1))
    )
    return Prior(mixture, np.tile(scores[[0, -1]], (width, 1)), quantiles, prior.flags)
