"""Counter-based random numbers on lanes: Philox 4x32-10, after Salmon et al. (2011).

A number depends on the seed and its counter alone, however the work is batched.
"""

import numpy as np

from cogsim.core.simd.compiler import inlined
from cogsim.core.simd.elementary import Vector, compute_cos_sin, ln
from cogsim.core.simd.lanes import (
    fill,
    fma,
    load,
    multiply_high,
    multiply_low,
    sqrt,
    store,
    to_float,
)


@inlined
def compute_philox_block(
    seed: int, a: Vector, b: Vector, c: Vector, d: Vector
) -> tuple[Vector, ...]:
    """Return four random uint32 vectors for the counter (a, b, c, d) and the key `seed`."""
    low_key, high_key = seed, seed >> 32
    for _ in range(10):
        a, b, c, d = (
            multiply_high(c, 0xCD9E8D57) ^ b ^ low_key,
            multiply_low(c, 0xCD9E8D57),
            multiply_high(a, 0xD2511F53) ^ d ^ high_key,
            multiply_low(a, 0xD2511F53),
        )
        low_key += 0x9E3779B9
        high_key += 0xBB67AE85
    return a, b, c, d


@inlined
def to_uniform(random_word: Vector) -> Vector:
    """Convert `random_word` to a uniform number in the open interval (0, 1)."""
    return fma(to_float(random_word >> 9), 2.0**-23, 2.0**-24)


@inlined
def fill_uniform(
    out: np.ndarray,
    group_count: int,
    row_count: int,
    seed: int,
    chain_indices: Vector,
    step: int,
    stream_id: int,
) -> None:
    """Fill `out[group, :row_count]` with uniforms, rounding `row_count` up to a multiple of 4.

    `chain_indices` holds the indices of the chains in group 0.
    """
    for row in range(0, row_count, 4):
        for group in range(group_count):
            a, b, c, d = compute_philox_block(
                seed, chain_indices + 16 * group, fill(step), fill(stream_id), fill(row)
            )
            store(out, (group, row), to_uniform(a))
            store(out, (group, row + 1), to_uniform(b))
            store(out, (group, row + 2), to_uniform(c))
            store(out, (group, row + 3), to_uniform(d))


@inlined
def convert_uniforms_to_normals(
    buffer: np.ndarray, group_count: int, first_row: int, row_count: int
) -> None:
    """Apply the Box-Muller transform in place to `row_count` rows, rounded up to pairs."""
    for row in range(first_row, first_row + row_count, 2):
        for group in range(group_count):
            radius = sqrt(-2.0 * ln(load(buffer, (group, row))))
            cosine, sine = compute_cos_sin(load(buffer, (group, row + 1)))
            store(buffer, (group, row), radius * cosine)
            store(buffer, (group, row + 1), radius * sine)
