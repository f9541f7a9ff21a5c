"""The MALA generator: its settings, and the buffers for its compiled loop."""

from functools import lru_cache
from math import inf, log, prod, sqrt
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from cogsim.core.model import DifferentiableModel
from cogsim.core.prior.reparameterization import ChainState
from cogsim.core.seeds import derive_seed
from cogsim.core.simd import (
    LANE_COUNT,
    allocate_buffers,
    cache_dispatch,
    count_lane_blocks,
    to_lanes,
)
from cogsim.generator import pathway
from cogsim.generator.coordinates import ChainCoordinates
from cogsim.generator.evaluation import TargetEvaluator
from cogsim.generator.mala.langevin import (
    NO_VALID_START,
    ProposalParameters,
    ScratchBuffers,
    count_random_rows_per_step,
    fill_randoms_for_all_steps,
    run_mala_chains,
)
from cogsim.generator.registry import register
from cogsim.generator.runs import ChainRecord, ChainRun, build_invalid_start_error
from cogsim.generator.sampler import Sampler

PAPER_TAU = 5e-3
FLAT_SD_RANGE, GAUSSIAN_SD_RANGE = (0.01, 1.0), (0.1, 1.5)
"""The range of a proposal's sd, in sides of the box or sds of the prior (1 at most)."""
MAX_DRIFT = sqrt(2)
"""In units of the proposal's sd."""
COMPONENT_JUMP_PROBABILITY = 0.25
"""The probability that a proposal resamples the prior's mixture component."""
MAX_CACHED_RANDOM_COUNT = 2**22
"""The maximum number of random numbers that are cached for the next condition's trials."""

_ROWS_IN_CACHE = 8192
"""About this many of a model's rows, over all groups of chains, fit in the processor's cache."""
_NO_PRECOMPUTED_RANDOMS = np.zeros((0, 1, 1, LANE_COUNT), np.float32)
_NO_STARTS = np.zeros((0, 1, LANE_COUNT), np.float32)
_KERNELS_BY_IS_GAUSSIAN = {
    is_gaussian: cache_dispatch(run_mala_chains) for is_gaussian in (False, True)
}
"""Separate dispatch caches, since a flat prior has None in some fields."""


@register("mala")
class Mala(Sampler):
    """Metropolis-adjusted Langevin sampling.

    The default caps the drift, randomises each step's size and reflects the target at the
    boundaries. It samples the paper's target exactly, needs no tuning, and still mixes where the
    network's output is steep.

    Parameters
    ----------
    algorithm : {"capped", "paper"}, default "capped"
        "paper" is Algorithm 1 exactly: a flat prior on the box, and moves out of it are rejected.
    tau : float, optional
        A fixed time step: in the task's units for "paper", and otherwise in units of the side of
        the box or the sd of the prior.
    gradient : {"backpropagation", "perturbation"}, default "backpropagation"
        The method of computing the gradient. "perturbation" uses finite differences.
    **settings
        Those of `Sampler`: `beta`, `prior` and the constraints.

    Examples
    --------
    >>> import cogsim
    >>> network = cogsim.grow(cogsim.tasks.xor(), seed=1).network
    >>> Mala.paper(tau=5e-3, beta=10).sample(network, "positive", steps=200, chains=4).x.shape
    (4, 200, 2)
    """

    portable: ClassVar[bool] = True

    algorithm: Literal["capped", "paper"] = "capped"
    """With "paper", Algorithm 1 to the letter: flat on the box, with no move out of it."""
    tau: float | None = Field(None, gt=0, le=1e6)
    """A fixed time step: in the user's units for "paper", else for a box or a prior of size 1."""
    gradient: Literal["backpropagation", "perturbation"] = "backpropagation"

    @classmethod
    def paper(cls, tau: float = PAPER_TAU, beta: float = 10.0, **settings: Any) -> Mala:
        """Build Algorithm 1 as published. The defaults are those of the paper's Figs. 2c and 3.

        Parameters
        ----------
        tau : float, default 0.005
            The time step, in the task's units.
        beta : float, default 10
            Eq. 1's damping factor.
        **settings
            Any others of `Mala`.
        """
        return cls(algorithm="paper", tau=tau, beta=beta, **settings)

    @classmethod
    def like(cls, sampler: Sampler) -> Mala:
        """Build an intact default MALA with the same target distribution as `sampler`.

        Parameters
        ----------
        sampler : Sampler
            The generator whose beta, prior and constraints are copied.
        """
        explicit_fields = sampler.model_fields_set & set(Sampler.model_fields)
        return cls(**{name: getattr(sampler, name) for name in explicit_fields})

    @property
    def uses_own_prior(self) -> bool:
        return super().uses_own_prior and self.algorithm != "paper"

    def coordinates(self, model: DifferentiableModel, walled: bool = False) -> ChainCoordinates:
        return super().coordinates(model, walled=self.algorithm == "paper")

    def _build_proposal_parameters(self, is_gaussian: bool, state_count: int) -> ProposalParameters:
        is_paper = self.algorithm == "paper"
        low, high = GAUSSIAN_SD_RANGE if is_gaussian else FLAT_SD_RANGE
        if is_paper or self.tau:
            low = high = sqrt(2 * (self.tau or PAPER_TAU))
        damage = self.damage
        noise_gain = 1 - damage["proposal-noise"]
        return ProposalParameters(
            sd=low * noise_gain,
            log_sd_range=log(high / low),
            max_drift=inf if is_paper else MAX_DRIFT,
            component_jump_probability=COMPONENT_JUMP_PROBABILITY * noise_gain,
            active_step_count=self._count_active_steps(state_count - 1) if noise_gain else 0,
            lapse_probability=damage["gate-lapses"],
            gradient_gain=pathway.compute_gradient_gain(damage),
            gradient_noise=damage["gradient-noise"],
        )

    def _run_chains(self, run: ChainRun) -> ChainRecord:
        model, coordinates, record = run.model, run.coordinates, run.allocate_record()
        block_count = count_lane_blocks(run.chain_count)
        input_count = model.space.width
        free_count = len(coordinates.free_indices)
        starts = _NO_STARTS
        if run.starts is not None:
            (starts,) = allocate_buffers((block_count, free_count + 1, LANE_COUNT))
            to_lanes(np.resize(run.starts, (block_count * LANE_COUNT, free_count + 1)), starts)
        # Compiled code is fastest with its buffers in the cache, and Python with few calls.
        calls_python = self.dependent or self.where is not None or not model.is_compiled
        group_count = min(
            block_count,
            256 if calls_python else min(8, 1 + _ROWS_IN_CACHE // model.activity_row_count),
        )
        uses_finite_differences = self.gradient == "perturbation"
        evaluator = TargetEvaluator(
            model,
            coordinates,
            self._compute_effective_beta(model),
            uses_finite_differences,
            group_count,
        )
        random_row_count = count_random_rows_per_step(free_count)
        state_row_counts = (free_count, free_count, 1 + input_count, 1, 1, 1)
        scratch_row_counts = (random_row_count, free_count + 3, free_count, 1)
        row_counts = state_row_counts + scratch_row_counts
        buffers = allocate_buffers(
            *[(group_count, row_count, LANE_COUNT) for row_count in row_counts]
        )
        current, scratch = ChainState(*buffers[:6]), ScratchBuffers(*buffers[6:])
        proposal = self._build_proposal_parameters(coordinates.is_gaussian, run.state_count)
        codes, seed = np.array(run.codes, np.float32, order="C"), derive_seed(run.seed, "chains")
        shape = (run.state_count - 1, block_count, random_row_count, LANE_COUNT)
        precomputed_randoms = _NO_PRECOMPUTED_RANDOMS
        if run.uses_common_randoms and prod(shape) <= MAX_CACHED_RANDOM_COUNT:
            precomputed_randoms = _precompute_step_randoms(shape, free_count, seed)
        # Each kernel call is short, so that Python can handle Ctrl-C between calls.
        chains_per_call = (
            group_count
            * LANE_COUNT
            * max(1, 2**20 // (run.state_count * group_count * model.activity_row_count))
        )
        for begin in range(0, block_count * LANE_COUNT, chains_per_call):
            end = min(begin + chains_per_call, block_count * LANE_COUNT)
            status = _KERNELS_BY_IS_GAUSSIAN[coordinates.is_gaussian](
                evaluator.equation,
                evaluator.transform,
                evaluator.state,
                current,
                scratch,
                proposal,
                codes,
                run.chains_per_code,
                starts,
                precomputed_randoms,
                run.state_count,
                seed,
                begin,
                end,
                record,
            )
            evaluator.raise_callback_error()
            if status == NO_VALID_START:
                raise build_invalid_start_error(is_user_supplied=run.starts is not None)
        return record


@lru_cache(maxsize=1)
def _precompute_step_randoms(shape: tuple[int, ...], free_count: int, seed: int) -> np.ndarray:
    """Return the random numbers of all steps. Generating them takes up to a third of a run."""
    (randoms,) = allocate_buffers(shape)
    fill_randoms_for_all_steps(randoms, free_count, seed)
    return randoms
