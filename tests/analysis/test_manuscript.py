"""LaTeX tables and the grid of verdicts."""

import re

import pandas as pd
import pytest

from cogsim.analysis import Table, plot_verdicts
from cogsim.analysis.document.latex import format_latex_table
from cogsim.analysis.document.tables import format_table_cells
from cogsim.analysis.stats.verdicts import BOTH_IMPAIRED, NEITHER_IMPAIRED


def format_columns_as_latex(**columns):
    table = Table("t", "A caption.", pd.DataFrame(columns))
    return format_latex_table(table, format_table_cells(table), "t")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("\u03b1 ≥ Ω", r"$\alpha$ $\geq$ $\Omega$"),
        ("at 'early', \"sham's\"", "at `early', ``sham's''"),
        ("a--b", "a-{}-b"),
        ("0.5 [0.4, 0.6]", "0.5 {[}0.4,~0.6{]}"),
    ],
)
def test_latex_preserves_special_characters(name, expected):
    assert expected + r" \\" in format_columns_as_latex(name=[name])


def test_only_wide_table_distributes_line_width():
    assert r"\begin{tabular}{lr}" in format_columns_as_latex(name=["xor"], score=[0.5])
    wide = format_columns_as_latex(name=["a few words " * 20], score=[0.5])
    width_per_mille = [int(match) for match in re.findall(r"\\spare\*(\d+)/1000", wide)]
    assert len(width_per_mille) == 2
    assert width_per_mille[0] > 900
    assert sum(width_per_mille) <= 1000


def test_truncated_table_caption_states_row_counts():
    assert "the first 1,200 of 1,201 rows" in format_columns_as_latex(n=range(1201))
    assert "the first" not in format_columns_as_latex(n=range(1200))


def get_verdict_tile_texts(**severities):
    rows = [
        {
            "lesion": name,
            "severity": severity,
            "verdict": BOTH_IMPAIRED if severity == 1 else NEITHER_IMPAIRED,
        }
        for name, lesion_severities in severities.items()
        for severity in lesion_severities
    ]
    return [text.get_text() for text in plot_verdicts(pd.DataFrame(rows)).texts]


def test_verdict_grid_has_no_gaps_when_severities_differ():
    assert get_verdict_tile_texts(cut=[1, 0.5], gain=[0.97, 1]) == [
        "N (0.5)",
        "B (1)",
        "N (0.97)",
        "B (1)",
    ]
    severities = [step / 20 for step in range(1, 11)]
    assert get_verdict_tile_texts(cut=severities, gain=[1]) == ["N"] * 10 + [
        "\N{MIDDLE DOT}"
    ] * 11 + ["B"]
