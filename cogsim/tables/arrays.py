"""Conversion of DataFrames and arrays to `RawTable`, so that they are validated as files are."""

from dataclasses import replace
from typing import Any

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.tables.table import ColumnCells, RawTable, validate_table_size


def convert_to_table(X: Any, source_name: str) -> RawTable:
    """Convert a DataFrame or a 2-D array `X`. An array's columns are named x1, x2, ..."""
    if hasattr(X, "columns"):
        return _convert_frame_to_table(X, source_name)
    X = _convert_to_array(X, source_name)
    if X.ndim != 2 or not X.size:
        hint = "; for one input, use X.reshape(-1, 1)" if X.ndim == 1 and X.size else ""
        raise CogsimError(f"{source_name} must have shape (rows, inputs), not {X.shape}{hint}")
    validate_table_size(source_name, *X.shape)
    names = [f"x{i + 1}" for i in range(X.shape[1])]
    return RawTable(
        source_name, names, [ColumnCells.from_values(column) for column in X.T], np.arange(len(X))
    )


def append_target_columns(table: RawTable, y: Any, is_real_valued: bool) -> RawTable:
    """Return `table` with `y` as its last columns.

    `y` holds categories, (rows,), or if `is_real_valued`, numbers, (rows,) or (rows, outputs).
    """
    y, row_count = _convert_to_array(y, "y"), len(table.row_labels)
    if y.ndim not in (1, 2) or not y.size or (y.size != len(y) and not is_real_valued):
        raise CogsimError(f"y must hold one label for each row, but has shape {y.shape}")
    if len(y) != row_count:
        raise CogsimError(f"X has {row_count:,} rows, but y has {len(y):,}")
    cells = [ColumnCells.from_values(column) for column in y.reshape(row_count, -1).T]
    names = [f"y{i + 1}" for i in range(len(cells))] if len(cells) > 1 else ["y"]
    names = [f"{name} (label)" if name in table.column_names else name for name in names]
    return replace(table, column_names=table.column_names + names, cells=table.cells + cells)


def _convert_frame_to_table(frame: Any, source_name: str) -> RawTable:
    if frame.empty:
        raise CogsimError(f"{source_name}: is empty")
    validate_table_size(source_name, len(frame), frame.shape[1] - 1)
    cells = [
        ColumnCells.from_values(values.to_numpy(float, na_value=np.nan))
        if values.dtype.kind == "f"
        else ColumnCells.from_values(values.to_numpy(object if values.dtype.kind in "mM" else None))
        for _, values in frame.items()
    ]
    names = [str(name).strip() for name in frame.columns]
    categorical_columns = [
        column_index for column_index, dtype in enumerate(frame.dtypes) if dtype.name == "category"
    ]
    return RawTable(
        source_name, names, cells, frame.index.to_numpy(), categorical_columns=categorical_columns
    )


def _convert_to_array(values: Any, source_name: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError:
        raise CogsimError(f"{source_name}: the rows differ in length") from None
    # In an array that contains text, numpy converts numbers and missing values to text too.
    return np.asarray(values, object) if array.dtype.kind == "U" else array
