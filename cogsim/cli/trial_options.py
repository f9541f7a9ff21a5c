"""The options with which a command reads trial files."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from cogsim.cli.options import build_options_decorator, parse_name_value_pairs
from cogsim.cli.reading_options import (
    CategoricalOption,
    DecimalMarkOption,
    EncodingOption,
    LevelsOption,
    MissingOption,
    RangesOption,
    RepeatedValues,
    SheetOption,
    StepsOption,
    build_repeated_option,
    parse_column_declarations,
    parse_comma_separated_names,
    parse_levels,
)
from cogsim.core.errors import CogsimError

_FILTER_SYNTAX, _MAP_SYNTAX = "COLUMN=A,B", "KEY=CATEGORY"


def _build_column_option(help_text: str) -> Any:
    return Option(metavar="COLUMN", help=help_text)


def parse_trial_options(
    *,
    participant: Annotated[
        RepeatedValues, build_repeated_option("A,B", "The columns that name a participant.")
    ] = None,
    no_participant: Annotated[
        bool, Option("--no-participant", help="All trials are one person's.")
    ] = False,
    order: Annotated[
        RepeatedValues,
        build_repeated_option("A,B", "Sort each participant's rows by these columns."),
    ] = None,
    no_order: Annotated[
        bool, Option("--no-order", help="Keep the file's order, whatever `trial` says.")
    ] = False,
    include: Annotated[
        RepeatedValues,
        build_repeated_option(_FILTER_SYNTAX, "Read only the rows with these values."),
    ] = None,
    feedback: Annotated[str, _build_column_option("The category that was taught.")] = "feedback",
    feedback_if: Annotated[
        RepeatedValues,
        build_repeated_option(_FILTER_SYNTAX, "Only these rows showed their feedback."),
    ] = None,
    correct: Annotated[
        str | None, _build_column_option("Whether the response was right, if that was taught.")
    ] = None,
    response: Annotated[
        RepeatedValues, build_repeated_option("A,B", "The columns of the category that was chosen.")
    ] = None,
    response_map: Annotated[
        RepeatedValues,
        build_repeated_option(_MAP_SYNTAX, "The category that a response stands for."),
    ] = None,
    timeout_codes: Annotated[
        RepeatedValues, build_repeated_option("A,B", "Responses that stand for no response.")
    ] = None,
    asked: Annotated[
        str, _build_column_option("The category of which an example was made.")
    ] = "asked",
    stimuli: Annotated[
        Path | None, Option(metavar="TABLE", help="A table of each stimulus's features.")
    ] = None,
    categories: Annotated[
        str | None, Option(metavar="A,B", help="Every participant's categories.")
    ] = None,
    repeats: Annotated[bool, Option(help="Whether an example could be made twice.")] = True,
    categorical: CategoricalOption = None,
    missing: MissingOption = None,
    ranges: RangesOption = None,
    steps: StepsOption = None,
    levels: LevelsOption = None,
    sheet: SheetOption = None,
    decimal: DecimalMarkOption = None,
    encoding: EncodingOption = "utf-8-sig",
) -> dict[str, Any]:
    """Convert unparsed option values to the keywords of `read_trials`."""
    for name, value, is_negated in (
        ("participant", participant, no_participant),
        ("order", order, no_order),
    ):
        if value and is_negated:
            raise CogsimError(f"--{name} and --no-{name} contradict each other; give only one")
    return {
        "participant": None if no_participant else _parse_column_names(participant, "participant"),
        "order": False if no_order else parse_comma_separated_names(order) or None,
        "include": _parse_row_filter("--include", include),
        "feedback": feedback,
        "feedback_if": _parse_row_filter("--feedback-if", feedback_if),
        "correct": correct,
        "response": _parse_column_names(response, "response"),
        "response_map": _parse_response_map(response_map),
        "timeout_codes": parse_comma_separated_names(timeout_codes) or None,
        "asked": asked,
        "stimuli": stimuli,
        "categories": None if categories is None else parse_levels(categories),
        "repeats": repeats,
        **parse_column_declarations(categorical, missing, ranges, steps, levels),
        "sheet": sheet,
        "decimal": decimal,
        "encoding": encoding,
    }


with_trial_options = build_options_decorator(parse_trial_options)
"""A decorator that adds the options of `parse_trial_options` to a command, as `**trial_options`."""


def _parse_column_names(option_values: RepeatedValues, default_name: str) -> str | list[str]:
    names = parse_comma_separated_names(option_values) or [default_name]
    return names[0] if len(names) == 1 else names


def _parse_row_filter(
    option_name: str, option_values: RepeatedValues
) -> dict[str, list[str]] | None:
    """Parse `COLUMN=A,B` options. `COLUMN=` selects the rows in which the column is blank."""
    quoted = [f'{text}""' if text.endswith("=") else text for text in option_values or ()]
    values = parse_name_value_pairs(option_name, _FILTER_SYNTAX, quoted)
    return {name: parse_comma_separated_names([text]) for name, text in values.items()} or None


def _parse_response_map(option_values: RepeatedValues) -> dict[str, str] | None:
    """Parse each value as one pair, whose key may contain a comma, or as comma-separated pairs."""
    items = [
        item
        for text in option_values or ()
        for item in (parse_comma_separated_names([text]) if text.count("=") > 1 else [text])
    ]
    # Keys are case-sensitive here, so parse each pair alone to skip the duplicate check.
    return {
        key: name
        for item in items
        for key, name in parse_name_value_pairs("--response-map", _MAP_SYNTAX, [item]).items()
    } or None
