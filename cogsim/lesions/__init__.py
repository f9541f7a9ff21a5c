"""Lesions: pure functions from (module, severity, seed) to a damaged module."""

from cogsim.lesions import generator, learner, made, memory, rivals, short_chain, spiking  # noqa: F401
from cogsim.lesions.registry import LESIONS, Lesion, apply_lesion, find_lesion, lesion, register

__all__ = ["LESIONS", "Lesion", "apply_lesion", "find_lesion", "lesion", "register"]
