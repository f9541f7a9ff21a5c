"""Sampled chains and their convergence diagnostics."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cogsim.core.space import InputSpace
from cogsim.generator.constraints import ConstrainedRegion

if TYPE_CHECKING:
    import pandas as pd

STUCK_STEP_FRACTION = 0.5
"""A chain is stuck if its state is constant for this fraction of its steps, consecutively."""


@dataclass(frozen=True, eq=False, repr=False)
class Chains:
    """The result of `Sampler.sample`: every state of each chain, with diagnostics.

    >>> import cogsim
    >>> network = cogsim.grow(cogsim.tasks.xor(), seed=1).network
    >>> chains = cogsim.Mala().sample(network, "positive", steps=2000, chains=8)
    >>> bool(chains.stuck.any()), bool((chains.rhat() < 1.05).all())
    (False, True)
    """

    x: np.ndarray
    """(chains, steps, inputs), in the task's units."""
    acceptance_rate: np.ndarray
    """(chains,): the fraction of each chain's proposals that were accepted."""
    _region: ConstrainedRegion

    @property
    def space(self) -> InputSpace:
        return self._region.space

    @property
    def stuck(self) -> np.ndarray:
        """(chains,): whether each chain was constant for half its steps or more, consecutively."""
        moved_mask = (self.x[:, 1:] != self.x[:, :-1]).any(axis=2)
        steps = np.arange(1, moved_mask.shape[1] + 1, dtype=np.int32)
        steps_since_move = steps - np.maximum.accumulate(steps * moved_mask, axis=1)
        return steps_since_move.max(axis=1) >= STUCK_STEP_FRACTION * len(steps)

    def to_dict(self) -> dict[str, np.ndarray]:
        """Return a (chains, draws) array for each input that varies, in ArviZ's format."""
        region = self._region
        return {
            name: np.ascontiguousarray(self.x[..., column_index], float)
            for column_index, name in enumerate(region.space.names)
            if column_index not in region.clamped_columns
        }

    def ess(self) -> "pd.Series":
        """Estimate each input's bulk effective sample size, excluding stuck chains."""
        return self._compute_diagnostic("ess", ~self.stuck, 0.0)

    def rhat(self) -> "pd.Series":
        """Estimate each input's rank-normalised R-hat. It is NaN with fewer than two chains."""
        return self._compute_diagnostic("rhat", np.full(len(self.x), len(self.x) > 1), np.nan)

    def _compute_diagnostic(
        self, statistic_name: str, chain_mask: np.ndarray, default: float
    ) -> pd.Series:
        import pandas as pd
        from arviz_stats.base import array_stats

        values = {
            column: float(getattr(array_stats, statistic_name)(draws[chain_mask]))
            if chain_mask.any()
            else default
            for column, draws in self.to_dict().items()
        }
        return pd.Series(values, name=statistic_name)

    def __repr__(self) -> str:
        chain_count, step_count, _ = self.x.shape
        return (
            f"<Chains: {chain_count} x {step_count} steps, "
            f"{self.acceptance_rate.mean():.1%} accepted, {self.stuck.sum()} stuck>"
        )
