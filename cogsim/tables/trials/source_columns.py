"""Extraction of the user's columns that are copied to the table of predictions."""

from collections.abc import Collection

import numpy as np

from cogsim.tables.numerals import MISSING_MARKERS
from cogsim.tables.table import RawTable
from cogsim.tables.trials.canonical import TrialTable
from cogsim.tables.trials.loading import SOURCE_FILE, SOURCE_ROW, add_source_prefix
from cogsim.tables.trials.ordering import try_parse_numbers
from cogsim.tables.trials.values import format_cell_value

_MAX_EXACT_INTEGER = 2**53


def extract_source_columns(
    trials: TrialTable, reserved_names: Collection[str]
) -> dict[str, np.ndarray]:
    """Return each row's origin and other cells. A name in `reserved_names` gets a prefix."""
    table, options = trials.table, trials.options
    is_recoded = {
        "participant": len(trials.columns.participant) > 1,
        "feedback": bool(options.feedback_if or options.response_map),
        "response": bool(options.response_map or options.timeout_codes is not None),
        "asked": False,
    }
    # A prediction already holds these columns, under the same names or as `stimulus_...`.
    redundant_indices = set(trials.columns.features).union(
        column_index
        for role, differs in is_recoded.items()
        for column_index in getattr(trials.columns, role)
        if table.column_names[column_index] == role and not differs
    )
    origin_indices = [table.column_names.index(SOURCE_FILE), table.column_names.index(SOURCE_ROW)]
    other_indices = [
        i
        for i, name in enumerate(table.column_names)
        if name and i not in (*redundant_indices, *origin_indices)
    ]
    columns: dict[str, np.ndarray] = {}
    for column_index in origin_indices + other_indices:
        name = table.column_names[column_index]
        if name in reserved_names or name in columns:
            name = add_source_prefix(name, [*reserved_names, *table.column_names, *columns])
        columns[name] = _convert_to_typed_array(table, column_index, options.decimal)
    return columns


def _convert_to_typed_array(table: RawTable, column_index: int, decimal: str | None) -> np.ndarray:
    """Return a column as integers, floats, booleans, or text with None for a blank."""
    cells = table.cells[column_index]
    if not cells.has_text:
        return cells.values[cells.codes]
    texts = [
        value if isinstance(value, str) else format_cell_value(value) for value in cells.values
    ]
    # Identifiers such as 007 would lose digits as numbers.
    has_leading_zero = any(text[:1] == "0" and text[1:2].isdigit() for text in texts)
    has_value = not MISSING_MARKERS.union([""]).issuperset(texts)
    numbers = try_parse_numbers(table, column_index, decimal)
    if (
        numbers is None
        or has_leading_zero
        or not has_value
        or (abs(numbers) >= _MAX_EXACT_INTEGER).any()
    ):
        return np.array([text or None for text in texts], object)[cells.codes]
    return numbers if (numbers % 1).any() else numbers.astype(np.int64)
