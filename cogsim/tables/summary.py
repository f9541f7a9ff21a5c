"""Summaries of a parsed table: the role of each column, and the rows that were dropped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from cogsim.core.space import Column

if TYPE_CHECKING:
    from cogsim.core.task import Task

MAX_LISTED_ITEMS = 12
"""The maximum number of items that `format_truncated_list` includes."""


@dataclass(frozen=True)
class TableMetadata:
    """Properties of a task's source table that its arrays do not record: `Task.reading`.

    Parameters
    ----------
    label : str
        The name of the column of categories or targets.
    rows_read : int
        The number of data rows, including incomplete ones.
    rows_left_out : int
        The number of rows that were dropped for a missing cell.
    missing : mapping of str to int
        The number of missing cells in each column that has any.
    columns_left_out : mapping of str to str
        The exclusion reason of each column that is neither an input nor the label.
    held_out_by : list of str
        The inputs that identify a participant, if folds must hold out whole participants.

    Examples
    --------
    >>> print(TableMetadata("bird", 50, 2, {"grams": 2}))
    2 of 50 rows were left out for missing cells (2 in 'grams')
    """

    label: str
    rows_read: int
    rows_left_out: int = 0
    missing: Mapping[str, int] = field(default_factory=dict)
    columns_left_out: Mapping[str, str] = field(default_factory=dict)
    held_out_by: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        if not self.rows_left_out:
            return f"all {self.rows_read:,} rows are complete"
        verb = "was" if self.rows_left_out == 1 else "were"
        return (
            f"{self.rows_left_out:,} of {self.rows_read:,} rows {verb} left out for missing cells "
            f"({self.format_missing_counts()})"
        )

    def format_missing_counts(self) -> str:
        """Format `missing` as "9 in 'eggs', 1 in 'length'"."""
        items = [f"{count:,} in {name!r}" for name, count in self.missing.items()]
        return format_truncated_list(items)


def column_summary(task: "Task") -> list[dict[str, str]]:
    """Describe the role, the type and the values of each column of `task`.

    Parameters
    ----------
    task : Task
        The task to describe, usually from `Task.from_table`.

    Returns
    -------
    list of dict
        A row of plain text for each input, then the label, then each excluded column. The keys are
        `column`, `role` ("input", "label" or "left out"), `kind` and `values`. For an excluded
        column, `kind` is empty and `values` gives the reason. An image's pixels share one row.

    Examples
    --------
    >>> from cogsim import Task
    >>> task = Task.from_arrays([[1.5], [2.0], [8.0]], ["small", "small", "large"])
    >>> for row in column_summary(task):
    ...     print(*row.values(), sep=" | ")
    x1 | input | numbers | 1.5 to 8, to the nearest 0.5
    y | label | 2 categories | large, small
    """
    rows = [(column.name, "input", *describe_column(column)) for column in task.space.columns]
    if shape := task.space.picture_shape:
        values = f"{task.space.low[0]:g} to {task.space.high[0]:g}"
        rows = [("pixels", "input", format_image_size(shape), values)]
    label = task.reading.label if task.reading else "label"
    if task.categories:
        category_list = format_truncated_list(task.categories)
        rows.append((label, "label", f"{len(task.categories)} categories", category_list))
    else:
        # Targets are stored as float32, which resolves five digits of the largest value.
        decimals = 4 - int(np.log10(np.abs(task.labels).max() or 1))
        low, high = np.round([task.labels.min(), task.labels.max()], decimals) + 0.0
        rows.append((label, "label", "numbers", f"{low:g} to {high:g}"))
    if task.reading:
        rows += [
            (name, "left out", "", reason) for name, reason in task.reading.columns_left_out.items()
        ]
    return [dict(zip(("column", "role", "kind", "values"), row, strict=True)) for row in rows]


def format_image_size(shape: Sequence[int]) -> str:
    """Format `shape`, (height, width[, 3]), as "64 pixels wide and 48 high, in colour"."""
    return f"{shape[1]} pixels wide and {shape[0]} high, in {'colour' if shape[2:] else 'grey'}"


def format_truncated_list(items: Sequence[Any] | np.ndarray) -> str:
    """Join the first `MAX_LISTED_ITEMS` of `items` with commas, and append a count of the rest."""
    text = ", ".join(map(str, items[:MAX_LISTED_ITEMS]))
    omitted_count = len(items) - MAX_LISTED_ITEMS
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text


def format_row_labels(row_labels: Sequence[Any] | np.ndarray) -> str:
    """Format `row_labels` as "row 7" or "rows 7, 9"."""
    noun = "row" if len(row_labels) == 1 else "rows"
    return f"{noun} {format_truncated_list(row_labels)}"


def describe_column(column: Column) -> tuple[str, str]:
    """Return the type of `column` and its valid values, as text."""
    low, high = f"{column.low:.10g}", f"{column.high:.10g}"
    if column.low == column.high:
        return "constant", format_truncated_list(column.levels) or low
    if column.levels:
        return f"{len(column.levels)} levels", format_truncated_list(column.levels)
    if column.step == column.high - column.low:
        return "two values", f"{low}, {high}"
    kind = "whole numbers" if column.whole else "numbers"
    if column.step:
        return kind, f"{low} to {high}, in steps of {column.step:g}"
    if column.values:
        return kind, format_truncated_list([f"{value:.10g}" for value in column.values])
    if column.precision > column.value_spacing:
        return kind, f"{low} to {high}, to the nearest {column.precision:g}"
    return kind, f"{low} to {high}"
