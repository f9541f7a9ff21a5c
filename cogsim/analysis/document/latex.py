"""LaTeX tables that fit the page width, with user text escaped."""

import re
from typing import NamedTuple
from unicodedata import normalize

import pandas as pd

from cogsim.analysis.document.tables import MAX_PRINTED_ROWS, detect_numeric_columns
from cogsim.analysis.document.template import render_latex_table
from cogsim.analysis.parts import Table

_LINES_PER_PAGE = 40
# In ems of the table's font: the text width of LaTeX's article class, the text width with one-inch
# margins, and the gap between columns.
_PAGE_EMS = 40
_WIDE_PAGE_EMS = 50
_GAP_EMS = 1.4
# Approximate widths. Digits and the other lowercase letters are about half an em.
_CHARACTER_WIDTHS_EMS = (
    dict.fromkeys("ABCDEFGHJKLNOPQRSTUVXYZw%&+<=>\N{MINUS SIGN}", 0.78)
    | dict.fromkeys("mMW", 0.95)
    | dict.fromkeys("Ifrst()-_", 0.4)
    | dict.fromkeys("ijl .,:;'[]", 0.3)
)
_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma "
    "sigma tau upsilon varphi chi psi omega"
)
_GREEK_CAPITALS = (
    "A B Gamma Delta E Z H Theta I K Lambda M N Xi O Pi P S Sigma T Upsilon Phi X Psi Omega"
)
_ESCAPES = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#{}"}
    | {
        chr(code): rf"$\{name}$" if len(name) > 1 else name
        for first, names in ((0x3B1, _GREEK), (0x391, _GREEK_CAPITALS))
        for code, name in enumerate(names.split(), first)
    }
    | {
        "_": r"\_\allowbreak{}",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row, these would be read as arguments of the line break before it.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "\n": " ",
        "\r": " ",
        "\N{NO-BREAK SPACE}": "~",
        "\N{MINUS SIGN}": "$-$",
        "\N{EN DASH}": "--",
        "\N{MULTIPLICATION SIGN}": r"$\times$",
        "\N{PLUS-MINUS SIGN}": r"$\pm$",
        "\N{LESS-THAN OR EQUAL TO}": r"$\leq$",
        "\N{GREATER-THAN OR EQUAL TO}": r"$\geq$",
        "\N{ALMOST EQUAL TO}": r"$\approx$",
        "\N{INFINITY}": r"$\infty$",
    }
)


class _ColumnWidth(NamedTuple):
    minimum_ems: float
    """The column's minimum width, in ems."""
    per_mille: int
    """The thousandths of the remaining line width that the column receives."""


def format_latex_table(table: Table, formatted_cells: pd.DataFrame, label: str) -> str:
    """Format `table` as a booktabs table, or as a longtable if it exceeds one page.

    `formatted_cells` comes from `format_table_cells`. The LaTeX label is "tab:" plus `label`.
    """
    caption = table.caption
    if len(formatted_cells) == MAX_PRINTED_ROWS < len(table.data):
        caption += f" These are the first {len(formatted_cells):,} of {len(table.data):,} rows."
    right_aligned = detect_numeric_columns(formatted_cells)
    widths = _compute_column_widths(formatted_cells, right_aligned)
    lines_per_row = 2 if widths else 1
    return render_latex_table(
        caption=_escape_latex(caption),
        label=label,
        headings=[_escape_latex(name) for name in formatted_cells.columns],
        rows=[[_escape_latex(text) for text in row] for row in formatted_cells.to_numpy().tolist()],
        right_aligned=right_aligned,
        widths=widths,
        use_longtable=len(formatted_cells) * lines_per_row > _LINES_PER_PAGE,
    )


def _compute_column_widths(
    formatted_cells: pd.DataFrame, right_aligned: list[bool]
) -> list[_ColumnWidth]:
    """Compute the column widths of a table that must wrap, or return [] if it fits the page.

    A column's minimum fits its longest word or, if possible, its numbers unbroken. TeX distributes
    the rest of the line, since the manuscript's width is not known here.
    """
    texts_by_column = [
        {_insert_nonbreaking_spaces(text) for text in (name, *formatted_cells[name])}
        for name in formatted_cells.columns
    ]
    if (
        sum(
            max(map(_estimate_text_width_ems, column_texts)) + _GAP_EMS
            for column_texts in texts_by_column
        )
        <= _PAGE_EMS
    ):
        return []
    minimum_widths = [
        max(
            _estimate_text_width_ems(word)
            for text in column_texts
            for word in re.split(r" |(?<=\D[-_])", text)
        )
        + 0.2
        for column_texts in texts_by_column
    ]
    # A heading may take two lines.
    preferred_widths = [
        max(
            [
                _estimate_text_width_ems(name) * 0.6,
                *map(_estimate_text_width_ems, set(formatted_cells[name])),
            ]
        )
        + 0.2
        for name in formatted_cells.columns
    ]
    unbroken_widths = [
        max(minimum, preferred) if is_right_aligned else minimum
        for minimum, preferred, is_right_aligned in zip(
            minimum_widths, preferred_widths, right_aligned, strict=True
        )
    ]
    if sum(unbroken_widths) + len(right_aligned) * _GAP_EMS / 2 <= _WIDE_PAGE_EMS:
        minimum_widths = unbroken_widths
    minimum_widths = [round(width, 1) for width in minimum_widths]
    extra_widths = [
        max(0.1, preferred - minimum)
        for minimum, preferred in zip(minimum_widths, preferred_widths, strict=True)
    ]
    return [
        _ColumnWidth(width, int(1000 * extra_width / sum(extra_widths)))
        for width, extra_width in zip(minimum_widths, extra_widths, strict=True)
    ]


def _estimate_text_width_ems(text: str) -> float:
    return sum(_CHARACTER_WIDTHS_EMS.get(character, 0.53) for character in text)


def _insert_nonbreaking_spaces(text: str) -> str:
    """Prevent line breaks inside "< .001" and "[0.4, 0.6]"."""
    return re.sub(r"(?<=[<>]) (?=[.\d])|(?<=\d,) (?=\S+\d\])", "\N{NO-BREAK SPACE}", text)


def _escape_latex(text: str) -> str:
    # pdfLaTeX reads an accented letter only as one character.
    # TeX would join two hyphens in a dash, and sets every straight quotation mark as a closing one.
    parts = re.split(r"(?<=-)(?=-)", _insert_nonbreaking_spaces(normalize("NFC", text)))
    text = "{}".join(part.translate(_ESCAPES) for part in parts)
    text = re.sub(r"""(?<![^\s(])['"]""", lambda mark: "`" if mark[0] == "'" else "``", text)
    return text.replace('"', "''")
