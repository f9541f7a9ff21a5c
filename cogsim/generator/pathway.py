"""Lesions of the pathway that carries the learner's gradient to a generator."""

import numpy as np

from cogsim.core.simd import (
    LANE_COUNT,
    allocate_buffers,
    count_lane_blocks,
    from_lanes,
    inlined,
    kernel,
    to_lanes,
)
from cogsim.core.simd.elementary import Vector
from cogsim.core.simd.lanes import fill, fma, get_lane_indices, load, sqrt, store
from cogsim.core.simd.philox import convert_uniforms_to_normals, fill_uniform
from cogsim.generator.damage import Damage

GRADIENT_NOISE_STREAM = 4
"""The Philox stream of this noise. MALA uses streams 0 to 3."""


def compute_gradient_gain(damage: Damage) -> float:
    """Return the factor by which `damage` scales the gradient."""
    return 1 - damage["gradient-cut"]


def apply_gradient_lesions(
    gradient: np.ndarray, damage: Damage, seed: int, step: int
) -> np.ndarray:
    """Return `gradient`, (points, inputs), with the noise and attenuation of `damage`."""
    if noise_fraction := damage["gradient-noise"]:
        group_count, input_count = count_lane_blocks(len(gradient)), gradient.shape[1]
        lanes, noise_buffer = allocate_buffers(
            (group_count, input_count, LANE_COUNT), (group_count, input_count + 3, LANE_COUNT)
        )
        to_lanes(gradient, lanes)
        _add_gradient_noise_to_all_groups(lanes, noise_buffer, noise_fraction, seed, step)
        gradient = from_lanes(lanes)[: len(gradient)]
    gain = compute_gradient_gain(damage)
    return gradient if gain == 1 else gain * gradient


@inlined
def add_gradient_noise(
    gradient: np.ndarray,
    noise_buffer: np.ndarray,
    noise_fraction: float,
    group_count: int,
    seed: int,
    chain_indices: Vector,
    step: int,
) -> None:
    """Mix Gaussian noise into `gradient` in place, preserving its expected squared norm.

    The noise's root-mean-square norm is `noise_fraction` times the gradient's norm.
    """
    input_count = gradient.shape[1]
    fill_uniform(
        noise_buffer, group_count, input_count, seed, chain_indices, step, GRADIENT_NOISE_STREAM
    )
    convert_uniforms_to_normals(noise_buffer, group_count, 0, input_count)
    signal_gain = sqrt(fill(1 - noise_fraction * noise_fraction))
    for group in range(group_count):
        sd = noise_fraction * sqrt(compute_squared_norm(gradient, group) / input_count)
        for j in range(input_count):
            noise = sd * load(noise_buffer, (group, j))
            store(gradient, (group, j), fma(signal_gain, load(gradient, (group, j)), noise))


@inlined
def compute_squared_norm(vectors: np.ndarray, group: int) -> Vector:
    squares = fill(1e-30)
    for j in range(vectors.shape[1]):
        # The offset keeps the square from being subnormal, which is slow.
        magnitude = abs(load(vectors, (group, j))) + 1e-15
        squares = fma(magnitude, magnitude, squares)
    return squares


@kernel
def _add_gradient_noise_to_all_groups(
    gradient: np.ndarray, noise_buffer: np.ndarray, noise_fraction: float, seed: int, step: int
) -> None:
    add_gradient_noise(
        gradient, noise_buffer, noise_fraction, len(gradient), seed, get_lane_indices(), step
    )
