"""Incremental sampling, in which a whole row costs one forward pass.

A unit of degree d depends only on the first d bits. So after bit d is sampled, the units of degree
d are computed once, layer by layer.
"""

import numpy as np

from cogsim.core.simd import kernel
from cogsim.made.activations import ONE, SIGMOID, ZERO, apply_activation
from cogsim.made.network import MaskedNetwork

CHUNK_ROW_COUNT = 128


class IncrementalSampler:
    """A sampler of rows from one masked network, whose weights must no longer change."""

    def __init__(self, network: MaskedNetwork) -> None:
        self.network = network
        widths, output_layer = network.architecture.layer_widths, len(network.unit_orders) - 1
        # One array holds every layer, each after its bias unit. Outputs overwrite the inputs.
        layer_offsets = np.cumsum([0, *(1 + width for width in widths[:-1])])
        self.bias_units = layer_offsets[:-1]
        self.offsets = np.zeros(layer_offsets[-1], network.weights.dtype)
        schedule_parts = []
        for link, weight_slice in network.architecture.weight_slices.items():
            layer, staircase = link.receiver % output_layer, network.staircases[link]
            units = layer_offsets[layer] + 1 + np.arange(widths[layer])
            if link.conditioning:
                self.offsets[units] = network.matrices[link].sum(axis=1)
            else:
                starts = np.arange(weight_slice.start, weight_slice.stop, staircase.sender_count)
                senders = np.full_like(units, layer_offsets[link.sender])
                degrees = network.mask.degrees[layer]
                schedule_parts.append(
                    np.column_stack([degrees, units, senders, starts, staircase.fan_in])
                )
        table = np.concatenate(schedule_parts)
        # Sort by degree and then by unit, so that a bit precedes the hidden units that it feeds.
        self.schedule = np.ascontiguousarray(table[np.lexsort((table[:, 1], table[:, 0])), 1:])

    def sample_rows(self, uniform_noise: np.ndarray) -> np.ndarray:
        """Return rows in which a bit is 1 if its probability exceeds its `uniform_noise`.

        Noise below 0 therefore clamps a bit at 1, and noise above 1 clamps it at 0.
        """
        network, order = self.network, self.network.unit_orders[0]
        samples, inverse_order = np.empty(uniform_noise.shape, np.uint8), 1 + order.argsort()
        for start in range(0, len(uniform_noise), CHUNK_ROW_COUNT):
            chunk = slice(start, start + CHUNK_ROW_COUNT)
            thresholds = np.ascontiguousarray(uniform_noise[chunk].T[order], network.weights.dtype)
            state = np.repeat(self.offsets[:, None], thresholds.shape[1], axis=1)
            state[self.bias_units] = 1
            scratch = np.empty_like(state[0])
            _run_sampling_schedule(
                self.schedule, network.weights, network.activation, thresholds, state, scratch
            )
            samples[chunk] = state[inverse_order].astype(np.uint8).T
        return samples


def clamp_noise(uniform_noise: np.ndarray, known_bits: np.ndarray) -> np.ndarray:
    """Return noise that forces `known_bits`, and equals `uniform_noise` where they are NaN."""
    return np.where(np.isnan(known_bits), uniform_noise, 2 - 3 * known_bits)


@kernel
def _run_sampling_schedule(
    schedule: np.ndarray,
    weights: np.ndarray,
    activation: int,
    noise: np.ndarray,
    state: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Compute the units of `state`, of shape (units, rows), in the order of `schedule`.

    A row of `schedule` is (unit, first sender, weight offset, fan-in). `z` is that unit's net
    input.
    """
    for step in range(len(schedule)):
        unit, sender, start = schedule[step, 0], schedule[step, 1], schedule[step, 2]
        z = state[unit]
        _accumulate_weighted_sum(z, weights[start : start + schedule[step, 3]], state[sender:])
        if step + 1 < len(schedule) and schedule[step + 1, 0] == unit:
            continue  # The unit has a second incoming link.
        is_bit = unit <= len(noise)
        apply_activation(SIGMOID if is_bit else activation, z, scratch)
        if is_bit:
            for row in range(len(z)):
                z[row] = ONE if z[row] > noise[unit - 1, row] else ZERO


@kernel
def _accumulate_weighted_sum(z: np.ndarray, w: np.ndarray, x: np.ndarray) -> None:
    """Add weights `w` times inputs `x`, of shape (senders, rows), to the net inputs `z`.

    Four senders are processed at a time, which saves loads and stores of `z`.
    """
    group_count = len(w) // 4
    for group in range(group_count):
        i = 4 * group
        a, b, c, d = w[i], w[i + 1], w[i + 2], w[i + 3]
        for r in range(len(z)):
            z[r] += (a * x[i, r] + b * x[i + 1, r]) + (c * x[i + 2, r] + d * x[i + 3, r])
    for i in range(4 * group_count, len(w)):
        a = w[i]
        for r in range(len(z)):
            z[r] += a * x[i, r]
