"""Generators: samplers of Eq. 1, which generate examples from a trained model."""

from cogsim.generator.examples import ImaginingWarning
from cogsim.generator.mala import Mala
from cogsim.generator.metropolis import Metropolis
from cogsim.generator.registry import GENERATORS, register
from cogsim.generator.sampler import Sampler
from cogsim.generator.short_chain import ShortChain
from cogsim.generator.spiking.sampler import SpikingLangevin
from cogsim.generator.target import Target

__all__ = [
    "GENERATORS",
    "ImaginingWarning",
    "Mala",
    "Metropolis",
    "Sampler",
    "ShortChain",
    "SpikingLangevin",
    "Target",
    "register",
]
