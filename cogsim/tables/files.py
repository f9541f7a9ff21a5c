"""Read the cells of a table file: dispatch on its format, and parse delimited text."""

import codecs
import csv
import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice, tee
from pathlib import Path, PurePath

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.tables.header import (
    HEAD_ROW_COUNT,
    NumberedRow,
    count_filled_cells,
    estimate_column_count,
    find_header,
    find_header_index,
    transpose_rows,
)
from cogsim.tables.numerals import has_unambiguous_decimal_point
from cogsim.tables.records import parse_json_table
from cogsim.tables.table import MAX_BYTES, MAX_ROWS, ColumnCells, RawTable, validate_table_size
from cogsim.tables.workbooks import read_workbook

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
UNSUPPORTED_FORMATS = {
    ".mat": "a MATLAB file; export it as CSV, with writetable",
    ".sav": "an SPSS file; export it as CSV",
    ".dta": "a Stata file; export it as CSV",
    ".parquet": "a Parquet file; pass the DataFrame that pandas.read_parquet returns",
    ".psydat": "PsychoPy's pickle; give the CSV file that PsychoPy saved beside it",
    **dict.fromkeys([".rds", ".rda", ".rdata"], "an R data file; export it with write.csv"),
    **dict.fromkeys([".edat", ".edat2", ".edat3"], "an E-Prime file; export it with E-DataAid"),
}
SEPARATORS = "\t;,| "
BLOCK_BYTES = 2**21
"""Arrow's block size, chosen to fit in the CPU cache."""


def read_table_file(
    path: Path,
    expected_columns: str | Sequence[str],
    sheet: str | None,
    encoding: str,
    keep_text: bool,
) -> RawTable:
    """Read the table at `path` whose header contains one of `expected_columns`.

    The suffix selects a workbook, JSON records or delimited text, and text may end in `.gz`. The
    first of `expected_columns` that the file has identifies the sheet, the separator and the
    header. A UTF-16 byte-order mark overrides `encoding`.

    With `keep_text`, every cell of a text file stays text, since a declaration may change its
    meaning. Otherwise decimal columns are parsed directly, which is several times faster.
    """
    expected_names = [expected_columns] if isinstance(expected_columns, str) else expected_columns
    suffix = get_format_suffix(path)
    with _translate_read_errors(path):
        if suffix in UNSUPPORTED_FORMATS:
            raise CogsimError(f"{path}: is {UNSUPPORTED_FORMATS[suffix]}")
        if suffix in WORKBOOK_SUFFIXES:
            return read_workbook(path, expected_names, sheet)
        if sheet is not None:
            raise CogsimError(f"{path}: is not a workbook, so it has no sheet {sheet!r}")
        content = _read_as_utf8(path, encoding)
        if _is_json(suffix, content):
            return parse_json_table(str(path), content, expected_names)
        return _parse_delimited_text(str(path), content, expected_names, keep_text)


def read_column_names(path: Path, expected_names: Sequence[str], encoding: str) -> list[str]:
    """Return the header of a text file that has one of `expected_names`, without its rows."""
    with _translate_read_errors(path):
        content, source_name = _read_as_utf8(path, encoding), str(path)
    if _is_json(get_format_suffix(path), content):
        return parse_json_table(source_name, content, expected_names).column_names
    rows = _parse_rows(
        source_name, content, _detect_separator(source_name, content, expected_names)
    )
    return find_header(source_name, list(islice(rows, HEAD_ROW_COUNT)), expected_names)[1]


@contextmanager
def _translate_read_errors(path: Path) -> Iterator[None]:
    """Reject a file above `MAX_BYTES`, and convert I/O errors in the block to `CogsimError`."""
    try:
        if (byte_count := path.stat().st_size) > MAX_BYTES:
            raise CogsimError(
                f"{path}: too large: {byte_count:,} bytes, and the limit is {MAX_BYTES:,}"
            )
        yield
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise CogsimError(f"{path}: cannot read: {cause}") from None


def _is_json(suffix: str, content: bytes) -> bool:
    # JATOS saves jsPsych's JSON with the suffix .txt.
    return suffix in JSON_SUFFIXES or (suffix == ".txt" and content.startswith((b"[{", b'{"')))


def remove_gzip_suffix[P: PurePath](path: P) -> P:
    """Return `path` without a final `.gz`."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def get_format_suffix(path: Path) -> str:
    """Return the lower-case suffix that identifies the format: ".csv" for "a.CSV.gz"."""
    return remove_gzip_suffix(path).suffix.lower()


def _read_decompressed_bytes(path: Path) -> bytes:
    if path == remove_gzip_suffix(path):
        return path.read_bytes()
    with gzip.open(path) as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise CogsimError(f"{path}: too large: it expands past the limit of {MAX_BYTES:,} bytes")
    return content


def _read_as_utf8(path: Path, encoding: str) -> bytes:
    """Read the file at `path` in `encoding`, and transcode it to UTF-8 with no byte-order mark."""
    content = _read_decompressed_bytes(path)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and "32" not in encoding:
        encoding = "utf-16"
    try:
        text = content.decode(encoding)
    except UnicodeError:
        text = None
    except LookupError:
        raise CogsimError(
            f"unknown encoding {encoding!r}; give a codec name such as 'utf-8' or 'cp1252'"
        ) from None
    if text is None or "\0" in text:
        raise CogsimError(
            f"{path}: is not {encoding.removesuffix('-sig')} text; save it as 'CSV UTF-8', or give "
            "its encoding (Excel on Windows writes cp1252)"
        )
    return text.removeprefix("\ufeff").encode()


def _iterate_lines(content: bytes) -> Iterator[str]:
    """Iterate lazily over the lines, with terminators. Callers often need only the first few."""
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def _count_lines(content: bytes) -> int:
    terminator_count = content.count(b"\n")
    if b"\r" in content:
        terminator_count += content.count(b"\r") - content.count(b"\r\n")
    return terminator_count if content.endswith((b"\n", b"\r")) else terminator_count + 1


def _parse_delimited_text(
    source_name: str, content: bytes, expected_names: Sequence[str], keep_text: bool
) -> RawTable:
    separator = _detect_separator(source_name, content, expected_names)
    rows = _parse_rows(source_name, content, separator)
    head_rows = list(islice(rows, HEAD_ROW_COUNT))
    header_index, names = find_header(source_name, head_rows, expected_names)
    if _has_unnamed_index_column(names, head_rows[header_index + 1 :], content, separator):
        names.insert(0, "")
    header_line_count = head_rows[header_index][0]
    body_line_count = _count_lines(content) - header_line_count
    validate_table_size(source_name, body_line_count, count_filled_cells(names) - 1)
    body = None
    if len(head_rows) == HEAD_ROW_COUNT:
        numeric_flags = [
            not keep_text
            and name.casefold() != expected_names[0].strip().casefold()
            and any(
                has_unambiguous_decimal_point(row[i])
                for _, row in head_rows[header_index + 1 :]
                if i < len(row)
            )
            for i, name in enumerate(names)
        ]
        body = _parse_body_with_arrow(
            content, header_line_count, body_line_count, separator, numeric_flags
        )
    if body is None:
        body = transpose_rows(source_name, chain(head_rows[header_index + 1 :], rows), len(names))
    return RawTable(source_name, names, *body, separator)


def _detect_separator(source_name: str, content: bytes, expected_names: Sequence[str]) -> str:
    """Return the separator that yields one of `expected_names`, or else several columns."""

    def score_separator(separator: str) -> tuple[bool, bool, bool]:
        try:
            head_rows = list(islice(_parse_rows(source_name, content, separator), HEAD_ROW_COUNT))
        except CogsimError:
            return False, False, False
        has_several_columns = estimate_column_count(head_rows) > 1
        return (
            find_header_index(head_rows, expected_names) is not None,
            has_several_columns and separator != " ",
            has_several_columns,
        )

    best_separator, best_score = ",", (False, False, False)
    for separator in SEPARATORS:
        is_candidate = not all(best_score) and separator.encode() in content
        if is_candidate and (score := score_separator(separator)) > best_score:
            best_separator, best_score = separator, score
    return best_separator


def _parse_rows(source_name: str, content: bytes, separator: str) -> Iterator[NumberedRow]:
    """Yield the non-blank rows of `content`, with their row numbers."""
    lines, raw_lines = tee(_iterate_lines(content))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line_count = row_count = 0
    try:
        for row_number, cells in enumerate(reader, 1):
            row_lines = list(islice(raw_lines, reader.line_num - line_count))
            if len(row_lines) > 1:
                # Raise on an unclosed quote, which would silently absorb the following rows.
                list(csv.reader(row_lines, reader.dialect, strict=True))
            if any(map(str.strip, cells)):
                yield row_number, cells
            line_count, row_count = reader.line_num, row_number
    except csv.Error as error:
        cause = f"a quote is not closed ({error})"
        raise CogsimError(f"{source_name}: row {row_count + 1}: {cause}") from None


def _parse_body_with_arrow(
    content: bytes,
    header_line_count: int,
    body_line_count: int,
    separator: str,
    numeric_flags: list[bool],
) -> tuple[list[ColumnCells], np.ndarray] | None:
    """Return the result of `transpose_rows` many times faster, or None if Arrow cannot parse it.

    Each line of the body must be exactly one complete row. A column marked in `numeric_flags` is
    returned as floats if all its cells are finite numbers.
    """
    import pyarrow as pa
    from pyarrow import csv as arrow

    header_lines = list(islice(_iterate_lines(content), header_line_count))
    body_offset = len("".join(header_lines).encode())
    # Arrow cannot skip spaces before a cell, and a multiline header would shift the row numbers.
    has_multiline_header = any(line.count('"') % 2 for line in header_lines)
    # The search for a single byte is much faster, so it goes first.
    has_padded_quotes = b'"' in content and content.find(b' "', body_offset) >= 0
    if has_multiline_header or has_padded_quotes or separator == " ":
        return None
    names = list(map(str, range(len(numeric_flags))))
    text_type = pa.dictionary(pa.int32(), pa.string())
    types = {
        name: text_type
        for name, is_numeric in zip(names, numeric_flags, strict=True)
        if not is_numeric
    }
    try:
        body = arrow.read_csv(
            pa.BufferReader(memoryview(content)[body_offset:]),
            arrow.ReadOptions(column_names=names, use_threads=False, block_size=BLOCK_BYTES),
            arrow.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            arrow.ConvertOptions(
                column_types=types,
                null_values=[],
                auto_dict_encode=True,
                auto_dict_max_cardinality=MAX_ROWS,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(body) != body_line_count:
        return None
    # Arrow's default pool would retain its peak allocation, several times the file size.
    body = body.combine_chunks(pa.system_memory_pool())
    pa.default_memory_pool().release_unused()
    columns = []
    for column in body.columns:
        cells = column.chunk(0)
        if cells.type == pa.float64():
            columns.append(ColumnCells.from_values(np.from_dlpack(cells)))
            continue
        values = np.array(list(map(str.strip, cells.dictionary.to_pylist())), object)
        columns.append(ColumnCells(values, np.from_dlpack(cells.indices)))
    # Arrow accepts spellings of NaN and infinity that `NumberParser` does not. Such a column is
    # read again as text, so that its result does not depend on the file's length.
    is_finite = [column.has_text or bool(np.isfinite(column.values).all()) for column in columns]
    if not all(is_finite):
        numeric_flags = np.logical_and(numeric_flags, is_finite).tolist()
        return _parse_body_with_arrow(
            content, header_line_count, body_line_count, separator, numeric_flags
        )
    nonblank_mask = ~np.logical_and.reduce([column.match_text("") for column in columns])
    if not nonblank_mask.all():
        columns = [column.take_rows(nonblank_mask) for column in columns]
    return columns, header_line_count + 1 + np.flatnonzero(nonblank_mask)


def _has_unnamed_index_column(
    column_names: list[str], rows: list[NumberedRow], content: bytes, separator: str
) -> bool:
    """Return whether each row starts with a name that the header omits, as R's write.table does."""
    if not all(len(cells) == len(column_names) + 1 and cells[-1].strip() for _, cells in rows):
        return False
    first_cells = [cells[0].strip() for _, cells in rows]
    if len(set(first_cells)) < len(first_cells):
        return False
    if not all(map(str.isdecimal, first_cells)):
        return all(name[:1].isalpha() for name in first_cells)
    # A decimal comma among commas also gives each row one cell too many.
    is_quoted = next(islice(_iterate_lines(content), rows[0][0] - 1, None)).startswith('"')
    return separator != "," or is_quoted or first_cells == sorted(first_cells, key=int)
