"""Each file variant gives the reference task, or an error that names the cause."""

import csv
import io
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cogsim import CogsimError, Task
from cogsim.tables import TableWarning
from cogsim.tables.writing import encode_csv

pytestmark = pytest.mark.filterwarnings("error")

REFERENCE_CSV = """\
durée,mass,sings,colour,kind
12.5,1800,yes,red,None
14.25,2100,no,blue,None
30.1,950,yes,None,Jay
28.7,12000,no,red,Jay
-3.5,40,yes,blue,Mésange
0.75,55,no,None,Mésange
"""
LINES = REFERENCE_CSV.splitlines()
FRAME = pd.read_csv(io.StringIO(REFERENCE_CSV), keep_default_na=False)
EUROPEAN = REFERENCE_CSV.replace(",", ";").replace(".", ",")


def assert_matches_reference(task):
    assert task.space.names == ("durée", "mass", "sings", "colour")
    assert task.labels.tolist() == ["None", "None", "Jay", "Jay", "Mésange", "Mésange"]
    assert task.space.to_frame(task.inputs).to_dict("list") == FRAME.iloc[:, :4].to_dict("list")
    assert [column.width for column in task.space.columns] == [1, 1, 1, 3]
    assert task.space.discrete_mask.tolist() == [False, True, True, True]


CSV_VARIANTS = {
    "clean": REFERENCE_CSV,
    "tabs": REFERENCE_CSV.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "grouped thousands": EUROPEAN.replace("1800", "1.800").replace("12000", "12.000"),
    "quoted thousands": REFERENCE_CSV.replace("1800", '"1,800"'),
    "byte-order mark": "\ufeff" + REFERENCE_CSV,
    "utf-16": REFERENCE_CSV.replace(",", "\t").encode("utf-16"),
    "big-endian utf-16": ("\ufeff" + REFERENCE_CSV).encode("utf-16-be"),
    "sorted write.table": FRAME.set_axis(list("315264")).to_csv(sep=" ", index_label=False),
    "windows": REFERENCE_CSV.replace("\n", "\r\n"),
    "old mac": REFERENCE_CSV.replace("\n", "\r"),
    "blank rows": "\n" + REFERENCE_CSV.replace("\n", "\n\n,,,,\n  \n"),
    "title": "Birds, by kind; 2024\n\n" + REFERENCE_CSV,
    "padded title": "kind;;;;\n;;;;\n" + EUROPEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "spaces": REFERENCE_CSV.replace(",", " , ").replace("\n", " \n"),
    "trailing separators": REFERENCE_CSV.replace("\n", ",,\n"),
    "trailing on rows alone": "\n".join([LINES[0], *(line + "," for line in LINES[1:])]),
    "empty first column": "\n".join("," + line for line in LINES),
    "label's case": REFERENCE_CSV.replace("kind", "KIND"),
    "case of yes": REFERENCE_CSV.replace("950,yes", "950,Yes"),
    "y for yes": REFERENCE_CSV.replace("950,yes", "950,Y"),
    "pandas": FRAME.to_csv(),
    "pandas twice": FRAME.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "write.csv": FRAME.set_axis(list("123456")).to_csv(quoting=csv.QUOTE_NONNUMERIC),
    "write.table": FRAME.to_csv(sep=" ", index_label=False),
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variants_match_reference(table_reader, variant):
    assert_matches_reference(table_reader(CSV_VARIANTS[variant]))


@pytest.mark.parametrize(
    "variant", [variant for variant in CSV_VARIANTS if "write.table" not in variant]
)
def test_arrow_parser_matches_reference(table_reader, variant, monkeypatch):
    """A file with more than `HEAD_ROW_COUNT` rows is parsed by Arrow."""
    monkeypatch.setattr("cogsim.tables.files.HEAD_ROW_COUNT", 6)
    assert_matches_reference(table_reader(CSV_VARIANTS[variant]))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("9s0,a", "row 104, column 'x': '9s0' is not a number"),
        ("1,5,a", "row 104 has 3 cells"),
        ('1,"a', "row 104: a quote is not closed"),
    ],
)
def test_error_beyond_head_rows_names_row(table_reader, row, message):
    rows = "1.5,a\n2.5,b\n" * 50
    with pytest.raises(CogsimError, match=message):
        table_reader(f"Title\nx,kind\n\n{rows}{row}\n{rows}")


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("late_row", ["7.5,tit", "NA,owl", '7.5,"barn\n1.5,owl"', ""])
def test_block_size_does_not_change_result(table_reader, monkeypatch, line_ending, late_row):
    """Arrow and the csv module agree on values that occur only in a late block."""
    rows = ["1.5,owl", "2.25,jay"] * 40
    text = line_ending.join(["größe,kind", *rows, late_row, *rows, late_row])

    def read_with_warnings():
        with warnings.catch_warnings(record=True, action="always") as caught:
            task = table_reader(text)
        return (
            task.inputs.tolist(),
            task.labels.tolist(),
            [str(warning.message) for warning in caught],
        )

    monkeypatch.setattr("cogsim.tables.files.BLOCK_BYTES", 64)
    arrow_result = read_with_warnings()
    monkeypatch.setattr("cogsim.tables.files.HEAD_ROW_COUNT", 1000)
    assert arrow_result == read_with_warnings()


def test_long_file_preserves_level_spelling(table_reader):
    text = "version,x,kind\n" + "1.1,0.5,2.1\n1.10,NA,2.10\n1.10,1.5,2.10\n" + "1.1,2.5,2.1\n" * 70
    with pytest.warns(TableWarning):
        assert table_reader(text).categories == ("2.1", "2.10")
        assert table_reader(text, categorical="version").space.columns[0].levels == ("1.1", "1.10")


def test_hidden_sheet_is_read_only_on_request(tmp_path):
    path = tmp_path / "birds.xlsx"
    with pd.ExcelWriter(path) as book:
        FRAME.rename(columns={"kind": "species"}).to_excel(book, sheet_name="new")
        FRAME.to_excel(book, sheet_name="old")
        book.sheets["old"].sheet_state = "hidden"
    with pytest.raises(CogsimError, match=r"hidden sheet 'old'.*'new'"):
        Task.from_table(path, "kind")
    assert_matches_reference(Task.from_table(path, "kind", sheet="old"))


def test_frames_and_workbooks_match_reference(tmp_path):
    assert_matches_reference(Task.from_table(FRAME, "Kind"))
    assert_matches_reference(Task.from_arrays(FRAME.iloc[:, :4], FRAME["kind"]))
    path = tmp_path / "birds.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame().to_excel(book, sheet_name="empty")
        pd.DataFrame({"notes": ["from the field"]}).to_excel(book, sheet_name="notes")
        FRAME.to_excel(book, sheet_name="birds", startrow=2, startcol=1)
    assert_matches_reference(Task.from_table(path, "kind"))
    with pd.ExcelWriter(path, mode="a") as book:
        FRAME.replace(950, None).to_excel(book, sheet_name="gaps", startrow=2)
    with pytest.raises(CogsimError, match="give `sheet`"):
        Task.from_table(path, "kind")
    with pytest.raises(CogsimError, match="row 6, column 'mass': the value is missing"):
        Task.from_table(path, "kind", sheet="Gaps")
    path.write_text(REFERENCE_CSV)
    with pytest.raises(CogsimError, match="not a workbook"):
        Task.from_table(path, "kind")


def test_non_utf8_file_needs_encoding(table_reader):
    with pytest.raises(CogsimError, match="CSV UTF-8"):
        table_reader(REFERENCE_CSV.encode("cp1252"))
    assert_matches_reference(table_reader(REFERENCE_CSV.encode("cp1252"), encoding="cp1252"))
    assert_matches_reference(table_reader("\ufeff" + REFERENCE_CSV, encoding="UTF8"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (REFERENCE_CSV.replace("950", ""), "row 4, column 'mass': the value is missing"),
        (
            "Title\n\n" + REFERENCE_CSV.replace("950", "NA"),
            "row 6, column 'mass': the value is missing",
        ),
        (REFERENCE_CSV.replace("950", "9s0"), "row 4, column 'mass': '9s0' is not a number"),
        (REFERENCE_CSV.replace("950", "inf"), "row 4, column 'mass'"),
        (
            REFERENCE_CSV.replace("950", "1e999"),
            "row 4, column 'mass': the value is 1e999, which is too large",
        ),
        (REFERENCE_CSV.replace("950,yes", "950,NA"), "row 4, column 'sings': the value is missing"),
        (REFERENCE_CSV.replace("red,Jay", "red"), "row 5, column 'kind': the value is missing"),
        (REFERENCE_CSV.replace("30.1", "30,1"), "row 4 has 6 cells, but the header has 5"),
        (REFERENCE_CSV.replace("red,Jay", 'red,"Jay'), "row 5: a quote is not closed"),
        (REFERENCE_CSV.replace("mass", "sings"), "'sings': the header has this name twice"),
        (
            REFERENCE_CSV.replace("mass", ""),
            "column 2: there is a value, but the header gives no name",
        ),
        (REFERENCE_CSV.replace("kind", "kinds"), "did you mean 'kinds'"),
        (EUROPEAN.replace("kind", "kinds"), "did you mean 'kinds'"),
        ("x,kind\n1,a\n2,a\n", "at least two categories"),
        ("x,kind\n1,a\n1,b\n", "no column that varies"),
        ("kind\na\nb\n", "no column that varies"),
        ("x\tkind\n1,200\ta\n3,400\tb\n", "may have decimals or grouped thousands"),
        ("x,kind\n" + "".join(f"{i} cm,{i % 2}\n" for i in range(12)), "remove any units"),
        ("x,kind\n" + "".join(f"{i % 3},{i}.5\n" for i in range(30)), "give `real`"),
        (
            REFERENCE_CSV.replace("red,Jay", "red,#N/A"),
            "row 5, column 'kind': the value is missing",
        ),
        (
            REFERENCE_CSV.replace("yes,blue", "yes,#REF!"),
            "row 6, column 'colour': the value is missing",
        ),
        (
            REFERENCE_CSV.replace("1800,yes,red", '1800,yes,"dark\nred"').replace("950", ""),
            "row 4, col",
        ),
        ("x,kind\nup,a\ndown,b\n" * 2, "row 4: repeats the header"),
        ("kind,x\na,1\na,2\nb,6\nMean,3\n", "row 5, column 'kind': 'Mean' looks like a summary"),
        ("x,notes,kind\n1,,a\n2,odd,b\n", "'notes': .*list an input in `ignore`"),
        ("  1  1 3.45\n  2  1 5.75\n 13  2 1.20\n", "has no header"),
        ("x,y,kind\ncm,kg,\n1,2,a\n3,4,a\n5,6,b\n", "numbers in row 2; remove any extra header"),
        ("q,kind\nHow big?,Which?\n{QID1},{QID2}\n" + "1,a\n2,b\n" * 3, "rows 2, 3; remove any"),
        ("x,kind\n1,a\n2,a\n3,a\n6,Total\n5,b\n6,b\n7,b\n18,Total\n", "summary.*rows 5, 9"),
        ("x,kind\n1,a\n2,a\n3,a Total\n5,b\n6,b\n", "'a Total' looks like a summary"),
        ("x,kind\n7,a\n" + "".join(f"{i} 2 5,b\n" for i in range(9)), "row 3.*'0 2 5' is not a"),
        ("x,kind\n2 cm,a\n4 cm,a\n8 cm,b\n", "'2 cm' is not a plain number"),
        ("x,kind\n51%,a\n52%,a\n0.53,b\n0.54,b\n", "'51%' is not a number"),
        (LINES[0], "a header and no rows"),
        ("", "is empty"),
    ],
)
def test_invalid_table_error_names_cause(table_reader, text, message):
    with pytest.raises(CogsimError, match=message) as error:
        table_reader(text)
    assert "birds.csv" in str(error.value)


def test_label_matching_data_cell_is_not_header(table_reader):
    with pytest.raises(CogsimError, match="unknown column"):
        table_reader(REFERENCE_CSV, label="Mésange")


def test_categories_keep_their_names(table_reader):
    assert table_reader("x,kind\n.5,10\n.7,2\n.9,1\n").categories == (1, 2, 10)
    assert table_reader("x,kind\n.5,01\n.7,1\n").categories == ("01", "1")
    assert table_reader("x,kind\n.5,AA\n.7,Aa\n.9,aa\n").categories == ("AA", "Aa", "aa")
    assert table_reader("x,kind\n.5,N\n.7,n\n.9,T\n.3,t\n").categories == ("N", "n", "T", "t")
    assert table_reader("x,kind\n1_2,a\n1_3,b\n").space.columns[0].levels == ("1_2", "1_3")
    with pytest.warns(TableWarning, match="read 'Jay' as 'jay'"):
        assert table_reader("x,kind\n.5,jay\n.7,Jay\n.8,jay\n.9,tit\n").categories == ("jay", "tit")


def test_column_keywords_select_and_type_columns(table_reader):
    coded = FRAME.assign(region=pd.Categorical([1, 2, 3] * 2))
    assert table_reader(REFERENCE_CSV, columns=["Colour", "mass"]).space.names == ("colour", "mass")
    assert table_reader(REFERENCE_CSV.replace("950", ""), ignore="mass").space.names == (
        "durée",
        "sings",
        "colour",
    )
    assert table_reader(REFERENCE_CSV, categorical=["mass"]).space.columns[1].levels[:2] == (40, 55)
    assert Task.from_table(coded, "kind").space.columns[-1].levels == (1, 2, 3)
    assert table_reader(REFERENCE_CSV, "durée", real=True).labels[:, 0] == pytest.approx(
        FRAME["durée"], abs=1e-5
    )
    assert table_reader("x\tkind\n1,200\ta\n3,400\tb\n", decimal=",").inputs.tolist() == [
        [1.2],
        [3.4],
    ]
    with pytest.raises(CogsimError, match="did you mean 'mass'"):
        table_reader(REFERENCE_CSV, ignore=["mas"])


def test_level_in_single_row_warns(table_reader):
    rows = "".join(f"{i}.5,{kind}\n" for i, kind in enumerate(["finch", "owl"] * 6))
    with pytest.warns(TableWarning, match="only row 14 has 'fnich' in 'kind'; .* mean 'finch'"):
        assert len(table_reader(f"x,kind\n{rows}3,fnich").categories) == 3


def test_summary_row_within_valid_category_warns(table_reader):
    rows = "ann,1,a\nbea,3,a\nMean,2,a\ncy,5,b\ndee,7,b\nMean,6,b\n"
    with pytest.warns(TableWarning, match="'who' has 'Mean' in rows 4, 7"):
        table_reader("who,x,kind\n" + rows)


def test_category_named_average_is_accepted(table_reader):
    rows = "1,poor\n2,average\n3,good\n4,total\n" * 3
    assert table_reader("x,kind\n" + rows).categories == ("average", "good", "poor", "total")


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-03-01", "2024-03-08"),
        ("1/3/24", "8/3/24"),
        ("1 Mar 2024", "8 Mar 2024"),
        ("March 1, 2024", "March 8, 2024"),
        ("9:30", "14:00"),
        ("30 s", "2 min"),
        pd.to_datetime(["2024-03-01", "2024-03-08"]),
        pd.to_timedelta([30, 90], "s"),
    ],
)
def test_dates_and_times_are_levels_only_if_declared(cells):
    table = FRAME.assign(when=list(cells) * 3)
    with pytest.raises(CogsimError, match=r"'when': .* is a date, a time or a duration"):
        Task.from_table(table, "kind")
    assert len(Task.from_table(table, "kind", categorical="when").space.columns[-1].levels) == 2


@pytest.mark.parametrize("names", [("18-24", "25-34", "65+"), ("1st", "2nd", "3rd"), "+-±"])
def test_levels_may_start_with_digit_or_sign(names):
    task = Task.from_table(FRAME.assign(band=list(names) * 2), "kind")
    assert set(task.space.columns[-1].levels) == set(names)


def test_table_at_column_limit_is_read(table_reader):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 2500))).assign(kind=list("abab"))
    assert (
        len(table_reader(table.to_csv()).space) == len(Task.from_table(table, "kind").space) == 2500
    )


def test_table_above_size_limits_raises(table_reader):
    with pytest.raises(CogsimError, match="the limit is 1,000,000"):
        table_reader("x,kind\n" + "1,a\n2,b\n" * 500_001)
    with pytest.raises(CogsimError, match="the limit is 2,500"):
        Task.from_arrays(np.zeros((2, 2501)), [0, 1])


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1, 2], [3, np.nan]], [0, 1], "row 1, column 'x2': the value is missing"),
        ([[1, 2], [3, None]], [0, 1], "row 1, column 'x2': the value is missing"),
        ([[1, 2], [np.inf, 4]], [0, 1], "row 1, column 'x1': the value is inf"),
        ([[1, 2], [3]], [0, 1], "differ in length"),
        ([1, 2], [0, 1], "reshape"),
        ([], [], "shape"),
        ([[1], [2]], [0, 1, 1], "X has 2 rows, but y has 3"),
        ([[1], [2]], [[0, 1], [1, 0]], "one label for each row"),
        ([[1], [2]], ["a", "a"], "at least two categories"),
        ([[1], [2], [4]], ["a", None, "b"], "row 1, column 'y': the value is missing"),
        ([[1], [2], [4]], ["a", np.nan, "b"], "row 1, column 'y': the value is missing"),
        ([[1], [2], [4]], pd.array(["a", None, "b"]), "row 1, column 'y': the value is missing"),
        ([[1], [2], [4]], [0, 1, np.nan], "row 2, column 'y': the value is missing"),
    ],
)
def test_invalid_arrays_raise(X, y, message):
    with pytest.raises(CogsimError, match=message):
        Task.from_arrays(X, y)


def test_real_targets_round_trip_and_must_vary():
    y = np.array([[1.0, 10], [2, 30], [4, 20]])
    assert Task.from_arrays([[1], [2], [4]], y, real=True).labels == pytest.approx(y)
    with pytest.raises(CogsimError, match="every target is 3"):
        Task.from_arrays([[1], [2]], [3, 3], real=True)


def test_encoded_inputs_are_invariant_to_units():
    X, y = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 2
    rescaled_task = Task.from_arrays(X * [1e-6, 1] + [0, 1e6], y)
    assert rescaled_task.encoded == pytest.approx(Task.from_arrays(X, y).encoded, abs=1e-6)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.floats(-(2.0**40), 2.0**40, width=32), min_size=2, max_size=6, unique=True),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ".")]),
)
def test_numbers_round_trip_through_csv(tmp_path_factory, numbers, marks):
    path = tmp_path_factory.mktemp("table") / "numbers.csv"
    frame = pd.DataFrame({"x": numbers, "kind": np.arange(len(numbers)) % 2})
    frame.to_csv(path, sep=marks[0], decimal=marks[1])
    assert Task.from_table(path, "kind").inputs[:, 0].tolist() == numbers


def test_csv_output_escapes_formulas():
    frame = pd.DataFrame({"@a": ["=1+1", "-x", 'a,"b"', None], "n": [-1, 0.1, np.nan, 2]})
    assert list(csv.reader(io.StringIO(encode_csv(frame).decode()))) == [
        ["'@a", "n"],
        ["'=1+1", "-1.0"],
        ["'-x", "0.1"],
        ['a,"b"', ""],
        ["", "2.0"],
    ]


def test_task_module_does_not_import_pandas():
    code = "import sys, cogsim.core.task; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(("mark", "other_mark"), [",.", ".,"])
def test_inconsistent_decimal_mark_is_not_read_as_grouping(tmp_path, mark, other_mark):
    path = tmp_path / "slip.csv"

    def read_ambiguous_cell(first_integer, **declarations):
        cells = [f"{first_integer}{mark}5", f"-0{mark}25", f"1{other_mark}234", f"2{mark}75"]
        rows = (f"{cell};{kind}\n" for cell, kind in zip(cells, "abab", strict=True))
        path.write_text("x;kind\n" + "".join(rows))
        return Task.from_table(path, "kind", **declarations).inputs[2, 0]

    with pytest.raises(CogsimError, match=r"row 4, column 'x'.*correct its decimal mark"):
        read_ambiguous_cell(3)
    assert read_ambiguous_cell(3, decimal=mark) == read_ambiguous_cell(850) == 1234
