"""Formatting of the keyword arguments that error messages suggest."""

import json
from collections.abc import Iterable, Mapping
from shlex import quote
from typing import Any

_RANGE_KEYWORDS = ("ranges", "intensity_range")
"""The keywords whose command-line form is LOW:HIGH."""


def convert_to_list(value: Any) -> list[Any]:
    """Return the items of a collection, a single value as one item, and None as no item."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def format_keyword(keyword: str, value: Any) -> str:
    """Format `keyword` and `value` as both a Python argument and a command-line option.

    An example of the result is "`order=False` (--no-order)".
    """
    option = "--" + keyword.replace("_", "-")
    if value is None or value is False:
        return f"`{keyword}={value}` (--no-{keyword})"
    separator = ":" if keyword in _RANGE_KEYWORDS else ","
    if isinstance(value, Mapping):
        texts = [f"{key}={_join_values(items, separator)}" for key, items in value.items()]
    else:
        texts = [value if isinstance(value, str) else _join_values(value, separator)]
    arguments = " ".join(f"{option} {quote(text)}" for text in texts)
    return f"`{keyword}={_format_literal(value)}` ({arguments})"


def _format_literal(value: Any) -> str:
    """Return `value` as Python source, with double quotes and with every collection as a list."""
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, Mapping):
        items = (f"{_format_literal(key)}: {_format_literal(item)}" for key, item in value.items())
        return f"{{{', '.join(items)}}}"
    if isinstance(value, Iterable):
        return f"[{', '.join(map(_format_literal, value))}]"
    return str(value)


def _join_values(values: Any, separator: str) -> str:
    texts = map(str, convert_to_list(values))
    return separator.join(f'"{text}"' if "," in text else text for text in texts)
