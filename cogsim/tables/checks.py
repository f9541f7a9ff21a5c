"""Detection of rows that are not stimuli, and of cells that would be misinterpreted.

Each `add_..._notices` function appends to `table.notices`.
"""

import re
from collections.abc import Iterator
from difflib import get_close_matches

import numpy as np

from cogsim.tables.numerals import EMPTY_TEXTS, MISSING_MARKERS, is_number
from cogsim.tables.roles import MIN_IDENTIFIER_VALUES, SIGNIFICANCE_LEVEL
from cogsim.tables.summary import format_row_labels
from cogsim.tables.table import ParsedVariable, RawTable

_SUMMARY_NAME = re.compile(r"(.* )?(sub)?totals?|sum|means?|average|avg|median|sd|std|stdev", re.I)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE_OR_TIME = re.compile(
    r".*\d:\d\d.*|\d{1,4}([-/.])\d\d?\1\d{1,4}|\d{4}[-/]\d\d|\d+/\d+"
    rf"|(\w+, )?(\d+\w*[-. ]+{_MONTH}([-, ]+\d+)?|{_MONTH}[- ]\d[\w, ]*)"
    r"|([\d.,]+ ?(ms|s|sec|m|min|h|hr|d|second|minute|hour|day|week|month|year)s?,? ?)+",
    re.IGNORECASE,
)
_QUANTITY = re.compile(r"[-+(<>~$€£¥ ]*[.,]?\d[\d.,]*(?P<unit>.*)(?<!\.[a-zA-Z]{3})")
_MISSING_CODE = re.compile(r"-1|-?(9|9+[789]|88+|77+)")


def validate_header(table: RawTable, label_index: int, remedy: str = "") -> None:
    """Raise `CogsimError` if the header spans several rows, or is repeated among the data.

    `label_index` is a column index. `remedy` is appended to the error for a repeated header.
    """
    if (row_index := _find_repeated_header(table, label_index)) is not None:
        cause = f"repeats the header; remove that row{remedy}"
        if any(
            name and _normalize_heading(cells[row_index]) != _normalize_heading(name)
            for name, cells in zip(table.column_names, table.cells, strict=True)
        ):
            cause = (
                "repeats the header with the columns in another order; put the columns below it "
                f"in the first order, and remove that row{remedy}"
            )
        raise table.build_error(cause, row_index=row_index)

    def is_header_row(row_index: int) -> bool:
        values = [
            cells[row_index]
            for cells in numeric_columns
            if cells[row_index] not in EMPTY_TEXTS | MISSING_MARKERS
        ]
        label_cells = table.cells[label_index]
        is_label_repeated = label_cells.match_text(label_cells[row_index]).sum() > 1
        return bool(values) and not any(map(is_number, values)) and not is_label_repeated

    last_index = len(table.row_labels) - 1
    numeric_columns = [
        cells
        for cells in table.cells
        if is_number(cells[last_index // 2]) and is_number(cells[last_index])
    ]
    header_row_count = next(
        (row_index for row_index in range(last_index) if not is_header_row(row_index)), 0
    )
    if header_row_count:
        row_list = format_row_labels(table.row_labels[:header_row_count])
        raise table.build_error(
            f"there are words above the numbers in {row_list}; remove any extra header rows, so "
            "that one row names the columns"
        )


def _normalize_heading(cell: object) -> str:
    return str(cell).strip('\ufeff"').casefold()


def _find_repeated_header(table: RawTable, label_index: int) -> int | None:
    """Return the index of the first row that holds the column names, in any order."""
    names, cells = set(map(_normalize_heading, table.column_names)) - {""}, table.cells[label_index]
    if not cells.has_text:
        return None
    is_name = np.array(
        [_normalize_heading(value) in names for value in cells.values.tolist()], bool
    )
    # Of the rows that share a value, only the first is compared, which bounds the work.
    for value in cells.values[is_name]:
        row_index = cells.find_first_row(value)
        if {_normalize_heading(column[row_index]) for column in table.cells} >= names:
            return row_index
    return None


def validate_no_summary_rows(table: RawTable, label: ParsedVariable) -> None:
    """Raise `CogsimError` if a category of `label` marks rows of totals or means."""
    for name, row_indices in _find_summary_levels(label):
        cause = (
            f"{name!r} looks like a summary, not a stimulus; remove "
            f"{format_row_labels(table.row_labels[row_indices])}, or declare the `levels`"
        )
        raise table.build_error(cause, label.column_index, row_indices[0])


def add_summary_row_notices(table: RawTable, variable: ParsedVariable) -> None:
    """Add a notice for each level of `variable` that may mark rows of totals or means."""
    for name, row_indices in _find_summary_levels(variable):
        row_list = format_row_labels(table.row_labels[row_indices])
        table.notices.append(
            f"{variable.name!r} has {name!r} in {row_list}; remove any row that is a summary and "
            "not a stimulus"
        )


def _find_summary_levels(variable: ParsedVariable) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each level such as "Total" whose frequency is atypical, with its row indices.

    A genuine level with such a name is as frequent as the other levels.
    """
    counts = np.bincount(variable.numbers[~variable.missing_mask].astype(int))
    is_summary = np.array([bool(_SUMMARY_NAME.fullmatch(str(level))) for level in variable.levels])
    for index in np.flatnonzero(is_summary) if not is_summary.all() else ():
        row_indices = np.flatnonzero(variable.numbers == index)
        median_count = np.median(counts[~is_summary])
        is_atypical = len(row_indices) < median_count or median_count == 1 < len(row_indices)
        if is_atypical and (np.diff(row_indices) > 1).all():
            yield variable.levels[index], row_indices


def validate_levels_are_not_quantities(table: RawTable, variable: ParsedVariable) -> None:
    """Raise `CogsimError` if the levels of `variable` are dates, durations or numbers with units.

    Treating such values as levels would discard their order.
    """
    names = [level for level in variable.levels if isinstance(level, str)]
    if len(names) < 2:
        return
    if all(map(_DATE_OR_TIME.fullmatch, names)):
        problem = "is a date, a time or a duration; give it as a plain number"
    elif all(map(_QUANTITY.fullmatch, names)) and (
        len(names) > MIN_IDENTIFIER_VALUES or _has_common_unit(names)
    ):
        problem = "is not a plain number; remove any units"
    else:
        return
    cells = table.cells[variable.column_index]
    rows = np.flatnonzero(~variable.missing_mask)
    row = next((row for row in rows if not is_number(cells[row])), rows[0])
    cause = f"{str(cells[row])[:40]!r} {problem}, list the column in `categorical`, or leave it out"
    raise table.build_error(cause, variable.column_index, row)


def _has_common_unit(level_names: list[str]) -> bool:
    units = {match["unit"].strip() for match in map(_QUANTITY.fullmatch, level_names) if match}
    return len(level_names) > 2 and len(units - {""}) == 1


def add_rare_level_notices(table: RawTable, variable: ParsedVariable) -> None:
    """Add a notice for each level of `variable` that occurs once, if its other levels are common.

    `variable` must be categorical, with no missing values.
    """
    counts = np.bincount(variable.numbers.astype(int))
    # The Poisson probability that a level of median frequency occurs in no other row.
    if np.exp(-np.median(counts)) > SIGNIFICANCE_LEVEL:
        return
    for index in np.flatnonzero(counts == 1):
        name = variable.levels[index]
        if isinstance(name, str):
            other_names = [str(level) for level in variable.levels if level != name]
            close_matches = get_close_matches(name, other_names, n=1)
            advice = (
                f"did you mean {close_matches[0]!r}?"
                if close_matches
                else "check that it is a stimulus"
            )
            row_label = table.row_labels[np.argmax(variable.numbers == index)]
            table.notices.append(
                f"only row {row_label} has {name!r} in {variable.name!r}; {advice}"
            )


def add_missing_code_notices(table: RawTable, variable: ParsedVariable) -> None:
    """Add a notice for a value such as 999 or -99 that is far from the rest of `variable`.

    `variable` must be numeric, with no missing values.
    """
    numbers = variable.numbers
    extremes = {float(numbers.min()), float(numbers.max())}
    codes = sorted(value for value in extremes if _MISSING_CODE.fullmatch(f"{value:.15g}"))
    if not codes:
        return
    other_values = np.array(
        [x for x in np.unique(numbers) if not _MISSING_CODE.fullmatch(f"{x:.15g}")]
    )
    for code in codes if len(other_values) > 1 else ():
        gap = np.abs(other_values - code).min()
        if gap > 1 and (gap >= np.ptp(other_values) or code < 0 <= other_values.min()):
            row_list = format_row_labels(table.row_labels[numbers == code])
            table.notices.append(
                f"{variable.name!r} has {code:.15g} in {row_list}, far from its other "
                "values, and it was kept; if it is a code for no answer, declare it `missing`"
            )


def add_missing_code_level_notices(table: RawTable, variable: ParsedVariable) -> None:
    """Add a notice for a level such as -99 among names or small numbers.

    `variable` must be categorical, with no missing values.
    """
    for index, level in enumerate(map(str, variable.levels)):
        # A single digit is plausibly a genuine level, and so is 99 among a hundred levels.
        if _MISSING_CODE.fullmatch(level) and abs(int(level)) > max(9, len(variable.levels)):
            row_list = format_row_labels(table.row_labels[variable.numbers == index])
            table.notices.append(
                f"{variable.name!r} has {level} in {row_list}, and it was kept; if it is a code "
                "for no answer, declare it `missing`"
            )
