"""Parsing of a categorical column into levels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from cogsim.core.errors import CogsimError, find_name_index
from cogsim.tables.declarations import ColumnDeclarations
from cogsim.tables.numerals import EMPTY_TEXTS, MISSING_MARKERS, is_number
from cogsim.tables.table import ParsedVariable, RawTable

MAX_INCOMPLETE_FRACTION = 0.1
"""The maximum fraction of a table's rows that may be dropped for missing cells."""

_BOOLEAN_SPELLINGS = (
    {"y": "yes", "yes": "yes", "n": "no", "no": "no"},
    {"t": "true", "true": "true", "f": "false", "false": "false"},
)
_INTEGER = re.compile(r"(0|-?[1-9]\d{0,17})([.,]0{1,2})?")


def parse_levels(
    table: RawTable, column_index: int, declarations: ColumnDeclarations
) -> ParsedVariable:
    """Parse a column as its declared levels, or else as its sorted distinct values."""
    table.validate_column_readable(column_index)
    cells = table.cells[column_index]
    values, codes = cells.values, cells.codes
    if not cells.has_text:
        values, inverse = np.unique(values, return_inverse=True)
        codes = inverse[codes]
    value_counts: Counter[Any] = Counter()
    for value, count in zip(values.tolist(), np.bincount(codes).tolist(), strict=True):
        if not _is_missing(value, declarations):
            value_counts[value] += count
    if column_index in declarations.levels:
        levels = declarations.levels[column_index]
        level_by_value = _map_to_declared_levels(table, column_index, value_counts, levels)
    else:
        for marker in _select_missing_markers(table, column_index, value_counts):
            del value_counts[marker]
        level_by_value = _infer_level_mapping(table, column_index, value_counts)
        levels = tuple(sorted(set(level_by_value.values()), key=get_level_sort_key))
    index_by_level = {level: index for index, level in enumerate(levels)}
    indices = [
        index_by_level[level_by_value[value]] if value in level_by_value else np.nan
        for value in values.tolist()
    ]
    return ParsedVariable(
        column_index, table.column_names[column_index], np.array(indices, float)[codes], levels
    )


def normalize_text(text: str) -> str:
    """Return `text` in Unicode form NFC, with each run of whitespace replaced by one space."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def get_level_sort_key(level: Any) -> Any:
    """Return the key that sorts numbers by value, and names alphabetically."""
    return (level.casefold(), level) if isinstance(level, str) else level


def _try_parse_float(value: Any) -> float | None:
    with suppress(ValueError):
        return float(value)
    return None


def _is_missing(value: Any, declarations: ColumnDeclarations) -> bool:
    if value != value or value in EMPTY_TEXTS or value in declarations.missing_texts:
        return True
    return (
        bool(declarations.missing_numbers)
        and _try_parse_float(value) in declarations.missing_numbers
    )


def _select_missing_markers(
    table: RawTable, column_index: int, value_counts: Counter[Any]
) -> list[str]:
    """Return the markers such as "NA" that mean missing. One frequent among names is a level."""
    markers = [value for value in value_counts if value in MISSING_MARKERS]
    if "-" in markers and "+" in value_counts:
        markers.remove("-")
    other_values = [value for value in value_counts if value not in markers]
    if not markers or all(map(is_number, other_values)) or _match_boolean_spellings(other_values):
        return markers
    frequent_markers = [
        marker
        for marker in markers
        if value_counts[marker] > MAX_INCOMPLETE_FRACTION * len(table.row_labels)
    ]
    table.notices.extend(
        f"read {marker!r} as a name in {table.column_names[column_index]!r}, where "
        f"{value_counts[marker]:,} rows have it; declare it `missing`, or one of the `levels`"
        for marker in frequent_markers
    )
    return [marker for marker in markers if marker not in frequent_markers]


def _match_boolean_spellings(values: Iterable[Any]) -> dict[str, str]:
    """Map each spelling to yes/no or true/false if `values` are such a pair, or else return {}."""
    spellings = {str(value).casefold() for value in values}
    for word_by_spelling in _BOOLEAN_SPELLINGS:
        if (
            spellings <= set(word_by_spelling)
            and len({word_by_spelling[spelling] for spelling in spellings}) == 2
        ):
            return word_by_spelling
    return {}


def _infer_level_mapping(
    table: RawTable, column_index: int, value_counts: Counter[Any]
) -> dict[Any, Any]:
    """Map each cell value to its level. Variant spellings map to the most frequent one."""
    if not any(isinstance(value, str) for value in value_counts):
        are_integers = all(not isinstance(value, bool) and value % 1 == 0 for value in value_counts)
        is_boolean = table.cells[column_index].values.dtype == bool
        level_type = int if are_integers else bool if is_boolean else float
        return {value: level_type(value) for value in value_counts}
    texts = {value: value if isinstance(value, str) else f"{value:.15g}" for value in value_counts}
    if table.separator is not None and all(map(_INTEGER.fullmatch, texts.values())):
        return {value: int(re.split("[.,]", text)[0]) for value, text in texts.items()}
    boolean_words = _match_boolean_spellings(value_counts)
    has_full_words = bool(boolean_words) and any(len(text) > 1 for text in texts.values())
    level_by_value: dict[Any, str] = {}
    preferred_spellings: dict[str, str] = {}
    for value, _ in value_counts.most_common():
        key = name = normalize_text(texts[value])
        if boolean_words:
            key = boolean_words[name.casefold()]
        elif len(name) > 2 and name in (name.lower(), name.upper(), name.capitalize()):
            # Letter case distinguishes A from a and AA from Aa, but not Robin from robin.
            key = unicodedata.normalize("NFKC", name).casefold()
        level_by_value[value] = preferred_spellings.setdefault(key, name)
        if level_by_value[value] != name and not has_full_words:
            table.notices.append(
                f"read {name!r} as {level_by_value[value]!r} in "
                f"{table.column_names[column_index]!r}; to keep them apart, declare the `levels`"
            )
    return level_by_value


def _map_to_declared_levels(
    table: RawTable, column_index: int, values: Iterable[Any], levels: tuple[Any, ...]
) -> dict[Any, Any]:
    """Map each of `values` to one of `levels`. An undeclared missing marker is omitted."""
    level_by_number = {
        number: level for level in levels if (number := _try_parse_float(level)) is not None
    }
    level_by_value, spellings = {}, [normalize_text(str(level)) for level in levels]
    for value in values:
        try:
            level_by_value[value] = levels[
                find_name_index("level", normalize_text(str(value)), spellings)
            ]
        except CogsimError as error:
            if (number := _try_parse_float(str(value).replace(",", "."))) in level_by_number:
                level_by_value[value] = level_by_number[number]
            elif value not in MISSING_MARKERS:
                row_index = table.cells[column_index].find_first_row(value)
                raise table.build_error(str(error), column_index, row_index) from None
    return level_by_value
