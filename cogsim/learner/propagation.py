"""Forward and backward passes through a cascade, on groups of 16 points.

`activity[group]` has a row for the bias, each input and then each unit, from `first_unit_row` on. A
unit receives the earlier rows through `weights[unit]`. Outputs are the last units, and have no
columns in `weights`. In the kernels, z is a unit's weighted sum.
"""

from functools import cache
from typing import Any

import numba
import numpy as np

from cogsim.core.model import FORWARD
from cogsim.core.simd import LANE_COUNT, inlined, kernel
from cogsim.core.simd.compiler import compile_c_function
from cogsim.core.simd.elementary import Vector
from cogsim.core.simd.lanes import build_zero_tile, fma, load_groups, store_groups
from cogsim.learner.units import compute_activation_and_slope

GROUPS_PER_TILE = 4
"""Each unit depends on the previous one, so groups are interleaved to hide the latency."""


@inlined
def propagate_forward(
    weights: np.ndarray,
    unit_kinds: np.ndarray,
    first_unit_row: int,
    unit_indices: range,
    activity: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """Write the activations and slopes of `unit_indices`. To discard slopes, pass `activity`."""
    tiled_group_count = len(activity) - len(activity) % GROUPS_PER_TILE
    for group in range(0, tiled_group_count, GROUPS_PER_TILE):
        _propagate_tile_forward(
            build_zero_tile(GROUPS_PER_TILE),
            group,
            weights,
            unit_kinds,
            first_unit_row,
            unit_indices,
            activity,
            slopes,
        )
    for group in range(tiled_group_count, len(activity)):
        _propagate_tile_forward(
            build_zero_tile(1),
            group,
            weights,
            unit_kinds,
            first_unit_row,
            unit_indices,
            activity,
            slopes,
        )


@inlined
def _propagate_tile_forward(
    tile: Vector,
    start_group: int,
    weights: np.ndarray,
    unit_kinds: np.ndarray,
    first_unit_row: int,
    unit_indices: range,
    activity: np.ndarray,
    slopes: np.ndarray,
) -> None:
    value, previous_row = tile, -1
    for unit in unit_indices:
        z, last_sender = tile, min(first_unit_row + unit, weights.shape[1]) - 1
        for sender in range(last_sender):
            z = fma(weights[unit, sender], load_groups(activity, (start_group, sender), tile), z)
        # The last sender is usually the unit just computed, which is slow to reload from memory.
        if last_sender != previous_row:
            value = load_groups(activity, (start_group, last_sender), tile)
        value, slope = compute_activation_and_slope(
            unit_kinds[unit], fma(weights[unit, last_sender], value, z)
        )
        previous_row = first_unit_row + unit
        store_groups(slopes, (start_group, first_unit_row + unit), slope)
        store_groups(activity, (start_group, first_unit_row + unit), value)


@inlined
def propagate_backward(
    weights: np.ndarray,
    first_unit_row: int,
    sender_count: int,
    unit_count: int,
    activity: np.ndarray,
    signals: np.ndarray,
) -> None:
    """Backpropagate the vector in the outputs' rows. `signals` starts as the forward slopes."""
    tiled_group_count = len(activity) - len(activity) % GROUPS_PER_TILE
    for group in range(0, tiled_group_count, GROUPS_PER_TILE):
        _propagate_tile_backward(
            build_zero_tile(GROUPS_PER_TILE),
            group,
            weights,
            first_unit_row,
            sender_count,
            unit_count,
            activity,
            signals,
        )
    for group in range(tiled_group_count, len(activity)):
        _propagate_tile_backward(
            build_zero_tile(1),
            group,
            weights,
            first_unit_row,
            sender_count,
            unit_count,
            activity,
            signals,
        )


@inlined
def _propagate_tile_backward(
    tile: Vector,
    start_group: int,
    weights: np.ndarray,
    first_unit_row: int,
    sender_count: int,
    unit_count: int,
    activity: np.ndarray,
    signals: np.ndarray,
) -> None:
    signal = tile
    for row in range(first_unit_row + unit_count - 1, 0, -1):
        if row >= sender_count:
            signal = load_groups(activity, (start_group, row), tile)
        else:
            z, nearest_receiver = tile, max(row + 1 - first_unit_row, 0)
            for receiver in range(unit_count - 1, nearest_receiver, -1):
                receiver_signal = load_groups(
                    signals, (start_group, first_unit_row + receiver), tile
                )
                z = fma(weights[np.uintp(receiver), np.uintp(row)], receiver_signal, z)
            # As in the forward pass, the signal just computed is not read back from memory.
            if row + 1 < first_unit_row:
                signal = load_groups(signals, (start_group, first_unit_row), tile)
            signal = fma(weights[np.uintp(nearest_receiver), np.uintp(row)], signal, z)
        if row >= first_unit_row:
            signal *= load_groups(signals, (start_group, row), tile)
        store_groups(signals, (start_group, row), signal)


@kernel
def compute_unit_activations(
    weights: np.ndarray,
    unit_kinds: np.ndarray,
    first_unit_row: int,
    start_unit: int,
    stop_unit: int,
    activity: np.ndarray,
) -> None:
    """Write the activations of the units from `start_unit` to `stop_unit` into `activity`."""
    propagate_forward(
        weights, unit_kinds, first_unit_row, range(start_unit, stop_unit), activity, activity
    )


def _run_network_pass(
    weights: Any, layout: Any, activity: Any, signals: Any, group_count: int, direction: int
) -> int:
    first_unit_row, sender_count, unit_count = (
        layout[0] + 0,
        layout[1] + 0,
        layout[2] + 0,
    )  # as int64
    matrix = numba.carray(weights, (unit_count, sender_count))
    shape = (group_count, first_unit_row + unit_count, LANE_COUNT)
    values, slopes = numba.carray(activity, shape), numba.carray(signals, shape)
    if direction == FORWARD:
        unit_kinds = numba.carray(layout, (3 + unit_count,))[3:]
        propagate_forward(matrix, unit_kinds, first_unit_row, range(unit_count), values, slopes)
    else:
        propagate_backward(matrix, first_unit_row, sender_count, unit_count, values, slopes)
    return 0


@cache
def compile_network_callback() -> Any:
    """Compile both passes as the C function that `cogsim.core.model` specifies.

    Its `layout` argument is (first_unit_row, sender_count, unit_count, *unit_kinds).
    """
    float_pointer = numba.types.CPointer(numba.float32)
    integer_pointer = numba.types.CPointer(numba.int32)
    return compile_c_function(
        _run_network_pass,
        numba.intp(
            float_pointer, integer_pointer, float_pointer, float_pointer, numba.intp, numba.intp
        ),
    )
