"""Lesions of the exemplar, prototype and ALCOVE models."""

from cogsim.core.seeds import build_rng
from cogsim.learner.rivals.alcove import Alcove
from cogsim.learner.rivals.base import SimilarityLearner
from cogsim.lesions.learner import perturb_weights, sample_lost_unit_mask
from cogsim.lesions.registry import register


@register("unit-loss", "learner", SimilarityLearner)
def remove_stored_items(model: SimilarityLearner, severity: float, seed: int) -> SimilarityLearner:
    """This share of the stored items is forgotten."""
    counts, weights = model.learnt["counts"].copy(), model.learnt["weights"].copy()
    (stored_indices,) = counts.nonzero()
    lost_indices = stored_indices[
        sample_lost_unit_mask(len(stored_indices), severity, build_rng(seed))
    ]
    counts[lost_indices] = weights[lost_indices] = 0
    return model.replace(counts=counts, weights=weights)


@register("lower-sensitivity", "learner", SimilarityLearner)
def reduce_sensitivity(model: SimilarityLearner, severity: float, seed: int) -> SimilarityLearner:
    """Sensitivity loses this share of its size, so that stored items are harder to tell apart."""
    return model.replace(c=(1 - severity) * model.learnt["c"])


@register("weight-noise", "learner", Alcove)
def add_weight_noise(model: Alcove, severity: float, seed: int) -> Alcove:
    """Noise, with an sd of this share of each weight, takes the weight's place."""
    return model.replace(
        weights=perturb_weights(model.learnt["weights"], severity, build_rng(seed))
    )


@register("output-gain", "learner", Alcove)
def reduce_output_gain(model: Alcove, severity: float, seed: int) -> Alcove:
    """The weights into the outputs lose this share of their size."""
    return model.replace(weights=(1 - severity) * model.learnt["weights"])
