"""Compare the values of cells with each other, and with values that a user typed."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from math import isfinite
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from cogsim.core.errors import build_unknown_name_error
from cogsim.tables.keywords import convert_to_list
from cogsim.tables.levels import normalize_text
from cogsim.tables.table import ColumnCells, RawTable
from cogsim.tables.trials.options import RowFilter

_MAX_CASE_SENSITIVE_LENGTH = 2
"""As in `parse_levels`, letter case distinguishes A from a, but not Robin from robin."""


class TextFactor(NamedTuple):
    """A column in which equal values have equal codes. An empty cell has the text ""."""

    codes: np.ndarray
    texts: list[str]

    @property
    def is_blank(self) -> np.ndarray:
        """A mask of the rows whose cell is empty."""
        return self.match_texts([""])

    def get_text(self, row_index: Any) -> str:
        return self.texts[self.codes[row_index]]

    def list_distinct_texts(self, row_selector: np.ndarray) -> list[str]:
        """Return the distinct texts of the rows that `row_selector`, a mask or indices, selects."""
        return [self.texts[code] for code in np.unique(self.codes[row_selector])]

    def match_texts(self, texts: Collection[str]) -> np.ndarray:
        """Return a mask of the rows whose text is in `texts`."""
        return np.array([text in texts for text in self.texts], bool)[self.codes]


def format_cell_value(value: Any) -> str:
    """Return a cell or a typed value as text, in which 1 and 1.0 are the same."""
    if isinstance(value, Real) and not isinstance(value, Integral):
        return "" if value != value else f"{float(value):.15g}"
    return "" if value is None else normalize_text(str(value))


def factorize_cells(cells: ColumnCells) -> TextFactor:
    """Convert `cells` to text with `format_cell_value`, and merge equal texts."""
    values, codes = cells.values, cells.codes
    if not cells.has_text:
        values, inverse = np.unique(values, return_inverse=True)
        codes = inverse[codes]
    return factorize_texts(map(format_cell_value, values.tolist()), codes)


def factorize_texts(texts: Iterable[str], codes: np.ndarray) -> TextFactor:
    """Return the factor whose row i holds text number `codes[i]`. Equal texts are merged."""
    indices: dict[str, int] = {}
    merged_codes = np.array([indices.setdefault(text, len(indices)) for text in texts], np.intp)
    return TextFactor(merged_codes[codes], list(indices))


def combine_codes(code_arrays: Iterable[np.ndarray], row_count: int) -> np.ndarray:
    """Return a code from 0 for each distinct combination of the non-negative `code_arrays`."""
    combined = np.zeros(row_count, np.int64)
    for codes in code_arrays:
        combined = np.unique(combined * (codes.max() + 1) + codes, return_inverse=True)[1]
    return combined


def get_match_key(text: str) -> str | float:
    """Return a key that ignores letter case and the spelling of a number."""
    with suppress(ValueError):
        if "_" not in text and isfinite(number := float(text)):
            return number
    return unicodedata.normalize("NFKC", text).casefold()


def find_matching_index(value: Any, candidates: Sequence[str]) -> int | None:
    """Return the index of the one candidate that is equivalent to `value`, or None.

    An exact match takes precedence over one by `get_match_key`.
    """
    text = format_cell_value(value)
    if text in candidates:
        return candidates.index(text)
    key = get_match_key(text)
    matches = [index for index, other in enumerate(candidates) if get_match_key(other) == key]
    return matches[0] if len(matches) == 1 else None


def find_equivalent_spellings(value: Any, texts: Sequence[str]) -> list[str]:
    """Return the `texts` that equal `value` apart from letter case or number format."""
    text = format_cell_value(value)
    key = get_match_key(text)
    if isinstance(key, str) and len(text) <= _MAX_CASE_SENSITIVE_LENGTH and text in texts:
        return [text]
    return [other for other in texts if get_match_key(other) == key]


def evaluate_row_filter(table: RawTable, keyword: str, row_filter: RowFilter | None) -> np.ndarray:
    """Return a mask of the rows that pass `row_filter`. A value that no row has is an error."""
    mask = np.ones(len(table.row_labels), bool)
    for name, values in (row_filter or {}).items():
        [column_index] = table.find_columns([name])
        table.validate_column_readable(column_index)
        factor, selected_texts = factorize_cells(table.cells[column_index]), set()
        for value in [None] if values is None else convert_to_list(values):
            if not (spellings := find_equivalent_spellings(value, factor.texts)):
                error = build_unknown_name_error(
                    "value", value, (text[:40] for text in factor.texts if text)
                )
                raise table.build_error(f"`{keyword}`: {error}", column_index)
            selected_texts.update(spellings)
        mask &= factor.match_texts(selected_texts)
    if not mask.any():
        raise table.build_error(f"no row passes `{keyword}`")
    return mask


def get_natural_sort_key(text: str) -> list[Any]:
    """Return a key that sorts "p2" before "p10"."""
    parts = re.split(r"(\d+)", text.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
