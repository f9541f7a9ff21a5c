"""Nearest-neighbour search between encoded items."""

import numpy as np

from cogsim.core.simd import LANE_COUNT, allocate_buffers, count_lane_blocks, kernel, to_lanes
from cogsim.core.simd.lanes import fill, fma, load, minimum, sqrt, store, where


def find_nearest_items(
    points: np.ndarray, items: np.ndarray, min_distance: float = -1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Return the index and distance of each point's nearest item further than `min_distance`.

    `points` and `items` are encoded, of shape (rows, inputs).
    """
    block_count = count_lane_blocks(len(points))
    lanes, results = allocate_buffers(
        (block_count, points.shape[1], LANE_COUNT), (2, block_count, LANE_COUNT)
    )
    to_lanes(points, lanes)
    _search_nearest_items(
        lanes, np.array(items, np.float32, order="C"), min_distance * abs(min_distance), results
    )
    indices, distances = results.reshape(2, -1)[:, : len(points)]
    return indices.astype(int), distances.astype(float)


@kernel
def _search_nearest_items(
    points: np.ndarray, items: np.ndarray, min_squared_distance: float, results: np.ndarray
) -> None:
    for block in range(len(points)):
        index, best_square = fill(0.0), fill(np.inf)
        for item in range(len(items)):
            square = fill(0.0)
            for i in range(items.shape[1]):
                difference = load(points, (block, i)) - items[item, i]
                square = fma(difference, difference, square)
            square = where(square > min_squared_distance, square, np.inf)
            index = where(square < best_square, item, index)
            best_square = minimum(square, best_square)
        store(results, (0, block), index)
        store(results, (1, block), sqrt(best_square))
