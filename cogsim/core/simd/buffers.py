"""Kernel buffers of shape (blocks, rows, 16), with one point in each lane."""

from ctypes import addressof, c_char
from functools import lru_cache
from math import prod

import numpy as np

LANE_COUNT = 16
"""Lanes in a vector. It is the same on every processor, because it fixes the order of sums."""

Shape = tuple[int, ...]


def count_lane_blocks(lane_count: int) -> int:
    """Return the number of 16-lane blocks that are needed for `lane_count` lanes."""
    return -(-lane_count // LANE_COUNT)


def allocate_buffers(*shapes: Shape) -> list[np.ndarray]:
    """Allocate zeroed float32 arrays, each padded to full vectors and aligned to a cache line."""
    element_count, regions = _compute_arena_layout(shapes)
    arena = np.zeros(element_count + LANE_COUNT, np.float32)
    arena = arena[-addressof(c_char.from_buffer(arena.data)) % (4 * LANE_COUNT) // 4 :]
    return [arena[region].reshape(shape) for region, shape in regions]


@lru_cache(maxsize=1024)
def _compute_arena_layout(shapes: tuple[Shape, ...]) -> tuple[int, list[tuple[slice, Shape]]]:
    """Return the total element count of arrays of these `shapes`, and each one's slice."""
    regions, start = [], 0
    for shape in shapes:
        regions.append((slice(start, start + prod(shape)), shape))
        start += LANE_COUNT * count_lane_blocks(prod(shape))
    return start + LANE_COUNT, regions


def to_lanes(rows: np.ndarray, lanes: np.ndarray) -> None:
    """Copy `rows`, (points, columns), into the first lanes of `lanes`, (blocks, columns, 16)."""
    full_block_count, remainder = divmod(len(rows), LANE_COUNT)
    by_point = lanes.transpose(0, 2, 1)
    by_point[:full_block_count] = rows[: full_block_count * LANE_COUNT].reshape(
        full_block_count, LANE_COUNT, rows.shape[1]
    )
    if remainder:
        by_point[full_block_count, :remainder] = rows[-remainder:]


def from_lanes(lanes: np.ndarray) -> np.ndarray:
    """Convert `lanes` from (blocks, columns, 16) to (points, columns)."""
    return lanes.transpose(0, 2, 1).reshape(len(lanes) * LANE_COUNT, lanes.shape[1])
