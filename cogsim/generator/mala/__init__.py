"""The paper's generator: the Metropolis-adjusted Langevin algorithm, compiled."""

from cogsim.generator.mala.sampler import Mala

__all__ = ["Mala"]
