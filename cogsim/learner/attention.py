"""A cascade whose hidden units learn which inputs to attend to."""

import numpy as np
from pydantic import Field

from cogsim.core.seeds import build_rng
from cogsim.core.space import InputSpace
from cogsim.learner.cascade_learner import Learner


class AttentiveCascade(Learner):
    """A cascade in which each hidden unit attends to some inputs, and fewer are preferred.

    Each candidate connects to a random subset of the input columns, and its score is penalised for
    each column. The recruited candidate keeps its subset, so candidate selection learns attention.

    Parameters
    ----------
    attention_cost : float, default 0.3
        The fraction of its score that a candidate loses for each connected column.
    **settings
        Those of `cogsim.Learner`. Here `encoder` is True by default, since connections from inputs
        to outputs would bypass attention.

    Examples
    --------
    >>> import cogsim
    >>> network = cogsim.grow(cogsim.tasks.shepard(1), learner=AttentiveCascade()).network
    >>> (network.weights[0, 1:4] != 0).tolist()
    [True, False, False]
    """

    attention_cost: float = Field(0.3, ge=0, lt=1)
    """The fraction of its score that a candidate loses for each connected column."""
    encoder: bool = True
    """Whether to leave out the connections from inputs to outputs."""
    pool: int = Field(16, ge=1, le=256)
    """The number of single-unit candidates."""

    def candidate_attention(
        self, space: InputSpace, seed: int, stage: int
    ) -> tuple[np.ndarray, np.ndarray]:
        rng, column_count = build_rng(seed, "attention", stage), len(space)
        attended_counts = rng.integers(1, column_count + 1, self.pool)
        attention_mask = rng.random((column_count, self.pool)).argsort(axis=0) < attended_counts
        # Relative to the smallest subset, so that scores do not underflow on a wide table.
        return attention_mask[space.source_column_indices], (1 - self.attention_cost) ** (
            attended_counts - attended_counts.min()
        )
