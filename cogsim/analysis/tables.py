"""Estimates as printed tables: a row for each estimate, or a column for each measure."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from cogsim.analysis.estimates import Analysis
from cogsim.analysis.parts import Table
from cogsim.analysis.stats.intervals import select
from cogsim.analysis.words import cell_name, interval, to_sentence_case

LESION_HEADINGS = {"lesion": "Lesion", "severity": "Severity"}
TEST_HEADINGS = {"n": "n", "mean": "Change", "p_holm": "p (Holm)", "status": "Status"}
"""Column headings common to many tables."""

Decimals = int | Mapping[str, int] | None


def estimate_table(
    analysis: Analysis,
    name: str,
    caption: str,
    rows: pd.DataFrame,
    columns: Mapping[str, str],
    *,
    across: Mapping[str, str] | None = None,
    decimals: Decimals = None,
    data: pd.DataFrame | None = None,
    folded: bool = True,
) -> Table | None:
    """Build a table of estimates whose first column names the cell.

    Parameters
    ----------
    analysis : Analysis
        The run's analysis, which supplies the cell columns and the measures' labels.
    name : str
        The stem of the table's files.
    caption : str
        The table's caption.
    rows : DataFrame
        The estimates, with the columns `mean`, `low` and `high`.
    columns : mapping
        The heading of each column that is printed. "mean" is printed with its interval.
    across : mapping, optional
        The heading of each measure that gets a separate column. The rows of one group then make
        one printed row, and `columns` are taken from its first measure.
    decimals : int or mapping, optional
        The decimals of the means, for all measures or for each.
    data : DataFrame, optional
        The contents of the CSV file. By default `rows`.
    folded : bool
        Whether the page collapses the table until it is clicked.

    Returns
    -------
    Table or None
        None if there are no rows.

    Examples
    --------
    >>> from cogsim.store.results import Results
    >>> rows = pd.DataFrame({"task": ["xor"], "mean": 0.5, "low": 0.4, "high": 0.6})
    >>> estimate_table(Analysis(Results({})), "cost", "Cost.", rows, {"mean": "Cost"}).shown
      Task                  Cost
    0  xor  0.500 [0.400, 0.600]
    """
    if rows.empty:
        return None
    display_rows = select(rows, measure=next(iter(across))) if across else rows
    cell_columns = [key for key in analysis.cells if key in rows and key not in columns]
    display_columns = {"Task": list(format_cell_names(display_rows, cell_columns))}
    for column, heading in columns.items():
        display_columns[heading] = _format_estimate_column(analysis, display_rows, column, decimals)
    for measure, heading in (across or {}).items():
        display_columns[heading] = _format_estimate_column(
            analysis, select(rows, measure=measure), "mean", decimals
        )
    return Table(
        name, caption, rows if data is None else data, pd.DataFrame(display_columns), folded=folded
    )


def format_cell_names(rows: pd.DataFrame, cell_columns: Sequence[str]) -> pd.Series:
    """Format the cell name of each of `rows` from `cell_columns`, such as `results.cells`."""
    names = [cell_name(cell) for cell in rows[list(cell_columns)].to_dict("records")]
    return pd.Series(names, rows.index, object)


def _format_estimate_column(
    analysis: Analysis, rows: pd.DataFrame, column: str, decimals: Decimals
) -> Any:
    values = rows[column].reset_index(drop=True)
    if column == "mean":
        if isinstance(decimals, Mapping):
            decimals_by_row = [decimals.get(measure) for measure in rows["measure"]]
        else:
            decimals_by_row = [decimals] * len(rows)
        return list(map(interval, values, rows["low"], rows["high"], decimals_by_row, strict=True))
    if column == "measure":
        return values.map(
            lambda measure: to_sentence_case(analysis.label(measure)), na_action="ignore"
        )
    if column == "lesion":
        return ["sham" if lesion == "none" else lesion for lesion in values]
    if column in ("severity", "depth"):
        return [f"{value:g}" for value in values]
    if column.endswith("_holm"):
        # A constant change has no t test, so its p value appears only in the CSV file.
        return values.where(rows["sd"].to_numpy() > 0)
    return values
