"""The lesion of `ShortChain` that is additional to those of every generator."""

from cogsim.generator import ShortChain
from cogsim.lesions.registry import register


@register("gate-lapses", "generator", ShortChain)
def add_gate_lapses(chain: ShortChain, severity: float, seed: int) -> ShortChain:
    """On this share of steps the gate accepts a proposal without judging it."""
    return chain.damaged("gate-lapses", severity)
