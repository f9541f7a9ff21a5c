"""Enumeration of an input space whose columns are all discrete."""

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.space import InputSpace
from cogsim.core.unit_box import count_valid_values

MAX_POINT_COUNT = 1_000_000


def compute_grid_shape(space: InputSpace) -> tuple[int, ...]:
    """Return the number of valid values in each column of `space`, or raise if it is too large."""
    if not space.discrete_mask.all():
        name = space.names[space.discrete_mask.argmin()]
        raise CogsimError(f"column {name!r} is continuous, so its values cannot be listed")
    value_counts = count_valid_values(space)
    if value_counts.prod() > MAX_POINT_COUNT:
        raise CogsimError(
            f"{value_counts.prod():,.0f} points are too many to list: {MAX_POINT_COUNT:,} at most"
        )
    return tuple(map(int, value_counts))


def points(space: InputSpace) -> np.ndarray:
    """List every valid row of `space`, as (points, columns), with the last column varying fastest.

    >>> points(InputSpace.box(1, 2, 2, whole=True)).tolist()
    [[1.0, 1.0], [1.0, 2.0], [2.0, 1.0], [2.0, 2.0]]
    """
    grid_indices = np.indices(compute_grid_shape(space)).reshape(len(space), -1).T
    return space.low + space.value_spacing * grid_indices


def compute_point_frequencies(space: InputSpace, X: np.ndarray) -> np.ndarray:
    """Return the fraction of `X` at each grid point: (..., examples, columns) to (..., points)."""
    shape, (*batch_shape, example_count, _) = compute_grid_shape(space), X.shape
    grid_indices = (
        np.rint((X - space.low) / space.value_spacing)
        .astype(int)
        .reshape(-1, example_count, len(space))
    )
    batch_indices = np.arange(len(grid_indices))[:, None]
    flat_indices = np.ravel_multi_index(
        (batch_indices, *grid_indices.transpose(2, 0, 1)), (len(grid_indices), *shape)
    )
    counts = np.bincount(flat_indices.ravel(), minlength=len(grid_indices) * int(np.prod(shape)))
    return counts.reshape(*batch_shape, -1) / example_count
