"""Load a DataFrame, a file, a directory or a list of files as one table."""

import codecs
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.tables import checks
from cogsim.tables.arrays import convert_to_table
from cogsim.tables.files import (
    JSON_SUFFIXES,
    WORKBOOK_SUFFIXES,
    get_format_suffix,
    read_column_names,
    read_table_file,
    remove_gzip_suffix,
)
from cogsim.tables.keywords import convert_to_list
from cogsim.tables.summary import format_truncated_list
from cogsim.tables.table import ColumnCells, RawTable, validate_table_size
from cogsim.tables.trials.options import TrialOptions
from cogsim.tables.trials.values import get_natural_sort_key

SOURCE_FILE, SOURCE_ROW = "source_file", "source_row"
"""The columns that loading adds: each row's file, and its number in that file."""
SOURCE_PREFIX = "source_"
"""The prefix of a user's column whose name is reserved."""

_DATA_SUFFIXES = (".csv", ".tsv", *JSON_SUFFIXES, *WORKBOOK_SUFFIXES)
_TEXT_SUFFIXES = (".txt", ".dat")
"""In a directory, these are data only if they have the needed columns, since many are notes."""


def load_trial_files(source: Any, options: TrialOptions, notes: list[str]) -> RawTable:
    """Return the rows of `source`, with the columns `SOURCE_FILE` and `SOURCE_ROW` added.

    `notes` receives a sentence on any data file that a directory holds and that is not read.
    """
    if hasattr(source, "columns"):
        return _add_origin_columns(convert_to_table(source, "the table"), "")
    paths = _list_trial_files(source, options, notes)
    root = Path(os.path.commonpath([path.absolute().parent for path in paths]))
    file_names = [path.absolute().relative_to(root).as_posix() for path in paths]
    name = str(source) if _is_path(source) else f"the {len(paths):,} files"
    tables, row_count = [], 0
    for path, file_name in zip(paths, file_names, strict=True):
        tables.append(_read_trial_file(path, file_name, options))
        row_count += len(tables[-1].row_labels)
        validate_table_size(name, row_count, len(tables[-1].column_names) - 3)
    return tables[0] if len(tables) == 1 else _concatenate_tables(name, tables, file_names)


def get_dataset_name(source: Any) -> str:
    """Return the stem of the file or the name of the directory, or "trials" if there is neither."""
    if hasattr(source, "columns"):
        return "trials"
    paths = [Path(os.path.abspath(path)) for path in _convert_to_paths(source)]  # noqa: PTH100
    common = Path(os.path.commonpath(paths))
    return (common.name if common.is_dir() else remove_gzip_suffix(common).stem) or "trials"


def add_source_prefix(name: str, reserved_names: Iterable[str]) -> str:
    """Return `name`, with `SOURCE_PREFIX` repeated until it is not one of `reserved_names`."""
    reserved_names = set(reserved_names)
    while name in reserved_names:
        name = SOURCE_PREFIX + name
    return name


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _convert_to_paths(source: Any) -> list[Path]:
    items = list(source) if isinstance(source, list | tuple) else [source]
    if not items:
        raise CogsimError("table: the list of files is empty")
    for item in items:
        if not _is_path(item):
            raise CogsimError(
                "table: expected a path, a list of paths or one DataFrame, but found an item of "
                f"type {type(item).__name__}"
            )
    return [Path(item).expanduser() for item in items]


def _list_trial_files(source: Any, options: TrialOptions, notes: list[str]) -> list[Path]:
    paths = []
    for path in _convert_to_paths(source):
        paths += _list_directory_data_files(path, options, notes) if path.is_dir() else [path]
    for path, count in Counter(path.resolve() for path in paths).items():
        if count > 1:
            raise CogsimError(f"{path}: is listed {count} times; list each file once")
    return paths


def _list_directory_data_files(
    directory: Path, options: TrialOptions, notes: list[str]
) -> list[Path]:
    """Return the data files directly in `directory`, or if it has none, in its subdirectories."""
    stimuli_path = Path(options.stimuli).expanduser().resolve() if _is_path(options.stimuli) else 0
    files = [
        path
        for path in directory.rglob("*")
        if not any(part.startswith((".", "~$")) for part in path.relative_to(directory).parts)
        and path.is_file()
        and path.resolve() != stimuli_path
    ]
    files.sort(key=lambda path: get_natural_sort_key(path.as_posix()))
    reasons = {
        path: _get_skip_reason(path, options)
        for path in files
        if get_format_suffix(path) in (*_DATA_SUFFIXES, *_TEXT_SUFFIXES)
    }
    # If all would be skipped, reading them reports the cause.
    data_files = [path for path, reason in reasons.items() if not reason] or list(reasons)
    if not data_files:
        suffixes = format_truncated_list(sorted({path.suffix for path in files} - {""})) or "none"
        raise CogsimError(
            f"{directory}: holds no CSV, TSV, JSON or workbook file (suffixes found: {suffixes})"
        )
    selected = [path for path in data_files if path.parent == directory] or data_files
    if unread_count := len(data_files) - len(selected):
        notes.append(f"Data files in subdirectories were not read ({unread_count:,}).")
    for reason in sorted(set(reasons.values()) - {""}):
        names = [p.relative_to(directory).as_posix() for p in reasons if reasons[p] == reason]
        notes.append(f"Files not read ({reason}): {format_truncated_list(names)}.")
    return selected


def _get_skip_reason(path: Path, options: TrialOptions) -> str:
    """Return why the file at `path` in a directory is not data, or "" if it is."""
    with suppress(OSError):  # `read_table_file` reports it.
        if path.stat().st_size < 8 and not path.read_bytes().strip(codecs.BOM_UTF8 + b" \r\n[]"):
            return "empty"
    if get_format_suffix(path) not in _TEXT_SUFFIXES:
        return ""
    try:
        names = read_column_names(path, _list_expected_column_names(options), options.encoding)
    except CogsimError:
        names = []
    present = set(map(str.casefold, names))
    outcomes = [*convert_to_list(options.response), *convert_to_list(options.asked)]
    features = convert_to_list(options.features) if options.stimuli is None else []
    has_outcome = any(str(name).casefold() in present for name in outcomes)
    has_features = all(str(name).casefold() in present for name in features)
    return "" if has_outcome and has_features else "no header with the needed columns"


def _list_expected_column_names(options: TrialOptions) -> list[str]:
    """Return the column names by which a file's header is found."""
    keywords = options.response, options.asked, options.features, options.participant
    return [str(name) for names in keywords for name in convert_to_list(names)]


def _read_trial_file(path: Path, file_name: str, options: TrialOptions) -> RawTable:
    expected_names = _list_expected_column_names(options)
    table = read_table_file(path, expected_names, options.sheet, options.encoding, keep_text=True)
    # Below its header, Qualtrics writes a row of question texts and a row of import identifiers.
    if len(table.row_labels) > 2 and str(table.cells[0][1]).startswith('{"ImportId"'):
        table = table.take_rows(np.arange(len(table.row_labels)) >= 2)
    names = list(map(str.casefold, table.column_names))
    keys = (name.strip().casefold() for name in expected_names)
    label_column = next(names.index(key) for key in keys if key in names)
    checks.validate_header(table, label_column, ". Or split the file there, and give the parts")
    return _add_origin_columns(table, file_name)


def _add_origin_columns(table: RawTable, file_name: str) -> RawTable:
    origin_names = [SOURCE_FILE, SOURCE_ROW]
    names = [
        add_source_prefix(name, table.column_names + origin_names) if name in origin_names else name
        for name in table.column_names
    ]
    cells = [
        _build_constant_column(file_name, len(table.row_labels)),
        ColumnCells.from_values(table.row_labels),
    ]
    return replace(table, column_names=names + origin_names, cells=table.cells + cells)


def _build_constant_column(text: str, row_count: int) -> ColumnCells:
    return ColumnCells(np.array([text], object), np.zeros(row_count, np.intp))


def _concatenate_tables(
    source_name: str, tables: Sequence[RawTable], file_names: Sequence[str]
) -> RawTable:
    """Stack `tables` by column name, in any letter case. A file that lacks a column is blank."""
    names: dict[tuple[str, int], str] = {}
    columns_by_file = [_index_columns_by_name(table) for table in tables]
    for table, columns in zip(tables, columns_by_file, strict=True):
        for key, column_index in columns.items():
            names.setdefault(key, table.column_names[column_index])
    validate_table_size(source_name, sum(len(table.row_labels) for table in tables), len(names) - 3)
    cells, read_errors = [], {}
    for index, key in enumerate(names):
        parts = []
        for table, columns in zip(tables, columns_by_file, strict=True):
            if key not in columns:
                parts.append(_build_constant_column("", len(table.row_labels)))
                continue
            parts.append(table.cells[columns[key]])
            if columns[key] in table.read_errors:
                read_errors[index] = table.read_errors[columns[key]]
        cells.append(ColumnCells.concatenate(parts))
    row_labels = [
        f"{row} of {file_name}"
        for table, file_name in zip(tables, file_names, strict=True)
        for row in table.row_labels.tolist()
    ]
    separators = {table.separator for table in tables}
    separator = separators.pop() if len(separators) == 1 else ""
    rows = np.array(row_labels, object)
    return RawTable(
        source_name, list(names.values()), cells, rows, separator, read_errors=read_errors
    )


def _index_columns_by_name(table: RawTable) -> dict[tuple[str, int], int]:
    """Return each named column's index, keyed by its name in lower case and its occurrence."""
    occurrences: Counter[str] = Counter()
    indices = {}
    for column_index, name in enumerate(map(str.casefold, table.column_names)):
        if name:
            indices[name, occurrences[name]] = column_index
            occurrences[name] += 1
    return indices
