"""Unit tests of the containers, parsers and formatters that table reading is built from."""

import numpy as np
import pytest

from cogsim.core.space import InputSpace
from cogsim.tables import header, summary
from cogsim.tables.arrays import append_target_columns, convert_to_table
from cogsim.tables.declarations import ColumnDeclarations
from cogsim.tables.keywords import format_keyword
from cogsim.tables.levels import parse_levels
from cogsim.tables.numerals import NumberParser, has_unambiguous_decimal_point, is_number
from cogsim.tables.precision import compute_common_step, infer_discrete_values
from cogsim.tables.roles import is_identifier_name
from cogsim.tables.table import ColumnCells, RawTable, validate_table_size
from cogsim.tables.writing import convert_to_named_columns


def test_cells_are_stripped_and_dictionary_encoded():
    cells = ColumnCells.from_values(["owl ", 2.5, None, "owl "])
    assert (cells.values.tolist(), cells.codes.tolist()) == (["owl", 2.5, ""], [0, 1, 2, 0])


def test_error_names_table_row_and_column():
    table = RawTable("birds.csv", ["mass"], [ColumnCells.from_values(["9", "x"])], np.array([2, 3]))
    error = table.build_error("not a number", column_index=0, row_index=1)
    assert str(error) == "birds.csv: row 3, column 'mass': not a number"


def test_table_at_cell_limit_is_valid():
    validate_table_size("birds.csv", row_count=10_000, input_count=2_500)


def test_array_columns_get_default_names():
    table = append_target_columns(convert_to_table([[1, 2], [3, 4]], "X"), ["a", "b"], False)
    assert table.column_names == ["x1", "x2", "y"]


def test_header_is_found_below_title():
    head_rows = [(1, ["Birds"]), (2, ["mass ", "kind"]), (3, ["9", "tit"])]
    assert header.count_filled_cells(["owl", " ", 0.0]) == 2
    assert header.estimate_column_count(head_rows) == 2
    assert header.find_header("birds.csv", head_rows, ["Kind"]) == (1, ["mass", "kind"])


def test_transposed_rows_are_padded_and_trimmed():
    rows = [(2, ["9", "tit", ""]), (4, ["8"])]
    columns, row_numbers = header.transpose_rows("birds.csv", rows, column_count=2)
    assert (columns[1].values.tolist(), row_numbers.tolist()) == (["tit", ""], [2, 4])


def test_boolean_spellings_merge_into_two_levels():
    table = convert_to_table([["yes"], ["NA"], ["no"], ["Y"]], "X")
    variable = parse_levels(table, 0, ColumnDeclarations())
    assert variable.levels == ("no", "yes")
    np.testing.assert_array_equal(variable.numbers, [1, np.nan, 0, 1])
    assert variable.missing_mask.tolist() == [False, True, False, False]


def test_parser_returns_numbers_or_none():
    table = convert_to_table([["0,5", "tit"], ["NA", "owl"]], "X")
    parser = NumberParser(table, ColumnDeclarations())
    np.testing.assert_array_equal(parser.parse_column(0), [0.5, np.nan])
    assert parser.parse_column(1) is None


@pytest.mark.parametrize(
    ("predicate", "accepted", "rejected"),
    [
        (is_number, [2.5, "1.250,5", "51%"], ["2 cm"]),
        (has_unambiguous_decimal_point, ["0.125"], ["1.125", "1125"]),
        (is_identifier_name, ["stimulusId", "Trial no."], ["acid"]),
    ],
)
def test_text_predicates(predicate, accepted, rejected):
    assert all(map(predicate, accepted)) and not any(map(predicate, rejected))


def test_common_step_divides_differences():
    assert compute_common_step(np.array([1.5, 3.0, 2.0])) == 0.5
    assert compute_common_step(np.array([0, 45, 135])) == 45


def test_values_are_discrete_only_if_most_repeat():
    values = np.array([2.0, 4.0, 8.0])
    assert infer_discrete_values(values, np.array([2, 2, 1])) == (2, 4, 8)
    assert infer_discrete_values(values, np.array([1, 1, 1])) == ()


def test_summary_formatters():
    assert summary.format_image_size((48, 64, 3)) == "64 pixels wide and 48 high, in colour"
    assert summary.format_truncated_list(range(14)).endswith(", 10, 11 and 2 more")
    assert summary.format_row_labels([7]) == "row 7"
    assert summary.format_row_labels([7, 9]) == "rows 7, 9"


def test_integer_column_is_written_as_integers():
    columns = convert_to_named_columns(InputSpace.box(0, 9, 1, whole=True), np.array([[3.0]]))
    assert list(columns) == ["x1"]
    assert (columns["x1"].dtype, columns["x1"].tolist()) == (np.int64, [3])


@pytest.mark.parametrize(
    ("keyword", "value", "expected"),
    [
        ("include", {"a": ["b"]}, '`include={"a": ["b"]}` (--include a=b)'),
        ("intensity_range", [0, 15], "`intensity_range=[0, 15]` (--intensity-range 0:15)"),
        ("order", False, "`order=False` (--no-order)"),
    ],
)
def test_keyword_is_formatted_for_python_and_command_line(keyword, value, expected):
    assert format_keyword(keyword, value) == expected
