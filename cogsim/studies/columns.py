"""Conversion of a protocol's rows to the columns that it returns."""

from collections.abc import Mapping, Sequence
from typing import Any


def convert_rows_to_columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Transpose `rows`, which must be non-empty and have the keys of `rows[0]`."""
    return {name: [row[name] for row in rows] for name in rows[0]}
