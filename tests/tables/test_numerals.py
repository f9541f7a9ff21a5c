"""Decimal marks and thousands separators are inferred, or an ambiguous one raises an error."""

import pandas as pd
import pytest

from cogsim import CogsimError, Task
from cogsim.tables import TableWarning

pytestmark = pytest.mark.filterwarnings("error")

TIMES = [1.125, 2.375, 1.625, 3.875] * 2
SURVEY = pd.DataFrame({"rt": TIMES, "picked": ["1,3", "2"] * 4, "kind": list("aaaabbbb")})


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_option_list_does_not_set_decimal_mark(tmp_path, suffix):
    path = tmp_path / f"survey{suffix}"
    (SURVEY.to_csv if suffix == ".csv" else SURVEY.to_excel)(path, index=False)
    with pytest.warns(TableWarning, match="read 'picked' as names"):
        task = Task.from_table(path, "kind")
    assert task.inputs[:, 0].tolist() == TIMES
    assert task.space.columns[1].levels == ("1,3", "2")


def test_workbook_numbers_ignore_declared_decimal_mark(tmp_path):
    SURVEY.to_excel(tmp_path / "survey.xlsx", index=False)
    task = Task.from_table(tmp_path / "survey.xlsx", "kind", decimal=",")
    assert task.inputs[:2].tolist() == [[1.125, 1.3], [2.375, 2]]


def test_workbook_numbers_do_not_disambiguate_text_cells(tmp_path):
    SURVEY.assign(picked=[640, "1.310"] * 4).to_excel(tmp_path / "survey.xlsx", index=False)
    with pytest.raises(CogsimError, match=r"'picked': '1\.310' may have decimals"):
        Task.from_table(tmp_path / "survey.xlsx", "kind")


def test_ambiguous_list_or_number_raises(table_reader):
    with pytest.raises(CogsimError, match="'1,3' may be a number or a list"):
        table_reader(SURVEY.drop(columns="rt").to_csv(sep="\t"))


@pytest.mark.parametrize(
    "text",
    [
        "rt;kind\n640;a\n1.310;b\n",
        "rt\tkind\n640\ta\n1.310\tb\n",
        "rt;kind\n2.640;a\n1.310;b\n",
        "rt;picked;kind\n2.640;1,2;a\n1.310;3;b\n",
        "rt\tsize\tkind\n2.640\t1,5\ta\n1.310\t3\tb\n",
    ],
)
def test_ambiguous_decimal_mark_raises(table_reader, text):
    with pytest.raises(CogsimError, match=r"'rt': .*give `decimal`"):
        table_reader(text)
    assert table_reader(text, decimal=",").inputs[1, 0] == 1310
    assert table_reader(text, decimal=".", columns="rt").inputs[1, 0] == 1.31


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x;y;kind\n1.310;0,25;a\n640;3;b\n", 1310),
        ("x;y;kind\n1.310;0.25;a\n2.640;3;b\n", 1.31),
        ("x;kind\n1,310;a\n2,640;b\n", 1.31),
        ("x\tkind\n1.310\ta\n2.640\tb\n", 1.31),
        ("x,kind\n51%,a\n7.5 %,b\n", 51),
        ('x,kind\n"$1,200.50",a\n$3,b\n', 1200.5),
        ("x;kind\n-2,50 €;a\n3 €;b\n", -2.5),
    ],
)
def test_unambiguous_number_format_is_parsed(table_reader, text, expected):
    assert table_reader(text).inputs[0, 0] == expected
