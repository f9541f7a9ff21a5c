"""Compiled arithmetic on explicit SIMD lanes.

Every operation is an exactly rounded IEEE one, in a fixed order, so a seed gives the same results
on every processor.
"""

from cogsim.core.simd.buffers import (
    LANE_COUNT,
    allocate_buffers,
    count_lane_blocks,
    from_lanes,
    to_lanes,
)
from cogsim.core.simd.compiler import cache_dispatch, inlined, kernel

__all__ = [
    "LANE_COUNT",
    "allocate_buffers",
    "cache_dispatch",
    "count_lane_blocks",
    "from_lanes",
    "inlined",
    "kernel",
    "to_lanes",
]
