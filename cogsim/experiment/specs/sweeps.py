"""Distinguishing swept settings from list-valued ones, and formatting factor levels."""

import json
import re
from annotationlib import Format
from collections.abc import Callable, Collection, Mapping
from inspect import signature
from itertools import product
from math import prod
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from cogsim.core.errors import CogsimError
from cogsim.core.settings import Settings
from cogsim.store.manifest import MAX_CELLS

ABSENT_LEVEL = "n/a"
"""The level of a swept setting in a cell to which it does not apply."""
LIST_ANNOTATION_PATTERN = re.compile(r"\b(list|tuple|Sequence|Iterable|Collection|Names)\b")


def get_field_list_depths(settings_class: type[Settings]) -> dict[str, int]:
    """Return the maximum list nesting depth of a single value of each field, by name."""
    settings_class.model_rebuild()
    return {
        key: _compute_annotation_list_depth(field.annotation)
        for key, field in settings_class.model_fields.items()
    }


def get_parameter_list_depths(function: Callable[..., Any]) -> dict[str, int]:
    """Return 1 for each list-valued parameter of `function` and 0 for the others, by name.

    Annotations are matched as strings, since they may not be resolvable.
    """
    parameters = signature(function, annotation_format=Format.STRING).parameters
    return {
        key: int(
            isinstance(parameter.default, list | tuple)
            or bool(LIST_ANNOTATION_PATTERN.search(str(parameter.annotation)))
        )
        for key, parameter in parameters.items()
    }


def _compute_annotation_list_depth(annotation: Any) -> int:
    origin, type_arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (Union, UnionType, Annotated):
        return max(map(_compute_annotation_list_depth, type_arguments))
    if not isinstance(origin, type) or issubclass(origin, str | Mapping):
        return 0
    return (
        1 + max(map(_compute_annotation_list_depth, type_arguments), default=0)
        if issubclass(origin, Collection)
        else 0
    )


def _compute_list_depth(value: Any) -> int:
    return 1 + max(map(_compute_list_depth, value), default=0) if isinstance(value, list) else 0


def find_swept_keys(values: Mapping[str, Any], list_depths: Mapping[str, int]) -> list[str]:
    """List the keys of `values` that are nested deeper than `list_depths`, in declaration order."""
    swept_keys = [
        key
        for key in {**list_depths, **values}
        if _compute_list_depth(values.get(key)) > list_depths.get(key, 0)
    ]
    for key in swept_keys:
        if not values[key]:
            raise CogsimError(f"{key}: an empty list leaves nothing to run")
    return swept_keys


def expand_sweep(values: Mapping[str, Any], swept_keys: list[str]) -> list[dict[str, Any]]:
    """Return a copy of `values` for each combination of the levels of `swept_keys`."""
    validate_cell_count(prod(len(values[key]) for key in swept_keys))
    return [
        {**values, **dict(zip(swept_keys, levels, strict=True))}
        for levels in product(*(values[key] for key in swept_keys))
    ]


def validate_cell_count(cell_count: int) -> None:
    if cell_count > MAX_CELLS:
        raise CogsimError(
            f"the design has {cell_count:,} cells or more, and the limit is {MAX_CELLS:,}; "
            "sweep fewer values"
        )


def coerce_levels_to_common_type(levels: list[Any]) -> list[Any]:
    """Convert a factor's `levels` to one numeric type, or else to strings.

    No level stays None, since a group-by silently drops a cell whose key is missing.
    """
    types = set(map(type, levels))
    if types == {int, float}:
        return list(map(float, levels))
    if len(types) == 1 and types <= {bool, int, float}:
        return levels
    return list(map(format_factor_level, levels))


def format_factor_level(level: Any) -> str:
    """Format `level` as it is stored in a key column of strings."""
    if level is None or level in ([], {}):
        return "none"
    if isinstance(level, list) and _compute_list_depth(level) == 1:
        return ", ".join(map(format_factor_level, level))
    return level if isinstance(level, str) else json.dumps(level, ensure_ascii=False, default=str)
