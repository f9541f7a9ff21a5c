"""Options, validation and output helpers that several commands use."""

from annotationlib import Format
from collections.abc import Callable
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from cogsim.core.errors import CogsimError

SeedOption = Annotated[int, Option(metavar="S", help="The same seed gives the same result.")]


type CommandFunction = Callable[..., None]


def list_option_parameters(function: Callable[..., Any]) -> list[Parameter]:
    """Return the keyword-only parameters of `function`, each of which declares an option."""
    parameters = signature(function, annotation_format=Format.FORWARDREF).parameters.values()
    return [parameter for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]


def build_options_decorator(
    options_source: Callable[..., Any],
) -> Callable[[CommandFunction], CommandFunction]:
    """Return a decorator that replaces a command's `**keywords` with `options_source`'s options."""

    def add_options(command: CommandFunction) -> CommandFunction:
        *command_parameters, _ = signature(command).parameters.values()
        parameters = command_parameters + list_option_parameters(options_source)
        vars(command)["__signature__"] = signature(command).replace(parameters=parameters)
        return command

    return add_options


def validate_output_path(output_path: Path, source_path: Path) -> None:
    """Raise `CogsimError` if `output_path` is `source_path`, is not a file, or has no parent."""
    if not output_path.parent.is_dir():
        raise CogsimError(
            f"{output_path}: cannot write: there is no directory {output_path.parent}"
        )
    if output_path.exists() and source_path.exists() and output_path.samefile(source_path):
        raise CogsimError(f"--out would overwrite the input {source_path}; choose another path")
    if output_path.exists() and not output_path.is_file():
        raise CogsimError(f"--out would overwrite {output_path}, which is not a file")


def parse_name_value_pairs(
    option_name: str, syntax: str, option_values: list[str] | None
) -> dict[str, str]:
    """Parse the values of a repeated option such as `--fix size=3` into a dict.

    `option_name` and `syntax` appear only in error messages.
    """
    values_by_name: dict[str, str] = {}
    for text in option_values or ():
        name, separator, value = map(str.strip, text.partition("="))
        if not (name and separator and value):
            raise CogsimError(f"{option_name} takes {syntax}, not {text!r}")
        if name.casefold() in map(str.casefold, values_by_name):
            raise CogsimError(f"{option_name} names {name!r} twice")
        values_by_name[name] = value
    return values_by_name


def print_table(rows: list[list[str]], indent: str = "") -> None:
    """Print rows of cells in left-aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(indent + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
