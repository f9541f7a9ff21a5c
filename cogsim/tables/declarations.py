"""User-declared column properties that cannot be inferred from the cells."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Any

from cogsim.core.errors import CogsimError, build_unknown_name_error
from cogsim.tables.table import RawTable

Names = str | Iterable[str]
Ranges = Mapping[str, Sequence[float]]
Steps = Mapping[str, float]
Levels = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class ColumnDeclarations:
    """The validated keywords of `Task.from_table`, with columns identified by index."""

    columns: list[int] | None = None
    ignore: Sequence[int] = ()
    categorical: Sequence[int] = ()
    missing: tuple[Any, ...] = ()
    ranges: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    steps: Mapping[int, float] = field(default_factory=dict)
    levels: Mapping[int, tuple[Any, ...]] = field(default_factory=dict)
    decimal: str | None = None

    @classmethod
    def from_keywords(
        cls,
        table: RawTable,
        columns: Names | None = None,
        ignore: Names = (),
        categorical: Names = (),
        missing: Any = (),
        ranges: Ranges | None = None,
        steps: Steps | None = None,
        levels: Levels | None = None,
        decimal: str | None = None,
    ) -> ColumnDeclarations:
        """Validate the keywords of `Task.from_table`, and resolve their column names in `table`."""
        if decimal not in (None, ".", ","):
            raise build_unknown_name_error("decimal mark", decimal, ".,")
        if isinstance(missing, Mapping):
            raise CogsimError(f"missing: give a list of codes, such as [-99], not {missing!r:.60}")
        is_collection = isinstance(missing, Iterable) and not isinstance(missing, str)
        declarations = cls(
            None if columns is None else table.find_columns(columns),
            table.find_columns(ignore),
            table.find_columns(categorical),
            tuple(missing) if is_collection else (missing,),
            _parse_column_mapping(
                table, "ranges", ranges, _parse_range, "(low, high) with low < high, such as (0, 1)"
            ),
            _parse_column_mapping(table, "steps", steps, _parse_step, "a positive number"),
            _parse_column_mapping(
                table, "levels", levels, _parse_levels, "a list of different names"
            ),
            decimal,
        )
        for column_index in (*declarations.categorical, *declarations.levels):
            if declarations.is_numeric(column_index):
                raise table.build_error(
                    "has levels, so it cannot have a range or a step", column_index
                )
        return declarations

    def is_numeric(self, column_index: int) -> bool:
        """Return whether the column has a declared range or step."""
        return column_index in self.ranges or column_index in self.steps

    def is_categorical(self, column_index: int) -> bool:
        """Return whether the column is listed in `categorical` or `levels`."""
        return column_index in self.categorical or column_index in self.levels

    def is_declared_feature(self, column_index: int) -> bool:
        """Return whether the user selected or declared the column, so that it is no identifier."""
        return (
            self.columns is not None
            or self.is_numeric(column_index)
            or self.is_categorical(column_index)
        )

    @cached_property
    def missing_texts(self) -> set[str]:
        """The codes in `missing`, as text."""
        return {str(code).strip() for code in self.missing}

    @cached_property
    def missing_numbers(self) -> list[float]:
        """The codes in `missing` that parse as numbers."""
        numbers = []
        for code in self.missing_texts:
            with suppress(ValueError):
                numbers.append(float(code))
        return numbers


def _parse_column_mapping[T](
    table: RawTable,
    keyword: str,
    values_by_name: Any,
    parse_value: Callable[[Any], T],
    expected_description: str,
) -> dict[int, T]:
    if values_by_name is None:
        return {}
    if not isinstance(values_by_name, Mapping):
        raise CogsimError(
            f"{keyword}: for each column's name give {expected_description}, "
            f"not {values_by_name!r:.60}"
        )
    parsed_values = {}
    for name, value in values_by_name.items():
        [column_index] = table.find_columns([name])
        try:
            parsed_values[column_index] = parse_value(value)
        except TypeError, ValueError:
            raise CogsimError(
                f"{keyword}: {name!r} needs {expected_description}, not {value!r:.60}"
            ) from None
    return parsed_values


def _parse_range(value: Any) -> tuple[float, float]:
    low, high = map(float, value)
    if isinstance(value, str) or not -1e150 < low < high < 1e150:
        raise ValueError
    return low, high


def _parse_step(value: Any) -> float:
    if not 0 < float(value) < inf:
        raise ValueError
    return float(value)


def _parse_levels(value: Any) -> tuple[Any, ...]:
    # numpy scalars cannot be serialised with a network.
    levels = tuple(level.item() if hasattr(level, "item") else level for level in value)
    are_scalars = all(isinstance(level, str | int | float) for level in levels)
    are_distinct = len(set(map(str, levels))) == len(levels)
    if isinstance(value, str | set) or not (levels and are_scalars and are_distinct):
        raise ValueError
    return levels
