"""Lesions of a generator, and of the pathway that carries the learner's gradient to it."""

from cogsim.generator import Mala, Sampler
from cogsim.lesions.registry import register


@register("proposal-noise", "generator", Mala)
def reduce_proposal_noise(mala: Mala, severity: float, seed: int) -> Mala:
    """The noise that drives the search loses this share of its sd, so steps shrink."""
    return mala.damaged("proposal-noise", severity)


@register("fewer-steps", "generator", Sampler)
def reduce_step_count(sampler: Sampler, severity: float, seed: int) -> Sampler:
    """The search gives up early, and loses this share of its steps."""
    return sampler.damaged("fewer-steps", severity)


@register("gate-lapses", "generator", Mala)
def add_gate_lapses(mala: Mala, severity: float, seed: int) -> Mala:
    """On this share of steps the gate accepts a proposal without judging it."""
    return mala.damaged("gate-lapses", severity)


@register("weaker-beta", "generator", Sampler)
def reduce_beta(sampler: Sampler, severity: float, seed: int) -> Sampler:
    """Beta, the penalty for leaving the category, loses this share of its value."""
    return sampler.damaged("weaker-beta", severity)


@register("gradient-cut", "pathway", Sampler)
def reduce_gradient(sampler: Sampler, severity: float, seed: int) -> Sampler:
    """The gradient loses this share of its length on the way to the generator."""
    return sampler.damaged("gradient-cut", severity)


@register("gradient-noise", "pathway", Sampler)
def add_gradient_noise(sampler: Sampler, severity: float, seed: int) -> Sampler:
    """Noise, with an sd of this share of the gradient's length, takes the gradient's place."""
    return sampler.damaged("gradient-noise", severity, noise=True)
