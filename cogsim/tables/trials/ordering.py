"""Read trial counters, and sort each participant's rows."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.tables.declarations import ColumnDeclarations
from cogsim.tables.levels import parse_levels
from cogsim.tables.numerals import NumberParser
from cogsim.tables.roles import normalize_column_name
from cogsim.tables.summary import format_truncated_list
from cogsim.tables.table import RawTable
from cogsim.tables.trials.columns import (
    COUNTER_NAME,
    LOOP_COUNTER_NAME,
    TrialColumns,
    find_unassigned_columns,
)
from cogsim.tables.trials.values import combine_codes, factorize_cells, get_natural_sort_key

_DAY_OR_MONTH_FIRST = re.compile(r"\d\d?([-/.])\d\d?\1\d.*")


def try_parse_numbers(
    table: RawTable, column_index: int, decimal: str | None = None
) -> np.ndarray | None:
    """Return the column as numbers with NaN for blanks, or None if it is not numeric."""
    with suppress(CogsimError):
        parser = NumberParser(replace(table, notices=[]), ColumnDeclarations(decimal=decimal))
        return parser.parse_column(column_index)
    return None


def parse_counter_columns(
    table: RawTable, columns: TrialColumns, name_pattern: re.Pattern[str] = COUNTER_NAME
) -> dict[int, np.ndarray]:
    """Return the values of each numeric column whose name matches `name_pattern`, by its index."""
    counters = {}
    for column_index in find_unassigned_columns(table, columns, name_pattern):
        numbers = try_parse_numbers(table, column_index)
        if numbers is not None and not np.isnan(numbers).all():
            counters[column_index] = numbers
    return counters


def compute_sort_key(
    table: RawTable, column_index: int, declarations: ColumnDeclarations
) -> np.ndarray:
    """Return a number for each row that sorts it by the column, or NaN for a blank cell."""
    table.validate_column_readable(column_index)
    if column_index in declarations.levels:
        return parse_levels(table, column_index, declarations).numbers
    if (numbers := try_parse_numbers(table, column_index, declarations.decimal)) is not None:
        return numbers
    factor = factorize_cells(table.cells[column_index])
    texts = sorted(filter(None, factor.texts), key=get_natural_sort_key)
    # Labels such as "block 2" or ISO timestamps differ only in their digits. Words have no order.
    patterns = {re.sub(r"[\d.]+", "0", text.casefold()) for text in texts}
    if len(patterns) > 1 or (len(texts) > 1 and _DAY_OR_MONTH_FIRST.fullmatch(texts[0])):
        value_list = format_truncated_list([repr(text[:30]) for text in texts])
        cause = (
            f"`order` cannot sort the values {value_list}; list them in `levels`, in "
            "chronological order"
        )
        raise table.build_error(cause, column_index)
    ranks = {text: rank for rank, text in enumerate(texts)}
    return np.array([ranks.get(text, np.nan) for text in factor.texts], float)[factor.codes]


def try_compute_sort_key(
    table: RawTable, column_index: int, declarations: ColumnDeclarations
) -> np.ndarray | None:
    """Return the result of `compute_sort_key`, or None if the column's values have no order."""
    with suppress(CogsimError):
        return compute_sort_key(table, column_index, declarations)
    return None


def compute_row_order(
    table: RawTable,
    participant_indices: np.ndarray,
    order_columns: list[int],
    declarations: ColumnDeclarations,
) -> np.ndarray:
    """Return the row indices sorted by participant, then `order_columns`, then file order."""
    keys = [compute_sort_key(table, column_index, declarations) for column_index in order_columns]
    for column_index, key in zip(order_columns, keys, strict=True):
        # A row outside one of PsychoPy's loops sorts after the rows inside it.
        is_loop = LOOP_COUNTER_NAME.fullmatch(
            normalize_column_name(table.column_names[column_index])
        )
        if (is_blank := np.isnan(keys).all(axis=0) if is_loop else np.isnan(key)).any():
            cause = "is blank, so `order` cannot sort the row; fill it in, or use `include`"
            raise table.build_error(cause, column_index, is_blank.argmax())
    return np.lexsort([*reversed(keys), participant_indices])


def compute_diffs_within_groups(values: np.ndarray, group_codes: np.ndarray) -> np.ndarray:
    """Return each value minus the previous one, or NaN at the start of a run of `group_codes`."""
    steps = np.diff(values.astype(float), prepend=np.nan)
    steps[1:][group_codes[1:] != group_codes[:-1]] = np.nan
    return steps


def flag_repeats_within_groups(values: np.ndarray, group_codes: np.ndarray) -> np.ndarray:
    """Return a mask of the rows whose value an earlier row of the same group has."""
    keys = combine_codes([group_codes, np.unique(values, return_inverse=True)[1]], len(values))
    is_repeat = np.ones(len(values), bool)
    is_repeat[np.unique(keys, return_index=True)[1]] = False
    return is_repeat
