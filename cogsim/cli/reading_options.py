"""The options with which a command reads a table or images."""

import csv
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import cogsim
from cogsim.cli.options import (
    build_options_decorator,
    list_option_parameters,
    parse_name_value_pairs,
)
from cogsim.core.errors import CogsimError

if TYPE_CHECKING:
    from cogsim.core.task import Task

RepeatedValues = list[str] | None
RANGE_SYNTAX, STEP_SYNTAX, LEVELS_SYNTAX = "COLUMN=LOW:HIGH", "COLUMN=STEP", "COLUMN=A,B,C"


def build_repeated_option(syntax: str, help_text: str) -> Any:
    return Option(metavar=syntax, help=f"{help_text} May be repeated.")


CategoricalOption = Annotated[
    RepeatedValues, build_repeated_option("A,B", "Columns whose numbers name levels.")
]
MissingOption = Annotated[
    RepeatedValues, build_repeated_option("CODE", "Stands for no value, as -99 may.")
]
RangesOption = Annotated[
    RepeatedValues, build_repeated_option(RANGE_SYNTAX, "A column's legal range.")
]
StepsOption = Annotated[
    RepeatedValues, build_repeated_option(STEP_SYNTAX, "The distance between its legal values.")
]
LevelsOption = Annotated[
    RepeatedValues, build_repeated_option(LEVELS_SYNTAX, "All of a column's levels, in order.")
]
SheetOption = Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet.")]
DecimalMarkOption = Annotated[str | None, Option(metavar="MARK", help="The decimal mark.")]
EncodingOption = Annotated[str, Option(metavar="NAME", help="Such as cp1252.")]


def parse_column_declarations(
    categorical: RepeatedValues,
    missing: RepeatedValues,
    ranges: RepeatedValues,
    steps: RepeatedValues,
    levels: RepeatedValues,
) -> dict[str, Any]:
    """Convert the options that declare columns to keywords of `Task.from_table`."""
    return {
        "categorical": parse_comma_separated_names(categorical),
        "missing": parse_comma_separated_names(missing),
        "ranges": {
            name: parse_range(text)
            for name, text in parse_name_value_pairs("--ranges", RANGE_SYNTAX, ranges).items()
        },
        "steps": {
            name: parse_number(text)
            for name, text in parse_name_value_pairs("--steps", STEP_SYNTAX, steps).items()
        },
        "levels": {
            name: parse_levels(text)
            for name, text in parse_name_value_pairs("--levels", LEVELS_SYNTAX, levels).items()
        },
    }


def read_task(
    source_path: Path,
    *,
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="A table's column of categories.")
    ] = None,
    file_column: Annotated[
        str | None, Option(metavar="COLUMN", help="Learn the images that this column names.")
    ] = None,
    size: Annotated[
        int | None, Option(metavar="PIXELS", help="The longest side of an image. [default: 64]")
    ] = None,
    mixed_sizes: Annotated[
        str | None, Option(metavar="pad|rescale", help="Keep images' relative sizes, or not.")
    ] = None,
    intensity_range: Annotated[
        str | None, Option(metavar="BLACK:WHITE", help="The images' values of black and white.")
    ] = None,
    background: Annotated[
        str | None, Option(metavar="COLOUR", help="Behind transparency: 0 to 255, or a CSS colour.")
    ] = None,
    category_depth: Annotated[
        int | None, Option(metavar="N", help="The level of subdirectories that names categories.")
    ] = None,
    columns: Annotated[
        RepeatedValues, build_repeated_option("A,B", "Learn from these columns only.")
    ] = None,
    ignore: Annotated[RepeatedValues, build_repeated_option("A,B", "Columns to leave out.")] = None,
    categorical: CategoricalOption = None,
    missing: MissingOption = None,
    ranges: RangesOption = None,
    steps: StepsOption = None,
    levels: LevelsOption = None,
    real: Annotated[bool, Option("--real", help="The label holds real values.")] = False,
    sheet: SheetOption = None,
    decimal: DecimalMarkOption = None,
    encoding: EncodingOption = "utf-8-sig",
) -> Task:
    """Read a task from a table or an image directory, given unparsed option values."""
    table_options: dict[str, Any] = {
        "columns": parse_comma_separated_names(columns) or None,
        "ignore": parse_comma_separated_names(ignore),
        **parse_column_declarations(categorical, missing, ranges, steps, levels),
        "real": real,
        "decimal": decimal,
    }
    if not source_path.is_dir() and label is None:
        if not source_path.exists():
            raise CogsimError(f"{source_path}: there is no such file or directory")
        raise CogsimError(f"{source_path}: name its column of categories, with --label")
    image_options: dict[str, Any] = {
        "file_column": file_column,
        "size": size,
        "mixed_sizes": mixed_sizes,
        "intensity_range": _parse_intensity_range(intensity_range),
        "background": background,
        "category_depth": category_depth,
    }
    image_options = {name: value for name, value in image_options.items() if value is not None}
    if not (source_path.is_dir() or image_options):
        return cogsim.Task.from_table(
            source_path, str(label), sheet=sheet, encoding=encoding, **table_options
        )
    if table_only_names := [name for name, value in table_options.items() if value]:
        raise CogsimError(f"--{table_only_names[0]} is for a table of features, and not for images")
    return cogsim.Task.from_images(
        source_path, label, sheet=sheet, encoding=encoding, **image_options
    )


def _parse_intensity_range(text: str | None) -> list[float] | None:
    try:
        return None if text is None else parse_range(text)
    except CogsimError:
        raise CogsimError(
            f"--intensity-range takes BLACK:WHITE, such as 0:4095, not {text!r}"
        ) from None


READING_OPTIONS = list_option_parameters(read_task)
with_reading_options = build_options_decorator(read_task)
"""A decorator that adds the options of `read_task` to a command, as `**reading_options`."""


def parse_comma_separated_names(option_values: RepeatedValues) -> list[str]:
    """Flatten repeated and comma-separated values. A quoted name may contain a comma."""
    rows = csv.reader(option_values or (), skipinitialspace=True)
    return [name for names in rows for name in names]


def parse_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise CogsimError(f"--ranges and --steps take numbers, not {text!r}") from None


def parse_range(text: str) -> list[float]:
    bounds = re.split("[:,]", text)
    if len(bounds) != 2:
        raise CogsimError(f"--ranges takes {RANGE_SYNTAX}, such as size=0:1, not {text!r}")
    return [parse_number(bound) for bound in bounds]


def parse_levels(text: str) -> list[Any]:
    """Split `text` into levels, converted to int if all are integers, as the table reader does."""
    names = parse_comma_separated_names([text])
    are_integers = all(re.fullmatch(r"0|-?[1-9]\d*", name) for name in names)
    return [int(name) if are_integers else name for name in names]
