"""Constraints on generation: clamped inputs, a sub-box, dependent inputs and a condition."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cogsim.core.errors import CogsimError, find_name_index
from cogsim.core.model import FORWARD
from cogsim.core.simd import LANE_COUNT, from_lanes, to_lanes
from cogsim.core.space import InputSpace
from cogsim.generator.formulas import Formula, compile_formula, to_identifier


class ConstrainedRegion:
    """The subset of an input space that satisfies the constraints, in the task's units.

    A sampler moves the `free_columns` between `low` and `high`. A dependent column is a function of
    them (the paper's Fig. 6), so a flat prior is uniform in the free columns, and not in arc
    length.
    """

    def __init__(
        self,
        space: InputSpace,
        clamp: Mapping[str, Any],
        within: Mapping[str, tuple[float | None, float | None]],
        dependent: Mapping[str, Any],
        where: Any,
    ) -> None:
        self.space, self.low, self.high = space, space.low.copy(), space.high.copy()
        self.is_unconstrained = not (clamp or within or dependent or where)
        for name, (low, high) in within.items():
            low, high = -np.inf if low is None else low, np.inf if high is None else high
            self._restrict_column_range(
                self._find_numeric_column("within", name), low, high, f"within: {low:g} to {high:g}"
            )
        # A fragment clamps thousands of pixels, and a search for each name would take seconds.
        index_by_name = {name: column_index for column_index, name in enumerate(space.names)}
        for name, value in clamp.items():
            column_index = (
                index_by_name[name]
                if name in index_by_name
                else find_name_index("column", name, space.names)
            )
            number = space.columns[column_index].to_numeric(value)
            self._restrict_column_range(column_index, number, number, f"clamp: {value}")

        self._has_formulas = bool(dependent) or where is not None
        self._identifiers = (
            list(map(to_identifier, space.names)) if self._has_formulas else space.names
        )
        dependent_indices = [self._find_numeric_column("dependent", name) for name in dependent]
        available_names = [
            name
            for column_index, name in enumerate(self._identifiers)
            if column_index not in dependent_indices
        ]
        self._dependent_formulas: dict[int, Formula] = {}
        referenced_names = set()
        for column_index, definition in zip(dependent_indices, dependent.values(), strict=True):
            self._dependent_formulas[column_index], argument_names = compile_formula(
                definition, available_names
            )
            referenced_names.update(argument_names)
            available_names.append(self._identifiers[column_index])
        self._where = None if where is None else compile_formula(where, available_names)[0]
        self.free_columns = [
            index
            for index in np.flatnonzero(self.low < self.high).tolist()
            if index not in dependent_indices
        ]
        self.dependent_columns = dependent_indices
        self.clamped_columns = sorted(
            set(range(len(space))) - {*self.free_columns, *dependent_indices}
        )
        self._driver_columns = [
            index
            for index in self.free_columns
            if self._identifiers[index] in referenced_names and not space.columns[index].levels
        ]
        if not self.free_columns:
            raise CogsimError("the constraints fix every input, and leave nothing to imagine")

    def _find_numeric_column(self, setting_name: str, column_name: str) -> int:
        column_index = find_name_index("column", column_name, self.space.names)
        if self.space.columns[column_index].levels:
            raise CogsimError(
                f"{setting_name}: column {column_name!r} holds levels, which can only be clamped"
            )
        return column_index

    def _restrict_column_range(
        self, column_index: int, low: float, high: float, constraint_text: str
    ) -> None:
        column = self.space.columns[column_index]
        low, high = max(low, self.low[column_index]), min(high, self.high[column_index])
        if value_spacing := column.value_spacing:
            low = column.low + value_spacing * np.ceil((low - column.low) / value_spacing - 1e-9)
            high = column.low + value_spacing * np.floor((high - column.low) / value_spacing + 1e-9)
        if not low <= high:
            spacing_text = f" in steps of {value_spacing:g}" if value_spacing else ""
            raise CogsimError(
                f"{constraint_text} leaves the input space empty: column {column.name!r} runs from "
                f"{self.low[column_index]:g} to {self.high[column_index]:g}{spacing_text}"
            )
        self.low[column_index], self.high[column_index] = low, high

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        """Decode `encoded` to rows in the task's units that satisfy the constraints exactly."""
        X = self.space.decode(encoded)
        if not self.is_unconstrained:
            np.clip(X, self.low, self.high, out=X)
        if self._has_formulas:
            self._fill_dependent_columns(X)
        return X

    def _fill_dependent_columns(self, X: np.ndarray) -> dict[str, np.ndarray]:
        """Compute the dependent columns of `X` in place, and return all columns by identifier."""
        columns = {
            name: X[..., column_index] for column_index, name in enumerate(self._identifiers)
        }
        with np.errstate(all="ignore"):
            for column_index, formula in self._dependent_formulas.items():
                X[..., column_index] = formula(columns)
        return columns

    def bind(
        self, activity: np.ndarray, input_gradients: np.ndarray, log_prior: np.ndarray
    ) -> Callable[[int, int], None] | None:
        """Return the pass that applies the formulas to these buffers, or None if there are none.

        It runs before the model's forward pass, and after its backward pass.
        """
        if not self._has_formulas:
            return None
        space, dependent, drivers = self.space, list(self._dependent_formulas), self._driver_columns
        dependent_rows = 1 + space.encoded_offsets[dependent]
        driver_rows = 1 + space.encoded_offsets[drivers]
        low = self.low[dependent]
        high = self.high[dependent]
        value_spacing = space.value_spacing[dependent]
        shift, scale = space.shift[dependent], space.scale[dependent]
        # The formulas are evaluated at each point and at its offsets, for central differences.
        step_sizes = np.where(
            space.discrete_mask, space.value_spacing, 1e-6 * (self.high - self.low)
        )
        forward_offsets = np.zeros((len(drivers), len(space)))
        forward_offsets[np.arange(len(drivers)), drivers] = step_sizes[drivers]
        zero_offset = np.zeros((1, len(space)))
        offsets = np.concatenate([zero_offset, forward_offsets, -forward_offsets])[:, None]
        denominators = 2 * forward_offsets.sum(axis=1) / space.scale[drivers]
        jacobian = np.zeros((len(drivers), len(activity), LANE_COUNT, len(dependent)))

        def run_pass(group_count: int, direction: int) -> None:
            if direction != FORWARD:
                driver_gradients = np.einsum(
                    "fgld,gdl->gfl",
                    jacobian[:, :group_count],
                    input_gradients[:group_count, dependent_rows],
                )
                input_gradients[:group_count, driver_rows] += driver_gradients
                return
            centers = space.decode(from_lanes(activity[:group_count, 1 : 1 + space.width]))
            X = np.minimum(np.maximum(centers + offsets, self.low), self.high)
            columns = self._fill_dependent_columns(X)
            values = X[..., dependent]
            valid_mask = (low <= values[0]) & (values[0] <= high)
            if value_spacing.any():
                valid_mask &= (value_spacing == 0) | (
                    (values[0] - low) % np.where(value_spacing, value_spacing, 1) == 0
                )
            valid_mask = valid_mask.all(axis=1)
            if self._where is not None:
                with np.errstate(all="ignore"):
                    condition_mask = np.asarray(self._where({k: v[0] for k, v in columns.items()}))
                if condition_mask.dtype != bool:
                    raise CogsimError(
                        "where: must give true or false, as a comparison does, "
                        f"not values of type {condition_mask.dtype}"
                    )
                valid_mask &= condition_mask
            log_prior[:group_count][~valid_mask.reshape(group_count, 1, LANE_COUNT)] = -np.inf
            encoded = np.where(np.isfinite(values), values - shift, 0) / scale
            dependent_lanes = np.empty((group_count, len(dependent_rows), LANE_COUNT))
            to_lanes(np.where(valid_mask[:, None], encoded[0], 0), dependent_lanes)
            activity[:group_count, dependent_rows] = dependent_lanes
            differences = encoded[1 : 1 + len(denominators)] - encoded[1 + len(denominators) :]
            jacobian[:, :group_count] = (differences / denominators[:, None, None]).reshape(
                jacobian[:, :group_count].shape
            )

        return run_pass
