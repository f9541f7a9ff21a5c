"""Parsing of numeric columns with either decimal mark, digit grouping and unit symbols."""

import re
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.tables.declarations import ColumnDeclarations
from cogsim.tables.precision import MAX_DISCRETE_VALUES
from cogsim.tables.table import RawTable

EMPTY_TEXTS = frozenset(
    ["", "#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!"]
)
"""The empty cell and spreadsheet formula errors. These are always missing values."""
MISSING_MARKERS = frozenset(
    ["NA", "N/A", "n/a", "NULL", "null", "<NA>", "?", ".", "-", "--", "\u2013"]
    + [sign + nan for sign in ("", "-", "+") for nan in ("NaN", "nan", "NAN", "nan(ind)")]
)
"""Missing values in a numeric column. In a categorical column they may be levels."""

_GROUP_SEPARATORS = "'\u2019 \u00a0\u202f"
_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"[-+\u2212]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group}{_GROUP_SEPARATORS}]\d{{3}})+)"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_FLOAT_TRANSLATIONS = {
    mark: str.maketrans(f"{mark}\u2212", ".-", group + _GROUP_SEPARATORS)
    for mark, group in (".,", ",.")
}
_UNIT = re.compile(r"\s*([%$€£¥])\s*")
_AMBIGUOUS_NUMBER = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
"""1,234 and 1.234 are numbers under either decimal mark."""
_OPTION_LIST = re.compile(r"[1-9]\d?(,[1-9]\d?)*")
"""1,2 may be two options of a questionnaire."""


def is_number(cell: Any) -> bool:
    """Return whether `cell` is a number under either decimal mark, such as "1.250,5" or "51%"."""
    text = _UNIT.sub("", str(cell).strip())
    return any(pattern.fullmatch(text) for pattern in _NUMBER_PATTERNS.values())


def has_unambiguous_decimal_point(cell: str) -> bool:
    """Return whether `cell` is a plain decimal whose point cannot be a thousands separator."""
    return bool(re.fullmatch(r"-?\d*\.\d+", cell)) and not _AMBIGUOUS_NUMBER.fullmatch(cell)


class NumberParser:
    """A parser for the numeric columns of one table, which share evidence on the decimal mark."""

    def __init__(self, table: RawTable, declarations: ColumnDeclarations) -> None:
        self.table, self.declarations = table, declarations
        self._missing_texts = EMPTY_TEXTS | MISSING_MARKERS | declarations.missing_texts

    def parse_column(self, column_index: int) -> np.ndarray | None:
        """Return each row's number (NaN if missing), or None if the column is not numeric."""
        self.table.validate_column_readable(column_index)
        cells = self.table.cells[column_index]
        if cells.values.dtype == bool:
            return None
        if cells.has_text:
            values = cells.values.tolist()
            is_text = np.array([isinstance(value, str) for value in values])
            text_mask = is_text & ~np.array([value in self._missing_texts for value in values])
            parsed = self._parse_text_values(column_index, text_mask, ~is_text)
            if parsed is None:
                return None
            numbers = np.full(len(values), np.nan)
            numbers[text_mask], numbers[~is_text] = parsed, cells.values[~is_text]
        else:
            numbers = cells.values.astype(float)
        numbers = numbers[cells.codes]
        numbers[np.isin(numbers, self.declarations.missing_numbers)] = np.nan
        if (is_too_large := np.abs(numbers) > 1e150).any():
            row_index = is_too_large.argmax()
            raise self.table.build_error(
                f"the value is {cells[row_index]}, which is too large", column_index, row_index
            )
        return numbers

    def _parse_text_values(
        self, column_index: int, text_mask: np.ndarray, numeric_mask: np.ndarray
    ) -> np.ndarray | None:
        """Parse the distinct values in `text_mask`, or return None if the column is not numeric.

        `numeric_mask` marks the distinct values that are already numbers.
        """
        cells = self.table.cells[column_index]
        texts = cells.values[text_mask].tolist()
        # The built-in float parser is much faster, but also accepts 1_2, inf and nan.
        other_characters = "".join(texts).encode().strip(b"0123456789.+-eE")
        if self.declarations.decimal != "," and not other_characters:
            with suppress(ValueError):
                numbers = np.array(texts, float)
                if self._resolve_decimal_mark(column_index, texts, ".") == ".":
                    return numbers
        texts = _strip_common_unit(texts)
        is_parsable = {
            mark: np.array([bool(_NUMBER_PATTERNS[mark].fullmatch(text)) for text in texts], bool)
            for mark in self.declarations.decimal or _NUMBER_PATTERNS
        }
        mark = max(is_parsable, key=lambda mark: is_parsable[mark].sum())
        if self._detect_option_lists(column_index, texts):
            return None
        if is_parsable[mark].all():
            mark = self._resolve_decimal_mark(column_index, texts, mark)
            numbers = np.array([text.translate(_FLOAT_TRANSLATIONS[mark]) for text in texts], float)
            self._validate_thousands_grouping(column_index, texts, numbers, mark)
            return numbers
        is_invalid = np.zeros_like(text_mask)
        is_invalid[text_mask] = ~is_parsable[mark]
        is_valid = (text_mask | numeric_mask) & ~is_invalid
        if is_valid[cells.codes].sum() < is_invalid[cells.codes].sum():
            return None
        row_index = is_invalid[cells.codes].argmax()
        cause = (
            f"{cells[row_index][:40]!r} is not a number; correct it, declare it `missing`, list "
            "the column in `categorical`, or leave the column out"
        )
        raise self.table.build_error(cause, column_index, row_index)

    def _resolve_decimal_mark(
        self, column_index: int, texts: list[str], candidate_mark: str
    ) -> str:
        """Return the column's decimal mark. All `texts` must parse under `candidate_mark`."""
        texts_with_mark = (text for text in texts if "." in text or "," in text)
        first_text = next(texts_with_mark, None)
        if self.declarations.decimal or first_text is None:
            return candidate_mark
        if not (
            _AMBIGUOUS_NUMBER.fullmatch(first_text)
            and all(map(_AMBIGUOUS_NUMBER.fullmatch, texts_with_mark))
        ):
            return candidate_mark
        if len(self._unambiguous_decimal_marks) == 1:
            return next(iter(self._unambiguous_decimal_marks))
        default_mark = "," if self.table.separator == ";" else "."
        # A value such as 850 beside 1.250 suggests a thousands separator.
        cells = self.table.cells[column_index]
        has_three_digit_value = any(
            re.fullmatch(r"-?\d{3}(\.0)?", str(value)) for value in cells.values
        )
        # Only a semicolon or a comma as the field separator implies a decimal mark.
        is_mark_implied = self.table.separator in (",", ";")
        has_comma_elsewhere = not is_mark_implied and self._has_numeric_column_with_mark(",")
        if default_mark in first_text and not has_three_digit_value and not has_comma_elsewhere:
            return default_mark
        raise self._build_ambiguous_number_error(
            column_index, first_text, "give `decimal` ('.' or ',')"
        )

    def _validate_thousands_grouping(
        self, column_index: int, texts: list[str], numbers: np.ndarray, decimal_mark: str
    ) -> None:
        """Raise `CogsimError` for 1.234 among numbers such as 0,5: its mark may be mistyped."""
        large_texts = [texts[index] for index in np.flatnonzero(np.abs(numbers) >= 100)]
        if (
            self.declarations.decimal
            or not large_texts
            or not any(decimal_mark in text for text in texts)
        ):
            return
        if all(
            _AMBIGUOUS_NUMBER.fullmatch(text) and decimal_mark not in text for text in large_texts
        ):
            remedy = f"correct its decimal mark, or confirm that `decimal` is {decimal_mark!r}"
            raise self._build_ambiguous_number_error(column_index, large_texts[0], remedy)

    def _build_ambiguous_number_error(
        self, column_index: int, text: str, remedy: str
    ) -> CogsimError:
        cells = self.table.cells[column_index]
        row_index = cells.find_first_row(
            next(value for value in cells.values if text in str(value))
        )
        cause = f"{text!r} may have decimals or grouped thousands; {remedy}"
        return self.table.build_error(cause, column_index, row_index)

    def _detect_option_lists(self, column_index: int, texts: list[str]) -> bool:
        """Return whether `texts` such as "1,2" are lists of options, and add a notice if they are.

        They are lists in a table that uses decimal points. Raise `CogsimError` if it is ambiguous.
        """
        if self.declarations.decimal == "," or not _is_option_list_candidate(texts):
            return False
        example = next(text for text in texts if "," in text)
        if self.declarations.decimal is None and all(map(is_number, texts)):
            if "," in self._unambiguous_decimal_marks:
                return False
            if not self._has_numeric_column_with_mark("."):
                has_single_option = any("," not in text for text in texts)
                if self.table.separator == ";" or not (
                    has_single_option or self.table.separator == ","
                ):
                    return False
                cause = f"{example!r} may be a number or a list; give `decimal` (',' or '.')"
                raise self.table.build_error(cause, column_index)
        self.table.notices.append(
            f"read {self.table.column_names[column_index]!r} as names, since {example!r} looks "
            "like a list; if that is a decimal comma, give `decimal`"
        )
        return True

    def _has_numeric_column_with_mark(self, decimal_mark: str) -> bool:
        """Return whether any numeric column contains `decimal_mark`. A float counts as a point."""
        numbers = (value for sample in self._numeric_column_samples for value in sample)
        return any(decimal_mark in (n if isinstance(n, str) else f"{n:.15g}") for n in numbers)

    @cached_property
    def _numeric_column_samples(self) -> list[list[Any]]:
        """The first distinct values of each numeric column."""
        samples = (
            [
                value
                for value in cells.values[:200].tolist()
                if str(value) not in self._missing_texts
            ]
            for cells in self.table.cells
        )
        return [sample for sample in samples if all(map(is_number, sample))]

    @cached_property
    def _unambiguous_decimal_marks(self) -> set[str]:
        """The decimal marks of the columns that parse under exactly one mark."""
        marks = set()
        for sample in self._numeric_column_samples:
            # A float is evidence of a decimal mark only if it was parsed from a text file.
            text_values = [
                value for value in sample if self.table.separator or isinstance(value, str)
            ]
            texts = _strip_common_unit(list(map(str, text_values)))
            matching_marks = [
                mark
                for mark in _NUMBER_PATTERNS
                if all(map(_NUMBER_PATTERNS[mark].fullmatch, texts))
            ]
            if len(matching_marks) == 1 and not _is_option_list_candidate(texts):
                marks.add(matching_marks[0])
        return marks


def _is_option_list_candidate(texts: list[str]) -> bool:
    if not any("," in text for text in texts) or not all(map(_OPTION_LIST.fullmatch, texts)):
        return False
    return len(texts) <= MAX_DISCRETE_VALUES or sum(text.count(",") > 1 for text in texts) > 1


def _strip_common_unit(texts: list[str]) -> list[str]:
    """Remove a percent or currency sign from `texts`, if every number has the same one."""
    unit = next(filter(None, map(_UNIT.search, texts)), None)
    numbers = (text for text in texts if text != "0" and is_number(text))
    if unit is None or any(unit[1] not in text for text in numbers):
        return texts
    return [_UNIT.sub("", text) for text in texts]
