"""Incomplete rows are left out and counted."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cogsim import CogsimError, Task
from cogsim.store import tasks as stored
from cogsim.tables import TableWarning
from cogsim.tables.summary import column_summary
from tests.tables.stimuli import build_bird_table

pytestmark = pytest.mark.filterwarnings("error")


def build_table_with_cell(column, cell, rows=(4,)):
    table = build_bird_table().astype(object)
    table.loc[list(rows), column] = cell
    return table


@pytest.mark.parametrize("column", ["length", "sings", "habitat", "bird"])
@pytest.mark.parametrize("cell", ["", "NA", "#N/A", "?", None])
def test_row_with_missing_cell_is_dropped(table_reader, column, cell):
    with pytest.warns(TableWarning, match=f"1 of 90 rows .* '{column}'\\): row 6") as caught:
        task = table_reader(build_table_with_cell(column, cell).to_csv(index=False), "bird")
    assert caught[0].filename.endswith("conftest.py")
    expected = Task.from_table(build_bird_table().drop(4), "bird")
    assert task.space == expected.space and task.categories == expected.categories
    assert (task.inputs == expected.inputs).all() and (task.targets == expected.targets).all()
    assert (task.reading.rows_left_out, task.reading.missing) == (1, {column: 1})


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.sets(st.tuples(st.integers(0, 39), st.integers(0, 3)), min_size=1, max_size=4))
def test_retained_rows_match_pandas_dropna(missing_cells):
    values = np.random.default_rng(0).normal(size=(40, 4))
    values[:, 3] = values[:, 3] > 0
    values[tuple(zip(*missing_cells, strict=True))] = np.nan
    with pytest.warns(TableWarning, match="left out"):
        task = Task.from_arrays(values[:, :3], values[:, 3])
    expected = pd.DataFrame(values).dropna().to_numpy()
    assert (np.column_stack([task.inputs, task.labels]) == expected).all()


def test_excess_incomplete_rows_error_names_columns_by_count():
    with pytest.warns(TableWarning, match="9 of 90 rows"):
        Task.from_table(build_table_with_cell("eggs", None, range(9)), "bird")
    table = build_table_with_cell("eggs", None, range(9))
    table.loc[20, "length"] = None
    with pytest.raises(CogsimError, match=r"10 of 90 rows .*\(9 in 'eggs', 1 in 'length'\)"):
        Task.from_table(table, "bird")
    assert len(Task.from_table(table, "bird", ignore=["eggs", "length"]).inputs) == 90


def test_na_is_missing_among_numeric_categories(table_reader):
    with pytest.raises(CogsimError, match="row 4, column 'kind': the value is missing"):
        table_reader("x,kind\n1,1\n2,2\n3,NA\n")


def test_frequent_na_is_read_as_category(table_reader):
    text = "x,kind\n1,EU\n2,NA\n3,AS\n4,NA\n"
    with pytest.warns(TableWarning, match="read 'NA' as a name"):
        assert table_reader(text).categories == ("AS", "EU", "NA")
    assert table_reader(text, levels={"kind": ["NA", "EU", "AS"]}).categories == ("NA", "EU", "AS")


def test_percentages_with_missing_cell_are_numeric(table_reader):
    rows = "".join(f"{50 + i % 7}%,{i % 2}\n" for i in range(12))
    with pytest.warns(TableWarning, match="left out"):
        assert table_reader(f"x,kind\nNA,0\n{rows}").inputs[:2, 0].tolist() == [50, 51]


def test_level_of_dropped_row_is_removed():
    table = build_table_with_cell("length", None)
    table.loc[4, ["habitat", "bird"]] = "cliff", "auk"
    with pytest.warns(TableWarning, match="left out"):
        task = Task.from_table(table, "bird")
    assert "auk" not in task.categories and "cliff" not in task.space.columns[3].levels


@pytest.mark.parametrize("code", [999, -99])
def test_missing_code_warns_and_can_be_declared(code):
    table = build_table_with_cell("eggs", code)
    with pytest.warns(TableWarning, match=f"'eggs' has {code} in row 4"):
        assert code in Task.from_table(table, "bird").inputs
    for missing_codes in [code], [str(code)], code:
        with pytest.warns(TableWarning, match="1 of 90 rows"):
            assert code not in Task.from_table(table, "bird", missing=missing_codes).inputs


def test_measurement_of_99_is_not_missing_code():
    assert Task.from_arrays([[60], [85], [99], [70]], list("aabb")).inputs.max() == 99


def test_table_metadata_survives_serialization(tmp_path):
    with pytest.warns(TableWarning):
        task = Task.from_table(
            build_table_with_cell("eggs", None).assign(note=""), "bird", ignore="legs"
        )
    (tmp_path / "task.npy").write_bytes(stored.serialize_task(replace(task, name="other")))
    copy = stored.read_task(tmp_path / "task.npy")
    assert copy.reading == task.reading and column_summary(copy) == column_summary(task)
    assert copy.reading.columns_left_out == {"legs": "as asked", "note": "is empty"}
