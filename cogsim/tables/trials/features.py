"""Parsing and validation of the features of each trial's stimulus."""

import re
from dataclasses import replace

import numpy as np

from cogsim.core import grid
from cogsim.core.errors import CogsimError
from cogsim.core.space import Column, InputSpace
from cogsim.tables import checks
from cogsim.tables.columns import build_input_column
from cogsim.tables.declarations import ColumnDeclarations
from cogsim.tables.numerals import NumberParser
from cogsim.tables.precision import compute_common_step
from cogsim.tables.reading import parse_input_column
from cogsim.tables.roles import (
    FILE_NAME,
    MIN_IDENTIFIER_VALUES,
    SIGNIFICANCE_LEVEL,
    is_identifier_name,
)
from cogsim.tables.table import ParsedVariable, RawTable
from cogsim.tables.trials.columns import TrialColumns, find_separating_filter
from cogsim.tables.trials.options import TrialOptions
from cogsim.tables.trials.values import factorize_cells

_MIN_ROWS_FOR_OUTLIER = 20
_OUTLIER_FRACTION = 0.005
"""A value is rare if at most this fraction of the rows, or two rows, lie at or beyond it."""
_OUTLIER_GAP = 1.5
"""A rare value is an outlier if it lies this many times the others' range away from them."""
_MISSING_CODE = re.compile(r"-?(9{2,}|88+8|77+7)")


def parse_features(
    table: RawTable,
    columns: TrialColumns,
    options: TrialOptions,
    declarations: ColumnDeclarations,
    is_example: np.ndarray,
    has_no_stimulus: np.ndarray,
) -> tuple[InputSpace, np.ndarray]:
    """Return the input space, and each row's stimulus, of shape (rows, features)."""
    _validate_stimuli_present(table, columns, options, has_no_stimulus)
    parser, variables = NumberParser(table, declarations), []
    for column_index in columns.features:
        is_declared = declarations.is_numeric(column_index) or declarations.is_categorical(
            column_index
        )
        variable = parse_input_column(parser, column_index)
        _validate_no_missing_values(table, variable)
        if not is_declared and column_index not in table.categorical_columns:
            _validate_not_identifier(table, variable, options)
        if not variable.levels and column_index not in declarations.ranges:
            _validate_no_outliers(table, variable, options)
            checks.add_missing_code_notices(table, variable)
        variables.append(variable)
    space = InputSpace(
        tuple(
            _build_feature_column(table, variable, declarations, is_example)
            for variable in variables
        )
    )
    if is_example.any():
        _validate_example_space(table, columns, space)
    return space, np.column_stack([variable.numbers for variable in variables])


def _validate_stimuli_present(
    table: RawTable, columns: TrialColumns, options: TrialOptions, has_no_stimulus: np.ndarray
) -> None:
    if not has_no_stimulus.any():
        return
    cause = "the value is missing, and every trial needs its stimulus"
    if row_filter := find_separating_filter(table, columns, ~has_no_stimulus, has_no_stimulus):
        keyword = options.format_merged_keyword("include", row_filter)
        cause += f". If such rows are not trials, give {keyword}"
    raise table.build_error(cause, columns.features[0], has_no_stimulus.argmax())


def _validate_no_missing_values(table: RawTable, variable: ParsedVariable) -> None:
    """Raise `CogsimError` for a missing value: dropping its trial would alter the training set."""
    if variable.missing_mask.any():
        cause = "the value is missing, and every trial needs its stimulus"
        if variable.levels:
            cause += (
                ". If the columns list the cues that were present, give each cue a column of its "
                "own, with 1 where it was present and 0 where it was absent"
            )
        raise table.build_error(cause, variable.column_index, variable.missing_mask.argmax())


def _validate_not_identifier(
    table: RawTable, variable: ParsedVariable, options: TrialOptions
) -> None:
    """Raise `CogsimError` if `variable` names each stimulus, or packs features into digits."""
    texts = factorize_cells(table.cells[variable.column_index]).texts
    is_many_names = len(texts) >= MIN_IDENTIFIER_VALUES and is_identifier_name(variable.name)
    remedy = ""
    if variable.levels and (is_many_names or all(map(FILE_NAME.fullmatch, texts))):
        evidence = "names a stimulus, and says nothing of its similarity to others"
    elif not variable.levels and (example := _find_digit_code_example(texts)):
        texts, evidence = [example], "looks like a digit for each feature, and not like a number"
        remedy = f". If it is a number, give {_format_range_keyword(variable, options)}"
    else:
        return
    keyword = options.format_merged_keyword("categorical", [variable.name])
    cause = (
        f"{texts[0][:40]!r} {evidence}. Give `stimuli` (--stimuli), a table with this column and "
        "a column for each feature, and list those in `features`. To treat every value as "
        f"unrelated to the others, give {keyword}{remedy}"
    )
    raise table.build_error(cause, variable.column_index)


def _find_digit_code_example(texts: list[str]) -> str | None:
    """Return an example if `texts` are codes such as 0110 or 1221, even with no leading zeros."""
    if not all(map(str.isdecimal, texts)):
        return None
    codes = [text for text in texts if len(text) >= 3]
    if zero_padded_codes := [code for code in codes if code.startswith("0")]:
        return zero_padded_codes[0]
    digits = set("".join(texts))
    is_binary = digits <= {"0", "1"} or (digits <= {"1", "2"} and len(set(map(len, texts))) == 1)
    # Powers of ten are magnitudes.
    mixed_digit_codes = [code for code in codes if len(code.strip("0")) > 1]
    return mixed_digit_codes[0] if is_binary and mixed_digit_codes and len(texts) >= 3 else None


def _validate_no_outliers(table: RawTable, variable: ParsedVariable, options: TrialOptions) -> None:
    """Raise `CogsimError` for an extreme value, which would compress every participant's scale."""
    numbers = variable.numbers
    if len(numbers) < _MIN_ROWS_FOR_OUTLIER:
        return
    max_count = max(2, _OUTLIER_FRACTION * len(numbers))
    values, counts = np.unique(numbers, return_counts=True)
    is_rare = (counts.cumsum() <= max_count) | (counts[::-1].cumsum()[::-1] <= max_count)
    for index in (0, -1):
        is_rare[index] |= bool(_MISSING_CODE.fullmatch(f"{values[index]:.15g}"))
    if np.count_nonzero(~is_rare) < 2:
        return
    # Extend [low, high] over the rare values, nearest first, until one is too far outside it.
    low, high = values[~is_rare][[0, -1]]
    for value in sorted(values[is_rare], key=lambda value: max(low - value, value - high)):
        if max(low - value, value - high) >= _OUTLIER_GAP * (high - low):
            cause = (
                f"{value:.15g} lies far from the other values, {low:.15g} to {high:.15g}, and "
                "would change every participant's scale. Correct it, or if it is right, give "
                f"{_format_range_keyword(variable, options)}"
            )
            raise table.build_error(cause, variable.column_index, np.argmax(numbers == value))
        low, high = min(low, value), max(high, value)


def _format_range_keyword(variable: ParsedVariable, options: TrialOptions) -> str:
    bounds = (float(variable.numbers.min()), float(variable.numbers.max()))
    return options.format_merged_keyword(
        "ranges", {variable.name: [x if x % 1 else int(x) for x in bounds]}
    )


def _build_feature_column(
    table: RawTable,
    variable: ParsedVariable,
    declarations: ColumnDeclarations,
    is_example: np.ndarray,
) -> Column:
    """Return the result of `build_input_column`, except that integers always form a grid."""
    column = build_input_column(table, variable, declarations)
    bounds = np.array([column.low, column.high])
    is_integer = not (np.append(variable.numbers, bounds) % 1).any()
    if not is_integer or variable.levels or variable.column_index in declarations.steps:
        return column
    # Examples on a scale of 0, 10, 20 have a step of 10, unless that may be a coincidence.
    step = compute_common_step(np.unique(variable.numbers))
    example_count = len(np.unique(variable.numbers[is_example]))
    is_coarse = step > 1 and step**-example_count <= SIGNIFICANCE_LEVEL
    is_coarse = is_coarse and not ((bounds - variable.numbers[0]) % step).any()
    return replace(column, whole=True, step=step if is_coarse else 0.0)


def _validate_example_space(table: RawTable, columns: TrialColumns, space: InputSpace) -> None:
    for index, column in zip(columns.features, space.columns, strict=True):
        if column.low == column.high and not column.is_discrete:
            cause = "never varies, so examples have no density; declare it in `ranges`"
            raise table.build_error(cause, index)
    if space.discrete_mask.all():
        try:
            grid.compute_grid_shape(space)
        except CogsimError as error:
            raise table.build_error(
                f"the grid of examples is too large: {error}. To make a feature continuous, "
                "declare a range whose ends are not whole, such as -0.5 to 255.5"
            ) from None
