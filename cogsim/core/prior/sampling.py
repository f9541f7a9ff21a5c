"""Sampling stimuli from a prior, without a model or a category."""

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.prior import Prior
from cogsim.core.prior.layout import PriorLayout
from cogsim.core.prior.reparameterization import ChainState, Reparameterization, compute_stimuli
from cogsim.core.simd import (
    LANE_COUNT,
    allocate_buffers,
    count_lane_blocks,
    from_lanes,
    kernel,
    to_lanes,
)
from cogsim.core.space import InputSpace

BATCH_SIZE = 1024


def sample_stimuli(
    space: InputSpace, prior: Prior | None, stimulus_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Sample valid stimuli, (stimulus_count, columns), in the task's units.

    A `prior` of None is flat.
    """
    if prior is None:
        X = rng.random((stimulus_count, len(space))) * (
            space.high - space.low + space.value_spacing
        )
        X[:, space.discrete_mask] -= (
            X[:, space.discrete_mask] % space.value_spacing[space.discrete_mask]
        )
        return np.minimum(X + space.low, space.high)
    X, sampled_count = np.empty((stimulus_count, len(space)), space.dtype), 0
    while sampled_count < stimulus_count:
        batch = sample_valid_batch(space, prior, rng)[: stimulus_count - sampled_count]
        if not len(batch):
            raise CogsimError(
                f"none of {BATCH_SIZE:,} samples from the prior satisfies its linear dependencies "
                "within the columns' ranges"
            )
        X[sampled_count : sampled_count + len(batch)] = space.decode(batch)
        sampled_count += len(batch)
    return X


def sample_valid_batch(space: InputSpace, prior: Prior, rng: np.random.Generator) -> np.ndarray:
    """Sample `BATCH_SIZE` encoded stimuli, and return those whose derived inputs are valid."""
    layout = PriorLayout.from_full_space(space, prior)
    transform = layout.reparameterization
    free_count = len(layout.free_indices)
    width = layout.space.width
    group_count = count_lane_blocks(BATCH_SIZE)
    row_counts = (free_count, free_count, 1 + width, 1, 1, 1)
    shapes = [(group_count, row_count, LANE_COUNT) for row_count in row_counts]
    state = ChainState(*allocate_buffers(*shapes))
    state.item[:] = np.concatenate([[1], layout.fixed_inputs])[:, None]
    state.position[:] = rng.standard_normal(state.position.shape, np.float32)
    to_lanes(
        np.searchsorted(transform.cumulative_weights, rng.random((BATCH_SIZE, 1))), state.component
    )
    _compute_all_stimuli(transform, state, layout.allocate_product_buffer())
    return from_lanes(state.item)[state.log_prior.ravel() > -np.inf, 1:]


@kernel
def _compute_all_stimuli(
    transform: Reparameterization, state: ChainState, product_buffer: np.ndarray
) -> None:
    compute_stimuli(transform, state, len(state.position), product_buffer)
