"""The simplest generator, and a template for user-defined ones."""

import numpy as np
from pydantic import Field

from cogsim.generator.registry import register
from cogsim.generator.sampler import Sampler
from cogsim.generator.target import Target


@register("metropolis")
class Metropolis(Sampler):
    """Random-walk Metropolis sampling.

    It does not use the learner's gradient, so gradient lesions do not affect it.

    Parameters
    ----------
    size : float, default 0.2
        The sd of a proposal along each input, as a fraction of the side of the unit box.
    **settings
        Those of `Sampler`.

    Examples
    --------
    >>> import cogsim
    >>> network = cogsim.grow(cogsim.tasks.xor(), seed=1).network
    >>> cogsim.generate(network, "positive", n=5, generator=Metropolis()).x.shape
    (5, 2)
    """

    size: float = Field(0.2, gt=0, le=1)
    """The sd of a proposal along each input, as a share of the side of the unit box."""

    def step(self, target: Target, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        # With many inputs nearly every proposal would leave the box, so the boundaries reflect it.
        proposal = 1 - np.abs(1 - (x + self.size * rng.normal(size=x.shape)) % 2)
        log_ratio = target.log_density(proposal) - target.log_density(x)
        accepted = np.log(rng.random(len(x))) < log_ratio
        return np.where(accepted[:, None], proposal, x)
