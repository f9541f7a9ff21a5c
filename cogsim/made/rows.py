"""Parsing and validation of the binary rows that users pass to a MADE."""

from os import PathLike
from typing import Any

import numpy as np

from cogsim.core.errors import CogsimError, find_name_index


def get_column_names(rows: Any) -> tuple[str, ...]:
    """Return a DataFrame's column names, or () for an array."""
    return tuple(map(str, getattr(rows, "columns", ())))


def reorder_columns(argument_name: str, rows: Any, expected_columns: tuple[str, ...]) -> Any:
    """Return a DataFrame with `expected_columns` in order, and any other `rows` unchanged."""
    actual_columns = get_column_names(rows)
    if (
        not expected_columns
        or actual_columns == expected_columns
        or len(actual_columns) != len(expected_columns)
    ):
        return rows
    column_indices = [
        find_name_index(f"column of {argument_name}:", column, actual_columns)
        for column in expected_columns
    ]
    return rows.iloc[:, column_indices]


def parse_binary_rows(
    argument_name: str, rows: Any, expected_width: int | None = None, allow_missing: bool = False
) -> np.ndarray:
    """Return `rows` of 0 and 1 as uint8, or with `allow_missing` as float32 that may hold NaN."""
    if isinstance(rows, str | PathLike):
        raise CogsimError(
            f"{argument_name}: give rows, not a file's name; pandas.read_csv reads a file"
        )
    try:
        array = np.asarray(rows)
        array = array if array.dtype.kind in "biuf" else array.astype(float, casting="unsafe")
    except (TypeError, ValueError) as error:
        for column, values in rows.items() if get_column_names(rows) else ():
            if len(invalid_values := values[~values.isin([0, 1, "0", "1"])]):
                raise _build_non_binary_error(
                    argument_name,
                    invalid_values.index[0],
                    repr(column),
                    repr(invalid_values.iloc[0]),
                ) from None
        raise CogsimError(
            f"{argument_name}: not rows of 0 and 1, all of one width ({error})"
        ) from None
    if array.ndim == 1 and expected_width is not None:
        array = array[None] if len(array) else array.reshape(0, expected_width)
    if array.shape[:1] == (0,) and expected_width is None:
        raise CogsimError(f"{argument_name}: there are no rows")
    if array.ndim != 2 or not array.shape[1]:
        raise CogsimError(
            f"{argument_name}: expected a table of rows by bits, not shape {array.shape}"
        )
    if expected_width is not None and array.shape[1] != expected_width:
        raise CogsimError(
            f"{argument_name}: the rows have {array.shape[1]} bits, but the model has "
            f"{expected_width}"
        )
    invalid_mask = (array != 0) & (array != 1)
    if allow_missing:
        invalid_mask &= ~np.isnan(array)
    if invalid_mask.any():
        row, column = np.argwhere(invalid_mask)[0]
        value = str(array[row, column]).replace("nan", "NaN")
        if names := get_column_names(rows):
            raise _build_non_binary_error(
                argument_name, rows.index[row], repr(names[column]), value
            )
        raise _build_non_binary_error(argument_name, row, column, value)
    return np.ascontiguousarray(array, np.float32 if allow_missing else np.uint8)


def _build_non_binary_error(
    argument_name: str, row: object, column: object, value: str
) -> CogsimError:
    return CogsimError(
        f"{argument_name}: row {row}, column {column} is {value}, and must be 0 or 1"
    )
