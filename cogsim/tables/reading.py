"""Conversion of a table to a task's arrays, with selection of input columns and complete rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.errors import CogsimError
from cogsim.core.space import InputSpace
from cogsim.core.user_warnings import warn_at_caller
from cogsim.tables import checks
from cogsim.tables.columns import build_category_targets, build_input_column, build_real_targets
from cogsim.tables.declarations import ColumnDeclarations
from cogsim.tables.keywords import format_keyword
from cogsim.tables.levels import MAX_INCOMPLETE_FRACTION, parse_levels
from cogsim.tables.numerals import NumberParser, is_number
from cogsim.tables.roles import (
    find_group_identifying_features,
    infer_column_roles,
    is_identifier_name,
    is_index_column,
)
from cogsim.tables.summary import TableMetadata, format_row_labels, format_truncated_list
from cogsim.tables.table import ParsedVariable, RawTable, TableWarning, validate_table_size


class TaskData(NamedTuple):
    """The fields of `Task` that are derived from a table or a set of images."""

    inputs: np.ndarray
    targets: np.ndarray
    space: InputSpace
    coding: Coding
    reading: TableMetadata | None


def parse_table(
    table: RawTable,
    target_indices: list[int],
    is_real_valued: bool,
    declarations: ColumnDeclarations,
) -> TaskData:
    """Parse the targets and the inputs of `table`, and emit a `TableWarning` for each notice.

    `target_indices` holds the column of categories or, if `is_real_valued`, the columns of
    real-valued targets. If it is empty, only inputs are parsed.
    """
    if table.separator is not None:
        checks.validate_header(table, target_indices[0])
    all_row_labels = table.row_labels
    targets = _parse_targets(table, target_indices, is_real_valued, declarations)
    missing_rows_by_name = {
        variable.name: all_row_labels[variable.missing_mask]
        for variable in targets
        if variable.missing_mask.any()
    }
    # Drop unlabelled rows before parsing the inputs, since they may be footnotes or totals.
    retained_mask = np.ones(len(all_row_labels), bool)
    for target in targets:
        retained_mask &= ~target.missing_mask
    table = table.take_rows(retained_mask)
    targets = [target.take_rows(retained_mask) for target in targets]
    label = targets[0] if targets and not is_real_valued else None
    if label and label.column_index not in declarations.levels:
        checks.validate_no_summary_rows(table, label)
    inputs, exclusion_reasons, errors = _parse_inputs(table, target_indices, label, declarations)

    complete_mask = np.ones(len(table.row_labels), bool)
    for variable in inputs:
        if (missing_mask := variable.missing_mask).any():
            missing_rows_by_name[variable.name] = table.row_labels[missing_mask]
            complete_mask &= ~missing_mask
    names_by_missing_count = sorted(
        missing_rows_by_name, key=lambda name: -len(missing_rows_by_name[name])
    )
    metadata = TableMetadata(
        ", ".join(target.name for target in targets),
        len(all_row_labels),
        len(all_row_labels) - int(complete_mask.sum()),
        {name: len(missing_rows_by_name[name]) for name in names_by_missing_count},
        exclusion_reasons,
    )
    if metadata.rows_left_out > MAX_INCOMPLETE_FRACTION * metadata.rows_read:
        errors.append(
            _build_incomplete_rows_error(
                table, metadata, missing_rows_by_name[names_by_missing_count[0]][0]
            )
        )
    if errors:
        raise CogsimError("\n".join(map(str, errors)))
    if missing_rows_by_name:
        retained_mask[np.flatnonzero(retained_mask)] = complete_mask
        table.notices.append(f"{metadata}: {format_row_labels(all_row_labels[~retained_mask])}")

    table = table.take_rows(complete_mask)
    inputs = [
        variable.take_rows(
            complete_mask, keep_unused_levels=variable.column_index in declarations.levels
        )
        for variable in inputs
    ]
    targets = [variable.take_rows(complete_mask) for variable in targets]
    metadata = replace(metadata, held_out_by=_find_group_holdout_features(table, inputs, targets))
    task_data = _build_task_data(table, inputs, targets, declarations, metadata)
    for notice in table.notices:
        warn_at_caller(f"{table.source_name}: {notice}", TableWarning)
    return task_data


def _parse_targets(
    table: RawTable,
    target_indices: list[int],
    is_real_valued: bool,
    declarations: ColumnDeclarations,
) -> list[ParsedVariable]:
    parser = NumberParser(table, declarations)
    targets = []
    for column_index in target_indices:
        if declarations.is_numeric(column_index):
            raise table.build_error(
                "is the label, and only inputs have a range or a step", column_index
            )
        target = (
            _parse_numeric_column(parser, column_index)
            if is_real_valued
            else parse_levels(table, column_index, declarations)
        )
        if target.missing_mask.all():
            raise table.build_error("every value is missing", column_index)
        targets.append(target)
    return targets


def _parse_numeric_column(parser: NumberParser, column_index: int) -> ParsedVariable:
    """Parse a column that must be numeric, or raise `CogsimError`."""
    table = parser.table
    numbers = parser.parse_column(column_index)
    if numbers is None:
        cells = table.cells[column_index]
        invalid_indices = (i for i in range(len(table.row_labels)) if not is_number(cells[i]))
        row_index = next(invalid_indices, 0)
        cause = "real-valued targets, and columns with a range or a step, must be numbers"
        raise table.build_error(
            f"{cause}, not {str(cells[row_index])[:40]!r}", column_index, row_index
        )
    return ParsedVariable(column_index, table.column_names[column_index], numbers)


def parse_input_column(parser: NumberParser, column_index: int) -> ParsedVariable:
    """Parse a column as numbers or as levels, according to its declarations and its cells."""
    table, declarations = parser.table, parser.declarations
    if declarations.is_numeric(column_index):
        return _parse_numeric_column(parser, column_index)
    if declarations.is_categorical(column_index) or column_index in table.categorical_columns:
        return parse_levels(table, column_index, declarations)
    numbers = parser.parse_column(column_index)
    if numbers is not None:
        return ParsedVariable(column_index, table.column_names[column_index], numbers)
    variable = parse_levels(table, column_index, declarations)
    checks.validate_levels_are_not_quantities(table, variable)
    return variable


def _parse_inputs(
    table: RawTable,
    target_indices: list[int],
    label: ParsedVariable | None,
    declarations: ColumnDeclarations,
) -> tuple[list[ParsedVariable], dict[str, str], list[CogsimError]]:
    """Return the features, the exclusion reason of each other column by name, and the errors.

    Errors are collected and not raised, so that one message can report all of them.
    """
    selected_indices = (
        range(len(table.column_names)) if declarations.columns is None else declarations.columns
    )
    candidate_indices = [
        column_index
        for column_index in selected_indices
        if column_index not in target_indices and column_index not in declarations.ignore
        if declarations.is_declared_feature(column_index)
        or not is_index_column(table, column_index)
        if table.column_names[column_index] or not table.cells[column_index].match_text("").all()
    ]
    validate_table_size(table.source_name, len(table.row_labels), len(candidate_indices))
    parser = NumberParser(table, declarations)
    variables, parse_errors = [], {}
    for column_index in candidate_indices:
        table.validate_column_name(column_index)
        try:
            variables.append(parse_input_column(parser, column_index))
        except CogsimError as error:
            parse_errors[column_index] = error
            if is_identifier_name(table.column_names[column_index]):  # Such as 12, 13a, 13b.
                variables.append(parse_levels(table, column_index, ColumnDeclarations()))

    for variable in variables:
        if variable.levels and variable.column_index not in declarations.levels:
            checks.add_summary_row_notices(table, variable)
    declared_indices = set(filter(declarations.is_declared_feature, candidate_indices))
    empty_reasons = {
        variable.column_index: "is empty" for variable in variables if variable.missing_mask.all()
    }
    roles = infer_column_roles(
        [variable for variable in variables if variable.column_index not in empty_reasons],
        declared_indices,
        label,
    )
    errors = [
        error for column_index, error in parse_errors.items() if column_index not in roles.excluded
    ]
    if roles.ambiguous:
        errors.append(_build_ambiguous_column_error(table, roles.ambiguous))
    for column_index, reason in (empty_reasons | roles.excluded).items():
        remedy = "" if column_index in empty_reasons else "; to learn from it, list it in `columns`"
        table.notices.append(
            f"left out {table.column_names[column_index]!r}, which {reason}{remedy}"
        )
    for column_index, observation in roles.notices.items():
        remedy = "if it is no feature of the stimuli, list it in `ignore`"
        table.notices.append(f"{table.column_names[column_index]!r} {observation}; {remedy}")

    inputs = [
        variable
        for variable in variables
        if variable.column_index not in empty_reasons and roles.is_usable_column(variable)
    ]
    unselected_indices = set(range(len(table.column_names))) - {*target_indices, *selected_indices}
    reasons = (
        dict.fromkeys([*unselected_indices, *declarations.ignore], "as asked")
        | empty_reasons
        | roles.excluded
    )
    exclusion_reasons = {
        table.column_names[column_index]: reasons[column_index]
        for column_index in sorted(reasons)
        if table.column_names[column_index] and column_index not in target_indices
    }
    return inputs, exclusion_reasons, errors


def _find_group_holdout_features(
    table: RawTable, inputs: list[ParsedVariable], targets: list[ParsedVariable]
) -> list[str]:
    """Return the inputs, by name, that identify the groups of rows in an unused column."""
    used_indices = {variable.column_index for variable in (*inputs, *targets)}
    for column_index, name in enumerate(table.column_names if targets else ()):
        if column_index in used_indices:
            continue
        cells = table.cells[column_index]
        values = cells.codes if cells.values.dtype == object else cells.values[cells.codes]
        group = ParsedVariable(column_index, name, values.astype(float))
        if features := find_group_identifying_features(group, inputs, targets):
            names = [variable.name for variable in features]
            name_list = format_truncated_list(list(map(repr, names)))
            table.notices.append(
                f"each {name!r} has one label and its own {name_list}, so learning is tested on "
                "whole groups of rows that were held out"
            )
            return names
    return []


def _build_ambiguous_column_error(table: RawTable, reasons_by_index: dict[int, str]) -> CogsimError:
    names = [table.column_names[column_index] for column_index in sorted(reasons_by_index)]
    reasons = [
        f"{table.column_names[column_index]!r}, which {reasons_by_index[column_index]}"
        for column_index in sorted(reasons_by_index)
    ]
    pronoun = "it" if len(names) == 1 else "them"
    return table.build_error(
        f"cannot tell whether to learn from {', or from '.join(reasons)}. To leave {pronoun} out, "
        f"give {format_keyword('ignore', names)}. To learn from {pronoun}, list all the features "
        "in `columns`"
    )


def _build_incomplete_rows_error(
    table: RawTable, metadata: TableMetadata, first_row_label: object
) -> CogsimError:
    return table.build_error(
        f"row {first_row_label}, column {next(iter(metadata.missing))!r}: the value is missing. "
        f"{metadata.rows_left_out:,} of {metadata.rows_read:,} rows have missing cells "
        f"({metadata.format_missing_counts()}), and at most a tenth are left out. Fill or remove "
        "those rows, or list an input in `ignore`"
    )


def _build_task_data(
    table: RawTable,
    inputs: list[ParsedVariable],
    targets: list[ParsedVariable],
    declarations: ColumnDeclarations,
    metadata: TableMetadata,
) -> TaskData:
    """Build the task's arrays from `inputs` and `targets`, which must have no missing values."""
    if not targets:
        coding, outputs = Coding(), np.zeros((len(table.row_labels), 0))
    elif targets[0].levels:
        coding, outputs = build_category_targets(table, targets[0])
    else:
        coding, outputs = build_real_targets(table, targets)
    if not any(np.ptp(variable.numbers) for variable in inputs):
        causes = ["there is no column that varies, and so nothing to learn from", *table.notices]
        raise table.build_error("; ".join(causes))
    space = InputSpace(
        tuple(build_input_column(table, variable, declarations) for variable in inputs)
    )
    validate_table_size(table.source_name, len(table.row_labels), space.width)
    for variable in (*targets, *inputs):
        if variable.levels and variable.column_index not in declarations.levels:
            checks.add_rare_level_notices(table, variable)
            checks.add_missing_code_level_notices(table, variable)
        elif not variable.levels and variable.column_index not in declarations.ranges:
            checks.add_missing_code_notices(table, variable)
    rows = np.array([variable.numbers for variable in inputs]).T
    return TaskData(rows, outputs, space, coding, metadata)
