"""The two matrix products that dominate the run time of both phases.

Each SIMD lane holds one pattern. `tile` is a tile of zeros, whose height is the number of rows that
are processed together.
"""

import numpy as np

from cogsim.core.simd import inlined
from cogsim.core.simd.compiler import HAS_WIDE_REGISTERS
from cogsim.core.simd.elementary import Vector
from cogsim.core.simd.lanes import (
    accumulate_row_sums,
    fma,
    get_tile_row_count,
    load,
    load_broadcast_tile,
    load_tile,
    store,
)

TILE_ROW_COUNT = 8
"""Rows are padded to a multiple of this."""
REGISTER_ROW_COUNT = TILE_ROW_COUNT if HAS_WIDE_REGISTERS else TILE_ROW_COUNT // 2
"""The rows whose sums the processor's registers can hold together."""
CHUNK_BLOCK_COUNT = 16
"""The number of pattern blocks that are processed together, so that they stay in the cache."""


@inlined
def compute_weighted_sums(
    tile: Vector, weights: np.ndarray, sender_count: int, activity: np.ndarray, sums: np.ndarray
) -> None:
    """Set sums[p, row] to the sum over senders s of weights[s, row] * activity[p, s]."""
    for row in range(0, weights.shape[1], get_tile_row_count(tile)):
        for block in range(len(activity)):
            z = tile
            for sender in range(sender_count):
                z = fma(
                    load_broadcast_tile(weights, (sender, row), tile),
                    load(activity, (block, sender)),
                    z,
                )
            store(sums, (block, row), z)


@inlined
def accumulate_signal_products(
    tile: Vector, signals: np.ndarray, sender_count: int, activity: np.ndarray, totals: np.ndarray
) -> None:
    """Add to totals[s, row] the sum over patterns p of signals[p, row] * activity[p, s]."""
    for row in range(0, totals.shape[1], get_tile_row_count(tile)):
        for sender in range(sender_count):
            z = tile
            for block in range(len(activity)):
                z = fma(load_tile(signals, (block, row), tile), load(activity, (block, sender)), z)
            accumulate_row_sums(totals, (sender, row), z)
