"""Detection of the header among a file's first rows, and conversion of its rows to columns."""

from collections.abc import Iterable, Sequence
from statistics import multimode
from typing import Any

import numpy as np

from cogsim.core.errors import CogsimError, find_name_index
from cogsim.tables.numerals import is_number
from cogsim.tables.table import ColumnCells

HEAD_ROW_COUNT = 60
"""The number of non-blank rows that are searched for the header."""

NumberedRow = tuple[int, list[Any]]
"""A row's number as a spreadsheet shows it, and its cells."""


def count_filled_cells(cells: list[Any]) -> int:
    return len([cell for cell in cells if str(cell).strip()])


def estimate_column_count(head_rows: list[NumberedRow]) -> int:
    """Return the modal count of filled cells in the last half of `head_rows`, below any title."""
    return max(
        multimode(count_filled_cells(cells) for _, cells in head_rows[len(head_rows) // 2 :]),
        default=0,
    )


def find_header_with_name(head_rows: list[NumberedRow], column_name: str) -> int | None:
    """Return the index in `head_rows` of the header that has `column_name`, or None."""
    column_count, expected_name = estimate_column_count(head_rows), column_name.strip().casefold()
    # The first full row may not be the header: an index column is unnamed, and a title may be as
    # wide as a narrow table. After two full rows a match is a data cell, so the search stops there.
    full_row_indices = [
        i for i, (_, cells) in enumerate(head_rows) if count_filled_cells(cells) >= column_count
    ]
    stop = full_row_indices[1] + 1 if len(full_row_indices) > 1 else len(head_rows)
    for index, (_, cells) in enumerate(head_rows[:stop]):
        has_name = expected_name in map(str.casefold, _format_column_names(cells))
        if has_name and _is_wider_than_title(cells, column_count):
            return index
    return None


def find_header_index(head_rows: list[NumberedRow], expected_names: Sequence[str]) -> int | None:
    """Return the index of the header row with the first matching name in `expected_names`."""
    indices = (find_header_with_name(head_rows, name) for name in expected_names)
    return next((index for index in indices if index is not None), None)


def find_header(
    source_name: str, head_rows: list[NumberedRow], expected_names: Sequence[str]
) -> tuple[int, list[str]]:
    """Return the header's index in `head_rows` and its names, or raise `CogsimError`.

    The names must include one of `expected_names`.
    """
    if not head_rows:
        raise CogsimError(f"{source_name}: is empty")
    index = find_header_index(head_rows, expected_names)
    if index is None:
        column_count = estimate_column_count(head_rows)
        wide_row_indices = (
            i for i, (_, cells) in enumerate(head_rows) if _is_wider_than_title(cells, column_count)
        )
        index = next(wide_row_indices, 0)
        numeric_flags = [list(map(is_number, row)) for _, row in head_rows[index : index + 2]]
        if any(numeric_flags[0]) and numeric_flags[0] == numeric_flags[-1]:
            raise CogsimError(
                f"{source_name}: has no header (row {head_rows[index][0]} holds numbers); add a "
                f"first row that names the columns, with {expected_names[0]!r} among them"
            )
    names = _format_column_names(head_rows[index][1])
    validate_any_column_present(source_name, names, expected_names)
    if index + 1 == len(head_rows):
        raise CogsimError(f"{source_name}: has a header and no rows")
    return index, names


def validate_any_column_present(
    source_name: str, column_names: Sequence[str], expected_names: Sequence[str]
) -> None:
    """Raise `CogsimError` unless `column_names` has one of `expected_names`, in any letter case."""
    expected_keys = {name.strip().casefold() for name in expected_names}
    if expected_keys.isdisjoint(map(str.casefold, column_names)):
        find_name_index(f"column of {source_name}:", expected_names[0], filter(None, column_names))


def transpose_rows(
    source_name: str, rows: Iterable[NumberedRow], column_count: int
) -> tuple[list[ColumnCells], np.ndarray]:
    """Return `rows` as columns, and their row numbers. Short rows are padded with empty cells."""
    row_numbers: list[int] = []
    cells: list[Any] = []
    for row_number, row in rows:
        if len(row) > column_count and count_filled_cells(row[column_count:]):
            raise CogsimError(
                f"{source_name}: row {row_number} has {len(row)} cells, but the header has "
                f"{column_count}"
            )
        row_numbers.append(row_number)
        cells += row if len(row) == column_count else (row + [""] * column_count)[:column_count]
    columns = [ColumnCells.from_values(cells[i::column_count]) for i in range(column_count)]
    return columns, np.array(row_numbers)


def _is_wider_than_title(cells: list[Any], column_count: int) -> bool:
    """Return whether `cells` has too many filled cells to be a title above the table."""
    return count_filled_cells(cells) >= max(2, column_count / 2)


def _format_column_names(header_cells: list[Any]) -> list[str]:
    """Convert `header_cells` to one-line names. A workbook's float 1.0 becomes "1"."""
    return [
        f"{cell:.15g}" if isinstance(cell, float) else " ".join(str(cell).strip().splitlines())
        for cell in header_cells
    ]
