"""Formatting a table's values as text."""

import re

import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from cogsim.analysis.parts import Table
from cogsim.analysis.words import MISSING_SYMBOL, format_number, format_p_value_cell

# Longer tables are truncated in HTML and LaTeX. The CSV file has every row.
MAX_PRINTED_ROWS = 1200


def format_table_cells(table: Table) -> pd.DataFrame:
    """Format the displayed values of `table` as strings. Columns `p` and `p_*` are p values."""
    frame = (table.data if table.shown is None else table.shown).head(MAX_PRINTED_ROWS)
    return pd.DataFrame(
        {str(name): _format_column_values(str(name), frame[name]) for name in frame.columns}
    )


def _format_column_values(column_name: str, column: pd.Series) -> list[str]:
    if is_bool_dtype(column):
        return [MISSING_SYMBOL if pd.isna(value) else "yes" if value else "no" for value in column]
    if not is_numeric_dtype(column):
        return [MISSING_SYMBOL if pd.isna(value) else str(value) for value in column]
    if re.match(r"p($|[_ ])", column_name):
        return [format_p_value_cell(value) for value in column]
    is_integral = (column.dropna() % 1 == 0).all()
    return [format_number(value, 0 if is_integral else None) for value in column]


def detect_numeric_columns(formatted_cells: pd.DataFrame) -> list[bool]:
    """Return whether each column of `formatted_cells` holds numbers, and so is right-aligned."""
    number_pattern = f"[-+<>\N{MINUS SIGN} ]*[.\\d]+(?![.\\d]*-?[^\\W\\d])|{MISSING_SYMBOL}$"
    return [
        all(re.match(number_pattern, text) for text in formatted_cells[name])
        for name in formatted_cells.columns
    ]
