"""Generation on a grid of discrete inputs, and the exact distribution of Eq. 1 there."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numba
import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.errors import CogsimError
from cogsim.core.grid import compute_grid_shape
from cogsim.core.likelihood import compute_log_likelihood
from cogsim.core.model import DEFAULT_BETA, FORWARD, CompiledRoutine
from cogsim.core.simd import LANE_COUNT
from cogsim.core.simd.compiler import compile_c_function
from cogsim.core.simd.lanes import fill, load, rint, store
from cogsim.core.space import InputSpace


def compute_exact_point_probabilities(
    outputs: np.ndarray, codes: np.ndarray, beta: float
) -> np.ndarray:
    """Return Eq. 1 under a flat prior, as (..., targets, points), by enumeration.

    `outputs` is (..., points, outputs), and `codes` holds a target vector L in each row.
    """
    transposed_outputs = np.moveaxis(np.asarray(outputs, float), -1, 0)[..., None, :]
    # Computed at beta 1, so that the maximum is subtracted before multiplication rounds it.
    log_likelihoods = compute_log_likelihood(1.0, codes.T[..., None], transposed_outputs)
    weights = np.exp(beta * (log_likelihoods - log_likelihoods.max(axis=-1, keepdims=True)))
    return weights / weights.sum(axis=-1, keepdims=True)


@dataclass(frozen=True, eq=False)
class GridModel:
    """A model that is defined by a table of its outputs at each of `core.grid.points(space)`.

    A grid point can parameterise a stimulus of another model, whose outputs fill the table. A
    generator then samples only those stimuli. The gradient is the finite difference between
    adjacent points.
    """

    space: InputSpace
    coding: Coding
    outputs: np.ndarray
    """(points, outputs)"""

    prior = None
    beta = DEFAULT_BETA
    is_compiled = True

    def __post_init__(self) -> None:
        space = self.space
        if not space.is_unscaled or (space.value_spacing != 1).any() or (space.low % 1).any():
            raise CogsimError("a grid's columns must be unscaled whole numbers, or have two levels")
        expected = (int(np.prod(compute_grid_shape(self.space))), self.coding.output_count)
        if np.shape(self.outputs) != expected:
            raise CogsimError(f"outputs: expected {expected}, not {np.shape(self.outputs)}")

    @property
    def activity_row_count(self) -> int:
        """The bias, the inputs, one row for each chain's point index, and the outputs."""
        return 2 + len(self.space) + self.coding.output_count

    def respond(self, encoded: np.ndarray) -> np.ndarray:
        grid_indices = np.rint(encoded - self.space.low).astype(int)
        return np.asarray(self.outputs)[
            np.ravel_multi_index(tuple(grid_indices.T), compute_grid_shape(self.space))
        ]

    def bind(self, activity: np.ndarray, signals: np.ndarray) -> CompiledRoutine:
        return CompiledRoutine(_compile_lookup_table_pass().address, *self._routine_arrays)

    @cached_property
    def _routine_arrays(self) -> tuple[np.ndarray, np.ndarray]:
        shape = compute_grid_shape(self.space)
        outputs = np.reshape(self.outputs, (*shape, -1)).astype(np.float32)
        slopes = [
            np.gradient(outputs, axis=axis) if size > 1 else 0 * outputs
            for axis, size in enumerate(shape)
        ]
        layout = [len(self.outputs), len(shape), self.coding.output_count, *shape, *self.space.low]
        return np.stack([outputs, *slopes], axis=-2).ravel(), np.array(layout, np.int32)


def _run_lookup_table_pass(
    table: Any, layout: Any, activity: Any, input_gradients: Any, group_count: int, direction: int
) -> int:
    """Run a `GridModel`'s forward or backward pass, as a `CompiledRoutine`.

    `table` is (points, 1 + columns, outputs): the outputs, and then their slopes. `layout` is
    (points, columns, outputs, *each column's size, *each column's minimum).
    """
    sizes: Any = np.intp(layout[0]), np.intp(layout[1]), np.intp(layout[2])
    point_count, column_count, output_count = sizes
    point_row, row_count = 1 + column_count, 2 + column_count + output_count
    values = numba.carray(activity, (group_count, row_count, LANE_COUNT))
    for group in range(group_count):
        if direction == FORWARD:
            point_index = fill(0.0)
            for j in range(column_count):
                size, low = np.float32(layout[3 + j]), np.float32(layout[3 + column_count + j])
                point_index = point_index * size + rint(load(values, (group, 1 + j))) - low
            store(values, (group, point_row), point_index)
        # Raw pointers are faster here than arrays, which check the sign of every index.
        group_offset = group * row_count * LANE_COUNT
        for lane in range(group_offset, group_offset + LANE_COUNT):
            table_offset = (
                min(max(int(activity[point_row * LANE_COUNT + lane]), 0), point_count - 1)
                * point_row
                * output_count
            )
            output_offset = (point_row + 1) * LANE_COUNT + lane
            if direction == FORWARD:
                for k in range(output_count):
                    activity[output_offset + k * LANE_COUNT] = table[table_offset + k]
            else:
                for j in range(1, point_row):
                    slope = np.float32(0)
                    for k in range(output_count):
                        slope += (
                            activity[output_offset + k * LANE_COUNT]
                            * table[table_offset + j * output_count + k]
                        )
                    input_gradients[j * LANE_COUNT + lane] = slope
    return 0


@cache
def _compile_lookup_table_pass() -> Any:
    float_pointer = numba.types.CPointer(numba.float32)
    int_pointer = numba.types.CPointer(numba.int32)
    return compile_c_function(
        _run_lookup_table_pass,
        numba.intp(
            float_pointer, int_pointer, float_pointer, float_pointer, numba.intp, numba.intp
        ),
    )
