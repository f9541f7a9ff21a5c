"""Construction of a task's input columns and targets from parsed variables."""

from dataclasses import replace

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.outliers import compute_shift_and_scale
from cogsim.core.space import Column
from cogsim.tables.declarations import ColumnDeclarations
from cogsim.tables.numerals import is_number
from cogsim.tables.precision import MAX_DISCRETE_VALUES, compute_common_step, infer_discrete_values
from cogsim.tables.table import MAX_CATEGORIES, MAX_CELLS, ParsedVariable, RawTable


def build_input_column(
    table: RawTable, variable: ParsedVariable, declarations: ColumnDeclarations
) -> Column:
    """Infer the valid values of `variable`, and the shift and scale that standardise it.

    `variable` must have no missing values. `declarations.ranges` and `declarations.steps` override
    the inference.
    """
    name, numbers, levels = variable.name, variable.numbers, variable.levels
    if levels:
        return standardize_column(Column(name, 0.0, len(levels) - 1.0, levels=levels), numbers)
    distinct_values, counts = np.unique(numbers, return_counts=True)
    low, high = float(distinct_values[0]), float(distinct_values[-1])
    column = Column(name, low, high, _are_integers(distinct_values))
    if variable.column_index in declarations.ranges:
        column = _apply_declared_range(
            table, variable, column, *declarations.ranges[variable.column_index]
        )
    column = standardize_column(column, numbers)
    if variable.column_index in declarations.steps:
        return _apply_declared_step(
            table, variable, column, declarations.steps[variable.column_index]
        )
    if variable.column_index in declarations.ranges or low == high:
        return column
    # A binary feature coded -1 and +1, or 10 and 20, has no intermediate values.
    if len(numbers) > 2 and len(distinct_values) == 2:
        return replace(column, step=high - low)
    return replace(
        column,
        precision=compute_common_step(distinct_values),
        values=infer_discrete_values(distinct_values, counts),
    )


def standardize_column(column: Column, numbers: np.ndarray) -> Column:
    """Return `column` with the shift and scale that give `numbers` a mean of 0 and an sd of 1."""
    if len(column.levels) > 2:
        return column
    if np.ptp(numbers):
        shift, scale = compute_shift_and_scale(numbers)
        return replace(column, shift=shift, scale=scale)
    return replace(column, shift=float(numbers[0]), scale=column.high - column.low or 1.0)


def _are_integers(numbers: np.ndarray) -> bool:
    return bool(np.abs(numbers).max() < 2**53 and (numbers == np.rint(numbers)).all())


def _apply_declared_range(
    table: RawTable, variable: ParsedVariable, column: Column, low: float, high: float
) -> Column:
    is_outside = (variable.numbers < low) | (variable.numbers > high)
    _raise_for_invalid_rows(
        table, variable, is_outside, f"is outside the declared range, {low:g} to {high:g}"
    )
    distinct_values = np.unique(variable.numbers)
    values_with_bounds = np.union1d(distinct_values, [low, high])
    is_measurement = len(distinct_values) > MAX_DISCRETE_VALUES
    return replace(
        column,
        low=low,
        high=high,
        # Two integer values, such as the ends of a slider, do not imply an integer feature, and
        # the spacing of a few values does not imply a precision.
        whole=len(distinct_values) > 2 and _are_integers(values_with_bounds),
        precision=compute_common_step(values_with_bounds) if is_measurement else 0.0,
    )


def _apply_declared_step(
    table: RawTable, variable: ParsedVariable, column: Column, step: float
) -> Column:
    def is_off_grid(values: np.ndarray | float) -> np.ndarray:
        step_counts = (values - column.low) / step
        return ~np.isclose(step_counts, np.rint(step_counts), atol=1e-5)

    cause = f"is not a whole number of declared steps of {step:g} from {column.low:g}"
    _raise_for_invalid_rows(table, variable, is_off_grid(variable.numbers), cause)
    if is_off_grid(column.high):
        raise table.build_error(
            f"the top of the range, {column.high:g}, {cause}", variable.column_index
        )
    return replace(
        column, step=step, precision=0.0, whole=_are_integers(np.array([column.low, step]))
    )


def _raise_for_invalid_rows(
    table: RawTable, variable: ParsedVariable, invalid_mask: np.ndarray, cause: str
) -> None:
    if invalid_mask.any():
        row_index = invalid_mask.argmax()
        suffix = f", like {invalid_mask.sum() - 1:,} more" if invalid_mask.sum() > 1 else ""
        raise table.build_error(
            f"{variable.numbers[row_index]:.15g} {cause}{suffix}", variable.column_index, row_index
        )


def build_category_targets(table: RawTable, label: ParsedVariable) -> tuple[Coding, np.ndarray]:
    """Build the coding and the (rows, outputs) targets from `label`, which must be complete."""
    category_count, row_count = len(label.levels), len(label.numbers)
    if category_count < 2:
        cause = f"a task needs at least two categories, but every row is {label.levels[0]!r}"
        raise table.build_error(cause, label.column_index)
    has_many_levels = category_count > max(MAX_DISCRETE_VALUES, row_count / 2)
    is_measurement = has_many_levels and all(map(is_number, label.levels))
    if is_measurement or category_count > min(MAX_CATEGORIES, MAX_CELLS // row_count):
        cause = (
            f"{category_count:,} different values in {row_count:,} rows are too many for "
            "categories; for real-valued targets, give `real`"
        )
        raise table.build_error(cause, label.column_index)
    coding = Coding.of(label.levels)
    return coding, coding.vectors[label.numbers.astype(int)]


def build_real_targets(
    table: RawTable, target_variables: list[ParsedVariable]
) -> tuple[Coding, np.ndarray]:
    """Build the coding and the (rows, outputs) targets from complete `target_variables`."""
    for variable in target_variables:
        if not np.ptp(variable.numbers):
            cause = f"every target is {variable.numbers[0]:g}, but targets must vary"
            raise table.build_error(cause, variable.column_index)
    targets = np.column_stack([variable.numbers for variable in target_variables])
    shift, scale = targets.mean(axis=0).tolist(), targets.std(axis=0).tolist()
    coding = Coding(shift=tuple(shift), scale=tuple(scale))
    return coding, coding.encode(targets)
