"""CSV output that is safe to open in a spreadsheet."""

import codecs
import csv
import io
from typing import Any

import numpy as np

from cogsim.core.space import InputSpace


def encode_csv(columns: Any) -> bytes:
    """Encode `columns`, a DataFrame or a mapping from names to columns, as UTF-8 CSV.

    Missing cells are empty. Text that a spreadsheet would evaluate as a formula gets a leading
    apostrophe.
    """
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_format_csv_cell(name) for name, _ in columns.items())
    writer.writerows(
        zip(*(_format_csv_column(values) for _, values in columns.items()), strict=True)
    )
    return text.getvalue().encode()


def add_bom_for_excel(csv_content: bytes) -> bytes:
    """Prefix non-ASCII `csv_content` with the byte-order mark that Excel needs to detect UTF-8."""
    return csv_content if csv_content.isascii() else codecs.BOM_UTF8 + csv_content


def convert_to_named_columns(space: InputSpace, X: np.ndarray) -> dict[str, np.ndarray]:
    """Return the columns of `space.to_frame(X)` without the cost of importing pandas.

    `X` is (rows, columns), in the task's units.
    """
    return {
        column.name: np.array(column.levels, object)[values.astype(int)]
        if column.levels
        else values.astype(np.int64 if column.whole else float)
        for column, values in zip(space.columns, X.T, strict=True)
    }


def _format_csv_column(values: Any) -> list[Any]:
    array = np.asarray(values)
    if array.dtype.kind == "f":
        # A float32 written as a float64 would gain nine digits of noise.
        cells = array.astype(object if array.itemsize == 8 else str)
        cells[np.isnan(array)] = ""
        return cells.tolist()
    return array.tolist() if array.dtype.kind in "iu" else list(map(_format_csv_cell, values))


def _format_csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    if isinstance(value, bool | np.bool_):  # R reads True as text.
        return "TRUE" if value else "FALSE"
    return "" if str(value) in ("nan", "<NA>", "NaT") else value
