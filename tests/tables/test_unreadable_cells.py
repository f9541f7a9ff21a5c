"""Unreadable cells are handled equally at any file length, and their errors name the cause."""

import numpy as np
import openpyxl
import pytest

from cogsim import CogsimError, Task
from cogsim.tables import TableWarning


def build_csv(row_count, cell):
    rows = [f"{0.5 + i / 8},{i % 7}.25,{'ab'[i % 2]}" for i in range(row_count)]
    rows[-3] = f"{cell},1.25,a"
    return "\n".join(["mass,span,kind", *rows])


@pytest.mark.parametrize("row_count", [30, 100])
@pytest.mark.parametrize("cell", ["NaN", "NAN", "-nan", "-nan(ind)"])
def test_nan_is_missing_at_any_length(table_reader, row_count, cell):
    with pytest.warns(TableWarning, match=f"row {row_count - 1}"):
        task = table_reader(build_csv(row_count, cell), columns=["mass", "span"])
    assert len(task.inputs) == row_count - 1 and np.isfinite(task.inputs).all()


@pytest.mark.parametrize("row_count", [30, 100])
@pytest.mark.parametrize("cell", ["nAn", "inf", "-Infinity"])
def test_non_numeric_words_raise_at_any_length(table_reader, row_count, cell):
    with pytest.raises(CogsimError, match=f"row {row_count - 1}.*{cell!r} is not a number"):
        table_reader(build_csv(row_count, cell), columns=["mass", "span"])


@pytest.fixture(params=[(0, 0), (2, 1)], ids=["at origin", "offset"])
def edited_workbook_reader(request, tmp_path):
    """A function that edits a sheet and reads it. `get_cell` counts rows from the header."""
    top, left = request.param
    book = openpyxl.Workbook()
    rows = [["mass", "span", "note", "kind"]]
    rows += [[1.5 * (i % 5), 2.5 * (i % 3), "seen", "ab"[i // 6]] for i in range(12)]

    def get_cell(row, column):
        return book.active.cell(top + row + 1, left + column + 1)

    for row, values in enumerate(rows):
        for column, value in enumerate(values):
            get_cell(row, column).value = value

    def merge_cells(first, last):
        book.active.merge_cells(f"{get_cell(*first).coordinate}:{get_cell(*last).coordinate}")

    def read_edited(edit):
        edit(get_cell, merge_cells)
        book.save(tmp_path / "birds.xlsx")
        return Task.from_table(tmp_path / "birds.xlsx", "kind", ignore=["note"])

    read_edited.top = top
    return read_edited


@pytest.mark.parametrize(
    ("first", "last", "location"),
    [((1, 3), (6, 3), (3, "kind")), ((4, 0), (4, 1), (5, "span"))],
)
def test_merged_cells_raise(edited_workbook_reader, first, last, location):
    row_number = location[0] + edited_workbook_reader.top
    pattern = f"row {row_number}, column '{location[1]}': is part of a merged cell"
    with pytest.raises(CogsimError, match=pattern):
        edited_workbook_reader(lambda _, merge_cells: merge_cells(first, last))


def test_uncached_formulas_raise(edited_workbook_reader):
    def write_formulas(get_cell, _):
        for row in range(1, 13):
            get_cell(row, 1).value = "=1+1"

    with pytest.raises(
        CogsimError, match=f"row {2 + edited_workbook_reader.top}, column 'span': is a formula"
    ):
        edited_workbook_reader(write_formulas)


def test_unreadable_cells_in_ignored_column_are_accepted(edited_workbook_reader):
    def corrupt_notes(get_cell, merge_cells):
        merge_cells((1, 2), (4, 2))
        get_cell(8, 2).value = "=1+1"

    assert len(edited_workbook_reader(corrupt_notes).inputs) == 12
