"""Read the cells of a workbook's sheet."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

import numpy as np

from cogsim.core.errors import CogsimError, find_name_index
from cogsim.tables.header import (
    HEAD_ROW_COUNT,
    NumberedRow,
    count_filled_cells,
    find_header,
    find_header_with_name,
    transpose_rows,
)
from cogsim.tables.table import RawTable, validate_table_size

_UNCACHED_FORMULA = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
"""A cell of an xlsx sheet that has a formula and no value. Type "str" marks a computed ""."""

_CellError = tuple[int, int, str]
"""A row number from 1, a column index from 0 in the sheet, and the cause."""


def read_workbook(path: Path, expected_names: Sequence[str], sheet_name: str | None) -> RawTable:
    """Return the table on `sheet_name`, or on the one sheet that has one of `expected_names`."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    has_merged_ranges = path.suffix.lower() != ".ods"  # calamine cannot list them in ODS.
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            names = workbook.sheet_names
            visible_names = [
                sheet.name
                for sheet in workbook.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible
            ]
            if sheet_name is not None:
                visible_names = names = [
                    names[find_name_index(f"sheet of {path}:", sheet_name, names)]
                ]
            sheets = {
                name: workbook.get_sheet_by_name(name, load_merged_cells=has_merged_ranges)
                for name in names
            }
    except CalamineError as error:
        raise CogsimError(f"{path}: damaged, or not a workbook ({error})") from None
    sheet = sheets[_select_sheet(path, sheets, visible_names, expected_names)]
    source_name = str(path)
    header_index, header = find_header(
        source_name, list(islice(_iterate_rows(sheet), HEAD_ROW_COUNT)), expected_names
    )
    validate_table_size(
        source_name, sheet.height - header_index - 1, count_filled_cells(header) - 1
    )
    body = transpose_rows(
        source_name, islice(_iterate_rows(sheet), header_index + 1, None), len(header)
    )
    table = RawTable(source_name, header, *body, separator="")
    cell_errors = list(_find_merged_cells(sheet, table)) if has_merged_ranges else []
    if path.suffix.lower() in (".xlsx", ".xlsm") and _has_empty_cells(table):
        cell_errors += _find_uncached_formulas(path, sheet.name)
    return _attach_read_errors(
        table, cell_errors, first_column_index=sheet.start[1] if sheet.start else 0
    )


def _iterate_rows(sheet: Any) -> Iterator[NumberedRow]:
    for row_number, cells in enumerate(sheet.iter_rows() if sheet.height else (), 1):
        if any(str(cell).strip() for cell in cells):
            yield row_number, cells


def _select_sheet(
    path: Path, sheets: dict[str, Any], visible_names: list[str], expected_names: Sequence[str]
) -> str:
    head_rows = {
        name: list(islice(_iterate_rows(sheet), HEAD_ROW_COUNT)) for name, sheet in sheets.items()
    }
    for column_name in expected_names:
        matches = [
            name
            for name in sheets
            if find_header_with_name(head_rows[name], column_name) is not None
        ]
        visible_matches = [name for name in matches if name in visible_names]
        if len(visible_matches) > 1:
            raise CogsimError(
                f"{path}: sheets {visible_matches} all have a column {column_name!r}; give `sheet` "
                "to read one, or copy their rows into one sheet to read them all"
            )
        if visible_matches:
            return visible_matches[0]
        if matches:
            raise CogsimError(
                f"{path}: the hidden sheet {matches[0]!r} has a column {column_name!r}, but no "
                f"visible sheet does ({', '.join(map(repr, visible_names))}); check the label, or "
                "give `sheet`"
            )
    return max(visible_names or sheets, key=lambda name: sheets[name].height)


def _has_empty_cells(table: RawTable) -> bool:
    return any(cells.match_text("").any() for cells in table.cells)


def _find_merged_cells(sheet: Any, table: RawTable) -> Iterator[_CellError]:
    """Yield the cells that a merged range hides in rows of data. A merged footnote has none."""
    cause = "is part of a merged cell, so it holds no value; unmerge the cells and fill in each"
    first_column = sheet.start[1]
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        start, stop = np.searchsorted(table.row_labels, [top + 1, bottom + 2])
        if start == stop or table.row_labels[start] != top + 1 or not left - first_column >= 0:
            continue
        if left - first_column >= len(table.cells) or table.cells[left - first_column][start] == "":
            continue
        if stop - start > 1:
            yield from (
                (table.row_labels[start + 1], column_index, cause)
                for column_index in range(left, right + 1)
            )
        elif count_filled_cells([cells[start] for cells in table.cells]) > 1:
            yield from (
                (top + 1, column_index, cause) for column_index in range(left + 1, right + 1)
            )


def _find_uncached_formulas(path: Path, sheet_name: str) -> list[_CellError]:
    """Return the formulas that a script wrote and no spreadsheet has computed."""
    try:
        with ZipFile(path) as archive:
            workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            [sheet] = [node for node in workbook.iter() if _is_sheet_element(node, sheet_name)]
            [link_id] = [value for key, value in sheet.attrib.items() if key.endswith("}id")]
            [target] = [link.attrib["Target"] for link in links if link.get("Id") == link_id]
            content = archive.read(posixpath.join("xl", target).lstrip("/"))
    except BadZipFile, KeyError, ValueError, ElementTree.ParseError:
        return []  # calamine read the sheet, so this is an unusual layout and not damage.
    cause = (
        "is a formula with no cached value; open the workbook in a spreadsheet program and save it"
    )
    return [
        (int(row), _parse_column_letters(letters), cause)
        for letters, row in _UNCACHED_FORMULA.findall(content)
    ]


def _is_sheet_element(node: ElementTree.Element, sheet_name: str) -> bool:
    return node.tag.endswith("}sheet") and node.get("name") == sheet_name


def _parse_column_letters(letters: bytes) -> int:
    """Return the index from 0 of a column such as b"AB"."""
    digits = (letter - ord("A") + 1 for letter in reversed(letters))
    return sum(digit * 26**power for power, digit in enumerate(digits)) - 1


def _attach_read_errors(
    table: RawTable, cell_errors: list[_CellError], first_column_index: int
) -> RawTable:
    row_indices = {row_number: index for index, row_number in enumerate(table.row_labels.tolist())}
    read_errors: dict[int, str] = {}
    for row_number, sheet_column, cause in sorted(cell_errors):
        column_index = sheet_column - first_column_index
        if (
            row_number in row_indices
            and 0 <= column_index < len(table.column_names)
            and column_index not in read_errors
        ):
            read_errors[column_index] = str(
                table.build_error(cause, column_index, row_indices[row_number])
            )
    return replace(table, read_errors=read_errors)
