"""Containers for a table's raw cells and parsed columns, and the limits on its size."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from numbers import Real
from typing import Any, Self

import numpy as np

from cogsim.core.errors import CogsimError, find_name_index

MAX_ROWS = 1_000_000
MAX_INPUTS = 2_500
MAX_CELLS = 25_000_000
MAX_CATEGORIES = 1_000
MAX_BYTES = 500_000_000


class TableWarning(UserWarning):
    """A warning about a decision made in reading a table, such as dropping a row or a column.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", TableWarning)
    """


@dataclass(frozen=True, eq=False)
class ColumnCells:
    """One dictionary-encoded column, so that repeated text is parsed only once.

    Row i holds `values[codes[i]]`, and every entry of `values` occurs in some row. `values` is
    numeric or Boolean, with NaN for an empty cell. Or else it holds objects: stripped text, "" for
    an empty cell, and any numbers that a workbook or a DataFrame has among the text.
    """

    values: np.ndarray
    codes: np.ndarray

    @classmethod
    def from_values(cls, column_values: np.ndarray | Sequence[Any]) -> ColumnCells:
        """Encode `column_values`. Numbers are preserved, and other objects become text."""
        if isinstance(column_values, np.ndarray) and column_values.dtype.kind in "biuf":
            return cls(column_values, _get_identity_codes(len(column_values)))
        code_by_value: dict[Any, int] = {}
        cells = (cell if type(cell) is str else _normalize_cell(cell) for cell in column_values)
        codes = np.array(
            [code_by_value.setdefault(cell, len(code_by_value)) for cell in cells], np.intp
        )
        values = [value.strip() if isinstance(value, str) else value for value in code_by_value]
        return cls(np.array(values, object), codes)

    @classmethod
    def concatenate(cls, columns: Sequence[ColumnCells]) -> ColumnCells:
        """Return the rows of each of `columns` in turn, as objects."""
        values = cls.from_values([value for column in columns for value in column.values.tolist()])
        offsets = np.cumsum([0, *(len(column.values) for column in columns[:-1])])
        codes = [column.codes + offset for column, offset in zip(columns, offsets, strict=True)]
        return cls(values.values, values.codes[np.concatenate(codes)])

    @property
    def has_text(self) -> bool:
        """Whether `values` has dtype object, and so may contain text."""
        return self.values.dtype == object

    def __getitem__(self, row_index: Any) -> Any:
        return self.values.item(self.codes[row_index])

    def match_text(self, text: str) -> np.ndarray:
        """Return a mask of the rows that equal `text`."""
        if not self.has_text:
            return np.zeros(len(self.codes), bool)
        return (self.values == text)[self.codes]

    def find_first_row(self, value: Any) -> int:
        """Return the index of the first row that equals `value`."""
        return int(np.argmax((self.values == value)[self.codes]))

    def take_rows(self, row_selector: np.ndarray) -> ColumnCells:
        """Return the rows that `row_selector`, a mask or indices, selects."""
        used_codes, codes = np.unique(self.codes[row_selector], return_inverse=True)
        return ColumnCells(self.values[used_codes], codes)


@lru_cache(maxsize=1)
def _get_identity_codes(row_count: int) -> np.ndarray:
    """Return a read-only `arange(row_count)`, shared by all columns with one value per row."""
    codes = np.arange(row_count)
    codes.flags.writeable = False
    return codes


def _normalize_cell(cell: Any) -> Any:
    if isinstance(cell, Real) and not isinstance(cell, bool):
        return "" if cell != cell else cell
    return "" if cell is None or str(cell) in ("<NA>", "NaT") else str(cell)


@dataclass(frozen=True, eq=False)
class RawTable:
    """Named columns of unparsed cells.

    Attributes
    ----------
    source_name : str
        The table's name in messages.
    column_names : list of str
        A name may be empty.
    row_labels : ndarray of shape (rows,)
        Each row's number in a file, or its index label in a DataFrame.
    separator : str or None
        A text file's field separator, "" for a workbook or JSON, and None if there is no file.
    categorical_columns : sequence of int
        The indices of a DataFrame's columns of dtype category.
    notices : list of str
        Warnings that are emitted if parsing succeeds.
    read_errors : mapping of int to str
        By column index, the error message for cells whose values the file does not hold. It is
        raised only if the column is parsed.
    """

    source_name: str
    column_names: list[str]
    cells: list[ColumnCells]
    row_labels: np.ndarray
    separator: str | None = None
    categorical_columns: Sequence[int] = ()
    notices: list[str] = field(default_factory=list)
    read_errors: Mapping[int, str] = field(default_factory=dict)

    def find_columns(self, names: str | Iterable[str]) -> list[int]:
        """Return the distinct indices of the columns `names`, or raise `CogsimError`."""
        named_indices = [
            column_index for column_index, name in enumerate(self.column_names) if name
        ]
        choices = [self.column_names[column_index] for column_index in named_indices]
        column_indices = [
            named_indices[find_name_index(f"column of {self.source_name}:", name, choices)]
            for name in ([names] if isinstance(names, str | int) else names)
        ]
        for column_index in column_indices:
            self.validate_column_name(column_index)
        return list(dict.fromkeys(column_indices))

    def validate_column_name(self, column_index: int) -> None:
        """Raise `CogsimError` if the column's name is empty or duplicated."""
        if not self.column_names[column_index]:
            row_index = np.argmin(self.cells[column_index].match_text(""))
            raise self.build_error(
                "there is a value, but the header gives no name", column_index, row_index
            )
        if self.column_names.count(self.column_names[column_index]) > 1:
            raise self.build_error("the header has this name twice; rename one", column_index)

    def validate_column_readable(self, column_index: int) -> None:
        """Raise the column's entry in `read_errors`, if it has one."""
        if column_index in self.read_errors:
            raise CogsimError(self.read_errors[column_index])

    def take_rows(self, row_selector: np.ndarray) -> Self:
        """Return the rows that `row_selector` selects: a Boolean mask, or indices in any order."""
        if row_selector.dtype == bool and row_selector.all():
            return self
        return replace(
            self,
            cells=[column.take_rows(row_selector) for column in self.cells],
            row_labels=self.row_labels[row_selector],
        )

    def build_error(
        self, cause: str, column_index: int | None = None, row_index: Any = None
    ) -> CogsimError:
        """Build an error that prefixes `cause` with the table's name, the row and the column."""
        location = [] if row_index is None else [f"row {self.row_labels[int(row_index)]}"]
        if column_index is not None:
            name = self.column_names[column_index]
            location.append(f"column {name!r}" if name else f"column {column_index + 1}")
        return CogsimError(": ".join(filter(None, [self.source_name, ", ".join(location), cause])))


@dataclass(frozen=True, eq=False)
class ParsedVariable:
    """A parsed column of a `RawTable`.

    `numbers` holds each row's number or index into `levels`, with NaN for a missing cell. `levels`
    is empty for a numeric column.
    """

    column_index: int
    name: str
    numbers: np.ndarray
    levels: tuple[Any, ...] = ()

    @property
    def missing_mask(self) -> np.ndarray:
        return np.isnan(self.numbers)

    def take_rows(self, row_mask: np.ndarray, keep_unused_levels: bool = False) -> ParsedVariable:
        """Return the rows in `row_mask`, none of which may be missing.

        Levels that no longer occur are removed, unless `keep_unused_levels`.
        """
        numbers = self.numbers if row_mask.all() else self.numbers[row_mask]
        if keep_unused_levels or not self.levels:
            return replace(self, numbers=numbers)
        is_used = np.bincount(numbers.astype(int)) > 0
        levels = tuple(self.levels[index] for index in np.flatnonzero(is_used))
        return replace(self, numbers=(np.cumsum(is_used) - 1.0)[numbers.astype(int)], levels=levels)


def validate_table_size(source_name: str, row_count: int, input_count: int) -> None:
    """Raise `CogsimError` above `MAX_ROWS` rows, `MAX_INPUTS` inputs or `MAX_CELLS` cells."""
    for count, limit, unit in (
        (row_count, MAX_ROWS, "rows"),
        (input_count, MAX_INPUTS, "inputs (counting one for each level)"),
        (row_count * input_count, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise CogsimError(
                f"{source_name}: too large: {count:,} {unit}, and the limit is {limit:,}"
            )
