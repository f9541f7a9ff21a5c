"""Read JSON records, as jsPsych saves them, into a table."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.tables.header import validate_any_column_present
from cogsim.tables.table import ColumnCells, RawTable, validate_table_size

_WHITESPACE = re.compile(r"\s*")


def parse_json_table(source_name: str, content: bytes, expected_names: Sequence[str]) -> RawTable:
    """Return a table with a row for each record, numbered from 1, and a column for each key.

    `content` is UTF-8 text that holds a list of records, JSON Lines, or several lists in turn.
    The keys must include one of `expected_names`. A nested value becomes its JSON text.
    """
    records = list(_parse_records(source_name, content.decode()))
    if not records:
        raise CogsimError(f"{source_name}: is empty")
    keys = list(dict.fromkeys(key for record in records for key in record))
    names = [key.strip() for key in keys]
    validate_any_column_present(source_name, names, expected_names)
    validate_table_size(source_name, len(records), len(keys) - 1)
    cells = [
        ColumnCells.from_values([_convert_json_to_cell(record.get(key)) for record in records])
        for key in keys
    ]
    return RawTable(source_name, names, cells, np.arange(1, len(records) + 1), separator="")


def _parse_records(source_name: str, text: str) -> Iterator[dict[str, Any]]:
    decoder, position = json.JSONDecoder(), 0
    while (match := _WHITESPACE.match(text, position)) and match.end() < len(text):
        try:
            document, position = decoder.raw_decode(text, match.end())
        except (ValueError, RecursionError) as error:
            raise CogsimError(f"{source_name}: is not valid JSON: {error}") from None
        if isinstance(document, dict) and list(document) == ["trials"]:
            document = document["trials"]  # jsPsych's DataCollection, serialized whole.
        for record in document if isinstance(document, list) else [document]:
            if not isinstance(record, dict):
                raise CogsimError(
                    f'{source_name}: expected a record for each row, such as {{"size": 3}}, '
                    f"not {record!r:.40}"
                )
            yield record


def _convert_json_to_cell(value: Any) -> Any:
    """Return a scalar unchanged, and any other value as the text that jsPsych's CSV holds."""
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return value
