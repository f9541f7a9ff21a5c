"""A short chain that changes one input in each step, as a participant adjusts one slider."""

from collections.abc import Mapping
from functools import partial
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from cogsim.core.settings import Bounds
from cogsim.generator.registry import register
from cogsim.generator.runs import ChainRecord, ChainRun
from cogsim.generator.sampler import Sampler
from cogsim.generator.stepping import run_step_function
from cogsim.generator.target import Target

DEFAULT_JUMP_SD = 0.7
"""As a fraction of an input's range."""
CONTINUED_CHAIN_LENGTH, INITIAL_CHAIN_LENGTH = 3, 9
"""The default lengths of a chain from an earlier example, and from a random start."""


@register("short-chain")
class ShortChain(Sampler):
    """A few Metropolis steps, each of which moves one input and stops at the end of its range.

    It models how participants create examples, and is not an exact sampler of Eq. 1. It ends long
    before it converges, and it makes no Hastings correction for clipped jumps, so its examples
    concentrate at the boundaries of the space.

    Parameters
    ----------
    jump : float, default 0.7
        The sd of a normal jump, as a fraction of the input's range.
    length : int, default 9
        The steps from a random start to an example, unless `generate` is given `steps`.
    **settings
        Those of `Sampler`. The prior is always flat.

    Examples
    --------
    >>> import cogsim
    >>> network = cogsim.grow(cogsim.tasks.xor(), seed=1).network
    >>> x = cogsim.generate(network, "positive", generator=ShortChain()).x
    >>> bool(((x == 0) | (x == 1)).any(axis=1).mean() > 0.5)
    True
    """

    default_fit_bounds: ClassVar[Mapping[str, Bounds]] = {"beta": (0.1, 100.0), "jump": (0.05, 3.0)}

    jump: float = Field(DEFAULT_JUMP_SD, gt=0, le=100)
    """The sd of a normal jump, as a share of the input's range."""
    length: int = Field(INITIAL_CHAIN_LENGTH, ge=1, le=1_000_000)
    """The steps from a random start to an example, unless a study sets its trials' steps."""
    prior: Literal["flat"] = "flat"
    """Always flat: the chain moves along the inputs themselves."""

    def step(
        self,
        target: Target,
        x: np.ndarray,
        rng: np.random.Generator,
        n_values: np.ndarray | None = None,
    ) -> np.ndarray:
        """Advance every chain by one step along one axis.

        Parameters
        ----------
        target : Target
            The distribution to sample.
        x : ndarray of shape (chains, dimensions)
            The current states, in the unit box.
        rng : numpy.random.Generator
            The source of random numbers.
        n_values : ndarray of shape (dimensions,), optional
            The number of valid values along each axis, or 0 where it is continuous.

        Returns
        -------
        ndarray of shape (chains, dimensions)
        """
        proposal = propose_single_axis_jumps(x, self.jump, rng, n_values)
        log_ratio = target.log_density(proposal) - target.log_density(x)
        accepted = sample_acceptance_mask(log_ratio, self.damage["gate-lapses"], rng)
        return np.where(accepted[:, None], proposal, x)

    def _run_chains(self, run: ChainRun) -> ChainRecord:
        inputs = run.coordinates.reparameterization.inputs
        value_counts = np.divide(
            inputs.gain,
            inputs.value_spacing,
            out=np.zeros(len(inputs.gain)),
            where=inputs.value_spacing > 0,
        )
        step = partial(self.step, n_values=np.rint(value_counts))
        beta = self._compute_effective_beta(run.model)
        step_count = self._count_active_steps(run.state_count - 1)
        return run_step_function(run, step, type(self).__name__, beta, step_count, self.damage)

    def _estimate_burn_in_steps(self, run: ChainRun) -> int:
        return self.length


def propose_single_axis_jumps(
    x: np.ndarray, jump_sd: float, rng: np.random.Generator, value_counts: np.ndarray | None = None
) -> np.ndarray:
    """Add a normal jump to one random axis of each row of `x`, clipped to the unit box.

    `value_counts` holds the number of valid values along each axis, or 0 where it is continuous. A
    jump along a discrete axis starts from the centre of its value's interval.
    """
    chain_indices, axes = np.arange(len(x)), rng.integers(x.shape[1], size=len(x))
    origins = x[chain_indices, axes]
    if value_counts is not None:
        cell_counts = np.maximum(value_counts[axes], 1)
        cell_centers = (
            np.minimum(np.floor(origins * cell_counts), cell_counts - 1) + 0.5
        ) / cell_counts
        origins = np.where(value_counts[axes] > 0, cell_centers, origins)
    proposal = x.copy()
    proposal[chain_indices, axes] = np.clip(origins + jump_sd * rng.normal(size=len(x)), 0, 1)
    return proposal


def sample_acceptance_mask(
    log_ratio: np.ndarray, lapse_probability: float, rng: np.random.Generator
) -> np.ndarray:
    """Accept each proposal by the Metropolis rule, or regardless with `lapse_probability`.

    `log_ratio`, (chains,), is the log of the target's density at the proposal over that at the
    current state. A proposal at -inf violates a constraint, and is never accepted.
    """
    metropolis_mask = np.log(rng.random(len(log_ratio))) < log_ratio
    lapse_mask = rng.random(len(log_ratio)) < lapse_probability
    return metropolis_mask | (lapse_mask & (log_ratio > -np.inf))
